//! How an all_to_all divides what each rank sends among the receivers.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::interned::intern;
use super::{pattern, text};

/// Files hold it as `even`, `1 3`, `1 3; 2 0`, `skew 2.5 seed 1` or `uneven`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Splits {
    Even,
    /// A weight for each of the `ranks` receivers: one row for all senders, or a row for each.
    Weights {
        ranks: u32,
        rows: &'static [u32],
    },
    /// The busiest rank receives this many thousandths of the mean. The seed orders the ranks.
    Skew {
        thousandths: u32,
        seed: u32,
    },
    /// Uneven in a way that an imported log does not state. No plan can ask for it.
    Unknown,
}

impl Splits {
    /// Only the proportions count, so weights that give the same parts give the same value.
    pub fn weights(rows: &[Vec<u32>]) -> Result<Self, String> {
        let ranks = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != ranks) || ![1, ranks].contains(&rows.len()) {
            return Err(
                "a matrix needs a row for each rank, and a weight for each in every row".into()
            );
        }
        let rows =
            if rows.iter().all(|row| *row == rows[0]) { &rows[..rows.len().min(1)] } else { rows };
        match rows.iter().flatten().copied().fold(0, greatest_common_divisor) {
            0 => Err("at least one weight must be above 0".into()),
            divisor => {
                let reduced = Vec::from_iter(rows.iter().flatten().map(|weight| weight / divisor));
                Ok(Self::Weights { ranks: ranks as u32, rows: intern(&reduced) })
            }
        }
    }

    pub fn skew(skew: f64, seed: u32) -> Result<Self, String> {
        match skew {
            1.0..=65536.0 => Ok(Self::Skew { thousandths: (skew * 1e3).round() as u32, seed }),
            _ => Err(format!(
                "a skew is what the busiest rank receives over the mean, so it is from 1 to the \
                 number of ranks, not {skew}"
            )),
        }
    }

    /// Why it cannot describe a group of that size.
    pub fn misfit(self, group: u32) -> Option<String> {
        match self {
            Self::Weights { ranks, .. } if ranks != group => {
                Some(format!("`splits` is for {}", text::count(ranks, "rank")))
            }
            Self::Skew { thousandths, .. } if thousandths.div_ceil(1000) > group => {
                Some("the skew is above the number of ranks".into())
            }
            _ => None,
        }
    }
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl fmt::Display for Splits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Even => f.write_str("even"),
            Self::Weights { ranks, rows } => {
                let rows = rows.chunks(ranks as usize).map(|row| text::join(row, " "));
                f.write_str(&text::join(rows, "; "))
            }
            Self::Skew { thousandths, seed } => {
                write!(f, "skew {} seed {seed}", f64::from(thousandths) / 1e3)
            }
            Self::Unknown => f.write_str("uneven"),
        }
    }
}

impl From<Splits> for String {
    fn from(splits: Splits) -> Self {
        splits.to_string()
    }
}

impl TryFrom<String> for Splits {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = |text: &str| {
            if let Some(found) = pattern!(r"^skew (\S+) seed (\d+)$").captures(text) {
                return Some(Self::skew(found[1].parse().ok()?, found[2].parse().ok()?));
            }
            let row = |row: &str| row.split_whitespace().map(|it| it.parse().ok()).collect();
            Some(Self::weights(&text.split(';').map(row).collect::<Option<Vec<_>>>()?))
        };
        match text.trim().to_lowercase().as_str() {
            "even" => Ok(Self::Even),
            "uneven" => Ok(Self::Unknown),
            other => parse(other).unwrap_or_else(|| {
                Err(format!(
                    "`{text}` is not like \"even\", \"1 3\", \"1 3; 2 0\" or \"skew 2 seed 1\""
                ))
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_proportions_are_the_same_cell() {
        for (written, cell) in [
            ("Even", "even"),
            ("uneven", "uneven"),
            ("20 60", "1 3"),
            ("2 6;2 6", "1 3"),
            ("2 6; 4 0", "1 3; 2 0"),
            ("skew 2.50 seed 7", "skew 2.5 seed 7"),
        ] {
            assert_eq!(Splits::try_from(written.to_owned()).unwrap().to_string(), cell);
        }
        for refused in
            ["", "0 0", "1 2; 3", "1 2 3; 4 5 6", "1.5 1", "skew 0.5 seed 1", "skew nan seed 1"]
        {
            assert!(Splits::try_from(refused.to_owned()).is_err(), "{refused}");
        }
    }
}
