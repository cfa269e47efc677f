//! The pages in headless Chromium. `CHROMIUM` names it where it is not `chromium` on the path.

use std::path::Path;

use serde_json::{Value, json};

use super::{imported, slowed, steady};
use crate::support::*;

const HOSTILE: &str =
    "</title></svg><script>console.error(1)</script><img src=x><b>[a](b) ![c](d) &lt; `|";

/// What `probe.js` saw. Fails on anything in the console, where a blocked request shows too.
fn visit(sandbox: &Sandbox, page: &Path, flags: &[&str]) -> Value {
    let probe = format!("<script>{}</script></body>", include_str!("probe.js"));
    let page = std::fs::read_to_string(page).unwrap().replace("</body>", &probe);
    // Alone in its folder, so that it can load no other file.
    let page = sandbox.write("alone/page.html", page);
    let mut chromium = sandbox.program(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --enable-logging=stderr --window-size=1200,900 --dump-dom"
            .split(' '),
    );
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let output = chromium.args(flags).arg(format!("file://{}", page.display())).output();
    let ended = sandbox.ended(output.expect("chromium is installed")).exits(0);
    assert!(!ended.stderr.contains(":CONSOLE"), "{}", ended.stderr);
    let dumped = ended.stdout.split(['<', '>']).find(|text| text.len() > 100).unwrap();
    serde_json::from_slice(&hex::decode(dumped).unwrap()).unwrap()
}

#[test]
#[ignore = "needs chromium"]
fn both_pages_draw_sort_filter_load_nothing_and_keep_hostile_text_as_text() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "old", steady);
    let run = imported(&sandbox, HOSTILE, slowed);
    let mut manifest = run.manifest();
    manifest.extend(["description", "name", "note"].map(|key| (key.into(), HOSTILE.into())));
    manifest["nodes"][0]["host"] = HOSTILE.into();
    manifest["nodes"][0]["versions"] =
        toml::Table::from_iter([("ucx".into(), HOSTILE.into())]).into();
    run.edit("manifest.toml", |_| manifest.to_string());
    sandbox.collplan(&["report", run.name()]).exits(0);
    sandbox.collplan(&["diff", "old", run.name(), "--out", "out"]).exits(1);

    let size = |n: u32| if n < 10 { format!("{} KiB", 1 << n) } else { format!("{} MiB", n - 9) };
    let by_time = [0, 1, 2, 3, 8, 4, 9, 10, 5, 11, 6, 7].map(size);
    let dark = ["--blink-settings=preferredColorScheme=0"];
    for (page, flags, paper, curves, title) in [
        (run.0.join("report.html"), &[][..], "rgb(255, 255, 255)", 2, HOSTILE),
        (sandbox.path("out/diff.html"), &dark, "rgb(13, 17, 23)", 3, "No go: 4 cases got slower"),
    ] {
        let seen = visit(&sandbox, &page, flags);
        let [up, down] = [Vec::from_iter((0..12).map(size)), (0..12).rev().map(size).collect()];
        assert_eq!(seen["sorted"], json!([by_time, up, down]));
        assert_eq!(seen["filtered"], json!(["2 KiB"]));
        assert!(seen["hover"].as_str().unwrap().starts_with("1 KiB · 100 us"), "{seen}");
        assert_eq!([&seen["curves"], &seen["papers"]], [&json!(curves), &json!([paper, paper])]);
        assert_eq!([&seen["requests"], &seen["planted"]], [&json!([]), &json!(0)]);
        assert_eq!(seen["title"], title);
        assert!(seen["text"].as_str().unwrap().matches(HOSTILE).count() >= 3, "{seen}");
    }
}
