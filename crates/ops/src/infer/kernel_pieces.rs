//! Pieces of a target kernel, each of which is a call of the same op.
//!
//! Cutting the body says what a piece must compute: a conv with other pads, say. The op's own
//! attributes are then changed in the same way, and its body is expanded again on the piece's
//! operands. If that gives exactly the cut body, the call is the piece. So nothing here has to
//! understand how a body uses its attributes.

use std::ops::Range;

use tuck_config::{Code, KernelDeclaration, OpDeclaration, OpDefinition};
use tuck_ir::{Attr, Diagnostic, Op, Region};

use super::OpInstance;
use crate::body::{body_of, with_parameters};
use crate::index_map::lcm;
use crate::target_kernel::CutBody;
use crate::{Along, Checked, Cut, FlatBody, Meaning, OpCost, Oracle, Read, Restriction};

/// The call that computes a piece.
struct PieceCall {
    op: Op,
    cut: CutBody,
    /// What the kernel declares that it costs.
    cost: Option<OpCost>,
}

/// A change that a cut makes to an attribute of one of the body's ops.
struct AttributeChange<'a> {
    name: &'a str,
    old: &'a Attr,
    new: &'a Attr,
}

impl OpInstance<'_> {
    /// Lets a kernel be cut along each axis on which its body can be, its `grains` allow, and some
    /// typical pieces prove to be calls of it.
    pub(super) fn allow_cuts(
        &mut self,
        meaning: &mut Meaning,
        declared: &KernelDeclaration,
    ) -> Checked<()> {
        let declared_grains = self.declared_grains(declared.grains.as_ref(), meaning)?;
        let Some(kernel) = &meaning.target_kernel else { return Ok(()) };
        if meaning.is_pinned || meaning.result.elements() == 0 {
            return Ok(());
        }

        let mut map = kernel.body_map.clone();
        let mut overheads = kernel.piece_overheads.clone();
        for (axis, &extent) in meaning.result.shape.iter().enumerate() {
            let Some(body_grain) = map.grains[axis].take() else { continue };
            let grain = lcm(body_grain, declared_grains[axis]);
            if grain == 0 || extent <= grain || !extent.is_multiple_of(grain) {
                continue;
            }
            if let Some(overhead) = try_pieces(self.builder.oracle(), meaning, axis, grain)? {
                map.grains[axis] = Some(grain);
                overheads[axis] = overhead;
            }
        }

        meaning.index_map = map;
        if let Some(kernel) = &mut meaning.target_kernel {
            kernel.piece_overheads = overheads;
        }
        Ok(())
    }

    fn declared_grains(&mut self, code: Option<&Code>, meaning: &Meaning) -> Checked<Vec<usize>> {
        let result = &meaning.result;
        let Some(code) = code else { return Ok(vec![1; result.rank()]) };
        let grains = self.scope.shape(&mut self.builder, code)?;
        if grains.len() == result.rank() {
            return Ok(grains);
        }
        let why = format!("has the grains {grains:?} for a result of {result}");
        Err(self.bad_kernel(&code.site, why, "give one number for each axis of the result"))
    }
}

/// Tries the pieces along an axis that are likeliest to fail: the thinnest, at each end and in the
/// middle, and the thickest. If they are all calls, it gives what one more piece costs.
fn try_pieces(
    oracle: &dyn Oracle,
    whole: &Meaning,
    axis: usize,
    grain: usize,
) -> Checked<Option<OpCost>> {
    let extent = whole.result.shape[axis];
    let call =
        |range: Range<usize>| piece_call(oracle, whole, &Cut { along: Along::Axis(axis), range });
    for range in [0..grain, extent - grain..extent, grain..extent] {
        if call(range)?.is_none() {
            return Ok(None);
        }
    }

    let count = extent / grain;
    let middle = count / 2 * grain;
    let Some(typical) = call(middle..middle + grain)? else { return Ok(None) };
    // `count` such pieces cost what the whole does, and the overhead of all but one of them.
    let together = typical.cost.unwrap_or_default().as_f64() * count as f64;
    let overhead = (together - whole.cost().as_f64()) / (count - 1) as f64;
    Ok(Some(OpCost::of_amount(overhead).unwrap_or_default()))
}

