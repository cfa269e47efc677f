/* What the ranks of a fabric share. Private to the core.
 *
 * For its nth collective a rank posts its whole input in its outbox n % 2, waits until all have
 * posted, and computes its output from their outboxes. When it comes to reuse that outbox, all have
 * posted n + 1, so none still reads it. */
#pragma once

#include "standin.h"

#define OUTBOX_BYTES ((size_t)1 << 30)

/* A block on its way to one peer. */
typedef struct {
    size_t offset, count;
    standin_dtype dtype;
} parcel;

typedef struct {
    standin_collective call; /* its addresses mean nothing to the others */
    parcel parcels[STANDIN_MAX_RANKS];
} label;

typedef struct {
    int ranks; /* 0 until it has joined */
    char place[128];
    uint64_t posted;
    label labels[2];
} member;

struct standin_fabric {
    int ranks, rank;
    member *members;
    char *outboxes;
};

static inline char *outbox(const standin_fabric *fabric, int rank, int side) {
    return fabric->outboxes + (2 * rank + side) * OUTBOX_BYTES;
}

/* A queued collective or group of transfers. */
typedef struct {
    standin_fabric *fabric;
    standin_collective call; /* of a group: zero but for STANDIN_SEND_RECV */
    standin_record record;
    uint64_t delay_ns;
    bool posted, abandoned;
    size_t transfer_count;
    standin_transfer transfers[2 * STANDIN_MAX_RANKS];
} job;

/* Checks the arguments of this rank alone. */
standin_status job_check(const job *job);

standin_status job_post(const job *job, int side);

/* Once all have posted. `last_byte` gets the end of the output, if this rank has one. */
standin_status job_gather(const job *job, int side, char **last_byte);

/* Lets the record's time pass and tells the profilers, or adds it to the fused kernel. */
void kernel_finish(standin_record record);

/* Steps on this device's streams that have not finished. */
size_t stream_queued_count(void);

/* Whether the stream is being captured. */
bool stream_is_capturing(const standin_stream *stream);

/* Between a real address and a double, rounding to the dtype. Only the floating types. */
double element_load(const void *elements, size_t index, standin_dtype dtype);
void element_store(void *elements, size_t index, standin_dtype dtype, double value);
