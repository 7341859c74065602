/* Which of a machine's devices are GPUs, and which are NICs worth using. */
#include "topology/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de, VENDOR_INTEL = 0x8086 };
enum { CLASS_NETWORK = 0x02, CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };
enum { AMD_SERVER_CONSOLE = 0x515e }; /* the ES1000 */
enum { SLOW_LINK_FACTOR = 3 }; /* links come in powers of two: this keeps half, and not a quarter */

/* NULL for a device that is on no PCI bus, such as a software one. */
static const struct hwloc_pcidev_attr_s *card_of(hwloc_obj_t object)
{
    if (object->type == HWLOC_OBJ_OS_DEVICE)
        object = object->parent;
    return object->type == HWLOC_OBJ_PCI_DEVICE ? &object->attr->pcidev : NULL;
}

static uint64_t address_of(const struct device *device)
{
    const struct hwloc_pcidev_attr_s *card = card_of(device->object);
    if (card == NULL)
        return UINT64_MAX;
    return (uint64_t)card->domain << 24 | (uint64_t)card->bus << 16 | (uint64_t)card->dev << 8 |
           card->func;
}

static int compare_devices(const void *left, const void *right)
{
    const struct device *a = left, *b = right;
    if (address_of(a) != address_of(b))
        return address_of(a) < address_of(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static bool reserve(struct devices *devices, hwloc_topology_t topology, int depth)
{
    size_t most = hwloc_get_nbobjs_by_depth(topology, depth);
    devices->at = calloc(most + 1, sizeof *devices->at);
    return devices->at != NULL;
}

static struct device *add(struct devices *devices, hwloc_obj_t object)
{
    struct device *device = &devices->at[devices->count++];
    device->object = object;
    return device;
}

/* GPUs */

/* By vendor and class, since only hwloc's plugins make cuda and nvml objects. A server's console
 * is a display too, and so are the graphics within an Intel processor, on bus 0. */
static bool is_gpu(const struct hwloc_pcidev_attr_s *card)
{
    int class = card->class_id >> 8;
    switch (card->vendor_id) {
    case VENDOR_NVIDIA:
        return class == CLASS_DISPLAY;
    case VENDOR_AMD:
        return class == CLASS_ACCELERATOR ||
               (class == CLASS_DISPLAY && card->device_id != AMD_SERVER_CONSOLE);
    case VENDOR_INTEL:
        return class == CLASS_DISPLAY && card->bus != 0;
    default:
        return false;
    }
}

static void find_gpus(struct machine *machine)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_pcidev(machine->topology, object));) {
        const struct hwloc_pcidev_attr_s *card = &object->attr->pcidev;
        if (!is_gpu(card))
            continue;
        char address[DEVICE_NAME_BYTES] = "";
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", card->domain, card->bus, card->dev,
                 card->func);
        if (machine->is_running && card->vendor_id == VENDOR_NVIDIA && !may_use_nvidia_gpu(address))
            machine->gpus_withheld++;
        else
            memcpy(add(&machine->gpus, object)->name, address, sizeof address);
    }
}

/* NICs */

static bool has_rdma(hwloc_obj_t object)
{
    const char *subtype = object->subtype != NULL ? object->subtype : "";
    return object->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS ||
           strcmp(subtype, "Slingshot") == 0 || strcmp(subtype, "BXI") == 0;
}

static bool is_interface(hwloc_obj_t object)
{
    const struct hwloc_pcidev_attr_s *card = card_of(object);
    return object->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK && card != NULL &&
           card->class_id >> 8 == CLASS_NETWORK;
}

/* hwloc notes the state of each verbs port as Port1State and so on, where 4 is active. */
static bool is_down(hwloc_obj_t object)
{
    for (int port = 1;; port++) {
        char key[32];
        snprintf(key, sizeof key, "Port%dState", port);
        const char *state = hwloc_obj_get_info_by_name(object, key);
        if (state == NULL || strcmp(state, "4") == 0)
            return state == NULL && port > 1;
    }
}

/* A dump tells how a machine is built, and only how its ports once were, so it keeps them all. */
static void find_nics(struct machine *machine, bool (*is_wanted)(hwloc_obj_t))
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_osdev(machine->topology, object));) {
        if (object->name == NULL || !is_wanted(object))
            continue;
        if (is_down(object) && !machine->is_dump) {
            machine->nics_down++;
            continue;
        }
        struct device *nic = add(&machine->nics, object);
        nic->is_down = is_down(object);
        snprintf(nic->name, sizeof nic->name, "%s", object->name);
    }
}

/* 0 if it is not known. */
static float link_speed(const struct device *device)
{
    const struct hwloc_pcidev_attr_s *card = card_of(device->object);
    return card != NULL ? card->linkspeed : 0;
}

/* A NIC with a fraction of the best one's PCI bandwidth is there for management. */
static void drop_slow_nics(struct devices *nics)
{
    float fastest = 0;
    for (int i = 0; i < nics->count; i++)
        if (!nics->at[i].is_down && link_speed(&nics->at[i]) > fastest)
            fastest = link_speed(&nics->at[i]);
    int kept = 0;
    for (int i = 0; i < nics->count; i++) {
        float speed = link_speed(&nics->at[i]);
        if (speed <= 0 || speed * SLOW_LINK_FACTOR > fastest)
            nics->at[kept++] = nics->at[i];
    }
    nics->count = kept;
}

bool machine_find_devices(struct machine *machine)
{
    struct devices *gpus = &machine->gpus, *nics = &machine->nics;
    if (!reserve(gpus, machine->topology, HWLOC_TYPE_DEPTH_PCI_DEVICE) ||
        !reserve(nics, machine->topology, HWLOC_TYPE_DEPTH_OS_DEVICE))
        return false;
    find_gpus(machine);
    find_nics(machine, has_rdma);
    machine->nics_have_rdma = nics->count > 0;
    if (!machine->nics_have_rdma)
        find_nics(machine, is_interface);
    drop_slow_nics(nics);
    qsort(gpus->at, (size_t)gpus->count, sizeof *gpus->at, compare_devices);
    qsort(nics->at, (size_t)nics->count, sizeof *nics->at, compare_devices);
    return true;
}
