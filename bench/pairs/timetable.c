#include "timetable.h"

#include <stdint.h>

const char *traffic_name(enum traffic traffic)
{
    static const char *const names[TRAFFIC_KINDS] = {"pairs", "bisection", "incast"};

    return names[traffic];
}

static int divide_up(int count, int parts)
{
    return (count + parts - 1) / parts;
}

static int incast_groups(int hosts)
{
    return divide_up(hosts, LARGEST_INCAST_GROUP);
}

struct timetable timetable_plan(enum traffic traffic, int hosts, int most_rounds)
{
    int all = traffic == TRAFFIC_PAIRS       ? hosts - 1 + hosts % 2
              : traffic == TRAFFIC_BISECTION ? divide_up(hosts, 2)
                                             : divide_up(hosts, incast_groups(hosts));
    int rounds = traffic == TRAFFIC_INCAST || all < most_rounds ? all : most_rounds;

    return (struct timetable){traffic, hosts, rounds, all};
}

/* On an odd circle, those whose numbers add up to twice the round meet. That leaves one over, who
 * meets the host outside the circle if there is one. */
static int opponent(int hosts, int circle, int round, int host)
{
    if (host == circle)
        return round;
    if (host == round)
        return hosts > circle ? circle : NO_HOST;
    return (2 * round - host + circle) % circle;
}

/* The upper half, which may be the larger, turns past the lower. */
static int opposite(int hosts, int upper, int round, int host)
{
    int lower = hosts - upper;

    if (host < lower)
        return lower + (host + round) % upper;

    int other = (host - lower - round + upper) % upper;
    return other < lower ? other : NO_HOST;
}

/* Groups are dealt out like cards, since neighbours in the list tend to share a switch. */
static int target(int hosts, int round, int host)
{
    int groups = incast_groups(hosts);
    int receiver = round * groups + host % groups;

    return receiver < hosts && receiver != host ? receiver : NO_HOST;
}

int timetable_receiver(const struct timetable *timetable, int round, int host)
{
    int spread = (int)((int64_t)round * timetable->all_rounds / timetable->rounds);

    switch (timetable->traffic) {
    case TRAFFIC_PAIRS:
        return opponent(timetable->hosts, timetable->all_rounds, spread, host);
    case TRAFFIC_BISECTION:
        return opposite(timetable->hosts, timetable->all_rounds, spread, host);
    default:
        return target(timetable->hosts, round, host);
    }
}
