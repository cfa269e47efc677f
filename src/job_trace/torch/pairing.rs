//! Joins the events that belong to one call: nested host events, gloo's threads and kernels.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::records::Layer;
use crate::job_trace::record::{CallKind, CallRecord};
use crate::model::Op;

/// Each distinct record once, so that an event takes a few bytes.
#[derive(Default)]
pub struct RecordTable {
    records: Vec<Rc<CallRecord>>,
    indices: HashMap<Rc<CallRecord>, u32>,
    completed: HashMap<[u32; 2], u32>,
}

impl RecordTable {
    pub fn index(&mut self, record: CallRecord) -> u32 {
        *self.indices.entry(Rc::new(record)).or_insert_with_key(|record| {
            self.records.push(record.clone());
            self.records.len() as u32 - 1
        })
    }

    pub fn get(&self, index: u32) -> &CallRecord {
        &self.records[index as usize]
    }

    pub fn count(&self) -> usize {
        self.records.len()
    }

    fn complete(&mut self, own: u32, other: u32) -> u32 {
        if let Some(&index) = self.completed.get(&[own, other]) {
            return index;
        }
        let index = self.index(self.get(own).completed_by(self.get(other)));
        self.completed.insert([own, other], index);
        index
    }
}

pub struct HostEvent {
    pub start_us: f64,
    pub duration_us: f32,
    pub external_id: u32,
    pub record: u32,
    pub thread: u16,
    pub layer: Layer,
}

/// A call of the CUDA or HIP runtime that starts a kernel.
pub struct LaunchEvent {
    pub start_us: f64,
    pub correlation: u32,
    pub thread: u16,
}

/// How a communication kernel names the host event that started it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum KernelOrigin {
    /// The `External id` of the innermost host event.
    Event(u32),
    /// The `correlation` of a launch. Traces of 2022 and 2023 have only this.
    Launch(u32),
}

pub struct JoinedCall {
    pub start_us: f64,
    /// Zero where the trace has none.
    pub time_us: f32,
    pub record: u32,
    outermost: Layer,
    pub innermost: Layer,
}

/// Takes the kernels that it finds a host event for out of `kernels_us`.
pub fn join(
    mut events: Vec<HostEvent>,
    mut launches: Vec<LaunchEvent>,
    kernels_us: &mut HashMap<KernelOrigin, f32>,
    records: &mut RecordTable,
) -> Vec<JoinedCall> {
    launches.retain(|launch| kernels_us.contains_key(&KernelOrigin::Launch(launch.correlation)));
    launches
        .sort_unstable_by(|a, b| a.thread.cmp(&b.thread).then(a.start_us.total_cmp(&b.start_us)));
    events.sort_unstable_by(|a, b| {
        a.thread.cmp(&b.thread).then(a.start_us.total_cmp(&b.start_us)).then(a.layer.cmp(&b.layer))
    });
    let (mut calls, mut rest) = (Vec::new(), &events[..]);
    while let Some(first) = rest.first() {
        let nested;
        (nested, rest) = rest.split_at(nested_count(rest));
        let mut record = first.record;
        nested[1..].iter().for_each(|event| record = records.complete(record, event.record));

        let end_us = first.start_us + f64::from(first.duration_us);
        let from = launches
            .partition_point(|it| (it.thread, it.start_us) < (first.thread, first.start_us));
        let launched = launches[from..].iter();
        let launched = launched.take_while(|it| it.thread == first.thread && it.start_us <= end_us);
        let origins = (nested.iter().map(|event| KernelOrigin::Event(event.external_id)))
            .chain(launched.map(|launch| KernelOrigin::Launch(launch.correlation)));
        let kernel_us: f32 = origins.filter_map(|origin| kernels_us.remove(&origin)).sum();

        let innermost = nested.iter().max_by_key(|event| event.layer).unwrap_or(first);
        if records.get(record).kind.is_some() {
            calls.push(JoinedCall {
                start_us: first.start_us,
                time_us: if innermost.layer >= Layer::Mpi {
                    innermost.duration_us
                } else {
                    kernel_us
                },
                record,
                outermost: first.layer,
                innermost: innermost.layer,
            });
        }
    }
    drop(events);
    calls.sort_unstable_by(|a, b| a.start_us.total_cmp(&b.start_us));
    join_threads(calls, records)
}

/// How many events belong to the call that the first one opens.
fn nested_count(events: &[HostEvent]) -> usize {
    let first = &events[0];
    // A library's event may last until an asynchronous call is done, past the next calls.
    if first.layer.is_library() {
        return 1;
    }
    let end_us = first.start_us + f64::from(first.duration_us);
    // Old traces have whole microseconds, so an event may start exactly at the end.
    let is_inside = |pair: &&[HostEvent]| {
        let (previous, event) = (&pair[0], &pair[1]);
        event.thread == first.thread
            && (event.start_us < end_us || event.start_us == end_us && event.layer > previous.layer)
    };
    1 + events.windows(2).take_while(is_inside).count()
}

/// What a library's thread shows of a call: its kind, input and dtype, as far as they are known.
type Signature = (Option<CallKind>, Option<u64>, Option<Box<str>>);

/// Gives each event on a library's thread to the oldest issued call that it fits.
fn join_threads(mut calls: Vec<JoinedCall>, records: &mut RecordTable) -> Vec<JoinedCall> {
    const ALL_REDUCE: Option<CallKind> = Some(CallKind::Collective(Op::AllReduce));
    if calls.iter().all(|call| call.outermost < Layer::Mpi) {
        return calls;
    }
    let mut waiting = HashMap::<Signature, VecDeque<usize>>::new();
    let (mut issued, mut is_joined) = (HashSet::new(), vec![false; calls.len()]);
    for at in 0..calls.len() {
        let CallRecord { kind, input, output, dtype, .. } = records.get(calls[at].record).clone();
        if !calls[at].innermost.is_library() {
            let mut signatures = vec![(kind, input, dtype.clone())];
            if kind == Some(CallKind::Collective(Op::ReduceScatter)) {
                // gloo emulates it by one all_reduce of the input, or by one for each part.
                signatures.push((ALL_REDUCE, input.or(output), dtype));
            }
            for signature in signatures {
                issued.insert(signature.0);
                waiting.entry(signature).or_default().push_back(at);
            }
        } else if calls[at].outermost >= Layer::Mpi && issued.contains(&kind) {
            // An event that fits no call is a further part of an emulated one.
            is_joined[at] = true;
            let fitting = [(kind, input, dtype), (kind, input, None), (kind, None, None)];
            let oldest = fitting.iter().filter_map(|signature| {
                let queue = waiting.get_mut(signature)?;
                while queue.pop_front_if(|call| calls[*call].innermost.is_library()).is_some() {}
                queue.front().copied()
            });
            if let Some(owner) = oldest.min() {
                calls[owner].record = records.complete(calls[owner].record, calls[at].record);
                (calls[owner].time_us, calls[owner].innermost) =
                    (calls[at].time_us, calls[at].innermost);
            }
        }
    }
    let mut is_joined = is_joined.into_iter();
    calls.retain(|_| is_joined.next() == Some(false));
    calls
}
