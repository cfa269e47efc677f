//! Logs that terminals, launchers and editors changed give the figures of clean ones.

use super::{HCCL_FLAGS, HCCL_TEST, IMB, NCCL, NCCL_JSON, OLD_NCCL, OSU};
use crate::support::{Sandbox, assert_has};

fn each_line(log: &str, before: &str, after: &str) -> String {
    log.lines().map(|line| format!("{before}{line}{after}\n")).collect()
}

#[test]
fn what_editors_terminals_and_launchers_add_changes_nothing() {
    let sandbox = Sandbox::new();
    for (log, flags) in
        [(NCCL, ""), (OSU, "--num-devices 4"), (HCCL_TEST, HCCL_FLAGS), (NCCL_JSON, "")]
    {
        let clean = sandbox.import(log, flags).figures();
        let changed = [
            format!("\u{feff}{}", log.replace('\n', "\r\n")),
            log.replace('\n', "\r"),
            log.replace(' ', "\u{a0}"),
            log.trim_end().into(),
            each_line(log, "\x1b[1;32m", "\x1b[0m"),
            each_line(log, "[1,0]<stdout>:", ""),
            format!("# Results\n\n2 nodes:\n```\n[me@login]$ cat x\n{log}```\n\n8 more to come\n"),
        ];
        for text in changed {
            assert_eq!(sandbox.import(&text, flags).figures(), clean, "{text}");
        }
        let utf16: Vec<_> =
            format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(sandbox.import(utf16, flags).figures(), clean);
    }
}

#[test]
fn a_text_log_that_a_spreadsheet_saved_gives_the_same_figures() {
    let sandbox = Sandbox::new();
    for (log, flags) in [(NCCL, ""), (OSU, "--num-devices 4"), (HCCL_TEST, HCCL_FLAGS), (IMB, "")] {
        let clean = sandbox.import(log, flags).figures();
        let in_columns =
            log.lines().map(|line| Vec::from_iter(line.split_whitespace()).join("\t") + "\t\r\n");
        for text in [each_line(log, "", ",,"), each_line(log, "\"", "\";"), in_columns.collect()] {
            assert_eq!(sandbox.import(&text, flags).figures(), clean, "{text}");
        }
    }
}

#[test]
fn any_prefix_is_dropped() {
    let sandbox = Sandbox::new();
    // `%` stands for a number that differs from line to line.
    let prefixes = [
        " 0: ",
        "> ",
        "[%.5s]",
        "% ",
        "2031-03-04T05:06:%.123Z stdout F ",
        "Tue Mar  4 05:06:% 2031[1,0]<stdout>:",
        "(worker1, rank=1, pid=4100, ip=192.0.2.7) ",
        "bench-1  | ",
        "#12 %.32 ",
        "03/04/2031 05:06:% - INFO - tâche → ",
    ];
    for (log, flags) in [(NCCL, ""), (OSU, "--num-devices 4"), (HCCL_TEST, HCCL_FLAGS), (IMB, "")] {
        let clean = sandbox.import(log, flags).cases("case_id,median_us");
        let prefixed = |prefix: &str| {
            let line = |(line, n): (&str, u32)| prefix.replace('%', &n.to_string()) + line;
            String::from_iter(log.split_inclusive('\n').zip(1..).map(line))
        };
        let all = sandbox.import(prefixes.map(prefixed).concat(), flags);
        assert_eq!(all.cases("case_id,median_us"), clean, "{}", all.stderr);
        assert!(all.cases("replicates").iter().all(|count| count == "10"), "{}", all.stderr);
    }
}

#[test]
fn a_prefix_may_also_be_inside_a_row() {
    let sandbox = Sandbox::new();
    let clean = sandbox.import(NCCL, "").figures();
    for (prefix, inside) in [
        ("0: ", "0: "),
        ("[0] ", "[0] "),
        ("Tue Mar  4 05:06:07 2031[1,0]<stdout>:", "Tue Mar  4 05:06:08 2031[1,0]<stdout>:"),
    ] {
        let log = each_line(NCCL, prefix, "").replace("  -1", &format!("  -1{inside}"));
        assert_eq!(sandbox.import(&log, "").figures(), clean, "{log}");
    }
}

#[test]
fn other_output_may_be_inside_a_row() {
    let sandbox = Sandbox::new();
    let clean = sandbox.import(NCCL, "").figures();
    for inside in [
        "[1,0]<stdout>:",
        "\n0: ",
        "node-a:101:101 [0] NCCL INFO 4 coll channels, 8 8 8 8\n",
        "node-b:201:230 [0] NCCL INFO Connected all rings\nnode-b:202:231 [1] NCCL INFO Done\n",
    ] {
        let log = NCCL.replace("  -1", &format!("  -1{inside}"));
        let log = log.replace("4.82       0", &format!("4.82       0{inside}"));
        let import = sandbox.import(&log, "");
        assert_eq!((import.figures(), &import.stderr[..]), (clean.clone(), ""), "{log}");
    }
}

#[test]
fn a_message_from_an_unknown_host_takes_no_digit_from_the_time_before_it() {
    let sandbox = Sandbox::new();
    for time in ["19905.2", "1.2e+07"] {
        let [clean, broken] = ["", "stranger:7:7 [0] NCCL INFO Done\n"].map(|inside| {
            let row =
                format!("1024 64 float none -1 {time}{inside} 0.00 0.00 0 21.50 0.05 0.05 0\n");
            let header = NCCL.split_inclusive('\n').take_while(|line| line.starts_with('#'));
            sandbox.import(String::from_iter(header) + &row, "").figures()
        });
        assert_eq!(broken, clean);
    }
}

