//! The logs in `../shared/inputs`, each with the case that its `expected.csv` gives.

use std::path::{Path, PathBuf};

use crate::support::{Ended, Row, Sandbox, number};

fn inputs() -> PathBuf {
    let samples = std::env::var_os("COLLPLAN_SAMPLES").expect("COLLPLAN_SAMPLES is set");
    Path::new(&samples).join("../inputs").canonicalize().unwrap()
}

fn import(sandbox: &Sandbox, path: &Path, flags: &str) -> Ended {
    let arguments = ["import", path.to_str().unwrap()].into_iter();
    sandbox.collplan(&Vec::from_iter(arguments.chain(flags.split_whitespace())))
}

/// The file as Windows programs save it.
fn saved_again(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.trim_end().into()]
}

#[test]
#[ignore = "needs the sample files"]
fn every_log_gives_its_value_however_it_was_saved() {
    let (sandbox, logs) = (Sandbox::new(), inputs().join("logs"));
    for expected in csv::Reader::from_path(logs.join("expected.csv")).unwrap().deserialize() {
        let expected: Row = expected.unwrap();
        let (name, flags) = (&expected["file"], &expected["flags"]);
        let imported = import(&sandbox, &logs.join(name), flags);
        let figures = imported.figures();
        // OSU's size of all_to_all is that for one peer.
        let peers =
            if name == "osu-alltoallv.log" { number(&expected, "num_devices") } else { 1.0 };
        let is_expected = |case: &Row| {
            ["op", "num_devices", "dtype"].iter().all(|&column| case[column] == expected[column])
                && number(case, "total_bytes") == number(&expected, "size") * peers
                && number(case, "median_us") == number(&expected, "time_us")
        };
        assert!(imported.run_dir().summary().iter().any(is_expected), "{name}: {figures:#?}");

        let Ok(text) = std::fs::read_to_string(logs.join(name)) else { continue };
        let mut copies = Vec::from(saved_again(&text));
        if name.ends_with(".csv") {
            copies.push(text.replace(',', ";").replace('.', ",").replace('"', "").into());
        }
        for copy in copies {
            sandbox.write(name, copy);
            assert_eq!(import(&sandbox, &sandbox.path(name), flags).figures(), figures, "{name}");
        }
    }
}

#[test]
#[ignore = "needs the sample files"]
fn each_log_keeps_what_it_states_beside_that_value() {
    let (sandbox, logs) = (Sandbox::new(), inputs().join("logs"));
    for (name, flags, columns, case) in [
        ("last-rank-line-only.log", "", "topology_tier,median_us", ",48.69"),
        ("prefixed-table-beside-plain-one.md", "", "num_devices,median_us", "4,68.17"),
        ("two-setups-in-one-file.md", "", "variant,median_us", "setup=2,1947.59"),
        ("two-tables-each-after-last-rank.md", "", "num_devices,median_us", "16,68.17"),
        ("osu-tails.log", "", "min_us,p99_us,max_us", "43.82,194.76,58.43"),
        ("osu-z-only.log", "--num-devices 8", "min_us,p95_us,p99_us", ",,194.76"),
        ("osu-xccl.log", "--num-devices 8", "backend,median_us", "nccl,48.69"),
        ("alltoallv-named.log", "", "splits", "uneven"),
        ("osu-alltoallv.log", "--num-devices 8", "splits", "even"),
        ("rccl-folder", "", "op,splits", "all_to_all,uneven"),
        ("rccl-algo-columns.log", "", "algorithm,protocol", "RING,SIMPLE"),
    ] {
        let cases = import(&sandbox, &logs.join(name), flags).cases(columns);
        assert!(cases.iter().any(|found| found == case), "{name}: {cases:#?}");
    }
    import(&sandbox, &logs.join("pair-logs"), "").says(&["1 of 4 nodes is suspect", "elm0004"]);
    import(&sandbox, &logs.join("rccl-folder"), "").says(&["left out a file", "config.yaml"]);
}

#[test]
#[ignore = "needs the sample files"]
fn repeats_of_one_setup_are_replicates() {
    let sandbox = Sandbox::new();
    let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for folder in entries(inputs().join("repeats")).flat_map(entries) {
        let flags = format!("--op {}", folder.file_name().unwrap().display());
        let cases = import(&sandbox, &folder, &flags).cases("variant,num_devices,replicates");
        assert!(cases.iter().all(|case| case == "default,8,6"), "{folder:?}: {cases:?}");
    }
}
