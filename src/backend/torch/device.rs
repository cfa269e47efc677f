//! One rank of the torch back end. Calls are collected here, and Python makes and times them all
//! at the next wait, so that no round trip lies inside a timed region.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::python::Python;
use super::{EMULATED, IN_PLACE_ONLY, interpreter, rendezvous, unsupported};
use crate::backend::memory_file::memory_file;
use crate::backend::{
    CHUNK_BYTES, Device, Fault, Mark, Peers, Profile, Profiler, RankInfo, RawProfile, Result,
    Setup, Slot, host, lacks,
};
use crate::model::{Op, TorchBackend, Used};
use crate::workload::{Pass, Region, Work};

pub struct TorchRank {
    python: Python,
    info: RankInfo,
    backend: TorchBackend,
    /// Every chunk passes through it between this process and the arena.
    staging: File,
    chunk: Vec<u8>,
    _store: Option<File>,
    slots: usize,
    /// The slots to run at the next wait, each with its number of passes.
    queued: Vec<(Slot, u64)>,
    align: bool,
    /// The total and the host's microseconds of the last wait.
    timing: [f64; 2],
    sessions: Vec<Vec<f64>>,
    used: Used,
}

fn staging_error(error: std::io::Error) -> Fault {
    Fault::Call(format!("the staging buffer: {error}"))
}

impl TorchRank {
    pub fn open(setup: &Setup, info: RankInfo, peers: &mut dyn Peers) -> Result<Self> {
        // torchrun sets the first too. A group inside one node needs no network.
        let defaults = [("OMP_NUM_THREADS", "1"), ("GLOO_SOCKET_IFNAME", "lo")];
        let program = interpreter(setup);
        let mut python = Python::start(program, &defaults[..if info.spans_nodes { 1 } else { 2 }])
            .map_err(|error| Fault::Call(format!("cannot run `{program}`: {error}")))?;
        let (staging, path) = memory_file()?;
        staging.set_len(CHUNK_BYTES).map_err(staging_error)?;
        let arguments =
            json!({ "backend": setup.torch_backend, "device": info.device, "staging": path });
        let backend = python.ask("open", arguments)?;
        let _store = rendezvous::join(&mut python, info, peers)?;
        let (chunk, queued, sessions, used) = Default::default();
        let (slots, align, timing) = (0, false, [0.0; 2]);
        Ok(Self {
            python,
            info,
            backend,
            staging,
            chunk,
            _store,
            slots,
            queued,
            align,
            timing,
            sessions,
            used,
        })
    }

    /// The arguments of the script's `_call`.
    fn describe(&mut self, work: &Work) -> Result<Value> {
        let collective = work.collective;
        let op = collective.op;
        let fact = match op {
            Op::ReduceScatter if self.backend == TorchBackend::Gloo => Some(EMULATED),
            Op::AllReduce | Op::Reduce | Op::Broadcast if !collective.in_place => {
                Some(IN_PLACE_ONLY)
            }
            _ => None,
        };
        if let Some(fact) = fact {
            self.used.entry(fact.into()).or_default().insert(op.to_string());
        }
        let (mut input, mut output, mut splits) = (work.input, work.output, None);
        if op == Op::AllToAll {
            let [sent, _, received, _] = work.counts_and_starts();
            input.bytes = sent.iter().sum::<u64>() * collective.dtype.bytes();
            output.bytes = received.iter().sum::<u64>() * collective.dtype.bytes();
            splits = (collective.splits != crate::model::Splits::Even).then_some([sent, received]);
        }
        let dtype = if op == Op::Barrier {
            Some("uint8")
        } else {
            unsupported::dtype_name(collective.dtype)
        };
        Ok(json!({
            "op": op,
            "dtype": dtype.ok_or_else(|| lacks(&collective.dtype.to_string()))?,
            "redop": collective.redop.map(unsupported::redop_name),
            "root": collective.root,
            "source": [input.offset, input.bytes],
            "target": [output.offset, output.bytes],
            "splits": splits,
        }))
    }
}

