/* The times of files. The kernel stamps them in real time, so a lock made just now would look hours old. */

#include "library.h"
#include <fcntl.h>
#include <sys/stat.h>

/* A stamp after the file's last change was set by a program, which went by the trial's clock already. */
static struct timespec in_trial_time(struct timespec stamp, struct timespec changed) {
    volatile struct shared *file = shared_file();
    nanos time = is_valid(&stamp) ? to_nanos(&stamp) : 0;
    int64_t low = 0, high = file->states[file->current & 1].jumps;
    if (time > to_nanos(&changed) || high > MAX_JUMPS) return stamp;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (file->jumps[middle].real_time < time) low = middle + 1;
        else high = middle;
    }
    return low ? to_timespec(time + file->jumps[low - 1].offset) : stamp;
}

static int translated(int result, void *buffer) {
    struct stat *status = buffer;
    if (result == 0 && offset_now()) {
        status->st_atim = in_trial_time(status->st_atim, status->st_ctim);
        status->st_mtim = in_trial_time(status->st_mtim, status->st_ctim);
        status->st_ctim = in_trial_time(status->st_ctim, status->st_ctim);
    }
    return result;
}

int statx_in_trial_time(long result, void *buffer) {
    struct statx *status = buffer;
    if (result != 0 || !offset_now()) return result;
    struct timespec changed = {status->stx_ctime.tv_sec, status->stx_ctime.tv_nsec};
    struct statx_timestamp *stamps[] = {
        &status->stx_atime, &status->stx_btime, &status->stx_ctime, &status->stx_mtime};
    for (int each = 0; each < 4; each++) {
        struct timespec time = {stamps[each]->tv_sec, stamps[each]->tv_nsec};
        time = in_trial_time(time, changed);
        stamps[each]->tv_sec = time.tv_sec;
        stamps[each]->tv_nsec = time.tv_nsec;
    }
    return 0;
}

EXPORT int statx(int folder, const char *restrict path, int flags, unsigned mask, struct statx *restrict status) {
    return statx_in_trial_time(REAL(statx)(folder, path, flags, mask, status), status);
}

/* Each call has a twin that ends in 64. Programs built for a glibc before 2.33 call the __x forms. */
#define STAT_FAMILY(bits)                                                                                  \
    EXPORT int stat##bits(const char *restrict path, struct stat##bits *restrict status) {                 \
        return translated(REAL(stat##bits)(path, status), status);                                         \
    }                                                                                                      \
    EXPORT int lstat##bits(const char *restrict path, struct stat##bits *restrict status) {                \
        return translated(REAL(lstat##bits)(path, status), status);                                        \
    }                                                                                                      \
    EXPORT int fstat##bits(int descriptor, struct stat##bits *status) {                                    \
        return translated(REAL(fstat##bits)(descriptor, status), status);                                  \
    }                                                                                                      \
    EXPORT int fstatat##bits(int folder, const char *restrict path, struct stat##bits *restrict status,    \
                             int flags) {                                                                  \
        return translated(REAL(fstatat##bits)(folder, path, status, flags), status);                       \
    }                                                                                                      \
    EXPORT int __xstat##bits(int version, const char *path, struct stat##bits *status) {                   \
        return stat##bits(path, status);                                                                   \
    }                                                                                                      \
    EXPORT int __lxstat##bits(int version, const char *path, struct stat##bits *status) {                  \
        return lstat##bits(path, status);                                                                  \
    }                                                                                                      \
    EXPORT int __fxstat##bits(int version, int descriptor, struct stat##bits *status) {                    \
        return fstat##bits(descriptor, status);                                                            \
    }                                                                                                      \
    EXPORT int __fxstatat##bits(int version, int folder, const char *path, struct stat##bits *status,      \
                                int flags) {                                                               \
        return fstatat##bits(folder, path, status, flags);                                                 \
    }

STAT_FAMILY()
STAT_FAMILY(64)
