//! What an environment variable means for a run, judged by its name and value.

use super::pattern;

/// The collective libraries' own variables.
const COLLECTIVE: [&str; 3] = ["NCCL_", "TORCH_NCCL_", "HCCL_"];

/// Settings of the layers below those libraries, as prefixes. Each has the first
/// [`super::Stack::revision`] that records it.
const LOWER_LAYERS: [(&str, u32); 23] = [
    ("HCOMM_", 0),
    ("UCX_", 0),
    ("FI_", 0),
    ("OFI_NCCL_", 0),
    ("SHARP_", 0),
    ("CUDA_DEVICE_MAX_CONNECTIONS", 0),
    ("CUDA_LAUNCH_BLOCKING", 0),
    ("CUDA_MODULE_LOADING", 0),
    ("CUDA_DEVICE_MAX_COPY_CONNECTIONS", 1),
    ("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", 1),
    ("CUDA_SCALE_LAUNCH_QUEUES", 1),
    ("CUBLAS_WORKSPACE_CONFIG", 1),
    ("NVIDIA_TF32_OVERRIDE", 1),
    ("ASCEND_LAUNCH_BLOCKING", 1),
    ("TASK_QUEUE_ENABLE", 1),
    ("PYTORCH_CUDA_ALLOC_CONF", 1),
    ("PYTORCH_NPU_ALLOC_CONF", 1),
    ("GLOO_", 1),
    ("UCC_", 1),
    ("MLX5_", 1),
    ("IBV_", 1),
    ("MALLOC_", 1),
    ("GLIBC_TUNABLES", 1),
];

/// Variables that choose the devices and libraries, which the stack describes by what they are.
const CONTEXT: [(&str, u32); 11] = [
    ("CUDA_VISIBLE_DEVICES", 0),
    ("CUDA_DEVICE_ORDER", 0),
    ("NVIDIA_VISIBLE_DEVICES", 0),
    ("ASCEND_RT_VISIBLE_DEVICES", 0),
    ("ASCEND_VISIBLE_DEVICES", 0),
    ("ASCEND_HOME_PATH", 0),
    ("ASCEND_OPP_PATH", 0),
    ("ASCEND_AICPU_PATH", 1),
    ("ASCEND_GLOBAL_LOG_LEVEL", 0),
    ("LD_LIBRARY_PATH", 0),
    ("LD_PRELOAD", 0),
];

fn is_collective(name: &str) -> bool {
    COLLECTIVE.iter().any(|prefix| name.starts_with(prefix))
}

/// The first revision of the stack that records the variable, if any does.
pub fn recorded_since(name: &str) -> Option<u32> {
    let lower = || LOWER_LAYERS.iter().find(|(prefix, _)| name.starts_with(prefix));
    let listed = CONTEXT.iter().find(|(listed, _)| name == *listed).or_else(lower);
    is_collective(name).then_some(0).or(listed.map(|&(_, revision)| revision))
}

/// Whether the value belongs in the stack hash. A library's variable does, unless it is known to
/// hold an address, a port, a path, a job's ID or a logging level that costs no time.
pub fn changes_times(name: &str, value: &str) -> bool {
    let is_incidental = pattern!(
        r"(?x) _(?:DEBUG|LOG|LOGGING|DUMP)(?:_|$)
        | _(?:ADDR|IP|HOSTID|PORT|PORT_RANGE|COMM_ID|SOCKET_MAGIC)$
        | _(?:FILE|PATHS?|DIRS?|HOME|ROOT|INCLUDE|LIBRARY|LIBRARY_NAME|VERSION)$"
    );
    logs_every_call(name, value)
        || recorded_since(name).is_some()
            && CONTEXT.iter().all(|(listed, _)| name != *listed)
            && !is_incidental.is_match(name)
}

fn logs_every_call(name: &str, value: &str) -> bool {
    match (name, value.trim()) {
        ("NCCL_DEBUG", level) => level.eq_ignore_ascii_case("TRACE"),
        ("NCCL_DEBUG_SUBSYS", list) => {
            pattern!(r"(?i)^\^|\b(?:ALL|CALL|COLL|TUNING)\b").is_match(list)
        }
        ("HCCL_ENTRY_LOG_ENABLE", "1") | ("ASCEND_GLOBAL_LOG_LEVEL", "0" | "1") => true,
        _ => false,
    }
}

