/* What the benchmark's command lines share. All of it ends the program on a bad argument. */
#ifndef BENCH_ARGUMENTS_H
#define BENCH_ARGUMENTS_H

#include "support.h"

#include <getopt.h>

#define refuse(...) quit(EXIT_USAGE, __VA_ARGS__)

enum { FIRST_LONG_OPTION = 256 };

int parse_count(const char *option, const char *text, int most);
/* Like getopt_long. `letters` begins with ':'. */
int next_option(const char *command, int argc, char **argv, const char *letters,
                const struct option *options);

#endif
