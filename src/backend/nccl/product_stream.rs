//! The second stream of a GPU, on which cuBLAS multiplies matrices.

use std::rc::Rc;
use std::time::Duration;

use super::cublas::{Cublas, Multiplier, Product};
use super::cuda::{CudaContext, Event, Memory, Stream};
use crate::backend::{Result, SecondStream, vendor};
use crate::workload::Matmul;

/// Fields drop in order, so the handle goes before its stream.
pub struct CublasStream {
    multiplier: Multiplier,
    events: [Event; 2],
    stream: Stream,
    arena: Rc<Memory>,
}

impl CublasStream {
    pub fn new(cublas: Cublas, context: &Rc<CudaContext>, arena: &Rc<Memory>) -> Result<Self> {
        let (stream, events) =
            (Stream::new(context)?, [Event::new(context)?, Event::new(context)?]);
        let multiplier = Multiplier::new(cublas, context, &stream)?;
        Ok(Self { multiplier, events, stream, arena: arena.clone() })
    }
}

impl SecondStream for CublasStream {
    fn start(&mut self, product: &Matmul, count: u32) -> Result<()> {
        let (product, [start, stop]) = (Product::new(product, &self.arena)?, &self.events);
        start.record(&self.stream)?;
        (0..count).try_for_each(|_| self.multiplier.enqueue(&product))?;
        stop.record(&self.stream)
    }

    fn is_busy(&mut self) -> Result<bool> {
        self.events[1].is_pending()
    }

    fn wait(&mut self, timeout: Duration) -> Result<f64> {
        vendor::poll(timeout, || self.stream.is_idle())?;
        self.events[1].us_since(&self.events[0])
    }
}
