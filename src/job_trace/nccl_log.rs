//! The calls in a log written with `NCCL_DEBUG=INFO` and `NCCL_DEBUG_SUBSYS=COLL`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, Read};

use super::limits;
use super::record::{CallKind, CallRecord, RankTrace, TraceFormat, check_limits};
use crate::model::{Op, Redop, text};

pub const MARK: &str = " NCCL INFO ";

/// In the order of `ncclDataType_t`.
const DTYPES: [&str; 12] = [
    "int8", "uint8", "int32", "uint32", "int64", "uint64", "fp16", "fp32", "fp64", "bfloat16",
    "fp8e4m3", "fp8e5m2",
];
/// In the order of `ncclRedOp_t`. Higher numbers are sums with a scale factor.
const REDOPS: [Redop; 5] = [Redop::Sum, Redop::Prod, Redop::Max, Redop::Min, Redop::Avg];

/// The calls that one process made on the counted device.
#[derive(Default)]
struct ProcessCalls {
    first_line: usize,
    last_line: usize,
    calls: BTreeMap<CallRecord, u64>,
    /// Sends to ranks 0, 1, ... and receives, which may still become an all_to_all.
    sends: Vec<CallRecord>,
    receives: Vec<CallRecord>,
    /// Lines that are cut short or name an op that no plan can state.
    unreadable: u64,
}

#[derive(Default)]
struct LogReader {
    /// That of the first call. Every rank logs every call, so only one device is counted.
    device: Option<u32>,
    /// By process ID and communicator. A line shows the thread's current device, which is another
    /// where one thread drives several.
    communicator_devices: HashMap<(u32, String), u32>,
    /// By host and process ID.
    processes: HashMap<(String, u32), ProcessCalls>,
    distinct_calls: usize,
}

/// `None` for text without NCCL's lines.
pub fn read(mut reader: impl BufRead) -> io::Result<Option<RankTrace>> {
    let (mut log, mut line, mut is_log) = (LogReader::default(), Vec::new(), false);
    for number in 1.. {
        line.clear();
        if reader.by_ref().take(limits::ITEM_BYTES as u64).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        // A record may start in the middle of other output, or of another record.
        let text = String::from_utf8_lossy(&line);
        for (before, after) in text.split(MARK).zip(text.split(MARK).skip(1)) {
            is_log = true;
            log.add(before, after, number);
        }
        check_limits(log.communicator_devices.len(), log.distinct_calls)?;
    }
    Ok(is_log.then(|| log.finish()))
}

/// The host, process ID and device of "host:pid:tid [device]".
fn origin(before: &str) -> Option<(&str, u32, u32)> {
    let (names, device) = before.strip_suffix(']')?.rsplit_once(" [")?;
    let mut names = names.rsplit([':', ' ', ']', '>']).skip(1);
    let pid = names.next()?.parse().ok()?;
    Some((names.next()?, pid, device.parse().ok()?))
}

/// The word after each key. Versions and vendors add fields, so they are found by name.
fn values<'a, const N: usize>(message: &'a str, keys: [&str; N]) -> [&'a str; N] {
    let (mut values, mut previous) = ([""; N], "");
    for word in message.trim_end().split([' ', '=']) {
        if let Some(at) = keys.iter().position(|&key| key == previous) {
            values[at] = word;
        }
        previous = word;
    }
    values
}

impl LogReader {
    fn add(&mut self, before: &str, message: &str, line: usize) {
        let Some((host, pid, device)) = origin(before) else { return };
        let Some((name, fields)) = message.split_once(": opCount ") else {
            let [communicator, device] = values(message, ["comm", "cudaDev"]);
            if let Ok(device) = device.parse() {
                self.communicator_devices.insert((pid, communicator.into()), device);
            }
            return;
        };
        let [communicator] = values(fields, ["comm"]);
        let device = *self.communicator_devices.get(&(pid, communicator.into())).unwrap_or(&device);
        if *self.device.get_or_insert(device) != device {
            return;
        }
        let new = || ProcessCalls { first_line: line, ..ProcessCalls::default() };
        let process = self.processes.entry((host.into(), pid)).or_insert_with(new);
        process.last_line = line;
        let before = process.calls.len();
        match record(name, fields) {
            Some((record, peer)) => process.add(record, peer),
            None => process.unreadable += 1,
        }
        self.distinct_calls += process.calls.len() - before;
    }

    /// The processes of the first host, in the order of their first calls.
    fn first_host(self) -> Vec<ProcessCalls> {
        // Other output may stand directly before a host's name, as in "sumnode27".
        let hosts = BTreeSet::from_iter(self.processes.keys().map(|(host, _)| host.clone()));
        let bare = |host: &str| {
            let mut ends = host.char_indices().rev().map(|(at, _)| &host[at..]);
            ends.find_map(|end| hosts.get(end))
        };
        let mut all = Vec::from_iter(self.processes);
        all.sort_by(|a, b| (a.1.first_line, &a.0).cmp(&(b.1.first_line, &b.0)));
        let first = all.first().and_then(|((host, _), _)| bare(host));
        let (mut processes, mut places) = (Vec::<ProcessCalls>::new(), HashMap::new());
        for ((host, pid), mut process) in all {
            if bare(&host) != first {
                continue;
            }
            process.end_exchange();
            let place = *places.entry(pid).or_insert(processes.len());
            match processes.get_mut(place) {
                Some(earlier) => earlier.absorb(process),
                None => processes.push(process),
            }
        }
        processes
    }

