/* NCCL's choice of algorithm, protocol and channels, which is made up: Ring with LL on one channel
 * below 64 KiB, and with SIMPLE on two from there on. There are at most 8 channels, and no
 * algorithm but Ring and Tree, whatever the variables ask for.
 *
 * It obeys NCCL_ALGO, NCCL_PROTO and NCCL_{MIN,MAX}_NCHANNELS. With any library loaded as its tuner
 * it also obeys NCCL_TUNER_CONFIG_FILE, as NVIDIA's example plugin does on one node.
 *   STANDIN_TUNABLE=1  Tree starts sooner than Ring and is slower for each byte, and so is LL
 *                      against LL128, and LL128 against SIMPLE
 *   the fault `tree`   its own choice for an all_reduce is Tree, which takes about `factor` times
 *                      as long */
#pragma once

#include "debug.h"

static const char *const OPS[] = {"AllReduce", "AllGather", "ReduceScatter", "", "Broadcast", "Reduce"};
static const char *const PROTOCOLS[] = {"LL", "LL128", "SIMPLE"};

static _Thread_local bool has_tuner;

typedef struct {
    int is_tree, protocol, channels;
} choice;

static size_t bytes_of(const standin_collective *call) {
    return call->count * standin_dtype_bytes(call->dtype);
}

static double tree_fault(const standin_collective *call) {
    return call->op == STANDIN_ALL_REDUCE ? standin_fault("tree", "all_reduce", bytes_of(call)) : 0;
}

/* The first rule that matches wins. A call that matches none gets one channel. */
static choice tuned(choice own, const standin_collective *call, int ranks) {
    bool is_in_parts = call->op == STANDIN_ALL_GATHER || call->op == STANDIN_REDUCE_SCATTER;
    size_t bytes = bytes_of(call) * (is_in_parts ? ranks : 1), from, to;
    FILE *file = fopen(getenv("NCCL_TUNER_CONFIG_FILE") ?: "nccl_tuner.conf", "r");
    choice found = {own.is_tree, own.protocol, 1};
    char line[256], op[32], algorithm[32], protocol[32];
    while (file && fgets(line, sizeof line, file)) {
        int channels, nodes, of_ranks;
        if (sscanf(line, "%31[a-z],%zu,%zu,%31[^,],%31[^,],%d,%d,%d", op, &from, &to, algorithm,
                   protocol, &channels, &nodes, &of_ranks) != 8)
            continue;
        if (strcasecmp(op, OPS[call->op]) || bytes < from || bytes > to) continue;
        if (nodes > 1 || (of_ranks != -1 && of_ranks != ranks)) continue;
        found.is_tree = !strcmp(algorithm, "tree");
        found.protocol = !strcmp(protocol, "ll") ? 0 : !strcmp(protocol, "ll128") ? 1 : 2;
        found.channels = channels == -1 ? 1 : channels ?: own.channels;
        break;
    }
    if (file) fclose(file);
    return found;
}

static choice choose(const standin_collective *call, ncclComm_t comm) {
    int large = bytes_of(call) >= 64 << 10;
    int protocol = setting_has("NCCL_PROTO", "LL128")    ? 1
                   : setting_has("NCCL_PROTO", "LL")     ? 0
                   : setting_has("NCCL_PROTO", "Simple") ? 2
                                                         : 2 * large;
    int wanted = large ? standin_setting("NCCL_MIN_NCHANNELS", 2) : 1;
    int most = standin_setting("NCCL_MAX_NCHANNELS", 8);
    int is_tree = getenv("NCCL_ALGO") ? setting_has("NCCL_ALGO", "Tree") : tree_fault(call) > 0;
    choice own = {is_tree && call->op == STANDIN_ALL_REDUCE, protocol, wanted < most ? wanted : most};
    return has_tuner ? tuned(own, call, standin_fabric_ranks((void *)comm)) : own;
}

/* What the choice adds to the core's time. */
static uint64_t choice_ns(const standin_collective *call, ncclComm_t comm) {
    static const uint64_t START_NS[] = {20000, 40000, 200000}, NS_FOR_8_BYTES[] = {32, 8, 1};
    if (call->op == STANDIN_ALL_TO_ALL) return 0;
    choice own = choose(call, comm);
    uint64_t eights = bytes_of(call) / 8, ns = 0;
    if (own.is_tree && tree_fault(call) > 1) ns += (tree_fault(call) - 1) * (6000 + eights);
    if (!standin_setting("STANDIN_TUNABLE", 0)) return ns;
    return ns + (START_NS[own.protocol] >> own.is_tree) + (eights * NS_FOR_8_BYTES[own.protocol] << own.is_tree);
}

static void log_choice(const standin_collective *call, ncclComm_t comm) {
    if (RELEASE < 22000 || standin_fabric_check((void *)comm)) return;
    if (standin_fabric_rank((void *)comm) || call->op == STANDIN_ALL_TO_ALL) return;
    size_t bytes = bytes_of(call), half = call->count / 2;
    choice own = choose(call, comm);
    const char *op = OPS[call->op], *algo = own.is_tree ? "TREE" : "RING", *proto = PROTOCOLS[own.protocol];
    if (RELEASE < 22400)
        log_line("INFO", "TUNING", "%zu Bytes -> Algo %d proto %d time 1.000000", bytes, !own.is_tree,
                 own.protocol);
    else
        log_line("INFO", "TUNING", "%s: %zu Bytes -> Algo %s proto %s channel{Lo..Hi}={0..%d}", op,
                 bytes, algo, proto, own.channels - 1);
    if (TRACE_BUILD)
        log_line("TRACE", "COLL",
                 "Collective %s(Sum, ncclFloat32, %s, %s) count=%zu devFuncId=%d "
                 "channel{Lo..Hi}={0..%d} count{Lo,Mid,Hi}={%zu,0,%zu} "
                 "chunkBytes{Lo,Mid,Hi}={4096,0,2048}",
                 op, algo, proto, call->count, 200 + call->op, own.channels - 1, half, call->count - half);
}
