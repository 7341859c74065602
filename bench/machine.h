/* The machine that this process runs on. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <jansson.h>
#include <sched.h>

/* The cores that this process may run on; hardware threads of one core count once. */
int machine_usable_cores(void);

json_t *machine_describe(void);
/* As a list such as "0-3,8". */
json_t *machine_describe_processors(const cpu_set_t *processors);

#endif
