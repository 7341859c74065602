#ifndef PLAIT_CLI_PATH_TABLE_H
#define PLAIT_CLI_PATH_TABLE_H

#include <jansson.h>

/* Prints the JSON report of `plait info --paths` as text, in a few lines for each distinct path. */
void print_path_table(FILE *out, const json_t *report);

#endif
