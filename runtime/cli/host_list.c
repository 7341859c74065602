#include "cli/host_list.h"

#include "cli/cli.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIGITS = 9 };

/* A name is a stem, a number and a domain: "node", "007", ".cluster2". */
struct name {
    const char *text;
    int stem_length;
    int digits;
    long number;
    const char *domain;
};

static struct name split(const char *text)
{
    int end = (int)strcspn(text, "."), start = end;
    while (start > 0 && end - start < MOST_DIGITS && isdigit((unsigned char)text[start - 1]))
        start--;
    return (struct name){text, start, end - start, strtol(text + start, NULL, 10), text + end};
}

static bool are_kin(struct name a, struct name b)
{
    return a.digits && b.digits && a.stem_length == b.stem_length &&
           strncmp(a.text, b.text, (size_t)a.stem_length) == 0 && strcmp(a.domain, b.domain) == 0;
}

/* A range is padded like its first number, so 9 and 10 make one, but 9 and 010 do not. */
static bool follows(struct name before, struct name name)
{
    return name.number == before.number + 1 &&
           name.digits == snprintf(NULL, 0, "%0*ld", before.digits, name.number);
}

static void print_numbers(FILE *out, const char **names, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && follows(split(names[last]), split(names[last + 1])))
            last++;
        struct name from = split(names[first]), to = split(names[last]);
        fprintf(out, "%s%0*ld", first ? "," : "", from.digits, from.number);
        if (last > first)
            fprintf(out, "-%0*ld", to.digits, to.number);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

char *host_list(const char **names, size_t count)
{
    char *text = NULL;
    size_t length;
    FILE *out = allocated(open_memstream(&text, &length));
    qsort(names, count, sizeof *names, compare_names);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        struct name name = split(names[first]);
        while (end < count && are_kin(name, split(names[end])))
            end++;
        fputs(first ? "," : "", out);
        if (end - first == 1) {
            fputs(name.text, out);
            continue;
        }
        fprintf(out, "%.*s[", name.stem_length, name.text);
        print_numbers(out, names + first, end - first);
        fprintf(out, "]%s", name.domain);
    }
    fclose(out);
    return allocated(text);
}
