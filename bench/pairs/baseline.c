#include "baseline.h"

#include "../arguments.h"
#include "../statistics.h"
#include "results.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define REMEDY "make one with plait bench pairs --save FILE"

enum { KEY_BYTES = 2 * NIC_LABEL_BYTES };

static const char *key_of(const char *from, const char *from_nic, const char *to,
                          const char *to_nic, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "%s %s %s %s", from, from_nic ? from_nic : "", to,
             to_nic ? to_nic : "");
    return key;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_t *load(const char *path)
{
    FILE *file = fopen(path, "r");
    json_error_t error;

    if (!file)
        refuse("cannot read the baseline %s: %s", path, strerror(errno));

    json_t *record = json_loadf(file, 0, &error);
    if (ferror(file))
        refuse("cannot read the baseline %s: %s", path, strerror(errno));
    if (!record)
        refuse("the baseline %s is damaged or not JSON (line %d: %s); " REMEDY, path, error.line,
               error.text);
    fclose(file);
    return record;
}

static void check_heading(const json_t *record, const char *path, enum traffic traffic)
{
    const char *format = text_at(record, "format"), *pattern = text_at(record, "pattern");
    json_int_t version = json_integer_value(json_object_get(record, "format_version"));

    if (!format || strcmp(format, RESULTS_FORMAT) != 0)
        refuse("the baseline %s is not a record of plait bench pairs; " REMEDY, path);
    if (version > RESULTS_VERSION)
        refuse("the baseline %s has format version %lld, and this plait reads up to %d; use a "
               "later plait, or " REMEDY,
               path, version, RESULTS_VERSION);
    if (version < 1 || !pattern || !json_is_array(json_object_get(record, "links")))
        refuse("the baseline %s is damaged: it lacks its format_version, pattern or links; " REMEDY,
               path);
    if (strcmp(pattern, traffic_name(traffic)) != 0)
        refuse("the baseline %s is of --pattern %s, and this run is of %s; their figures cannot "
               "be compared",
               path, pattern, traffic_name(traffic));
}

static double mean_at(const json_t *link, const char *key)
{
    return json_number_value(json_object_get(json_object_get(link, key), "mean"));
}

static struct figures figures_of(const json_t *link)
{
    return (struct figures){mean_at(link, "bytes_per_second"), mean_at(link, "latency_seconds")};
}

static bool is_figure(const json_t *link, const char *key)
{
    return json_is_null(json_object_get(link, key)) || mean_at(link, key) > 0;
}

static bool is_sound(const json_t *link)
{
    return text_at(link, "from") && text_at(link, "to") && is_figure(link, "bytes_per_second") &&
           is_figure(link, "latency_seconds");
}

static void take_links(struct baseline *baseline, const json_t *links, const char *path)
{
    double *bandwidths = allocate(json_array_size(links), sizeof(double));
    double *latencies = allocate(json_array_size(links), sizeof(double));
    size_t measured = 0;
    char key[KEY_BYTES];

    for (size_t i = 0; i < json_array_size(links); i++) {
        json_t *link = json_array_get(links, i);
        struct figures figures = figures_of(link);

        if (!is_sound(link))
            refuse("the baseline %s is damaged: links[%zu] lacks its hosts or figures; " REMEDY,
                   path, i);
        if (figures.bandwidth == 0 || figures.latency == 0)
            continue;
        bandwidths[measured] = figures.bandwidth;
        latencies[measured++] = figures.latency;
        json_object_set(baseline->links,
                        key_of(text_at(link, "from"), text_at(link, "from_nic"),
                               text_at(link, "to"), text_at(link, "to_nic"), key),
                        link);
    }
    if (measured == 0)
        refuse("the baseline %s has no link that could be measured; " REMEDY, path);
    baseline->median =
        (struct figures){summarize(bandwidths, measured).p50, summarize(latencies, measured).p50};
    free(bandwidths);
    free(latencies);
}

void baseline_read(struct baseline *baseline, const char *path, enum traffic traffic)
{
    json_t *record = load(path);

    check_heading(record, path, traffic);
    baseline->links = json_object();
    take_links(baseline, json_object_get(record, "links"), path);
    json_decref(record);
}

void baseline_release(struct baseline *baseline)
{
    json_decref(baseline->links);
}

struct figures baseline_figures(const struct baseline *baseline, const struct fabric *fabric,
                                const struct link *link)
{
    char key[KEY_BYTES];
    const json_t *same = json_object_get(
        baseline->links,
        key_of(fabric->host_names[link->from], fabric_nic(fabric, link->rail, link->from)->name,
               fabric->host_names[link->to], fabric_nic(fabric, link->rail, link->to)->name, key));

    return same ? figures_of(same) : baseline->median;
}
