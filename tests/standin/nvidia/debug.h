/* NCCL's log, in the words of RELEASE. */
#pragma once

#include <pthread.h>
#include <stdarg.h>

#ifndef TRACE_BUILD
#define TRACE_BUILD 0
#endif

static FILE *debug_file;

/* As in the real one, the variables are read once, and again only after ncclResetDebugInit. */
static pthread_mutex_t debug_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *debug_level, *debug_subsystems;

static bool setting_has(const char *name, const char *word) {
    return getenv(name) && strstr(getenv(name), word);
}

static void read_debug_variables(void) {
    const char *path = getenv("NCCL_DEBUG_FILE");
    if (!path || !(debug_file = fopen(path, "w"))) debug_file = stdout;
    setlinebuf(debug_file);
    debug_level = getenv("NCCL_DEBUG");
    debug_subsystems = getenv("NCCL_DEBUG_SUBSYS") ?: "INIT,BOOTSTRAP,ENV";
}

#if RELEASE >= 22400
#undef ncclResetDebugInit
void ncclResetDebugInit(void) {
    if (standin_fault("reset_crash", NULL, 0)) standin_crash();
    pthread_mutex_lock(&debug_lock);
    read_debug_variables();
    pthread_mutex_unlock(&debug_lock);
}
#endif

static bool is_logged(const char *level, const char *subsystem) {
    pthread_mutex_lock(&debug_lock);
    if (!debug_file) read_debug_variables();
    const char *given = debug_level, *list = debug_subsystems;
    pthread_mutex_unlock(&debug_lock);
    if (!given || !strcmp(level, "WARN")) return given;
    if (!strstr(given, level) && !strstr(given, "TRACE")) return false;
    return (strstr(list, subsystem) || strstr(list, "ALL")) != (*list == '^');
}

static void log_line(const char *level, const char *subsystem, const char *format, ...) {
    if (!is_logged(level, subsystem)) return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(debug_file, "node:1:1 [0] NCCL %s %s\n", level, message);
}
