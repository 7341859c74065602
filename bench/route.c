#include "route.h"

#include "document.h"

#include <string.h>

json_t *route_describe(const plait_path *path)
{
    json_t *route = json_object();
    json_t *lanes = json_array();

    for (int i = 0; i < path->lane_count; i++)
        append(lanes, json_pack("{ss ss}", "device", path->lanes[i].device, "peer_device",
                                path->lanes[i].peer_device));
    put(route, "transport", json_string(path->transport));
    put(route, "provider", *path->provider ? json_string(path->provider) : NULL);
    put(route, "rdma", json_boolean(path->is_rdma));
    put(route, "lanes", lanes);
    return route;
}

static void add(char *text, const char *before, const json_t *object, const char *key,
                const char *after)
{
    const char *value = json_string_value(json_object_get(object, key));
    size_t length = strlen(text);

    if (value)
        snprintf(text + length, ROUTE_TEXT_BYTES - length, "%s%s%s", before, value, after);
}

const char *route_text(const json_t *route, char text[ROUTE_TEXT_BYTES])
{
    const json_t *lanes = json_object_get(route, "lanes");

    *text = '\0';
    add(text, "", route, "transport", "");
    add(text, " (", route, "provider",
        json_is_true(json_object_get(route, "rdma")) ? ", RDMA)" : ")");
    for (size_t i = 0; i < json_array_size(lanes); i++)
        add(text, i ? " and " : " on ", json_array_get(lanes, i), "device", "");
    return text;
}
