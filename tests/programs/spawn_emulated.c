// Preloaded into a program that qemu-aarch64 runs, so that it can start itself again. The kernel would need binfmt_misc
// for that, which only root can set up.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Native children such as clang cannot load this library. Emulated ones get it again from QEMU_SET_ENV.
__attribute__((constructor)) static void hide(void) {
    unsetenv("LD_PRELOAD");
}

int posix_spawnp(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) {
    __typeof__(posix_spawnp) *next = dlsym(RTLD_NEXT, "posix_spawnp");
    char own[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) < 0 || strcmp(file, own))
        return next(child, file, actions, attributes, arguments, environment);

    size_t count = 0;
    while (arguments[count]) count++;
    char *emulated[count + 2];
    emulated[0] = "qemu-aarch64";
    memcpy(emulated + 1, arguments, (count + 1) * sizeof *arguments);
    return next(child, emulated[0], actions, attributes, emulated, environment);
}
