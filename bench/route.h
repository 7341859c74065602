/* The path that a measurement took, for the records and the tables. */
#ifndef BENCH_ROUTE_H
#define BENCH_ROUTE_H

#include <plait/path.h>

#include <jansson.h>

enum { ROUTE_TEXT_BYTES = 400 };

json_t *route_describe(const plait_path *path);
/* From what route_describe gave: "shm", or "ofi (verbs;ofi_rxm, RDMA) on mlx5_0 and mlx5_1". */
const char *route_text(const json_t *route, char text[ROUTE_TEXT_BYTES]);

#endif
