/* The tests of the strict provider. Each runs in a process of its own, with `a` and `b` open. */
#ifndef FAKES_CASES_H
#define FAKES_CASES_H

#include "node.h"

typedef struct strict_case {
    const char *name;
    void (*run)(void);
    const char *personality;
    const char *rule; /* that must abort it, or NULL if it must pass */
} strict_case;

#define BREAKS(function, personality, rule)                                                        \
    {                                                                                              \
#function, function, personality, rule                                                     \
    }
#define SHOWS(function, personality)                                                               \
    {                                                                                              \
#function, function, personality, NULL                                                     \
    }

/* Each list ends with an empty case. */
extern const strict_case violations[], liberties[];

#endif
