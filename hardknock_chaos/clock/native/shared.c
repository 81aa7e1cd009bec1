/* Maps the shared file, and finds slots in it. */

#include "library.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A program built for musl inherits the preload too. It must start, and stay on real time. */
#pragma weak dlvsym
#pragma weak gnu_get_libc_version
#pragma weak __register_atfork
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

static volatile struct shared *file;
static bool was_looked_for;

void *next_definition(const char *name) {
    /* Before glibc 2.36, dlsym could give a function's oldest version. */
    void *found = dlvsym && name[0] == 't' ? dlvsym(RTLD_NEXT, name, "GLIBC_2.34") : NULL;
    return found ? found : dlsym(RTLD_NEXT, name);
}

static void map_file(void) {
    int error = errno;
    was_looked_for = true;
    const char *path = gnu_get_libc_version ? getenv("HK_CLOCK_FILE") : NULL;
    int descriptor = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor >= 0) {
        void *mapped = mmap(NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (mapped != MAP_FAILED) file = mapped;
        close(descriptor);
    }
    errno = error;
}

/* Another library's constructor may read the clock before ours has run. */
volatile struct shared *shared_file(void) {
    if (!was_looked_for) map_file();
    return file;
}

nanos offset_now(void) { return shared_file() ? file->states[file->current & 1].offset : 0; }

/* A sandbox numbers its threads anew, so a slot's owner is an id within a namespace. 0 if unknown. */
static uint64_t owner_of(int id) {
    int error = errno;
    struct stat namespace;
    bool is_known = shared_file() && REAL(stat)("/proc/self/ns/pid", &namespace) == 0;
    errno = error;
    return is_known ? (uint64_t)(uint32_t)namespace.st_ino << 32 | (uint32_t)id << 1 : 0;
}

static volatile struct slot *slot_of(uint64_t owner, bool may_claim) {
    uint64_t first = (owner >> 1) * 0x9E3779B97F4A7C15ULL >> 48;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        volatile struct slot *slot = &file->slots[(first + probe) % SLOTS];
        if (slot->owner == owner) return slot;
        if (!slot->owner && !may_claim) return NULL;
        if (!slot->owner && __sync_bool_compare_and_swap(&slot->owner, 0, owner)) return slot;
    }
    return NULL;
}

volatile struct slot *find_slot(enum slot_kind kind, int id, bool may_claim) {
    uint64_t owner = owner_of(id);
    if (owner && may_claim) file->has_claims = true;
    return owner ? slot_of(owner | kind, may_claim) : NULL;
}

/* This runs at every exec, so it does little. */
__attribute__((constructor)) static void on_load(void) {
    if (!shared_file()) return;
    /* An earlier process may have had this id, and have been killed in a wait. */
    uint64_t owner = file->has_claims ? owner_of(getpid()) : 0;
    for (enum slot_kind kind = OF_THREAD; owner && kind <= OF_TIMERS; kind++) {
        volatile struct slot *slot = slot_of(owner | kind, false);
        if (slot) slot->deadline = slot->owes_alarm = 0;
    }
    adopt_alarm();
    __register_atfork(NULL, NULL, forget_timers, NULL);
}

/* AddressSanitizer would refuse to start a program in which another library comes first. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