/// If the variable names a topology, graph or tuner file: what must follow its value to give the
/// file's path. The content of such a file belongs in the stack hash.
pub fn input_file_suffix(name: &str) -> Option<&'static str> {
    let names_a_file = pattern!(
        r"(?i)_(?:TOPO|GRAPH|TUNER_CONFIG|TUNING_JSON|RULES)_FILE(?:NAME)?$|^UCC_CONFIG_FILE$"
    );
    match name {
        "HCCL_RDMA_QP_PORT_CONFIG_PATH" => Some("/MultiQpSrcPort.cfg"),
        _ => names_a_file.is_match(name).then_some(""),
    }
}

/// Whether the value is true only of the node on which it was set.
pub fn belongs_to_one_node(name: &str) -> bool {
    pattern!(
        r"(?x) ^HCCL_(?:IF_IP|LOGIC_SUPERPOD_ID)$ | ^NCCL_(?:HOSTID|RAS_ADDR)$
        | ^ASCEND_DEVICE_ID$ | _VISIBLE_DEVICES$ | _INTERFACE_HOSTNAME$"
    )
    .is_match(name)
}

/// Whether `clean_env` drops the variable. It keeps those that say which network to use and how
/// to reach it, since without them a run would take another network or hang.
pub fn is_dropped_by_clean_env(name: &str) -> bool {
    let configures_network = pattern!(
        r"(?x) ^NCCL_(?:SOCKET_|OOB_NET_|UID_STAGGER_|FASTRAK_|GPUDIRECTTCPX_|SHIMNET_)
        | ^NCCL_(?:NET|NET_PLUGIN|GIN_PLUGIN|RMA_PLUGIN|NETDEVS_POLICY|CROSS_NIC|NSOCKS_PERTHREAD)$
        | ^NCCL_(?:TOPO_FILE|CONF_FILE|IBVERBS_LIB|HOSTID|COMM_ID|RAS_ADDR|PSK)$
        | ^NCCL_MNNVL_(?:UUID|CLIQUE_ID)$
        | ^NCCL_IB_(?:HCA|DISABLE|RAIL_POLICY|GID_INDEX|ADDR_FAMILY|ADDR_RANGE|ROCE_VERSION_NUM)$
        | ^NCCL_IB_(?:PKEY|SL|TC|FIFO_TC|TIMEOUT|RETRY_CNT|RETURN_ASYNC_EVENTS)$
        | ^HCCL_(?:IF_|SOCKET_|HOST_SOCKET_|NPU_SOCKET_|HOST_RDMA_|WHITELIST_|INTRA_)
        | ^HCCL_(?:LOGIC_SUPERPOD_ID|INTER_HCCS_DISABLE|CONNECT_TIMEOUT)$
        | ^HCCL_RDMA_(?:TC|SL|TIMEOUT|RETRY_CNT|QP_PORT_CONFIG_PATH)$"
    );
    is_collective(name) && !configures_network.is_match(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interfaces_and_costly_logging_are_hashed_and_addresses_and_paths_are_not() {
        let is_hashed = |setting: &str| {
            let (name, value) = setting.split_once('=').unwrap_or((setting, "x"));
            changes_times(name, value)
        };
        let hashed = "NCCL_ALGO NCCL_SOCKET_IFNAME HCCL_SOCKET_IFNAME NCCL_IB_ROCE_VERSION_NUM \
            NCCL_IB_ADDR_FAMILY NCCL_IB_ADDR_RANGE NCCL_IB_RESILIENCY_PORT_FAILOVER UCX_TLS \
            HCCL_LOGIC_SUPERPOD_ID MALLOC_MMAP_MAX_ NCCL_DEBUG=trace NCCL_DEBUG_SUBSYS=INIT,COLL \
            ASCEND_GLOBAL_LOG_LEVEL=0";
        hashed.split_whitespace().for_each(|setting| assert!(is_hashed(setting), "{setting}"));
        let not_hashed = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET NCCL_TOPO_DUMP_FILE NCCL_HOME \
            NCCL_VERSION NCCL_COMM_ID NCCL_SOCKET_MAGIC NCCL_HOSTID HCCL_IF_IP HCCL_IF_BASE_PORT \
            HCCL_NPU_SOCKET_PORT_RANGE UCX_LOG_LEVEL CUDA_VISIBLE_DEVICES ASCEND_GLOBAL_LOG_LEVEL=3 \
            HOME";
        not_hashed.split_whitespace().for_each(|setting| assert!(!is_hashed(setting), "{setting}"));
    }
}
