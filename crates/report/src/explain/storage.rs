//! How a value comes by its bytes, in a sentence.

use tuck_config::Engine;
use tuck_driver::Outcome;
use tuck_ir::{OpKind, Size, StorageKind, Sweep, SweepDirection, Type, Value, Variant};

use super::decisions::is_refusal;
use super::explainer::Explainer;

impl Explainer<'_> {
    /// Says where a value's bytes come from, and if they are new ones, why.
    pub(super) fn storage(&self, value: Value) -> Outcome<String> {
        let plan = &self.program.plan;
        let node = &self.graph[value];
        if let Some(state) = self.states.iter().find(|state| state.input == value) {
            return Ok(format!("state: the run before has left {} here", self.name(state.next)));
        }
        match node.op.kind() {
            OpKind::Input => return Ok("filled by the caller before each run".into()),
            OpKind::Weight | OpKind::Constant(_) => return Ok(self.weight_storage(value)),
            _ if plan.is_update(value) => return self.update_storage(value),
            _ => {}
        }

        Ok(match &plan[value].variant {
            Variant::Fresh if plan.kind(value) == StorageKind::Remote => {
                "stored in remote memory".into()
            }
            Variant::Fresh if self.states.iter().any(|state| state.next == value) => {
                "written into its state, once the old value has been read".into()
            }
            Variant::Fresh => match self.why_not_in_place(value)? {
                Some(reason) => format!("in new bytes, not in place: {reason}"),
                None => "in new bytes, not in place".into(),
            },
            Variant::Unset if node.operands.is_empty() => "the working space of a kernel".into(),
            Variant::Unset => "not copied, since nothing reads it".into(),
            Variant::Lazy => "computed from weights once, when the program is loaded".into(),
            Variant::View => format!("a view of {}, so nothing runs", self.name(node.operands[0])),
            Variant::Over(position) => {
                format!("in place, over {}", self.name(node.operands[*position]))
            }
            &Variant::Overlaps { operand, lead, sweep } => {
                self.overlap_storage(value, node.operands[operand], lead, sweep)
            }
            Variant::Holds(positions) => {
                let held: Vec<_> = positions.iter().map(|&at| node.operands[at]).collect();
                format!("holds {} in place, with no copy", self.names(&held))
            }
        })
    }

    fn overlap_storage(&self, value: Value, operand: Value, lead: usize, sweep: Sweep) -> String {
        let operand = self.name(operand);
        let lead = Size(lead);
        let Some(shared) = self.program.overlapped_bytes(value) else {
            return format!("free to overlap {operand}, at a lead of {lead}");
        };
        let is_backward = sweep.direction == SweepDirection::Backward;
        let direction = if is_backward { "backward" } else { "forward" };
        format!(
            "over {} of {operand}, at a lead of at least {lead}: it is written {direction} along \
             axis {}, in bands of {}",
            Size(shared.len()),
            sweep.axis,
            sweep.band
        )
    }

    fn weight_storage(&self, weight: Value) -> String {
        let name = &self.graph[weight].name;
        match self.graph.outputs.iter().find(|output| output.into.as_ref() == Some(name)) {
            Some(update) => format!("updated by {} in each run", self.name(update.value)),
            None => "never written".into(),
        }
    }

    /// For an output that replaces a weight.
    fn update_storage(&self, update: Value) -> Outcome<String> {
        let plan = &self.program.plan;
        let weight = self.name(plan[update].buffer);
        let meaning = self.compilation.oracle().meaning(self.graph, update)?;
        Ok(if !plan.does_work(update) {
            format!("an update, written into {weight} in pieces")
        } else if meaning.spills() {
            format!("an update, stored over {weight} in remote memory")
        } else {
            format!("an update, written straight into {weight}")
        })
    }

    fn why_not_in_place(&self, value: Value) -> Outcome<Option<String>> {
        let node = &self.graph[value];
        if self.decisions.about(&[&node.name]).into_iter().any(is_refusal) {
            return Ok(Some("see the decisions below".into()));
        }

        let oracle = self.compilation.oracle();
        let meaning = oracle.meaning(self.graph, value)?;
        if !oracle.proposals(&meaning).is_empty() {
            // The op could share bytes and was never refused, so perhaps nothing tried.
            let passes = &self.compilation.pipeline().passes;
            let was_tried =
                passes.iter().any(|listed| matches!(listed.pass.engine, Engine::Inplace { .. }));
            return Ok((!was_tried).then(|| "the pipeline has no `inplace` pass".into()));
        }

        let op = node.op.label();
        let has_room = |operand: &Type| {
            operand.elements() == node.ty.elements()
                && operand.dtype.bytes() == node.ty.dtype.bytes()
        };
        Ok(Some(if node.ty.elements() == 0 {
            "it has no elements, so there is nothing to save".into()
        } else if meaning.is_opaque() {
            format!("{op} is opaque, and declares no in-place variant that applies here")
        } else if meaning.accumulates() && meaning.may_overlap() {
            format!(
                "{op} can't write exactly over an operand, and overlaps one only where that lowers \
                 the peak"
            )
        } else if !node.operands.iter().any(|&operand| has_room(&self.graph[operand].ty)) {
            "no operand has the same number and width of elements as the result".into()
        } else {
            format!("{op} needs its operands intact until it has written all of its result")
        }))
    }
}
