//! A plan's variants, each with its back end, nodes and matrix.

mod choose;
mod mpi;
mod probe;
mod variables;

pub use choose::{backends, candidates};
pub use probe::probe;

use super::external;
use super::target::Target;
use crate::analysis::uneven;
use crate::cluster::Site;
use crate::error::{Error, Result};
use crate::matrix::{Case, Matrix, Skip};
use crate::model::{DEFAULT_VARIANT, Stack, text};
use crate::plan::{ExternalCommand, Plan, Variant};

pub struct PreparedRun {
    pub variants: Vec<PreparedVariant>,
}

pub struct PreparedVariant {
    pub variant: Variant,
    pub runner: Runner,
}

pub enum Runner {
    Backend(Box<Target>),
    /// The plan has this variant alone.
    Command(Box<Plan>, ExternalCommand, Matrix),
}

impl PreparedRun {
    pub fn fit(plan: &Plan, site: &mut Site) -> Result<Self> {
        let variants = plan.all_variants();
        let plans: Vec<_> = variants.iter().map(|variant| plan.only(variant)).collect();
        let mut targets = Vec::new();
        for (variant, plan) in variants.iter().zip(&plans) {
            let own = variant.external.is_none().then(|| choose::target(plan, site)).transpose();
            targets.push(own.map_err(|error| match error {
                Error::Machine(cause) if variants.len() > 1 => {
                    Error::Machine(format!("variant {}: {cause}", variant.name))
                }
                other => other,
            })?);
        }
        // A command's cases must have the tiers of those that they are compared with.
        let machine = targets.iter().flatten().next().map(|target| target.machine.outline());
        let machine = machine.unwrap_or_default();
        let (mut prepared, mut next_session) = (Vec::new(), 1);
        for ((variant, plan), target) in variants.into_iter().zip(plans).zip(targets) {
            let mut runner = match (target, variant.external.clone()) {
                (Some(target), _) => Runner::Backend(Box::new(target)),
                (None, external) => {
                    let external = external.expect("a variant without a command has a target");
                    let matrix = Matrix::new(&plan, &machine)?;
                    Runner::Command(Box::new(plan), external, matrix)
                }
            };
            next_session = match &mut runner {
                Runner::Backend(target) => target.matrix.number_sessions(next_session),
                Runner::Command(.., matrix) => matrix.number_sessions(next_session),
            };
            prepared.push(PreparedVariant { variant, runner });
        }
        Ok(Self { variants: prepared })
    }

    /// Each replicate begins one variant later, so that none always runs first.
    pub(super) fn round(&self, replicate: u32) -> impl Iterator<Item = &PreparedVariant> {
        let (before, from) = self.variants.split_at((replicate as usize - 1) % self.variants.len());
        from.iter().chain(before)
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.variants.iter().map(PreparedVariant::matrix)
    }

    pub fn runnable(&self) -> impl Iterator<Item = &Case> {
        self.matrices().flat_map(Matrix::runnable)
    }

    pub fn skipped(&self) -> impl Iterator<Item = (&Case, &Skip)> {
        self.matrices().flat_map(Matrix::skipped)
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.variants.iter().filter_map(|entry| match &entry.runner {
            Runner::Backend(target) => Some(&**target),
            Runner::Command(..) => None,
        })
    }

    /// The grid of the first variant with a back end, which knows the machine.
    pub fn grid_shape(&self) -> Vec<u32> {
        let known = self.targets().next().map(|target| &target.matrix);
        known.unwrap_or(self.variants[0].matrix()).grid_shape.clone()
    }

    /// Why `auto` chose as it did.
    pub fn choice(&self) -> Option<String> {
        let mut choices: Vec<_> = self.targets().flat_map(|target| &target.choice).collect();
        choices.dedup();
        (!choices.is_empty()).then(|| text::join(choices, "; for another variant, "))
    }

    /// One for each variant and node.
    pub fn stacks(&self) -> Vec<Stack> {
        let of_variant = |entry: &PreparedVariant| {
            let stacks = match &entry.runner {
                Runner::Backend(target) => target.stacks.clone(),
                Runner::Command(plan, ..) => vec![external::stack(plan)],
            };
            let name = Some(entry.variant.name.clone());
            let variant = name.filter(|name| self.variants.len() > 1 || name != DEFAULT_VARIANT);
            stacks.into_iter().map(move |stack| Stack { variant: variant.clone(), ..stack })
        };
        self.variants.iter().flat_map(of_variant).collect()
    }

    /// Set if a node has fewer CPUs than spinning ranks: a sentence that names it, with the cure.
    pub fn too_few_cpus(&self) -> Option<String> {
        self.targets().find_map(|target| target.cpu_shortage.severe.clone())
    }

    /// What a reader of the results must know of the nodes and the commands.
    pub fn cautions(&self) -> Vec<String> {
        let of_variant = |entry: &PreparedVariant| match &entry.runner {
            Runner::Command(_, command, matrix) => external::ambiguous_cases(command, matrix),
            Runner::Backend(_) => None,
        };
        let stacks = self.stacks();
        let uneven = uneven::between_nodes(&stacks).into_iter().map(|it| it.to_string());
        let few_cpus = self.targets().find_map(|target| target.cpu_shortage.mild.clone());
        uneven
            .chain(variables::warnings(&stacks))
            .chain(few_cpus)
            .chain(Stack::unequal_rewriting(&stacks))
            .chain(self.variants.iter().filter_map(of_variant))
            .collect()
    }
}

impl PreparedVariant {
    pub fn matrix(&self) -> &Matrix {
        match &self.runner {
            Runner::Backend(target) => &target.matrix,
            Runner::Command(.., matrix) => matrix,
        }
    }

    /// As the manifest and the summary name it.
    pub fn backend(&self) -> String {
        match &self.runner {
            Runner::Backend(target) => target.backend.to_string(),
            Runner::Command(..) => external::BACKEND.into(),
        }
    }
}
