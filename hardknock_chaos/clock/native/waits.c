/* Calls that wait for a time. Each publishes its deadline, and works out its timeout anew when it is woken. */

#include "library.h"
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

struct wait {
    volatile struct slot *slot;
    nanos deadline;          /* by the trial's monotonic clock */
    nanos end;               /* for a call that takes a point in time: that point, by the caller's clock */
    struct timespec timeout; /* what the real call is given: the time left, or `end` in real time */
    volatile bool is_absolute;
    bool was_blocked;
};

THREAD_LOCAL struct wait current;
/* What has interrupted the present call. If a timer's own signal came with ours, the caller must learn of it. */
THREAD_LOCAL volatile enum { NOTHING, ONLY_OUR_SIGNAL, A_TIMER } interruption;
THREAD_LOCAL struct { int id; volatile struct slot *slot; } thread;

static void set_timeout(void) {
    nanos offset = offset_now();
    nanos real_end = current.is_absolute ? current.end : current.deadline - real_time(CLOCK_MONOTONIC);
    current.timeout = to_timespec(real_end - offset);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (current.slot) current.slot->offset = offset;
}

static void on_wake_signal(int number) {
    int error = errno;
    /* glibc hides the interruption of a condition variable or a lock, but reads our timeout again. */
    if (current.is_absolute) set_timeout();
    interruption = fire_due_timers() || interruption == A_TIMER ? A_TIMER : ONLY_OUR_SIGNAL;
    errno = error;
}

bool catch_wake_signal(void) {
    struct sigaction action;
    sigaction(WAKE_SIGNAL, NULL, &action);
    if (action.sa_handler == on_wake_signal) return true;
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) return false;
    action = (struct sigaction){.sa_handler = on_wake_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask); /* a program's handler may longjmp, and must not do so out of ours */
    return sigaction(WAKE_SIGNAL, &action, NULL) == 0;
}

/* Returns whether it was blocked before. */
static bool mask_wake_signal(int how) {
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, WAKE_SIGNAL);
    pthread_sigmask(how, &only, &before);
    return sigismember(&before, WAKE_SIGNAL);
}

bool unblock_wake_signal(void) { return mask_wake_signal(SIG_UNBLOCK); }

/* Returns the wait that a signal handler has interrupted to make this one, if any. */
static struct wait begin(nanos deadline, nanos end, bool is_absolute) {
    struct wait outer = current;
    current = (struct wait){.deadline = deadline, .end = end};
    if (shared_file() && catch_wake_signal()) {
        int id = gettid();
        if (thread.id != id) thread.slot = find_slot(OF_THREAD, thread.id = id, true);
        current.slot = thread.slot;
        current.was_blocked = unblock_wake_signal();
    }
    current.is_absolute = is_absolute;
    if (current.slot) current.slot->deadline = deadline > 0 ? deadline : 1;
    return outer;
}

static void finish(struct wait outer) {
    if (current.was_blocked) mask_wake_signal(SIG_BLOCK);
    if (current.slot) current.slot->deadline = outer.slot == current.slot ? outer.deadline : 0;
    current = outer;
    interruption = NOTHING; /* if this wait was in a handler, that handler's signal interrupted the outer call */
    if (current.is_absolute) set_timeout();
    else if (current.slot) current.slot->offset = -1; /* unknown, so the harness will wake it when due */
}

static nanos after(const struct timespec *duration) { return trial_time(CLOCK_MONOTONIC) + to_nanos(duration); }

static nanos at(clockid_t clock, const struct timespec *end) {
    return to_nanos(end) + (clock == CLOCK_MONOTONIC ? 0 : real_time(CLOCK_MONOTONIC) - real_time(clock));
}

