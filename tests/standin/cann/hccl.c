/* The collectives of libhccl.so */
#include <unistd.h>

#include "cann.h"

static standin_status dtype_of(HcclDataType given, standin_dtype *dtype) {
    /* In the core's order. */
    static const HcclDataType TYPES[] = {
        HCCL_DATA_TYPE_BFP16, HCCL_DATA_TYPE_FP16,   HCCL_DATA_TYPE_FP32,    HCCL_DATA_TYPE_FP64,
        HCCL_DATA_TYPE_INT8,  HCCL_DATA_TYPE_INT32,  HCCL_DATA_TYPE_UINT8,   HCCL_DATA_TYPE_UINT32,
        HCCL_DATA_TYPE_INT64, HCCL_DATA_TYPE_UINT64, HCCL_DATA_TYPE_FP8E4M3, HCCL_DATA_TYPE_FP8E5M2};
    int index = 0;
    while (index <= STANDIN_E5M2 && TYPES[index] != given) index++;
    REQUIRE(index <= STANDIN_E5M2, "the dtype %d is unknown", (int)given);
    REQUIRE(index < STANDIN_E4M3 || !strcmp(cann_soc(), "Ascend950"), "this chip has no fp8");
    REQUIRE(index != STANDIN_BF16 || strcmp(cann_soc(), "Ascend910A"), "this chip has no bf16");
    *dtype = (standin_dtype)index;
    return STANDIN_OK;
}

static standin_status fabric_of(HcclComm comm, standin_fabric **fabric) {
    STANDIN_TRY(cann_need_device());
    STANDIN_TRY(standin_handle_check("HcclComm", comm));
    *fabric = ((cann_comm *)comm)->fabric;
    return STANDIN_OK;
}

/* HCCL connects for each new algorithm, which depends on the op and the size, and for each capture. */
static void connect_if_new(standin_op op, uint64_t bytes) {
    static __thread bool connected;
    double seconds = standin_fault("slow_connect", standin_op_name(op), bytes);
    if (seconds && (!connected || cann_own()->capture_is_new)) usleep(seconds * 1e6);
    connected |= seconds > 0;
    cann_own()->capture_is_new = false;
}

static bool pass_time(void *ns) { return standin_advance(*(uint64_t *)ns), true; }

static standin_status launch_from_idle(aclrtStream stream) {
    uint64_t ns = cann_own()->has_queued ? 0 : standin_setting("STANDIN_IDLE_NS", 0);
    cann_own()->has_queued = true;
    return ns ? standin_stream_push((standin_stream *)stream, pass_time, &ns, sizeof ns) : STANDIN_OK;
}

static standin_status queue(standin_op op, const void *send, const void *recv, uint64_t count,
                            HcclDataType dtype, HcclReduceOp redop, uint32_t root, HcclComm comm,
                            aclrtStream stream) {
    standin_fabric *fabric;
    standin_collective call = {op, send, (void *)recv, count, STANDIN_I8, STANDIN_SUM, (int)root};
    STANDIN_TRY(fabric_of(comm, &fabric));
    STANDIN_TRY(dtype_of(dtype, &call.dtype));
    REQUIRE(send && recv, "a buffer is null");
    if (redop == HCCL_REDUCE_MIN) call.redop = STANDIN_MIN;
    else if (redop == HCCL_REDUCE_MAX) call.redop = STANDIN_MAX;
    else if (redop == HCCL_REDUCE_PROD) call.redop = STANDIN_PROD;
    else REQUIRE(redop == HCCL_REDUCE_SUM, "the redop %d is unknown", (int)redop);

    bool reduces = op == STANDIN_ALL_REDUCE || op == STANDIN_REDUCE_SCATTER || op == STANDIN_REDUCE;
    bool is_unsigned = call.dtype == STANDIN_U8 || call.dtype == STANDIN_U32 || call.dtype == STANDIN_U64;
    REQUIRE(!reduces || (call.dtype != STANDIN_F64 && !is_unsigned), "this chip does not reduce that dtype");
    REQUIRE(call.redop != STANDIN_PROD || call.dtype != STANDIN_BF16, "this chip has no prod of bf16");
    size_t block = count * standin_dtype_bytes(call.dtype), all = block * standin_fabric_ranks(fabric);
    size_t sent = op == STANDIN_REDUCE_SCATTER || op == STANDIN_ALL_TO_ALL ? all : block;
    size_t received = op == STANDIN_ALL_GATHER || op == STANDIN_ALL_TO_ALL ? all : block;
    bool splits = op == STANDIN_ALL_GATHER || op == STANDIN_REDUCE_SCATTER || op == STANDIN_ALL_TO_ALL;
    uintptr_t distance = (uintptr_t)recv - (uintptr_t)send;
    /* aclrtMalloc's page says how buffers must be cut from one allocation. */
    REQUIRE((!distance && !splits) || (distance >= sent + 32 && -distance >= received + 32),
            "%s is in place, or its buffers lack 32 spare bytes", standin_op_name(op));
    REQUIRE(((uintptr_t)send | (uintptr_t)recv) % 64 == 0, "a buffer is not aligned to 64 bytes");
    cann_own()->group_stream = stream;
    connect_if_new(op, op == STANDIN_ALL_TO_ALL ? all : block);
    STANDIN_TRY(launch_from_idle(stream));
    return standin_enqueue(fabric, (standin_stream *)stream, &call);
}

