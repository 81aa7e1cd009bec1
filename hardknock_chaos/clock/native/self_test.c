/* A program that waits a minute in each way that leans on the insides of glibc or of the kernel.
   It exits with 0 if every wait lasted that long by the trial's clock. */

#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define WAIT 60

static time_t began;

static void expect(bool has_timed_out, const char *what) {
    time_t waited = time(NULL) - began;
    if (!has_timed_out || waited < WAIT - 1 || waited >= 2 * WAIT) {
        printf("%s of %d s took %ld s", what, WAIT, (long)waited);
        exit(1);
    }
    began = time(NULL);
}

static int wait_for_condition(clockid_t clock) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_condattr_t settings;
    pthread_cond_t condition;
    struct timespec end;
    pthread_condattr_init(&settings);
    pthread_condattr_setclock(&settings, clock);
    pthread_cond_init(&condition, &settings);
    clock_gettime(clock, &end);
    end.tv_sec += WAIT;
    pthread_mutex_lock(&lock);
    return pthread_cond_timedwait(&condition, &lock, &end);
}

static void on_alarm(int number) {}

int main(void) {
    int pair[2]; /* the harness must be able to look at sockets */
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    began = time(NULL);
    expect(poll(&(struct pollfd){pair[0], POLLIN}, 1, WAIT * 1000) == 0, "a poll");
    expect(wait_for_condition(CLOCK_REALTIME) == ETIMEDOUT, "a wait for a condition");
    expect(wait_for_condition(CLOCK_MONOTONIC) == ETIMEDOUT, "a monotonic wait for a condition");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    alarm(WAIT);
    expect(read(pair[0], &(char){0}, 1) < 0 && errno == EINTR, "an alarm");
    return 0;
}
