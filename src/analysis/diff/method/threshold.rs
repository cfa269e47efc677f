//! The smallest change that matters, and the two directions in which a time can pass it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Slower,
    Faster,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Slower, Self::Faster];

    /// How far a change goes in this direction.
    pub fn along(self, change: f64) -> f64 {
        if self == Self::Slower { change } else { -change }
    }

    pub fn opposite(self) -> Self {
        if self == Self::Slower { Self::Faster } else { Self::Slower }
    }
}

/// The smallest change of time that matters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub percent: f64,
}

impl Threshold {
    pub const DEFAULT: Self = Self { percent: 5.0 };

    /// Its size in one direction, as a positive logarithm.
    pub(super) fn towards(self, direction: Direction) -> f64 {
        // A change of exactly the threshold must not pass it by a rounding error.
        const SLACK: f64 = 1e-9;
        let ratio = 1.0 + direction.along(self.percent / 100.0);
        direction.along(ratio.max(0.0).ln()) + SLACK
    }

    pub fn contains(self, change: f64) -> bool {
        Direction::BOTH.into_iter().all(|way| way.along(change) <= self.towards(way))
    }

    pub fn doubled(self) -> Self {
        Self { percent: 2.0 * self.percent }
    }
}

impl std::str::FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
        let valid = percent.filter(|percent| percent.is_finite() && percent.is_sign_positive());
        let advice = "write a percentage of 0 or more, such as 5 or 2.5";
        valid.map(|percent| Self { percent }).ok_or_else(|| advice.into())
    }
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.percent.fmt(f)
    }
}
