//! The text that all releases of nccl-tests and rccl-tests print.

use super::pieces::{self, PartialRow, RowLayout};
use super::record::record;
use super::test::{NcclTest, library_version};
use crate::import::format::{LogFormat, ReaderInput};
use crate::import::limits;
use crate::import::lines::{LogLine, Parsed, cells, number_after, pattern, quoted};
use crate::import::log::LogFile;
use crate::import::prefix::LinePrefix;
use crate::import::setup::{FactKind, LoggedSetup};

pub const FORMAT: LogFormat = LogFormat {
    name: "nccl-tests",
    identifies: |line| {
        pattern!(
            r"(?x) nThread\s+\d+\s+nGpus | Collective\ test\ starting | [nr]ccl-tests:?\ [Vv]ersion
            | Rank\s+\d+\s+(?:Group\s+\d+\s+)?Pid | size[\s|]+count[\s|]+type"
        )
        .is_match(line)
    },
    read,
};

fn read(input: ReaderInput, log: &mut LogFile) -> Parsed<()> {
    let mentions_rccl = pattern!("rccl-tests|RCCL").is_match(input.section.text);
    let (state, later_versions, later_variables) = Default::default();
    let mut reader = Reader { input, log, mentions_rccl, state, later_versions, later_variables };
    for line in input.section.lines() {
        reader.line(&line)?;
    }
    reader.state.test.table.setup.fill_from(&reader.later_versions);
    reader.state.test.table.setup.fill_from(&reader.later_variables);
    reader.finish()
}

struct Reader<'a> {
    input: ReaderInput<'a>,
    log: &'a mut LogFile,
    mentions_rccl: bool,
    state: State,
    /// Those that are printed below the rows of the current test.
    later_versions: LoggedSetup,
    later_variables: LoggedSetup,
}

/// The test that is being read.
#[derive(Default)]
struct State {
    test: NcclTest,
    /// The line of the first header, or else the last line of the test's preamble.
    command_is_above: usize,
    has_header: bool,
    layout: RowLayout,
    prefix: LinePrefix,
    /// Whether the line above the header names only the in-place half.
    only_in_place: bool,
    open_row: Option<PartialRow>,
    /// Rows that ended before their last column.
    short_rows: Vec<PartialRow>,
    /// Whether other text follows the last row.
    has_text_below: bool,
    /// Whether the rows that follow are of another table, whose header is missing.
    has_ended: bool,
    /// Separate jobs that print into one file each have their own banner and footer.
    banners: u32,
    footers: u32,
}

impl State {
    fn is_concluded(&self) -> bool {
        self.footers >= self.banners.max(1)
    }

    fn has_rows(&self) -> bool {
        !self.test.rows.is_empty() || self.open_row.is_some() || !self.short_rows.is_empty()
    }

    fn mixes_jobs(&self) -> bool {
        self.banners > 1 && !self.is_concluded()
    }
}

