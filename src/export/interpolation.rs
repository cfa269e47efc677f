//! What the simulator would have answered for a size that its table did not have. Merging sizes
//! off the grid into a table thus shows how well the grid serves.

use serde::Serialize;

use super::table_file::TableRow;
use crate::model::hcom::RowKey;
use crate::model::units::stored;

#[derive(Serialize)]
pub struct Prediction {
    pub table: &'static str,
    pub num_devices: u32,
    pub topology_tier: Option<u32>,
    pub message_bytes: u64,
    pub predicted_us: f64,
    pub measured_us: f64,
    pub error_percent: f64,
}

/// For each new row whose size lies between two old rows. `old` is sorted by key.
pub fn predict<'a>(old: &[TableRow], new: impl Iterator<Item = &'a TableRow>) -> Vec<Prediction> {
    let curves = old.chunk_by(|a, b| a.key.is_same_curve(&b.key));
    let curves = Vec::from_iter(curves.map(|rows| {
        let points = rows.iter().filter_map(|row| Some((row.key.message_bytes as f64, row.us?)));
        (RowKey { message_bytes: 0, ..rows[0].key }, Curve::new(points.collect()))
    }));
    let prediction = |&TableRow { key, us, .. }: &TableRow| {
        let (first, curve) = curves[..curves.partition_point(|it| it.0 <= key)].last()?;
        let predicted_us =
            curve.us(key.message_bytes as f64).filter(|_| first.is_same_curve(&key))?;
        Some(Prediction {
            table: key.table,
            num_devices: key.num_devices,
            topology_tier: key.topology_tier,
            message_bytes: key.message_bytes,
            predicted_us: stored(predicted_us),
            measured_us: us?,
            error_percent: stored((predicted_us / us? - 1.0) * 100.0),
        })
    };
    new.filter_map(prediction).collect()
}

/// The simulator's `alpha_beta` rule: a least-squares line through all points, clamped between the
/// times of the two neighbours.
struct Curve {
    /// Bytes and microseconds, by size.
    points: Vec<(f64, f64)>,
    intercept: f64,
    slope: f64,
}

impl Curve {
    fn new(points: Vec<(f64, f64)>) -> Self {
        let mean = |of: &dyn Fn(&(f64, f64)) -> f64| {
            points.iter().map(of).sum::<f64>() / points.len() as f64
        };
        let (bytes, us) = (mean(&|it| it.0), mean(&|it| it.1));
        let slope = mean(&|it| (it.0 - bytes) * (it.1 - us)) / mean(&|it| (it.0 - bytes).powi(2));
        Self { intercept: us - slope * bytes, slope, points }
    }

    /// `None` outside the range of the points.
    fn us(&self, bytes: f64) -> Option<f64> {
        let above = self.points.partition_point(|point| point.0 < bytes);
        let (a, b) = (self.points[..above].last()?.1, self.points.get(above)?.1);
        Some((self.intercept + self.slope * bytes).clamp(a.min(b), a.max(b)))
    }
}

#[test]
fn the_line_is_clamped_between_the_neighbours() {
    // The line is 1.5 + bytes.
    let curve = Curve::new(vec![(0.0, 4.0), (10.0, 9.0), (20.0, 19.0), (30.0, 34.0)]);
    let predicted = [1.0, 15.0, 19.0, 31.0].map(|bytes| curve.us(bytes));
    assert_eq!(predicted, [Some(4.0), Some(16.5), Some(19.0), None]);
}
