//! Reads the lines in which NCCL names its network, its tuner and the transport of a connection.

use crate::model::pattern;

pub const TRANSPORTS: &str = "transports";

/// The fact that the line states, and its value.
pub fn in_line(line: &str) -> Option<(&'static str, String)> {
    let message = line.split_once("NCCL INFO ")?.1.trim_end();
    if let Some(network) = message.strip_prefix("Using network ") {
        return Some(("network", network.into()));
    }
    if let Some(tuner) = message.strip_prefix("TUNER/Plugin: Using ") {
        let name = tuner.trim_start_matches("tuner plugin ");
        return (!name.starts_with("internal")).then(|| ("tuner", name.into()));
    }
    let found = pattern!(r"^(?:Channel|CollNet) .* via (\w+/[^/]+)(.*)").captures(message)?;
    let direct = if found[2].contains("/GDRDMA") { "/GDRDMA" } else { "" };
    Some((TRANSPORTS, format!("{}{direct}", &found[1])))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn facts(log: &str) -> String {
        let facts = log.lines().filter_map(in_line).map(|(fact, value)| format!("{fact} {value}"));
        crate::model::text::join(BTreeSet::from_iter(facts), "; ")
    }

    #[test]
    fn device_numbers_and_options_are_left_out_of_a_transport() {
        let pair = "Channel 01/0 : 3[3] -> 8[0]";
        for (message, fact) in [
            (
                format!("{pair} [send] via NET/IB/2(4)/GDRDMA(PCI)/Shared"),
                "transports NET/IB/GDRDMA",
            ),
            (format!("{pair} [receive] via NET/AWS Libfabric/0"), "transports NET/AWS Libfabric"),
            (format!("{pair} via P2P/CUMEM/read"), "transports P2P/CUMEM"),
            (format!("{pair} via SHM/direct/direct"), "transports SHM/direct"),
            ("CollNet 00/0 : 3 [send] via COLLNET/SHARP/1".into(), "transports COLLNET/SHARP"),
            ("TUNER/Plugin: Using Example (v4)".into(), "tuner Example (v4)"),
            ("TUNER/Plugin: Using internal tuner plugin.".into(), ""),
        ] {
            assert_eq!(facts(&format!("node:7:9 [3] NCCL INFO {message}")), fact);
        }
    }

    #[test]
    #[ignore = "needs the sample files"]
    fn real_logs_give_their_network() {
        let samples = std::env::var("COLLPLAN_SAMPLES").expect("COLLPLAN_SAMPLES is set");
        let log = std::fs::read_to_string(format!("{samples}/h100/nccl_2.28.9_info.log")).unwrap();
        assert_eq!(facts(&log), "network Socket; transports NET/Socket");
    }
}
