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

    pub fn elapsed_us(&self) -> f64 {
        let [start, stop] = self.0;
        (stop - start).as_nanos() as f64 / 1e3
    }
}
