/* libnccl.so.2, of the release whose code is RELEASE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "choice.h"
#include "debug.h"
#include "delays.h"
#include "network.h"

/* A collective, or where `is_transfer` a send or a receive. */
typedef struct {
    bool is_transfer;
    standin_collective collective;
    standin_transfer transfer;
} task;

static _Thread_local struct {
    int depth;
    size_t count;
    task *tasks;
    ncclComm_t comm;
    cudaStream_t stream;
} group;

/* The one allocation of ncclMemAlloc. Its address is also the handle of its registration. */
static _Thread_local struct {
    char *start;
    size_t bytes;
    int registrations;
    ncclWindow_t window;
} pool;

static ncclResult_t result(standin_status status) {
    if (status != STANDIN_OK) log_line("WARN", "ALL", "%s", standin_message());
    return status == STANDIN_OK       ? ncclSuccess
           : status == STANDIN_MISUSE ? ncclInvalidUsage
                                      : ncclSystemError;
}

#define DEMAND(condition) REQUIRE(condition, ncclInvalidUsage)
#define DEMAND_COMM(comm) DEMAND(standin_fabric_check((void *)comm) == STANDIN_OK)

ncclResult_t ncclGetVersion(int *version) { return *version = RELEASE, ncclSuccess; }

const char *ncclGetErrorString(ncclResult_t error) {
    return error == ncclSystemError   ? "unhandled system error"
           : error == ncclRemoteError ? "remote process exited or there was a network error"
                                      : "invalid usage";
}

const char *ncclGetLastError(ncclComm_t comm) { return standin_message(); }

/* The core's id is at the end, so an id that is passed in part is of no use. */
#define CORE_ID(id) ((id).internal + sizeof(id).internal - STANDIN_ID_BYTES)

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) { return result(standin_fabric_id(CORE_ID(*id))); }

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
    char gpu[16], place[128];
    DEMAND(!group.depth && current_device() >= 0);
    DRIVER(cuDeviceGetPCIBusId)(gpu, sizeof gpu, current_device());
    const char *host = getenv("NCCL_HOSTID");
    snprintf(place, sizeof place, "GPU %s of %s", gpu, host ? host : "this host");
    start_network();
    return result(standin_fabric_join(CORE_ID(id), ranks, rank, place, (standin_fabric **)comm));
}

ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) {
    DEMAND_COMM(comm);
    return *count = standin_fabric_ranks((void *)comm), ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
    DEMAND_COMM(comm);
    if (group.stream) reserve_work_queue(0, group.stream); /* the host polls while the GPU drains it */
    return *error = standin_async_error() ? ncclRemoteError : ncclSuccess, ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    DEMAND(!group.depth && !pool.registrations);
    return result(standin_fabric_leave((void *)comm));
}

static int dtype_of(ncclDataType_t type) {
    switch (type) {
        case ncclBfloat16: return STANDIN_BF16;
        case ncclFloat16: return STANDIN_F16;
        case ncclFloat32: return STANDIN_F32;
        case ncclFloat64: return STANDIN_F64;
        case ncclInt8: return STANDIN_I8;
        case ncclInt32: return STANDIN_I32;
        case ncclUint8: return STANDIN_U8;
        case ncclUint32: return STANDIN_U32;
        case ncclInt64: return STANDIN_I64;
        case ncclUint64: return STANDIN_U64;
        case ncclFloat8e4m3: return RELEASE >= 22400 ? STANDIN_E4M3 : -1;
        case ncclFloat8e5m2: return RELEASE >= 22400 ? STANDIN_E5M2 : -1;
        default: return -1;
    }
}

static int redop_of(ncclRedOp_t op) {
    static const int REDOPS[] = {STANDIN_SUM, STANDIN_PROD, STANDIN_MAX, STANDIN_MIN, STANDIN_AVG};
    return (unsigned)op <= ncclAvg ? REDOPS[op] : -1;
}

/* The real library connects and loads kernels in the first call of an op and size, which may wait
 * for the GPU: for ever, if a gate holds it. */
static standin_status check_launch(standin_op op, size_t bytes, cudaStream_t stream) {
    static _Thread_local uint64_t connected[STANDIN_SEND_RECV + 1];
    STANDIN_TRY(standin_stream_check((void *)stream));
    uint64_t size_class = 1ull << __builtin_clzll(bytes | 1);
    if (standin_stream_is_held((void *)stream) && !(connected[op] & size_class))
        return standin_fail(STANDIN_MISUSE, "the first %s of %zu bytes is behind a closed gate",
                            standin_op_name(op), bytes);
    if (!connected[op]) log_connection(group.comm);
    connected[op] |= size_class;
    return STANDIN_OK;
}

