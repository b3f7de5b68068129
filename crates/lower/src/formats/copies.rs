//! The copies that bring a tensor into a step's format, or take its result out of one.
//!
//! A value is converted once for all the steps that need it in the same format. A weight is
//! converted when the program is loaded, and so costs the run nothing.

use rustc_hash::FxHashMap;
use tuck_ir::{
    Diagnostic, Inserter, Node, Operands, Origin, Plan, Provenance, Size, StorageKind, Value,
    ValueMap, Variant, View,
};
use tuck_ops::{Format, taken_names};

use super::{FormattedStep, has_format};
use crate::calls::FirstCalls;
use crate::copy::{copy_node, derived_name};
use crate::revision::Revision;

/// The plan with a copy for each format that its steps lack. There is a note for each in the arena.
pub(super) fn insert_copies(
    plan: &Plan,
    steps: &[FormattedStep],
    families: &ValueMap<Operands>,
    notes: &mut Vec<Diagnostic>,
) -> Revision {
    let mut converter = Converter {
        plan,
        families,
        is_updated: plan.graph.updated(),
        inserter: Inserter::new(plan.clone(), taken_names(&plan.graph)),
        first_calls: FirstCalls::default(),
        conversions: FxHashMap::default(),
        notes,
    };
    for step in steps {
        converter.conform(step);
    }
    converter.inserter.finish().into()
}

struct Converter<'a> {
    plan: &'a Plan,
    families: &'a ValueMap<Operands>,
    is_updated: ValueMap<bool>,
    inserter: Inserter,
    first_calls: FirstCalls<'a>,
    /// For a value and some strides, the added node that holds it with those.
    conversions: FxHashMap<(Value, View), Value>,
    notes: &'a mut Vec<Diagnostic>,
}

impl Converter<'_> {
    fn conform(&mut self, FormattedStep { step, formats }: &FormattedStep) {
        let plan = self.plan;
        let step = *step;
        let lacks =
            |value: Value, format: &&Format| !has_format(plan, value, &plan[value].view, format);

        let mut loses_variant = false;
        for (position, &operand) in plan.graph[step].operands.iter().enumerate() {
            if let Some(format) =
                formats.operands[position].as_ref().filter(|it| lacks(operand, it))
            {
                let copy = self.converted(step, operand, format);
                self.inserter.plan.graph.nodes[step].operands[position] = copy;
                let variant = &mut self.inserter.plan.storage[step].variant;
                match *variant {
                    Variant::Over(target) => loses_variant |= target == position,
                    Variant::Overlaps { operand, .. } if operand == position => {
                        *variant = Variant::Fresh
                    }
                    _ => {}
                }
            }
        }

        let is_misplaced =
            |format: &Format| lacks(step, &format) || self.pads_over_others(step, format);
        if loses_variant || formats.result.as_ref().is_some_and(is_misplaced) {
            self.compute_aside(step, formats.result.as_ref());
        }
    }

    /// A copy of an operand in a format, which is made before `step` at the latest.
    fn converted(&mut self, step: Value, operand: Value, format: &Format) -> Value {
        let plan = self.plan;
        // All the calls of a function are the same code, so none may rely on another's copy.
        let is_in_call = !plan[step].within.is_empty();
        let key = (operand, format.view.clone());
        if let Some(&copy) = self.conversions.get(&key).filter(|_| !is_in_call) {
            return copy;
        }

        let node = &plan.graph[operand];
        let name = derived_name(&node.name, "formatted");
        let copy = copy_node(name, operand, &node.ty, self.origin_of_copy(step));
        let copy = self.add_before(step, copy, format.view.clone());

        let is_fixed_weight =
            plan.kind(operand) == StorageKind::Weights && !self.is_updated[plan[operand].buffer];
        if is_fixed_weight && !is_in_call {
            self.inserter.plan.storage[copy].variant = Variant::Lazy;
        } else {
            self.note(step, operand, "into");
        }
        if !is_in_call {
            self.conversions.insert(key, copy);
        }
        copy
    }

    /// Has a step write a buffer of its own, and turns the old node into the copy to its old place.
    fn compute_aside(&mut self, step: Value, format: Option<&Format>) {
        let node = self.inserter.plan.graph[step].clone();
        let view = format.map_or_else(|| View::dense(&node.ty.shape), |it| it.view.clone());
        let aside = Node { name: derived_name(&node.name, "formatted"), ..node.clone() };
        let aside = self.add_before(step, aside, view.clone());

        let copy = copy_node(node.name, aside, &node.ty, self.origin_of_copy(step));
        self.inserter.plan.graph.nodes[step] = copy;
        self.inserter.plan.storage[step].variant = Variant::Fresh;
        self.note(step, step, "out of");
        if self.plan[step].within.is_empty() {
            self.conversions.insert((step, view), aside);
        }
    }

    fn add_before(&mut self, step: Value, node: Node, view: View) -> Value {
        let within = &self.plan[step].within;
        let added = self.inserter.before(step, node, within);
        let storage = &mut self.inserter.plan.storage[added];
        // The calls of a function share its temporaries, as they do its other buffers.
        storage.buffer = self.first_calls.counterpart(added, within);
        storage.view = view;
        added
    }

    fn origin_of_copy(&self, step: Value) -> Origin {
        Origin::made_by(Provenance::Lower).placed(self.plan.graph[step].origin.placement)
    }

    /// Whether a step could spoil another value of its buffer by writing its result's padding.
    fn pads_over_others(&self, step: Value, format: &Format) -> bool {
        if !format.is_padded() {
            return false;
        }
        let view = &self.plan[step].view;
        let padded = format.padded.shifted(view.offset());
        let elements_in = |other: &View, place: &View| -> usize {
            other.overlaps(place).iter().map(|overlap| overlap.elements.elements()).sum()
        };
        // What is computed later overwrites the padding, and loses nothing by it.
        let mut earlier = self.families[self.plan[step].buffer].iter().filter(|&&it| it < step);
        earlier.any(|&other| {
            let other = self.plan[other].view.unbroadcast();
            elements_in(&other, &padded) > elements_in(&other, view)
        })
    }

    fn note(&mut self, step: Value, copied: Value, direction: &str) {
        let graph = &self.plan.graph;
        let message = format!(
            "`{}` ({}) is copied {direction} the format that `{}` needs",
            graph[copied].name,
            Size(graph[copied].ty.bytes()),
            graph[step].op.label()
        );
        self.notes.push(Diagnostic::note("format", message).at_value(&graph[copied].name, "here"));
    }
}
