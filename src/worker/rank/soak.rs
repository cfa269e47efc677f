//! A rank's part of a soak: every call gets new inputs, is timed, and has its whole output checked.

use std::time::{Duration, Instant};

use super::Rank;
use crate::backend::{Fault, Mark, Result, Slot};
use crate::model::{BenchMode, SoakCycle, Task};
use crate::protocol::wire::{SoakBlock, SoakRequest};
use crate::system::cpu;
use crate::system::load::LoadMeter;
use crate::system::pauses::{Lap, LapTimer, PauseWatch};
use crate::worker::verify::Arena;
use crate::workload::Patterns;

/// Lasts from one request to the next, so that no moment of the soak is unwatched.
pub struct Watches {
    pauses: PauseWatch,
    timer: LapTimer,
    load: LoadMeter,
}

impl Watches {
    fn start() -> Result<Self> {
        let pauses = PauseWatch::start()
            .map_err(|error| Fault::Call(format!("cannot start a thread: {error}")))?;
        Ok(Self { pauses, timer: LapTimer::start(), load: LoadMeter::start() })
    }

    /// The pause in each lap. The first is the wait for the request, in which the rank's own thread
    /// slept. There a hypervisor may have held up the watching thread alone, so steal does not count.
    fn paused_us(&mut self, laps: &[Lap]) -> Vec<f32> {
        let mut paused = Vec::from_iter(self.pauses.paused_in(laps).into_iter().map(us));
        let steal_ms = self.load.read().steal_ms.unwrap_or(0.0) * cpu::allowed().len() as f64;
        paused[0] = (paused[0] - 1e3 * steal_ms as f32).max(0.0);
        paused
    }
}

impl Rank<'_> {
    pub(super) fn soak(&mut self, request: SoakRequest) -> Result<SoakBlock> {
        let SoakRequest { workload, sets, cycles, salt, .. } = request;
        let Task::Collectives(collective, _) = workload.task else {
            return Err(Fault::Call("only collectives are soaked".into()));
        };
        let (arrived, rank) = (Instant::now(), self.rank_info.rank);
        let mut watches = self.watches.take().map_or_else(Watches::start, Ok)?;
        // The ranks get a request at different times, and preparing takes long. Neither is a stall.
        self.fill(workload, sets, salt)?;
        self.synchronize()?;
        let slots = self.slots(&workload)?;
        let works = Vec::from_iter(workload.all_sets(sets).works(rank));
        let mut block =
            SoakBlock { cycles: Vec::with_capacity(cycles as usize), wrong: Vec::new() };
        let (mut laps, mut owners) = (vec![watches.timer.lap()], vec![0]);
        let mut began = Instant::now();
        for (index, salt) in (salt..).take(cycles as usize).enumerate() {
            if index > 0 {
                let patterns = Patterns::kept_for(&mut self.patterns, &collective, rank);
                let mut arena = Arena { device: self.device, channel: self.channel };
                arena.fill_collectives(&works, patterns, salt)?;
            }
            let filled = Instant::now();
            let timed = self.timed_call(&request, &slots)?;
            let called = Instant::now();
            let patterns = Patterns::kept_for(&mut self.patterns, &collective, rank);
            let mut arena = Arena { device: self.device, channel: self.channel };
            let wrong = arena.check_collectives(&works, patterns, salt)?;
            let checked = Instant::now();
            let lap = watches.timer.lap_if_due(checked);
            block.cycles.push(SoakCycle {
                shared_us: us(called - filled),
                own_us: us((filled - began) + (checked - called)),
                cpu_wait_us: lap.map_or(0.0, |lap| us(lap.cpu_wait)),
                ended_us: us(checked - arrived),
                ..timed
            });
            block.wrong.extend(wrong.map(|element| (index, element)));
            if let Some(lap) = lap {
                laps.push(lap);
                owners.push(index);
            }
            began = checked;
        }
        for (owner, paused_us) in owners.into_iter().zip(watches.paused_us(&laps)) {
            block.cycles[owner].paused_us += paused_us;
        }
        self.watches = Some(watches);
        Ok(block)
    }

    /// One call on each set of buffers, so that none overwrites an output before it is checked.
    fn timed_call(&mut self, request: &SoakRequest, slots: &[Slot]) -> Result<SoakCycle> {
        if request.gated {
            self.device.gate()?;
        }
        match request.mode {
            BenchMode::Event => self.device.align()?,
            _ => self.synchronize()?,
        }
        let device = &mut *self.device;
        let start = device.mark(Mark::Start)?;
        slots.iter().try_for_each(|&slot| device.enqueue(slot))?;
        let stop = device.mark(Mark::Stop)?;
        device.wait()?;
        Ok(SoakCycle {
            timed_us: device.elapsed_us()? as f32,
            host_us: device.host_us().map_or(us(stop - start), |us| us as f32),
            gated: request.gated && !device.gate_opened_early(),
            ..SoakCycle::default()
        })
    }
}

fn us(time: Duration) -> f32 {
    time.as_secs_f32() * 1e6
}
