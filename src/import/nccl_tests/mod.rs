//! The text that nccl-tests and rccl-tests print, of every age.

mod infer;
mod pieces;
mod test;

pub use test::{CPU_TIME, Check, Figures, Half, NcclTest, Row, library_version, record_variable};

use super::formats::{Format, Input};
use super::limits;
use super::lines::{Line, cells, number_after, pattern};
use super::log::{About, Log, Parsed, quoted};
use pieces::{Columns, Pieces};

pub const FORMAT: Format = Format {
    name: "nccl-tests",
    marks: |line| {
        pattern!(r"#\s*(?:nThread\s+\d|Collective test starting|nccl-tests version)|size[\s|]+count[\s|]+type")
            .is_match(line)
    },
    read,
};

fn read(input: Input, log: &mut Log) -> Parsed<()> {
    let mut reader = Reader { input, log, state: State::default(), commands: Vec::new() };
    for line in input.passage.lines() {
        reader.line(&line)?;
    }
    reader.finish()?;
    let is_rccl = input.passage.text.contains("rccl-tests") || input.passage.text.contains("RCCL");
    log.backend(if is_rccl { "rccl" } else { "nccl" });
    Ok(())
}

struct Reader<'a> {
    input: Input<'a>,
    log: &'a mut Log,
    state: State,
    /// The programs of the shell lines that were pasted since the last test.
    commands: Vec<String>,
}

/// The test that is being read.
#[derive(Default)]
struct State {
    test: NcclTest,
    columns: Columns,
    /// Whether the line above the header names only the in-place half.
    only_in_place: bool,
    open_row: Option<Pieces>,
    /// Rows that ended before their last column.
    short_rows: Vec<Pieces>,
    /// Separate jobs that print into one another's lines each begin with their own banner.
    banners: u32,
    footers: u32,
    has_header: bool,
}