    fn finish(self) -> RankTrace {
        let mut trace = RankTrace::new(TraceFormat::NcclLog);
        let mut processes = self.first_host();
        // Ranks that each see one GPU all log device 0. Their lines overlap, or, where their
        // logs were joined end to end, they made the same calls.
        if processes.windows(2).all(|pair| pair[0].calls == pair[1].calls) {
            processes.truncate(1);
        }
        processes.dedup_by(|later, earlier| later.first_line <= earlier.last_line);
        if processes.len() > 1 {
            trace.notes.insert(format!(
                "Assumed: the {} processes that used the device one after another are one job.",
                processes.len()
            ));
        }
        let unreadable: u64 = processes.iter().map(|process| process.unreadable).sum();
        if unreadable > 0 {
            let lines = text::count(unreadable, "line");
            trace.notes.insert(format!("Left out: {lines} with missing fields or an unknown op."));
        }
        for (record, count) in processes.into_iter().flat_map(|process| process.calls) {
            trace.world_size = trace.world_size.max(record.group_size);
            trace.calls.entry(record).or_default().count += count;
        }
        trace
    }
}

/// With the `root` field, which for a send or receive is the peer's rank in the group.
fn record(name: &str, fields: &str) -> Option<(CallRecord, usize)> {
    let keys = ["sendbuff", "recvbuff", "count", "datatype", "op", "root", "[nranks"];
    let [input, output, count, dtype, redop, root, ranks] = values(fields, keys);
    let op = match name.trim_start_matches("mscclFunc").to_lowercase().as_str() {
        "allreduce" => Op::AllReduce,
        "allgather" => Op::AllGather,
        "reducescatter" => Op::ReduceScatter,
        "alltoall" => Op::AllToAll,
        "broadcast" => Op::Broadcast,
        "reduce" => Op::Reduce,
        "gather" => Op::Gather,
        "scatter" => Op::Scatter,
        "send" | "recv" => Op::SendRecv,
        _ => return None,
    };
    let kind = match op {
        Op::SendRecv if name.ends_with("Send") => CallKind::Send,
        Op::SendRecv => CallKind::Recv,
        _ => CallKind::Collective(op),
    };
    let count = Some(count.parse().ok()?);
    let is_one_part = matches!(op, Op::ReduceScatter | Op::AllToAll | Op::Scatter);
    let record = CallRecord {
        kind: Some(kind),
        dtype: Some((*DTYPES.get(dtype.parse::<usize>().ok()?)?).into()),
        redop: Some(*REDOPS.get(redop.parse::<usize>().ok()?).unwrap_or(&Redop::Sum)),
        in_place: Some(input == output),
        input: count.filter(|_| !is_one_part),
        part: count.filter(|_| is_one_part),
        group_size: Some(ranks.split_once(']')?.0.parse().ok().filter(|&ranks| ranks > 0)?),
        ..CallRecord::default()
    };
    Some((record, root.parse().ok()?))
}

impl ProcessCalls {
    /// PyTorch and nccl-tests write an all_to_all as a send and a receive for each rank in order.
    fn add(&mut self, record: CallRecord, peer: usize) {
        let is_send = record.kind == Some(CallKind::Send);
        let continues = |process: &Self| {
            let own = if is_send { &process.sends } else { &process.receives };
            matches!(record.kind, Some(CallKind::Send | CallKind::Recv))
                && peer == own.len()
                && own.first().is_none_or(|first| first.group_size == record.group_size)
        };
        if !continues(self) {
            self.end_exchange();
        }
        match continues(self) {
            true if is_send => self.sends.push(record),
            true => self.receives.push(record),
            false => *self.calls.entry(record).or_default() += 1,
        }
    }

    fn end_exchange(&mut self) {
        let [sends, receives] = [&mut self.sends, &mut self.receives].map(std::mem::take);
        let ranks = sends.first().and_then(|first| first.group_size).unwrap_or(0) as usize;
        if ranks < 2 || sends.len() != ranks || receives.len() != ranks {
            sends
                .into_iter()
                .chain(receives)
                .for_each(|it| *self.calls.entry(it).or_default() += 1);
            return;
        }
        let [sent, received] = [&sends, &receives]
            .map(|all| Box::<[u64]>::from_iter(all.iter().filter_map(|it| it.input)));
        let total = |counts: &[u64]| counts.iter().copied().reduce(u64::saturating_add);
        let record = CallRecord {
            kind: Some(CallKind::Collective(Op::AllToAll)),
            input: total(&sent),
            output: total(&received),
            sent,
            received,
            ..sends[0].clone()
        };
        *self.calls.entry(record).or_default() += 1;
    }

    fn absorb(&mut self, other: Self) {
        self.last_line = self.last_line.max(other.last_line);
        self.unreadable += other.unreadable;
        other.calls.into_iter().for_each(|(call, n)| *self.calls.entry(call).or_default() += n);
    }
}
