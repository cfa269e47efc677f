//! `run --redact`.

use std::fs;
use std::path::Path;

use super::SMALL;
use crate::support::*;

fn host() -> String {
    rustix::system::uname().nodename().to_str().unwrap().into()
}

/// An outside command that prints all that must not be stored, and fails until `mended` exists.
fn leaky(sandbox: &Sandbox) -> String {
    let script = sandbox.write(
        "ann's private work/bench.sh",
        "printf 'on %s' \"$(uname -n)\"; echo \" in $PWD, ib0:10.9.8.7<0>, via $NCCL_COMM_ID\"\n\
         printf 'peer 10.9.'; sleep 0.05; printf '8.7'; test -e mended && echo ' 5 us'\n",
    );
    format!(
        "# Ask on {host}.\n{SMALL}description = 'On {host}'\nenv = {{ NCCL_TOPO_FILE = '/srv/private/topo.xml' }}\n\
         [[variant]]\nname = 'own'\n[[variant]]\nname = 'other'\ncommand = ['sh', {script:?}]\n\
         result = {{ regex = '([0-9]+) us', unit = 'us' }}\n",
        host = host()
    )
}

#[track_caller]
fn assert_clean(folder: &Path, sandbox: &Sandbox) {
    let host = regex::Regex::new(&format!(r"\b{}\b", regex::escape(&host()))).unwrap();
    let [here, binary] = [&sandbox.path(""), Path::new(env!("CARGO_BIN_EXE_collplan"))]
        .map(|path| path.to_str().unwrap().trim_end_matches('/').to_owned());
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_clean(&path, sandbox);
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        assert!(!host.is_match(&text), "the host is in {path:?}");
        for secret in [&here, &binary, "private", "10.9.", "head7"] {
            assert!(!text.contains(secret), "{secret} is in {path:?}:\n{text}");
        }
    }
}

#[test]
fn no_file_holds_a_host_an_address_or_a_path_even_after_resuming() {
    let sandbox = Sandbox::new().with("NCCL_COMM_ID", "head7.example:29500");
    let plan = sandbox.write("plan.toml", leaky(&sandbox));
    let run =
        |flags: &[&str]| sandbox.collplan(&[&["run", plan.to_str().unwrap()], flags].concat());
    let redacted = run(&["--redact", "--label", &host()]).exits(3).run_dir();
    assert_clean(&redacted.0, &sandbox);
    let said = "on host0 in (path), ib0:(address)<0>, via (host):29500";
    assert_has(&redacted.text("replicates.csv"), &[said]);
    let log = fs::read_dir(redacted.0.join("logs")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_to_string(log).unwrap(), format!("{said}\npeer (address)"));
    assert!(column(&redacted.rows("ranks.csv"), "host").iter().all(|&host| host == "host0"));

    sandbox.write("mended", "");
    run(&["--resume"]).exits(2).says(&["started with --redact"]);
    let manifest = redacted.text("manifest.toml");
    redacted.edit("manifest.toml", |text| text.replace("hosts_check = \"", "hosts_check = \"0"));
    run(&["--resume", "--redact"]).exits(2).says(&["the hosts"]);
    redacted.edit("manifest.toml", |_| manifest);
    assert_eq!(run(&["--resume", "--redact"]).exits(0).run_dir().0, redacted.0);
    assert_clean(&redacted.0, &sandbox);
    sandbox.collplan(&["verify", "latest"]).exits(0);
    let open = run(&[]).exits(0).run_dir();
    assert_eq!(open.manifest()["run_id"], redacted.manifest()["run_id"]);
}

#[test]
fn a_plan_with_nothing_to_hide_is_kept_and_what_cannot_be_cleaned_is_refused() {
    let sandbox = Sandbox::new();
    let plan = format!("# Keep me.\n{SMALL}");
    let run = sandbox.run(&plan, &["--redact"]).exits(0).run_dir();
    assert_eq!(run.text("plan.toml"), plan);
    assert_has(&run.text("report.md"), &["| Plan | plan.toml", "| Redacted |"]);
    for (setting, cause) in [
        ("keep_profiles=true", "unset `keep_profiles`"),
        ("name=at-10.9.8.7", "the name `at-10.9.8.7`"),
    ] {
        sandbox.run(SMALL, &["--redact", "--set", setting]).exits(2).says(&[cause]);
    }
    assert_eq!(sandbox.runs().len(), 1);
}
