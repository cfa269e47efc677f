//! NCCL's debug log still reaches the user, although collplan reads it.

use std::fs;

use super::{gpus, logs, run};
use crate::support::*;

const ONE_CASE: &str = "ops = 'all_reduce'\nnum_devices = 2\nbytes_grid = 1024\n";

#[test]
fn only_warnings_are_logged_unless_the_user_asks_for_more() {
    assert_eq!(logs(&run(&gpus(), ONE_CASE, &[], 0)), "");
    let failing = gpus().with("STANDIN_FAULT", "error,bytes=1024");
    let printed = logs(&run(&failing, ONE_CASE, &[], 3));
    assert!(printed.contains("NCCL WARN injected error") && !printed.contains("NCCL INFO"));

    for subsystems in ["TUNING", "^INIT,ENV"] {
        let verbose = gpus().with("NCCL_DEBUG", "info").with("NCCL_DEBUG_SUBSYS", subsystems);
        assert_has(&logs(&run(&verbose, ONE_CASE, &[], 0)), &["Bytes -> Algo", "Using network"]);
    }
}

#[test]
fn a_log_file_that_nccl_conf_names_is_written_for_each_process() {
    let mut sandbox = gpus();
    let folder = sandbox.path("debug");
    fs::create_dir(&folder).unwrap();
    let settings = format!("NCCL_DEBUG=INFO\nNCCL_DEBUG_FILE={}/%h.%p\n", folder.display());
    sandbox.set("NCCL_CONF_FILE", sandbox.write("site.conf", settings));
    assert_eq!(logs(&run(&sandbox, ONE_CASE, &[], 0)), "");
    let files = fs::read_dir(folder).unwrap().map(|file| fs::read_to_string(file.unwrap().path()));
    assert_eq!(files.filter(|text| text.as_ref().unwrap().contains("Using network")).count(), 2);
}
