/* Collectives between processes, over memory that no file names. Include standin.h.
 * Ranks that disagree on op, count, dtype, redop or root get an asynchronous error. */
#pragma once

#define STANDIN_MAX_RANKS 64
#define STANDIN_ID_BYTES 32

typedef enum {
    STANDIN_ALL_REDUCE,
    STANDIN_ALL_GATHER,
    STANDIN_REDUCE_SCATTER,
    STANDIN_ALL_TO_ALL,
    STANDIN_BROADCAST,
    STANDIN_REDUCE,
    STANDIN_SEND_RECV,
    STANDIN_PROJECTION, /* only in records */
} standin_op;

typedef enum {
    STANDIN_BF16,
    STANDIN_F16,
    STANDIN_F32,
    STANDIN_F64,
    STANDIN_I8,
    STANDIN_I32,
    STANDIN_U8,
    STANDIN_U32,
    STANDIN_I64,
    STANDIN_U64,
    STANDIN_E4M3,
    STANDIN_E5M2,
} standin_dtype;

typedef enum { STANDIN_SUM, STANDIN_MIN, STANDIN_MAX, STANDIN_PROD, STANDIN_AVG } standin_redop;

const char *standin_op_name(standin_op op);
size_t standin_dtype_bytes(standin_dtype dtype);

/* Folds `from` into `into`, rounding to the dtype. Both are real addresses. */
void standin_combine(void *into, const void *from, size_t count, standin_dtype dtype,
                     standin_redop redop);

/* An average is a sum and this. As in NCCL, each float is scaled before the sum, and integers
 * are divided after it. */
void standin_divide(void *elements, size_t count, standin_dtype dtype, int ranks);
bool standin_is_float(standin_dtype dtype);

typedef struct standin_fabric standin_fabric;

/* Writes STANDIN_ID_BYTES. This process must live until all ranks have joined. */
standin_status standin_fabric_id(void *id);

/* Blocks until all have joined. `place` names the rank's host and device; if two ranks give the
 * same, all fail with STANDIN_MISUSE. */
standin_status standin_fabric_join(const void *id, int ranks, int rank, const char *place,
                                   standin_fabric **fabric);

/* Misuse while work is queued or a graph exists. */
standin_status standin_fabric_leave(standin_fabric *fabric);

standin_status standin_fabric_check(const standin_fabric *fabric);

/* Of a fabric that has been checked. */
int standin_fabric_ranks(const standin_fabric *fabric);
int standin_fabric_rank(const standin_fabric *fabric);

/* The buffers are device memory. They may overlap only as NCCL's in-place forms do: the same
 * address, or for all_gather and reduce_scatter the rank's own block of the larger one. Off the
 * root, broadcast ignores `send` and reduce ignores `recv`. */
typedef struct {
    standin_op op; /* not STANDIN_SEND_RECV */
    const void *send;
    void *recv;
    size_t count; /* of one rank's block in all_gather, reduce_scatter and all_to_all */
    standin_dtype dtype;
    standin_redop redop; /* 0 where the op has none */
    int root;            /* likewise */
} standin_collective;

standin_status standin_enqueue(standin_fabric *fabric, standin_stream *stream,
                               const standin_collective *collective);

typedef struct {
    bool is_send;
    int peer;
    const void *buffer;
    size_t count;
    standin_dtype dtype;
} standin_transfer;

/* One group of sends and receives, in which every rank must take part, with at most one of each
 * per peer. It counts as an all_to_all if it sends to several ranks, else as a send_recv. */
standin_status standin_enqueue_transfers(standin_fabric *fabric, standin_stream *stream,
                                         const standin_transfer *transfers, size_t count);

typedef struct {
    standin_op op;
    standin_dtype dtype;
    size_t message_bytes;
    int ranks, rank;
    const standin_stream *stream;
    uint64_t start_ns, duration_ns;
} standin_record;

/* The profiler is called for each of this device's kernels as it finishes, until it is replaced by NULL. */
void standin_set_profiler(void (*profiler)(const standin_record *record));

/* Likewise for all devices of the process. It is called on each one's thread. */
void standin_set_process_profiler(void (*profiler)(const standin_record *record));

/* What is queued between a `true` and a `false` is one kernel, with the sum of the durations. */
standin_status standin_fuse(standin_stream *stream, bool fusing);

/* Device memory. Element (i, j) lies i * row_step + j * column_step elements from the start. */
typedef struct {
    const void *start;
    size_t row_step, column_step;
} standin_matrix;

/* c = a b, where a is m by k and b is k by n. */
typedef struct {
    standin_dtype dtype; /* a floating one */
    size_t m, n, k;
    standin_matrix a, b, c;
} standin_product;

standin_status standin_enqueue_product(standin_stream *stream, const standin_product *product);
