/* What each op reads and writes. */
#include <string.h>

#include "shared.h"

static size_t block_bytes(const job *job) {
    return job->call.count * standin_dtype_bytes(job->call.dtype);
}

static size_t send_bytes(const job *job) {
    standin_op op = job->call.op;
    if (op == STANDIN_BROADCAST && job->fabric->rank != job->call.root) return 0;
    bool split = op == STANDIN_REDUCE_SCATTER || op == STANDIN_ALL_TO_ALL;
    return block_bytes(job) * (split ? job->fabric->ranks : 1);
}

static size_t recv_bytes(const job *job) {
    standin_op op = job->call.op;
    if (op == STANDIN_REDUCE && job->fabric->rank != job->call.root) return 0;
    bool split = op == STANDIN_ALL_GATHER || op == STANDIN_ALL_TO_ALL;
    return block_bytes(job) * (split ? job->fabric->ranks : 1);
}

static size_t transfer_bytes(const standin_transfer *transfer) {
    return transfer->count * standin_dtype_bytes(transfer->dtype);
}

static standin_status check_buffer(const void *buffer, size_t bytes, standin_dtype dtype) {
    if (!bytes) return STANDIN_OK;
    if ((uintptr_t)buffer % standin_dtype_bytes(dtype))
        return standin_fail(STANDIN_MISUSE, "%p is not aligned to its elements", buffer);
    return standin_resolve(STANDIN_DEVICE, buffer, bytes, NULL);
}

static standin_status check_transfers(const job *job) {
    bool seen[2][STANDIN_MAX_RANKS] = {0};
    for (size_t index = 0; index < job->transfer_count; index++) {
        const standin_transfer *each = &job->transfers[index];
        if (each->peer < 0 || each->peer >= job->fabric->ranks || seen[each->is_send][each->peer])
            return standin_fail(STANDIN_MISUSE, "peer %d is unknown or repeated", each->peer);
        if (!each->count) return standin_fail(STANDIN_MISUSE, "a transfer of nothing");
        seen[each->is_send][each->peer] = true;
        STANDIN_TRY(check_buffer(each->buffer, transfer_bytes(each), each->dtype));
    }
    return STANDIN_OK;
}

standin_status job_check(const job *job) {
    const standin_collective *call = &job->call;
    if (job->record.message_bytes > OUTBOX_BYTES || send_bytes(job) > OUTBOX_BYTES)
        return standin_fail(STANDIN_FAILED, "the stand-in moves at most 1 GiB from a rank");
    if (job->transfer_count) return check_transfers(job);
    if (call->op >= STANDIN_SEND_RECV || !call->count)
        return standin_fail(STANDIN_MISUSE, "a collective of nothing");
    if (call->root < 0 || call->root >= job->fabric->ranks)
        return standin_fail(STANDIN_MISUSE, "there is no root %d", call->root);
    STANDIN_TRY(check_buffer(call->send, send_bytes(job), call->dtype));
    STANDIN_TRY(check_buffer(call->recv, recv_bytes(job), call->dtype));

    uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;
    size_t own = job->fabric->rank * block_bytes(job);
    bool overlap = send_bytes(job) && recv_bytes(job) && send < recv + recv_bytes(job) &&
                   recv < send + send_bytes(job);
    bool in_place = call->op == STANDIN_ALL_GATHER       ? send == recv + own
                    : call->op == STANDIN_REDUCE_SCATTER ? recv == send + own
                                                         : send == recv;
    if (overlap && (!in_place || call->op == STANDIN_ALL_TO_ALL))
        return standin_fail(STANDIN_MISUSE, "the buffers of %s overlap", standin_op_name(call->op));
    return STANDIN_OK;
}

static standin_status post(char *box, const void *buffer, size_t bytes) {
    void *data;
    STANDIN_TRY(standin_resolve(STANDIN_DEVICE, buffer, bytes, &data));
    memcpy(box, data, bytes);
    return STANDIN_OK;
}

