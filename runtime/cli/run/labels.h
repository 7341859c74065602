/* --label: passes the ranks' output on in whole lines, each behind its rank. */
#ifndef PLAIT_CLI_RUN_LABELS_H
#define PLAIT_CLI_RUN_LABELS_H

struct labels;

/* All of these die on failure. */
struct labels *labels_create(int ranks);
/* What a rank should use as STDOUT_FILENO or STDERR_FILENO; for the caller to close. */
int labels_open(struct labels *labels, int rank, int stream);
/* Relays on a thread of its own, so that a stalled reader cannot keep the job from being ended. */
void labels_start(struct labels *labels);

/* Once the ranks have gone: asks for the rest to be written, and returns a descriptor that becomes
 * readable when it has been. */
int labels_finish(struct labels *labels);
/* Drops whatever is still unwritten. Returns the errno with which output was lost, or 0. */
int labels_destroy(struct labels *labels);

#endif
