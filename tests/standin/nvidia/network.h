/* NCCL's plugins, network and transports. As in the real one, whatever is missing costs only a
 * line at the INFO level. */
#pragma once

#include "choice.h"
#include "debug.h"

/* Whether it was found. */
static bool load_plugin(const char *kind, const char *variable) {
    const char *given = getenv(variable);
    char name[256];
    snprintf(name, sizeof name, "libnccl-%s%s%s.so", kind, given ? "-" : "", given ?: "");
    if ((given && dlopen(given, RTLD_NOW)) || dlopen(name, RTLD_NOW)) return true;
    return log_line("INFO", "INIT", "%s/Plugin: Could not find: %s", kind, name), false;
}

static const char *network(void) {
    bool has_verbs = !standin_fault("no_verbs", NULL, 0) && !standin_setting("NCCL_IB_DISABLE", 0);
    return has_verbs ? "IB" : "Socket";
}

static void start_network(void) {
    load_plugin("net", "NCCL_NET_PLUGIN");
    has_tuner = load_plugin("tuner", "NCCL_TUNER_PLUGIN");
    log_line("INFO", "INIT", "Using network %s", network());
}

/* Ranks with a host ID of their own count as being on different nodes. */
static void log_connection(ncclComm_t comm) {
    if (standin_fabric_ranks((void *)comm) == 1) return;
    if (!getenv("NCCL_HOSTID"))
        log_line("INFO", "INIT", "Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read");
    else
        log_line("INFO", "INIT", "Channel 00/0 : 0[0] -> 1[1] [send] via NET/%s/0%s", network(),
                 strcmp(network(), "IB") ? "" : "/GDRDMA");
}
