// Preloaded for rusticl, which looks for libclc only where it would be installed. It finds it under MESA_ROOT instead.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    static const char installed[] = "/usr/lib/clc/";
    char moved[PATH_MAX];
    if (!strncmp(path, installed, strlen(installed))) {
        snprintf(moved, sizeof moved, "%s%s", getenv("MESA_ROOT"), path);
        path = moved;
    }
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    __typeof__(open64) *next = dlsym(RTLD_NEXT, "open64");
    return next(path, flags, mode);
}
