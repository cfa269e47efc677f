//! Where a run's groups lay, as far as its manifest tells.

use std::collections::BTreeMap;

use crate::analysis::scaling::{GroupSites, RankSpread};
use crate::model::{BackendKind, CaseKey, DEFAULT_VARIANT, Placement, Word};
use crate::store::Manifest;

pub struct RunSites<'a> {
    manifest: &'a Manifest,
    /// Each variant's nodes, and their accelerators.
    sizes: BTreeMap<&'a str, (usize, usize)>,
    /// In an import, the nodes of each variant, rank count and tier whose log states them.
    logged: BTreeMap<(&'a str, u32, Option<u32>), u32>,
}

impl<'a> RunSites<'a> {
    pub fn new(manifest: &'a Manifest) -> Self {
        let mut sizes = BTreeMap::<_, (usize, usize)>::new();
        for node in &manifest.nodes {
            let size = sizes.entry(node.variant.as_deref().unwrap_or(DEFAULT_VARIANT)).or_default();
            *size = (size.0 + 1, size.1 + node.devices.len());
        }
        let groups = manifest.import.iter().flat_map(|import| &import.groups);
        let logged = groups.map(|it| ((&*it.variant, it.num_devices, it.topology_tier), it.nodes));
        Self { manifest, sizes, logged: logged.collect() }
    }

    fn logged_nodes(&self, key: &CaseKey) -> Option<u32> {
        self.logged.get(&(&key.variant, key.num_devices, key.topology_tier)).copied()
    }

    /// The units of its tier that the group is spread over.
    fn units(&self, key: &CaseKey) -> Option<u32> {
        let ranks = key.num_devices;
        match key.placement {
            _ if key.rank_list.is_some() => None,
            Placement::Rails => Some(ranks),
            Placement::Pairs => Some(2),
            _ if self.manifest.import.is_some() => {
                let nodes = self.logged_nodes(key).filter(|_| key.placement == Placement::First)?;
                // Without a tier, a group inside a node would be compared with one across nodes.
                if nodes == 1 { key.topology_tier.map(|_| ranks) } else { Some(nodes) }
            }
            _ => {
                let inner = self.manifest.grid_shape.get(key.topology_tier? as usize + 1..)?;
                let (unit, stride) = (inner.iter().product::<u32>(), key.rank_stride);
                let in_each = unit.div_ceil(stride.max(1)).max(1);
                // A group that would fit into one unit has been split across two.
                if ranks <= in_each {
                    return Some(2);
                }
                ranks.is_multiple_of(in_each).then_some(ranks / in_each)
            }
        }
    }
}

impl GroupSites for RunSites<'_> {
    fn uses_links(&self, key: &CaseKey) -> bool {
        let manifest = self.manifest;
        if manifest.import.is_some() {
            let may_be_on_cpus = manifest.backend_of(&key.variant) == BackendKind::Mpi.name();
            return !may_be_on_cpus || self.logged_nodes(key).is_some_and(|nodes| nodes > 1);
        }
        match self.sizes.get(&*key.variant).copied().unwrap_or_default() {
            (nodes, 0) => nodes > 1 && key.topology_tier == Some(0) && manifest.note.is_none(),
            (_, accelerators) => key.num_devices as usize <= accelerators,
        }
    }

    fn spread(&self, key: &CaseKey) -> Option<RankSpread> {
        let units = self.units(key).filter(|&it| it > 1 && key.num_devices.is_multiple_of(it))?;
        Some(RankSpread { units, ranks_in_each: key.num_devices / units })
    }
}
