/* Turns the fuzzer's bytes into choices, so that a small mutation makes a meaningful change. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WORDS = 15 };

uint8_t take_byte(struct input *input)
{
    if (input->left == 0)
        return 0;
    input->left--;
    return *input->next++;
}

static uint64_t take_raw(struct input *input, unsigned bytes)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < bytes; i++)
        number |= (uint64_t)take_byte(input) << 8 * i;
    return number;
}

uint64_t take_number(struct input *input)
{
    unsigned form = take_byte(input), low = form % 16;
    switch (form / 16) {
    case 9:
    case 10: /* counted from the latest */
        return input->heard[(input->heard_count - 1 - low) % ARRAY_LENGTH(input->heard)];
    case 11:
        return take_raw(input, 2);
    case 12:
        return (UINT64_C(1) << take_byte(input) % 64) + low - 8;
    case 13: /* two small fields of 32 bits */
        return (uint64_t)(low / 4) << 32 | low % 4;
    case 14:
        return -(uint64_t)low;
    case 15:
        return take_raw(input, 8);
    default:
        return form;
    }
}

char *take_line(struct input *input)
{
    const uint8_t *end = memchr(input->next, '\n', input->left);
    size_t length = end != NULL ? (size_t)(end - input->next) : input->left;
    char *line = strndup((const char *)input->next, length);
    REQUIRE(line != NULL);
    input->next += length;
    input->left -= length;
    take_byte(input);
    return line;
}

void *take_words(struct input *input, size_t bytes)
{
    char *data = calloc(bytes, 1);
    REQUIRE(data != NULL);
    size_t end = min_size(bytes, take_byte(input) % (MOST_WORDS + 1) * sizeof(uint64_t));
    for (size_t offset = 0; offset < end; offset += sizeof(uint64_t)) {
        uint64_t word = take_number(input);
        memcpy(data + offset, &word, min_size(sizeof word, end - offset));
    }
    return data;
}

void input_hear(struct input *input, uint64_t number)
{
    if (number != 0)
        input->heard[input->heard_count++ % ARRAY_LENGTH(input->heard)] = number;
}

void input_hear_words(struct input *input, const void *data, size_t bytes)
{
    uint64_t words[2] = {0};
    if (bytes > 0)
        memcpy(words, data, min_size(bytes, sizeof words));
    input_hear(input, words[1]);
    input_hear(input, words[0]);
}
