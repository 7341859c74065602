/* plait bench pairs: tests a fabric, pair by pair and NIC by NIC, and names what is at fault.
 *
 * Rank 0 is the conductor. It follows the timetable, and at each step mails every member an order
 * and waits, for a limited time, for their reports. A member carries out its order on a tester,
 * which is a worker of its own on one NIC. docs/fabric-acceptance.md has the method. */
#ifndef BENCH_PAIRS_PAIRS_H
#define BENCH_PAIRS_PAIRS_H

/* `argv` begins with "pairs". Returns the exit status. */
int pairs_main(int argc, char **argv);

#endif
