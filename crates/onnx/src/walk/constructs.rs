//! The operators that the walk deals with itself, since they hold graphs or work on containers.
//!
//! An optional is just what it holds, and an empty one is the same as an input that is left out.

use tuck_ir::{DType, Name, Scalar};
use tuck_ops::Checked;

use super::Walker;
use super::callees::CALL;
use super::sequences::SequenceOp;
use super::subgraph::{ConstructNode, Stop, Walked};
use crate::errors::{malformed, within};
use crate::proto::{Node, OpId};
use crate::schema;
use crate::scope::{GraphScope, OnnxValue};

#[derive(Clone, Copy)]
pub(crate) enum Construct {
    Call,
    If,
    Loop,
    Scan,
    SequenceMap,
    Sequence(SequenceOp),
    /// It gives its input, whatever that is.
    Forward,
    OptionalGetElement,
    OptionalHasElement,
}

impl Construct {
    /// The construct for an operator, if that is one.
    pub(crate) fn of(op: OpId) -> Option<Self> {
        if !op.domain.is_empty() {
            return (op == CALL).then_some(Self::Call);
        }
        Some(match op.name {
            "If" => Self::If,
            "Loop" => Self::Loop,
            "Optional" => Self::Forward,
            "OptionalGetElement" => Self::OptionalGetElement,
            "OptionalHasElement" => Self::OptionalHasElement,
            "Scan" => Self::Scan,
            "SequenceMap" => Self::SequenceMap,
            _ => Self::Sequence(SequenceOp::named(op.name)?),
        })
    }
}

impl<'m> Walker<'_, 'm> {
    /// What each of the node's outputs stands for. There are none if it has failed.
    pub(super) fn walk_construct(
        &mut self,
        node: &'m Node,
        construct: Construct,
        inputs: &[OnnxValue],
        path: &Name,
        scope: &GraphScope<'_, 'm>,
    ) -> Checked<Vec<OnnxValue>> {
        let owner = ConstructNode { node, attributes: scope.attributes_of(node), scope, path };
        let first_value = self.importer.next_value();
        match self.expand_construct(construct, &owner, inputs) {
            Ok(results) => {
                let results = self.name_results(node, results, scope)?;
                self.note_call_of_callee(&owner, first_value);
                Ok(results)
            }
            Err(Stop::Refused(error)) => {
                self.importer.report(within(error, &node.describe(), path));
                Ok(Vec::new())
            }
            Err(Stop::AlreadyReported) => Ok(Vec::new()),
            Err(Stop::Fatal(error)) => Err(error),
        }
    }

    fn expand_construct(
        &mut self,
        construct: Construct,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
    ) -> Walked<Vec<OnnxValue>> {
        schema::check(owner.node, &owner.attributes, owner.scope.opset)?;
        let first = inputs.first().cloned().unwrap_or(OnnxValue::Absent);
        match construct {
            Construct::Call => self.inline_callee(owner, inputs),
            Construct::If => self.walk_if(owner, &first),
            Construct::Loop => self.unroll_loop(owner, inputs),
            Construct::Scan => self.unroll_scan(owner, inputs),
            Construct::SequenceMap => self.unroll_sequence_map(owner, inputs),
            Construct::Sequence(op) => Ok(vec![self.apply_sequence_op(owner, op, inputs)?]),
            Construct::OptionalGetElement if first.is_absent() => {
                Err(malformed("its optional is empty").into())
            }
            Construct::Forward | Construct::OptionalGetElement => Ok(vec![first]),
            Construct::OptionalHasElement if first.has_failed() => Err(Stop::AlreadyReported),
            Construct::OptionalHasElement => {
                let has_element = Scalar::Bool(!first.is_absent());
                Ok(vec![self.add_scalar(owner, DType::Bool, has_element)?])
            }
        }
    }
}
