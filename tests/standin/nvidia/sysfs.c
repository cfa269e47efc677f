/* For LD_PRELOAD: takes the node's network adapters from $STANDIN_SYSFS in place of /sys.
 * The counter whose path ends in $STANDIN_RISING rises by 25 each time that it is opened. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STARTS_WITH(text, start) (!strncmp(text, start, strlen(start)))

static const char *moved(const char *path, char *buffer) {
    const char *root = getenv("STANDIN_SYSFS");
    if (!root || !(STARTS_WITH(path, "/sys/class/infiniband") || STARTS_WITH(path, "/sys/bus/pci")))
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", root, path + strlen("/sys"));
    return buffer;
}

DIR *opendir(const char *path) {
    char buffer[PATH_MAX];
    return ((typeof(opendir) *)dlsym(RTLD_NEXT, "opendir"))(moved(path, buffer));
}

static void rise(const char *path) {
    const char *counter = getenv("STANDIN_RISING");
    FILE *file = counter && strstr(path, counter) ? fopen(path, "r+") : NULL;
    unsigned count;
    if (!file) return;
    if (fscanf(file, "%u", &count) == 1) rewind(file), fprintf(file, "%u\n", count + 25);
    fclose(file);
}

int open64(const char *path, int flags, ...) {
    char buffer[PATH_MAX];
    va_list rest;
    va_start(rest, flags);
    int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;
    va_end(rest);
    rise(path = moved(path, buffer));
    return openat64(AT_FDCWD, path, flags, mode);
}
