//! Sequences and optionals. What each holds is known while importing, so they leave nothing in the
//! graph.

use std::rc::Rc;

use tuck_ir::{DType, Limit, Scalar, Value};
use tuck_ops::Checked;

use super::Walk;
use super::control::{Holder, Stop, Walked};
use crate::call::{Call, Source};
use crate::frame::Bound;
use crate::proto::Node;
use crate::{convert, malformed, steps};

/// An op on a sequence, whose other inputs are tensors.
pub(crate) type OnSequence = fn(&mut Call, Vec<Value>) -> Checked<Bound>;

/// The op of this name, and whether its first input is a sequence. The others start from an empty
/// one.
pub(super) fn on_sequence(op: &str) -> Option<(OnSequence, bool)> {
    let found: (OnSequence, bool) = match op {
        "ConcatFromSequence" => (concat, true),
        "SequenceAt" => (|call, all| Ok(Bound::Value(all[position(call, 1, &all, false)?])), true),
        "SequenceConstruct" => (|call, _| sequence(call.inputs()?), false),
        "SequenceEmpty" => (empty, false),
        "SequenceErase" => (erase, true),
        "SequenceInsert" => (insert, true),
        "SequenceLength" => (
            |call, all| call.scalar(DType::I64, Scalar::Int(all.len() as i128)).map(Bound::Value),
            true,
        ),
        "SplitToSequence" => (split, false),
        _ => return None,
    };
    Some(found)
}

fn sequence(values: Vec<Value>) -> Checked<Bound> {
    steps::bounded(values.len()).map(|_| Bound::Sequence(values.into()))
}

/// The position that an input names, or else the last. A new element may also go after the last.
fn position(call: &mut Call, index: usize, all: &[Value], is_new: bool) -> Checked<usize> {
    let (length, room) = (all.len() as i64, (all.len() + usize::from(is_new)) as i64);
    let named = call.int_at(index, "position")?.unwrap_or(if is_new { length } else { -1 });
    match (-length..room).contains(&named) {
        true => Ok((if named < 0 { named + length } else { named }) as usize),
        false => Err(malformed(format!("a sequence of {length} has no position {named}"))),
    }
}

fn empty(call: &mut Call, none: Vec<Value>) -> Checked<Bound> {
    // The elements bring their own type.
    call.ignore(&["dtype"]);
    sequence(none)
}

fn erase(call: &mut Call, mut all: Vec<Value>) -> Checked<Bound> {
    all.remove(position(call, 1, &all, false)?);
    sequence(all)
}

fn insert(call: &mut Call, mut all: Vec<Value>) -> Checked<Bound> {
    all.insert(position(call, 2, &all, true)?, call.input(1)?);
    sequence(all)
}

fn concat(call: &mut Call, all: Vec<Value>) -> Checked<Bound> {
    let first = call.ty(*all.first().ok_or_else(|| malformed("its sequence is empty"))?);
    let (is_new, axis) =
        (call.flag("new_axis")?, call.int("axis")?.ok_or_else(|| malformed("it has no `axis`"))?);
    let axis = convert::axis(axis, first.rank() + usize::from(is_new))?;
    Ok(Bound::Value(match is_new {
        true => steps::stack(call.builder, &all, &first, axis)?,
        false => call.builder.call("concat", &all, [("axis", axis.into())])?,
    }))
}

/// The sizes are a list, or one for all but the last part, or else 1.
fn split(call: &mut Call, mut parts: Vec<Value>) -> Checked<Bound> {
    let x = call.input(0)?;
    let axis = convert::axis(call.int("axis")?.unwrap_or(0), call.ty(x).rank())?;
    let (extent, rank) = (call.ty(x).shape[axis], call.peek(1).map(|sizes| call.ty(sizes).rank()));
    let is_squeezed = call.int("keepdims")? == Some(0) && rank.is_none();
    let sizes = call.ints_at(1, "split")?.unwrap_or_else(|| vec![1]);
    let sizes: Option<Vec<usize>> = sizes
        .into_iter()
        .map(|size| size.try_into().ok().filter(|&it| it <= Limit::ELEMENTS.most))
        .collect();
    let sizes = match (rank, sizes.as_deref()) {
        (None | Some(0), Some(&[size])) if size > 0 => (0..steps::bounded(extent.div_ceil(size))?)
            .map(|part| size.min(extent - part * size))
            .collect(),
        (Some(1), Some(sizes))
            if steps::bounded(sizes.len()).is_ok() && sizes.iter().sum::<usize>() == extent =>
        {
            sizes.to_vec()
        }
        _ => return Err(malformed("`split` doesn't divide the axis")),
    };
    let mut start = 0;
    for size in sizes {
        parts.push(match is_squeezed {
            true => steps::pick(call.builder, x, axis, start)?,
            false => steps::part(call.builder, x, axis, start..start + size)?,
        });
        start += size;
    }
    sequence(parts)
}

impl<'m> Walk<'_, 'm> {
    pub(super) fn sequence(&mut self, bound: Option<&Bound>) -> Walked<Rc<[Value]>> {
        if let Some(Bound::Sequence(values)) = bound {
            return Ok(values.clone());
        }
        self.tensor(bound.unwrap_or(&Bound::Absent))?;
        Err(malformed("its first input is not a sequence").into())
    }

    pub(super) fn apply(
        &mut self,
        node: &Node,
        holder: Holder<'_, 'm>,
        op: (OnSequence, bool),
        inputs: &[Bound],
    ) -> Walked<Bound> {
        let (mut inputs, mut all) = (inputs.to_vec(), Vec::new());
        if op.1 {
            all = self.sequence(inputs.first())?.to_vec();
            inputs[0] = Bound::Absent;
        }
        let inputs = self.read(&inputs).ok_or(Stop::Failed)?;
        let source = Source {
            node,
            result: 0,
            name: holder.place,
            opset: holder.frame.opset.unwrap_or_default(),
        };
        let mut call =
            Call::new(&mut self.builder, &mut self.known, source, &inputs, holder.attributes);
        let result = op.0(&mut call, all)?;
        call.finish()?;
        Ok(result)
    }

    /// An optional is what it holds, and an empty one is the same as an input that is left out.
    pub(super) fn has_element(&mut self, holder: &Holder, optional: &Bound) -> Walked<Bound> {
        match optional {
            Bound::Failed => Err(Stop::Failed),
            Bound::Absent => Ok(self.scalar(holder, DType::Bool, Scalar::Bool(false))?),
            _ => Ok(self.scalar(holder, DType::Bool, Scalar::Bool(true))?),
        }
    }
}
