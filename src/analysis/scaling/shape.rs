//! Sorts a run's cases into families that differ only in their ranks, and each family into shapes.

use std::collections::BTreeMap;

use crate::analysis::diff::Measured;
use crate::analysis::stats;
use crate::model::{CaseKey, Splits, Status};

/// One op with all its settings, on groups of several shapes.
pub struct OpFamily {
    /// By rising device count. Never empty.
    pub shapes: Vec<GroupShape>,
}

/// The groups of one device count, tier and placement: one series, or that of each node or pair.
pub struct GroupShape {
    /// With no size and no `group`.
    pub key: CaseKey,
    /// How many nodes or pairs it stands for.
    pub groups: usize,
    /// By rising size. Never empty.
    pub points: Vec<ShapePoint>,
}

/// One size, over all groups and replicates of a shape.
#[derive(Clone, Copy)]
pub struct ShapePoint {
    pub message_bytes: u64,
    /// 0 for a barrier.
    pub total_bytes: u64,
    /// Of the median group.
    pub median_us: f64,
    /// Of the slowest group.
    pub worst_median_us: f64,
    /// The fastest and the slowest replicate of any group.
    pub range_us: [f64; 2],
    /// Of the group that has the fewest.
    pub replicates: usize,
}

impl OpFamily {
    /// Only those with several shapes. One rank communicates with nobody, and is left out.
    pub fn all(cases: &[Measured]) -> Vec<Self> {
        let mut sizes_of = BTreeMap::<CaseKey, BTreeMap<u64, Vec<&Measured>>>::new();
        for case in cases.iter().filter(|case| is_comparable(case)) {
            let sizes = sizes_of.entry(CaseKey { group: None, ..case.key.series() }).or_default();
            sizes.entry(case.key.message_bytes).or_default().push(case);
        }
        let mut families = BTreeMap::<CaseKey, Vec<GroupShape>>::new();
        for (key, sizes) in sizes_of {
            let groups = sizes.values().map(Vec::len).max().unwrap_or(1);
            let points = sizes.values().map(|cases| ShapePoint::of(cases)).collect();
            let shapes = families.entry(without_ranks(&key)).or_default();
            shapes.push(GroupShape { key, groups, points });
        }
        families.into_values().filter(|all| all.len() > 1).map(|shapes| Self { shapes }).collect()
    }
}

fn is_comparable(case: &Measured) -> bool {
    let key = &case.key;
    matches!(case.status, Status::Ok | Status::Pending)
        && case.median_us.is_some_and(|us| us > 0.0)
        && key.num_devices > 1
        && key.op.collective().is_some()
        // How uneven splits load the busiest rank depends on the device count.
        && key.splits == Splits::Even
}

fn without_ranks(key: &CaseKey) -> CaseKey {
    let CaseKey { num_devices, rank_stride, rank_list, topology_tier, placement, .. } =
        CaseKey::default();
    CaseKey { num_devices, rank_stride, rank_list, topology_tier, placement, ..key.clone() }
}

impl ShapePoint {
    fn of(cases: &[&Measured]) -> Self {
        let medians = || cases.iter().filter_map(|case| case.median_us);
        let times = || cases.iter().flat_map(|case| &case.times_us).map(|&(_, us)| us);
        Self {
            message_bytes: cases[0].key.message_bytes,
            total_bytes: cases[0].key.total_bytes().unwrap_or(0),
            median_us: stats::median(medians()).unwrap_or_default(),
            worst_median_us: medians().fold(0.0, f64::max),
            range_us: [times().fold(f64::INFINITY, f64::min), times().fold(0.0, f64::max)],
            replicates: cases.iter().map(|case| case.times_us.len()).min().unwrap_or(0),
        }
    }
}

impl GroupShape {
    pub fn ranks(&self) -> f64 {
        self.key.num_devices.into()
    }

    /// `None` for a barrier.
    pub fn busbw_gb_per_s(&self, point: &ShapePoint, us: f64) -> Option<f64> {
        CaseKey { message_bytes: point.message_bytes, ..self.key.clone() }.busbw_gb_per_s(us)
    }

    /// The longest that a call of this total size can be expected to take. Below the measured sizes
    /// that is the smallest one's time, and above them the time grows as the size does.
    pub(super) fn longest_us(&self, total_bytes: f64) -> f64 {
        let at = self.points.partition_point(|point| (point.total_bytes as f64) < total_bytes);
        let place = |point: &ShapePoint| (point.total_bytes as f64, point.range_us[1]);
        let below = at.checked_sub(1).map(|below| place(&self.points[below]));
        match (below, self.points.get(at).map(place)) {
            (Some((from, from_us)), Some((to, to_us))) => {
                from_us + (to_us - from_us) * (total_bytes - from) / (to - from)
            }
            (Some((from, from_us)), None) => from_us * total_bytes / from,
            (None, _) => self.points[0].range_us[1],
        }
    }

    /// The measured point whose `size` is nearest to `bytes`, as a ratio.
    pub fn nearest(&self, bytes: u64, size: fn(&ShapePoint) -> u64) -> &ShapePoint {
        let distance = |point| (size(point).max(1) as f64 / bytes.max(1) as f64).ln().abs();
        let nearest = self.points.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.expect("a shape has a point")
    }
}
