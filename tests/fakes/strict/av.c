/* Addresses, and tables of them. */
#include "strict.h"

#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

static const char magic[8] = "strict";

struct address address_create(uint32_t device)
{
    struct address address = {.process = (uint32_t)getpid(), .device = device};
    memcpy(address.magic, magic, sizeof magic);
    REQUIRE(getrandom(&address.unique, sizeof address.unique, 0) > 0, "resources", "getrandom: %m");
    return address;
}

static size_t find(const struct av *av, const struct address *address)
{
    size_t index = 0;
    while (index < av->count && memcmp(&av->table[index], address, sizeof *address) != 0)
        index++;
    return index;
}

bool av_holds(const struct av *av, const struct address *address)
{
    return find(av, address) < av->count;
}

const struct address *av_at(const struct av *av, fi_addr_t index)
{
    REQUIRE(index < av->count && av->table[index].magic[0], "address vector",
            "%lld is not in the table", (long long)index);
    return &av->table[index];
}

/* The lowest free index is used again, so one that was kept too long names another peer. */
static fi_addr_t insert_one(struct av *av, const struct address *address)
{
    if (memcmp(address->magic, magic, sizeof magic) != 0)
        return FI_ADDR_NOTAVAIL;
    REQUIRE(!av_holds(av, address), "duplicate address", "an address was inserted twice");
    size_t index = find(av, &(struct address){0});
    if (index == av->count) {
        struct address *table = realloc(av->table, ++av->count * sizeof *table);
        REQUIRE(table, "resources", "cannot grow an address vector");
        av->table = table;
    }
    av->table[index] = *address;
    return index;
}

static int insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *indexes,
                  uint64_t flags, void *context)
{
    struct av *av = OWNER(fid, av, fid);
    int inserted = 0;
    ENTER(av->domain);
    (void)flags, (void)context;
    for (size_t i = 0; i < count; i++) {
        struct address address;
        memcpy(&address, (const char *)addresses + i * sizeof address, sizeof address);
        fi_addr_t index = insert_one(av, &address);
        inserted += index != FI_ADDR_NOTAVAIL;
        if (indexes)
            indexes[i] = index;
    }
    return inserted;
}

static int remove_some(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
    struct av *av = OWNER(fid, av, fid);
    ENTER(av->domain);
    (void)flags;
    for (size_t i = 0; i < count; i++) {
        av_at(av, indexes[i]);
        list_for_each (node, &av->domain->endpoints)
            if (OWNER(node, endpoint, node)->av == av)
                endpoint_forget(OWNER(node, endpoint, node), indexes[i]);
        av->table[indexes[i]] = (struct address){0};
    }
    return 0;
}

static const char *format(struct fid_av *fid, const void *bytes, char *text, size_t *size)
{
    struct address address;
    (void)fid;
    memcpy(&address, bytes, sizeof address);
    *size = 1 + (size_t)snprintf(text, *size, "strict%u://%u/%llx", address.device, address.process,
                                 (unsigned long long)address.unique);
    return text;
}

static int close_av(struct fid *fid)
{
    struct av *av = OWNER(fid, av, fid.fid);
    ENTER(av->domain);
    REQUIRE(av->endpoints == 0, "close order", "an address vector was closed before its endpoints");
    av->domain->children--;
    free(av->table);
    free(av);
    return 0;
}

int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out, void *context)
{
    static struct fi_ops base = {.size = sizeof base, .close = close_av};
    static struct fi_ops_av ops = {
        .size = sizeof ops, .insert = insert, .remove = remove_some, .straddr = format};
    if (attr->type != FI_AV_UNSPEC && attr->type != FI_AV_TABLE)
        return -FI_ENOSYS;
    attr->type = FI_AV_TABLE;
    struct av *av = zeroed(sizeof *av);
    av->fid = (struct fid_av){{FI_CLASS_AV, context, &base}, &ops};
    av->domain = OWNER(domain, domain, fid);
    av->domain->children++;
    *out = &av->fid;
    return 0;
}
