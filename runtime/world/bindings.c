#include "world/bindings.h"

#include "base/compiler.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORD_BYTES = sizeof(unsigned long), WORD_BITS = WORD_BYTES * CHAR_BIT };

static unsigned long *binding_at(const struct bindings *bindings, int index)
{
    return bindings->words + (size_t)index * bindings->width;
}

/* Makes room for one more binding, and for `width` words in each. */
static bool grow(struct bindings *bindings, size_t width)
{
    struct bindings grown = {.width = width, .count = bindings->count};
    grown.words = calloc((size_t)bindings->count + 1, width * WORD_BYTES);
    if (grown.words == NULL)
        return false;
    for (int i = 0; i < bindings->count; i++)
        memcpy(binding_at(&grown, i), binding_at(bindings, i), bindings->width * WORD_BYTES);
    free(bindings->words);
    *bindings = grown;
    return true;
}

bool bindings_add(struct bindings *bindings, const cpu_set_t *cpus, int *index)
{
    unsigned long words[sizeof *cpus / WORD_BYTES];
    memcpy(words, cpus, sizeof words);
    size_t width = ARRAY_LENGTH(words);
    while (width > 1 && width > bindings->width && words[width - 1] == 0)
        width--;
    if (width == bindings->width)
        for (*index = bindings->count - 1; *index >= 0; --*index)
            if (memcmp(binding_at(bindings, *index), words, width * WORD_BYTES) == 0)
                return true;
    if (!grow(bindings, width))
        return false;
    *index = bindings->count++;
    memcpy(binding_at(bindings, *index), words, width * WORD_BYTES);
    return true;
}

char *bindings_describe(const struct bindings *bindings, int index)
{
    const unsigned long *words = binding_at(bindings, index);
    char text[CPU_SETSIZE * sizeof ",1023"] = "";
    size_t length = 0;
    for (size_t cpu = 0; cpu < bindings->width * WORD_BITS; cpu++)
        if (words[cpu / WORD_BITS] >> cpu % WORD_BITS & 1)
            length += (size_t)snprintf(text + length, sizeof text - length, "%s%zu",
                                       length > 0 ? "," : "", cpu);
    return strdup(text);
}

void bindings_destroy(struct bindings *bindings)
{
    free(bindings->words);
}