static bool take_longer(void *ns) { return standin_advance(*(uint64_t *)ns), true; }

/* Queues tasks from `first` on, and reports how many: one collective, or transfers until a peer
 * comes again. */
static standin_status launch_some(const task *first, const task *end, size_t *taken) {
    void *comm = group.comm, *stream = group.stream;
    const char *buffer = first->is_transfer ? first->transfer.buffer : first->collective.recv;
    bool pooled = pool.registrations && (size_t)(buffer - pool.start) < pool.bytes;
    uint64_t ns = standin_setting("STANDIN_COPY_NS", 0) * (!pooled ? 2 : !pool.window);
    ns += skew_ns(first->is_transfer ? NULL : &first->collective, comm) + cache_miss_ns(buffer);
    ns += first->is_transfer ? 0 : choice_ns(&first->collective, comm);
    if (ns) STANDIN_TRY(standin_stream_push(stream, take_longer, &ns, sizeof ns));
    if (!first->is_transfer) return *taken = 1, standin_enqueue(comm, stream, &first->collective);
    standin_transfer transfers[2 * STANDIN_MAX_RANKS];
    int seen[2][STANDIN_MAX_RANKS] = {0};
    for (*taken = 0; first < end && first->is_transfer; first++) {
        if (seen[first->transfer.is_send][first->transfer.peer]++) break;
        transfers[(*taken)++] = first->transfer;
    }
    return standin_enqueue_transfers(comm, stream, transfers, *taken);
}

/* A group is one kernel, and is tuned on its summed size. */
static standin_status launch(const task *first, size_t count) {
    const standin_collective *call = &first->collective;
    size_t bytes = first->is_transfer
                       ? first->transfer.count * standin_dtype_bytes(first->transfer.dtype)
                       : call->count * standin_dtype_bytes(call->dtype);
    STANDIN_TRY(standin_fabric_check((void *)group.comm));
    STANDIN_TRY(check_launch(first->is_transfer ? STANDIN_SEND_RECV : call->op, count * bytes,
                             group.stream));
    size_t peers = first->is_transfer ? count / 2 : 0;
    if (!first->is_transfer && call->op == STANDIN_ALL_TO_ALL)
        peers = count * standin_fabric_ranks((void *)group.comm);
    reserve_work_queue(peers, group.stream);
    if (count > 1) STANDIN_TRY(standin_fuse((void *)group.stream, true));
    for (size_t done = 0, taken; done < count; done += taken)
        STANDIN_TRY(launch_some(first + done, first + count, &taken));
    return count > 1 ? standin_fuse((void *)group.stream, false) : STANDIN_OK;
}

ncclResult_t ncclGroupStart(void) { return group.depth++, ncclSuccess; }

ncclResult_t ncclGroupEnd(void) {
    DEMAND(group.depth);
    if (--group.depth || !group.count) return ncclSuccess;
    size_t count = group.count;
    group.count = 0;
    return result(launch(group.tasks, count));
}

static ncclResult_t add(task new, ncclComm_t comm, cudaStream_t stream) {
    DEMAND(!group.count || (comm == group.comm && stream == group.stream));
    ncclGroupStart();
    group.comm = comm;
    group.stream = stream;
    group.tasks = realloc(group.tasks, (group.count + 1) * sizeof new);
    group.tasks[group.count++] = new;
    return ncclGroupEnd();
}

/* Older releases run Ring in place of an algorithm that the op lacks. */
static bool is_refused(standin_op op) {
    const char *forced = getenv("NCCL_ALGO");
    if (RELEASE < 22400 || op == STANDIN_ALL_TO_ALL) return false;
    return forced && !strcmp(forced, op == STANDIN_ALL_REDUCE ? "PAT" : "Tree");
}

static ncclResult_t collective(standin_op op, const void *send, void *recv, size_t count,
                               ncclDataType_t type, ncclRedOp_t redop, int root, ncclComm_t comm,
                               cudaStream_t stream) {
    DEMAND(dtype_of(type) >= 0 && redop_of(redop) >= 0);
    if (is_refused(op))
        return standin_fail(STANDIN_FAILED, "no algorithm is available"), ncclInvalidUsage;
    standin_collective call = {op, send, recv, count, dtype_of(type), redop_of(redop), root};
    log_choice(&call, comm);
    return add((task){.collective = call}, comm, stream);
}

ncclResult_t ncclAllReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    return collective(STANDIN_ALL_REDUCE, send, recv, count, type, op, 0, comm, stream);
}

ncclResult_t ncclReduce(const void *send, void *recv, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
    return collective(STANDIN_REDUCE, send, recv, count, type, op, root, comm, stream);
}

