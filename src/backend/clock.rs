//! The two marks of a back end whose calls return when they are done, on the host's clock.

use std::time::Instant;

use super::Mark;

pub struct HostClock([Instant; 2]);

impl HostClock {
    pub fn new() -> Self {
        Self([Instant::now(); 2])
    }

    #[inline]
    pub fn mark(&mut self, mark: Mark) -> Instant {
        self.0[mark as usize] = Instant::now();
        self.0[mark as usize]
    }

    /// Does the work without counting its time.
    pub fn paused<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let counted = self.0[Mark::Start as usize].elapsed();
        let result = work();
        self.0[Mark::Start as usize] = Instant::now() - counted;
        result
    }

    pub fn elapsed_us(&self) -> f64 {
        let [start, stop] = self.0;
        (stop - start).as_nanos() as f64 / 1e3
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_pause_is_not_counted_and_the_time_around_it_is() {
        let (mut clock, nap) = (HostClock::new(), || std::thread::sleep(Duration::from_millis(1)));
        let start = clock.mark(Mark::Start);
        nap();
        clock.paused(nap);
        nap();
        let whole_us = (clock.mark(Mark::Stop) - start).as_secs_f64() * 1e6;
        assert!((2000.0..=whole_us - 1000.0).contains(&clock.elapsed_us()));
    }
}
