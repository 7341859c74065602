#include "cli/path_table.h"

#include "cli/host_list.h"
#include "cli/info.h"

#include <string.h>

enum { MOST_LINES = 8 };

/* A set of pairs of hosts, which is emptied as it is printed. */
struct pairs {
    FILE *out;
    size_t hosts;
    const char **names;
    json_t *numbers; /* of the hosts, by name */
    /* For each ordered pair: NULL if it is not in the set, and otherwise a remark, perhaps "". */
    const char **remarks;
    size_t count; /* but for those of a host with itself */
    const char **chosen;
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const char **remark_at(const struct pairs *pairs, size_t one, size_t other)
{
    return &pairs->remarks[one * pairs->hosts + other];
}

static void add_pair(struct pairs *pairs, const json_t *pair, const char *remark)
{
    size_t ends[2];
    for (size_t i = 0; i < 2; i++)
        ends[i] = (size_t)json_integer_value(
            json_object_get(pairs->numbers, json_string_value(json_array_get(pair, i))));
    pairs->count += ends[0] != ends[1] && !*remark_at(pairs, ends[0], ends[1]);
    *remark_at(pairs, ends[0], ends[1]) = *remark_at(pairs, ends[1], ends[0]) = remark;
}

static void print_chosen(const struct pairs *pairs, const char *before, size_t count)
{
    char *list = host_list(pairs->chosen, count);
    fprintf(pairs->out, "%s%s", before, list);
    free(list);
}

static void end_line(const struct pairs *pairs, const char *remark)
{
    fprintf(pairs->out, "%s%s\n", *remark ? ": " : "", remark);
}

static void print_within(struct pairs *pairs)
{
    size_t count = 0;
    const char *remark = NULL;
    for (size_t host = 0; host < pairs->hosts; host++) {
        if (*remark_at(pairs, host, host)) {
            remark = *remark_at(pairs, host, host);
            pairs->chosen[count++] = pairs->names[host];
            *remark_at(pairs, host, host) = NULL;
        }
    }
    if (remark) {
        print_chosen(pairs, "    within ", count);
        end_line(pairs, remark);
    }
}

static size_t count_partners(const struct pairs *pairs, size_t host)
{
    size_t count = 0;
    for (size_t other = 0; other < pairs->hosts; other++)
        count += *remark_at(pairs, host, other) != NULL;
    return count;
}

/* Nearly all pairs of some hosts, if there are few exceptions: those are under another heading. */
static bool print_if_nearly_all(struct pairs *pairs)
{
    size_t count = 0;
    for (size_t host = 0; host < pairs->hosts; host++)
        if (count_partners(pairs, host) > 0)
            pairs->chosen[count++] = pairs->names[host];
    size_t all = count * (count - 1) / 2;
    if (count < 3 || all - pairs->count > all / 10)
        return false;
    print_chosen(pairs, "    between any two of ", count);
    if (pairs->count < all)
        fprintf(pairs->out, ", but for %zu pair%s", all - pairs->count, plural(all - pairs->count));
    fputc('\n', pairs->out);
    return true;
}

static size_t busiest(const struct pairs *pairs)
{
    size_t chosen = 0, most = 0;
    for (size_t host = 0; host < pairs->hosts; host++) {
        size_t partners = count_partners(pairs, host);
        chosen = partners > most ? host : chosen;
        most = partners > most ? partners : most;
    }
    return chosen;
}

static bool have_same_partners(const struct pairs *pairs, size_t one, size_t other)
{
    for (size_t host = 0; host < pairs->hosts; host++)
        if (!*remark_at(pairs, one, host) != !*remark_at(pairs, other, host))
            return false;
    return true;
}

static void remove_host(struct pairs *pairs, size_t host)
{
    pairs->count -= count_partners(pairs, host);
    for (size_t other = 0; other < pairs->hosts; other++)
        *remark_at(pairs, host, other) = *remark_at(pairs, other, host) = NULL;
}

/* The host with the most partners, any others that have just the same, and those partners. */
static void print_block(struct pairs *pairs)
{
    size_t first = busiest(pairs), count = 0;
    const char *remark = "";
    for (size_t host = 0; host < pairs->hosts; host++) {
        if (!have_same_partners(pairs, first, host))
            continue;
        pairs->chosen[count++] = pairs->names[host];
        if (host != first)
            remove_host(pairs, host);
    }
    print_chosen(pairs, "    between ", count);
    count = 0;
    for (size_t host = 0; host < pairs->hosts; host++) {
        if (*remark_at(pairs, first, host)) {
            remark = count == 0 ? *remark_at(pairs, first, host) : remark;
            pairs->chosen[count++] = pairs->names[host];
        }
    }
    print_chosen(pairs, " and ", count);
    end_line(pairs, remark);
    remove_host(pairs, first);
}

static void print_pairs(struct pairs *pairs, bool has_remarks)
{
    if (pairs->count > 0)
        fprintf(pairs->out, ": %zu pair%s", pairs->count, plural(pairs->count));
    fputc('\n', pairs->out);
    print_within(pairs);
    if (has_remarks || !print_if_nearly_all(pairs)) {
        for (int line = 0; line < MOST_LINES && pairs->count > 0; line++)
            print_block(pairs);
        if (pairs->count > 0)
            fprintf(pairs->out, "    and %zu more, which --json lists\n", pairs->count);
    }
    memset(pairs->remarks, 0, pairs->hosts * pairs->hosts * sizeof *pairs->remarks);
    pairs->count = 0;
}

static void print_path(const struct pairs *pairs, const json_t *path)
{
    const json_t *lanes = json_object_get(path, "lanes");
    fprintf(pairs->out, "\n%s", field(path, "transport"));
    if (field(path, "provider"))
        fprintf(pairs->out, " (%s%s)", field(path, "provider"),
                json_is_true(json_object_get(path, "rdma")) ? ", RDMA" : "");
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        const json_t *lane = json_array_get(lanes, i);
        fprintf(pairs->out, " %s %s", i ? "and" : "on", field(lane, "device"));
        if (strcmp(field(lane, "device"), field(lane, "peer_device")) != 0)
            fprintf(pairs->out, " with %s", field(lane, "peer_device"));
    }
}

