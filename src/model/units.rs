//! Sizes and times, as people type and read them.

const SIZE_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// Reads "4096", "4K", "4 kb" or "1.5MiB". Every unit is a power of 1024, as in nccl-tests.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let compact = text.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_', "");
    let unreadable =
        || format!("`{text}` is not a size; write one like 4096, \"4KiB\" or \"1.5M\"");
    if compact.contains(',') {
        return Err(format!(
            "the comma in `{text}` could be a decimal mark or a separator; write \"1.5M\" or 1500, \
             and put several sizes in a list"
        ));
    }
    if super::pattern!(r"[0-9]\s+[0-9]").is_match(text) {
        return Err(format!(
            "`{text}` could be one size or several; leave out the blanks between digits, or put \
             the sizes in a list"
        ));
    }
    let digits_end = compact.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = compact.split_at(digits_end.unwrap_or(compact.len()));
    let shift = match unit {
        "" | "b" | "byte" | "bytes" => 0,
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        _ => return Err(unreadable()),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled: u64 = format!("{whole}{fraction}").parse().map_err(|_| unreadable())?;
    let divisor = u32::try_from(fraction.len()).ok().and_then(|places| 10u128.checked_pow(places));
    let divisor = divisor.ok_or_else(unreadable)?;
    if shift == 0 && !fraction.is_empty() {
        return Err(format!("`{text}` has a decimal point but no unit above bytes"));
    }
    u64::try_from((u128::from(scaled) << shift) / divisor)
        .map_err(|_| format!("`{text}` is too large"))
}

/// The size in the largest unit that states it exactly, so that two sizes never print alike.
pub fn exact_size(bytes: u64) -> String {
    let unit = if bytes == 0 { 0 } else { bytes.trailing_zeros() / 10 };
    format!("{} {}", bytes >> (10 * unit), SIZE_UNITS[unit as usize])
}

/// The size to three digits, for estimates and free memory.
pub fn rough_size(bytes: u64) -> String {
    let unit = bytes.max(1).ilog2() / 10;
    if bytes.trailing_zeros() >= 10 * unit {
        return exact_size(bytes);
    }
    let scaled = bytes as f64 / (1u64 << (10 * unit)) as f64;
    format!("{} {}", three_digits(scaled), SIZE_UNITS[unit as usize])
}

pub fn rough_time(us: f64) -> String {
    match us {
        ..999.5 => format!("{} us", three_digits(us)),
        ..999_500.0 => format!("{} ms", three_digits(us / 1e3)),
        _ => format!("{} s", three_digits(us / 1e6)),
    }
}

/// A wall time: "12.3 s", "4 min 10 s", "2 h 5 min".
pub fn rough_duration(seconds: f64) -> String {
    let (whole, minutes) = (seconds.round() as u64, (seconds / 60.0).round() as u64);
    let both = |large: String, small: u64, unit: &str| match small {
        0 => large,
        _ => format!("{large} {small} {unit}"),
    };
    match whole {
        ..100 => rough_time(seconds * 1e6),
        100..3600 => both(format!("{} min", whole / 60), whole % 60, "s"),
        _ => both(format!("{} h", minutes / 60), minutes % 60, "min"),
    }
}

/// "1.25x".
pub fn factor(ratio: f64) -> String {
    format!("{}x", three_digits(ratio))
}

/// "+3.2%", "-48%".
pub fn percent_change(percent: f64) -> String {
    match percent.abs() {
        ..0.05 => "0.0%".into(),
        ..9.95 | 99.0..100.0 => format!("{percent:+.1}%"),
        _ => format!("{percent:+.0}%"),
    }
}

/// Three significant digits, or the whole part where that has more.
pub fn three_digits(value: f64) -> String {
    let rounded = significant(value, 3);
    if rounded == 0.0 || !rounded.is_finite() {
        return format!("{value:.0}");
    }
    let decimals = (2.0 - rounded.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{value:.decimals$}")
}

/// A figure as files hold it: far finer than any clock, but free of binary rounding noise.
pub fn stored(value: f64) -> f64 {
    significant(value, 9)
}

fn significant(value: f64, digits: i32) -> f64 {
    if !value.is_normal() {
        return value;
    }
    let places = digits - 1 - value.abs().log10().floor() as i32;
    let scale = 10f64.powi(places.abs());
    if places >= 0 { (value * scale).round() / scale } else { (value / scale).round() * scale }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_a_power_of_1024() {
        for (text, bytes) in [
            ("128B", 128),
            ("4096", 4096),
            ("1K", 1024),
            ("1 kb", 1024),
            (" 1KiB ", 1024),
            ("1.5M", 1_572_864),
            ("0.1k", 102),
            ("2G", 1 << 31),
            ("1_048_576", 1 << 20),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn ambiguous_and_absurd_sizes_are_refused() {
        for text in [
            "",
            "K",
            "1,5M",
            "1,024",
            "1.024",
            "-1",
            "1X",
            "1.2.3K",
            "99999999999T",
            "1e3",
            "128 256",
        ] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_size_is_refused_or_prints_as_itself(
            text in "[0-9]{0,22}[.,_ eİ٣]?0{0,42}[0-9]{0,3} ?[kKmMgGtTé]?i?[bB]?",
        ) {
            if let Ok(bytes) = parse_size(&text) {
                let printed = exact_size(bytes);
                assert!(bytes >= 1 << 50 || parse_size(&printed) == Ok(bytes), "{printed}");
            }
        }
    }

    #[test]
    fn figures_print_in_human_units() {
        assert_eq!(exact_size(1 << 20), "1 MiB");
        assert_eq!(exact_size(1_572_864), "1536 KiB");
        assert_eq!(exact_size(1020), "1020 B");
        assert_eq!(rough_size(1_572_864), "1.50 MiB");
        assert_eq!(rough_size(0), "0 B");
        assert_eq!(rough_time(0.1234), "0.123 us");
        assert_eq!(rough_time(9.996), "10.0 us");
        assert_eq!(rough_time(999.7), "1.00 ms");
        let durations = [0.5, 99.0, 250.0, 600.0, 7490.0].map(rough_duration);
        assert_eq!(durations, ["500 ms", "99.0 s", "4 min 10 s", "10 min", "2 h 5 min"]);
        assert_eq!(stored(0.1 + 0.2), 0.3);
    }
}
