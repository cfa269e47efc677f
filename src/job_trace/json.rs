//! Splits a JSON stream into values without building them.
//!
//! A trace has millions of events, and few of them matter. Kineto writes its JSON by hand, so the
//! others may hold what a strict parser refuses: `nan`, a missing value, bytes that are not UTF-8.

use std::io::{self, Read};

use serde::de::DeserializeOwned;

use super::limits;
use crate::model::units::exact_size;

const BLOCK_BYTES: usize = 256 << 10;

pub struct JsonStream<R> {
    reader: R,
    buffer: Vec<u8>,
    /// The first byte of `buffer` that is not consumed.
    start: usize,
    /// The bytes of the stream before `buffer`.
    dropped: u64,
}

impl<R: Read> JsonStream<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new(), start: 0, dropped: 0 }
    }

    /// Reads at least as much as is unconsumed, so a long value is scanned only a few times.
    /// Returns false at the end of the stream.
    fn refill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..self.start);
        self.dropped += std::mem::take(&mut self.start) as u64;
        if self.buffer.len() >= limits::ITEM_BYTES {
            let limit = exact_size(limits::ITEM_BYTES as u64);
            return Err(self.invalid(&format!("one value is over the limit of {limit}")));
        }
        let wanted = BLOCK_BYTES.max(self.buffer.len());
        self.buffer.reserve(wanted);
        Ok(self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }

    /// The next byte that is not blank or a separator.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            let rest = skip_separators(&self.buffer[self.start..]);
            self.start = self.buffer.len() - rest.len();
            if let Some(&byte) = rest.first() {
                return Ok(Some(byte));
            }
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    /// Consumes the bracket if it is next.
    pub fn accept(&mut self, bracket: u8) -> io::Result<bool> {
        let found = self.peek()?.ok_or_else(cut_off)? == bracket;
        self.start += usize::from(found);
        Ok(found)
    }

    pub fn value(&mut self) -> io::Result<JsonValue<'_>> {
        self.peek()?;
        loop {
            match value_length(&self.buffer[self.start..]) {
                Some(0) => return Err(self.invalid("a bracket closes nothing")),
                Some(length) => {
                    self.start += length;
                    return Ok(JsonValue(&self.buffer[self.start - length..self.start]));
                }
                None if self.refill()? => {}
                None => return Err(cut_off()),
            }
        }
    }

    pub fn invalid(&self, cause: &str) -> io::Error {
        let offset = self.dropped + self.start as u64;
        io::Error::other(format!("it is not a valid trace: at byte {offset}, {cause}"))
    }
}

fn cut_off() -> io::Error {
    io::Error::other("the JSON is cut off; the profiler or a copy may not have finished")
}

fn skip_separators(bytes: &[u8]) -> &[u8] {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':');
    &bytes[bytes.iter().position(|byte| !is_separator(byte)).unwrap_or(bytes.len())..]
}

/// The length of the value that `bytes` start with, or `None` if its end is not among them.
fn value_length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0u32, 0);
    loop {
        match *bytes.get(at)? {
            b'"' => {
                at += 1;
                loop {
                    match *bytes.get(at)? {
                        b'"' => break,
                        b'\\' => at += 2,
                        _ => at += 1,
                    }
                }
                if depth == 0 {
                    return Some(at + 1);
                }
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' if depth == 0 => return Some(at),
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// The bytes of one value. The default is a missing one.
#[derive(Clone, Copy, Default)]
pub struct JsonValue<'a>(pub &'a [u8]);

impl<'a> JsonValue<'a> {
    /// A string without its quotes and with its escapes as they are, or a number as it is written.
    pub fn text(self) -> &'a str {
        str::from_utf8(self.0).unwrap_or_default().trim_ascii().trim_matches('"')
    }

    /// Also from a string, which is how some profilers write numbers.
    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        self.text().parse().ok()
    }

    pub fn parse<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_slice(self.0).ok()
    }

    /// None for a value that is no object.
    fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut rest = self.0.strip_prefix(b"{").unwrap_or_default();
        std::iter::from_fn(move || {
            let from_key = skip_separators(rest);
            let (key, after) = from_key.split_at(value_length(from_key)?);
            let from_value = after.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
            let value;
            (value, rest) = from_value.split_at(value_length(from_value)?);
            Some((key.strip_prefix(b"\"")?.strip_suffix(b"\"")?, Self(value)))
        })
    }

    /// Scans only as far as the member.
    pub fn member(self, key: &str) -> Option<Self> {
        self.members().find(|member| member.0 == key.as_bytes()).map(|member| member.1)
    }

    /// Several members in one scan. Case is ignored, as it changed between profiler versions.
    pub fn fields<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        for (key, value) in self.members() {
            if let Some(at) = keys.iter().position(|it| key.eq_ignore_ascii_case(it.as_bytes())) {
                values[at] = value;
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_a_strict_parser_refuses_do_not_hide_their_neighbours() {
        let event = JsonValue(br#"{"a": nan, "b": , "c": "}\"", "D": {"a": [1, 2]}, "e": 7 }"#);
        let [c, d, e] = event.fields(["c", "d", "e"]);
        assert_eq!(c.parse(), Some(String::from("}\"")));
        assert_eq!(d.member("a").unwrap().parse(), Some([1, 2]));
        assert_eq!(e.number(), Some(7));
    }

    #[test]
    fn values_are_whole_across_blocks() {
        let long = format!("{{\"a\": \"{}\"}}", "\\\"]".repeat(BLOCK_BYTES));
        let text = format!("[{long},\n{long}]");
        let mut stream = JsonStream::new(text.as_bytes());
        assert!(stream.accept(b'[').unwrap());
        for _ in 0..2 {
            assert_eq!(stream.value().unwrap().0, long.as_bytes());
        }
        assert!(stream.accept(b']').unwrap());
        assert_eq!(stream.peek().unwrap(), None);
    }
}