/// The part of a target kernel that a cut takes, as one call of its op.
pub(crate) fn restrict_target_kernel(
    oracle: &dyn Oracle,
    whole: &Meaning,
    cut: &Cut,
) -> Checked<Restriction> {
    let Some(PieceCall { op, cut: CutBody { body, reads }, .. }) = piece_call(oracle, whole, cut)?
    else {
        return Err(no_such_piece(oracle, whole, &whole.region_of(cut)));
    };
    let (mut builder, parameters) = with_parameters(oracle, &body.operand_types());
    let result = builder.add(&op, &parameters)?;
    let reads = reads.into_iter().enumerate().map(|(operand, it)| Read::Operand(operand, it));
    Ok(Restriction { reads: reads.collect(), body: body_of(builder, result) })
}

fn no_such_piece(oracle: &dyn Oracle, whole: &Meaning, region: &Region) -> Diagnostic {
    let message = format!(
        "no call of `{}` computes the piece {region} of its result, {}",
        whole.op.label(),
        whole.result
    );
    let error = Diagnostic::misuse("bad-kernel", message)
        .help("say with `grains` which pieces meet the op's `require`, or 0 for an axis with none");
    match whole.target_kernel.as_ref().and_then(|kernel| kernel.site(oracle.library())) {
        Some(site) => error.at(site, "declared here"),
        None => error,
    }
}

fn piece_call(oracle: &dyn Oracle, whole: &Meaning, cut: &Cut) -> Checked<Option<PieceCall>> {
    let Some(kernel) = &whole.target_kernel else { return Ok(None) };
    let Some(body) = &kernel.body else { return Ok(None) };
    let Some(declaration) = oracle.library().get(&kernel.call.label())?.yaml() else {
        return Ok(None);
    };
    let Some(cut) = body.cut(oracle, cut)? else { return Ok(None) };

    for op in candidate_calls(&kernel.call, &changes(body, &cut.body)) {
        // A candidate that the op refuses is just not the right one.
        if let Ok(Some(cost)) = cost_if_it_computes(oracle, declaration, &op, &cut.body) {
            return Ok(Some(PieceCall { op, cut, cost }));
        }
    }
    Ok(None)
}

fn changes<'a>(whole: &'a FlatBody, piece: &'a FlatBody) -> Vec<AttributeChange<'a>> {
    let mut changes = Vec::new();
    for (old, new) in whole.steps.iter().zip(&piece.steps) {
        for (old, new) in old.meaning.op.attributes().iter().zip(new.meaning.op.attributes()) {
            if old.value != new.value {
                changes.push(AttributeChange { name: &old.name, old: &old.value, new: &new.value });
            }
        }
    }
    changes
}

/// The calls that might make these changes to the body. An attribute is most likely passed on under
/// its own name. Failing that, it may be any that had its value.
fn candidate_calls(whole: &Op, changes: &[AttributeChange<'_>]) -> Vec<Op> {
    let changed = |is_passed: &dyn Fn(&str, &Attr, &AttributeChange<'_>) -> bool| {
        let attributes = whole.attributes().iter().map(|own| {
            let change = changes.iter().find(|change| is_passed(&own.name, &own.value, change));
            (&*own.name, change.map_or(&own.value, |change| change.new).clone())
        });
        Op::named(&whole.label(), attributes)
    };
    let mut calls = vec![
        changed(&|name, _, change| change.name == name),
        changed(&|_, value, change| change.old == value && value.as_list().is_some()),
        changed(&|_, value, change| change.old == value),
        changed(&|_, _, _| false),
    ];
    calls.dedup();
    calls
}

/// The cost that a kernel declares for a call, if any, provided that the call has this body.
fn cost_if_it_computes(
    oracle: &dyn Oracle,
    declaration: &OpDeclaration,
    op: &Op,
    wanted: &FlatBody,
) -> Checked<Option<Option<OpCost>>> {
    let OpDefinition::Body(code) = &declaration.definition else { return Ok(None) };
    let operands = wanted.operand_types();
    let mut instance = OpInstance::new(oracle, &declaration.header, &operands);
    instance.complete(op)?;
    instance.check_requirements(declaration)?;
    if FlatBody::of(oracle, &instance.body_graph(code)?, &operands)? != *wanted {
        return Ok(None);
    }
    instance.bind_result(wanted.result_type());
    let cost = declaration.kernel.as_ref().and_then(|kernel| kernel.cost.as_ref());
    instance.declared_cost(cost).map(Some)
}