standin_status job_post(const job *job, int side) {
    const standin_fabric *fabric = job->fabric;
    char *box = outbox(fabric, fabric->rank, side);
    label *own = &fabric->members[fabric->rank].labels[side];
    *own = (label){.call = job->call};
    size_t offset = 0;
    for (size_t index = 0; index < job->transfer_count; index++) {
        const standin_transfer *each = &job->transfers[index];
        if (!each->is_send) continue;
        own->parcels[each->peer] = (parcel){offset, each->count, each->dtype};
        STANDIN_TRY(post(box + offset, each->buffer, transfer_bytes(each)));
        offset += transfer_bytes(each);
    }
    if (!send_bytes(job)) return STANDIN_OK;
    STANDIN_TRY(post(box, job->call.send, send_bytes(job)));
    standin_dtype dtype = job->call.dtype;
    if (job->call.redop == STANDIN_AVG && standin_is_float(dtype))
        standin_divide(box, send_bytes(job) / standin_dtype_bytes(dtype), dtype, fabric->ranks);
    return STANDIN_OK;
}

static standin_status check_agreement(const job *job, int side) {
    const standin_collective *ours = &job->call;
    for (int peer = 0; peer < job->fabric->ranks; peer++) {
        const standin_collective *theirs = &job->fabric->members[peer].labels[side].call;
        if (ours->op != theirs->op || ours->count != theirs->count ||
            ours->dtype != theirs->dtype || ours->redop != theirs->redop ||
            ours->root != theirs->root)
            return standin_fail(STANDIN_MISUSE, "ranks disagree: %s of %zu here, %s of %zu on %d",
                                standin_op_name(ours->op), ours->count, standin_op_name(theirs->op),
                                theirs->count, peer);
    }
    return STANDIN_OK;
}

static standin_status receive(const job *job, int side, char **last_byte) {
    const standin_fabric *fabric = job->fabric;
    for (int peer = 0; peer < fabric->ranks; peer++) {
        parcel sent = fabric->members[peer].labels[side].parcels[fabric->rank];
        standin_transfer wanted = {0};
        for (size_t index = 0; index < job->transfer_count; index++)
            if (!job->transfers[index].is_send && job->transfers[index].peer == peer)
                wanted = job->transfers[index];
        if (sent.count != wanted.count || sent.dtype != wanted.dtype)
            return standin_fail(STANDIN_MISUSE, "ranks disagree: %d sends %zu, and %zu are awaited",
                                peer, sent.count, wanted.count);
        if (!sent.count) continue;
        void *data;
        STANDIN_TRY(standin_resolve(STANDIN_DEVICE, wanted.buffer, transfer_bytes(&wanted), &data));
        memcpy(data, outbox(fabric, peer, side) + sent.offset, transfer_bytes(&wanted));
        *last_byte = (char *)data + transfer_bytes(&wanted) - 1;
    }
    return STANDIN_OK;
}

standin_status job_gather(const job *job, int side, char **last_byte) {
    STANDIN_TRY(check_agreement(job, side));
    if (job->transfer_count) return receive(job, side, last_byte);
    if (!recv_bytes(job)) return STANDIN_OK;
    const standin_collective *call = &job->call;
    void *data;
    STANDIN_TRY(standin_resolve(STANDIN_DEVICE, call->recv, recv_bytes(job), &data));
    char *output = data;
    size_t block = block_bytes(job);
    bool scattered = call->op == STANDIN_REDUCE_SCATTER || call->op == STANDIN_ALL_TO_ALL;
    for (int peer = 0; peer < job->fabric->ranks; peer++) {
        const char *input = outbox(job->fabric, peer, side) + scattered * job->fabric->rank * block;
        if (call->op == STANDIN_ALL_GATHER || call->op == STANDIN_ALL_TO_ALL)
            memcpy(output + peer * block, input, block);
        else if (call->op == STANDIN_BROADCAST ? peer == call->root : peer == 0)
            memcpy(output, input, block);
        else if (call->op != STANDIN_BROADCAST)
            standin_combine(output, input, call->count, call->dtype, call->redop);
    }
    if (call->redop == STANDIN_AVG && !standin_is_float(call->dtype))
        standin_divide(output, call->count, call->dtype, job->fabric->ranks);
    *last_byte = output + recv_bytes(job) - 1;
    return STANDIN_OK;
}
