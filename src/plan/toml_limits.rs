//! Refuses TOML that is too deep or has too many parts, before any of it is built.
//!
//! The parser bounds brackets and dotted keys each by itself. Together they overflow the stack.

use std::ops::Range;

use toml_parser::lexer::TokenKind as Kind;

use super::limits;

/// The first position that is over a limit, and which limit.
pub fn excess(text: &str) -> Option<(Range<usize>, String)> {
    // The depth just inside each bracket that is open.
    let mut open = Vec::new();
    let (mut depth, mut items) = (0, 0);
    for token in toml_parser::Source::new(text).lex() {
        let kind = token.kind();
        match kind {
            Kind::Dot => depth += 1,
            Kind::LeftSquareBracket | Kind::LeftCurlyBracket => {
                depth += 1;
                open.push(depth);
            }
            Kind::RightSquareBracket | Kind::RightCurlyBracket => {
                depth = open.pop().map_or(depth, |inside| inside - 1);
            }
            Kind::Comma => depth = open.last().copied().unwrap_or(depth),
            Kind::Newline if open.is_empty() => depth = 0,
            Kind::Equals => {}
            _ => continue,
        }
        items += usize::from(!matches!(
            kind,
            Kind::Newline | Kind::RightSquareBracket | Kind::RightCurlyBracket
        ));
        let message = if depth > limits::NESTING {
            format!("keys and values are nested over the limit of {} deep", limits::NESTING)
        } else if items > limits::ITEMS {
            format!("over the limit of {} keys and values", limits::ITEMS)
        } else {
            continue;
        };
        return Some((token.span().start()..token.span().end(), message));
    }
    None
}
