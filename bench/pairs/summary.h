/* What `plait bench pairs` prints: about a screen, however many hosts there are. */
#ifndef BENCH_PAIRS_SUMMARY_H
#define BENCH_PAIRS_SUMMARY_H

#include "judge.h"

void summary_print_plan(const struct fabric *fabric);
/* As soon as it is known, since a launcher may end the job when a rank dies. */
void summary_print_trouble(FILE *file, const struct fabric *fabric, const struct link *link);
void summary_print(const struct fabric *fabric, const struct judgement *judgement);

#endif
