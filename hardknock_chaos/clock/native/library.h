/* The library that is preloaded into a trial's processes, so that they follow the trial's clock.

   The trial's time is real time plus an offset, which the harness raises. A thread that waits for a time
   really sleeps, and publishes its deadline. Once a jump has made it due, the harness sends it SIGURG. */

#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define SECOND 1000000000LL
#define NEVER (INT64_MAX / 2)
/* It is ignored by default, so it cannot harm a process that has just called exec. */
#define WAKE_SIGNAL SIGURG

typedef int64_t nanos;

/* The file that the trial's processes and the harness share. shared_file.py has the same layout. */

#define SLOTS 65536
#define MAX_PROBES 64
#define MAX_JUMPS 1048576
#define NOT_SKIPPABLE (-1)

struct slot {
    uint64_t owner;
    nanos deadline;     /* by the trial's monotonic clock; 0 for none */
    nanos offset;       /* the one with which the kernel's timeout was worked out */
    int32_t is_posix;   /* the earliest timer is not the alarm */
    int32_t owes_alarm; /* the process has disarmed its alarm, and waits for the harness to send SIGALRM */
};

struct jump {
    nanos real_time, offset;
};

struct shared {
    /* The harness writes the spare state and then flips `current`, so no reader sees half a write. */
    struct { nanos offset; int64_t jumps; } states[2];
    uint8_t current, has_claims, unused[30];
    struct slot slots[SLOTS];
    struct jump jumps[MAX_JUMPS];
};

enum slot_kind { OF_THREAD, OF_TIMERS };

/* NULL outside a trial. */
volatile struct shared *shared_file(void);
/* NULL if there is no file or no room. The wait is then not published, which stops all jumps. */
volatile struct slot *find_slot(enum slot_kind kind, int id, bool may_claim);
nanos offset_now(void);
nanos real_time(clockid_t clock);
bool follows_trial(clockid_t clock);
/* False if the program has a handler of its own. */
bool catch_wake_signal(void);
bool unblock_wake_signal(void);
/* Called in the signal handler. Returns whether it made the kernel raise a timer's signal. */
bool fire_due_timers(void);
/* A forked child has no timers, but an alarm survives exec. */
void forget_timers(void);
void adopt_alarm(void);
int statx_in_trial_time(long result, void *buffer);

void *next_definition(const char *name);
#define REAL(name) ({ static __typeof__(&name) found; found ? found : (found = next_definition(#name)); })

static inline nanos to_nanos(const struct timespec *time) {
    return time->tv_sec >= NEVER / SECOND ? NEVER : time->tv_sec * SECOND + time->tv_nsec;
}

static inline struct timespec to_timespec(nanos time) {
    return time < 0 ? (struct timespec){0, 0} : (struct timespec){time / SECOND, time % SECOND};
}

static inline bool is_valid(const struct timespec *time) {
    return time && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

static inline nanos trial_time(clockid_t clock) { return real_time(clock) + offset_now(); }
