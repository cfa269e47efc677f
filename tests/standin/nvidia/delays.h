/* Ways in which the real library makes a call wait or take longer. api.h lists their variables. */
#pragma once

#include <unistd.h>

#define WORK_BYTES_FOR_A_PEER 48
#define CACHED_ADDRESSES 2

/* NCCL describes each send and receive in a queue that the GPU drains. When the queue is full the
 * call waits for the GPU, and so behind a closed gate until another thread opens it. */
static void reserve_work_queue(size_t peers, cudaStream_t stream) {
    static _Thread_local uint64_t used;
    if (!standin_stream_is_held((void *)stream)) return (void)(used = 0);
    used += peers * WORK_BYTES_FOR_A_PEER;
    if (used <= standin_setting("NCCL_WORK_FIFO_BYTES", 1 << 20)) return;
    while (standin_stream_is_held((void *)stream)) usleep(1000);
    used = 0;
}

/* Ranks leave an all_reduce of one element a hop apart, rank 0 first. Each then waits for the last
 * one in the call that follows. */
static uint64_t skew_ns(const standin_collective *call, ncclComm_t comm) {
    static _Thread_local bool left_apart;
    int hops = standin_fabric_ranks((void *)comm) - 1 - standin_fabric_rank((void *)comm);
    uint64_t ns = left_apart * hops * standin_setting("STANDIN_HOP_NS", 0);
    left_apart = call && call->op == STANDIN_ALL_REDUCE && call->count == 1;
    return ns;
}

/* The cache holds the buffers of the last two calls. */
static uint64_t cache_miss_ns(const void *buffer) {
    static _Thread_local const void *cached[CACHED_ADDRESSES];
    bool is_hit = cached[0] == buffer || cached[1] == buffer;
    cached[1] = cached[0];
    cached[0] = buffer;
    return is_hit ? 0 : standin_setting("STANDIN_MISS_NS", 0);
}
