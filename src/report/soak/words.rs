//! A soak's times, ranks and causes in words.

use crate::analysis::soak::Drift;
use crate::model::units::{factor, percent_change};
use crate::model::{Stack, StallBlame, StallCause, text};

/// "3.25 s", "2 min 3 s" or "1 h 2 min 3 s".
pub fn clock(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        ..60 => format!("{seconds:.2} s"),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min {} s", whole / 3600, whole / 60 % 60, whole % 60),
    }
}

/// "+12%", or "3.50x" where the time has more than doubled.
pub fn change(drift: &Drift) -> String {
    match drift.change_percent {
        ..100.0 => percent_change(drift.change_percent),
        _ => factor(drift.last_us / drift.first_us),
    }
}

/// "rank 3" or "ranks 0-7". Empty for none.
pub fn ranks(ranks: &[u32]) -> String {
    let mut sorted = ranks.to_vec();
    sorted.sort_unstable();
    match sorted.len() {
        0 => String::new(),
        1 => format!("rank {}", sorted[0]),
        _ => format!("ranks {}", text::abridged(text::number_list(sorted))),
    }
}

/// What happened. `who` is empty where no rank is named.
pub fn cause(cause: StallCause, who: &str) -> String {
    let (is_named, who) = (!who.is_empty(), if who.is_empty() { "several ranks" } else { who });
    let was = if who.starts_with("rank ") { "was" } else { "were" };
    match cause {
        StallCause::Paused => format!("{who} {was} paused"),
        StallCause::Late => format!("{who} {was} late for the call"),
        StallCause::SlowCall => format!("the call was slow on {who} alone"),
        StallCause::CpuWait if is_named => format!("{who} waited for a CPU"),
        StallCause::CpuWait => {
            "ranks waited for a CPU; collplan cannot tell which was first".into()
        }
        StallCause::Unknown => "collplan cannot tell which rank caused it".into(),
    }
}

/// With the host, if the variant has several `nodes`.
pub fn blame(blame: &StallBlame, nodes: &[&Stack]) -> String {
    let node = blame.node.filter(|_| nodes.len() > 1).and_then(|node| nodes.get(node as usize));
    let on = node.map(|node| format!(" on {}", node.host)).unwrap_or_default();
    cause(blame.cause, &(ranks(&blame.ranks) + &on))
}
