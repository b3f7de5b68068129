//! The sizes of each run, and the lengths of the state that lasts between runs.
//!
//! The caller chooses the sizes, except where a state has settled them. An axis of a state
//! **grows** if its next value has another extent there, as `past + sequence` follows `past`. After
//! a reset such an axis is as short as it can be, and any other may have any length. After a run,
//! every axis has the length that the run left.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Dimension, Graph, Name, SizeFinder, Sizes, Type};
use tuck_ops::Checked;

use crate::boxes::BoxRows;

pub(crate) struct Sizing {
    dimensions: Vec<Dimension>,
    /// The inputs that the caller fills, if their types are bounded.
    arguments: Vec<(Name, Type)>,
    /// The outputs that go to the caller, if their types are bounded.
    results: BTreeMap<Name, Type>,
    states: Vec<BoundedState>,
    /// The sizes of the next run.
    pub(crate) next: Sizes,
    /// The sizes of the last run that succeeded.
    last: Sizes,
}

struct BoundedState {
    name: Name,
    /// The name of the output that goes into it.
    output: Name,
    input: Type,
    next: Type,
    /// The static type of what it holds, unless that is still the zeros of a reset.
    held: Option<Type>,
}

impl BoundedState {
    /// The length that a bounded axis has now, unless it may have any.
    fn length(&self, axis: usize) -> Option<usize> {
        if let Some(held) = &self.held {
            return Some(held.shape[axis]);
        }
        let extent = self.input.extent(axis);
        (extent != self.next.extent(axis)).then(|| extent.least().max(0) as usize)
    }

    /// Refuses a run of these sizes if the state has another length, or can't take the next.
    fn check(&self, sizes: &Sizes) -> Checked<()> {
        let name = &self.name;
        let refuse = |code: &'static str, message: String, help: String| {
            Err(Diagnostic::error(code, message).at_value(name, "declared here").help(help))
        };
        for (axis, extent) in self.input.bounded_axes() {
            let planned = extent.at(sizes);
            if let Some(length) = self.length(axis).filter(|&length| length as i64 != planned) {
                let message = format!(
                    "axis {axis} of the state `{name}` is {length} long, but `{extent}` is {planned}"
                );
                let help = "reset the state, or set it to a tensor of that length";
                return refuse("size", message, help.into());
            }

            // No later run could start from a length outside the range.
            let next = self.next.extent(axis).at(sizes);
            let bound = extent.at_bound();
            if next > bound {
                let message = format!(
                    "the cache `{name}` is full: this run would lengthen its axis {axis} from \
                     {planned} to {next}, but `{extent}` is at most {bound}"
                );
                let help =
                    format!("reset the state, or compile with a higher bound for `{extent}`");
                return refuse("cache-full", message, help);
            }
            let least = extent.least();
            if next < least {
                let message = format!(
                    "this run would shorten axis {axis} of the state `{name}` to {next}, but \
                     `{extent}` is at least {least}"
                );
                let help = format!("compile with a range for `{extent}` that starts lower");
                return refuse("size", message, help);
            }
        }
        Ok(())
    }
}

impl Sizing {
    /// Every dimension starts at its bound, except those of growing state.
    pub(crate) fn new(graph: &Graph) -> Self {
        let arguments = graph.arguments().filter(|(_, input)| input.ty.is_bounded());
        let mut states = Vec::new();
        for state in graph.states() {
            let input = &graph[state.input];
            if input.ty.is_bounded() {
                states.push(BoundedState {
                    name: input.name.clone(),
                    output: graph.outputs[state.position].name.clone(),
                    input: input.ty.clone(),
                    next: graph[state.next].ty.clone(),
                    held: None,
                });
            }
        }
        let results = graph.results().map(|it| (it.name.clone(), graph[it.value].ty.clone()));
        let mut sizing = Self {
            dimensions: graph.dimensions(),
            arguments: arguments.map(|(_, input)| (input.name.clone(), input.ty.clone())).collect(),
            results: results.filter(|(_, ty)| ty.is_bounded()).collect(),
            states,
            next: Sizes::default(),
            last: Sizes::default(),
        };
        sizing.follow_state();
        sizing
    }

