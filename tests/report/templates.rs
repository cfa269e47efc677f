//! `report --template`.

use std::fs;

use super::{SMALL, imported, steady};
use crate::support::*;

fn manual() -> String {
    fs::read_to_string(shipped("docs/reports.md")).unwrap()
}

#[test]
fn the_manuals_template_renders_however_it_was_saved_and_can_be_undone() {
    let sandbox = Sandbox::new();
    let run = imported(&sandbox, "a|b", steady);
    let before = run.files();
    let manual = manual();
    let template = manual.split("```jinja\n").nth(1).unwrap().split("```").next().unwrap();
    let reports =
        [template.to_owned(), format!("\u{feff}{}", template.replace('\n', "\r\n"))].map(|text| {
            sandbox.write("report.md", text);
            sandbox.collplan(&["report", "latest", "--template", "report.md"]).exits(0);
            run.text("report.md")
        });
    assert_eq!(reports[0], reports[1]);
    assert_has(&reports[0], &["all_reduce at 2 MiB: 1.20 ms, 1.75 GB/s", "](plots/report-01-"]);
    assert_has(&run.text("report.html"), &["<li>all_reduce at 2 MiB", "<svg"]);
    sandbox.collplan(&["report", "latest"]).exits(0);
    assert!(run.files() == before);
}

#[test]
fn an_html_template_replaces_only_the_page() {
    let sandbox = Sandbox::new();
    let run = imported(&sandbox, "<b>|", steady);
    let report = run.text("report.md");
    sandbox.write("own.html", "<p>{{ manifest.label }}</p>");
    sandbox.collplan(&["report", "latest", "--template", "own.html"]).exits(0);
    assert_eq!([run.text("report.html"), run.text("report.md")], ["<p>&lt;b&gt;|</p>", &report]);
}

#[test]
fn an_error_gives_its_line_and_changes_no_file() {
    let sandbox = Sandbox::new();
    let run = imported(&sandbox, "kept", steady);
    let before = run.files();
    for mistake in ["{{ nmae }}", "{% for %}", "{{ name | sized }}", "{{ name | time }}"] {
        sandbox.write("own.md", format!("# {{{{ name }}}}\n\n{mistake}\n"));
        let ended = sandbox.collplan(&["report", "latest", "--template", "own.md"]);
        ended.exits(2).says(&["own.md:3:", mistake]);
    }
    sandbox.write("own.md", b"caf\xe9");
    sandbox.collplan(&["report", "latest", "--template", "own.md"]).exits(2).says(&["UTF-8"]);
    sandbox.collplan(&["report", "latest", "--template", "none.md"]).exits(2).says(&["none.md"]);
    assert!(run.files() == before);
}

#[test]
fn the_manual_lists_exactly_the_fields_of_the_context() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(SMALL, &[]).exits(0).run_dir();
    sandbox.write("own.md", "{{ __tera_context | keys | sort | join(sep=' ') }}");
    sandbox.collplan(&["report", "latest", "--template", "own.md"]).exits(0);
    let manual = manual();
    let section = manual.split("\n### ").find(|text| text.starts_with("The context")).unwrap();
    let names = section.lines().filter_map(|line| line.strip_prefix("| `")?.split("` |").next());
    let mut listed = Vec::from_iter(names.flat_map(|names| names.split("`, `")));
    listed.sort_unstable();
    assert_eq!(listed.join(" "), run.text("report.md"));
}
