#include "mesh/algebra/text.h"

#include <plait/settings.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void problem_describe(struct problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
}

/* Not from <ctype.h>, since ranks with different locales must read a shape alike. */

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static struct text trimmed(const char *begin, const char *end)
{
    while (begin < end && is_space(*begin))
        begin++;
    while (begin < end && is_space(end[-1]))
        end--;
    return (struct text){begin, (size_t)(end - begin)};
}

struct text text_of(const char *string)
{
    return trimmed(string, string + strlen(string));
}

bool text_is(struct text text, const char *string)
{
    return text.length == strlen(string) && memcmp(text.begin, string, text.length) == 0;
}

struct text text_cut(struct text *rest, char separator)
{
    struct text all = *rest;
    const char *cut = memchr(all.begin, separator, all.length);
    if (!cut) {
        *rest = (struct text){NULL, 0};
        return all;
    }
    *rest = trimmed(cut + 1, all.begin + all.length);
    return trimmed(all.begin, cut);
}

plait_status text_cut_pair(struct text *rest, const char *example, struct text *key,
                           struct text *value, struct problem *problem)
{
    struct text entry = text_cut(rest, ',');
    if (entry.length == 0)
        return REFUSE(problem, PLAIT_ERR_INVALID, "an entry is empty; write a list like \"%s\"",
                      example);
    *value = entry;
    *key = text_cut(value, '=');
    if (key->length == 0 || value->length == 0 || memchr(value->begin, '=', value->length))
        return REFUSE(problem, PLAIT_ERR_INVALID,
                      "\"%.*s\" is not one name and one value; write a list like \"%s\"",
                      TEXT_SHOWN(entry), example);
    return PLAIT_OK;
}

static bool is_name(struct text text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!is_letter(text.begin[i]) && (i == 0 || !is_digit(text.begin[i])))
            return false;
    return text.length > 0;
}

plait_status text_read_name(struct text text, char name[NAME_BYTES], struct problem *problem)
{
    if (!is_name(text))
        return REFUSE(problem, PLAIT_ERR_INVALID,
                      "\"%.*s\" is not a name; use letters, digits and '_', and no digit first",
                      TEXT_SHOWN(text));
    if (text.length >= NAME_BYTES)
        return REFUSE(problem, PLAIT_ERR_INVALID, "the name \"%.*s\" is longer than %d characters",
                      TEXT_SHOWN(text), NAME_BYTES - 1);
    memcpy(name, text.begin, text.length);
    name[text.length] = '\0';
    return PLAIT_OK;
}

plait_status text_read_number(struct text text, size_t *number, struct problem *problem)
{
    if (text.length > 1 && text.begin[0] == '-' && is_digit(text.begin[1]))
        return REFUSE(problem, PLAIT_ERR_INVALID, "%.*s is negative; numbers count up from 0",
                      TEXT_SHOWN(text));
    char copy[64] = "";
    if (text.length < sizeof copy)
        memcpy(copy, text.begin, text.length);
    if (plait_parse_size(copy, number) != PLAIT_OK)
        return REFUSE(problem, PLAIT_ERR_INVALID,
                      "\"%.*s\" is not a whole number below 2^64; write one like 8 or 4k",
                      TEXT_SHOWN(text));
    return PLAIT_OK;
}