/* Makes `call`, which gets TIMEOUT, until something other than our signal ends it. */
#define TIMEOUT (&current.timeout)
#define WAIT(deadline, end, is_absolute, call, is_interrupted) ({  \
    struct wait outer = begin(deadline, end, is_absolute);         \
    long result;                                                   \
    do {                                                           \
        interruption = NOTHING;                                    \
        set_timeout();                                             \
        result = (call);                                           \
    } while ((is_interrupted) && interruption == ONLY_OUR_SIGNAL); \
    finish(outer);                                                 \
    result;                                                        \
})
#define HAS_EINTR (result < 0 && errno == EINTR)
#define WAIT_FOR(duration, call) WAIT(after(duration), 0, false, call, HAS_EINTR)
#define WAIT_UNTIL(clock, end, call) WAIT(at(clock, end), to_nanos(end), true, call, HAS_EINTR)
/* A call with no timeout is woken only for a timer of its process, and must not notice that. */
#define UNTIMED(call) ({                                    \
    long result;                                            \
    do {                                                    \
        interruption = NOTHING;                             \
        result = (call);                                    \
    } while (HAS_EINTR && interruption == ONLY_OUR_SIGNAL); \
    result;                                                 \
})

static bool is_a_wait(const struct timespec *duration) { return is_valid(duration) && to_nanos(duration) > 0; }

static const sigset_t *letting_wake(const sigset_t *mask, sigset_t *copy) {
    if (!mask || !current.slot) return mask;
    *copy = *mask;
    sigdelset(copy, WAKE_SIGNAL);
    return copy;
}

/* Sleeps */

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    if (!follows_trial(clock) || !is_valid(time)) return REAL(clock_nanosleep)(clock, flags, time, left);
    bool is_absolute = flags & TIMER_ABSTIME;
    nanos deadline = is_absolute ? at(clock, time) : after(time);
    int error = WAIT(deadline, 0, false, REAL(clock_nanosleep)(CLOCK_MONOTONIC, 0, TIMEOUT, NULL), result == EINTR);
    if (error == EINTR && left && !is_absolute) *left = to_timespec(deadline - trial_time(CLOCK_MONOTONIC));
    return error;
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *left) {
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left);
    return error ? (errno = error, -1) : 0;
}

EXPORT int usleep(useconds_t micros) {
    struct timespec duration = to_timespec(micros * 1000LL);
    return nanosleep(&duration, NULL);
}

EXPORT unsigned sleep(unsigned seconds) {
    struct timespec left = {seconds, 0};
    return nanosleep(&left, &left) ? left.tv_sec : 0;
}

EXPORT int pause(void) { return UNTIMED(REAL(pause)()); }

EXPORT int sigsuspend(const sigset_t *mask) { return UNTIMED(REAL(sigsuspend)(mask)); }

EXPORT int sigwaitinfo(const sigset_t *restrict set, siginfo_t *restrict info) {
    return UNTIMED(REAL(sigwaitinfo)(set, info));
}

EXPORT int sigtimedwait(const sigset_t *restrict set, siginfo_t *restrict info,
                        const struct timespec *restrict duration) {
    /* A call that takes our signal for itself could not be woken, so it is not published. */
    if (!is_a_wait(duration) || sigismember(set, WAKE_SIGNAL))
        return UNTIMED(REAL(sigtimedwait)(set, info, duration));
    return WAIT_FOR(duration, REAL(sigtimedwait)(set, info, TIMEOUT));
}

/* Waits for descriptors */

EXPORT int ppoll(struct pollfd *set, nfds_t count, const struct timespec *duration, const sigset_t *mask) {
    if (!is_a_wait(duration)) return UNTIMED(REAL(ppoll)(set, count, duration, mask));
    sigset_t copy;
    return WAIT_FOR(duration, REAL(ppoll)(set, count, TIMEOUT, letting_wake(mask, &copy)));
}

EXPORT int poll(struct pollfd *set, nfds_t count, int millis) {
    if (millis <= 0) return UNTIMED(REAL(poll)(set, count, millis));
    struct timespec duration = to_timespec(millis * 1000000LL);
    return ppoll(set, count, &duration, NULL);
}

EXPORT int __poll_chk(struct pollfd *set, nfds_t count, int millis, size_t size) { return poll(set, count, millis); }

EXPORT int __ppoll_chk(struct pollfd *set, nfds_t count, const struct timespec *duration, const sigset_t *mask,
                       size_t size) {
    return ppoll(set, count, duration, mask);
}

