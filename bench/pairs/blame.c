/* A bad result has two ends. It is put down to one of them when that host's bad partners are good
 * witnesses: with everyone else, they fail at most half as often as it does. A slow switch makes
 * many hosts fail about as often as each other, and so gets none of them blamed. Nor does bad luck:
 * where failures are scattered over a large fabric, some host is bound to have several. */
#include "blame.h"

#include "../support.h"
#include "timetable.h"

#include <math.h>
#include <stdlib.h>

/* A host is not blamed if chance alone would leave this many hosts looking as bad. */
#define MOST_UNLUCKY_HOSTS 0.5

enum { LEAST_WITNESSES = 2, MOST_LONE_PAIRS = 8 };

/* Over the pairs in which neither host has been blamed yet. */
struct standing {
    int partners;
    int bad_partners;
    int witnesses;
    bool is_blamed;
};

struct inquiry {
    const struct evidence *evidence;
    size_t evidence_count;
    struct evidence *pairs; /* bad if either direction is */
    size_t pair_count;
    struct standing *hosts;
    int host_count;
};

static int compare_pairs(const void *one, const void *other)
{
    const struct evidence *a = one, *b = other;

    return a->from != b->from ? a->from - b->from : a->to - b->to;
}

static void join_directions(struct inquiry *inquiry)
{
    struct evidence *pairs = inquiry->pairs;

    for (size_t i = 0; i < inquiry->evidence_count; i++) {
        struct evidence one = inquiry->evidence[i];

        pairs[i] = one.from < one.to ? one : (struct evidence){one.to, one.from, one.is_bad};
    }
    qsort(pairs, inquiry->evidence_count, sizeof *pairs, compare_pairs);
    for (size_t i = 0; i < inquiry->evidence_count; i++) {
        if (i > 0 && compare_pairs(&pairs[inquiry->pair_count - 1], &pairs[i]) == 0)
            pairs[inquiry->pair_count - 1].is_bad |= pairs[i].is_bad;
        else
            pairs[inquiry->pair_count++] = pairs[i];
    }
}

static bool involves(const struct evidence *one, int host)
{
    return host == NO_HOST || one->from == host || one->to == host;
}

static bool is_open(const struct inquiry *inquiry, const struct evidence *pair)
{
    return !inquiry->hosts[pair->from].is_blamed && !inquiry->hosts[pair->to].is_blamed;
}

static bool is_witness(const struct standing *partner, const struct standing *accused)
{
    double others = partner->partners - 1, bad_others = partner->bad_partners - 1;

    return others > 0 && 2 * bad_others * accused->partners <= accused->bad_partners * others;
}

static void take_stock(struct inquiry *inquiry)
{
    struct standing *hosts = inquiry->hosts;
    const struct evidence *end = inquiry->pairs + inquiry->pair_count;

    for (int host = 0; host < inquiry->host_count; host++)
        hosts[host] = (struct standing){.is_blamed = hosts[host].is_blamed};
    for (const struct evidence *pair = inquiry->pairs; pair < end; pair++) {
        if (!is_open(inquiry, pair))
            continue;
        hosts[pair->from].partners++;
        hosts[pair->to].partners++;
        hosts[pair->from].bad_partners += pair->is_bad;
        hosts[pair->to].bad_partners += pair->is_bad;
    }
    for (const struct evidence *pair = inquiry->pairs; pair < end; pair++) {
        if (!is_open(inquiry, pair) || !pair->is_bad)
            continue;
        hosts[pair->from].witnesses += is_witness(&hosts[pair->to], &hosts[pair->from]);
        hosts[pair->to].witnesses += is_witness(&hosts[pair->from], &hosts[pair->to]);
    }
}

static bool fails_nearly_always(const struct standing *host)
{
    return 4 * host->bad_partners >= 3 * host->partners;
}

