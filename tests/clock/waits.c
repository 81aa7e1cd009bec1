/* Waits 1,000 s in each way that the library knows. Prints how long each took, and whether it timed out. */

#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define WAIT 1000
#define FOR (&(struct timespec){WAIT, 0})
#define WALL until(CLOCK_REALTIME)
#define STEADY CLOCK_MONOTONIC, until(CLOCK_MONOTONIC)
#define FAILS(call, error) ((call) < 0 && errno == (error))
#define TRY(name, has_timed_out) ({ \
    time_t began = time(NULL); \
    int is_right = (has_timed_out); \
    printf("%s %d %ld\n", name, is_right, time(NULL) - began); })

static struct timespec *until(clockid_t clock) {
    static struct timespec end;
    clock_gettime(clock, &end);
    end.tv_sec += WAIT;
    return &end;
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, own = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static sem_t ready;

static void *hold(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_mutex_lock(&held);
    pthread_rwlock_wrlock(&shared);
    sem_post(&ready);
    for (;;) pause();
}

static void ignore(int number) {}

static void nap(int number) { sleep(WAIT / 2); }

int main(void) {
    int pair[2], word = 0, poller = epoll_create1(0);
    char byte;
    struct epoll_event event;
    pthread_t holder;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    sigset_t all, first;
    timer_t timer, later;
    sigfillset(&all);
    sigemptyset(&first);
    sigaddset(&first, SIGUSR1);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    sem_init(&ready, 0, 0);
    pthread_create(&holder, NULL, hold, NULL);
    sem_wait(&ready);
    pthread_mutex_lock(&own);

    TRY("sleep", sleep(WAIT) == 0);
    TRY("usleep", usleep(WAIT * 1000000) == 0);
    TRY("nanosleep", nanosleep(FOR, NULL) == 0);
    TRY("clock_nanosleep", clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, WALL, NULL) == 0);
    TRY("poll", poll(NULL, 0, WAIT * 1000) == 0);
    TRY("ppoll", ppoll(NULL, 0, FOR, &all) == 0);
    struct timeval left = {WAIT, 0};
    TRY("select", select(0, NULL, NULL, NULL, &left) == 0 && left.tv_sec == 0);
    TRY("pselect", pselect(0, NULL, NULL, NULL, FOR, &all) == 0);
    TRY("epoll_wait", epoll_wait(poller, &event, 1, WAIT * 1000) == 0);
    TRY("epoll_pwait", epoll_pwait(poller, &event, 1, WAIT * 1000, &all) == 0);
    TRY("sigtimedwait", FAILS(sigtimedwait(&first, NULL, FOR), EAGAIN));
    TRY("sem_timedwait", FAILS(sem_timedwait(&ready, WALL), ETIMEDOUT));
    TRY("sem_clockwait", FAILS(sem_clockwait(&ready, STEADY), ETIMEDOUT));
    TRY("cond_timedwait", pthread_cond_timedwait(&condition, &own, WALL) == ETIMEDOUT);
    TRY("cond_clockwait", pthread_cond_clockwait(&condition, &own, STEADY) == ETIMEDOUT);
    TRY("mutex_timedlock", pthread_mutex_timedlock(&held, WALL) == ETIMEDOUT);
    TRY("mutex_clocklock", pthread_mutex_clocklock(&held, STEADY) == ETIMEDOUT);
    TRY("timedrdlock", pthread_rwlock_timedrdlock(&shared, WALL) == ETIMEDOUT);
    TRY("clockwrlock", pthread_rwlock_clockwrlock(&shared, STEADY) == ETIMEDOUT);
    TRY("timedjoin", pthread_timedjoin_np(holder, NULL, WALL) == ETIMEDOUT);
    cnd_t plain;
    mtx_t lock;
    cnd_init(&plain), mtx_init(&lock, mtx_plain), mtx_lock(&lock);
    TRY("cnd_timedwait", cnd_timedwait(&plain, &lock, WALL) == thrd_timedout);
    TRY("futex", FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, FOR), ETIMEDOUT));
    TRY("futex_bitset",
        FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, until(CLOCK_MONOTONIC), 0, -1), ETIMEDOUT));
    setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){WAIT, 0}, sizeof(struct timeval));
    TRY("recv", FAILS(recv(pair[1], &byte, 1, 0), EAGAIN));

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    TRY("alarm_in_read", (alarm(WAIT), FAILS(read(pair[0], &byte, 1), EINTR)));
    TRY("alarm_in_pause", (alarm(WAIT), FAILS(pause(), EINTR)));
    TRY("alarm_in_sleep", (alarm(WAIT), sleep(3 * WAIT) / 100 == 19));
    TRY("alarm_left", (alarm(3 * WAIT), sleep(WAIT), (alarm(0) + 50) / 100 == 20));
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    timer_create(CLOCK_REALTIME, NULL, &later);
    timer_settime(later, TIMER_ABSTIME, &(struct itimerspec){.it_value = {time(NULL) + 2 * WAIT}}, NULL);
    TRY("timer", (timer_settime(timer, 0, &(struct itimerspec){.it_value = {WAIT}}, NULL), FAILS(pause(), EINTR)));
    TRY("absolute_timer", FAILS(pause(), EINTR));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = nap}, NULL);
    TRY("sleep_in_handler", (alarm(WAIT / 4), pthread_cond_timedwait(&condition, &own, WALL) == ETIMEDOUT));

    pthread_sigmask(SIG_BLOCK, &all, NULL);
    TRY("all_blocked", sleep(WAIT) == 0 && !pthread_sigmask(SIG_BLOCK, NULL, &first) && sigismember(&first, SIGURG));
    return 0;
}
