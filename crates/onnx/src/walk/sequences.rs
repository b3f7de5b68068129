//! The operators on sequences. Which tensors a sequence holds is known while importing, so the
//! sequence itself leaves nothing in the graph.

use std::rc::Rc;

use tuck_ir::{DType, Limit, Scalar, Value};
use tuck_ops::Checked;

use super::Walker;
use super::subgraph::{ConstructNode, Stop, Walked};
use crate::axes::resolve_axis;
use crate::conversion::{NodeConversion, NodeOutput};
use crate::errors::{malformed, missing};
use crate::scope::OnnxValue;
use crate::slices;

/// The converter of an operator that takes or gives a sequence.
#[derive(Clone, Copy)]
pub(crate) enum SequenceOp {
    /// Its first input is a sequence, whose items the converter gets. The others are tensors.
    OnSequence(fn(&mut NodeConversion, Vec<Value>) -> Checked<OnnxValue>),
    /// All its inputs are tensors.
    OnTensors(fn(&mut NodeConversion) -> Checked<OnnxValue>),
}

impl SequenceOp {
    pub(super) fn named(op: &str) -> Option<Self> {
        Some(match op {
            "ConcatFromSequence" => Self::OnSequence(concat),
            "SequenceAt" => Self::OnSequence(item_at),
            "SequenceConstruct" => Self::OnTensors(construct),
            "SequenceEmpty" => Self::OnTensors(empty),
            "SequenceErase" => Self::OnSequence(erase),
            "SequenceInsert" => Self::OnSequence(insert),
            "SequenceLength" => Self::OnSequence(length),
            "SplitToSequence" => Self::OnTensors(split),
            _ => return None,
        })
    }
}

impl<'m> Walker<'_, 'm> {
    pub(super) fn apply_sequence_op(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        op: SequenceOp,
        inputs: &[OnnxValue],
    ) -> Walked<OnnxValue> {
        let mut inputs = inputs.to_vec();
        let mut items = Vec::new();
        if let SequenceOp::OnSequence(_) = op {
            items = self.first_sequence(&inputs)?.to_vec();
            inputs[0] = OnnxValue::Absent;
        }
        let output = NodeOutput {
            node: owner.node,
            inputs: self.tensors(&inputs).ok_or(Stop::AlreadyReported)?,
            attributes: owner.attributes.clone(),
            opset: owner.scope.opset.unwrap_or_default(),
            position: 0,
            name: owner.path,
        };
        let importer = &mut self.importer;
        let mut cx =
            NodeConversion::new(&mut importer.builder, &mut importer.statics, None, output);
        let result = match op {
            SequenceOp::OnSequence(convert) => convert(&mut cx, items)?,
            SequenceOp::OnTensors(convert) => convert(&mut cx)?,
        };
        cx.check_all_taken()?;
        Ok(result)
    }

    /// Runs the body on each item of the sequences among the inputs. An input that is a tensor is
    /// the same for every step.
    pub(super) fn unroll_sequence_map(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
    ) -> Walked<Vec<OnnxValue>> {
        let steps = self.first_sequence(inputs)?.len();
        let mut sequences = vec![Vec::new(); owner.graph("body")?.outputs.len()];
        for step in 0..steps {
            let input_of_step = |input: &OnnxValue| match input {
                OnnxValue::Sequence(all) if all.len() == steps => Ok(OnnxValue::Tensor(all[step])),
                OnnxValue::Sequence(_) => Err(malformed("its sequences are not of one length")),
                other => Ok(other.clone()),
            };
            let inputs = inputs.iter().map(input_of_step).collect::<Checked<_>>()?;
            let outputs = self.walk_step(owner, step, inputs, 0)?;
            for (sequence, output) in sequences.iter_mut().zip(outputs) {
                sequence.push(self.tensor(&output)?);
            }
        }
        Ok(sequences.into_iter().map(|items| OnnxValue::Sequence(items.into())).collect())
    }

    /// The items of the first input, which must be a sequence.
    fn first_sequence(&mut self, inputs: &[OnnxValue]) -> Walked<Rc<[Value]>> {
        let first = inputs.first().unwrap_or(&OnnxValue::Absent);
        if let OnnxValue::Sequence(items) = first {
            return Ok(items.clone());
        }
        // If the input is left out or has failed, that is the fault to report.
        self.tensor(first)?;
        Err(malformed("its first input is not a sequence").into())
    }
}

fn sequence(items: Vec<Value>) -> Checked<OnnxValue> {
    slices::check_unrollable(items.len())?;
    Ok(OnnxValue::Sequence(items.into()))
}

