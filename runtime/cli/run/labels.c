#include "cli/run/labels.h"

#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <termios.h>
#include <unistd.h>

/* A longer line is broken, so that a rank that never ends one cannot fill our memory. */
enum { READ_BYTES = 65536, LONGEST_LINE = 1 << 20, BATCH_BYTES = 65536 };

struct source {
    int destination;
    char label[16];
    char *text; /* what has been read, from the start of a line */
    size_t length;
};

struct labels {
    size_t count; /* of sources: each rank's standard output and error */
    struct source *sources;
    struct pollfd *polls; /* one for each source, then the request to finish */
    int rank_digits;
    int finished;
    int error;
    pthread_t thread;
    size_t batched;
    char batch[BATCH_BYTES + LONGEST_LINE + 32];
};

static int checked(int result)
{
    if (result < 0)
        die(EXIT_FAILURE, "cannot label the output: %s", strerror(errno));
    return result;
}

struct labels *labels_create(int ranks)
{
    struct labels *labels = allocated(calloc(1, sizeof *labels));
    labels->count = 2 * (size_t)ranks;
    labels->sources = allocated(calloc(labels->count, sizeof *labels->sources));
    labels->polls = allocated(calloc(labels->count + 1, sizeof *labels->polls));
    labels->polls[labels->count] = (struct pollfd){checked(eventfd(0, EFD_CLOEXEC)), POLLIN, 0};
    labels->finished = checked(eventfd(0, EFD_CLOEXEC));
    labels->rank_digits = snprintf(NULL, 0, "%d", ranks - 1);
    return labels;
}

/* Programs hold their output back unless it goes to a terminal, so a terminal stays one. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    if (tcgetattr(STDOUT_FILENO, &modes) != 0)
        return false;
    cfmakeraw(&modes);
    if (openpty(&ends[0], &ends[1], NULL, &modes, NULL) != 0)
        return false;
    checked(fcntl(ends[0], F_SETFD, FD_CLOEXEC));
    checked(fcntl(ends[1], F_SETFD, FD_CLOEXEC));
    return true;
}

int labels_open(struct labels *labels, int rank, int stream)
{
    int ends[2];
    if (stream != STDOUT_FILENO || !open_terminal(ends))
        checked(pipe2(ends, O_CLOEXEC));
    checked(fcntl(ends[0], F_SETFL, O_NONBLOCK));

    size_t index = 2 * (size_t)rank + (stream == STDERR_FILENO);
    struct source *source = &labels->sources[index];
    labels->polls[index] = (struct pollfd){ends[0], POLLIN, 0};
    source->destination = stream;
    snprintf(source->label, sizeof source->label, "[%*d] ", labels->rank_digits, rank);
    return ends[1];
}

static bool write_batch(struct labels *labels, int destination)
{
    size_t written = 0, length = labels->batched;
    labels->batched = 0;
    while (written < length) {
        ssize_t step = write(destination, labels->batch + written, length - written);
        if (step >= 0) {
            written += (size_t)step;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){destination, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            if (errno != EPIPE) /* a reader that has seen enough is no error */
                labels->error = errno;
            return false;
        }
    }
    return true;
}

static void batch_line(struct labels *labels, const char *label, const char *line, size_t length)
{
    char *end = stpcpy(labels->batch + labels->batched, label);
    end = mempcpy(end, line, length);
    *end++ = '\n';
    labels->batched = (size_t)(end - labels->batch);
}

/* Keeps an unfinished line back, unless it is the last. Returns false if the writing failed. */
static bool write_lines(struct labels *labels, struct source *source, bool last)
{
    char *line = source->text, *end = source->text + source->length;
    while (line < end) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((newline ? newline : end) - line);
        if (length > LONGEST_LINE) {
            length = LONGEST_LINE;
            newline = NULL;
        } else if (!newline && !last) {
            break;
        }
        batch_line(labels, source->label, line, length);
        line += length + (newline != NULL);
        if (labels->batched >= BATCH_BYTES && !write_batch(labels, source->destination))
            return false;
    }
    source->length = (size_t)(end - line);
    memmove(source->text, line, source->length);
    return write_batch(labels, source->destination);
}

/* A source whose destination has failed is closed too, which gives its rank the usual SIGPIPE. */
static void relay_source(struct labels *labels, size_t index, bool finishing)
{
    struct source *source = &labels->sources[index];
    source->text = allocated(realloc(source->text, source->length + READ_BYTES));
    ssize_t got = read(labels->polls[index].fd, source->text + source->length, READ_BYTES);
    bool last = got == 0 || (got < 0 && (finishing || errno != EAGAIN));
    if (got > 0)
        source->length += (size_t)got;
    if (!write_lines(labels, source, last) || last) {
        close(labels->polls[index].fd);
        labels->polls[index].fd = -1;
    }
}

static void *relay(void *argument)
{
    struct labels *labels = argument;
    while (!labels->polls[labels->count].revents) {
        if (poll(labels->polls, labels->count + 1, -1) < 0)
            continue;
        for (size_t i = 0; i < labels->count; i++)
            if (labels->polls[i].revents)
                relay_source(labels, i, false);
    }
    for (size_t i = 0; i < labels->count; i++)
        while (labels->polls[i].fd >= 0)
            relay_source(labels, i, true);
    eventfd_write(labels->finished, 1);
    return NULL;
}

void labels_start(struct labels *labels)
{
    errno = pthread_create(&labels->thread, NULL, relay, labels);
    checked(-errno);
}

int labels_finish(struct labels *labels)
{
    eventfd_write(labels->polls[labels->count].fd, 1);
    return labels->finished;
}

int labels_destroy(struct labels *labels)
{
    if (poll(&(struct pollfd){labels->finished, POLLIN, 0}, 1, 0) != 1)
        pthread_cancel(labels->thread);
    pthread_join(labels->thread, NULL);
    int error = labels->error;
    for (size_t i = 0; i <= labels->count; i++)
        if (labels->polls[i].fd >= 0)
            close(labels->polls[i].fd);
    for (size_t i = 0; i < labels->count; i++)
        free(labels->sources[i].text);
    close(labels->finished);
    free(labels->sources);
    free(labels->polls);
    free(labels);
    return error;
}
