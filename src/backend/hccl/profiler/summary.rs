//! Reads the collectives out of an `op_summary` table.

use std::collections::BTreeSet;
use std::path::Path;

use crate::model::{Op, Word};

/// Each column under the name that `msprof` gives it, then under that of torch_npu's copy.
const COLUMNS: [[&str; 2]; 3] =
    [NAME, ["Task Start Time(us)", "Start Time(us)"], ["Task Duration(us)", "Duration(us)"]];

pub const NAME: [&str; 2] = ["Op Name", "Name"];

/// The kernel that carries a collective out has a row too, whose name shows the engine. Counting
/// that row would count the collective twice.
const ENGINES: [(&str, &str); 2] = [("AivKernel", "AIV"), ("AicpuKernel", "AI_CPU")];

#[derive(Debug, Default)]
pub struct OpSummary {
    pub records: Vec<Record>,
    /// Named as in `HCCL_OP_EXPANSION_MODE`.
    pub engines: BTreeSet<&'static str>,
    /// When each kernel of an engine started.
    pub engine_starts: Vec<(f64, &'static str)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Such as `hcom_allReduce__586_2_1`: the op, the communicator, and the number of the call.
    pub name: String,
    /// Since 1970. An `f64` holds it to a quarter of a microsecond.
    pub start_us: f64,
    pub duration_us: f64,
}

impl Record {
    fn parts(&self) -> impl Iterator<Item = &str> {
        self.name.split('_').filter(|part| !part.is_empty()).skip(1)
    }

    pub fn op(&self) -> Option<Op> {
        Op::read(self.parts().next()?)
    }

    /// Its communicator, and its number among that communicator's calls. Neither is documented.
    pub fn call_id(&self) -> Option<(&str, i64)> {
        let mut parts = self.parts().skip(1);
        Some((parts.next()?, parts.next()?.parse().ok()?))
    }
}

/// A collective is known by its name: its type is `N/A` at some levels, and its task type has
/// changed between releases.
pub fn is_collective(name: &str) -> bool {
    name.starts_with("hcom_") && engine(name).is_none()
}

fn engine(name: &str) -> Option<&'static str> {
    ENGINES.iter().find(|(kernel, _)| name.contains(kernel)).map(|&(_, engine)| engine)
}

pub fn open(file: &Path) -> csv::Result<csv::Reader<std::fs::File>> {
    csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_path(file)
}

pub fn column(header: &csv::StringRecord, names: [&str; 2]) -> Result<usize, String> {
    let index = header.iter().position(|column| names.contains(&column));
    index.ok_or_else(|| format!("it has no column `{}`", names[0]))
}

