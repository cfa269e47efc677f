//! Reads the lines in which NCCL 2.20 to 2.32 say how they run a collective.

use std::str::FromStr;

use regex::Captures;

use crate::model::WorkItem;
use crate::model::pattern;

/// Up to 2.23, NCCL prints indices into these lists.
const ALGORITHMS: [&str; 7] =
    ["TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"];
const PROTOCOLS: [&str; 3] = ["LL", "LL128", "SIMPLE"];

/// A TRACE build logs each item twice, and its TRACE line has more detail than the INFO line.
pub fn items(log: &str) -> Vec<WorkItem> {
    let is_trace_build = log.lines().any(|line| traced(line).is_some());
    let usual = if is_trace_build { traced } else { tuned };
    log.lines().filter_map(|line| usual(line).or_else(|| untuned(line))).collect()
}

/// Only the INFO line counts: every rank prints the same words at the TRACE level.
fn tuned(line: &str) -> Option<WorkItem> {
    let found =
        pattern!(r"NCCL INFO (?:\w+: )?\d+ Bytes -> Algo (\w+) proto (\w+)").captures(line)?;
    let named = |names: &[&str], word: &str| {
        word.parse().ok().and_then(|at: usize| names.get(at).copied()).unwrap_or(word).to_owned()
    };
    Some(with_channels(line, named(&ALGORITHMS, &found[1]), named(&PROTOCOLS, &found[2])))
}

fn traced(line: &str) -> Option<WorkItem> {
    let found =
        pattern!(r"(?:Collective|enqueue coll) \w+\(\w+, \w+, (\w+), (\w+)\)").captures(line)?;
    let item = with_channels(line, found[1].into(), found[2].into());
    let three = |found: Option<Captures>| [1, 2, 3].map(|at| number(&found, at));
    let [count_lo, count_mid, count_hi] =
        three(pattern!(r"count\{Lo,Mid,Hi\}=\{(\d+),(\d+),(\d+)\}").captures(line));
    let [chunk_bytes_lo, chunk_bytes_mid, chunk_bytes_hi] =
        three(pattern!(r"chunkBytes\{Lo,Mid,Hi\}=\{(\d+),(\d+),(\d+)\}").captures(line));
    Some(WorkItem {
        channels: item.channels.or(number(&pattern!(r"nChannels (\d+)").captures(line), 1)),
        dev_func_id: number(&pattern!(r"(?:devFuncId=|funcIndex )(\d+)").captures(line), 1),
        count: number(&pattern!(r" count[= ](\d+)").captures(line), 1),
        count_lo,
        count_mid,
        count_hi,
        chunk_bytes_lo,
        chunk_bytes_mid,
        chunk_bytes_hi,
        ..item
    })
}

/// Symmetric kernels and the copy engine, which have no protocol and no TRACE line.
fn untuned(line: &str) -> Option<WorkItem> {
    let found =
        pattern!(r"NCCL INFO \w+ \[([\w ]+)\]: \d+ Bytes -> (?:Kernel (\S+))?").captures(line)?;
    Some(WorkItem {
        algorithm: found[1].to_uppercase().replace(' ', "_"),
        symmetric_kernel: found.get(2).map(|name| name.as_str().into()),
        channels: number(&pattern!(r"nchannels (\d+)").captures(line), 1),
        ..WorkItem::default()
    })
}

fn with_channels(line: &str, algorithm: String, protocol: String) -> WorkItem {
    let found = pattern!(r"channel\{Lo\.\.Hi\}=\{(\d+)\.\.(\d+)\}").captures(line);
    let [channel_lo, channel_hi]: [Option<u32>; 2] = [1, 2].map(|at| number(&found, at));
    let channels =
        channel_lo.zip(channel_hi).and_then(|(lo, hi)| hi.checked_add(1)?.checked_sub(lo));
    let protocol = Some(protocol);
    WorkItem { algorithm, protocol, channels, channel_lo, channel_hi, ..WorkItem::default() }
}

