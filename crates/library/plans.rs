//! The plans that a runner has, and changing from one to another.
//!
//! Each plan has an arena of its own, and all share the weights that they only read. Weights that
//! runs update can't be shared, since two plans may lay them out differently. So a training run has
//! only one plan loaded, and carries the updated weights over to the next.
//!
//! State lies in the arena of the plan in use, and is copied over when another takes its place.

use std::sync::Arc;

use tuck_import::WeightData;
use tuck_ir::Diagnostic;

use crate::deciding::{Assumptions, DecidingInputs};
use crate::loaded::{LoadedProgram, RunnerSetup};
use crate::open_model::{Compiled, OpenModel};
use crate::state::{StateValues, unknown_state};
use crate::{Error, Tensor};

/// The most plans that are kept. The one that was used longest ago goes first.
const MAX_PLANS: usize = 16;

pub(crate) struct Plans {
    pub(crate) model: Arc<OpenModel>,
    /// The plan that needed no inputs to be compiled, unless the model has none.
    pub(crate) base: Option<Arc<Compiled>>,
    setup: RunnerSetup,
    /// From the one that was used longest ago, to the one in use.
    kept: Vec<KeptPlan>,
    /// The state that was set before there was any plan.
    early_state: StateValues,
}

struct KeptPlan {
    assumptions: Assumptions,
    compiled: Arc<Compiled>,
    /// There is none if its updated weights have gone to another plan.
    loaded: Option<LoadedProgram>,
}

impl Plans {
    /// Loads the base plan, if there is one.
    pub(crate) fn new(
        model: Arc<OpenModel>,
        base: Option<Arc<Compiled>>,
        setup: RunnerSetup,
    ) -> Result<Self, Error> {
        let mut plans =
            Self { model, base, setup, kept: Vec::new(), early_state: StateValues::new() };
        plans.model.forget_compilations();
        if plans.base.is_some() {
            plans.choose(&[])?;
        }
        Ok(plans)
    }

    /// The plan in use, unless no run has needed one yet.
    pub(crate) fn current(&self) -> Option<&LoadedProgram> {
        self.kept.last()?.loaded.as_ref()
    }

    fn current_mut(&mut self) -> Option<&mut LoadedProgram> {
        self.kept.last_mut()?.loaded.as_mut()
    }

    pub(crate) fn reset_state(&mut self) {
        self.early_state.clear();
        if let Some(current) = self.current_mut() {
            current.reset_state();
        }
    }

    /// Sets some states. If there is no plan yet, the first run checks their types.
    pub(crate) fn set_state(&mut self, values: StateValues) -> Result<(), Error> {
        let model = self.model.clone();
        if let Some(current) = self.current_mut() {
            return current.set_state(&values).map_err(|error| model.error(error));
        }
        let known = || model.ports.states.iter().map(|name| &**name);
        if let Some(name) = values.keys().find(|name| !known().any(|it| it == *name)) {
            return Err(model.error(unknown_state(name, known())));
        }
        self.early_state.extend(values);
        Ok(())
    }

    /// The state that another plan must start from. It is empty after a reset.
    fn state_to_carry(&self) -> Result<StateValues, Error> {
        match self.current() {
            None => Ok(self.early_state.clone()),
            Some(current) if current.is_state_fresh => Ok(StateValues::new()),
            Some(current) => current.copy_state().map_err(|error| self.model.error(error)),
        }
    }

    /// Changes to a plan that takes these inputs. On an error, the plan in use stays as it is.
    pub(crate) fn choose(
        &mut self,
        given: &[(&str, &Tensor)],
    ) -> Result<&mut LoadedProgram, Error> {
        let model = self.model.clone();
        let deciding = DecidingInputs::among(given, &model, self.base.as_deref())
            .map_err(|error| model.error(error))?;
        let found = self.kept.iter().position(|plan| deciding.satisfy(&plan.assumptions));
        let is_in_use = found.is_some_and(|position| position + 1 == self.kept.len());
        if !is_in_use {
            self.change_to(found, &deciding)?;
        }
        self.current_mut().ok_or_else(|| model.error(Diagnostic::bug("no plan is loaded")))
    }

