/* An endpoint of the strict provider, used by the book, for tests that then break one rule. */
#ifndef FAKES_NODE_H
#define FAKES_NODE_H

#include "support/check.h"

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

enum {
    MEMORY_BYTES = 256 * 1024,
    EVERY_ACCESS = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE
};

typedef struct node {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    char name[64];
    char *memory;
    struct fid_mr *region; /* of `memory`, for every access */
    void *desc;
    struct fi_context2 contexts[64];
    struct fi_cq_err_entry seen[512]; /* every completion so far */
    char last_error[128];
    size_t seen_count;
} node;

/* Each is the other's peer 0. */
extern node a, b;

struct fi_info *make_hints(void);
void open_node(node *self, const struct fi_info *hints, size_t cq_size);
void close_node(node *self);
void open_both(void);
struct fid_mr *register_on(node *self, void *base, size_t bytes, uint64_t access);
void progress(node *self);
/* Both make progress until this one has seen so many completions; returns the last. */
const struct fi_cq_err_entry *await(node *self, size_t count);

/* Repeats a call while the provider refuses it. */
#define POST(call)                                                                                 \
    do {                                                                                           \
        ssize_t result;                                                                            \
        while ((result = (call)) == -FI_EAGAIN)                                                    \
            progress(&a), progress(&b);                                                            \
        CHECK_EQUAL(result, 0);                                                                    \
    } while (0)

#endif