ncclResult_t ncclBroadcast(const void *send, void *recv, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
    return collective(STANDIN_BROADCAST, send, recv, count, type, ncclSum, root, comm, stream);
}

ncclResult_t ncclAllGather(const void *send, void *recv, size_t send_count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
    return collective(STANDIN_ALL_GATHER, send, recv, send_count, type, ncclSum, 0, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *send, void *recv, size_t recv_count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    return collective(STANDIN_REDUCE_SCATTER, send, recv, recv_count, type, op, 0, comm, stream);
}

#if RELEASE >= 22803
ncclResult_t ncclAlltoAll(const void *send, void *recv, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
    return collective(STANDIN_ALL_TO_ALL, send, recv, count, type, ncclSum, 0, comm, stream);
}
#endif

/* Outside a group, a ring of sends would wait for ever for its receives. */
static ncclResult_t transfer(bool is_send, const void *buffer, size_t count, ncclDataType_t type,
                             int peer, ncclComm_t comm, cudaStream_t stream) {
    DEMAND(group.depth && peer >= 0 && peer < STANDIN_MAX_RANKS && dtype_of(type) >= 0);
    standin_transfer new = {is_send, peer, buffer, count, dtype_of(type)};
    return add((task){true, .transfer = new}, comm, stream);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    return transfer(true, send, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return transfer(false, recv, count, type, peer, comm, stream);
}

#if RELEASE >= 22803
/* The real ones, too, are a group of sends and receives. `all` has a block for each rank. */
static ncclResult_t rooted(bool gathers, const char *own, const char *all, size_t count,
                           ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t stream) {
    DEMAND_COMM(comm);
    DEMAND(dtype_of(type) >= 0);
    int peers = standin_fabric_rank((void *)comm) == root ? standin_fabric_ranks((void *)comm) : 0;
    size_t block = count * standin_dtype_bytes(dtype_of(type));
    ncclGroupStart();
    ncclResult_t status = transfer(gathers, own, count, type, root, comm, stream);
    for (int peer = 0; peer < peers && !status; peer++)
        status = transfer(!gathers, all + peer * block, count, type, peer, comm, stream);
    return status ? status : ncclGroupEnd();
}

ncclResult_t ncclGather(const void *send, void *recv, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream) {
    return rooted(true, send, recv, count, type, root, comm, stream);
}

ncclResult_t ncclScatter(const void *send, void *recv, size_t count, ncclDataType_t type, int root,
                         ncclComm_t comm, cudaStream_t stream) {
    return rooted(false, recv, send, count, type, root, comm, stream);
}
#endif

#if RELEASE >= 21900
ncclResult_t ncclMemAlloc(void **address, size_t bytes) {
    DEMAND(!pool.start && current_device() >= 0);
    if (standin_alloc(STANDIN_DEVICE, bytes, address)) return ncclUnhandledCudaError;
    return pool.start = *address, pool.bytes = bytes, ncclSuccess;
}

ncclResult_t ncclMemFree(void *address) {
    DEMAND(address == pool.start && !pool.registrations);
    return pool.start = NULL, result(standin_free(STANDIN_DEVICE, address));
}

ncclResult_t ncclCommRegister(const ncclComm_t comm, void *buffer, size_t bytes, void **handle) {
    DEMAND_COMM(comm);
    DEMAND(buffer == pool.start && bytes == pool.bytes);
    *handle = standin_setting("NCCL_LOCAL_REGISTER", 1) ? pool.start : NULL;
    return pool.registrations += *handle != NULL, ncclSuccess;
}

ncclResult_t ncclCommDeregister(const ncclComm_t comm, void *handle) {
    DEMAND_COMM(comm);
    DEMAND(handle == pool.start && pool.registrations > (pool.window != NULL));
    return pool.registrations--, ncclSuccess;
}
#endif

#if RELEASE >= 22700
/* Where it makes no window, the real one too reports success. */
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes,
                                    ncclWindow_t *window, int flags) {
    DEMAND_COMM(comm);
    DEMAND(buffer == pool.start && bytes == pool.bytes && flags == NCCL_WIN_COLL_SYMMETRIC);
    if (standin_setting("NCCL_WIN_ENABLE", 1) && !getenv("NCCL_HOSTID"))
        return pool.registrations++, *window = pool.window = (void *)&pool, ncclSuccess;
    if (RELEASE >= 23000) return *window = NULL, ncclSuccess;
    return ncclCommRegister(comm, buffer, bytes, (void **)window);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) {
    DEMAND(window);
    if (window == pool.window) pool.window = NULL, window = (void *)pool.start;
    return ncclCommDeregister(comm, window);
}
#endif
