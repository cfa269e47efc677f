//! A CSV table as spreadsheets save it: any separator, a title above it, numbers of any locale.

use super::limits;
use super::lines::{LogSection, Parsed, pattern, quoted};

pub struct Sheet<'a> {
    /// The line of the header.
    pub line: usize,
    /// From the header on.
    text: &'a str,
    separator: u8,
    header: Vec<String>,
}

pub struct SheetRow {
    pub line: usize,
    cells: csv::StringRecord,
    header_cells: usize,
}

impl<'a> Sheet<'a> {
    pub fn new(section: LogSection<'a>, is_header: fn(&str) -> bool) -> Parsed<Self> {
        let lines = section.text.split_inclusive('\n');
        let start = lines.take_while(|line| !is_header(line)).map(str::len).sum();
        let (above, text) = section.text.split_at(start);
        let line = section.first_line + above.matches('\n').count();
        let header = text.split('\n').next().unwrap_or_default();
        let count = |separator: &u8| header.bytes().filter(|byte| byte == separator).count();
        let separator = b"|\t;,".iter().copied().max_by_key(count).unwrap_or(b',');
        let mut widths = text.split('\n').map(str::len);
        if widths.any(|width| width > limits::TABLE_LINE_BYTES) {
            return Err(format!("a line is over the limit of {} bytes", limits::TABLE_LINE_BYTES));
        }
        let header = header.split(char::from(separator)).map(fold).collect();
        Ok(Self { line, text, separator, header })
    }

    /// Ignores letter case, blanks and punctuation in the header.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|column| *column == fold(name))
    }

    pub fn needed_column(&self, name: &str) -> Parsed<usize> {
        let missing = || format!("line {}: the header has no column `{name}`", self.line);
        self.column(name).ok_or_else(missing)
    }

    /// Whether the first row has exactly one cell more than the header has names.
    pub fn lacks_one_name(&self) -> bool {
        let width = |cells: csv::StringRecord| {
            let empty = cells.iter().rev().take_while(|cell| cell.is_empty()).count();
            cells.len() - empty
        };
        let mut widths = self.records().skip(1).flatten().map(width);
        widths.find(|&width| width >= self.header_cells()) == Some(self.header_cells() + 1)
    }

    pub fn insert_column(&mut self, at: usize, name: &str) {
        self.header.insert(at, fold(name));
    }

    fn header_cells(&self) -> usize {
        self.header.iter().rposition(|name| !name.is_empty()).map_or(0, |at| at + 1)
    }

    fn records(&self) -> csv::StringRecordsIntoIter<&'a [u8]> {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(self.separator).has_headers(false).flexible(true).trim(csv::Trim::All);
        reader.from_reader(self.text.as_bytes()).into_records()
    }

    /// The rows that are not empty, without the header and its repeats.
    pub fn rows(&self) -> impl Iterator<Item = Parsed<SheetRow>> {
        let header_cells = self.header_cells();
        // The reader's own line numbers are wrong after empty lines.
        let (mut line, mut counted) = (self.line, 0);
        self.records().skip(1).filter_map(move |cells| {
            let cells = match cells {
                Ok(cells) => cells,
                Err(error) => return Some(Err(error.to_string())),
            };
            let bytes = self.text.as_bytes();
            let mut start = cells.position().map_or(counted, |at| at.byte() as usize);
            start += bytes[start..].iter().take_while(|&&byte| byte == b'\n').count();
            line += bytes[counted..start].iter().filter(|&&byte| byte == b'\n').count();
            counted = start;
            let is_empty = cells.iter().all(|cell| cell.trim_matches(['-', ':', '`']).is_empty());
            let is_header = cells.iter().zip(&self.header).all(|(cell, name)| fold(cell) == *name);
            let row = SheetRow { line, cells, header_cells };
            (!is_empty && !is_header).then(|| row.checked())
        })
    }
}

impl SheetRow {
    fn checked(self) -> Parsed<Self> {
        if self.cells.iter().any(|cell| cell.contains('\n')) && !self.is_remark() {
            return Err(format!("line {}: a quotation mark is not closed on its line", self.line));
        }
        if self
            .cells
            .iter()
            .skip(self.header_cells)
            .any(|cell| pattern!(r"^[\d.]+$").is_match(cell))
        {
            return Err(format!(
                "line {}: the row has more cells than the header; if its numbers hold commas, \
                 save the table with `;` between the cells, or with decimal points",
                self.line
            ));
        }
        Ok(self)
    }

