//! Helpers for text that people read and type.

use std::fmt::Display;

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest_by(word, candidates.into_iter().map(|candidate| (candidate, candidate)))
}

/// The value whose spelling `word` is most likely a misspelling of.
pub fn nearest_by<'a, T>(word: &str, spellings: impl Iterator<Item = (&'a str, T)>) -> Option<T> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |spelling| {
        strsim::jaro_winkler(&word, spelling)
            + strsim::normalized_damerau_levenshtein(&word, spelling)
    };
    let scored = spellings.map(|(spelling, value)| (likeness(spelling), value));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, value)| value)
}

pub fn parse_flag(text: &str) -> Result<bool, String> {
    text.to_lowercase().parse().map_err(|_| format!("`{text}` is neither true nor false"))
}

/// "1 case", "2 cases".
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let ending = match noun {
        _ if number == "1" => "",
        _ if noun.ends_with("series") => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// "a, b, c", or the first few "and 40 more".
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    const MOST: usize = 8;
    let mut items = items.into_iter();
    let first = join(items.by_ref().take(MOST), ", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Numbers as Linux lists CPUs: "0-3,8".
pub fn number_list(numbers: impl IntoIterator<Item = u32>) -> String {
    let mut runs: Vec<(u32, u32)> = Vec::new();
    for number in numbers {
        match runs.last_mut() {
            Some((_, last)) if last.checked_add(1) == Some(number) => *last = number,
            _ => runs.push((number, number)),
        }
    }
    join(runs.into_iter().map(|(first, last)| span(first, last)), ",")
}

/// A long list as its start and a hash, so that a title stays short and still tells two apart.
pub fn abridged(list: impl Display) -> String {
    const LONGEST: usize = 40;
    let text = list.to_string();
    if text.len() <= LONGEST {
        text
    } else {
        format!(
            "{}... #{}",
            &text[..text.floor_char_boundary(LONGEST / 2)],
            super::short_hash(&text)
        )
    }
}

/// "3", or "3-7".
pub fn span(first: u32, last: u32) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// External text as one line with no control characters, which a terminal would obey.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || c == ' ');
    join(words.filter(|word| !word.is_empty()), " ")
}

/// External text as a CSV cell that no spreadsheet takes for a formula.
pub fn cell(text: &str) -> String {
    let line = one_line(text);
    if line.starts_with(['=', '+', '-', '@']) { format!("'{line}") } else { line }
}

/// Whether a character may stand in a name that becomes part of a path.
pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

pub const MAX_NAME_LENGTH: usize = 100;

/// Checks a name that becomes part of a path.
pub fn check_name(name: &str) -> Result<String, String> {
    let sound = (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.chars().all(is_name_char)
        && !name.starts_with(['.', '-']);
    if sound {
        return Ok(name.to_owned());
    }
    Err(format!(
        "use 1 to {MAX_NAME_LENGTH} letters, digits, `.`, `_` and `-`, not starting with `.` or `-`, \
         such as `{}`",
        mend_name(name)
    ))
}

/// The nearest name that [`check_name`] accepts.
pub fn mend_name(text: &str) -> String {
    let mended = join(text.split(|c| !is_name_char(c)).filter(|part| !part.is_empty()), "-");
    let mended = mended.trim_start_matches(['.', '-']);
    if mended.is_empty() { "plan".into() } else { mended.chars().take(MAX_NAME_LENGTH).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mended_name_is_accepted_and_cannot_leave_a_folder() {
        for (text, mended) in [("my plan (2)", "my-plan-2"), ("../../x", "x"), ("试验", "plan")] {
            assert!(check_name(text).is_err());
            assert_eq!(mend_name(text), mended);
            assert!(check_name(mended).is_ok());
        }
    }

    #[test]
    fn numbers_are_listed_in_runs() {
        assert_eq!(number_list([0, 1, 2, 3, 8, 10, 11]), "0-3,8,10-11");
    }
}
