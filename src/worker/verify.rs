//! Fills a workload's buffers, and checks what a pass has made of them.

use std::time::{Duration, Instant};

use super::channel::Channel;
use crate::backend::{CHUNK_BYTES, Device, Result, Slot};
use crate::model::Projection;
use crate::plan::limits;
use crate::workload::{
    Matmul, Mismatch, Operand, OverlappedProduct, POISON, Patterns, Region, Sign, Work,
};

/// A device's arena, reached a chunk at a time so that the coordinator sees progress.
pub struct Arena<'a> {
    pub device: &'a mut dyn Device,
    pub channel: &'a mut Channel,
}

/// The first wrong element, if there is one.
type Finding = Result<Option<String>>;

impl Arena<'_> {
    /// `fill` is told each chunk's offset in the arena.
    fn write(&mut self, region: Region, fill: impl Fn(u64, &mut [u8])) -> Result<()> {
        for chunk in region.chunks(CHUNK_BYTES) {
            self.device.write(chunk, &mut |bytes| fill(chunk.offset, bytes))?;
            self.channel.progress();
        }
        Ok(())
    }

    /// `inspect` is told each chunk's offset in the arena. Stops at its first finding.
    fn find<T>(
        &mut self,
        region: Region,
        inspect: impl Fn(u64, &[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        for chunk in region.chunks(CHUNK_BYTES) {
            self.device.read(chunk, &mut |bytes| found = inspect(chunk.offset, bytes))?;
            self.channel.progress();
            if found.is_some() {
                break;
            }
        }
        Ok(found)
    }

    pub fn set(&mut self, region: Region, byte: u8) -> Result<()> {
        self.write(region, |_, bytes| bytes.fill(byte))
    }

    pub fn fill_collectives(
        &mut self,
        works: &[Work],
        patterns: &Patterns,
        salt: u64,
    ) -> Result<()> {
        for (work, salt) in works.iter().zip(salts(salt)) {
            for piece in work.before() {
                self.write(piece.region, |at, bytes| patterns.fill(&piece, salt, at, bytes))?;
            }
        }
        Ok(())
    }

    pub fn check_collectives(&mut self, works: &[Work], patterns: &Patterns, salt: u64) -> Finding {
        for (place, (work, salt)) in works.iter().zip(salts(salt)).enumerate() {
            for piece in work.after() {
                let found =
                    self.find(piece.region, |at, bytes| patterns.check(&piece, salt, at, bytes))?;
                let Some(Mismatch { offset, expected, seen, untouched }) = found else { continue };
                let index = (offset - work.output.offset) / work.collective.dtype.bytes();
                let buffer = if works.len() > 1 { format!("buffer {place}, ") } else { "".into() };
                let remark = if untouched { " (never written)" } else { "" };
                // A flipped bit of an exponent would otherwise print dozens of digits.
                let is_plain = seen == 0.0 || (1e-4..1e20).contains(&seen.abs());
                let seen = if is_plain { seen.to_string() } else { format!("{seen:.3e}") };
                return Ok(Some(format!(
                    "{buffer}index {index}: expected {expected}, seen {seen}{remark}"
                )));
            }
        }
        Ok(None)
    }

    /// A barrier has no output. It is right if it holds every rank until a late one has entered.
    pub fn check_barrier(&mut self, slot: Slot, rank: u32, late_rank: u32) -> Finding {
        const DELAY: Duration = Duration::from_millis(5);
        // The late rank's delay starts after every rank has read its clock, so a right barrier
        // cannot fail this, however the ranks are scheduled.
        let start = Instant::now();
        self.device.align()?;
        self.device.wait()?;
        if rank == late_rank {
            std::thread::sleep(DELAY);
        }
        self.run(slot)?;
        let is_early = start.elapsed() < DELAY.mul_f64(0.9);
        Ok(is_early.then(|| {
            format!("the barrier, which ended before rank {late_rank} of the group had entered")
        }))
    }

    pub fn fill_projection(&mut self, projection: &Projection) -> Result<()> {
        let products = projection.products();
        self.fill_operand(projection, Operand::Input, products[0].input)?;
        for (product, layer) in products.iter().zip(0..) {
            self.fill_operand(projection, Operand::Weights(layer, Sign::Seeded), product.weights)?;
        }
        let mut all = products.into_iter().chain(projection.other_products());
        all.try_for_each(|product| self.set(product.output, POISON))
    }

    /// Compares every layer with the `other` formulation and the reference. Then shows that `own`
    /// reads the weights as they are now, which a graph with a copy of its own would not.
    pub fn check_projection(&mut self, projection: &Projection, own: Slot, other: Slot) -> Finding {
        self.run(other)?;
        let pairs =
            Vec::from_iter(projection.products().into_iter().zip(projection.other_products()));
        for (&pair, layer) in pairs.iter().zip(0..) {
            if let Some(wrong) = self.check_layer(projection, layer, Sign::Seeded, pair)? {
                return Ok(Some(wrong));
            }
        }
        let Matmul { weights, output, .. } = pairs[0].0;
        self.fill_operand(projection, Operand::Weights(0, Sign::Negated), weights)?;
        self.set(output, POISON)?;
        self.run(own)?;
        let verdict = self.check_layer(projection, 0, Sign::Negated, pairs[0])?;
        self.fill_operand(projection, Operand::Weights(0, Sign::Seeded), weights)?;
        Ok(verdict)
    }

    pub fn fill_overlapped(&mut self, overlapped: &OverlappedProduct) -> Result<()> {
        let OverlappedProduct { projection, product, other } = overlapped;
        self.fill_operand(projection, Operand::Input, product.input)?;
        self.fill_operand(projection, Operand::Weights(0, Sign::Seeded), product.weights)?;
        [product, other].into_iter().try_for_each(|it| self.set(it.output, POISON))
    }

    /// Checks the product that ran beside the last call, as a projection's layer is checked.
    pub fn check_overlapped(
        &mut self,
        overlapped: &OverlappedProduct,
        timeout: Duration,
    ) -> Finding {
        let &OverlappedProduct { projection, product, other } = overlapped;
        let stream = self.device.second_stream()?;
        stream.start(&other, 1)?;
        stream.wait(timeout)?;
        let wrong = self.check_layer(&projection, 0, Sign::Seeded, (product, other))?;
        Ok(wrong.map(|element| format!("the overlapped matmul, {element}")))
    }

    fn run(&mut self, slot: Slot) -> Result<()> {
        self.device.enqueue(slot)?;
        self.device.wait()
    }

    fn fill_operand(
        &mut self,
        projection: &Projection,
        operand: Operand,
        region: Region,
    ) -> Result<()> {
        self.write(region, |at, bytes| projection.fill(operand, at - region.offset, bytes))
    }

    fn check_layer(
        &mut self,
        projection: &Projection,
        layer: u32,
        sign: Sign,
        (own, other): (Matmul, Matmul),
    ) -> Finding {
        let mut theirs = Vec::new();
        for (chunk, their_chunk) in
            own.output.chunks(CHUNK_BYTES).zip(other.output.chunks(CHUNK_BYTES))
        {
            self.device.read(their_chunk, &mut |bytes| bytes.clone_into(&mut theirs))?;
            let wrong = self.find(chunk, |at, bytes| {
                projection.check(layer, sign, at - own.output.offset, bytes, &theirs)
            })?;
            if wrong.is_some() {
                return Ok(wrong);
            }
        }
        Ok(None)
    }
}

/// One for each buffer of a fill, so that a result in the wrong buffer shows.
fn salts(fill: u64) -> impl Iterator<Item = u64> {
    fill * u64::from(limits::WIDTH)..
}