EXPORT int pselect(int count, fd_set *restrict reads, fd_set *restrict writes, fd_set *restrict errors,
                   const struct timespec *restrict duration, const sigset_t *restrict mask) {
    if (!is_a_wait(duration)) return UNTIMED(REAL(pselect)(count, reads, writes, errors, duration, mask));
    sigset_t copy;
    return WAIT_FOR(duration, REAL(pselect)(count, reads, writes, errors, TIMEOUT, letting_wake(mask, &copy)));
}

EXPORT int select(int count, fd_set *restrict reads, fd_set *restrict writes, fd_set *restrict errors,
                  struct timeval *restrict left) {
    if (!left || left->tv_sec < 0 || left->tv_usec < 0)
        return UNTIMED(REAL(select)(count, reads, writes, errors, left));
    struct timespec duration = {left->tv_sec + left->tv_usec / 1000000, left->tv_usec % 1000000 * 1000};
    nanos deadline = after(&duration);
    int result = pselect(count, reads, writes, errors, &duration, NULL);
    duration = to_timespec(deadline - trial_time(CLOCK_MONOTONIC));
    *left = (struct timeval){duration.tv_sec, duration.tv_nsec / 1000};
    return result;
}

static int millis_left(void) {
    nanos millis = (to_nanos(TIMEOUT) + 999999) / 1000000;
    return millis > INT_MAX ? INT_MAX : millis;
}

EXPORT int epoll_pwait(int set, struct epoll_event *events, int count, int millis, const sigset_t *mask) {
    if (millis <= 0) return UNTIMED(REAL(epoll_pwait)(set, events, count, millis, mask));
    struct timespec duration = to_timespec(millis * 1000000LL);
    sigset_t copy;
    return WAIT_FOR(&duration, REAL(epoll_pwait)(set, events, count, millis_left(), letting_wake(mask, &copy)));
}

EXPORT int epoll_wait(int set, struct epoll_event *events, int count, int millis) {
    return epoll_pwait(set, events, count, millis, NULL);
}

#if __GLIBC_PREREQ(2, 35)
EXPORT int epoll_pwait2(int set, struct epoll_event *events, int count, const struct timespec *duration,
                        const sigset_t *mask) {
    if (!is_a_wait(duration)) return UNTIMED(REAL(epoll_pwait2)(set, events, count, duration, mask));
    sigset_t copy;
    return WAIT_FOR(duration, REAL(epoll_pwait2)(set, events, count, TIMEOUT, letting_wake(mask, &copy)));
}
#endif

/* The kernel's own timeout on a socket does not jump, so `recv` waits in `ppoll` first. Any other call that
   sleeps on such a socket keeps the trial in real time. */
static bool has_socket_timeouts;

EXPORT int setsockopt(int socket, int level, int option, const void *value, socklen_t size) {
    has_socket_timeouts |= level == SOL_SOCKET && option == SO_RCVTIMEO;
    return REAL(setsockopt)(socket, level, option, value, size);
}

EXPORT ssize_t recv(int socket, void *buffer, size_t size, int flags) {
    struct timeval limit = {0, 0};
    if (has_socket_timeouts && !(flags & ~MSG_PEEK) && !(fcntl(socket, F_GETFL) & O_NONBLOCK))
        getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, &(socklen_t){sizeof limit});
    struct timespec duration = {limit.tv_sec, limit.tv_usec * 1000};
    int ready = is_a_wait(&duration) ? ppoll(&(struct pollfd){socket, POLLIN}, 1, &duration, NULL) : 1;
    if (ready == 0) errno = EAGAIN;
    return ready > 0 ? REAL(recv)(socket, buffer, size, flags) : -1;
}

/* Waits until a point in time */

#define LIST(...) __VA_ARGS__
#define BY_WALL_CLOCK(type, name, parameters, arguments)                                        \
    EXPORT type name(LIST parameters, const struct timespec *end) {                             \
        const struct timespec *volatile given = end; /* some take NULL for no limit */          \
        if (!is_valid(given)) return REAL(name)(LIST arguments, given);                         \
        return WAIT_UNTIL(CLOCK_REALTIME, end, REAL(name)(LIST arguments, TIMEOUT));            \
    }
