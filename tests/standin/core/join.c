#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shared.h"

#define MEMBERS_BYTES ((size_t)1 << 20)
#define ID_PREFIX "/proc/"

_Static_assert(STANDIN_MAX_RANKS * sizeof(member) <= MEMBERS_BYTES, "the members fit");

static size_t shared_bytes(int ranks) { return MEMBERS_BYTES + 2 * ranks * OUTBOX_BYTES; }

standin_status standin_fabric_id(void *id) {
    int file = memfd_create("standin", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, shared_bytes(STANDIN_MAX_RANKS)))
        return standin_fail(STANDIN_FAILED, "no shared memory: %m");
    memset(id, 0, STANDIN_ID_BYTES);
    snprintf(id, STANDIN_ID_BYTES, ID_PREFIX "%d/fd/%d", getpid(), file);
    return STANDIN_OK;
}

static standin_status map(const char *id, int ranks, char **shared) {
    if (strncmp(id, ID_PREFIX, strlen(ID_PREFIX)) || id[STANDIN_ID_BYTES - 1])
        return standin_fail(STANDIN_MISUSE, "that is not a communicator's id");
    int file = open(id, O_RDWR | O_CLOEXEC);
    if (file < 0) return standin_fail(STANDIN_FAILED, "the process that made the id is gone");
    *shared = mmap(NULL, shared_bytes(ranks), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (*shared == MAP_FAILED) return standin_fail(STANDIN_FAILED, "no shared memory: %m");
    return STANDIN_OK;
}

static standin_status meet(member *members, int ranks, int rank, const char *place) {
    snprintf(members[rank].place, sizeof members[rank].place, "%s", place);
    if (__atomic_exchange_n(&members[rank].ranks, ranks, __ATOMIC_ACQ_REL))
        return standin_fail(STANDIN_MISUSE, "rank %d joined twice", rank);
    for (int peer = 0; peer < ranks; peer++) {
        while (!__atomic_load_n(&members[peer].ranks, __ATOMIC_ACQUIRE)) usleep(1000);
        if (members[peer].ranks != ranks)
            return standin_fail(STANDIN_MISUSE, "rank %d counts other ranks", peer);
        for (int earlier = 0; earlier < peer; earlier++)
            if (!strcmp(members[earlier].place, members[peer].place))
                return standin_fail(STANDIN_MISUSE, "ranks %d and %d are both on %s", earlier, peer,
                                    members[peer].place);
    }
    return STANDIN_OK;
}

standin_status standin_fabric_join(const void *id, int ranks, int rank, const char *place,
                                   standin_fabric **fabric) {
    if (rank < 0 || rank >= ranks || ranks > STANDIN_MAX_RANKS)
        return standin_fail(STANDIN_MISUSE, "there is no rank %d of %d", rank, ranks);
    standin_fault_set_rank(ranks, rank);
    if (standin_fault("init_crash", NULL, 0)) standin_crash();
    if (standin_fault("init_hang", NULL, 0)) standin_hang();
    if (standin_fault("init_error", NULL, 0))
        return standin_fail(STANDIN_FAILED, "injected start-up error");
    usleep(1e6 * standin_fault("init_slow", NULL, 0));
    standin_reserve((1 << 20) * standin_fault("init_memory", NULL, 0));
    char *shared = NULL;
    STANDIN_TRY(map(id, ranks, &shared));
    STANDIN_TRY(meet((member *)shared, ranks, rank, place));
    *fabric = standin_handle_new("communicator", sizeof **fabric);
    **fabric = (standin_fabric){ranks, rank, (member *)shared, shared + MEMBERS_BYTES};
    return STANDIN_OK;
}

standin_status standin_fabric_leave(standin_fabric *fabric) {
    STANDIN_TRY(standin_fabric_check(fabric));
    if (stream_queued_count() || standin_handle_count("graph"))
        return standin_fail(STANDIN_MISUSE, "queued work or a graph may use the communicator");
    if (standin_fault("exit_crash", NULL, 0)) standin_crash();
    if (standin_fault("exit_hang", NULL, 0)) standin_hang();
    munmap(fabric->members, shared_bytes(fabric->ranks));
    return standin_handle_free("communicator", fabric);
}

standin_status standin_fabric_check(const standin_fabric *fabric) {
    return standin_handle_check("communicator", fabric);
}

int standin_fabric_ranks(const standin_fabric *fabric) { return fabric->ranks; }

int standin_fabric_rank(const standin_fabric *fabric) { return fabric->rank; }
