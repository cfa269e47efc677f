//! Interleaves contenders, and prints what their rounds come to.

use std::fmt::{self, Display};

use crate::model::units;

/// One figure from each round.
#[derive(Clone, Default)]
pub struct Rounds(pub Vec<f64>);

impl Rounds {
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let place = share * (sorted.len() - 1) as f64;
        let [low, high] = [place.floor(), place.ceil()].map(|index| sorted[index as usize]);
        low + (high - low) * place.fract()
    }

    /// Round by round, so that a slow spell of the machine falls on both sides.
    pub fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a / b).collect())
    }
}

/// The median, with the quartiles.
impl Display for Rounds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [median, low, high] =
            [0.5, 0.25, 0.75].map(|at| units::three_digits(self.quantile(at)));
        write!(f, "{median} ({low} to {high})")
    }
}

/// Gives the same number of figures each time that it is called.
pub type Contender<'a> = Box<dyn FnMut() -> Vec<f64> + 'a>;

/// For each contender, the rounds of each of its figures. Each round starts with the next one.
pub fn interleave(rounds: u32, mut contenders: Vec<Contender>) -> Vec<Vec<Rounds>> {
    let mut all = vec![Vec::<Rounds>::new(); contenders.len()];
    for round in 0..rounds as usize {
        for turn in (0..all.len()).map(|step| (round + step) % contenders.len()).collect::<Vec<_>>()
        {
            let figures = contenders[turn]();
            all[turn].resize(figures.len(), Rounds::default());
            all[turn].iter_mut().zip(figures).for_each(|(rounds, figure)| rounds.0.push(figure));
        }
    }
    all
}

/// In Markdown. The header's cells are separated by ` | `.
pub fn table(header: &str, rows: impl IntoIterator<Item = Vec<String>>) {
    println!("| {header} |\n|{}", "---|".repeat(header.split(" | ").count()));
    rows.into_iter().for_each(|row| println!("| {} |", row.join(" | ")));
    println!();
}