#[test]
fn a_header_that_a_terminal_wrapped_is_not_read_as_one_half() {
    let sandbox = Sandbox::new();
    sandbox.write("wrapped.log", NCCL.replace("#wrong", "#\nwrong"));
    sandbox.line("import wrapped.log").exits(2).says(&["cut short"]);
}

#[test]
fn repeats_and_files_are_replicates_and_other_tests_are_other_cases() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/1.log", [NCCL, OLD_NCCL, &NCCL.replace("21.50", "23.50")].concat());
    sandbox.write("logs/2.log", [&NCCL.replace("21.50", "30.00"), OSU].concat());
    let cases = sandbox.line("import logs --num-devices 4").cases("op,status,replicates,median_us");
    assert_eq!(cases.len(), 13);
    let some = ["all_reduce,ok,1,14.25", "all_gather,ok,3,23.5", "all_to_all,ok,1,11.25"];
    assert_has(&cases.join(" "), &some);

    let rows: String = NCCL.split_inclusive('\n').filter(|line| line.contains("float")).collect();
    let cycles = sandbox.import(NCCL.replace(&rows, &rows.repeat(3)), "");
    assert_eq!(cycles.cases("replicates"), ["3"; 6]);
    sandbox.line("import logs/1.log logs/1.log").exits(0).says(&["the same content"]);
}

#[test]
fn a_row_that_is_cut_short_is_reported_and_is_no_figure() {
    let sandbox = Sandbox::new();
    for (log, at, flags, line, times) in [
        (NCCL, "45.6", "", 16, "21.5 40.75 20.25 39.12"),
        (NCCL, "01    5.59", "", 16, "21.5 40.75 20.25 39.12"),
        (OLD_NCCL, "e-07\n# Out", "", 14, "14.25 14.5"),
        (OSU, "6.75", "--num-devices 4", 7, "11.25 13.5"),
        (HCCL_TEST, "8.30", HCCL_FLAGS, 4, "64.55"),
    ] {
        for end in ["", "\n"] {
            let import = sandbox.import(format!("{}{end}", &log[..log.find(at).unwrap()]), flags);
            assert_eq!(import.cases("median_us").join(" "), times);
            import.says(&[&format!("line {line}: left out a row that is cut short")]);
        }
    }
    let json = sandbox.import(&NCCL_JSON[..NCCL_JSON.find("25,\"alg_bw\":0.443").unwrap()], "");
    assert_eq!(json.says(&["cut short"]).cases("median_us"), ["8.125", "7.5"]);
}

#[test]
fn a_row_that_other_output_splits_after_its_size_is_reported() {
    let sandbox = Sandbox::new();
    for (log, time, flags) in [(OSU, "13.50", "--num-devices 4"), (HCCL_TEST, "64.55", HCCL_FLAGS)]
    {
        let split = log.replacen(time, &format!("n1:7:7 [0] NCCL INFO Connected\n{time}"), 1);
        let whole = sandbox.import(log, flags).figures().len();
        let import = sandbox.import(split, flags).says(&["left out a row that is cut short"]);
        assert_eq!(import.figures().len(), whole - 1);
    }
}

#[test]
fn a_test_that_died_keeps_its_rows_and_names_the_case_that_failed() {
    let sandbox = Sandbox::new();
    let died = &NCCL[..NCCL.find("  12345.6").unwrap()];
    let log = format!("{died}node-b: Test NCCL failure common.cu:401 'unhandled error'\n");
    let import = sandbox.import(log, "").says(&["the test failed", "unhandled error"]);
    assert_eq!(import.cases("status,median_us")[..3], ["ok,21.5", "ok,40.75", "failed,"]);
}

#[test]
fn separate_one_rank_jobs_get_a_warning() {
    let sandbox = Sandbox::new();
    let log = OLD_NCCL.replace("Rank  1", "Rank  0").replace("Rank  2", "Rank  0");
    let log = log.replace("Rank  3", "Rank  0").replace("100.46", "0.00").replace("101.07", "0.00");
    let import =
        sandbox.import(log, "--op all_reduce").says(&["`Rank 0` is listed more than once"]);
    assert_eq!(import.cases("num_devices")[0], "1");
}

#[test]
fn text_from_a_log_stays_text() {
    let sandbox = Sandbox::new();
    let log = NCCL.replace("Example GPU", "<script>|x\x1bc\x07").replace("node-a", "=cmd|../../a");
    sandbox.write("a b\x1b.log", log);
    let import = sandbox.collplan(&["import", "a b\x1b.log", "--label", "=1|\x1b[2J"]).exits(0);
    let run = import.run_dir();
    assert!(run.0.starts_with(sandbox.path("runs")) && run.name().contains("/a-b-"));
    let report = run.text("report.md");
    assert!(!report.contains("<script>|x"), "{report}");
    for text in [report, sandbox.line("list").stdout, import.stdout, import.stderr] {
        assert!(!text.contains(['\x1b', '\x07']), "{text:?}");
    }
    sandbox.import(NCCL, "--name ../out").exits(2).says(&["letters, digits"]);
}