#define BY_GIVEN_CLOCK(name, parameters, arguments)                                             \
    EXPORT int name(LIST parameters, clockid_t clock, const struct timespec *end) {             \
        const struct timespec *volatile given = end;                                            \
        if (!is_valid(given) || !follows_trial(clock)) return REAL(name)(LIST arguments, clock, given); \
        return WAIT_UNTIL(clock, end, REAL(name)(LIST arguments, clock, TIMEOUT));              \
    }

BY_WALL_CLOCK(int, sem_timedwait, (sem_t *semaphore), (semaphore))
BY_GIVEN_CLOCK(sem_clockwait, (sem_t *semaphore), (semaphore))
BY_WALL_CLOCK(int, pthread_mutex_timedlock, (pthread_mutex_t *lock), (lock))
BY_GIVEN_CLOCK(pthread_mutex_clocklock, (pthread_mutex_t *lock), (lock))
BY_WALL_CLOCK(int, pthread_rwlock_timedrdlock, (pthread_rwlock_t *lock), (lock))
BY_GIVEN_CLOCK(pthread_rwlock_clockrdlock, (pthread_rwlock_t *lock), (lock))
BY_WALL_CLOCK(int, pthread_rwlock_timedwrlock, (pthread_rwlock_t *lock), (lock))
BY_GIVEN_CLOCK(pthread_rwlock_clockwrlock, (pthread_rwlock_t *lock), (lock))
BY_WALL_CLOCK(int, pthread_timedjoin_np, (pthread_t other, void **value), (other, value))
BY_GIVEN_CLOCK(pthread_clockjoin_np, (pthread_t other, void **value), (other, value))
BY_GIVEN_CLOCK(pthread_cond_clockwait, (pthread_cond_t *condition, pthread_mutex_t *lock), (condition, lock))
BY_WALL_CLOCK(int, mtx_timedlock, (mtx_t *lock), (lock))
BY_WALL_CLOCK(int, cnd_timedwait, (cnd_t *condition, mtx_t *lock), (condition, lock))
BY_WALL_CLOCK(int, mq_timedsend, (mqd_t queue, const char *data, size_t size, unsigned rank),
              (queue, data, size, rank))
BY_WALL_CLOCK(ssize_t, mq_timedreceive, (mqd_t queue, char *data, size_t size, unsigned *rank),
              (queue, data, size, rank))

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock, const struct timespec *end) {
    if (!REAL(pthread_cond_clockwait)) return REAL(pthread_cond_timedwait)(condition, lock, end); /* musl */
    /* Only this bit of glibc's says which clock the variable was made with. The self-test checks it. */
    clockid_t clock = condition->__data.__wrefs & 2 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return pthread_cond_clockwait(condition, lock, clock, end);
}

/* Rust, libuv and others make some calls by number. */

EXPORT long syscall(long number, ...) {
    long given[6];
    va_list list;
    va_start(list, number);
    for (int each = 0; each < 6; each++) given[each] = va_arg(list, long);
    va_end(list);
#define WITH_FOURTH(value) REAL(syscall)(number, given[0], given[1], given[2], value, given[4], given[5])
    if (number == SYS_clock_gettime) return clock_gettime(given[0], (struct timespec *)given[1]);
    if (number == SYS_statx) return statx_in_trial_time(WITH_FOURTH(given[3]), (void *)given[4]);
    /* Nobody can see what a ring waits for. Callers do without one, as they must in most containers. */
    if (number == SYS_io_uring_setup && shared_file()) return errno = ENOSYS, -1;
    int command = number == SYS_futex ? given[1] & FUTEX_CMD_MASK : -1;
    const struct timespec *time = (struct timespec *)given[3];
    if (command == FUTEX_WAIT && is_a_wait(time)) return WAIT_FOR(time, WITH_FOURTH(TIMEOUT));
    if (command == FUTEX_WAIT_BITSET && is_valid(time)) {
        clockid_t clock = given[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        return WAIT_UNTIL(clock, time, WITH_FOURTH(TIMEOUT));
    }
    return WITH_FOURTH(given[3]);
}
