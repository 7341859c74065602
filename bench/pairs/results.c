#include "results.h"

#include "../document.h"

static json_t *host_name(const struct fabric *fabric, int host)
{
    return host == NO_HOST ? NULL : json_string(fabric->host_names[host]);
}

static json_t *nic_name(const struct fabric *fabric, int rail, int host)
{
    const char *name = host == NO_HOST ? "" : fabric_nic(fabric, rail, host)->name;

    return *name ? json_string(name) : NULL;
}

static json_t *describe_host(const struct fabric *fabric, int host)
{
    json_t *object = json_object();
    json_t *nics = json_array();

    for (int rail = 0; rail < fabric->rails; rail++)
        if (fabric_nic(fabric, rail, host)->exists)
            append(nics,
                   json_pack("{si so? si}", "rail", rail, "name", nic_name(fabric, rail, host),
                             "rank", fabric_nic(fabric, rail, host)->rank));
    put(object, "name", host_name(fabric, host));
    put(object, "nics", nics);
    return object;
}

static json_t *describe_tally(const struct tally *tally)
{
    if (!tally->count)
        return NULL;
    return json_pack("{sf sf sf}", "min", tally->least, "mean", tally_mean(tally), "max",
                     tally->most);
}

static json_t *describe_link(const struct fabric *fabric, const struct link *link)
{
    json_t *object = json_object();
    json_t *faults = json_array();

    for (enum fault fault = 0; fault < FAULTS; fault++)
        if (link->faults >> fault & 1)
            append(faults, json_string(fault_name(fault)));
    put(object, "from", host_name(fabric, link->from));
    put(object, "from_nic", nic_name(fabric, link->rail, link->from));
    put(object, "to", host_name(fabric, link->to));
    put(object, "to_nic", nic_name(fabric, link->rail, link->to));
    put(object, "rail", json_integer(link->rail));
    put(object, "round", json_integer(link->round));
    put(object, "path", json_incref(link->route));
    put(object, "latency_seconds", describe_tally(&link->latency));
    put(object, "bytes_per_second", describe_tally(&link->bandwidth));
    put(object, "share", json_real(tally_mean(&link->share)));
    put(object, "wrong_bytes", whole(link->wrong_bytes));
    put(object, "silences", whole(link->silences));
    put(object, "reason", json_string(link->reason));
    put(object, "faults", faults);
    return object;
}

static json_t *describe_finding(const struct fabric *fabric, const struct finding *finding)
{
    static const char *const scopes[] = {[SCOPE_NIC] = "nic",
                                         [SCOPE_HOST] = "host",
                                         [SCOPE_PAIR] = "pair",
                                         [SCOPE_EITHER] = "either",
                                         [SCOPE_MANY] = "many"};
    const struct suspect *suspect = &finding->suspect;
    bool has_rail = suspect->scope != SCOPE_HOST;
    json_t *object = json_object();
    char text[FINDING_BYTES];

    put(object, "fault", json_string(fault_name(finding->fault)));
    put(object, "scope", json_string(scopes[suspect->scope]));
    put(object, "rail", has_rail ? json_integer(finding->rail) : NULL);
    put(object, "host", host_name(fabric, suspect->host));
    put(object, "nic", has_rail ? nic_name(fabric, finding->rail, suspect->host) : NULL);
    put(object, "other_host", host_name(fabric, suspect->other));
    put(object, "other_nic", nic_name(fabric, finding->rail, suspect->other));
    put(object, "bad_results", json_integer(suspect->bad));
    put(object, "results", json_integer(suspect->results));
    put(object, "text", json_string(finding_text(finding, fabric, text)));
    return object;
}

static json_t *describe_limits(const struct criteria *criteria)
{
    json_t *object = json_object();

    put(object, "min_bytes_per_second", json_real(criteria->min_bandwidth));
    put(object, "max_latency_seconds", json_real(criteria->max_latency));
    put(object, "timeout_seconds", json_real(criteria->timeout));
    put(object, "baseline", json_string(criteria->baseline_path));
    return object;
}

void results_describe(json_t *record, const struct fabric *fabric, const struct criteria *criteria,
                      const struct judgement *judgement)
{
    json_t *hosts = json_array(), *links = json_array(), *findings = json_array();

    for (int host = 0; host < fabric->timetable.hosts; host++)
        append(hosts, describe_host(fabric, host));
    for (size_t i = 0; i < fabric->link_count; i++)
        append(links, describe_link(fabric, &fabric->links[i]));
    for (size_t i = 0; i < judgement->count; i++)
        append(findings, describe_finding(fabric, &judgement->findings[i]));
    put(record, "version", json_string(plait_version()));
    put(record, "pattern", json_string(traffic_name(fabric->timetable.traffic)));
    put(record, "rounds", json_integer(fabric->timetable.rounds));
    put(record, "passes", whole(fabric->passes));
    put(record, "seconds", json_real(fabric->seconds));
    put(record, "limits", describe_limits(criteria));
    put(record, "passed", json_boolean(judgement->failed_links == 0));
    put(record, "findings", findings);
    put(record, "hosts", hosts);
    put(record, "links", links);
}