impl Reader<'_> {
    fn line(&mut self, line: &LogLine) -> Parsed<()> {
        let text = line.text;
        let stripped = self.state.prefix.strip(text);
        let mut body = &*stripped;
        if let Some(before) = pieces::before_debug_message(body, &self.state.test.table.hosts) {
            body = before;
            self.debug_message(text);
        } else if let Some(failure) = pattern!(r"Test \w+ failure.*").find(text) {
            self.state.test.failure.get_or_insert_with(|| quoted(failure.as_str()));
            // The host's name is printed right after the piece of a row.
            body = pattern!(r"\S*:?\s*Test \w+ failure").split(body).next().unwrap_or_default();
        } else if self.preamble(line)? || self.header_or_footer(line)? || self.versions(text) {
            return Ok(());
        }
        self.row_piece(line.number, body)
    }

    fn debug_message(&mut self, text: &str) {
        let concluded = self.state.is_concluded();
        let test = &mut self.state.test;
        if let Some(set) = pattern!(r"([NR]CCL_\w+) set by environment to (.*?)\.?$").captures(text)
        {
            let setup = if concluded { &mut self.later_variables } else { &mut test.table.setup };
            setup.add_typed_variable(&set[1], &set[2]);
        } else if let Some(init) = pattern!(r"nranks (\d+) .*Init COMPLETE").captures(text) {
            if !concluded && test.communicator_sizes.len() < 2 {
                test.communicator_sizes.extend(init[1].parse::<u32>());
            }
        } else if let Some(network) = pattern!(r"INFO Using network (\S+)").captures(text) {
            self.add_fact(FactKind::Hardware, "network", &network[1]);
        } else if let Some(code) = number_after(text, "cudaDriverVersion") {
            self.add_fact(
                FactKind::Version,
                "cuda",
                &format!("{}.{}", code / 1000, code % 1000 / 10),
            );
        } else {
            self.versions(text);
        }
    }

    /// Returns whether the line states a version.
    fn versions(&mut self, text: &str) -> bool {
        let versions = pattern!(
            r"\b(NCCL|RCCL|HIP|ROCm|nccl-tests|rccl-tests):? [Vv]ersion[\s:]+([0-9][\w.:-]*|[\w.-]+:[\w.:-]+)"
        );
        let Some(found) = versions.captures(text) else { return false };
        self.add_fact(FactKind::Version, &found[1].to_lowercase(), found[2].trim_end_matches('.'));
        if let Some(code) = number_after(text, "nccl-library=") {
            self.add_fact(FactKind::Version, "nccl", &library_version(code));
        }
        true
    }

    /// The library prints these before a test's first row, so later ones are of the next test.
    fn add_fact(&mut self, kind: FactKind, name: &str, value: &str) {
        if self.state.is_concluded() || (self.state.has_rows() && !self.state.mixes_jobs()) {
            self.later_versions.add(kind, name, value);
        } else {
            self.state.test.table.setup.add(kind, name, value);
        }
    }

    /// Reads a line that a test prints above its header, and returns whether it was one.
    fn preamble(&mut self, line: &LogLine) -> Parsed<bool> {
        let text = line.text;
        let rank = pattern!(
            r"Rank\s+(\d+)\s+(?:Group\s+(\d+)\s+)?Pid\s+\d+\s+on\s+(\S+)\s+device\s+\d+\s*(?:\[\S*\])?\s*(.*)"
        );
        if let Some(found) = pattern!(r"Collective test starting:\s*(\S+)").captures(text) {
            self.begin_at_banner(line.number, Some(&found[1]))?;
        } else if text.contains("nccl-tests version") {
            self.begin_at_banner(line.number, None)?;
            self.versions(text);
        } else if pattern!(r"nThread\s+\d+\s+nGpus").is_match(text) {
            self.begin_at_banner(line.number, None)?;
            self.state.banners += 1;
            read_settings(text, &mut self.state.test);
        } else if text.contains("# Blocking Enabled") {
            self.state.test.blocks = true;
        } else if let Some(found) = rank.captures(text) {
            let group = found.get(2).and_then(|group| group.as_str().parse().ok());
            let rank = found[1].parse().unwrap_or(u32::MAX);
            // A rank belongs to the table below it. Only separate jobs list rank 0 twice in a row.
            let State { test, has_header, .. } = &self.state;
            let starts_list = test.ranks.contains_key(&rank) && (rank > 0 || test.ranks.len() > 1);
            self.begin(line.number, (*has_header || starts_list) && !self.state.mixes_jobs())?;
            self.state.test.add_rank(rank, group.unwrap_or(0), &found[3], &found[4]);
        } else if !self.state.has_header && is_omission(text) {
            self.state.test.list_is_cut = true;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn header_or_footer(&mut self, line: &LogLine) -> Parsed<bool> {
        let text = line.text;
        if let Some(header) = pattern!(r"size[\s|]+count[\s|]+type.*").find(text) {
            let only_in_place = self.state.only_in_place;
            let is_new = self.state.has_rows() && !self.state.mixes_jobs();
            self.begin(line.number, is_new || self.state.is_concluded())?;
            self.state.layout = RowLayout::new(cells(header.as_str()), only_in_place)
                .map_err(|cause| format!("line {}: {cause}", line.number))?;
            self.state.prefix = LinePrefix::of_header(&text[..header.start()]);
            (self.state.has_header, self.state.only_in_place) = (true, false);
        } else if pattern!(r"#\s+(?:out-of-place|in-place)").is_match(text) {
            self.state.only_in_place = !text.contains("out-of-place");
        } else if let Some(count) = pattern!(r"Out of bounds values\s*:\s*(\d+)").captures(text) {
            self.close_row();
            self.state.footers += 1;
            self.state.test.reports_errors |= &count[1] != "0";
        } else if text.contains("Avg bus bandwidth") {
            self.state.footers = self.state.footers.max(1);
        } else if !pattern!(r"# Testing \d+ cycle").is_match(text) {
            return Ok(false);
        }
        Ok(true)
    }

    /// A banner starts a new test, unless the current one has printed nothing but banners.
    fn begin_at_banner(&mut self, line: usize, program: Option<&str>) -> Parsed<()> {
        // The library reads its variables after the banner, so these are of the test above.
        let variables = std::mem::take(&mut self.later_variables);
        self.state.test.table.setup.fill_from(&variables);
        let State { test, has_header, footers, .. } = &self.state;
        let is_other = program.zip(test.program.as_deref()).is_some_and(|(new, old)| new != old);
        let is_over = *has_header || *footers > 0 || test.failure.is_some();
        self.begin(line, is_over || is_other || !test.ranks.is_empty())?;
        self.state.test.program = program.map(quoted).or(self.state.test.program.take());
        Ok(())
    }

    /// Notes a line above the rows, which is of a new test if `is_new`.
    fn begin(&mut self, line: usize, is_new: bool) -> Parsed<()> {
        if is_new {
            self.finish()?;
            let setup = &mut self.state.test.table.setup;
            setup.fill_from(&std::mem::take(&mut self.later_versions));
            setup.fill_from(&std::mem::take(&mut self.later_variables));
        }
        if self.state.test.table.line == 0 {
            self.state.test.table.line = line;
        }
        if !self.state.has_header {
            self.state.command_is_above = line;
        }
        Ok(())
    }

    fn row_piece(&mut self, number: usize, body: &str) -> Parsed<()> {
        let state = &mut self.state;
        if !state.has_header || state.has_ended || state.is_concluded() {
            return Ok(());
        }
        // `srun -l` labels the rest of a row that other output has split.
        let is_label = |cell: &str| pattern!(r"^[0-9]+:$").is_match(cell);
        let cells = Vec::from_iter(cells(body).filter(|cell| !is_label(cell)));
        if let Some(row) = PartialRow::start(number, &cells) {
            let restarts = state.test.rows.last().is_some_and(|last| row.restarts_after(last));
            if std::mem::take(&mut state.has_text_below) && restarts && !state.mixes_jobs() {
                state.has_ended = true;
                return Ok(());
            }
            limits::check_timings(state.test.rows.len() + state.short_rows.len())?;
            state.short_rows.extend(state.open_row.replace(row));
            self.log.mark_handled(number);
        } else if let Some(row) = &mut state.open_row {
            if row.extend(&cells) {
                self.log.mark_handled(number);
            }
        } else if pieces::is_row_without_start(&cells) {
            self.log.cut_row(number);
        } else {
            state.has_text_below |= body.contains(char::is_alphabetic);
        }
        if let Some(row) = state.open_row.as_ref().and_then(|row| row.whole(&state.layout)) {
            state.test.rows.push(row);
            state.open_row = None;
        }
        Ok(())
    }

    fn close_row(&mut self) {
        self.state.short_rows.extend(self.state.open_row.take());
    }

    fn finish(&mut self) -> Parsed<()> {
        self.close_row();
        let State { mut test, layout, short_rows, footers, command_is_above, .. } =
            std::mem::take(&mut self.state);
        if test.table.line == 0 && test.failure.is_none() {
            return Ok(());
        }
        test.concluded = footers > 0;
        // Builds that time only the first half still print the header of both.
        let has_one_half = test.concluded && test.rows.is_empty();
        for partial in short_rows {
            match partial.first_half(&layout).filter(|_| has_one_half) {
                Some(row) => test.rows.push(row),
                None => {
                    self.log.cut_row(partial.line);
                    test.rows.extend(partial.without_figures(&layout));
                }
            }
        }
        let invocation = self.log.invocation(command_is_above);
        test.command = invocation.command.filter(|command| {
            let is_own =
                |own: &String| own.split("_perf").next() == command.program.split("_perf").next();
            command.program.contains("_perf") && test.program.as_ref().is_none_or(is_own)
        });
        let setup = &mut test.table.setup;
        setup.fill_from(&invocation.variables);
        let backend = backend(setup, self.mentions_rccl);
        setup.add(FactKind::Backend, "backend", backend);
        record(test, self.input, self.log)
    }
}

/// Whether a line says that lines were left out when the log was pasted.
fn is_omission(text: &str) -> bool {
    pattern!(r"(?i)(?:^|\s)[\[(<]?(?:\.{3,}|…|⋮)[\])>]?(?:\s|$)|\b(?:snip|omitted|truncated)\b")
        .is_match(text)
}

/// Reads the line that begins with `nThread`.
fn read_settings(text: &str, test: &mut NcclTest) {
    let calls = pattern!(r"\d\s+iters:\s*(\d+)").captures(text);
    test.table.calls = calls.and_then(|calls| calls[1].parse().ok());
    test.table.warmup = number_after(text, "warmup iters:");
    let counts = number_after(text, "nThread").zip(number_after(text, "nGpus"));
    test.ranks_per_process = counts.and_then(|(threads, gpus)| threads.checked_mul(gpus));
    test.width = number_after(text, "agg iters:");
    test.replays = number_after(text, "graph:");
    test.unchecked = number_after(text, "validation:") == Some(0);
}

/// A test that states neither its library nor its devices goes by the rest of its file.
fn backend(setup: &LoggedSetup, file_mentions_rccl: bool) -> &'static str {
    let states = |pattern: &regex::Regex| {
        let mut facts = setup.facts().filter(|(kind, ..)| *kind >= FactKind::Version);
        facts.any(|(_, name, value)| pattern.is_match(name) || pattern.is_match(&value))
    };
    let is_rccl = states(pattern!("^rccl|AMD|Radeon|Instinct"))
        || (file_mentions_rccl && !states(pattern!("^nccl|^device_model")));
    if is_rccl { "rccl" } else { "nccl" }
}
