//! Sorts tables into variants, so that only launches of one setup become replicates.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::lines::Parsed;
use super::setup::{FactKind, LoggedSetup};
use super::speed_classes;
use super::table::LogTable;
use crate::model::{DEFAULT_VARIANT, text};
use crate::plan::limits::VARIANTS;

#[derive(Default)]
pub struct ImportedVariant {
    pub name: String,
    pub setup: LoggedSetup,
    /// Indices of its tables, in ascending order.
    pub tables: Vec<usize>,
    /// Whether some of its files differ tenfold.
    pub has_distant_files: bool,
    /// Set where tables of the same cases have different node counts.
    nodes: Option<u32>,
    /// Counted from 1. Set where only the times tell setups apart.
    speed_class: Option<usize>,
}

/// The variants in the order of their first tables.
pub fn split(tables: &[LogTable]) -> Parsed<Vec<ImportedVariant>> {
    let mut variants = Vec::new();
    for stated in by_stated_setup(tables)? {
        for variant in by_node_count(stated, tables) {
            variants.extend(by_speed(variant, tables)?);
            check_count(variants.len())?;
        }
    }
    variants.sort_by_key(|variant| variant.tables[0]);
    give_names(&mut variants);
    Ok(variants)
}

fn check_count(count: usize) -> Parsed<()> {
    if count > VARIANTS {
        return Err(format!("the tables have more different setups than the limit of {VARIANTS}"));
    }
    Ok(())
}

/// A table that omits a version or its devices joins the setup that it agrees with, if there is
/// exactly one.
fn by_stated_setup(tables: &[LogTable]) -> Parsed<Vec<ImportedVariant>> {
    let mut equal = BTreeMap::<&LoggedSetup, Vec<usize>>::new();
    for (index, table) in tables.iter().enumerate() {
        equal.entry(&table.setup).or_default().push(index);
    }
    check_count(equal.len())?;
    let mut variants = Vec::<ImportedVariant>::new();
    for (&setup, tables) in &equal {
        let others = equal.keys().filter(|other| other.agrees_with(setup));
        let mut merged = setup.clone();
        let others = Vec::from_iter(others.inspect(|other| merged.fill_from(other)));
        let is_unambiguous = others.iter().all(|other| other.agrees_with(&merged));
        let setup = if is_unambiguous { merged } else { setup.clone() };
        match variants.iter_mut().find(|variant| variant.setup == setup) {
            Some(variant) => variant.tables.extend(tables),
            None => variants.push(ImportedVariant {
                setup,
                tables: tables.clone(),
                ..ImportedVariant::default()
            }),
        }
    }
    variants.iter_mut().for_each(|variant| variant.tables.sort_unstable());
    Ok(variants)
}

/// Tables of different rank counts or tiers are different cases already, so they stay together.
fn by_node_count(variant: ImportedVariant, tables: &[LogTable]) -> Vec<ImportedVariant> {
    let shape = |table: &LogTable| {
        table.timings.first().map(|timing| (timing.key.num_devices, timing.key.topology_tier))
    };
    let mut counts = BTreeMap::<_, BTreeSet<u32>>::new();
    for table in variant.tables.iter().map(|&index| &tables[index]) {
        counts.entry(shape(table)).or_default().extend(table.nodes);
    }
    let nodes = |table: &LogTable| table.nodes.filter(|_| counts[&shape(table)].len() > 1);
    let parts = variant.split_by(variant.tables.iter().map(|&index| nodes(&tables[index])));
    parts.map(|(nodes, part)| ImportedVariant { nodes, ..part }).collect()
}

fn by_speed(variant: ImportedVariant, tables: &[LogTable]) -> Parsed<Vec<ImportedVariant>> {
    let own = Vec::from_iter(variant.tables.iter().map(|&index| &tables[index]));
    let classes = speed_classes::classify(&own)?;
    if !classes.differ_within_a_file {
        let has_distant_files = classes.of_table.iter().any(|&class| class > 0);
        return Ok(vec![ImportedVariant { has_distant_files, ..variant }]);
    }
    let parts = variant.split_by(classes.of_table.into_iter());
    Ok(parts
        .map(|(class, part)| ImportedVariant { speed_class: Some(class + 1), ..part })
        .collect())
}

impl ImportedVariant {
    /// `keys` has one key for each table.
    fn split_by<K: Ord>(&self, keys: impl Iterator<Item = K>) -> impl Iterator<Item = (K, Self)> {
        let mut parts = BTreeMap::<K, Vec<usize>>::new();
        keys.zip(&self.tables).for_each(|(key, &table)| parts.entry(key).or_default().push(table));
        parts.into_iter().map(|(key, tables)| {
            (key, Self { setup: self.setup.clone(), tables, nodes: self.nodes, ..Self::default() })
        })
    }

    /// Each fact as `NAME=VALUE`, by its place in a name.
    fn labels(&self) -> BTreeMap<(usize, String), String> {
        let facts = self.setup.facts().map(|(kind, name, value)| (kind as usize, name, value));
        let last = FactKind::Hardware as usize + 1;
        let nodes = self.nodes.map(|nodes| (last, "nodes", nodes.to_string()));
        let class = self.speed_class.map(|class| (last, "setup", class.to_string()));
        let label = |(place, name, value): (usize, &str, String)| {
            let value = value.replace(|c| !text::is_name_char(c) && !"^+".contains(c), "-");
            ((place, name.to_owned()), format!("{}={value:.60}", text::mend_name(name)))
        };
        facts.chain(nodes).chain(class).map(label).collect()
    }
}

/// A name has only the facts that tell the variants apart, such as `NCCL_ALGO=Tree`.
fn give_names(variants: &mut [ImportedVariant]) {
    let labels = Vec::from_iter(variants.iter().map(ImportedVariant::labels));
    let mut names = vec![Vec::<&String>::new(); variants.len()];
    let mut distinct = 1;
    for fact in BTreeSet::from_iter(labels.iter().flat_map(BTreeMap::keys)) {
        if distinct == variants.len() {
            break;
        }
        let values = labels.iter().map(|own| own.get(fact));
        let with_fact = HashSet::<_>::from_iter(names.iter().zip(values.clone())).len();
        if with_fact > distinct {
            distinct = with_fact;
            names.iter_mut().zip(values).for_each(|(name, value)| name.extend(value));
        }
    }
    let mut taken = HashSet::new();
    for ((variant, parts), number) in variants.iter_mut().zip(names).zip(1..) {
        let name = if parts.is_empty() { DEFAULT_VARIANT.into() } else { text::join(parts, ",") };
        variant.name = if taken.insert(name.clone()) { name } else { format!("{name},{number}") };
    }
}
