//! The layouts that an op wants for its operands, and how its result's layout passes back to them.

use tuck_ir::{Type, View};

use super::Meaning;
use crate::{Creator, IndexMap, Pattern, Unwinding};

impl Meaning {
    /// What each part of this step reads of its own operands, even where the step may not be split.
    pub fn local_index_map(&self) -> IndexMap {
        let at_bound = match (&self.kernel, self.primitive()) {
            (Some(kernel), _) => kernel.index_map(&self.operands, &self.result),
            (None, Some(primitive)) => {
                primitive.semantics().index_map(&self.operands, &self.result)
            }
            (None, None) => match (&self.chain, &self.target_kernel) {
                (Some(chain), _) => chain.index_map(&self.operands, &self.result),
                (None, Some(kernel)) => kernel.body_map.clone(),
                (None, None) => self.index_map.clone(),
            },
        };
        self.at_every_size(at_bound)
    }

    /// The layouts that the op wants for an operand.
    pub fn creators(&self, operand: usize) -> Vec<Creator> {
        let Some(declared) = &self.layouts else {
            return Vec::from_iter(self.implied_creator(operand));
        };
        let own = declared.creators.iter().filter(|(wanted_for, _)| *wanted_for == operand);
        own.map(|(_, creator)| creator.clone()).collect()
    }

    /// The layout for an operand that follows from the op's definition.
    fn implied_creator(&self, operand: usize) -> Option<Creator> {
        if self.accumulates() {
            return Some(Creator::new(Pattern::Readers, 0));
        }
        if self.kernel.is_none() {
            return self.primitive()?.semantics().creator(&self.operands, operand);
        }
        if !is_bias(&self.operands[operand], &self.result) {
            return None;
        }
        // A bias lies beside the data that it is applied to.
        let data = self.operands.iter().position(|ty| ty.shape == self.result.shape)?;
        Some(Creator::new(Pattern::Like(data), 0))
    }

    /// How a layout of the result passes back to an operand, unless that is a dead end.
    pub fn unwinding(&self, operand: usize) -> Option<Unwinding> {
        let ty = &self.operands[operand];
        if let Some(declared) = &self.layouts {
            return declared.unwinds.contains(&operand).then_some(Unwinding::Same);
        }
        if self.is_view() {
            let view = self.view(&View::dense(&ty.shape))?;
            let is_same = view.is_dense() && view.elements() == ty.elements();
            return Some(if is_same { Unwinding::Same } else { Unwinding::Selects(view) });
        }
        if let Some(region) = self.held(operand) {
            return Some(Unwinding::Fills(View::dense(&self.result.shape).region(&region)));
        }
        let is_pointwise = self.kernel.is_some() && !self.accumulates();
        let is_parallel = is_pointwise || !self.reads(operand);
        (is_parallel && ty.elements() == self.result.elements()).then_some(Unwinding::Same)
    }
}

/// Whether an operand holds one element for each index of one axis of a larger result.
fn is_bias(operand: &Type, result: &Type) -> bool {
    operand.shape.iter().filter(|&&extent| extent > 1).count() == 1
        && operand.elements() < result.elements()
}
