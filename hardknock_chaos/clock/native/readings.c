/* Readings of the clocks. Those that count CPU time stay as they are. */

#include "library.h"
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

bool follows_trial(clockid_t clock) {
    return clock >= 0 && clock <= CLOCK_TAI && clock != CLOCK_PROCESS_CPUTIME_ID &&
           clock != CLOCK_THREAD_CPUTIME_ID;
}

nanos real_time(clockid_t clock) {
    struct timespec time = {0, 0};
    REAL(clock_gettime)(clock, &time);
    return to_nanos(&time);
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = REAL(clock_gettime)(clock, time);
    nanos offset = offset_now();
    if (offset && result == 0 && follows_trial(clock)) *time = to_timespec(to_nanos(time) + offset);
    return result;
}

EXPORT int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    struct timeval *volatile wanted = time; /* it may be NULL, whatever the header says */
    int result = REAL(gettimeofday)(time, zone);
    if (result == 0 && wanted && offset_now()) {
        struct timespec now = to_timespec(trial_time(CLOCK_REALTIME));
        *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    }
    return result;
}

EXPORT time_t time(time_t *copy) {
    time_t now = trial_time(CLOCK_REALTIME_COARSE) / SECOND;
    return copy ? (*copy = now) : now;
}

EXPORT int timespec_get(struct timespec *time, int base) {
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

EXPORT clock_t times(struct tms *usage) {
    return REAL(times)(usage) + offset_now() / (SECOND / sysconf(_SC_CLK_TCK));
}