    pub(crate) fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    /// A finder that knows the lengths of the state.
    fn finder(&self) -> SizeFinder<'_> {
        let mut finder = SizeFinder::default();
        for state in &self.states {
            for (axis, extent) in state.input.bounded_axes() {
                if let Some(length) = state.length(axis) {
                    finder.add_state(&state.name, axis, extent, length);
                }
            }
        }
        finder
    }

    /// The sizes of a run whose inputs have the shapes that `shape_of` gives.
    pub(crate) fn sizes_for(
        &self,
        shape_of: &mut dyn FnMut(&Name) -> Checked<Vec<usize>>,
    ) -> Checked<Sizes> {
        let mut finder = self.finder();
        for (name, declared) in &self.arguments {
            finder.add_input(name, declared, &declared.with_shape(shape_of(name)?))?;
        }
        finder.sizes()
    }

    /// The `wanted` sizes, except for the dimensions that the state settles.
    pub(crate) fn with_state(&self, wanted: &Sizes) -> Sizes {
        // If states disagree, they settle nothing, and `check` refuses any sizes.
        let settled = self.finder().sizes().unwrap_or_default();
        Sizes::choosing(&self.dimensions, |it| settled.given(it).unwrap_or(wanted.of(it)))
    }

    /// Refuses sizes that no run may have now.
    pub(crate) fn check(&self, sizes: &Sizes) -> Checked<()> {
        for dimension @ Dimension { name, low, high } in &self.dimensions {
            let size = sizes.of(dimension);
            if !dimension.allows(size) {
                let message = format!("`{name}` can't be {size}, since it is from {low} to {high}");
                return Err(Diagnostic::error("size", message)
                    .help("choose a size in that range, or compile with another range"));
            }
        }
        self.states.iter().try_for_each(|state| state.check(sizes))
    }

    /// Notes that a run of the chosen sizes has succeeded.
    pub(crate) fn advance(&mut self) {
        self.last = self.next.clone();
        for state in &mut self.states {
            state.held = Some(state.next.at(&self.last));
        }
        self.follow_state();
    }

    /// Notes that all state is zeros again.
    pub(crate) fn reset(&mut self) {
        for state in &mut self.states {
            state.held = None;
        }
        self.follow_state();
    }

    /// Where the rows of each bounded input lie in the next run.
    pub(crate) fn input_boxes(&self) -> impl Iterator<Item = (&Name, BoxRows)> {
        self.arguments.iter().map(|(name, ty)| (name, BoxRows::new(&ty.at(&self.next), &ty.shape)))
    }

    /// The static type that an output has now, and its shape at the bound, if it is bounded. An
    /// output that goes into a state has the type of what that state holds.
    pub(crate) fn output_box(&self, name: &str) -> Option<(Type, &[usize])> {
        if let Some(ty) = self.results.get(name) {
            return Some((ty.at(&self.last), &ty.shape));
        }
        let state = self.states.iter().find(|state| *state.output == *name)?;
        let held = state.held.clone().unwrap_or_else(|| state.input.at(&self.next));
        Some((held, &state.next.shape))
    }

    /// Refuses a length that a state can't have. The rest of the `given` type must be its own.
    ///
    /// States may be set one by one, so whether they agree shows only in the next run.
    pub(crate) fn check_state(&self, name: &str, given: &Type) -> Checked<()> {
        let Some(state) = self.states.iter().find(|state| *state.name == *name) else {
            return Ok(());
        };
        let mut finder = SizeFinder::default();
        for (axis, extent) in state.input.bounded_axes() {
            finder.add_state(&state.name, axis, extent, given.shape[axis]);
        }
        finder.sizes().map(|_| ())
    }

    /// Notes that a state is given a tensor of this type. If it is bounded, says where the rows of
    /// that tensor go.
    pub(crate) fn set_state(&mut self, name: &str, given: &Type) -> Option<BoxRows> {
        let state = self.states.iter_mut().find(|state| *state.name == *name)?;
        state.held = Some(given.clone());
        let rows = BoxRows::new(given, &state.next.shape);
        self.follow_state();
        Some(rows)
    }

    fn follow_state(&mut self) {
        self.next = self.with_state(&self.next);
    }
}
