#include "document.h"

#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void put(json_t *object, const char *key, json_t *value)
{
    /* Jansson makes no value of NaN, of a NULL string or of bytes that are not UTF-8. */
    if (json_object_set_new(object, key, value ? value : json_null()) != 0)
        quit(EXIT_FAILURE, "out of memory for the JSON record");
}

void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value ? value : json_null()) != 0)
        quit(EXIT_FAILURE, "out of memory for the JSON record");
}

json_t *whole(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *time_now(void)
{
    time_t now = time(NULL);
    struct tm utc;
    char text[32];

    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    return json_string(text);
}

json_t *document_begin(const char *format, int version, char **arguments)
{
    json_t *document = json_object();
    json_t *words = json_array();

    for (; *arguments; arguments++)
        append(words, json_string(*arguments));
    put(document, "format", json_string(format));
    put(document, "format_version", json_integer(version));
    put(document, "started", time_now());
    put(document, "arguments", words);
    return document;
}

FILE *document_create_file(const char *path)
{
    FILE *file = path ? fopen(path, "w") : NULL;

    if (path && !file)
        quit(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
    return file;
}

static bool write_to(FILE *file, const json_t *document)
{
    return json_dumpf(document, file, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) == 0 &&
           fputc('\n', file) != EOF && fflush(file) == 0;
}

void document_finish(json_t *document, FILE *saved, const char *path, bool prints)
{
    if (saved && (!write_to(saved, document) || fclose(saved) != 0))
        quit(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
    if (prints && !write_to(stdout, document))
        quit(EXIT_FAILURE, "cannot write the JSON record: %s", strerror(errno));
    json_decref(document);
}
