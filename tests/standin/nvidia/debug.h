/* NCCL's log, in the words of RELEASE. */
#pragma once

#include <pthread.h>
#include <stdarg.h>

#ifndef TRACE_BUILD
#define TRACE_BUILD 0
#endif

static FILE *debug_file;

static bool setting_has(const char *name, const char *word) {
    return getenv(name) && strstr(getenv(name), word);
}

static void open_debug_file(void) {
    const char *path = getenv("NCCL_DEBUG_FILE");
    if (!path || !(debug_file = fopen(path, "w"))) debug_file = stdout;
    setlinebuf(debug_file);
}

static bool is_logged(const char *level, const char *subsystem) {
    if (!strcmp(level, "WARN")) return getenv("NCCL_DEBUG");
    if (!setting_has("NCCL_DEBUG", level) && !setting_has("NCCL_DEBUG", "TRACE")) return false;
    const char *list = getenv("NCCL_DEBUG_SUBSYS") ?: "INIT,BOOTSTRAP,ENV";
    return (strstr(list, subsystem) || strstr(list, "ALL")) != (*list == '^');
}

static void log_line(const char *level, const char *subsystem, const char *format, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_logged(level, subsystem)) return;
    pthread_once(&once, open_debug_file);
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(debug_file, "node:1:1 [0] NCCL %s %s\n", level, message);
}

/* The choice is made up: LL on one channel below 64 KiB, and SIMPLE on two from there on. */
static void log_choice(const standin_collective *call, ncclComm_t comm) {
    if (RELEASE < 22000 || standin_fabric_check((void *)comm)) return;
    if (standin_fabric_rank((void *)comm) || call->op == STANDIN_ALL_TO_ALL) return;
    static const char *const OPS[] = {"AllReduce", "AllGather", "ReduceScatter", "", "Broadcast", "Reduce"};
    size_t bytes = call->count * standin_dtype_bytes(call->dtype), half = call->count / 2;
    int large = bytes >= 64 << 10;
    int tree = setting_has("NCCL_ALGO", "Tree") && call->op == STANDIN_ALL_REDUCE;
    const char *op = OPS[call->op], *algo = tree ? "TREE" : "RING", *proto = large ? "SIMPLE" : "LL";
    if (RELEASE < 22400)
        log_line("INFO", "TUNING", "%zu Bytes -> Algo %d proto %d time 1.000000", bytes, !tree, 2 * large);
    else
        log_line("INFO", "TUNING", "%s: %zu Bytes -> Algo %s proto %s channel{Lo..Hi}={0..%d}", op,
                 bytes, algo, proto, large);
    if (TRACE_BUILD)
        log_line("TRACE", "COLL",
                 "Collective %s(Sum, ncclFloat32, %s, %s) count=%zu devFuncId=%d "
                 "channel{Lo..Hi}={0..%d} count{Lo,Mid,Hi}={%zu,0,%zu} "
                 "chunkBytes{Lo,Mid,Hi}={4096,0,2048}",
                 op, algo, proto, call->count, 200 + call->op, large, half, call->count - half);
}
