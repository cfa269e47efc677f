//! The ranks of a group that a plan lists one by one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::interned::intern;
use super::text;

/// Rising ranks, at least one. Files hold them as "0-1,6".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RankList(&'static [u32]);

impl RankList {
    /// The order does not matter, as in torch.distributed's `new_group`.
    pub fn new(mut ranks: Vec<u32>) -> Result<Self, String> {
        ranks.sort_unstable();
        match ranks.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(format!("rank {} is listed twice", pair[0])),
            None if ranks.is_empty() => Err("a group needs a rank".into()),
            None => Ok(Self(intern(&ranks))),
        }
    }

    pub fn ranks(self) -> &'static [u32] {
        self.0
    }

    /// The `rank_stride` that gives the same ranks, if there is one.
    pub fn stride(self) -> Option<u32> {
        let stride = self.0.get(1).copied().unwrap_or(1);
        let is_spaced = |(&rank, index): (&u32, u32)| index.checked_mul(stride) == Some(rank);
        self.0.iter().zip(0..).all(is_spaced).then_some(stride)
    }
}

impl fmt::Display for RankList {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::number_list(self.0.iter().copied()))
    }
}

impl From<RankList> for String {
    fn from(list: RankList) -> Self {
        list.to_string()
    }
}

impl TryFrom<String> for RankList {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let span = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?)
        };
        let spans: Option<Vec<_>> = text.split(',').map(span).collect();
        let spans = spans.filter(|spans| spans.iter().all(|span| !span.is_empty()));
        let spans = spans.ok_or_else(|| format!("`{text}` is not a list of ranks like 0-1,6"))?;
        // Any rank beyond this many is a repeat.
        Self::new(spans.into_iter().flatten().take(2 << u16::BITS).map(u32::from).collect())
    }
}