API HcclResult HcclAllReduce(void *send, void *recv, uint64_t count, HcclDataType dtype,
                             HcclReduceOp redop, HcclComm comm, aclrtStream stream) {
    return HCCL(queue(STANDIN_ALL_REDUCE, send, recv, count, dtype, redop, 0, comm, stream));
}

API HcclResult HcclAllGather(void *send, void *recv, uint64_t count, HcclDataType dtype,
                             HcclComm comm, aclrtStream stream) {
    HcclReduceOp none = HCCL_REDUCE_SUM;
    return HCCL(queue(STANDIN_ALL_GATHER, send, recv, count, dtype, none, 0, comm, stream));
}

API HcclResult HcclReduceScatter(void *send, void *recv, uint64_t count, HcclDataType dtype,
                                 HcclReduceOp redop, HcclComm comm, aclrtStream stream) {
    return HCCL(queue(STANDIN_REDUCE_SCATTER, send, recv, count, dtype, redop, 0, comm, stream));
}

API HcclResult HcclBroadcast(void *buffer, uint64_t count, HcclDataType dtype, uint32_t root,
                             HcclComm comm, aclrtStream stream) {
    HcclReduceOp none = HCCL_REDUCE_SUM;
    return HCCL(queue(STANDIN_BROADCAST, buffer, buffer, count, dtype, none, root, comm, stream));
}

API HcclResult HcclReduce(void *send, void *recv, uint64_t count, HcclDataType dtype,
                          HcclReduceOp redop, uint32_t root, HcclComm comm, aclrtStream stream) {
    return HCCL(queue(STANDIN_REDUCE, send, recv, count, dtype, redop, root, comm, stream));
}

/* For each peer, the elements to send or receive and the element at which they start. */
typedef struct {
    const void *buffer;
    const uint64_t *counts, *starts;
} parts;

static standin_status move_parts(parts sent, parts received, HcclDataType type, HcclComm comm,
                                 aclrtStream stream) {
    standin_fabric *fabric;
    standin_dtype dtype;
    standin_transfer transfers[2 * STANDIN_MAX_RANKS];
    size_t count = 0;
    STANDIN_TRY(fabric_of(comm, &fabric));
    STANDIN_TRY(dtype_of(type, &dtype));
    for (int peer = 0; peer < standin_fabric_ranks(fabric); peer++)
        for (int is_send = 0; is_send < 2; is_send++) {
            parts own = is_send ? sent : received;
            const char *at = (const char *)own.buffer + own.starts[peer] * standin_dtype_bytes(dtype);
            standin_transfer transfer = {is_send == 1, peer, at, own.counts[peer], dtype};
            if (transfer.count) transfers[count++] = transfer;
        }
    cann_own()->group_stream = stream;
    return standin_enqueue_transfers(fabric, (standin_stream *)stream, transfers, count);
}

/* Equal parts that follow each other are the core's own all_to_all. Every rank must come to the
 * same answer, so a test's uneven splits must be uneven for each rank. */
