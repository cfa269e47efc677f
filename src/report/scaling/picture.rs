//! One op against the device count: its time at a small size, and its bus bandwidth at a large one.

use crate::analysis::scaling::{GroupShape, OpFamily, ShapePoint, SlowShape};
use crate::model::units::{exact_size, rough_time, three_digits};
use crate::model::{CaseKey, text};
use crate::report::naming::{self, Naming};
use crate::report::panel::grouped;
use crate::report::pictures;
use crate::report::plot::{self, Axis, Chart, ChartMark, MOST_LINES, PlotLine, Unit, Value};
use crate::report::table::cell;
use crate::store::Manifest;

/// Sizes that are rounded to be split among the ranks differ by less than this factor.
const SAME_SIZE: f64 = 1.25;

/// A size at which the shapes of a family are drawn.
struct SharedSize {
    bytes: u64,
    of: fn(&ShapePoint) -> u64,
    /// "a message" or "a total".
    noun: &'static str,
}

impl SharedSize {
    /// The median of one end of the curves, as a message size unless more shapes have it as a total.
    fn at(family: &OpFamily, end: fn(&[ShapePoint]) -> Option<&ShapePoint>) -> Self {
        let [message, total] = [
            ("a message", (|it| it.message_bytes) as fn(&ShapePoint) -> u64),
            ("a total", |it| it.total_bytes),
        ]
        .map(|(noun, of)| {
            let ends = family.shapes.iter().filter_map(|shape| end(&shape.points));
            let mut sizes = Vec::from_iter(ends.map(of));
            sizes.sort_unstable();
            Self { bytes: sizes[(sizes.len() - 1) / 2], of, noun }
        });
        let shapes = |size: &Self| family.shapes.iter().filter_map(|it| size.point_of(it)).count();
        if shapes(&total) > shapes(&message) { total } else { message }
    }

    fn point_of<'a>(&self, shape: &'a GroupShape) -> Option<&'a ShapePoint> {
        let point = shape.nearest(self.bytes, self.of);
        let sizes = [(self.of)(point), self.bytes].map(|bytes| bytes as f64);
        (sizes[0].max(sizes[1]) <= SAME_SIZE * sizes[0].min(sizes[1])).then_some(point)
    }

    fn phrase(&self) -> String {
        format!("{} of {}", self.noun, exact_size(self.bytes))
    }
}

pub fn has_several_counts(family: &OpFamily) -> bool {
    family.shapes.iter().any(|shape| shape.key.num_devices != family.shapes[0].key.num_devices)
}

/// Its title and SVG. There is a line for each tier and placement.
pub fn of(family: &OpFamily, slow: &[SlowShape], manifest: &Manifest) -> (String, String) {
    let naming = Naming { tier_names: &manifest.tier_names };
    let line_key = |shape: &GroupShape| CaseKey { num_devices: 2, ..shape.key.clone() };
    let mut lines = grouped(&Vec::from_iter(&family.shapes), line_key);
    let cut = (lines.len() > MOST_LINES).then(|| format!("{MOST_LINES} of {} lines", lines.len()));
    lines.truncate(MOST_LINES);
    let keys = Vec::from_iter(lines.iter().map(|shapes| line_key(shapes[0])));
    let columns = naming::varying(&keys);
    let labels = Vec::from_iter(keys.iter().map(|key| naming.label(key, &columns)));

    let is_own = |it: &&SlowShape| family.shapes.iter().any(|own| std::ptr::eq(own, it.shape));
    let marks = Vec::from_iter(slow.iter().filter(is_own).map(|it| ChartMark::Span {
        from: it.shape.ranks(),
        to: it.shape.ranks(),
        is_bad: true,
        word: "slow",
    }));
    let chart = |heading, unit, size: &SharedSize, value: fn(_, _, &str) -> Option<Value>| {
        let line = |(label, shapes): (usize, &Vec<_>)| {
            let point = |&shape| {
                let point = size.point_of(shape);
                (GroupShape::ranks(shape), point.and_then(|it| value(shape, it, &labels[label])))
            };
            PlotLine { label, points: shapes.iter().map(point).collect() }
        };
        let lines = Vec::from_iter(lines.iter().enumerate().map(line));
        plot::values(&lines).next()?;
        let x = Axis::counts(family.shapes.iter().map(|shape| shape.key.num_devices));
        let y = Axis::logarithmic(plot::values(&lines), unit);
        Some(Chart { heading, x_heading: "Devices", x, y, marks: marks.clone(), lines })
    };
    let [small, large] = [<[_]>::first, <[_]>::last].map(|end| SharedSize::at(family, end));
    let charts = [
        chart("Time at the smallest size", Unit::Microseconds, &small, time),
        chart("Bus bandwidth at the largest size, GB/s", Unit::Plain, &large, bus),
    ];

    let first = &family.shapes[0].key;
    let title = naming.rest(first, &naming::varying(family.shapes.iter().map(|it| &it.key)));
    let sizes = format!("time for {}, bandwidth for {}", small.phrase(), large.phrase());
    let remarks = [first.if_sized(&*sizes), Some("medians with their range"), cut.as_deref()];
    let title = format!("Scaling of {title}");
    let caption = pictures::caption(&title, manifest, remarks.into_iter().flatten());
    (title, plot::lines(&caption, &labels, &Vec::from_iter(charts.into_iter().flatten())))
}

fn time(shape: &GroupShape, point: &ShapePoint, label: &str) -> Option<Value> {
    let busbw = shape.busbw_gb_per_s(point, point.median_us);
    let hover = plot::hover([
        label.to_owned(),
        text::count(shape.key.num_devices, "rank"),
        cell(shape.key.if_sized(point.message_bytes), exact_size),
        rough_time(point.median_us),
        cell(busbw, |busbw| format!("{} GB/s", three_digits(busbw))),
    ]);
    Some(Value { value: point.median_us, interval: Some(point.range_us.into()), hover })
}

fn bus(shape: &GroupShape, point: &ShapePoint, label: &str) -> Option<Value> {
    let [most, least] = point.range_us.map(|us| shape.busbw_gb_per_s(point, us));
    let value = shape.busbw_gb_per_s(point, point.median_us)?;
    Some(Value { value, interval: least.zip(most), ..time(shape, point, label)? })
}
