//! Recognises secrets by their name, their place or their form.

use std::ops::Range;

use crate::model::pattern;

pub const MASK: &str = "(masked)";

/// Where a secret stands in a text, with the name that it is given there.
pub type Found<'a> = (Range<usize>, Option<&'a str>);

/// `${secret:NAME}`.
pub fn reference() -> &'static regex::Regex {
    pattern!(r"\$\{secret:([A-Za-z_][A-Za-z0-9_]*)\}")
}

/// Whether a variable, option or header of this name holds a secret in this value.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_switch = pattern!(r"(?i)^(?:[0-9]{0,2}|true|false|yes|no|on|off|none)$").is_match(value);
    let name = name.trim_start_matches('-').to_uppercase().replace("TOKENIZ", "");
    // Such as the projection's `tokens`, or `MAX_TOKENS`.
    let is_count = name.contains("TOKENS") && !value.contains(char::is_alphabetic);
    let words = Vec::from_iter(name.split(['_', '.', '-']));
    let is_location = matches!(words[..], ["PWD"] | [.., "FILE" | "PATH" | "DIR" | "SOCK"]);
    let is_secret_word = |word: &&str| {
        pattern!(
            r"(?x) TOKEN | SECRET | PASS(?:W|PHRASE) | CREDENTIAL | COOKIE | BEARER | AUTHORIZATION
            | (?:API|ACCESS|AUTH|PRIVATE)KEY | ^(?:KEY|AUTH|PASS|PWD|PSK|PAT|SIG|SIGNATURE)[0-9]*$"
        )
        .is_match(word)
    };
    !(is_switch || is_count || is_location || words[0] == "NO") && words.iter().any(is_secret_word)
}

/// Whether the last of these arguments is a secret because of those before it.
pub fn follows_option(arguments: &[String]) -> Option<&str> {
    let (name, value) = match arguments {
        [.., option, name, value] if ["-genv", "-env"].contains(&&**option) => (name, value),
        [.., option, value] if option.starts_with('-') && !option.contains('=') => (option, value),
        _ => return None,
    };
    let is_login = ["-u", "--user"].contains(&&**name) && value.contains(':');
    let is_option = name.starts_with('-') && value.starts_with('-');
    (!is_option && is_literal(value) && (is_login || is_secret(name, value))).then_some(name)
}

/// Whether the text is a value itself, and not a reference, placeholder or variable of a shell.
pub fn is_literal(value: &str) -> bool {
    !pattern!(r"^(?:\(masked\)|\$\{|\$\(|\$[A-Z_][A-Z0-9_]*$|\{\{?[a-z_]+\})").is_match(value)
}

/// The secrets that show by their surroundings or their form. They may overlap.
pub fn find(text: &str) -> Vec<Found<'_>> {
    let by_form = pattern!(
        r#"(?x)
        ://([^\s/]+)@
        | ://[A-Za-z0-9_.%-]*:([A-Za-z+][^\s@]*)@
        | (?i-u:\bBearer)(?:\ +|%20)([A-Za-z0-9_.~+/=-]{8,})
        | (?:^|[\s"'])(?:-u|--user)[\s"',=]+([A-Za-z0-9_.@-]+:[^\s"']+)
        | (?-u:\b((?:hf_|gh[oprsu]_|github_pat_|glpat-|sk-|xox[abprs]-|nvapi-)[\w-]{20,}
            | (?:AKIA|ASIA)[A-Z0-9]{16}
            | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))
        | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----([A-Za-z0-9\s+/=\\]+)"#
    );
    let by_form = by_form.captures_iter(text);
    let by_form = by_form.filter_map(|found| found.iter().skip(1).flatten().next());
    let mut all = Vec::from_iter(by_form.map(|secret| (secret.range(), None)));

    let assignments =
        pattern!(r#"(?-u)([\w.-]+)(?:\\?["'])?[ \t]*([=:])[ \t]*"#).captures_iter(text);
    let hydra = pattern!(r#"(?-u)-g?env[ "',]+(\w+)["']?([ ,]+)"#).captures_iter(text);
    let options = pattern!(r#"(?-u)\B(--?[A-Za-z][\w-]*)["']?([ ,]+)"#).captures_iter(text);
    for found in assignments.chain(hydra).chain(options) {
        let (_, [name, separator]) = found.extract();
        if !is_secret(name, "text") {
            continue;
        }
        let range = value_at(text, found.get_match().end());
        let value = &text[range.clone()];
        // In prose a colon follows many words, such as "token".
        let is_setting = separator != ":"
            || found[0].contains(['"', '\''])
            || pattern!(r"(?i)authorization|passw").is_match(name)
            || value.len() >= 8 && value.contains(|c: char| c.is_ascii_digit());
        let is_option = name.starts_with('-') && separator != "=" && value.starts_with('-');
        if is_setting && !is_option && is_secret(name, value) {
            all.push((range, Some(name)));
        }
    }
    let references = Vec::from_iter(reference().find_iter(text).map(|found| found.range()));
    let is_in_reference = |range: &Range<usize>| {
        let next = references.partition_point(|it| it.end <= range.start);
        references.get(next).is_some_and(|it| it.start < range.end)
    };
    all.retain(|(range, _)| is_literal(&text[range.clone()]) && !is_in_reference(range));
    all
}

/// The value that starts here: what is in quotes or brackets, or else one word after any scheme.
fn value_at(text: &str, start: usize) -> Range<usize> {
    const LONGEST: usize = 8 << 10;
    let value = pattern!(
        r#"^(?:"((?:\\.|[^"\\\n])*)"|'([^'\n]*)'|\\"([^"\n]*)\\"|(\[[^\]\n]*\])|(?i:(?:bearer|basic|token)(?: +|%20))?([^\s"'`]*))"#
    );
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    let found = value.captures(rest).expect("it matches the empty text");
    let secret = found.iter().skip(1).flatten().next().expect("each branch captures");
    // A word ends before the next setting of a list or a URL, and before a placeholder.
    let next = pattern!(r"[,;&][\w.-]+=|[,;&]$|\{[a-z_]+\}").find(secret.as_str());
    let length = next.filter(|_| found.get(5).is_some()).map_or(secret.len(), |next| next.start());
    start + secret.start()..start + secret.start() + length
}
