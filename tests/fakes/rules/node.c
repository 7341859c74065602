#include "node.h"

#include <sys/mman.h>

node a, b;

struct fi_info *make_hints(void)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("strict");
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    return hints;
}

struct fid_mr *register_on(node *self, void *base, size_t bytes, uint64_t access)
{
    static uint64_t last_key;
    struct fid_mr *region;
    CHECK_EQUAL(fi_mr_reg(self->domain, base, bytes, access, 0, ++last_key, 0, &region, NULL), 0);
    if (self->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        CHECK_EQUAL(fi_mr_key(region), FI_KEY_NOTAVAIL);
        CHECK_EQUAL(fi_mr_bind(region, &self->ep->fid, 0), 0);
        CHECK_EQUAL(fi_mr_enable(region), 0);
    }
    return region;
}

void open_node(node *self, const struct fi_info *hints, size_t cq_size)
{
    struct fi_av_attr table = {.type = FI_AV_TABLE};
    struct fi_cq_attr queue = {
        .size = cq_size, .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    size_t name_bytes = sizeof self->name;
    CHECK_EQUAL(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &self->info), 0);
    CHECK_EQUAL(fi_fabric(self->info->fabric_attr, &self->fabric, NULL), 0);
    CHECK_EQUAL(fi_domain(self->fabric, self->info, &self->domain, NULL), 0);
    CHECK_EQUAL(fi_av_open(self->domain, &table, &self->av, NULL), 0);
    if (fi_cq_open(self->domain, &queue, &self->cq, NULL) != 0) {
        queue.wait_obj = FI_WAIT_NONE;
        CHECK_EQUAL(fi_cq_open(self->domain, &queue, &self->cq, NULL), 0);
    }
    CHECK_EQUAL(fi_endpoint(self->domain, self->info, &self->ep, NULL), 0);
    CHECK_EQUAL(fi_ep_bind(self->ep, &self->av->fid, 0), 0);
    CHECK_EQUAL(fi_ep_bind(self->ep, &self->cq->fid, FI_TRANSMIT | FI_RECV), 0);
    CHECK_EQUAL(fi_enable(self->ep), 0);
    CHECK_EQUAL(fi_getname(&self->ep->fid, self->name, &name_bytes), 0);
    self->memory =
        mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    self->region = register_on(self, self->memory, MEMORY_BYTES, EVERY_ACCESS);
    self->desc = fi_mr_desc(self->region);
}

void close_node(node *self)
{
    bool is_bound = self->info->domain_attr->mr_mode & FI_MR_ENDPOINT;
    CHECK_EQUAL(fi_close(is_bound ? &self->region->fid : &self->ep->fid), 0);
    CHECK_EQUAL(fi_close(is_bound ? &self->ep->fid : &self->region->fid), 0);
    CHECK_EQUAL(fi_close(&self->cq->fid), 0);
    CHECK_EQUAL(fi_close(&self->av->fid), 0);
    CHECK_EQUAL(fi_close(&self->domain->fid), 0);
    CHECK_EQUAL(fi_close(&self->fabric->fid), 0);
    fi_freeinfo(self->info);
    self->cq = NULL;
}

void open_both(void)
{
    struct fi_info *hints = make_hints(), *offer;
    hints->caps |= FI_MULTI_RECV;
    if (fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &offer) == 0)
        fi_freeinfo(offer);
    else
        hints->caps &= ~FI_MULTI_RECV;
    open_node(&a, hints, 0);
    open_node(&b, hints, 0);
    fi_freeinfo(hints);
    CHECK_EQUAL(fi_av_insert(a.av, b.name, 1, NULL, 0, NULL), 1);
    CHECK_EQUAL(fi_av_insert(b.av, a.name, 1, NULL, 0, NULL), 1);
}

void progress(node *self)
{
    if (!self->cq)
        return;
    CHECK(self->seen_count < sizeof self->seen / sizeof *self->seen);
    struct fi_cq_err_entry *entry = &self->seen[self->seen_count];
    ssize_t count = fi_cq_read(self->cq, entry, 1); /* the two kinds of entry begin alike */
    if (count == -FI_EAVAIL) {
        count = fi_cq_readerr(self->cq, entry, 0);
        fi_cq_strerror(self->cq, entry->prov_errno, entry->err_data, self->last_error,
                       sizeof self->last_error);
    }
    CHECK(count == 1 || count == -FI_EAGAIN);
    self->seen_count += count == 1;
}

const struct fi_cq_err_entry *await(node *self, size_t count)
{
    while (self->seen_count < count) {
        progress(&a);
        progress(&b);
    }
    return &self->seen[count - 1];
}
