/* Communicators: libhcomm.so, or in the old layout a part of libhccl.so */
#include <unistd.h>

#include "cann.h"

/* The id lies at the end, so that all of the root info must reach every rank. */
#define ID_OFFSET (sizeof(HcclRootInfo) - STANDIN_ID_BYTES)

API const char *HcclGetErrorString(HcclResult code) { return "stand-in error"; }

API HcclResult HcclGetRootInfo(HcclRootInfo *root) {
    if (standin_fault("no_interface", NULL, 0)) {
        standin_status failed = standin_fail(STANDIN_FAILED, "check HCCL_SOCKET_IFNAME");
        return (HcclResult)cann_code(failed, 0, 0, HCCL_E_NOT_FOUND);
    }
    standin_status status = cann_need_device();
    return HCCL(status == STANDIN_OK ? standin_fabric_id(root->internal + ID_OFFSET) : status);
}

static standin_status join(uint32_t ranks, const HcclRootInfo *root, uint32_t rank, HcclComm *out) {
    STANDIN_TRY(cann_need_device());
    REQUIRE(standin_free_bytes() == standin_total_bytes(), "device memory was allocated before the communicator");
    const char *given = getenv("HCCL_CONNECT_TIMEOUT");
    int seconds = given ? atoi(given) : 120;
    REQUIRE(120 <= seconds && seconds <= 7200, "HCCL_CONNECT_TIMEOUT is out of range");
    char line[64], place[64];
    snprintf(line, sizeof line, "connect timeout %d", seconds);
    cann_log(line);
    const char *node = getenv("NODE_RANK");
    snprintf(place, sizeof place, "device %d of node %s", cann_own()->device, node ? node : "0");
    cann_comm *comm = (cann_comm *)standin_handle_new("HcclComm", sizeof *comm);
    *out = comm;
    return standin_fabric_join(root->internal + ID_OFFSET, ranks, rank, place, &comm->fabric);
}

API HcclResult HcclCommInitRootInfo(uint32_t ranks, const HcclRootInfo *root, uint32_t rank,
                                    HcclComm *comm) {
    if (!standin_fault("port_in_use", NULL, 0)) return HCCL(join(ranks, root, rank, comm));
    return (HcclResult)cann_code(standin_fail(STANDIN_FAILED, "bind failed"), 0, 0, HCCL_E_UNAVAIL);
}

API HcclResult HcclGetRankSize(HcclComm comm, uint32_t *ranks) {
    standin_status status = standin_handle_check("HcclComm", comm);
    if (status == STANDIN_OK) *ranks = standin_fabric_ranks(((cann_comm *)comm)->fabric);
    return HCCL(status);
}

API HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *error) {
    if (!strcmp(cann_soc(), "Ascend950")) return HCCL(standin_fail(STANDIN_FAILED, "not supported"));
    *error = (HcclResult)(standin_fault("link_error", NULL, 0) ? (int)HCCL_E_REMOTE : 0);
    return HCCL(standin_handle_check("HcclComm", comm));
}

static standin_status destroy(cann_comm *comm) {
    STANDIN_TRY(cann_need_device());
    STANDIN_TRY(standin_handle_free("HcclComm", comm));
    return standin_fabric_leave(comm->fabric);
}

API HcclResult HcclCommDestroy(HcclComm comm) { return HCCL(destroy((cann_comm *)comm)); }

#ifndef OLD_LAYOUT
static standin_status group(bool open) {
    REQUIRE(cann_own()->in_group != open, "HcclGroupStart and HcclGroupEnd must alternate");
    REQUIRE(strcmp(cann_soc(), "Ascend950"), "this chip does not group collectives");
    cann_own()->in_group = open;
    if (open) return STANDIN_OK;
    cann_log("group");
    /* Like the real one, it fuses nothing and waits for the stream. */
    standin_stream *stream = (standin_stream *)cann_own()->group_stream;
    standin_status status;
    while ((status = standin_stream_poll(stream)) == STANDIN_NOT_READY) usleep(50);
    return status;
}

API HcclResult HcclGroupStart(void) { return HCCL(group(true)); }

API HcclResult HcclGroupEnd(void) { return HCCL(group(false)); }
#endif