/* How often pairs fail without this host, or any other that would explain it. */
static double background(const struct inquiry *inquiry, int host)
{
    int pairs = 0, bad = 0;

    for (size_t i = 0; i < inquiry->pair_count; i++) {
        const struct evidence *pair = &inquiry->pairs[i];

        if (!is_open(inquiry, pair) || involves(pair, host) ||
            fails_nearly_always(&inquiry->hosts[pair->from]) ||
            fails_nearly_always(&inquiry->hosts[pair->to]))
            continue;
        pairs++;
        bad += pair->is_bad;
    }
    return pairs ? (double)bad / pairs : 0;
}

static bool could_be_unlucky(const struct inquiry *inquiry, int host)
{
    int partners = inquiry->hosts[host].partners;
    double rate = background(inquiry, host), chance = 0;

    /* The tail of the binomial distribution. */
    for (int bad = inquiry->hosts[host].bad_partners; bad <= partners && rate > 0; bad++)
        chance += exp(lgamma(partners + 1) - lgamma(bad + 1) - lgamma(partners - bad + 1) +
                      bad * log(rate) + (partners - bad) * log1p(-rate));
    return chance * inquiry->host_count > MOST_UNLUCKY_HOSTS;
}

static int likeliest(struct inquiry *inquiry)
{
    int chosen = NO_HOST;
    double worst = 0;

    take_stock(inquiry);
    for (int host = 0; host < inquiry->host_count; host++) {
        const struct standing *standing = &inquiry->hosts[host];

        if (standing->witnesses < LEAST_WITNESSES ||
            2 * standing->witnesses < standing->bad_partners)
            continue;

        double share = (double)standing->bad_partners / standing->partners;
        if (share > worst && !could_be_unlucky(inquiry, host)) {
            worst = share;
            chosen = host;
        }
    }
    return chosen;
}

static struct suspect accuse(const struct inquiry *inquiry, enum scope scope, int host, int other)
{
    struct suspect suspect = {.scope = scope, .host = host, .other = other};

    for (size_t i = 0; i < inquiry->evidence_count; i++) {
        const struct evidence *one = &inquiry->evidence[i];

        if (!is_open(inquiry, one) || !involves(one, host) || !involves(one, other))
            continue;
        suspect.results++;
        suspect.bad += one->is_bad;
        suspect.bad_sent += one->is_bad && one->from == host;
    }
    return suspect;
}

/* Whether the bad pairs that are left are few, and share no host. */
static bool are_lone(const struct inquiry *inquiry)
{
    int ends = 0;

    for (int host = 0; host < inquiry->host_count; host++) {
        if (inquiry->hosts[host].bad_partners > 1)
            return false;
        ends += inquiry->hosts[host].bad_partners;
    }
    return ends <= 2 * MOST_LONE_PAIRS;
}

static size_t accuse_the_rest(const struct inquiry *inquiry, struct suspect *suspects)
{
    size_t count = 0;

    if (!are_lone(inquiry)) {
        *suspects = accuse(inquiry, SCOPE_MANY, NO_HOST, NO_HOST);
        return 1;
    }
    for (size_t i = 0; i < inquiry->pair_count; i++) {
        const struct evidence *pair = &inquiry->pairs[i];
        bool both_do_well =
            inquiry->hosts[pair->from].partners > 1 && inquiry->hosts[pair->to].partners > 1;

        if (pair->is_bad && is_open(inquiry, pair))
            suspects[count++] =
                accuse(inquiry, both_do_well ? SCOPE_PAIR : SCOPE_EITHER, pair->from, pair->to);
    }
    return count;
}

size_t blame(const struct evidence *evidence, size_t count, int hosts, struct suspect *suspects)
{
    struct inquiry inquiry = {.evidence = evidence,
                              .evidence_count = count,
                              .pairs = allocate(count, sizeof *inquiry.pairs),
                              .hosts = allocate((size_t)hosts, sizeof *inquiry.hosts),
                              .host_count = hosts};
    size_t found = 0;

    join_directions(&inquiry);
    for (int host; (host = likeliest(&inquiry)) != NO_HOST;) {
        suspects[found++] = accuse(&inquiry, SCOPE_NIC, host, NO_HOST);
        inquiry.hosts[host].is_blamed = true;
    }
    found += accuse_the_rest(&inquiry, suspects + found);
    free(inquiry.pairs);
    free(inquiry.hosts);
    return found;
}
