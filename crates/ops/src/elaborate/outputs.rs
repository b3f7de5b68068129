//! Reading the `return` line of a graph.

use rustc_hash::FxHashSet;
use tuck_ir::syntax::{ParameterKind, Returned, Spanned};
use tuck_ir::{Name, OpKind, Output, State, Value};

use super::reader::GraphReader;
use crate::Checked;

impl GraphReader<'_> {
    pub(super) fn outputs(&self) -> Checked<Vec<Output>> {
        let mut outputs = Vec::new();
        let mut names = FxHashSet::default();
        let mut updated = FxHashSet::default();
        let states = self.unit.parameters.iter().filter(|it| it.kind == ParameterKind::State);
        let state_names: FxHashSet<&Name> = states.clone().map(|it| &it.name.item).collect();
        for Returned { value, name, into } in &self.unit.outputs {
            if !names.insert(&name.item) {
                let message = format!("two outputs are called `{}`", **name);
                return Err(self.error(
                    &name.span,
                    message,
                    "rename one, as in `return y, y as z`",
                ));
            }
            let value = self.value(value)?;
            if let Some(weight) = into {
                if state_names.contains(&weight.item) {
                    self.check_next_value(value, weight)?;
                } else {
                    self.check_update(value, weight)?;
                }
                if !updated.insert(&weight.item) {
                    let message = format!("`{}` is updated twice", **weight);
                    let help = "return one value into each weight or state";
                    return Err(self.error(&weight.span, message, help));
                }
            }
            let into = into.as_ref().map(|weight| weight.item.clone());
            outputs.push(Output { name: name.item.clone(), value, into });
        }
        if let Some(state) = states.map(|it| &it.name).find(|it| !updated.contains(&it.item)) {
            let message = format!("the state `{}` has no next value", **state);
            let help = format!("give it one, as in `return y, next into {}`", **state);
            return Err(self.error(&state.span, message, help));
        }
        Ok(outputs)
    }

    /// Refuses a value whose type doesn't suit the state that it goes into.
    fn check_next_value(&self, value: Value, state: &Spanned<Name>) -> Checked<()> {
        let new = &self.builder[value];
        let old = &self.builder[self.value(state)?];
        State::check_types(old, &new.name, &new.ty).map_err(|error| {
            self.error(&state.span, error.message, error.help.as_deref().unwrap_or_default())
        })
    }

    /// Refuses an update that doesn't go into a weight of its own type.
    fn check_update(&self, value: Value, weight: &Spanned<Name>) -> Checked<()> {
        let new = &self.builder[value];
        let old = &self.builder[self.value(weight)?];
        if *old.op.kind() != OpKind::Weight {
            let message = format!("`{}` is not a weight, so it can't be updated", old.name);
            let help = "name a parameter that is declared `weight` or `state`";
            return Err(self.error(&weight.span, message, help));
        }
        if new.ty != old.ty {
            let message = format!(
                "`{}` is {}, but its update `{}` is {}",
                old.name, old.ty, new.name, new.ty
            );
            return Err(self.error(&weight.span, message, "cast or reshape the update"));
        }
        Ok(())
    }
}
