//! What the `group` column names: one node, a pair of nodes, or a pair of one node's ranks.

use std::fmt;

/// By number and not by host name, so that a case keeps its ID in another allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Member {
    Node(u32),
    Rank(u32),
}

impl Member {
    /// "node0+node5".
    pub fn group_name(members: &[Self]) -> String {
        super::text::join(members, "+")
    }

    /// Empty for a name that [`Member::group_name`] did not make.
    pub fn of_group(name: &str) -> Vec<Self> {
        let member = |part: &str| match part.split_at_checked(4)? {
            ("node", number) => number.parse().ok().map(Self::Node),
            ("rank", number) => number.parse().ok().map(Self::Rank),
            _ => None,
        };
        name.split('+').map(member).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn node(self) -> u32 {
        match self {
            Self::Node(node) => node,
            Self::Rank(_) => 0,
        }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Node(node) => write!(f, "node{node}"),
            Self::Rank(rank) => write!(f, "rank{rank}"),
        }
    }
}
