/* Building and writing the JSON that the benchmark prints and saves. */
#ifndef BENCH_DOCUMENT_H
#define BENCH_DOCUMENT_H

#include <jansson.h>

#include <stdbool.h>
#include <stdint.h>

/* Both take over `value`, and store null for NULL. */
void put(json_t *object, const char *key, json_t *value);
void append(json_t *array, json_t *value);
json_t *whole(uint64_t value);

/* With the fields that every format begins with. */
json_t *document_begin(const char *format, int version, char **arguments);
/* For --save, before the run, so that a bad path does not cost all of it. NULL gives NULL. */
FILE *document_create_file(const char *path);
/* Writes the document to `saved`, if there is one, and to standard output if `prints`; frees it. */
void document_finish(json_t *document, FILE *saved, const char *path, bool prints);

#endif
