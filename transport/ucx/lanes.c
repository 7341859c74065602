/* Which transports UCX really uses. Its choice depends on the error mode and on the user's
 * variables, so an endpoint is made, to the rail itself, and asked. Before UCX 1.14 the only answer
 * is in print, with lines such as
 *
 *     #    lane[0]:  1:rc_verbs/rxe0:1.0 md[0]  -> md[0]/ib/sysdev[255] rma#0 am am_bw#0
 */
#include "ucx/open.h"

#include <stdio.h>
#include <stdlib.h>

static void append_lane(char lanes[LANES_BYTES], char *line)
{
    char *rest;
    const char *lane = strtok_r(strchr(line, ':') + 1, " ", &rest);
    const char *name = lane != NULL ? strchr(lane, ':') : NULL;
    if (name == NULL)
        return;
    const char *path = strrchr(name, '.');
    int length = (int)(path != NULL ? (size_t)(path - name) : strlen(name)) - 1;
    size_t used = strlen(lanes);
    snprintf(lanes + used, LANES_BYTES - used, "%s%.*s", used > 0 ? ", " : "", length, name + 1);
}

static void read_lanes(char *text, char lanes[LANES_BYTES])
{
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        char *lane = strstr(line, " lane[");
        if (lane != NULL && strchr(lane, ':') != NULL)
            append_lane(lanes, lane);
    }
}

ucs_status_t lanes_describe(plait_rail *rail, const ucp_address_t *own, char lanes[LANES_BYTES])
{
    ucp_ep_h endpoint;
    ucs_status_t status = endpoint_open(rail, own, NULL, &endpoint);
    if (status != UCS_OK)
        return status;
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    if (stream != NULL) {
        ucp_ep_print_info(endpoint, stream);
        fclose(stream);
    }
    endpoint_close(endpoint);
    if (text == NULL)
        return UCS_ERR_NO_MEMORY;
    lanes[0] = '\0';
    read_lanes(text, lanes);
    free(text);
    return UCS_OK;
}

/* Over datagrams alone, UCX imitates reads and writes in software. */
bool lanes_have_rdma(const char *lanes)
{
    static const char *const transports[] = {"rc_verbs/", "rc_mlx5/", "dc_mlx5/", "srd/"};
    for (size_t i = 0; i < ARRAY_LENGTH(transports); i++)
        if (strstr(lanes, transports[i]) != NULL)
            return true;
    return false;
}
