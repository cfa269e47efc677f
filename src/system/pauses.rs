//! Finds the times at which this process did not run: it was stopped, frozen or suspended.
//!
//! A thread that waits for another process cannot tell that from being stopped itself. So a second
//! thread wakes at short intervals, and notes when it wakes late without having waited for a CPU.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(5);
/// Reading the kernel's counters takes microseconds, so they are not read more often.
const SHORTEST_LAP: Duration = Duration::from_micros(200);

/// A stretch of one thread's time.
#[derive(Clone, Copy)]
pub struct Lap {
    start: Instant,
    end: Instant,
    /// The part in which it was ready to run, but had no CPU.
    pub cpu_wait: Duration,
    /// The part in which it neither ran nor was ready to: it slept, or was stopped.
    off: Duration,
}

/// Cuts the time of the thread that made it into laps.
pub struct LapTimer {
    /// Without it, a thread seems never to run or to wait for a CPU.
    schedstat: Option<File>,
    at: Instant,
    /// The time that the thread has run, and has waited for a CPU.
    counters: [Duration; 2],
}

impl LapTimer {
    pub fn start() -> Self {
        let schedstat = File::open("/proc/thread-self/schedstat").ok();
        let mut timer = Self { schedstat, at: Instant::now(), counters: Default::default() };
        timer.lap();
        timer
    }

    fn read_counters(&self) -> Option<[Duration; 2]> {
        let mut bytes = [0; 80];
        let length = self.schedstat.as_ref()?.read_at(&mut bytes, 0).ok()?;
        let mut words = str::from_utf8(&bytes[..length]).ok()?.split(' ');
        let mut next = || words.next()?.parse().ok().map(Duration::from_nanos);
        Some([next()?, next()?])
    }

    pub fn lap(&mut self) -> Lap {
        let counters = self.read_counters().unwrap_or(self.counters);
        let (start, end) = (self.at, Instant::now());
        let [ran, cpu_wait] = [0, 1].map(|at| counters[at].saturating_sub(self.counters[at]));
        (self.at, self.counters) = (end, counters);
        Lap { start, end, cpu_wait, off: (end - start).saturating_sub(ran + cpu_wait) }
    }

    /// A lap, unless the last one has only just ended.
    pub fn lap_if_due(&mut self, now: Instant) -> Option<Lap> {
        (now - self.at >= SHORTEST_LAP).then(|| self.lap())
    }
}

/// Its thread ends when it is dropped.
pub struct PauseWatch {
    ask: Sender<()>,
    answers: Receiver<Vec<Lap>>,
    /// The watching thread's late laps that have not been given out.
    late: Vec<Lap>,
}

impl PauseWatch {
    pub fn start() -> io::Result<Self> {
        let ((ask, questions), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            let (mut timer, mut late) = (LapTimer::start(), Vec::new());
            loop {
                let question = questions.recv_timeout(INTERVAL);
                late.extend(Some(timer.lap()).filter(|lap| lap.off > 2 * INTERVAL));
                match question {
                    Ok(()) => drop(answer.send(std::mem::take(&mut late))),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        })?;
        Ok(Self { ask, answers, late: Vec::new() })
    }

    /// For how long the process was paused in each of the caller's laps since the last call.
    pub fn paused_in(&mut self, laps: &[Lap]) -> Vec<Duration> {
        // After a pause the caller may run first, so the thread is woken and waited for.
        self.late.extend(
            self.ask.send(()).ok().and_then(|()| self.answers.recv().ok()).into_iter().flatten(),
        );
        assign(&mut self.late, laps)
    }
}

/// Gives each pause to the lap that has most of it, and keeps those that lie mostly after all laps.
/// A lap gets no more than its own thread was off, since only the watcher's CPU may have stalled.
fn assign(late: &mut Vec<Lap>, laps: &[Lap]) -> Vec<Duration> {
    let mut paused = vec![Duration::ZERO; laps.len()];
    let Some(last) = laps.last() else { return paused };
    late.retain(|pause| {
        let share = |lap: &Lap| (lap.end.min(pause.end) - lap.start.max(pause.start)).min(lap.off);
        let (share, at) = laps.iter().map(share).zip(0..).max().unwrap_or_default();
        let is_later = pause.end - last.end.max(pause.start) > share;
        if !is_later {
            paused[at] += share.min(pause.off);
        }
        is_later
    });
    paused
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_goes_to_one_lap_and_only_if_that_thread_was_off_too() {
        let (zero, ms) = (Instant::now(), Duration::from_millis);
        let lap = |start, end, off| Lap {
            start: zero + ms(start),
            end: zero + ms(end),
            cpu_wait: Duration::ZERO,
            off: ms(off),
        };
        // Idle, stopped, then spinning while the watcher alone is late.
        let laps = [lap(0, 30, 30), lap(30, 232, 200), lap(232, 400, 0)];
        let mut late = vec![lap(5, 240, 204), lap(250, 350, 100), lap(398, 600, 202)];
        assert_eq!(assign(&mut late, &laps), [ms(0), ms(200), ms(0)]);
        assert_eq!(assign(&mut late, &[lap(400, 601, 201)]), [ms(200)]);
        assert!(late.is_empty());
    }
}