impl Device for TorchRank {
    fn set_timeout(&mut self, timeout: Duration) {
        self.python.timeout = Some(timeout);
    }

    /// gloo may take as much again for a reduction's partial results.
    fn free_bytes(&mut self) -> Result<u64> {
        match self.python.ask::<Option<u64>>("free_bytes", json!({}))? {
            Some(free) => Ok(free / 10 * 9 / u64::from(self.info.crowding)),
            None => Ok(host::usable_bytes()? / u64::from(self.info.on_node) / 2),
        }
    }

    fn free_device_bytes(&mut self) -> Option<u64> {
        self.python.free_device_bytes()
    }

    fn alloc(&mut self, bytes: u64) -> Result<()> {
        self.python.ask("alloc", json!({ "size": bytes }))
    }

    fn write(&mut self, region: Region, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        self.chunk.resize(region.bytes as usize, 0);
        fill(&mut self.chunk);
        self.staging.write_all_at(&self.chunk, 0).map_err(staging_error)?;
        self.python.ask("write", json!({ "offset": region.offset, "size": region.bytes }))
    }

    fn read(&mut self, region: Region, inspect: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.python.ask::<()>("read", json!({ "offset": region.offset, "size": region.bytes }))?;
        self.chunk.resize(region.bytes as usize, 0);
        self.staging.read_exact_at(&mut self.chunk, 0).map_err(staging_error)?;
        inspect(&self.chunk);
        Ok(())
    }

    fn prepare(&mut self, pass: &Pass) -> Result<Slot> {
        let Pass::Sequential(works) = pass else { return Err(lacks("such submission")) };
        let works = works.iter().map(|work| self.describe(work)).collect::<Result<Vec<_>>>()?;
        self.python.ask::<()>("prepare", json!({ "works": works }))?;
        self.slots += 1;
        Ok(self.slots - 1)
    }

    fn enqueue(&mut self, slot: Slot) -> Result<()> {
        match self.queued.last_mut() {
            Some((last, passes)) if *last == slot => *passes += 1,
            _ => self.queued.push((slot, 1)),
        }
        Ok(())
    }

    fn forget(&mut self) -> Result<()> {
        self.slots = 0;
        self.python.ask("forget", json!({}))
    }

    fn align(&mut self) -> Result<()> {
        self.align = true;
        Ok(())
    }

    /// The ranks are aligned again in Python, since a round trip has passed since any earlier time.
    fn mark(&mut self, _mark: Mark) -> Result<Instant> {
        self.align().map(|()| Instant::now())
    }

    fn wait(&mut self) -> Result<()> {
        let (passes, align) = (std::mem::take(&mut self.queued), std::mem::take(&mut self.align));
        if align || !passes.is_empty() {
            self.timing = self.python.ask("run", json!({ "passes": passes, "align": align }))?;
        }
        Ok(())
    }

    fn elapsed_us(&mut self) -> Result<f64> {
        Ok(self.timing[0])
    }

    fn host_us(&self) -> Option<f64> {
        Some(self.timing[1])
    }

    fn profiler(&mut self, _folder: &Path) -> Result<&mut dyn Profiler> {
        Ok(self)
    }

    fn used(&mut self) -> Result<Used> {
        Ok(self.used.clone())
    }

    fn release(mut self: Box<Self>) -> Result<()> {
        self.python.ask::<()>("close", json!({}))?;
        self.python.finish()
    }
}

impl Profiler for TorchRank {
    fn start(&mut self) -> Result<()> {
        self.python.ask("start_profile", json!({}))
    }

    fn stop(&mut self) -> Result<Option<RawProfile>> {
        self.sessions.push(self.python.ask("stop_profile", json!({}))?);
        Ok(None)
    }

    fn collect(&mut self) -> Profile {
        self.sessions.drain(..).map(Ok).collect()
    }
}
