/* The many ways to post an operation, each put in the one form that operation_post takes. */
#include "strict.h"

static const struct queue *queue_of(struct fid_ep *fid, uint64_t kind)
{
    struct endpoint *ep = OWNER(fid, endpoint, fid);
    return kind == FI_RECV ? &ep->receive : &ep->transmit;
}

static ssize_t post_with_flags(struct fid_ep *fid, struct request request, uint64_t flags)
{
    request.flags = flags;
    if (!request.is_inject && !queue_of(fid, request.kind)->is_selective)
        request.flags |= FI_COMPLETION;
    return operation_post(OWNER(fid, endpoint, fid), &request);
}

static ssize_t post_vector(struct fid_ep *fid, uint64_t kind, const struct iovec *pieces,
                           void **descriptors, size_t count, fi_addr_t peer, uint64_t address,
                           uint64_t key, void *context)
{
    struct request request = {kind, 0,       pieces, descriptors, count,
                              peer, address, key,    context,     false};
    return post_with_flags(fid, request, queue_of(fid, kind)->default_flags);
}

static ssize_t post_buffer(struct fid_ep *fid, uint64_t kind, const void *data, size_t bytes,
                           void *descriptor, fi_addr_t peer, uint64_t address, uint64_t key,
                           void *context)
{
    struct iovec piece = {(void *)data, bytes};
    return post_vector(fid, kind, &piece, &descriptor, 1, peer, address, key, context);
}

static ssize_t post_inject(struct fid_ep *fid, uint64_t kind, const void *data, size_t bytes,
                           fi_addr_t peer, uint64_t address, uint64_t key)
{
    struct iovec piece = {(void *)data, bytes};
    struct request request = {kind, 0, &piece, NULL, 1, peer, address, key, NULL, true};
    return post_with_flags(fid, request, FI_INJECT);
}

static ssize_t post_message(struct fid_ep *fid, uint64_t kind, const struct fi_msg *message,
                            uint64_t flags)
{
    struct request request = {
        .kind = kind,
        .pieces = message->msg_iov,
        .descriptors = message->desc,
        .count = message->iov_count,
        .peer = message->addr,
        .context = message->context,
    };
    return post_with_flags(fid, request, flags);
}

static ssize_t post_rma(struct fid_ep *fid, uint64_t kind, const struct fi_msg_rma *message,
                        uint64_t flags)
{
    size_t bytes = 0;
    for (size_t i = 0; i < message->iov_count; i++)
        bytes += message->msg_iov[i].iov_len;
    REQUIRE(message->rma_iov_count == 1 && message->rma_iov->len == bytes, "rma_iov_limit",
            "the target is one piece, as long as the local ones together");
    struct request request = {
        .kind = kind,
        .pieces = message->msg_iov,
        .descriptors = message->desc,
        .count = message->iov_count,
        .peer = message->addr,
        .address = message->rma_iov->addr,
        .key = message->rma_iov->key,
        .context = message->context,
    };
    return post_with_flags(fid, request, flags);
}

static ssize_t receive_buffer(struct fid_ep *fid, void *data, size_t bytes, void *descriptor,
                              fi_addr_t peer, void *context)
{
    return post_buffer(fid, FI_RECV, data, bytes, descriptor, peer, 0, 0, context);
}

static ssize_t receive_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                              size_t count, fi_addr_t peer, void *context)
{
    return post_vector(fid, FI_RECV, pieces, descriptors, count, peer, 0, 0, context);
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    return post_message(fid, FI_RECV, message, flags);
}

static ssize_t send_buffer(struct fid_ep *fid, const void *data, size_t bytes, void *descriptor,
                           fi_addr_t peer, void *context)
{
    return post_buffer(fid, FI_SEND, data, bytes, descriptor, peer, 0, 0, context);
}

static ssize_t send_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                           size_t count, fi_addr_t peer, void *context)
{
    return post_vector(fid, FI_SEND, pieces, descriptors, count, peer, 0, 0, context);
}

static ssize_t send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    return post_message(fid, FI_SEND, message, flags);
}

static ssize_t send_inject(struct fid_ep *fid, const void *data, size_t bytes, fi_addr_t peer)
{
    return post_inject(fid, FI_SEND, data, bytes, peer, 0, 0);
}

static ssize_t read_buffer(struct fid_ep *fid, void *data, size_t bytes, void *descriptor,
                           fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return post_buffer(fid, FI_READ, data, bytes, descriptor, peer, address, key, context);
}

static ssize_t read_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                           size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
                           void *context)
{
    return post_vector(fid, FI_READ, pieces, descriptors, count, peer, address, key, context);
}

static ssize_t read_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return post_rma(fid, FI_READ, message, flags);
}

static ssize_t write_buffer(struct fid_ep *fid, const void *data, size_t bytes, void *descriptor,
                            fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    return post_buffer(fid, FI_WRITE, data, bytes, descriptor, peer, address, key, context);
}

static ssize_t write_vector(struct fid_ep *fid, const struct iovec *pieces, void **descriptors,
                            size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
                            void *context)
{
    return post_vector(fid, FI_WRITE, pieces, descriptors, count, peer, address, key, context);
}

static ssize_t write_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return post_rma(fid, FI_WRITE, message, flags);
}

static ssize_t write_inject(struct fid_ep *fid, const void *data, size_t bytes, fi_addr_t peer,
                            uint64_t address, uint64_t key)
{
    return post_inject(fid, FI_WRITE, data, bytes, peer, address, key);
}

struct fi_ops_msg message_ops = {
    .size = sizeof message_ops,
    .recv = receive_buffer,
    .recvv = receive_vector,
    .recvmsg = receive_message,
    .send = send_buffer,
    .sendv = send_vector,
    .sendmsg = send_message,
    .inject = send_inject,
};

struct fi_ops_rma rma_ops = {
    .size = sizeof rma_ops,
    .read = read_buffer,
    .readv = read_vector,
    .readmsg = read_message,
    .write = write_buffer,
    .writev = write_vector,
    .writemsg = write_message,
    .inject = write_inject,
};