static bool is_even(parts own, uint64_t count, HcclComm comm) {
    standin_fabric *fabric;
    if (fabric_of(comm, &fabric)) return false;
    for (int peer = 0; peer < standin_fabric_ranks(fabric); peer++)
        if (own.counts[peer] != count || own.starts[peer] != peer * count) return false;
    return true;
}

API HcclResult HcclAlltoAll(const void *send, uint64_t count, HcclDataType dtype, const void *recv,
                            uint64_t recv_count, HcclDataType recv_dtype, HcclComm comm,
                            aclrtStream stream) {
    if (count != recv_count || dtype != recv_dtype)
        return HCCL(standin_fail(STANDIN_MISUSE, "the counts or the dtypes differ"));
    cann_own()->plain_all_to_all = true;
    HcclReduceOp none = HCCL_REDUCE_SUM;
    return HCCL(queue(STANDIN_ALL_TO_ALL, send, recv, count, dtype, none, 0, comm, stream));
}

API HcclResult HcclAlltoAllV(const void *send, const void *send_counts, const void *send_starts,
                             HcclDataType dtype, const void *recv, const void *recv_counts,
                             const void *recv_starts, HcclDataType recv_dtype, HcclComm comm,
                             aclrtStream stream) {
    parts sent = {send, (const uint64_t *)send_counts, (const uint64_t *)send_starts};
    parts received = {recv, (const uint64_t *)recv_counts, (const uint64_t *)recv_starts};
    if (dtype != recv_dtype) return HCCL(standin_fail(STANDIN_MISUSE, "the dtypes differ"));
    cann_own()->plain_all_to_all = false;
    uint64_t count = sent.counts[0];
    if (!is_even(sent, count, comm) || !is_even(received, count, comm))
        return HCCL(move_parts(sent, received, dtype, comm, stream));
    HcclReduceOp none = HCCL_REDUCE_SUM;
    return HCCL(queue(STANDIN_ALL_TO_ALL, send, recv, count, dtype, none, 0, comm, stream));
}

API HcclResult HcclScatter(void *send, void *recv, uint64_t count, HcclDataType dtype, uint32_t root,
                           HcclComm comm, aclrtStream stream) {
    standin_fabric *fabric;
    uint64_t counts[2][STANDIN_MAX_RANKS] = {{0}}, starts[2][STANDIN_MAX_RANKS] = {{0}};
    standin_status status = fabric_of(comm, &fabric);
    if (status) return HCCL(status);
    for (int peer = 0; peer < standin_fabric_ranks(fabric); peer++) {
        counts[0][peer] = standin_fabric_rank(fabric) == (int)root ? count : 0;
        starts[0][peer] = peer * count;
        counts[1][peer] = peer == (int)root ? count : 0;
    }
    parts sent = {send, counts[0], starts[0]}, received = {recv, counts[1], starts[1]};
    return HCCL(move_parts(sent, received, dtype, comm, stream));
}

static standin_status exchange(const HcclSendRecvItem *items, uint32_t count, HcclComm comm,
                               standin_stream *stream) {
    standin_fabric *fabric;
    standin_transfer transfers[2 * STANDIN_MAX_RANKS];
    STANDIN_TRY(fabric_of(comm, &fabric));
    REQUIRE(!cann_own()->in_group, "HcclBatchSendRecv in a group");
    REQUIRE(count <= 2 * STANDIN_MAX_RANKS, "a batch of %u items", count);
    for (uint32_t index = 0; index < count; index++) {
        const HcclSendRecvItem *item = &items[index];
        standin_transfer transfer = {item->sendRecvType == HCCL_SEND, (int)item->remoteRank,
                                     item->buf, item->count};
        REQUIRE(transfer.peer != standin_fabric_rank(fabric), "a transfer to oneself");
        STANDIN_TRY(dtype_of(item->dataType, &transfer.dtype));
        transfers[index] = transfer;
    }
    return standin_enqueue_transfers(fabric, stream, transfers, count);
}

API HcclResult HcclBatchSendRecv(HcclSendRecvItem *items, uint32_t count, HcclComm comm,
                                 aclrtStream stream) {
    return HCCL(exchange(items, count, comm, (standin_stream *)stream));
}
