//! The phase that the time of each request counts toward.

use crate::model::RunPhase;
use crate::protocol::wire::Action;

/// Without an action, the reply to the request that started the workers is awaited.
pub fn of(action: Option<&Action>) -> RunPhase {
    let Some(action) = action else { return RunPhase::Starting };
    match action {
        Action::Join(_) => RunPhase::Joining,
        Action::Alloc(_) | Action::Begin(_) => RunPhase::Allocating,
        Action::Fill { .. } | Action::Zero(_) => RunPhase::Filling,
        Action::Call => RunPhase::Verifying,
        Action::Check => RunPhase::Checking,
        Action::Warm { .. } | Action::Capture => RunPhase::WarmUp,
        Action::Sample { .. } | Action::TimeProduct { .. } | Action::Burst(_) => RunPhase::Timed,
        Action::Soak(_) => RunPhase::Timed,
        Action::StartProfile | Action::StopProfile | Action::Collect => RunPhase::Exporting,
        Action::Watch(_) | Action::LoadDevice { .. } | Action::DeviceStates => RunPhase::Monitoring,
        _ => RunPhase::Other,
    }
}
