//! The second stream of an NPU, on which aclnn multiplies matrices.

use std::rc::Rc;
use std::time::Duration;

use super::acl::{AclContext, Event, NpuMemory, Stream};
use super::aclnn::{AclnnProduct, Operators};
use crate::backend::{Result, SecondStream};
use crate::workload::Matmul;

pub struct AclnnStream {
    /// Not those of the first stream, whose workspace may be in use.
    operators: Operators,
    events: [Event; 2],
    stream: Stream,
    arena: NpuMemory,
}

impl AclnnStream {
    pub fn new(context: &Rc<AclContext>, arena: &NpuMemory) -> Result<Self> {
        let (stream, events) =
            (Stream::new(context)?, [Event::new(context)?, Event::new(context)?]);
        Ok(Self { operators: Operators::load(context)?, events, stream, arena: arena.clone() })
    }
}

impl SecondStream for AclnnStream {
    fn start(&mut self, product: &Matmul, count: u32) -> Result<()> {
        let (product, [start, stop]) = (AclnnProduct::new(product, &self.arena)?, &self.events);
        start.record(&self.stream)?;
        (0..count).try_for_each(|_| self.operators.enqueue(&product, &self.stream))?;
        stop.record(&self.stream)
    }

    fn is_busy(&mut self) -> Result<bool> {
        self.events[1].is_pending()
    }

    fn wait(&mut self, timeout: Duration) -> Result<f64> {
        self.stream.wait(timeout)?;
        self.events[1].us_since(&self.events[0])
    }
}