    /// `None` for an empty cell, or a column that the table lacks.
    pub fn cell(&self, column: Option<usize>) -> Option<&str> {
        // The reader keeps the quotes of a cell that has a blank before them.
        self.cells.get(column?).map(|cell| cell.trim_matches('"')).filter(|cell| !cell.is_empty())
    }

    /// False for a row of units, a total or a remark, which has no size.
    pub fn is_data(&self, size_column: usize) -> bool {
        let has_digit = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
        self.cell(Some(size_column)).is_some_and(has_digit) && !self.is_remark()
    }

    /// Whether this is a line of text, such as a note under the table.
    fn is_remark(&self) -> bool {
        let first = self.cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
        let filled = self.cells.iter().filter(|cell| !cell.is_empty()).count();
        first.starts_with('#') || (filled < 3 && !first.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// Whether the row ends in this cell although the header has more columns.
    pub fn may_be_cut_at(&self, column: usize) -> bool {
        self.cells.len() == column + 1 && self.cells.len() < self.header_cells
    }

    pub fn error(&self, column: &str, cause: &str) -> String {
        format!("line {}: {column}: {cause}", self.line)
    }
}

fn fold(name: &str) -> String {
    let letters = name.chars().map(|c| if matches!(c, 'µ' | 'μ') { 'u' } else { c });
    letters.filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// How a table writes its numbers.
pub struct NumberStyle {
    /// `None` if no cell shows which of `.` and `,` is the decimal mark.
    decimal_mark: Option<char>,
}

impl NumberStyle {
    /// Learns the decimal mark from the columns that hold fractions.
    pub fn of(sheet: &Sheet, columns: &[Option<usize>]) -> Parsed<Self> {
        let mut shown: Option<(char, usize)> = None;
        for (row, count) in sheet.rows().zip(1..) {
            limits::check_timings(count)?;
            let row = row?;
            let cells = columns.iter().filter_map(|&column| row.cell(column));
            for (cell, mark) in cells.filter_map(|cell| Some((cell, decimal_mark(cell)?))) {
                let (first, line) = *shown.get_or_insert((mark, row.line));
                if first != mark {
                    return Err(format!(
                        "line {}: `{}` has `{mark}` as its decimal mark, but line {line} has `{first}`",
                        row.line,
                        quoted(cell)
                    ));
                }
            }
        }
        let by_separator = (sheet.separator == b',').then_some('.');
        Ok(Self { decimal_mark: shown.map(|(mark, _)| mark).or(by_separator) })
    }

    pub fn decimal(&self, cell: &str) -> Parsed<f64> {
        let cell = quoted(cell.trim_start_matches('\''));
        let Some(mark) = self.decimal_mark.or((!cell.contains(['.', ','])).then_some('.')) else {
            return Err(format!(
                "the mark in `{cell}` could separate thousands or decimals; \
                 save the table without a thousands separator, and with two decimals"
            ));
        };
        let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
        let grouped = pattern!(r"^\+?[1-9][0-9]{0,2}(?:[.,'’_\s][0-9]{2,3})*[.,'’_\s][0-9]{3}$");
        let digits = if grouped.is_match(whole) {
            whole.replace(|c: char| !c.is_ascii_digit(), "")
        } else {
            whole.to_owned()
        };
        let plain = if fraction.is_empty() { digits } else { format!("{digits}.{fraction}") };
        let has_other_mark = fraction.is_empty() && whole.contains('.') && !grouped.is_match(whole);
        let number = plain.parse().ok().filter(|_| !has_other_mark);
        number.ok_or_else(|| format!("`{cell}` is not a number"))
    }

    pub fn whole(&self, cell: &str) -> Parsed<u64> {
        let number = self.decimal(cell)?;
        let cell = quoted(cell);
        if cell.contains(['e', 'E']) {
            return Err(format!("`{cell}` may have lost digits; save the column as whole numbers"));
        }
        if number.fract() != 0.0 || number < 0.0 {
            return Err(format!("`{cell}` is not a whole number"));
        }
        Ok(number as u64)
    }
}

/// The last mark of a number, unless it could also be a thousands separator.
fn decimal_mark(cell: &str) -> Option<char> {
    let found = pattern!(r"^([0-9.,'’\s]*)([.,])([0-9]+(?:[eE][+-]?[0-9]+)?)$").captures(cell)?;
    let (whole, mark) = (&found[1], found[2].chars().next()?);
    let could_group = found[3].len() == 3 && pattern!(r"^[1-9][0-9]{0,2}$").is_match(whole);
    (!could_group && !whole.contains(mark)).then_some(mark)
}