pub fn read(file: &Path) -> Result<OpSummary, Box<dyn std::error::Error>> {
    let mut table = open(file)?;
    let header = table.headers()?.clone();
    let [name, start, duration] = COLUMNS.map(|names| column(&header, names));
    let (name, start, duration) = (name?, start?, duration?);
    let mut summary = OpSummary::default();
    for row in table.records() {
        let row = row?;
        let name = row.get(name).unwrap_or_default();
        summary.engines.extend(engine(name));
        let started = row.get(start).and_then(|cell| cell.parse::<f64>().ok());
        summary.engine_starts.extend(started.zip(engine(name)));
        if !is_collective(name) {
            continue;
        }
        // Other rows of real files may lack a cell. In this one, that could shift the times.
        if row.len() != header.len() {
            return Err(
                format!("the row of {name} has {} cells, not {}", row.len(), header.len()).into()
            );
        }
        // A row without times is left out, so the session has too few records and is repeated.
        let time =
            |column: usize| row[column].parse().ok().filter(|us: &f64| us.is_normal() && *us > 0.0);
        if let (Some(start_us), Some(duration_us)) = (time(start), time(duration)) {
            summary.records.push(Record { name: name.into(), start_us, duration_us });
        }
    }
    Ok(summary)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Vec<Record>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path()).map(|summary| summary.records).map_err(|error| error.to_string())
    }

    #[test]
    fn columns_are_found_by_name_and_only_collectives_are_kept() {
        let records = read_text(
            "\u{feff}Task Duration(us),Shapes,Op Name,Task Start Time(us)\r\n\
             7.5,\"1,2\",hcom_alltoallv__097_12_1,\"1764246877147674.500\t\"\r\n\
             7.4,N/A,hcom_alltoallv_AivKernel,1764246877147675.000\t\r\n\
             9.0,N/A,alltoallvAicpuKernel_097_12_1,1764246877147673.000\t\r\n\
             1.0,N/A,hcomAicpuInit,1764246877147600.000\t\r\n\
             N/A,Add,1764246877147601.000\r\n\
             N/A,N/A,hcom_alltoallv__097_13_1,1764246877147700.000\t\r\n",
        );
        let [record] = &records.unwrap()[..] else { panic!("one row is a timed collective") };
        assert_eq!((record.start_us, record.duration_us), (1764246877147674.5, 7.5));
        assert_eq!((record.op(), record.call_id()), (Some(Op::AllToAll), Some(("097", 12))));
    }

    #[test]
    fn a_missing_column_or_a_cut_row_is_an_error() {
        let error = read_text("Op Name,Task Start Time(us)\n").unwrap_err();
        assert_eq!(error, "it has no column `Task Duration(us)`");
        assert!(read_text("Name,Start Time(us),Duration(us),Wait\nhcom_reduce__1_0,5,1").is_err());
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_garbled_table_is_refused_or_gives_positive_times(
            rows in "(\"?hcom_(reduce|é)?[_0-9]{0,24}(,[-\"\t]?(nan|inf|[0-9.e]{1,5})){1,3}[\r\n]){0,3}",
        ) {
            let records = read_text(&format!("Name,Start Time(us),Duration(us)\n{rows}"));
            for record in records.unwrap_or_default() {
                assert!(record.duration_us > 0.0 && record.duration_us.is_finite());
                assert!(record.op().is_none_or(|op| op == Op::Reduce));
                assert!(record.call_id().is_none_or(|(communicator, _)| !communicator.is_empty()));
            }
        }
    }

    /// The counts and sums were taken from the files with other tools.
    #[test]
    #[ignore = "needs the sample files"]
    fn real_profiles_give_their_collectives() {
        let expected = [
            ("kernel_details_2023-09_rank0.csv", 4, 10238.5380),
            ("kernel_details_2023-11.csv", 19, 346398.7400),
            ("kernel_details_2025-01_level0_rank0.csv", 4, 85516.8860),
            ("kernel_details_2025-01_level1_rank0.csv", 4, 105991.8760),
            ("kernel_details_2025-01_level1_rank1.csv", 4, 100375.2840),
            ("kernel_details_cann8.3.RC1_level2_rank0.csv", 15, 420174.2600),
            ("kernel_details_cann8.3.RC1_level2_rank2.csv", 23, 277649.6600),
            ("op_summary_2023-09_edited.csv", 4, 10238.5380),
        ];
        let samples = std::env::var_os("COLLPLAN_SAMPLES").expect("COLLPLAN_SAMPLES is set");
        let folder = Path::new(&samples).join("cann-profiler");
        assert_eq!(folder.read_dir().unwrap().count(), expected.len());
        for (file, count, total_us) in expected {
            let records = read(&folder.join(file)).unwrap().records;
            assert_eq!(records.len(), count, "{file}");
            let sum: f64 = records.iter().map(|record| record.duration_us).sum();
            assert!((sum - total_us).abs() < 1e-3, "{file}: {sum}");
            assert!(records.is_sorted_by(|a, b| a.start_us < b.start_us), "{file}");
            let mut last_calls = std::collections::HashMap::new();
            for record in &records {
                assert!(record.op().is_some(), "{}", record.name);
                let (communicator, call) = record.call_id().unwrap();
                let last = last_calls.insert(communicator, call);
                assert!(last.is_none_or(|last| last + 1 == call), "{file}: {}", record.name);
            }
        }
    }
}
