//! The extents of a primitive's result.
//!
//! The primitive has passed its own check at the bound, so ranks, axes and element types are right.
//! What is left is to show that extents which must agree do so at every size. A primitive that is
//! not listed here is refused, and so is an extent in an attribute that is not expected to have one.

use tuck_ir::{Attr, Extent, Op, Type};

use super::broadcast_extents;
use super::reshapes::reshaped;
use super::slices::sliced;
use crate::Primitive;
use crate::primitive::{ConvTranspose, FIRST_SPATIAL, Pad};

/// What is inferred, or else why the primitive can't carry a bound.
pub(super) type Inferred<T> = Result<T, String>;

/// What a primitive gives on bounded operands.
pub(crate) struct BoundedResult {
    /// The extent of each axis of the result.
    pub(crate) extents: Vec<Extent>,
    /// The attributes that may hold extents, in normal form.
    pub(crate) attributes: Vec<(&'static str, Attr)>,
}

impl From<Vec<Extent>> for BoundedResult {
    fn from(extents: Vec<Extent>) -> Self {
        Self { extents, attributes: Vec::new() }
    }
}

impl BoundedResult {
    /// A result whose shape an attribute spells out.
    fn spelled_by(attribute: &'static str, extents: Vec<Extent>) -> Self {
        Self { attributes: vec![(attribute, extents.clone().into())], extents }
    }
}

/// The result of `op`, which is `primitive` at the bound.
pub(crate) fn infer_extents(
    primitive: &Primitive,
    op: &Op,
    operands: &[Type],
) -> Inferred<BoundedResult> {
    let result = of_primitive(primitive, op, operands)?;
    let is_expected = |name: &str| result.attributes.iter().any(|(own, _)| *own == name);
    match op.attributes().iter().find(|it| it.value.is_bounded() && !is_expected(&it.name)) {
        Some(other) => Err(format!("`{}` must be the same in every run", other.name)),
        None => Ok(result),
    }
}

fn of_primitive(primitive: &Primitive, op: &Op, operands: &[Type]) -> Inferred<BoundedResult> {
    const UNSUPPORTED: &str = "it takes only static shapes";
    let x = operands.first().ok_or(UNSUPPORTED)?;
    let extents = match primitive {
        Primitive::Unary(_)
        | Primitive::Binary(_)
        | Primitive::Where(_)
        | Primitive::Cast(_)
        | Primitive::Lookup(_) => {
            operands.iter().try_fold(Vec::new(), |all, ty| broadcast(&all, &ty.extents()))?
        }
        Primitive::Identity(_)
        | Primitive::CumSum(_)
        | Primitive::Fetch(_)
        | Primitive::Spill(_)
        | Primitive::Move(_) => x.extents(),
        Primitive::Reduce(reduce) => {
            reduce.axes.iter().fold(x.clone(), |ty, &axis| ty.with_extent(axis, 1)).extents()
        }
        Primitive::ArgSort(sort) => return sorted(x, sort.axis, op),
        Primitive::MatMul(product) => matmul(x, &operands[1], product.zero_points.len() > 2)?,
        Primitive::BlockMatMul(_) => block_matmul(x, &operands[1..])?,

        Primitive::Conv(conv) => {
            let filter = static_filter(operands)?;
            let window = Window::new(&filter[FIRST_SPATIAL..], &conv.strides, &conv.dilations);
            window.slid_over(&x.with_extent(1, filter[0]), &conv.pads, false)?
        }
        Primitive::ConvTranspose(conv) => spread(conv, x, static_filter(operands)?),
        Primitive::MaxPool(pool) => Window::new(&pool.kernel_shape, &pool.strides, &pool.dilations)
            .slid_over(x, &pool.pads, pool.ceil_mode)?,
        Primitive::AveragePool(pool) => Window::new(
            &pool.kernel_shape,
            &pool.strides,
            &pool.dilations,
        )
        .slid_over(x, &pool.pads, pool.ceil_mode)?,
        Primitive::Resize(resize) => {
            if resize.part.first().is_some_and(|&axis| x.bounded(axis).is_some()) {
                return Err("`part` names a bounded axis".into());
            }
            return Ok(BoundedResult::spelled_by("sizes", listed_in(op, "sizes")));
        }

        Primitive::Reshape(_) => {
            return Ok(BoundedResult::spelled_by("shape", reshaped(x, listed_in(op, "shape"))?));
        }
        Primitive::Expand(_) => {
            let extents = broadcast(&x.extents(), &listed_in(op, "shape"))?;
            return Ok(BoundedResult::spelled_by("shape", extents));
        }
        Primitive::Transpose(order) => order.perm.iter().map(|&axis| x.extent(axis)).collect(),
        Primitive::Slice(slice) => return sliced(x, &slice.axes, op),
        Primitive::UpdateSlice(slice) => {
            let taken = sliced(x, &slice.axes, op)?;
            agree(&taken.extents, &operands[1].extents())?;
            return Ok(BoundedResult { extents: x.extents(), ..taken });
        }
        Primitive::Cut(cut) => {
            let part = x.extent(cut.axis).part(&(cut.start..cut.end));
            x.with_bounded(cut.axis, part.ok_or("the axis has no such part")?).extents()
        }
        Primitive::Concat(concat) => {
            assembled(operands, concat.axis, |parts| Some(parts.iter().sum()))?
        }
        Primitive::Join(join) => assembled(operands, join.axis, Extent::of_parts)?,
        Primitive::Pad(pad) => return Ok(padded(pad, x, op)),

        Primitive::Gather(gather) => gathered(x, &operands[1], gather.axis),
        Primitive::FetchRows(fetch) => gathered(x, &operands[1], fetch.axis),
        Primitive::GatherElements(gather) => elements_read(x, &operands[1], gather.axis)?,
        Primitive::GatherNd(gather) => slices_read(x, &operands[1], gather.batch_dims)?,
        Primitive::ScatterElements(scatter) => {
            agree(&elements_read(x, &operands[1], scatter.axis)?, &operands[2].extents())?;
            x.extents()
        }
        Primitive::ScatterNd(_) => {
            agree(&slices_read(x, &operands[1], 0)?, &operands[2].extents())?;
            x.extents()
        }
        _ => return Err(UNSUPPORTED.into()),
    };
    Ok(extents.into())
}

/// An attribute that the op's header has shown to be a list of integers.
pub(super) fn listed_in(op: &Op, attribute: &str) -> Vec<Extent> {
    op.attribute(attribute).and_then(Attr::as_extents).unwrap_or_default()
}

/// Refuses two lists of extents unless they are the same.
fn agree(these: &[Extent], those: &[Extent]) -> Inferred<()> {
    match these.iter().zip(those).find(|(this, that)| this != that) {
        Some((this, that)) => Err(format!("`{this}` and `{that}` must be equal at every size")),
        None => Ok(()),
    }
}

fn broadcast(a: &[Extent], b: &[Extent]) -> Inferred<Vec<Extent>> {
    broadcast_extents(a, b).ok_or_else(|| "the shapes don't broadcast at every size".into())
}

fn sorted(x: &Type, axis: usize, op: &Op) -> Inferred<BoundedResult> {
    let count = op.attribute("k").and_then(Attr::as_extent).unwrap_or_default();
    if !count.is_at_most(&x.extent(axis)) {
        return Err("`k` is more than the axis holds at some sizes".into());
    }
    let extents = x.with_bounded(axis, count.clone()).extents();
    Ok(BoundedResult { extents, attributes: vec![("k", count.into())] })
}

fn matmul(a: &Type, b: &Type, has_column_zero_points: bool) -> Inferred<Vec<Extent>> {
    let left = a.extents();
    let right = b.extents();
    let (left_batch, left_matrix) = left.split_at(a.rank().saturating_sub(2));
    let (right_batch, right_matrix) = right.split_at(b.rank().saturating_sub(2));
    // A vector has no rows, or no columns.
    let (rows, depth) = left_matrix.split_at(left_matrix.len() - 1);
    let (right_rows, columns) = right_matrix.split_at(1);

    agree(depth, right_rows)?;
    if has_column_zero_points && columns.iter().any(Extent::is_bounded) {
        return Err("each column has a zero point of its own".into());
    }
    Ok([&broadcast(left_batch, right_batch)?, rows, columns].concat())
}

fn block_matmul(x: &Type, weights: &[Type]) -> Inferred<Vec<Extent>> {
    let term_axis = x.rank() - 1;
    if x.bounded(term_axis).is_some() || weights.iter().any(Type::is_bounded) {
        return Err("its terms and its weights must be static".into());
    }
    Ok(x.with_extent(term_axis, weights[0].shape[0]).extents())
}

/// The shape of a convolution's weight. Only the batch and the spatial axes of its operand may be
/// bounded.
fn static_filter(operands: &[Type]) -> Inferred<&[usize]> {
    if operands[0].bounded(1).is_some() || operands[1..].iter().any(Type::is_bounded) {
        return Err("its channels and its filters must be static".into());
    }
    Ok(&operands[1].shape)
}

/// A window that slides over the spatial axes.
struct Window<'a> {
    /// On each, the distance from its first tap to just past its last.
    spans: Vec<i64>,
    strides: &'a [usize],
}

