//! The debug log on standard error, which `COLLPLAN_LOG` switches on.

use std::io;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::time::Uptime;

use super::output;
use crate::error::{Error, Result};

const VARIABLE: &str = "COLLPLAN_LOG";

pub fn start() -> Result<()> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let level = match value.to_string_lossy().trim() {
        "" => return Ok(()),
        "1" => LevelFilter::DEBUG,
        level => level.parse().map_err(|_| {
            Error::Input(format!("{VARIABLE} is `{level}`; it takes `info`, `debug` or `off`"))
        })?,
    };
    let log = tracing_subscriber::fmt().with_max_level(level).with_timer(Uptime::default());
    log.with_writer(|| LineWriter).init();
    Ok(())
}

/// Is given each whole line of the log in one write.
struct LineWriter;

impl io::Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        output::say(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
