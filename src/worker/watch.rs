//! Reads a rank's sensors on a thread of their own, so that the rank can keep its device busy
//! meanwhile, and need not wait for a driver that does not answer. The thread sleeps between requests.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::backend::RankInfo;
use crate::backend::telemetry::{SensorRecord, Watched};
use crate::model::DeviceState;

/// A thread that takes longer over one request is not asked again.
const MOST_WAIT: Duration = Duration::from_secs(5);

enum Order {
    /// After this time.
    ReadGauges(Duration),
    /// Adds the last gauges if they were read under load, and reads the rest.
    Complete { under_load: bool },
}

enum Answer {
    GaugesRead,
    States(Vec<DeviceState>),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Gauging {
    #[default]
    Not,
    Started,
    Done,
}

#[derive(Default)]
pub struct Watcher {
    /// `None` if this rank reads nothing.
    thread: Option<(Sender<Order>, Receiver<Answer>)>,
    gauging: Gauging,
    states: Vec<DeviceState>,
}

impl Watcher {
    /// Returns once the counters have their first values.
    pub fn start(watched: Watched, rank_info: RankInfo, timeout: Duration) -> Self {
        let mut watcher = Self::default();
        if watched != Watched::default() {
            let ((orders, ordered), (answer, answers)) = (mpsc::channel(), mpsc::channel());
            let open = move || watched.open(rank_info.device, rank_info.crowding);
            let thread = std::thread::Builder::new().spawn(move || serve(open(), ordered, answer));
            watcher.thread = thread.is_ok().then_some((orders, answers));
            watcher.wait(timeout);
        }
        watcher
    }

    pub fn has_sensors(&self) -> bool {
        self.thread.is_some()
    }

    /// Has the gauges read after the `lead`, unless that is asked already.
    pub fn load_begins(&mut self, lead: Duration) {
        if let (Some((orders, _)), Gauging::Not) = (&self.thread, self.gauging)
            && orders.send(Order::ReadGauges(lead)).is_ok()
        {
            self.gauging = Gauging::Started;
        }
    }

    /// Whether the gauges need no more load.
    pub fn load_ends(&mut self) -> bool {
        if self.thread.as_ref().is_some_and(|(_, answers)| answers.try_recv().is_ok()) {
            self.gauging = Gauging::Done;
        }
        self.gauging != Gauging::Started
    }

    /// Ends a reading, and returns all that the launch has shown so far.
    pub fn complete(&mut self, timeout: Duration) -> Vec<DeviceState> {
        let under_load = std::mem::take(&mut self.gauging) == Gauging::Done;
        if let Some((orders, _)) = &self.thread {
            // A thread that has ended shows in the wait.
            let _ = orders.send(Order::Complete { under_load });
            self.wait(timeout);
        }
        self.states.clone()
    }

    /// At most two answers are due, and the request must end well within its `timeout`.
    fn wait(&mut self, timeout: Duration) {
        while let Some((_, answers)) = &self.thread {
            match answers.recv_timeout(MOST_WAIT.min(timeout / 4)) {
                Ok(Answer::GaugesRead) => {}
                Ok(Answer::States(states)) => return self.states = states,
                Err(error) => {
                    if error == mpsc::RecvTimeoutError::Timeout {
                        eprintln!(
                            "the device's state is no longer read: its driver does not answer"
                        );
                    }
                    self.thread = None;
                }
            }
        }
    }
}

/// Ends at once if there is nothing to read.
fn serve(mut records: Vec<SensorRecord>, orders: Receiver<Order>, answers: Sender<Answer>) {
    let (mut gauges, mut answer) = (Vec::new(), Answer::States(Vec::new()));
    while !records.is_empty() && answers.send(answer).is_ok() {
        answer = match orders.recv() {
            Ok(Order::ReadGauges(lead)) => {
                std::thread::sleep(lead);
                gauges = records.iter().map(SensorRecord::read_gauges).collect();
                Answer::GaugesRead
            }
            Ok(Order::Complete { under_load }) => {
                let read = records.iter_mut().zip(gauges.drain(..));
                read.filter(|_| under_load).for_each(|(record, gauges)| record.add(gauges));
                Answer::States(records.iter_mut().filter_map(SensorRecord::complete).collect())
            }
            Err(_) => return,
        };
    }
}
