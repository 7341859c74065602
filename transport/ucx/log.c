/* UCX prints its errors on standard output, even for a peer that dies or a stranger who calls. Its
 * log is the whole process's, so this takes only what our own calls and UCX's thread say: an MPI
 * beside us is heard as before. */
#include "ucx/rail.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { LINE_BYTES = 400, THREAD_NAME_BYTES = 16 };

static const char prefix[] = "UCX: ";

_Thread_local plait_rail *log_owner;
atomic_bool log_has_stray_line;
atomic_bool log_forks_are_safe;

/* The last line from UCX's thread, on which plait must not be called. */
static char stray_line[LINE_BYTES];
static pthread_mutex_t stray_lock = PTHREAD_MUTEX_INITIALIZER;

static bool user_wants_ucx_log;
static atomic_bool is_exiting;

void rail_explain(plait_rail *rail, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rail->failure, sizeof rail->failure, format, arguments);
    va_end(arguments);
}

/* What UCX calls an error, plait reports by itself if it matters. */
static void pass_on(const plait_rail *rail, ucs_log_level_t level, const char *line)
{
    const plait_rail_events *events = rail->events;
    if (events->log != NULL)
        events->log(events->context, level <= UCS_LOG_LEVEL_WARN ? PLAIT_LOG_INFO : PLAIT_LOG_DEBUG,
                    line);
}

static bool is_ucx_thread(void)
{
    char name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, "async") == 0;
}

static void keep_stray_line(const char line[LINE_BYTES])
{
    pthread_mutex_lock(&stray_lock);
    memcpy(stray_line, line, LINE_BYTES);
    atomic_store(&log_has_stray_line, true);
    pthread_mutex_unlock(&stray_lock);
}

void log_stray_line(plait_rail *rail)
{
    char line[LINE_BYTES];
    if (pthread_mutex_trylock(&stray_lock) != 0)
        return;
    memcpy(line, stray_line, LINE_BYTES);
    bool is_new = atomic_exchange(&log_has_stray_line, false);
    pthread_mutex_unlock(&stray_lock);
    if (is_new)
        pass_on(rail, UCS_LOG_LEVEL_WARN, line);
}

static ucs_log_func_rc_t take_line(const char *file, unsigned number, const char *function,
                                   ucs_log_level_t level,
                                   const ucs_log_component_config_t *component, const char *format,
                                   va_list arguments)
{
    (void)file, (void)number, (void)component;
    if (level == UCS_LOG_LEVEL_FATAL || level == UCS_LOG_LEVEL_PRINT)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (atomic_load(&log_forks_are_safe) && strcmp(function, "uct_ib_fork_warn") == 0)
        return UCS_LOG_FUNC_RC_STOP;
    char line[LINE_BYTES] = "";
    char *text = stpcpy(line, prefix);
    vsnprintf(text, sizeof line - sizeof prefix, format, arguments);

    plait_rail *rail = log_owner;
    if (rail != NULL && level == UCS_LOG_LEVEL_ERROR && rail->complaint[0] == '\0')
        snprintf(rail->complaint, sizeof rail->complaint, "%.*s", (int)sizeof rail->complaint - 1,
                 text);
    if (user_wants_ucx_log)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (rail != NULL)
        pass_on(rail, level, line);
    else if (is_ucx_thread())
        keep_stray_line(line);
    else if (!atomic_load(&is_exiting))
        return UCS_LOG_FUNC_RC_CONTINUE;
    return UCS_LOG_FUNC_RC_STOP;
}

/* UCX's destructors run next, and complain of every rail that is open, as in a forked child. */
__attribute__((destructor)) static void note_exit(void)
{
    atomic_store(&is_exiting, true);
}

static void push_handler(void)
{
    user_wants_ucx_log = getenv("UCX_LOG_LEVEL") != NULL || getenv("UCX_LOG_FILE") != NULL;
    ucs_log_push_handler(take_line);
}

void log_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, push_handler);
}
