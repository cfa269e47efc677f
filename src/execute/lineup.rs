//! A plan's variants, each fitted to this machine.

use super::{Fitted, Site, outside, probe};
use crate::analysis::uneven;
use crate::error::{Error, Result};
use crate::matrix::{Case, Machine, Matrix, Skip};
use crate::model::{DEFAULT_VARIANT, Stack, text};
use crate::plan::{Outside, Plan, Variant};

pub struct Lineup {
    pub entrants: Vec<Entrant>,
}

pub struct Entrant {
    pub variant: Variant,
    /// With this variant alone.
    pub plan: Plan,
    pub runner: Runner,
}

pub enum Runner {
    Backend(Box<Fitted>),
    Command(Outside, Matrix),
}

impl Lineup {
    pub fn fit(plan: &Plan, site: &mut Site) -> Result<Self> {
        let variants = plan.all_variants();
        let plans: Vec<_> = variants.iter().map(|variant| plan.only(variant)).collect();
        let mut fitted = Vec::new();
        for (variant, plan) in variants.iter().zip(&plans) {
            let own = variant.outside.is_none().then(|| probe::fit(plan, site)).transpose();
            fitted.push(own.map_err(|error| match error {
                Error::Machine(cause) if variants.len() > 1 => {
                    Error::Machine(format!("variant {}: {cause}", variant.name))
                }
                other => other,
            })?);
        }
        // A command's cases must have the tiers of those that they are compared with.
        let machine = fitted.iter().flatten().next().map(|fitted| fitted.machine.outline());
        let machine = machine.unwrap_or_else(Machine::default);
        let (mut entrants, mut next_session) = (Vec::new(), 1);
        for ((variant, plan), fitted) in variants.into_iter().zip(plans).zip(fitted) {
            let mut runner = match (fitted, variant.outside.clone()) {
                (Some(fitted), _) => Runner::Backend(Box::new(fitted)),
                (None, outside) => Runner::Command(
                    outside.expect("a variant without a command was fitted"),
                    Matrix::new(&plan, &machine)?,
                ),
            };
            next_session = match &mut runner {
                Runner::Backend(fitted) => fitted.matrix.number_sessions(next_session),
                Runner::Command(_, matrix) => matrix.number_sessions(next_session),
            };
            entrants.push(Entrant { variant, plan, runner });
        }
        Ok(Self { entrants })
    }

    /// Each replicate begins one variant later, so that none always runs first.
    pub(super) fn round(&self, replicate: u32) -> impl Iterator<Item = &Entrant> {
        let (before, from) = self.entrants.split_at((replicate as usize - 1) % self.entrants.len());
        from.iter().chain(before)
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.entrants.iter().map(Entrant::matrix)
    }

    pub fn runnable(&self) -> impl Iterator<Item = &Case> {
        self.matrices().flat_map(Matrix::runnable)
    }

    pub fn skipped(&self) -> impl Iterator<Item = (&Case, &Skip)> {
        self.matrices().flat_map(Matrix::skipped)
    }

    pub fn fitted(&self) -> impl Iterator<Item = &Fitted> {
        self.entrants.iter().filter_map(|entrant| match &entrant.runner {
            Runner::Backend(fitted) => Some(&**fitted),
            Runner::Command(..) => None,
        })
    }

    /// That of the first variant with a back end, which knows the machine.
    pub fn grid_shape(&self) -> Vec<u32> {
        let known = self.fitted().next().map(|fitted| &fitted.matrix);
        known.unwrap_or(self.entrants[0].matrix()).grid_shape.clone()
    }

    /// Why `auto` chose as it did.
    pub fn choice(&self) -> Option<String> {
        let mut choices: Vec<_> = self.fitted().flat_map(|fitted| &fitted.choice).collect();
        choices.dedup();
        (!choices.is_empty()).then(|| text::join(choices, "; for another variant, "))
    }

    /// One for each variant and node.
    pub fn stacks(&self) -> Vec<Stack> {
        let of_entrant = |entrant: &Entrant| {
            let stacks = match &entrant.runner {
                Runner::Backend(fitted) => fitted.stacks.clone(),
                Runner::Command(..) => vec![outside::stack(&entrant.plan)],
            };
            let name = Some(entrant.variant.name.clone());
            let variant = name.filter(|name| self.entrants.len() > 1 || name != DEFAULT_VARIANT);
            stacks.into_iter().map(move |stack| Stack { variant: variant.clone(), ..stack })
        };
        self.entrants.iter().flat_map(of_entrant).collect()
    }

    /// What a reader of the results must know of the nodes and the commands.
    pub fn cautions(&self) -> Vec<String> {
        let of_entrant = |entrant: &Entrant| match &entrant.runner {
            Runner::Command(command, matrix) => outside::blind_spot(command, matrix),
            Runner::Backend(_) => None,
        };
        let uneven = uneven::between_nodes(&self.stacks()).into_iter().map(|it| it.to_string());
        uneven.chain(self.entrants.iter().filter_map(of_entrant)).collect()
    }
}

impl Entrant {
    pub fn matrix(&self) -> &Matrix {
        match &self.runner {
            Runner::Backend(fitted) => &fitted.matrix,
            Runner::Command(_, matrix) => matrix,
        }
    }

    /// As the manifest and the summary name it.
    pub fn backend(&self) -> String {
        match &self.runner {
            Runner::Backend(fitted) => fitted.setup.backend.to_string(),
            Runner::Command(..) => outside::BACKEND.into(),
        }
    }
}
