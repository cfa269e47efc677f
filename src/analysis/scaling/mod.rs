//! Finds groups that are much slower than their parts suggest, and tiers that are slower than the
//! one around them. docs/scaling.md describes the method.

mod shape;
#[cfg(test)]
mod tests;

use serde::Serialize;
pub use shape::{GroupShape, OpFamily, ShapePoint};

use crate::model::{CaseKey, Op, Placement};

/// How many times the longest ordinary time a group must take.
const MARGIN: f64 = 1.5;
/// The same where either side has one replicate, so that its spread is not known.
const MARGIN_WITHOUT_SPREAD: f64 = 2.0;
/// A larger group must also have lost this factor of its parts' bus bandwidth.
const LEAST_LOSS: f64 = 2.0;
/// A slow range that reaches neither end of the curve must span this factor. Narrower ones are
/// where a library changes its protocol at another size for each group.
const LEAST_INNER_SPAN: u64 = 8;
/// The next smaller shapes that a group is compared with.
const MOST_PARTS: usize = 4;

/// How a group's ranks lie on the units that its tier joins: nodes, cards or single devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankSpread {
    pub units: u32,
    pub ranks_in_each: u32,
}

/// What is known of where groups ran.
pub trait GroupSites {
    /// Whether its time is that of links between devices or nodes. Ranks that share a device, or
    /// the CPUs and memory of one node, slow each other as they grow in number.
    fn uses_links(&self, key: &CaseKey) -> bool;

    /// `None` if it is unknown or uneven.
    fn spread(&self, key: &CaseKey) -> Option<RankSpread>;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ScalingKind {
    /// Against smaller groups of the same tier.
    Group,
    /// Against a group that spans the tier around it.
    Tier,
}

/// A shape that is slow at adjacent sizes.
pub struct SlowShape<'a> {
    pub kind: ScalingKind,
    pub shape: &'a GroupShape,
    pub against: &'a GroupShape,
    /// By rising size. Never empty.
    pub points: &'a [ShapePoint],
    /// The longest ordinary time at the last of them.
    pub ordinary_us: f64,
}

#[derive(Default)]
pub struct ScalingVerdict<'a> {
    /// The worst first.
    pub slow: Vec<SlowShape<'a>>,
    /// The series that had parts to be compared with, and those that had a tier around them.
    pub groups_compared: usize,
    pub tiers_compared: usize,
}

impl<'a> ScalingVerdict<'a> {
    pub fn new(families: &'a [OpFamily], sites: &impl GroupSites) -> Self {
        let mut verdict = Self::default();
        for family in families {
            let linked = family.shapes.iter().filter(|shape| sites.uses_links(&shape.key));
            let linked = Vec::from_iter(linked.map(|shape| (shape, sites.spread(&shape.key))));
            for (at, &(shape, spread)) in linked.iter().enumerate() {
                let parts = parts_of(shape, spread, &linked[..at]);
                verdict.groups_compared += usize::from(!parts.is_empty());
                verdict.slow.extend(against_parts(shape, &parts));
                if let Some(outer) = around(shape, linked.iter().map(|&(other, _)| other)) {
                    verdict.tiers_compared += 1;
                    verdict.slow.extend(against_outer(shape, outer));
                }
            }
        }
        verdict.slow.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
        verdict
    }
}

impl SlowShape<'_> {
    pub fn largest(&self) -> &ShapePoint {
        &self.points[self.points.len() - 1]
    }

    /// Its time over the longest ordinary one, at the largest slow size.
    pub fn excess(&self) -> f64 {
        self.largest().median_us / self.ordinary_us
    }
}

/// Groups that tile the machine load its links more than one group does.
fn has_same_load(a: &CaseKey, b: &CaseKey) -> bool {
    let tiling = |key: &CaseKey| {
        Some(key.placement).filter(|it| matches!(it, Placement::Concurrent | Placement::Rails))
    };
    tiling(a) == tiling(b)
}

