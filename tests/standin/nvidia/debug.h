/* NCCL's log, in the words of RELEASE. The choice is made up: LL on one channel below 64 KiB, and
 * SIMPLE on two from there on. */
#pragma once

#include <pthread.h>

#ifndef TRACE_BUILD
#define TRACE_BUILD 0
#endif

static FILE *debug_file;

static void open_debug_file(void) {
    const char *path = getenv("NCCL_DEBUG_FILE");
    if (path && getenv("NCCL_DEBUG") && (debug_file = fopen(path, "w"))) setlinebuf(debug_file);
}

static bool setting_has(const char *name, const char *word) {
    return getenv(name) && strstr(getenv(name), word);
}

static void log_choice(const standin_collective *call, ncclComm_t comm) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_debug_file);
    if (!debug_file || RELEASE < 22000 || standin_fabric_check((void *)comm)) return;
    if (standin_fabric_rank((void *)comm) || call->op == STANDIN_ALL_TO_ALL) return;
    static const char *const OPS[] = {"AllReduce", "AllGather", "ReduceScatter", "", "Broadcast", "Reduce"};
    size_t bytes = call->count * standin_dtype_bytes(call->dtype), half = call->count / 2;
    int large = bytes >= 64 << 10, tree = setting_has("NCCL_ALGO", "Tree");
    const char *op = OPS[call->op], *algo = tree ? "TREE" : "RING", *proto = large ? "SIMPLE" : "LL";
    if (setting_has("NCCL_DEBUG_SUBSYS", "TUNING") && RELEASE < 22400)
        fprintf(debug_file, "node:1:1 [0] NCCL INFO %zu Bytes -> Algo %d proto %d time 1.000000\n",
                bytes, !tree, 2 * large);
    else if (setting_has("NCCL_DEBUG_SUBSYS", "TUNING"))
        fprintf(debug_file,
                "node:1:1 [0] NCCL INFO %s: %zu Bytes -> Algo %s proto %s channel{Lo..Hi}={0..%d}\n",
                op, bytes, algo, proto, large);
    if (TRACE_BUILD && setting_has("NCCL_DEBUG", "TRACE") && setting_has("NCCL_DEBUG_SUBSYS", "COLL"))
        fprintf(debug_file,
                "node:1:1 [0] 1.0 schedule:1 NCCL TRACE Collective %s(Sum, ncclFloat32, %s, %s) "
                "count=%zu devFuncId=%d channel{Lo..Hi}={0..%d} count{Lo,Mid,Hi}={%zu,0,%zu} "
                "chunkBytes{Lo,Mid,Hi}={4096,0,2048}\n",
                op, algo, proto, call->count, 200 + call->op, large, half, call->count - half);
}
