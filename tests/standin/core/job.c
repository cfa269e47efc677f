/* Queues, runs and times a collective, and injects its faults. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared.h"

const char *standin_op_name(standin_op op) {
    static const char *const NAMES[] = {"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                        "broadcast",  "reduce",     "send_recv",      "projection"};
    return NAMES[op];
}

static double fault(const job *job, const char *kind) {
    return standin_fault(kind, standin_op_name(job->record.op), job->record.message_bytes);
}

/* From 1 to 1 + 2 `most`: half of it is drawn once for the rank, and half for each call. */
static double noise(double most) {
    static _Thread_local unsigned short state[3];
    static _Thread_local double of_rank = -1;
    if (!most) return 1;
    if (of_rank < 0 && !getentropy(state, sizeof state)) of_rank = erand48(state);
    return 1 + most * (of_rank + erand48(state));
}

static void pass_time(job *job) {
    standin_record *record = &job->record;
    uint64_t fixed_ns = 5000 + 1000 * record->op + 100 * record->ranks;
    uint64_t transfer_ns = record->message_bytes / 8;
    double ns = fixed_ns * (fault(job, "latency") ?: 1) + transfer_ns * (fault(job, "bandwidth") ?: 1);
    ns += record->rank == 1 ? 700 : 10 * record->rank;
    record->duration_ns = ns * noise(fault(job, "noise"));
    standin_advance(job->delay_ns);
    kernel_finish(*record);
}

static standin_status run(job *job) {
    standin_fabric *fabric = job->fabric;
    uint64_t *posted = &fabric->members[fabric->rank].posted;
    if (!job->posted) {
        if (job->abandoned || (job->abandoned = fault(job, "never"))) return STANDIN_NOT_READY;
        if (fault(job, "async_error"))
            return standin_fail(STANDIN_FAILED, "injected asynchronous error");
        STANDIN_TRY(job_post(job, (*posted + 1) % 2));
        __atomic_fetch_add(posted, 1, __ATOMIC_RELEASE);
        job->posted = true;
    }
    for (int peer = 0; peer < fabric->ranks; peer++)
        if (__atomic_load_n(&fabric->members[peer].posted, __ATOMIC_ACQUIRE) < *posted)
            return STANDIN_NOT_READY;
    char *last_byte = NULL;
    STANDIN_TRY(job_gather(job, *posted % 2, &last_byte));
    if (last_byte && fault(job, "wrong")) *last_byte ^= 0x40;
    pass_time(job);
    return STANDIN_OK;
}

/* After an asynchronous error, what is queued ends at once, as aborted kernels do. */
static bool step(void *state) {
    job *job = state;
    standin_status status = standin_async_error() ? STANDIN_OK : run(job);
    if (status == STANDIN_NOT_READY) return false;
    if (status != STANDIN_OK) standin_raise();
    return true;
}

static void flood(void) {
    for (int line = 0; line < 1 << 14; line++) {
        fprintf(stdout, "%01023d\n", line);
        fprintf(stderr, "%01023d\n", line);
    }
    fflush(stdout);
}

static standin_status submit(job *job, standin_stream *stream) {
    STANDIN_TRY(standin_stream_check(stream));
    STANDIN_TRY(job_check(job));
    if (fault(job, "flood")) flood();
    if (fault(job, "crash")) standin_crash();
    if (fault(job, "stuck")) standin_hang();
    if (fault(job, "error")) return standin_fail(STANDIN_FAILED, "injected error");
    job->record.ranks = job->fabric->ranks;
    job->record.rank = job->fabric->rank;
    job->record.stream = stream;
    if (!standin_stream_is_held(stream) && !stream_is_capturing(stream))
        job->delay_ns = standin_setting("STANDIN_LAUNCH_NS", 0);
    return standin_stream_push(stream, step, job, sizeof *job);
}

standin_status standin_enqueue(standin_fabric *fabric, standin_stream *stream,
                               const standin_collective *call) {
    STANDIN_TRY(standin_fabric_check(fabric));
    size_t blocks = call->op == STANDIN_ALL_TO_ALL ? fabric->ranks : 1;
    job job = {.fabric = fabric, .call = *call, .record = {.op = call->op, .dtype = call->dtype}};
    job.record.message_bytes = blocks * call->count * standin_dtype_bytes(call->dtype);
    return submit(&job, stream);
}

standin_status standin_enqueue_transfers(standin_fabric *fabric, standin_stream *stream,
                                         const standin_transfer *transfers, size_t count) {
    STANDIN_TRY(standin_fabric_check(fabric));
    if (!count || count > 2 * (size_t)fabric->ranks)
        return standin_fail(STANDIN_MISUSE, "a group of %zu transfers", count);
    job job = {.fabric = fabric, .call.op = STANDIN_SEND_RECV, .transfer_count = count};
    memcpy(job.transfers, transfers, count * sizeof *transfers);
    int sends = 0;
    for (const standin_transfer *each = transfers; each < transfers + count; each++) {
        sends += each->is_send;
        job.record.message_bytes += each->is_send * each->count * standin_dtype_bytes(each->dtype);
    }
    job.record.op = sends > 1 ? STANDIN_ALL_TO_ALL : STANDIN_SEND_RECV;
    job.record.dtype = transfers->dtype;
    return submit(&job, stream);
}