impl<'a> Window<'a> {
    fn new(taps: &[usize], strides: &'a [usize], dilations: &[usize]) -> Self {
        let span = |(&taps, &dilation): (&usize, &usize)| ((taps - 1) * dilation + 1) as i64;
        Self { spans: taps.iter().zip(dilations).map(span).collect(), strides }
    }

    /// The extents of `x`, with the number of the window's positions on each spatial axis.
    fn slid_over(&self, x: &Type, pads: &[usize], overhangs: bool) -> Inferred<Vec<Extent>> {
        let mut extents = x.extents();
        for (spatial, extent) in extents[FIRST_SPATIAL..].iter_mut().enumerate() {
            let stride = self.strides[spatial] as i64;
            let span = self.spans[spatial];
            let before = pads[spatial] as i64;
            let after = pads[spatial + self.spans.len()] as i64;

            // How far past the operand's last element a window may start. One that overhangs the
            // padding counts only if it starts on the operand or before it.
            let mut last_start = after - span + 1;
            if overhangs {
                if after >= span {
                    return Err("a window lies wholly on the padding".into());
                }
                last_start = (last_start + stride - 1).min(0);
            }
            *extent = (&*extent + (before + last_start + stride - 1)).floor_div(stride);
        }
        Ok(extents)
    }
}

