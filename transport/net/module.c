#include "net/module.h"
#include "base/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Signals. libfabric's providers and UCX install handlers as they load, which break JVMs and
 * Ctrl-C. The variables that prevent it cannot be set safely once there are threads, so the
 * handlers are put back instead. */

enum { STANDARD_SIGNALS = 32 };

struct dispositions {
    struct sigaction actions[STANDARD_SIGNALS];
};

/* Or one thread could take the handlers of another's library for the program's. */
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

static void save_dispositions(struct dispositions *saved)
{
    pthread_mutex_lock(&guard);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved->actions[number]);
}

static void restore_dispositions(const struct dispositions *saved)
{
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 &&
            now.sa_handler != saved->actions[number].sa_handler)
            sigaction(number, &saved->actions[number], NULL);
    }
    pthread_mutex_unlock(&guard);
}

/* Loading */

/* Ours are in a folder beside this library when installed, and beside it in the build tree. */
static bool find_own(const char *name, char path[PATH_MAX])
{
    static const char *const folders[] = {"plait/", ""};
    Dl_info library;
    if (dladdr(folders, &library) == 0)
        return false;
    const char *slash = strrchr(library.dli_fname, '/');
    int length = slash != NULL ? (int)(slash + 1 - library.dli_fname) : 0;
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        snprintf(path, PATH_MAX, "%.*s%splait-%s.so", length, library.dli_fname, folders[i], name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static bool is_complete(const plait_backend *backend)
{
    return backend->name && backend->open && backend->close && backend->last_failure &&
           backend->connect && backend->disconnect && backend->send && backend->progress &&
           backend->arm;
}

static bool read_table(void *module, plait_backend *backend)
{
    const plait_backend *(*entry)(void) = dlsym(module, "plait_backend_entry");
    const plait_backend *table = entry != NULL ? entry() : NULL;
    *backend = (plait_backend){0};
    if (table != NULL)
        memcpy(backend, table, min_size(table->size, sizeof *backend));
    return is_complete(backend);
}

bool module_load(const char *name, plait_backend *backend, char reason[PLAIT_RAIL_REASON_BYTES])
{
    char own[PATH_MAX];
    bool is_path = strchr(name, '/') != NULL;
    if (!is_path && !find_own(name, own)) {
        snprintf(reason, PLAIT_RAIL_REASON_BYTES,
                 "plait was built without it; install %s with its headers, and build again",
                 strcmp(name, "ofi") == 0 ? "libfabric" : "UCX");
        return false;
    }
    struct dispositions saved;
    save_dispositions(&saved);
    void *module = dlopen(is_path ? name : own, RTLD_NOW | RTLD_LOCAL);
    restore_dispositions(&saved);
    if (module != NULL && read_table(module, backend))
        return true;
    snprintf(reason, PLAIT_RAIL_REASON_BYTES, "%s",
             module == NULL ? dlerror() : "it has no plait_backend_entry with a whole table");
    return false;
}

/* Opening */

/* NULL if it is sound. */
static const char *flaw_in(const plait_backend *backend, const plait_rail_info *info)
{
    if (info->provider == NULL || info->device == NULL)
        return "names no provider or device";
    if (info->payload_bytes < PLAIT_RAIL_LEAST_PAYLOAD)
        return "carries less than PLAIT_RAIL_LEAST_PAYLOAD";
    if (info->address_bytes > PLAIT_RAIL_ADDRESS_BYTES)
        return "has too long an address";
    bool can_transfer = backend->register_memory && backend->deregister_memory &&
                        backend->transfer && info->transfer_bytes > 0;
    if (info->registration != PLAIT_RAIL_NO_TRANSFERS && !can_transfer)
        return "offers transfers without the means";
    return NULL;
}

plait_rail *module_open_rail(const plait_backend *backend, const plait_rail_params *params,
                             plait_rail_info *info, char reason[PLAIT_RAIL_REASON_BYTES])
{
    *info = (plait_rail_info){.size = sizeof *info};
    snprintf(reason, PLAIT_RAIL_REASON_BYTES, "it gave no reason");
    struct dispositions saved;
    save_dispositions(&saved);
    plait_rail *rail = backend->open(params, info, reason);
    restore_dispositions(&saved);
    const char *flaw = rail != NULL ? flaw_in(backend, info) : NULL;
    if (flaw == NULL)
        return rail;
    backend->close(rail);
    snprintf(reason, PLAIT_RAIL_REASON_BYTES, "its rail %s", flaw);
    return NULL;
}