/// The next smaller shapes that use the same links in the same way, each with its units.
fn parts_of<'a>(
    shape: &GroupShape,
    spread: Option<RankSpread>,
    earlier: &[(&'a GroupShape, Option<RankSpread>)],
) -> Vec<(&'a GroupShape, u32)> {
    let key = &shape.key;
    let parts = earlier.iter().rev().filter_map(|&(part, own)| {
        let (whole, own) = (spread?, own?);
        let is_part = own.units < whole.units
            && own.ranks_in_each == whole.ranks_in_each
            && (part.key.topology_tier, part.key.rank_stride)
                == (key.topology_tier, key.rank_stride)
            && has_same_load(&part.key, key);
        is_part.then_some((part, own.units))
    });
    parts.take(MOST_PARTS).collect()
}

/// The longest time that `shape` has under any usual algorithm, on links as good as the part's.
fn ordinary_us(shape: &GroupShape, (part, units): (&GroupShape, u32), total_bytes: f64) -> f64 {
    let (n, m, units) = (shape.ranks(), part.ranks(), f64::from(units));
    // A ring takes a step for each further rank, and each step moves one rank's share.
    let ring_us = (n - 1.0) / (m - 1.0) * part.longest_us(total_bytes * m / n);
    // The part may send the least possible between its units, and the whole as much as a ring.
    let mut growth = (1.0 - 1.0 / n) / (1.0 - 1.0 / units);
    if shape.key.op == Op::Broadcast || shape.key.op == Op::Reduce {
        // Each level of a tree may pass on the whole message.
        growth = growth.max(n.log2().ceil() / m.log2());
    }
    ring_us.max(growth * part.longest_us(total_bytes))
}

/// The part that allows the most counts, so only the step at which the time rises is named.
fn against_parts<'a>(
    shape: &'a GroupShape,
    parts: &[(&'a GroupShape, u32)],
) -> Option<SlowShape<'a>> {
    slow_range(ScalingKind::Group, shape, |point| {
        let bytes = point.total_bytes as f64;
        let allowed = parts.iter().map(|&part| (part.0, ordinary_us(shape, part, bytes)));
        let (part, us) = allowed.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let bus_factor = |it: &GroupShape| it.key.collective().map_or(1.0, |it| it.bus_factor());
        let at_same_busbw_us = part.longest_us(bytes) * bus_factor(shape) / bus_factor(part);
        (point.range_us[0] >= LEAST_LOSS * at_same_busbw_us).then_some((part, us))
    })
}

/// The smallest shape of an outer tier that has at least as many ranks.
fn around<'a>(
    shape: &GroupShape,
    all: impl Iterator<Item = &'a GroupShape>,
) -> Option<&'a GroupShape> {
    let (key, tier) = (&shape.key, shape.key.topology_tier?);
    let outer = all.filter(|other| {
        other.key.topology_tier.is_some_and(|outer| outer < tier)
            && other.key.num_devices >= key.num_devices
            && has_same_load(&other.key, key)
    });
    outer.min_by_key(|other| (other.key.num_devices, std::cmp::Reverse(other.key.topology_tier)))
}

/// With the same share for each rank, the outer group has at least as much to do. With the same
/// total it could be faster, by using more links.
fn against_outer<'a>(shape: &'a GroupShape, outer: &'a GroupShape) -> Option<SlowShape<'a>> {
    slow_range(ScalingKind::Tier, shape, |point| {
        let bytes = point.total_bytes as f64;
        let same_share_us = outer.longest_us(bytes * outer.ranks() / shape.ranks());
        Some((outer, same_share_us.max(outer.longest_us(bytes))))
    })
}

/// The most adjacent sizes at which even the fastest replicate is well above the time that
/// `ordinary` gives, with the shape that this time comes from.
fn slow_range<'a>(
    kind: ScalingKind,
    shape: &'a GroupShape,
    ordinary: impl Fn(&ShapePoint) -> Option<(&'a GroupShape, f64)>,
) -> Option<SlowShape<'a>> {
    let verdicts = Vec::from_iter(shape.points.iter().map(|point| {
        ordinary(point).filter(|&(other, us)| {
            let others = other.nearest(point.total_bytes, |it| it.total_bytes).replicates;
            let has_spread = point.replicates.min(others) > 1;
            point.range_us[0] >= us * if has_spread { MARGIN } else { MARGIN_WITHOUT_SPREAD }
        })
    }));
    let mut end = 0;
    let ranges = verdicts.chunk_by(|a, b| a.is_some() == b.is_some()).filter_map(|alike| {
        let start = end;
        end += alike.len();
        let ((against, ordinary_us), points) = (alike[alike.len() - 1]?, &shape.points[start..end]);
        let is_wide =
            points[alike.len() - 1].total_bytes / LEAST_INNER_SPAN >= points[0].total_bytes;
        // One time may be an outlier.
        let is_repeated = points.len() > 1 || points[0].replicates > 1;
        ((start == 0 || end == verdicts.len() || is_wide) && is_repeated).then_some(SlowShape {
            kind,
            shape,
            against,
            points,
            ordinary_us,
        })
    });
    ranges.max_by_key(|range| range.points.len())
}