fn construct(cx: &mut NodeConversion) -> Checked<OnnxValue> {
    sequence(cx.all_inputs()?)
}

fn empty(cx: &mut NodeConversion) -> Checked<OnnxValue> {
    // The items bring their own type.
    cx.ignore(&["dtype"]);
    sequence(Vec::new())
}

fn length(cx: &mut NodeConversion, items: Vec<Value>) -> Checked<OnnxValue> {
    cx.scalar(DType::I64, Scalar::Int(items.len() as i128)).map(OnnxValue::Tensor)
}

/// The position of an item, counted from the start. A negative one counts from the end.
fn resolve_position(position: i64, length: usize) -> Checked<usize> {
    let from_start = if position < 0 { position + length as i64 } else { position };
    match usize::try_from(from_start) {
        Ok(from_start) if from_start < length => Ok(from_start),
        _ => Err(malformed(format!("a sequence of {length} has no position {position}"))),
    }
}

fn item_at(cx: &mut NodeConversion, items: Vec<Value>) -> Checked<OnnxValue> {
    let position = cx.static_int(1, "position")?.unwrap_or(-1);
    Ok(OnnxValue::Tensor(items[resolve_position(position, items.len())?]))
}

fn erase(cx: &mut NodeConversion, mut items: Vec<Value>) -> Checked<OnnxValue> {
    let position = cx.static_int(1, "position")?.unwrap_or(-1);
    items.remove(resolve_position(position, items.len())?);
    sequence(items)
}

fn insert(cx: &mut NodeConversion, mut items: Vec<Value>) -> Checked<OnnxValue> {
    let end = items.len();
    let position = match cx.static_int(2, "position")? {
        Some(position) if position != end as i64 => resolve_position(position, end)?,
        _ => end,
    };
    items.insert(position, cx.input(1)?);
    sequence(items)
}

fn concat(cx: &mut NodeConversion, items: Vec<Value>) -> Checked<OnnxValue> {
    let &first = items.first().ok_or_else(|| malformed("its sequence is empty"))?;
    let item_type = cx.ty(first);
    let has_new_axis = cx.flag("new_axis")?;
    let axis = cx.int("axis")?.ok_or_else(|| missing("axis"))?;
    let joined = if has_new_axis {
        let axis = resolve_axis(axis, item_type.rank() + 1)?;
        slices::stack(cx.builder, &items, &item_type, axis)?
    } else {
        cx.concat(&items, resolve_axis(axis, item_type.rank())?)?
    };
    Ok(OnnxValue::Tensor(joined))
}

fn split(cx: &mut NodeConversion) -> Checked<OnnxValue> {
    let x = cx.input(0)?;
    let ty = cx.ty(x);
    let axis = resolve_axis(cx.int("axis")?.unwrap_or(0), ty.rank())?;
    // `keepdims` counts only if no sizes are given.
    let drops_axis = cx.int("keepdims")? == Some(0) && cx.peek(1).is_none();
    let mut items = Vec::new();
    let mut start = 0;
    for size in split_sizes(cx, slices::static_extent(&ty, axis, "the number of parts")?)? {
        items.push(if drops_axis {
            slices::pick(cx.builder, x, axis, start)?
        } else {
            slices::slice(cx.builder, x, axis, start..start + size)?
        });
        start += size;
    }
    sequence(items)
}

/// The input `split` is a list of all the sizes, or one size for every part but the last. If it is
/// left out, that size is 1.
fn split_sizes(cx: &mut NodeConversion, extent: usize) -> Checked<Vec<usize>> {
    let rank = cx.peek_type(1).map_or(0, |ty| ty.rank());
    let given = cx.static_ints(1, "split")?.unwrap_or_else(|| vec![1]);
    // The bound keeps the sum of the sizes from overflowing.
    let as_size = |size: i64| usize::try_from(size).ok().filter(|&it| it <= Limit::ELEMENTS.most);
    let given: Option<Vec<usize>> = given.into_iter().map(as_size).collect();
    let covers_axis = |sizes: &[usize]| {
        slices::check_unrollable(sizes.len()).is_ok() && sizes.iter().sum::<usize>() == extent
    };
    match (rank, given.as_deref()) {
        (0, Some(&[size])) if size > 0 => {
            let count = extent.div_ceil(size);
            slices::check_unrollable(count)?;
            Ok((0..count).map(|part| size.min(extent - part * size)).collect())
        }
        (1, Some(sizes)) if covers_axis(sizes) => Ok(sizes.to_vec()),
        _ => Err(malformed("`split` doesn't divide the axis")),
    }
}
