#include "transport/topology/dump.h"

#include "support/unit.h"

#include <hwloc.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A machine has at most 32 processors and 32 nodes, so each set is one word of hwloc's notation. */
struct writer {
    FILE *file;
    const struct blueprint *plan;
};

static unsigned bits(int first, int count)
{
    return (unsigned)((1ULL << count) - 1) << first;
}

static unsigned cpus_of(const struct blueprint *plan, unsigned nodes)
{
    int each = plan->cores_per_node * plan->threads_per_core, next = 0;
    unsigned cpus = 0;
    for (int node = 0; node < plan->sockets * plan->nodes_per_socket; node++) {
        if (plan->nodes_without_cores >> node & 1)
            continue;
        cpus |= nodes >> node & 1 ? bits(next, each) : 0;
        next += each;
    }
    return cpus;
}

/* Leaves the tag open for more attributes. */
static void start(const struct writer *out, const char *type, int index, unsigned cpus,
                  unsigned nodes)
{
    fprintf(out->file,
            "<object type=\"%s\" os_index=\"%d\" cpuset=\"0x%08x\" complete_cpuset=\"0x%08x\" "
            "nodeset=\"0x%08x\" complete_nodeset=\"0x%08x\"",
            type, index, cpus, cpus, nodes, nodes);
}

static void write_card(FILE *file, const struct card *card)
{
    fprintf(file,
            "<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\" pci_type=\"%s [0000:0000] 00\" "
            "pci_link_speed=\"%d\">\n",
            card->bus, card->type, card->speed);
    if (card->name != NULL && strncmp(card->name, "mlx", 3) == 0)
        fprintf(file,
                "<object type=\"OSDev\" name=\"%s\" osdev_type=\"3\">\n"
                "<info name=\"Port1State\" value=\"%d\"/>\n</object>\n",
                card->name, card->is_down ? 1 : 4);
    else if (card->name != NULL)
        fprintf(file, "<object type=\"OSDev\" name=\"%s\" osdev_type=\"2\"/>\n", card->name);
    fputs("</object>\n", file);
}

static void write_cards(const struct writer *out, int node)
{
    for (const struct card *card = out->plan->cards; card->type != NULL; card++) {
        if (card->node != node)
            continue;
        fprintf(out->file,
                "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
                "bridge_pci=\"0000:[%02x-%02x]\">\n"
                "<object type=\"Bridge\" bridge_type=\"1-1\" depth=\"1\" "
                "bridge_pci=\"0000:[%02x-%02x]\" pci_busid=\"0000:%02x:01.0\" "
                "pci_type=\"0604 [1000:0001] [0000:0000] 00\" pci_link_speed=\"0\">\n",
                card->bus, card->bus, card->bus, card->bus, card->bus);
        write_card(out->file, card);
        while (card->pci_switch != 0 && card[1].pci_switch == card->pci_switch)
            write_card(out->file, ++card);
        fputs("</object>\n</object>\n", out->file);
    }
}

static void write_core(const struct writer *out, int first_cpu, unsigned nodes)
{
    int threads = out->plan->threads_per_core;
    start(out, "Core", first_cpu / threads, bits(first_cpu, threads), nodes);
    fputs(">\n", out->file);
    for (int cpu = first_cpu; cpu < first_cpu + threads; cpu++) {
        start(out, "PU", cpu, bits(cpu, 1), nodes);
        fputs("/>\n", out->file);
    }
    fputs("</object>\n", out->file);
}

static void write_node(const struct writer *out, int node)
{
    unsigned self = bits(node, 1), cpus = cpus_of(out->plan, self);
    start(out, "Group", node, cpus, self);
    fputs(">\n", out->file);
    start(out, "NUMANode", node, cpus, self);
    fprintf(out->file, " local_memory=\"%d\"/>\n",
            out->plan->nodes_without_memory & self ? 0 : 1 << 30);
    for (int cpu = 0; cpu < 32; cpu += out->plan->threads_per_core)
        if (cpus >> cpu & 1)
            write_core(out, cpu, self);
    write_cards(out, node);
    fputs("</object>\n", out->file);
}

static void write_socket(const struct writer *out, int socket)
{
    const struct blueprint *plan = out->plan;
    int first = socket * plan->nodes_per_socket;
    int extra = plan->sockets * plan->nodes_per_socket + socket;
    unsigned nodes = bits(first, plan->nodes_per_socket), cpus = cpus_of(plan, nodes);
    start(out, "Package", socket, cpus, nodes | bits(extra, plan->extra_memory != NULL));
    fputs(">\n", out->file);
    if (plan->extra_memory != NULL) {
        start(out, "NUMANode", extra, cpus, bits(extra, 1));
        if (plan->extra_memory[0] != '\0')
            fprintf(out->file, " subtype=\"%s\"", plan->extra_memory);
        fputs(" local_memory=\"4000000000\"/>\n", out->file);
    }
    for (int node = first; node < first + plan->nodes_per_socket; node++)
        write_node(out, node);
    fputs("</object>\n", out->file);
}

static unsigned allowed_cpus(const struct blueprint *plan)
{
    if (plan->allowed_cpus == NULL)
        return cpus_of(plan, UINT_MAX);
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(set, plan->allowed_cpus);
    unsigned cpus = (unsigned)hwloc_bitmap_to_ulong(set);
    hwloc_bitmap_free(set);
    return cpus;
}

const char *dump(const struct blueprint *blueprint)
{
    static char path[PATH_MAX];
    const char *folder = getenv("TEST_SCRATCH");
    snprintf(path, sizeof path, "%s/machine.xml", folder != NULL ? folder : ".");
    struct writer out = {fopen(path, "w"), blueprint};
    assert_non_null(out.file);
    int per_socket = blueprint->nodes_per_socket + (blueprint->extra_memory != NULL);
    unsigned nodes = bits(0, blueprint->sockets * per_socket);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
          "<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n<topology version=\"2.0\">\n",
          out.file);
    start(&out, "Machine", 0, cpus_of(blueprint, nodes), nodes);
    fprintf(out.file, " allowed_cpuset=\"0x%08x\" allowed_nodeset=\"0x%08x\">\n",
            allowed_cpus(blueprint), nodes & ~blueprint->forbidden_nodes);
    for (int socket = 0; socket < blueprint->sockets; socket++)
        write_socket(&out, socket);
    fputs("</object>\n</topology>\n", out.file);
    assert_int_equal(fclose(out.file), 0);
    return path;
}