static void print_unreachable(struct pairs *pairs, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        add_pair(pairs, json_object_get(json_array_get(list, i), "pair"),
                 field(json_array_get(list, i), "reason"));
    fputs("\nunreachable", pairs->out);
    print_pairs(pairs, true);
}

static void print_unheard(struct pairs *pairs, const json_t *list)
{
    json_t *hosts = allocated(json_object());
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *host = field(json_array_get(list, i), "host");
        if (!json_object_get(hosts, host))
            pairs->chosen[count++] = host;
        json_object_set(hosts, host, json_true());
    }
    print_chosen(pairs, "\nRanks on ", count);
    fputs(" did not report to rank 0, so their paths are known only from the other end.\n",
          pairs->out);
    json_decref(hosts);
}

static void open_pairs(struct pairs *pairs, FILE *out, const json_t *hosts)
{
    size_t count = json_array_size(hosts);
    *pairs = (struct pairs){.out = out,
                            .hosts = count,
                            .names = allocated(calloc(count, sizeof(char *))),
                            .numbers = allocated(json_object()),
                            .remarks = allocated(calloc(count * count, sizeof(char *))),
                            .chosen = allocated(calloc(count, sizeof(char *)))};
    for (size_t host = 0; host < count; host++) {
        pairs->chosen[host] = pairs->names[host] = json_string_value(json_array_get(hosts, host));
        json_object_set_new(pairs->numbers, pairs->names[host], json_integer((json_int_t)host));
    }
}

void print_path_table(FILE *out, const json_t *report)
{
    const json_t *paths = json_object_get(report, "paths");
    struct pairs pairs;
    open_pairs(&pairs, out, json_object_get(report, "hosts"));
    fprintf(out, "%lld ranks on %zu host%s", json_integer_value(json_object_get(report, "ranks")),
            pairs.hosts, plural(pairs.hosts));
    print_chosen(&pairs, ": ", pairs.hosts);
    fputc('\n', out);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const json_t *list = json_object_get(json_array_get(paths, i), "pairs");
        for (size_t j = 0; j < json_array_size(list); j++)
            add_pair(&pairs, json_array_get(list, j), "");
        print_path(&pairs, json_object_get(json_array_get(paths, i), "path"));
        print_pairs(&pairs, false);
    }
    if (json_array_size(json_object_get(report, "unreachable")) > 0)
        print_unreachable(&pairs, json_object_get(report, "unreachable"));
    if (json_array_size(json_object_get(report, "unheard")) > 0)
        print_unheard(&pairs, json_object_get(report, "unheard"));
    json_decref(pairs.numbers);
    free(pairs.names);
    free(pairs.remarks);
    free(pairs.chosen);
}
