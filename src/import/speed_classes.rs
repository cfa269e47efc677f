//! Finds tables whose times differ tenfold. Such tables are of different setups, even if the log
//! does not say how they differ.

use std::collections::HashMap;

use super::limits;
use super::lines::Parsed;
use super::table::LogTable;
use crate::model::CaseKey;

/// Ten, less the rounding of printed times.
const TENFOLD: f64 = 9.9;
/// A stall at fewer adjacent sizes is noise.
const ADJACENT_SIZES: usize = 3;

/// Sorted, so that the sizes of a series are adjacent.
type Times<'a> = Vec<(&'a CaseKey, f64)>;

pub struct SpeedClasses {
    /// The class of each table, counted from 0.
    pub of_table: Vec<usize>,
    /// Whether one file has tables of different classes.
    pub differ_within_a_file: bool,
}

/// `tables` are in the order of their files.
pub fn classify(tables: &[&LogTable]) -> Parsed<SpeedClasses> {
    // The classes within each file are found first, and then matched across the files.
    let (mut parts, mut part_of_table) = (Vec::<(Option<usize>, Times)>::new(), Vec::new());
    let mut differ_within_a_file = false;
    for file in tables.chunk_by(|a, b| a.file == b.file) {
        let own = Vec::from_iter(file.iter().map(|table| (None, times(table))));
        let first = parts.len();
        for (class, (_, times)) in cluster(&own)?.into_iter().zip(own) {
            differ_within_a_file |= class > 0;
            if first + class == parts.len() {
                parts.push((Some(file[0].file), Vec::new()));
            }
            parts[first + class].1.extend(times);
            part_of_table.push(first + class);
        }
    }
    let of_part = cluster(&parts)?;
    let of_table = part_of_table.into_iter().map(|part| of_part[part]).collect();
    Ok(SpeedClasses { of_table, differ_within_a_file })
}

fn times(table: &LogTable) -> Times<'_> {
    let mut times = Vec::from_iter(table.timings.iter().filter_map(|it| Some((&it.key, it.us()?))));
    times.sort_by(|a, b| a.0.cmp(b.0));
    times
}

/// Gives each item the nearest class that it does not differ from tenfold, or a new class. Items
/// with the same file number get different classes.
fn cluster(items: &[(Option<usize>, Times)]) -> Parsed<Vec<usize>> {
    if items.len() == 1 {
        return Ok(vec![0]);
    }
    let mut classes = Vec::<(Option<usize>, HashMap<&CaseKey, f64>)>::new();
    let mut found = Vec::new();
    for (file, times) in items {
        let open =
            classes.iter().enumerate().filter(|(_, (last, _))| file.is_none() || last != file);
        let near = open.filter_map(|(at, (_, reference))| Some((at, distance(times, reference)?)));
        let class = near.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(classes.len(), |(at, _)| at);
        if class == limits::SPEED_CLASSES {
            return Err(format!(
                "over the limit of {class} setups that differ only in their times"
            ));
        }
        if class == classes.len() {
            classes.push(Default::default());
        }
        classes[class].0 = *file;
        for &(key, us) in times {
            classes[class].1.entry(key).or_insert(us);
        }
        found.push(class);
    }
    Ok(found)
}

/// The mean distance of the common cases in log time, or `None` if the times differ tenfold.
fn distance(times: &Times, reference: &HashMap<&CaseKey, f64>) -> Option<f64> {
    let ratios = times.iter().filter_map(|(key, us)| Some((us / reference.get(key)?).ln().abs()));
    let (ratios, limit) = (Vec::from_iter(ratios), TENFOLD.ln());
    if ratios.is_empty() {
        return Some(limit);
    }
    let is_large = |ratio: &f64| *ratio >= limit;
    let differs = 2 * ratios.iter().filter(|ratio| is_large(ratio)).count() >= ratios.len()
        || ratios.windows(ADJACENT_SIZES).any(|adjacent| adjacent.iter().all(is_large));
    (!differs).then(|| ratios.iter().sum::<f64>() / ratios.len() as f64)
}