    /// Puts the plan at a position in use, or else a new one.
    fn change_to(
        &mut self,
        found: Option<usize>,
        deciding: &DecidingInputs<'_>,
    ) -> Result<(), Error> {
        let compiled = match found {
            Some(position) => self.kept[position].compiled.clone(),
            None => self.compile(deciding)?,
        };
        let trained = self.setup_with_trained_weights()?;
        // A plan that is still loaded serves as it is, unless training has left its weights behind.
        let is_loaded = found.is_some_and(|position| self.kept[position].loaded.is_some());
        let mut newly_loaded = None;
        if !is_loaded || trained.is_some() {
            newly_loaded = Some(self.load(&compiled, trained.as_ref().unwrap_or(&self.setup))?);
        }

        let state = self.state_to_carry()?;
        let still_loaded = found.and_then(|position| self.kept[position].loaded.as_mut());
        if let Some(next) = newly_loaded.as_mut().or(still_loaded) {
            next.reset_state();
            next.set_state(&state).map_err(|error| self.model.error(misfit_state(error)))?;
        }

        // Nothing can fail from here on.
        self.early_state.clear();
        let still_loaded = found.and_then(|position| self.kept.remove(position).loaded);
        if trained.is_some() {
            self.kept.iter_mut().for_each(|plan| plan.loaded = None);
        }
        self.kept.push(KeptPlan {
            assumptions: deciding.assumptions(&compiled),
            compiled,
            loaded: newly_loaded.or(still_loaded),
        });
        if self.kept.len() > MAX_PLANS {
            self.kept.remove(0);
        }
        if let Some(current) = self.current_mut() {
            current.is_trained |= trained.is_some();
        }
        Ok(())
    }

    fn load(&self, compiled: &Arc<Compiled>, setup: &RunnerSetup) -> Result<LoadedProgram, Error> {
        let checks_names = self.kept.is_empty();
        LoadedProgram::new(compiled.clone(), setup, checks_names)
            .map_err(|error| self.model.error(error))
    }

    fn compile(&self, deciding: &DecidingInputs<'_>) -> Result<Arc<Compiled>, Error> {
        let request = deciding.request(&self.model).map_err(|error| self.model.error(error))?;
        if let Some(base) = self.base.as_ref().filter(|base| base.request == request) {
            return Ok(base.clone());
        }
        let compiled = self.model.compile(request);
        self.model.forget_compilations();
        let mut compiled = compiled?;
        if let Some(earlier) = self.kept.last() {
            share_decoded_weights(&mut compiled, &earlier.compiled);
        }
        Ok(Arc::new(compiled))
    }

    /// The setup from which another plan goes on where the runs so far have left off. There is none
    /// if they have left nothing.
    fn setup_with_trained_weights(&self) -> Result<Option<RunnerSetup>, Error> {
        let Some(current) = self.current() else { return Ok(None) };
        if current.has_had_effects() {
            let message = "these inputs need another plan, which would lose the state that earlier \
                           runs have left";
            let help =
                "give the same shapes and optional inputs to every run, or build another runner";
            return Err(self.model.error(Diagnostic::error("input-type", message).help(help)));
        }
        if !current.is_trained {
            return Ok(None);
        }
        let mut setup = self.setup.clone();
        setup.weights.extend(current.copy_updated_weights().map_err(Error::unplaced)?);
        Ok(Some(setup))
    }
}

/// The refusal of inputs whose plan can't take over the state.
fn misfit_state(mut error: Diagnostic) -> Diagnostic {
    error.message = format!("the state so far doesn't suit these inputs: {}", error.message);
    error.help("give the shapes that earlier runs had, or reset the state first")
}

/// A weight that the file holds in another encoding is decoded for each plan. This drops the copy.
fn share_decoded_weights(new: &mut Compiled, earlier: &Compiled) {
    let Some(earlier) = &earlier.runnable.model.weights else { return };
    for (name, data) in new.runnable.model.weights.iter_mut().flatten() {
        if matches!(data, WeightData::Decoded(_)) && earlier.get(name) == Some(data) {
            *data = earlier[name].clone();
        }
    }
}
