//! Importing hcom tables, with and without an overhead file.

use super::TABLE;
use crate::support::{Sandbox, assert_has, shipped};

const OP: &str = "--op all_gather";

#[test]
fn the_files_of_a_collection_are_one_replicate_with_the_cases_of_the_atlas_plan() {
    let sandbox = Sandbox::new();
    for op in ["allGather", "allReduce", "reduceScatter", "alltoallv"] {
        sandbox.write(&format!("tables/hcom_{op}_.csv"), TABLE);
    }
    sandbox.write("tables/notes.txt", "collected on Monday");
    let import = sandbox.line("import tables").says(&["may include dispatch overhead"]);
    assert_eq!(import.cases("bench_mode,replicates,verified"), ["kernel,1,false"; 12]);
    assert_has(
        &import.cases("op,in_place,num_devices,total_bytes,median_us").join(" "),
        &["all_reduce,true,16,1024,23.25", "all_gather,false,8,8388608,1010.77"],
    );
    let plan = sandbox.collplan(&["plan", &shipped("plans/atlas-a3-single-node.toml"), "--json"]);
    let ids = import.cases("case_id");
    assert_has(&plan.stdout, &ids.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn the_first_row_of_a_repeated_key_counts() {
    let sandbox = Sandbox::new();
    let appended = TABLE.to_owned() + &TABLE.replace("23.25", "99.0");
    let import = sandbox.import(appended, OP).says(&["line 6", "repeated key", "3 times"]);
    assert_eq!(import.figures(), sandbox.import(TABLE, OP).figures());
}

#[test]
fn a_table_that_went_through_a_spreadsheet_gives_the_same_figures() {
    let sandbox = Sandbox::new();
    let clean = sandbox.import(TABLE, OP).figures();
    let german = TABLE.replace(',', ";").replace('.', ",");
    let quoted = TABLE.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\"")));
    let quoted: String = quoted.collect();
    for table in [
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', " | "),
        format!(
            "Atlas, January,,,,\n,,,,,\n{}Measured twice\n",
            TABLE.replace('\n', "\n,,,,,\n\n")
        ),
        format!("sep=;\n{german}"),
        german.replace("1048576", "1.048.576").replace("1024", "1.024").replace("1010", "1.010"),
        german.replace("1048576", "1\u{a0}048\u{a0}576"),
        quoted.replace('.', ","),
        quoted.replace("1024", "1,024").replace("22773", "22,773"),
        TABLE.replace("message_bytes", "Message Bytes").replace("(us)", "（µs）"),
        TABLE.replace("1024,16,DT_BF16", "1024.0,16.0,\x1b[1mbf16\x1b[0m"),
    ] {
        assert_eq!(sandbox.import(&table, OP).figures(), clean, "{table}");
    }
}

#[test]
fn an_ambiguous_table_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let header = TABLE.lines().next().unwrap().replace(',', ";");
    for (table, cause) in [
        (TABLE.replace('.', ","), "line 2: the row has more cells than the header"),
        (format!("{header}\n1024;2;DT_BF16;2;1,234;1\n"), "could separate thousands or decimals"),
        (TABLE.replace(',', ";").replace("23.25", "23,25"), "as its decimal mark"),
        (TABLE.replace("536870912", "5.37E+08"), "line 4: message_bytes: `5.37E+08` may have lost"),
        (TABLE.replace("23.25", "#DIV/0!"), "`#DIV/0!` is not a number"),
        (TABLE.replace("(us)", "(ms)"), "no column `Duration(us)`"),
    ] {
        sandbox.import(table, OP).exits(2).says(&[cause]);
    }
}

#[test]
fn an_overhead_is_subtracted_and_recorded_however_its_file_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("hcom_allGather_.csv", TABLE);
    let clean = std::fs::read_to_string(shipped("plans/overhead/atlas-a3-vllm.toml")).unwrap();
    let saved = clean.replace("all_gather", "AllGather").replace("us = 14.6", "US = \"14.6\"");
    for text in [clean, format!("\u{feff}{}", saved.replace('\n', "\r\n"))] {
        sandbox.write("coût fixe.toml", text);
        let import =
            sandbox.collplan(&["import", "hcom_allGather_.csv", "--overhead", "coût fixe.toml"]);
        assert_eq!(import.cases("median_us"), ["22773.87", "1009.57", "8.65"]);
        assert_eq!(import.stderr, "");
        assert_has(&import.run_dir().text("manifest.toml"), &["vLLM 0.18.0", "us = 14.6"]);
    }
}

#[test]
fn an_overhead_that_cannot_be_right_is_refused() {
    let sandbox = Sandbox::new();
    let entry = "[[dispatch_overhead]]\nop = 'all_gather'\nnum_devices = 16\n";
    for (text, cause) in [
        (format!("{entry}us = 30"), "23.25 us cannot include a dispatch overhead of 30 us"),
        (format!("{entry}us = -1"), "not a number of microseconds"),
        (format!("{entry}us = '7,7'"), "with a decimal point"),
        (format!("{entry}us = 1\n{entry}us = 2"), "has an overhead already"),
        (format!("{entry}us\u{a0}= 1"), "U+00A0"),
        (format!("```toml\n{entry}us = 1\n```"), "this line is Markdown"),
        (entry.into(), "has no `us`"),
        (String::new(), "needs a [[dispatch_overhead]]"),
    ] {
        sandbox.write("o.toml", text);
        sandbox.import(TABLE, "--op all_gather --overhead o.toml").exits(2).says(&[cause]);
    }
    sandbox.write("o.toml", format!("{entry}us = 1"));
    sandbox.import(super::NCCL, "--overhead o.toml").exits(2).says(&["is for hcom tables"]);
}
