//! Which of the coordinator's variables reach the agents.

use crate::model::variable;
use crate::system::variables;

/// Prefixes of the variables that find programs and libraries. CANN needs all that its
/// `set_env.sh` exports.
const PATHS: [&str; 8] = [
    "PATH",
    "PYTHONPATH",
    "ASCEND_",
    "TOOLCHAIN_HOME",
    "CUDA_HOME",
    "CUDA_PATH",
    "VIRTUAL_ENV",
    "COLLPLAN_",
];

/// This node's own variables. No launcher gets them, since `srun` and Hydra pass on all they have.
pub fn node_local() -> Vec<(String, String)> {
    variables::all().filter(|(name, _)| variable::belongs_to_one_node(name)).collect()
}

/// The names that Open MPI must be told to pass on.
pub fn exported() -> impl Iterator<Item = String> {
    variables::all().map(|(name, _)| name).filter(|name| {
        let is_path = PATHS.iter().any(|prefix| name.starts_with(prefix));
        (is_path || variable::recorded_since(name).is_some())
            && !variable::belongs_to_one_node(name)
    })
}