impl Reader<'_> {
    fn line(&mut self, line: &Line) -> Parsed<()> {
        let text = line.text;
        let mut body = line.body();
        if let Some(before) = pieces::before_debug_message(body, &self.state.test.hosts) {
            body = before;
            self.debug_message(text);
        } else if let Some(failure) = pattern!(r"Test \w+ failure.*").find(text) {
            self.state.test.failure.get_or_insert_with(|| quoted(failure.as_str()));
            // The host's name is printed right after the piece of a row.
            body = pattern!(r"\S*:?\s*Test \w+ failure").split(body).next().unwrap_or_default();
        } else if self.comment(line)? {
            return Ok(());
        }
        self.row_piece(line.number, body)
    }

    fn debug_message(&mut self, text: &str) {
        if let Some(set) = pattern!(r"(NCCL_\w+) set by environment to (.*?)\.?$").captures(text) {
            record_variable(self.log, &set[1], &set[2]);
        } else {
            self.versions(text);
        }
    }

    fn versions(&mut self, text: &str) {
        let versions = pattern!(
            r"(?:^|\s)(NCCL|RCCL|HIP|ROCm|nccl-tests|rccl-tests):? [Vv]ersion\s*:?\s*([\w.:-]+)"
        );
        if let Some(found) = versions.captures(text) {
            self.log.fact(About::Version, &found[1].to_lowercase(), &found[2]);
        }
        if let Some(code) = number_after(text, "nccl-library=") {
            self.log.fact(About::Version, "nccl", &library_version(code));
        }
    }

    /// Takes a line that is no part of a row, and says whether it was one.
    fn comment(&mut self, line: &Line) -> Parsed<bool> {
        let text = line.text;
        let device = pattern!(
            r"#\s*Rank\s+(\d+)\s+(?:Group\s+(\d+)\s+)?Pid\s+\d+\s+on\s+(\S+)\s+device\s+\d+\s+\[\S*\]\s*(.*)"
        );
        if let Some(found) =
            pattern!(r"Collective test (starting|concluded):\s*(\S+)").captures(text)
        {
            if &found[1] == "starting" {
                self.begin(line, Some(&found[2]))?;
            }
        } else if pattern!(r"#\s*nThread\s").is_match(text) {
            self.begin(line, None)?;
            self.state.banners += 1;
            self.state.test.settings(text);
        } else if text.contains("# Blocking Enabled") {
            self.state.test.blocks = true;
        } else if let Some(found) = device.captures(text) {
            let group = found.get(2).and_then(|group| group.as_str().parse().ok());
            let rank = found[1].parse().unwrap_or(u32::MAX);
            self.state.test.device(rank, group.unwrap_or(0), &found[3], &found[4], self.log);
        } else if let Some(header) = pattern!(r"size[\s|]+count[\s|]+type.*").find(text) {
            if self.state.footers >= self.state.banners.max(1) {
                self.begin(line, None)?;
            }
            self.state.columns = Columns::new(cells(header.as_str()), self.state.only_in_place)
                .map_err(|cause| format!("line {}: {cause}", line.number))?;
            self.state.has_header = true;
            self.state.test.start(line.number);
        } else if pattern!(r"#\s+(?:out-of-place|in-place)").is_match(text) {
            self.state.only_in_place = !text.contains("out-of-place");
        } else if let Some(count) = pattern!(r"Out of bounds values\s*:\s*(\d+)").captures(text) {
            self.close_row();
            self.state.footers += 1;
            self.state.test.reports_errors |= &count[1] != "0";
        } else if pattern!(r"[Vv]ersion").is_match(text) && !text.contains("_perf") {
            self.versions(text);
        } else if text.contains("_perf") {
            let programs = pattern!(r"\w+_perf").find_iter(text).take(2);
            self.commands.extend(programs.map(|program| quoted(program.as_str())));
            self.commands.dedup();
            self.commands.truncate(2);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// A banner starts a new test, unless the one before has got no further than its own banner.
    fn begin(&mut self, line: &Line, program: Option<&str>) -> Parsed<()> {
        let State { test, has_header, .. } = &self.state;
        let renamed = program.zip(test.program.as_deref()).is_some_and(|(new, old)| new != old);
        if *has_header || renamed || test.has_devices() || test.failure.is_some() {
            self.finish()?;
        }
        let test = &mut self.state.test;
        test.start(line.number);
        test.program = program.map(quoted).or(test.program.take());
        if let [command] = &std::mem::take(&mut self.commands)[..] {
            test.command = Some(command.clone());
        }
        Ok(())
    }

    fn row_piece(&mut self, number: usize, body: &str) -> Parsed<()> {
        if !self.state.has_header {
            return Ok(());
        }
        let cells: Vec<_> =
            cells(body).filter(|cell| !pattern!(r"^\d+:$").is_match(cell)).collect();
        if let Some(row) = Pieces::start(number, &cells) {
            self.close_row();
            limits::check_timings(self.state.test.rows.len() + self.state.short_rows.len())?;
            self.state.open_row = Some(row);
        } else if let Some(row) = &mut self.state.open_row {
            row.extend(&cells);
        } else if pieces::is_stray(&cells) && self.state.footers < self.state.banners.max(1) {
            self.log.cut_row(number);
        }
        if let Some(row) =
            self.state.open_row.as_ref().and_then(|row| row.whole(&self.state.columns))
        {
            self.state.test.rows.push(row);
            self.state.open_row = None;
        }
        Ok(())
    }

    fn close_row(&mut self) {
        self.state.short_rows.extend(self.state.open_row.take());
    }

    fn finish(&mut self) -> Parsed<()> {
        self.close_row();
        let State { mut test, columns, short_rows, footers, .. } = std::mem::take(&mut self.state);
        test.concluded = footers > 0;
        // Builds that time only the first half still print the header of both.
        let by_design = test.concluded && test.rows.is_empty();
        for pieces in short_rows {
            match pieces.first_half(&columns).filter(|_| by_design) {
                Some(row) => test.rows.push(row),
                None => {
                    self.log.cut_row(pieces.line);
                    test.rows.extend(pieces.without_figures(&columns));
                }
            }
        }
        test.record(self.input.given, self.log)
    }
}
