// Preloaded, makes the cache folder full, or with READ_ONLY_CACHE set, read-only. Permissions would not stop root.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { ROOM_IN_EACH_FILE = 20 };

static int is_in_cache(const char *path) {
    const char *cache = getenv("CLINKER_CACHE_DIR");
    return !strncmp(path, cache, strlen(cache));
}

int mkdir(const char *path, mode_t mode) {
    if (getenv("READ_ONLY_CACHE") && is_in_cache(path) && access(path, F_OK))
        return errno = EROFS, -1;
    return REAL(mkdir)(path, mode);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (getenv("READ_ONLY_CACHE") && is_in_cache(path) && (flags & O_ACCMODE) != O_RDONLY)
        return errno = EROFS, -1;
    return REAL(open64)(path, flags, mode);
}

ssize_t write(int file, const void *bytes, size_t count) {
    char link[40], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && is_in_cache(path)) {
        off_t room = ROOM_IN_EACH_FILE - lseek(file, 0, SEEK_CUR);
        if (room <= 0)
            return errno = ENOSPC, -1;
        count = count < (size_t)room ? count : (size_t)room;
    }
    return REAL(write)(file, bytes, count);
}
