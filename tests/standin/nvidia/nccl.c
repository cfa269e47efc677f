/* libnccl.so.2, of the release whose code is RELEASE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

static _Thread_local struct {
    int depth;
    size_t count;
    standin_transfer transfers[2 * STANDIN_MAX_RANKS];
    ncclComm_t comm;
    cudaStream_t stream;
} group;

static ncclResult_t result(standin_status status) {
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
    return result(standin_fabric_join(CORE_ID(id), ranks, rank, place, (standin_fabric **)comm));
}

ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) {
    DEMAND_COMM(comm);
    return *count = standin_fabric_ranks((void *)comm), ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
    DEMAND_COMM(comm);
    return *error = standin_async_error() ? ncclRemoteError : ncclSuccess, ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    DEMAND(!group.depth);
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
        default: return -1;
    }
}

static int redop_of(ncclRedOp_t op) {
    return op == ncclSum ? STANDIN_SUM : op == ncclMin ? STANDIN_MIN : op == ncclMax ? STANDIN_MAX : -1;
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
    connected[op] |= size_class;
    return STANDIN_OK;
}

static ncclResult_t collective(standin_op op, const void *send, void *recv, size_t count,
                               ncclDataType_t type, ncclRedOp_t redop, int root, ncclComm_t comm,
                               cudaStream_t stream) {
    DEMAND(!group.depth && dtype_of(type) >= 0 && redop_of(redop) >= 0);
    standin_collective call = {op, send, recv, count, dtype_of(type), redop_of(redop), root};
    standin_status status = check_launch(op, count * standin_dtype_bytes(call.dtype), stream);
    return result(status ? status : standin_enqueue((void *)comm, (void *)stream, &call));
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

ncclResult_t ncclGroupStart(void) { return group.depth++, ncclSuccess; }

/* Outside a group, a ring of sends would never meet its receives. */
static ncclResult_t transfer(bool is_send, const void *buffer, size_t count, ncclDataType_t type,
                             int peer, ncclComm_t comm, cudaStream_t stream) {
    DEMAND(group.depth && group.count < 2 * STANDIN_MAX_RANKS && dtype_of(type) >= 0);
    DEMAND(!group.count || (comm == group.comm && stream == group.stream));
    group.comm = comm;
    group.stream = stream;
    group.transfers[group.count++] = (standin_transfer){is_send, peer, buffer, count, dtype_of(type)};
    return ncclSuccess;
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    return transfer(true, send, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return transfer(false, recv, count, type, peer, comm, stream);
}

ncclResult_t ncclGroupEnd(void) {
    DEMAND(group.depth);
    if (--group.depth || !group.count) return ncclSuccess;
    size_t count = group.count;
    group.count = 0;
    size_t bytes = group.transfers->count * standin_dtype_bytes(group.transfers->dtype);
    standin_status status = check_launch(STANDIN_SEND_RECV, bytes, group.stream);
    if (status) return result(status);
    return result(standin_enqueue_transfers((void *)group.comm, (void *)group.stream,
                                            group.transfers, count));
}