/// The extents of a transposed convolution, whose weight has the shape `filter`.
fn spread(conv: &ConvTranspose, x: &Type, filter: &[usize]) -> Vec<Extent> {
    let window = Window::new(&filter[FIRST_SPATIAL..], &conv.strides, &conv.dilations);
    let mut extents = x.with_extent(1, filter[1] * conv.group).extents();
    for (spatial, extent) in extents[FIRST_SPATIAL..].iter_mut().enumerate() {
        let last_start = &(&*extent - 1) * conv.strides[spatial] as i64;
        let cropped = conv.pads[spatial] + conv.pads[spatial + window.spans.len()];
        *extent = &last_start + (window.spans[spatial] - cropped);
    }
    extents
}

/// The extents of parts that lie end to end along an axis, where they come to their `total`.
fn assembled(
    parts: &[Type],
    axis: usize,
    total: impl Fn(&[Extent]) -> Option<Extent>,
) -> Inferred<Vec<Extent>> {
    let across = |part: &Type| part.with_extent(axis, 0).extents();
    for part in parts {
        agree(&across(part), &across(&parts[0]))?;
    }
    let lengths: Vec<Extent> = parts.iter().map(|part| part.extent(axis)).collect();
    let total = total(&lengths).ok_or("these are not adjacent parts of one axis")?;
    Ok(parts[0].with_bounded(axis, total).extents())
}

fn padded(pad: &Pad, x: &Type, op: &Op) -> BoundedResult {
    let pads = listed_in(op, "pads");
    let (before, after) = pads.split_at(pad.pads.len() / 2);
    let extents = (0..x.rank()).map(|axis| &(&before[axis] + &x.extent(axis)) + &after[axis]);
    BoundedResult { extents: extents.collect(), attributes: vec![("pads", pads.into())] }
}

fn gathered(x: &Type, indices: &Type, axis: usize) -> Vec<Extent> {
    let table = x.extents();
    [&table[..axis], &indices.extents(), &table[axis + 1..]].concat()
}

/// What `gather_elements` reads.
fn elements_read(x: &Type, indices: &Type, axis: usize) -> Inferred<Vec<Extent>> {
    let lies_within = |other: usize| indices.extent(other).is_at_most(&x.extent(other));
    if !(0..x.rank()).all(|other| other == axis || lies_within(other)) {
        return Err("the indices don't lie within the operand at every size".into());
    }
    Ok(indices.extents())
}

/// What `gather_nd` reads.
fn slices_read(x: &Type, indices: &Type, batch: usize) -> Inferred<Vec<Extent>> {
    let mut rows = indices.extents();
    let depth = rows.pop().and_then(|depth| depth.constant());
    let depth = depth.ok_or("the length of a row of the indices must be static")? as usize;
    let table = x.extents();
    agree(&rows[..batch], &table[..batch])?;
    Ok([&rows, &table[batch + depth..]].concat())
}
