//! A soak's stalls against time, and each case's time against time with its histogram.

use super::findings::SoakFindings;
use super::words;
use crate::model::units::rough_time;
use crate::model::{SoakWindow, SoakedCase, text};
use crate::report::pictures::caption;
use crate::report::plot::{self, Axis, Chart, ChartMark, PlotLine, Unit, Value};
use crate::store::Manifest;

/// The kinds of stall that get a colour each. The rest share one.
const MOST_KINDS: usize = 7;

/// The axis of the time since the start, its heading, and the seconds in its unit.
fn since_start(elapsed_s: f64) -> (Axis, &'static str, f64) {
    let (heading, unit_s) = match elapsed_s {
        ..180.0 => ("Seconds since the start", 1.0),
        ..10_800.0 => ("Minutes since the start", 60.0),
        _ => ("Hours since the start", 3600.0),
    };
    // A soak ends a little after its time, which should not add a tick.
    (Axis::linear([].iter(), [0.0, 0.99 * elapsed_s / unit_s], Unit::Plain), heading, unit_s)
}

fn value(value: f64, hover: String) -> Value {
    Value { value, interval: None, hover }
}

/// Its title and SVG.
pub fn stalls(soak: &SoakFindings, manifest: &Manifest) -> (String, String) {
    let (record, mut labels) = (&soak.record, Vec::new());
    let (x, x_heading, unit_s) = since_start(record.elapsed_s);
    let points = record.longest_stalls.iter().map(|stall| {
        let why = soak.blame(&stall.blame);
        let is_known = labels.contains(&why);
        let kind = if is_known || labels.len() < MOST_KINDS { &why } else { "others" };
        let label = labels.iter().position(|it| it == kind).unwrap_or_else(|| {
            labels.push(kind.to_owned());
            labels.len() - 1
        });
        let hover =
            [words::clock(stall.at_s), rough_time(stall.lost_us), why, soak.name(stall.case_id)];
        let point = (stall.at_s / unit_s, Some(value(stall.lost_us, plot::hover(hover))));
        PlotLine { label, points: vec![point] }
    });
    let lines = Vec::from_iter(points);
    let y = Axis::logarithmic(plot::values(&lines), Unit::Microseconds);
    let shown = format!("the longest {} of {}", lines.len(), record.stalls());
    let chart = Chart { heading: "Time lost", x_heading, x, y, lines, marks: Vec::new() };
    let title = format!("{}: stalls", soak.title);
    let svg = plot::lines(&caption(&title, manifest, [&*shown]), &labels, &[chart]);
    (title, svg)
}

/// Its title and SVG.
pub fn case(soak: &SoakFindings, case: &SoakedCase, manifest: &Manifest) -> (String, String) {
    let (x, x_heading, unit_s) = since_start(soak.record.elapsed_s);
    let line = |label, us: fn(&SoakWindow) -> f64| {
        let points = case.windows.iter().map(|window| {
            let hover = plot::hover([
                words::clock(window.at_s),
                format!("median {}", rough_time(window.median_us)),
                format!("slowest {}", rough_time(window.max_us)),
                text::count(window.samples, "sample"),
            ]);
            (window.at_s / unit_s, Some(value(us(window), hover)))
        });
        PlotLine { label, points: points.collect() }
    };
    let lines = vec![line(0, |window| window.median_us), line(1, |window| window.max_us)];
    let wrong = soak.record.first_wrong_calls.iter().filter(|call| call.case_id == case.case_id);
    let marks =
        wrong.map(|it| ChartMark::Failure { x: it.at_s / unit_s, hover: it.reason.clone() });
    let (y, marks) = (Axis::logarithmic(plot::values(&lines), Unit::Microseconds), marks.collect());
    let over_time = Chart { heading: "Time", x_heading, x, y, lines, marks };

    let labels = ["median", "slowest", "samples of at least that time"].map(String::from);
    let keys = (case.wrong_calls > 0).then_some("a cross marks a wrong call");
    let title = soak.name(case.case_id);
    let svg = plot::lines(&caption(&title, manifest, keys), &labels, &[over_time, tail(case)]);
    (title, svg)
}

/// The histogram, summed from the right so that a single slow call shows as well as the bulk.
fn tail(case: &SoakedCase) -> Chart {
    let mut left: u64 = case.histogram.iter().map(|(_, samples)| samples).sum();
    let points = case.histogram.iter().map(|&(from_us, samples)| {
        let hover = format!("{} of at least {}", text::count(left, "sample"), rough_time(from_us));
        let point = (from_us, Some(value(left as f64, hover)));
        left -= samples;
        point
    });
    let lines = vec![PlotLine { label: 2, points: points.collect() }];
    let times = Vec::from_iter(case.histogram.iter().map(|&(us, _)| value(us, String::new())));
    let x = Axis::logarithmic(times.iter(), Unit::Microseconds);
    let y = Axis::logarithmic(plot::values(&lines), Unit::Plain);
    Chart { heading: "Cumulative histogram", x_heading: "Time", x, y, lines, marks: Vec::new() }
}