fn number<T: FromStr>(found: &Option<Captures>, at: usize) -> Option<T> {
    found.as_ref()?[at].parse().ok()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const INFO: &str = "node:7:7 [0] NCCL INFO ";
    const TRACE: &str = "node:7:7 [0] 81.25 schedule:704 NCCL TRACE ";

    /// As the cells of `trace.csv`.
    fn rows(log: &str) -> Vec<String> {
        let mut table = Vec::new();
        crate::store::tables::write_rows(&mut table, items(log)).unwrap();
        let table = String::from_utf8(table).unwrap();
        table.lines().map(|row| row.trim_end_matches(',').into()).collect()
    }

    #[test]
    fn the_info_line_of_every_release_is_read() {
        for (message, row) in [
            ("4096 Bytes -> Algo 0 proto 1 time 9.500000", "TREE,LL128"),
            ("AllGather: 4096 Bytes -> Algo 6 proto 2 time 9.500000", "PAT,SIMPLE"),
            ("Reduce: 64 Bytes -> Algo RING proto LL channel{Lo..Hi}={2..5}", "RING,LL,4,2,5"),
            (
                "AllReduce: 8 Bytes -> Algo NVLS_TREE proto SIMPLE channel{Lo..Hi}={0..0} cgaClusterSize 4",
                "NVLS_TREE,SIMPLE,1,0,0",
            ),
            (
                "AllReduce [Symmetric]: 64 Bytes -> Kernel AllReduce_AGxLL_R nchannels 2 nthreads 512 nWorks 1",
                "SYMMETRIC,,2,,,AllReduce_AGxLL_R",
            ),
            ("AlltoAll [Copy Engine]: 64 Bytes -> cudaMemcpy", "COPY_ENGINE"),
        ] {
            assert_eq!(rows(&format!("[2026-01-05 10:00:00] {INFO}{message}\n")), [row]);
        }
    }

    #[test]
    fn a_trace_build_gives_each_item_once_with_its_geometry() {
        let tuner = "AllReduce: 4096 Bytes -> Algo 1 proto 2 time 9.5";
        for (message, row) in [
            (
                "Collective AllReduce(Sum, ncclFloat32, RING, SIMPLE) count=1024 devFuncId=226 \
                 channel{Lo..Hi}={0..2} count{Lo,Mid,Hi}={512,384,128} chunkBytes{Lo,Mid,Hi}={64,32,16}",
                "RING,SIMPLE,3,0,2,,226,1024,512,384,128,64,32,16",
            ),
            (
                "Collective AllReduce(Sum, ncclFloat32, COLLNET_CHAIN, SIMPLE) count=1024 \
                 devFuncId=9 channel{Lo..Hi}={0..1} count=1000 chunkCount=256",
                "COLLNET_CHAIN,SIMPLE,2,0,1,,9,1024",
            ),
            (
                "CBDColl enqueue coll AllReduce(ncclSum, ncclFloat32, TREE, LL), nChannels 4, count 1024 \
                 (nbytes 4096), usableChannel 8, chunkCount 64, funcIndex 31, nThreads 512",
                "TREE,LL,4,,,,31,1024",
            ),
        ] {
            let log = format!("{INFO}{tuner}\n{TRACE}{tuner}\n{TRACE}{message}\n");
            assert_eq!(rows(&log.repeat(2)), [row; 2]);
        }
        assert!(items(&format!("{TRACE}{tuner}\n{INFO}AllReduce: opCount 1 count 8\n")).is_empty());
    }

    /// The counts were taken from the files with grep.
    #[test]
    #[ignore = "needs the sample files"]
    fn real_logs_give_their_items() {
        let samples = std::env::var("COLLPLAN_SAMPLES").expect("COLLPLAN_SAMPLES is set");
        for (file, expected) in [
            ("nccl-debug/trace_2.26_patched_prefix.log", "5 of RING,SIMPLE,4,0,3"),
            (
                "nccl-debug/tuning_2.29.7.log",
                "16 of RING,LL,1,0,0; 7 of RING,LL,2,0,1; 1 of RING,SIMPLE,1,0,0; \
                 7 of RING,SIMPLE,2,0,1; 41 of RING,SIMPLE,4,0,3",
            ),
            (
                "h100/nccl_2.28.9_info.log",
                "15 of RING,LL,1,0,0; 4 of RING,SIMPLE,1,0,0; 4 of RING,SIMPLE,1,1,1; \
                 27 of RING,SIMPLE,2,0,1",
            ),
        ] {
            let mut counts = BTreeMap::<String, u32>::new();
            for row in rows(&std::fs::read_to_string(format!("{samples}/{file}")).unwrap()) {
                *counts.entry(row).or_default() += 1;
            }
            let counts = counts.iter().map(|(row, count)| format!("{count} of {row}"));
            assert_eq!(Vec::from_iter(counts).join("; "), expected, "{file}");
        }
    }
}
