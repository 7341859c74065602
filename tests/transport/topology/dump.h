/* Makes up machines, as hwloc's XML. */
#ifndef TESTS_TOPOLOGY_DUMP_H
#define TESTS_TOPOLOGY_DUMP_H

#include <stdbool.h>

enum { MOST_CARDS = 16 };

/* Its address is 0000:<bus>:00.0. Cards of one node with the same `pci_switch`, from 1, share one,
 * and are listed together; any other has a PCI root to itself. */
struct card {
    int node;
    int bus;
    const char *type; /* "class [vendor:device]"; NULL ends the list */
    const char *name; /* of an interface, or of an RDMA device if it starts with "mlx" */
    int pci_switch;
    bool is_down;
    int speed;
};

/* Nodes, cores and threads are each numbered from 0 across the machine. */
struct blueprint {
    int sockets, nodes_per_socket, cores_per_node, threads_per_core;
    unsigned nodes_without_cores; /* these three have a bit for each node */
    unsigned nodes_without_memory;
    unsigned forbidden_nodes;
    const char *allowed_cpus; /* NULL for all */
    const char
        *extra_memory; /* each socket has one more node, of this subtype or "", numbered last */
    struct card cards[MOST_CARDS];
};

/* Writes a file in the test's scratch directory, over the previous one, and returns its path. */
const char *dump(const struct blueprint *blueprint);

#endif
