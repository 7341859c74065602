/* A collective as all members see it: what each gives, and what each should get. */
#ifndef TESTS_COLLECTIVE_SPEC_H
#define TESTS_COLLECTIVE_SPEC_H

#include <plait/collective.h>

enum kind {
    BARRIER,
    BROADCAST,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    SCAN,
    EXSCAN,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    KINDS
};

enum trait {
    FROM_ROOT = 1,
    TO_ROOT = 2,
    SPLITS_SRC = 4, /* `src` has a share for each member */
    SPLITS_DST = 8,
    REDUCES = 16,
    VARIES = 32, /* the shares differ in length */
};

enum place { APART, SAME_POINTER, OWN_SHARE, PLACE_PER_RANK, PLACES };
enum layout { NO_OFFSETS, PACKED, GAPPED, PERMUTED, LAYOUTS };
enum storage { ALL_HEAP, ALL_SHARED, SHARED_SRC, SHARED_DST, ANY_PER_RANK, STORAGES };
enum style { BLOCKING, WAITED, TESTED, STYLE_PER_RANK, STYLES };

/* For sums and products of floats, whose order is the algorithm's to choose. */
enum values {
    EXACT,            /* nothing rounds, in any order */
    EXACT_IN_32_BITS, /* sums of 16-bit floats round, unless they accumulate in 32 bits */
    ROUNDING,
};

/* A user's operation that does not commute, on elements of any size. */
struct user_op {
    plait_op op;
    size_t element_bytes;
    plait_dtype dtype;
};

struct spec {
    enum kind kind;
    size_t count; /* where shares vary, the longest */
    plait_dtype dtype;
    plait_op op;
    const struct user_op *user; /* if set, replaces `op` */
    int root;
    enum place place;
    enum layout layout;
    enum storage storage;
    enum style style;
    enum values values;
    uint64_t seed;   /* of the data and the shares */
    uint64_t chance; /* of what each rank chooses for itself */
    size_t surplus;  /* added to every share that varies, by a member that is to disagree */
};

const char *kind_name(enum kind kind);
bool kind_has(enum kind kind, unsigned any_of_traits);

size_t spec_element_bytes(const struct spec *spec);
/* How many elements go from one member to another. */
size_t spec_share(const struct spec *spec, int from, int to);
/* Whether `to` needs anything of `from`. */
bool spec_flows(const struct spec *spec, int from, int to);
/* Those elements. */
void spec_input(const struct spec *spec, int size, int from, int to, void *data);
/* The reduction of all that flows to `to`. If nothing does, `data` is left alone. */
void spec_reduction(const struct spec *spec, int size, int to, void *data);

/* `element_bytes` may be 0. The operation keeps a pointer to `user`. */
void user_op_create(struct user_op *user, plait_world *world, plait_dtype dtype,
                    size_t element_bytes, const char *name);

#endif
