/* A process's alarm and POSIX timers. The kernel's timer stays armed, and the earliest is published. */

#include "library.h"
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define MAX_TIMERS 32
#define ALARM (&timers[0])

static struct timer {
    bool exists;
    timer_t id;
    volatile nanos deadline, offset;
} timers[MAX_TIMERS];
static bool has_too_many;

/* The signal handler must not call dlsym. It shares these with the calls that arm a timer, which come first. */
static __typeof__(&setitimer) real_setitimer(void) { return REAL(setitimer); }
static __typeof__(&timer_gettime) real_timer_gettime(void) { return REAL(timer_gettime); }
static __typeof__(&timer_settime) real_timer_settime(void) { return REAL(timer_settime); }

static volatile struct slot *publish(void) {
    struct timer *earliest = ALARM;
    for (struct timer *timer = timers; timer < timers + MAX_TIMERS; timer++)
        if (timer->deadline && (!earliest->deadline || timer->deadline < earliest->deadline)) earliest = timer;
    volatile struct slot *slot = find_slot(OF_TIMERS, getpid(), earliest->deadline || has_too_many);
    if (slot) {
        slot->offset = earliest->offset;
        slot->is_posix = earliest != ALARM;
        slot->deadline = has_too_many ? NOT_SKIPPABLE : earliest->deadline;
    }
    return slot;
}

static volatile struct slot *track(struct timer *timer, nanos left, bool repeats) {
    if (!shared_file()) return NULL;
    bool can_skip = left && !repeats && catch_wake_signal();
    if (can_skip) unblock_wake_signal();
    timer->offset = offset_now();
    timer->deadline = can_skip ? trial_time(CLOCK_MONOTONIC) + left : left ? NOT_SKIPPABLE : 0;
    return publish();
}

/* What the kernel has left on a timer, less the time that was skipped since it was set. */
static nanos left_on(const struct timer *timer, nanos in_kernel) {
    nanos left = in_kernel - (timer->deadline > 0 ? offset_now() - timer->offset : 0);
    return !in_kernel ? 0 : left < 1000 ? 1000 : left;
}

static nanos of_timeval(struct timeval time) { return to_nanos(&(struct timespec){time.tv_sec, time.tv_usec * 1000}); }

static bool is_armed(timer_t id) {
    struct itimerspec setting;
    return !real_timer_gettime()(id, &setting) && to_nanos(&setting.it_value);
}

/* Returns once its signal has been raised, or false if it has already run out. */
static bool fire(timer_t id) {
    if (!is_armed(id) || real_timer_settime()(id, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL)) return false;
    for (int look = 0; look < 10000 && is_armed(id); look++) continue;
    return true;
}

bool fire_due_timers(void) {
    bool has_fired = false, owes_alarm = false, has_changed = false;
    for (struct timer *timer = timers; timer < timers + MAX_TIMERS; timer++) {
        if (timer->deadline <= 0 || timer->deadline > trial_time(CLOCK_MONOTONIC)) continue;
        timer->deadline = 0;
        has_changed = true;
        struct itimerval alarm;
        /* SIGALRM raised from here would interrupt nothing: the call that we interrupted restarts after both. */
        if (timer == ALARM)
            owes_alarm = !real_setitimer()(ITIMER_REAL, &(struct itimerval){0}, &alarm) && of_timeval(alarm.it_value);
        else
            has_fired |= fire(timer->id);
    }
    volatile struct slot *slot = owes_alarm ? find_slot(OF_TIMERS, getpid(), false) : NULL;
    if (slot) slot->owes_alarm = true;
    if (has_changed) publish();
    return has_fired;
}

/* The alarm */

static void track_alarm(const struct itimerval *setting) {
    volatile struct slot *slot = track(ALARM, of_timeval(setting->it_value), of_timeval(setting->it_interval));
    if (slot) slot->owes_alarm = false;
}

void forget_timers(void) {
    for (struct timer *timer = timers; timer < timers + MAX_TIMERS; timer++)
        if (timer->exists || timer->deadline) *timer = (struct timer){0};
    if (has_too_many) has_too_many = false; /* a write would copy the page */
}

