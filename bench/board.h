/* Memory that the ranks of one host share behind the back of both libraries. It starts them
 * together without favouring either, and shows what passing a cache line costs. */
#ifndef BENCH_BOARD_H
#define BENCH_BOARD_H

#include "library.h"

struct board;

/* Collective. NULL on every rank if any cannot reach the memory. A `crowded` board, for more ranks
 * than processors, never spins. */
struct board *board_open(plait_group *group, bool crowded);
void board_close(struct board *board);

/* A barrier. A rank that waits long lets `library` make progress, in case a peer depends on it. */
void board_meet(struct board *board, struct library *library);

/* Bounces a cache line between rank 0 and `partner`, who both call it. Gives the time one way. */
double board_bounce(struct board *board, int partner);
/* The same with a line each way: each side writes its own, and polls the other's. */
double board_rally(struct board *board, int partner);

#endif
