/* Divides cores among ranks that have equal claims. A rank gets whole NUMA nodes if there are
 * enough, else whole cores within one node, else hardware threads of one core, else shares one. */
#include "topology/planner.h"

#include <stdlib.h>

struct span {
    int begin, end;
};

/* The cores of one NUMA node. */
struct domain {
    const hwloc_obj_t *cores;
    int core_count;
    int ranks;
};

/* One of `parts` even spans of `count` things. With too few things, neighbours get the same one. */
static struct span portion(int part, int parts, int count)
{
    int begin = part * count / parts, end = (part + 1) * count / parts;
    return (struct span){begin, end > begin ? end : begin + 1};
}

static void add_cores(struct seat *seat, const struct domain *domain, struct span span,
                      hwloc_const_cpuset_t pool)
{
    for (int i = span.begin; i < span.end; i++)
        hwloc_bitmap_or(seat->cpus, seat->cpus, domain->cores[i]->cpuset);
    hwloc_bitmap_and(seat->cpus, seat->cpus, pool);
}

static void keep_threads(hwloc_cpuset_t cpus, int part, int parts)
{
    struct span kept = portion(part, parts, hwloc_bitmap_weight(cpus));
    int cpu = hwloc_bitmap_first(cpus);
    for (int i = 0; cpu >= 0; i++, cpu = hwloc_bitmap_next(cpus, cpu))
        if (i < kept.begin || i >= kept.end)
            hwloc_bitmap_clr(cpus, (unsigned)cpu);
}

static void divide_domain(const struct domain *domain, hwloc_const_cpuset_t pool,
                          struct seat *const *seats)
{
    int ranks = domain->ranks, cores = domain->core_count;
    for (int i = 0; ranks <= cores && i < ranks; i++)
        add_cores(seats[i], domain, portion(i, ranks, cores), pool);
    for (int core = 0; ranks > cores && core < cores; core++) {
        struct span guests = portion(core, cores, ranks);
        for (int i = guests.begin; i < guests.end; i++) {
            add_cores(seats[i], domain, (struct span){core, core + 1}, pool);
            keep_threads(seats[i]->cpus, i - guests.begin, guests.end - guests.begin);
        }
    }
}

/* Where one more rank would get the most cores. */
static struct domain *roomiest(struct domain *domains, int count)
{
    struct domain *best = domains;
    for (struct domain *domain = domains + 1; domain < domains + count; domain++)
        if (domain->core_count * (best->ranks + 1) > best->core_count * (domain->ranks + 1))
            best = domain;
    return best;
}

static void share_domains(struct domain *domains, int count, hwloc_const_cpuset_t pool,
                          struct seat *const *seats, int ranks)
{
    for (int placed = count; placed < ranks; placed++)
        roomiest(domains, count)->ranks++;
    for (int i = 0; i < count; seats += domains[i++].ranks)
        divide_domain(&domains[i], pool, seats);
}

static void give_domains(const struct domain *domains, int count, hwloc_const_cpuset_t pool,
                         struct seat *const *seats, int ranks)
{
    for (int rank = 0; rank < ranks; rank++) {
        struct span span = portion(rank, ranks, count);
        for (int i = span.begin; i < span.end; i++)
            add_cores(seats[rank], &domains[i], (struct span){0, domains[i].core_count}, pool);
    }
}

/* Lists the pool's cores in `cores`, and returns how many domains they make. */
static int find_domains(const struct machine *machine, hwloc_const_cpuset_t pool,
                        hwloc_obj_t *cores, struct domain *domains)
{
    int count = 0;
    for (int i = 0; i < machine->core_count; i++) {
        hwloc_obj_t core = machine->cores[i].object;
        if (!hwloc_bitmap_intersects(core->cpuset, pool))
            continue;
        if (count == 0 || !hwloc_bitmap_isequal(core->nodeset, cores[-1]->nodeset))
            domains[count++] = (struct domain){.cores = cores, .ranks = 1};
        domains[count - 1].core_count++;
        *cores++ = core;
    }
    return count;
}

bool divide_cores(const struct machine *machine, hwloc_const_cpuset_t pool,
                  struct seat *const *seats, int count)
{
    hwloc_obj_t *cores = calloc((size_t)machine->core_count, sizeof *cores);
    struct domain *domains = calloc((size_t)machine->core_count, sizeof *domains);
    bool has_memory = cores != NULL && domains != NULL;
    if (has_memory) {
        int domain_count = find_domains(machine, pool, cores, domains);
        if (count < domain_count)
            give_domains(domains, domain_count, pool, seats, count);
        else
            share_domains(domains, domain_count, pool, seats, count);
    }
    free(domains);
    free(cores);
    return has_memory;
}