void adopt_alarm(void) {
    struct itimerval alarm;
    if (REAL(getitimer)(ITIMER_REAL, &alarm) || !of_timeval(alarm.it_value)) return;
    real_setitimer();
    track_alarm(&alarm);
}

static void correct_alarm(struct itimerval *reading) {
    struct timespec left = to_timespec(left_on(ALARM, of_timeval(reading->it_value)));
    reading->it_value = (struct timeval){left.tv_sec, left.tv_nsec / 1000};
}

EXPORT int getitimer(__itimer_which_t which, struct itimerval *reading) {
    int result = REAL(getitimer)(which, reading);
    if (result == 0 && which == ITIMER_REAL) correct_alarm(reading);
    return result;
}

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *restrict setting,
                     struct itimerval *restrict before) {
    int result = real_setitimer()(which, setting, before);
    if (result != 0 || which != ITIMER_REAL) return result;
    if (before) correct_alarm(before);
    track_alarm(setting ? setting : &(struct itimerval){0});
    return 0;
}

EXPORT unsigned alarm(unsigned seconds) {
    struct itimerval before = {0};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {seconds, 0}}, &before);
    nanos left = of_timeval(before.it_value);
    return left && left < SECOND ? 1 : (left + SECOND / 2) / SECOND;
}

EXPORT useconds_t ualarm(useconds_t micros, useconds_t interval) {
    struct itimerval before;
    int result = setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, micros}}, &before);
    return result ? -1 : of_timeval(before.it_value) / 1000;
}

/* POSIX timers */

static struct timer *timer_with(timer_t id) {
    for (struct timer *timer = timers + 1; timer < timers + MAX_TIMERS; timer++)
        if (timer->exists && timer->id == id) return timer;
    return NULL;
}

static struct itimerspec in_real_time(const struct itimerspec *setting, bool is_absolute) {
    struct itimerspec real = *setting;
    nanos end = is_valid(&real.it_value) ? to_nanos(&real.it_value) : 0;
    if (is_absolute && end) real.it_value = to_timespec(end > offset_now() ? end - offset_now() : 1);
    return real;
}

EXPORT int timer_create(clockid_t clock, struct sigevent *restrict event, timer_t *restrict id) {
    int result = REAL(timer_create)(clock, event, id);
    if (result != 0 || !follows_trial(clock) || !shared_file()) return result;
    for (struct timer *timer = timers + 1; timer < timers + MAX_TIMERS; timer++) {
        if (!__sync_bool_compare_and_swap(&timer->exists, false, true)) continue;
        timer->id = *id;
        return 0;
    }
    has_too_many = true;
    publish();
    return 0;
}

EXPORT int timer_delete(timer_t id) {
    struct timer *timer = timer_with(id);
    if (timer) track(timer, 0, false), timer->exists = false;
    return REAL(timer_delete)(id);
}

EXPORT int timer_gettime(timer_t id, struct itimerspec *reading) {
    struct timer *timer = timer_with(id);
    int result = real_timer_gettime()(id, reading);
    if (result == 0 && timer) reading->it_value = to_timespec(left_on(timer, to_nanos(&reading->it_value)));
    return result;
}

EXPORT int timer_settime(timer_t id, int flags, const struct itimerspec *restrict setting,
                         struct itimerspec *restrict before) {
    struct timer *timer = timer_with(id);
    if (!timer || !setting) return real_timer_settime()(id, flags, setting, before);
    struct itimerspec real = in_real_time(setting, flags & TIMER_ABSTIME);
    if (real_timer_settime()(id, flags, &real, before) != 0) return -1;
    if (before) before->it_value = to_timespec(left_on(timer, to_nanos(&before->it_value)));
    real_timer_gettime()(id, &real);
    track(timer, to_nanos(&real.it_value), to_nanos(&real.it_interval));
    return 0;
}

/* The harness sees an armed timerfd for itself, and makes no jump meanwhile. */
EXPORT int timerfd_settime(int descriptor, int flags, const struct itimerspec *setting, struct itimerspec *before) {
    struct itimerspec real = in_real_time(setting, flags & TFD_TIMER_ABSTIME);
    return REAL(timerfd_settime)(descriptor, flags, &real, before);
}
