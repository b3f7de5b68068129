//! Which stages make a chain.
//!
//! The limits here are what lets each back end keep a block of the link in a fixed space. The C has
//! no room for a consumer's sums, so they gather in the result, which must then be of f32. A maximum
//! is exact in any type, and an attention's rows are short enough for the stack.

use tuck_ir::{DType, Extent, Type};

use super::{SoftmaxGuard, Stage};
use crate::half::is_summed_in_f32;
use crate::primitive::{AveragePool, Conv, MaxPool};
use crate::{Kernel, Meaning, Primitive, Work};

/// How the stages of a chain fit together. A **map** is a kernel with no matmul or conv, and any
/// matmul or conv may have an epilogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainKind {
    /// An elementwise map or a conv, and then a pool or a depthwise conv.
    Stencil,
    /// An elementwise map, and then a conv with a window of one tap.
    Pointwise,
    /// A map that reduces at most its last axis, or a matmul, and then a matmul that has it as its
    /// left factor.
    Rows,
    /// A matmul, a softmax along the last axis, and a matmul that has that as its left factor.
    Attention(SoftmaxGuard),
}

impl ChainKind {
    /// The most elements of one channel of the link that a stencil needs at once. Those are whole
    /// indices of the first spatial axis, as many as its window spans.
    pub const MAX_BAND: usize = 8192;
    /// The most taps of a stencil.
    pub const MAX_TAPS: usize = 1024;
    /// The longest row of the link, or of the consumer's sums, that is held whole.
    pub const MAX_ROW: usize = 2048;
    /// The longest row of an attention's result.
    pub const MAX_HEAD: usize = 256;

    /// The kind of these stages, which have a guard if the second is a softmax.
    pub(super) fn of(stages: &[Stage], guard: Option<SoftmaxGuard>) -> Option<Self> {
        let is_plain = |ty: &Type| ty.elements() > 0 && !ty.is_shard();
        let is_runnable = |Stage { meaning, .. }: &Stage| {
            (meaning.kernel.is_some() || meaning.is_pool())
                && meaning.operands.iter().chain([&meaning.result]).all(is_plain)
        };
        if !stages.iter().all(is_runnable) || may_lack_a_link(stages) {
            return None;
        }

        let producer = &stages.first()?.meaning;
        let consumer = &stages.last()?.meaning;
        let kind = match guard {
            Some(guard) => Self::Attention(guard),
            None => Self::consumed_by(consumer)?,
        };
        let fits = match kind {
            Self::Stencil => fits_stencil(producer, consumer),
            Self::Pointwise => fits_pointwise(producer, consumer),
            Self::Rows => fits_rows(producer, consumer),
            Self::Attention(_) => fits_attention(producer, consumer),
        };
        fits.then_some(kind)
    }

    /// The kind of a chain of two stages that ends in this op, if there can be one.
    pub(super) fn consumed_by(consumer: &Meaning) -> Option<Self> {
        if consumer.is_pool() {
            return Some(Self::Stencil);
        }
        let head = Head::of(consumer)?;
        match head.primitive {
            Primitive::MatMul(_) => Some(Self::Rows),
            Primitive::Conv(conv) if head.weight.shape[..2] == [conv.group, 1] => {
                Some(Self::Stencil)
            }
            Primitive::Conv(conv) if is_pointwise(conv, head.weight) => Some(Self::Pointwise),
            _ => None,
        }
    }
}

/// Whether a run may leave an operand or a link empty although the result is not.
fn may_lack_a_link(stages: &[Stage]) -> bool {
    let Some(consumer) = stages.last() else { return false };
    let result = &consumer.meaning.result;
    let empties_result = |extent: &Extent| result.bounded_axes().any(|(_, own)| own == extent);
    let types = stages.iter().flat_map(|stage| &stage.meaning.operands);
    let mut extents = types.flat_map(Type::bounded_axes);
    extents.any(|(_, extent)| extent.least() == 0 && !empties_result(extent))
}

impl Meaning {
    /// Whether the op is a max pool or an average pool.
    pub(crate) fn is_pool(&self) -> bool {
        matches!(self.primitive(), Some(Primitive::MaxPool(_) | Primitive::AveragePool(_)))
    }

    /// The operand that a pool or a conv slides over, or that is the left factor of a matmul.
    pub(super) fn data_operand(&self) -> Option<usize> {
        let Some(kernel) = &self.kernel else { return self.is_pool().then_some(0) };
        Some(kernel.steps[kernel.head()?].operands[0])
    }
}

/// The matmul or the conv of a kernel.
struct Head<'a> {
    primitive: &'a Primitive,
    data: &'a Type,
    weight: &'a Type,
    sums: &'a Type,
}

impl<'a> Head<'a> {
    fn of(meaning: &'a Meaning) -> Option<Self> {
        let kernel = meaning.kernel.as_ref()?;
        let step = &kernel.steps[kernel.head()?];
        let Work::Apply(primitive) = &step.work else { return None };
        let operand = |place: usize| &kernel.steps[step.operands[place]].ty;
        // No chain has loops that decode a weight.
        if operand(1).dtype.is_byte() && step.ty.dtype.is_float() {
            return None;
        }
        Some(Self { primitive, data: operand(0), weight: operand(1), sums: &step.ty })
    }
}

/// The window of a pool or a conv, with an entry for each spatial axis.
struct WindowShape<'a> {
    taps: &'a [usize],
    dilations: &'a [usize],
    pads: &'a [usize],
}

impl<'a> WindowShape<'a> {
    fn of(meaning: &'a Meaning) -> Option<Self> {
        if let Some(
            Primitive::MaxPool(MaxPool { kernel_shape: taps, dilations, pads, .. })
            | Primitive::AveragePool(AveragePool { kernel_shape: taps, dilations, pads, .. }),
        ) = meaning.primitive()
        {
            return Some(Self { taps, dilations, pads });
        }
        let head = Head::of(meaning)?;
        let Primitive::Conv(Conv { dilations, pads, .. }) = head.primitive else { return None };
        Some(Self { taps: &head.weight.shape[2..], dilations, pads })
    }

    fn span(&self, spatial: usize) -> usize {
        (self.taps[spatial] - 1) * self.dilations[spatial] + 1
    }

    /// Whether no window lies wholly beyond the operand, so that every piece reads some of it.
    fn always_reaches_operand(&self) -> bool {
        let mut pads = self.pads.iter().enumerate();
        pads.all(|(entry, &pad)| pad < self.span(entry % self.taps.len()))
    }
}

fn is_pointwise(conv: &Conv, weight: &Type) -> bool {
    let mut taps_and_strides = weight.shape[2..].iter().chain(&conv.strides);
    // With one channel, a piece of it could be taken for a depthwise conv.
    let mixes_channels = conv.group == 1 && weight.shape[1] > 1;
    mixes_channels && taps_and_strides.all(|&it| it == 1) && conv.pads.iter().all(|&it| it == 0)
}

/// The kernel of a stage that has no head, and a result at each point of its domain.
fn as_map(meaning: &Meaning) -> Option<&Kernel> {
    let kernel = meaning.kernel.as_ref()?;
    (kernel.head().is_none() && *meaning.result.shape == *kernel.domain).then_some(kernel)
}

fn is_elementwise(meaning: &Meaning) -> bool {
    as_map(meaning).is_some_and(|kernel| !kernel.reduces())
}

/// Whether a consumer can keep its sums in its result until they are complete.
fn can_sum_in_result(consumer: &Meaning) -> bool {
    let has_wide_sums = Head::of(consumer).is_none_or(|head| head.sums.dtype == DType::F32);
    has_wide_sums && consumer.result.dtype == DType::F32
}

fn fits_stencil(producer: &Meaning, consumer: &Meaning) -> bool {
    let link = &producer.result;
    let Some(window) = WindowShape::of(consumer) else { return false };
    let has_exact_totals = match consumer.primitive() {
        Some(Primitive::MaxPool(_)) => is_summed_in_f32(link) || link.dtype.is_byte(),
        _ => can_sum_in_result(consumer),
    };

    let taps = window.taps.iter().fold(1, |taps: usize, &extent| taps.saturating_mul(extent));
    let band = window.span(0).min(link.shape[2]) * link.shape[3..].iter().product::<usize>();
    (is_elementwise(producer) || is_dense_conv(producer))
        && has_exact_totals
        && window.always_reaches_operand()
        && taps <= ChainKind::MAX_TAPS
        && band <= ChainKind::MAX_BAND
}

/// Whether a stage is a conv of one group, whose sums take four bytes each.
fn is_dense_conv(meaning: &Meaning) -> bool {
    let Some(Head { primitive: Primitive::Conv(conv), sums, .. }) = Head::of(meaning) else {
        return false;
    };
    conv.group == 1
        && (is_summed_in_f32(sums) || !conv.zero_points.is_empty())
        && WindowShape::of(meaning).is_some_and(|window| window.always_reaches_operand())
}

fn fits_pointwise(producer: &Meaning, consumer: &Meaning) -> bool {
    is_elementwise(producer)
        && can_sum_in_result(consumer)
        && consumer.result.shape[1] <= ChainKind::MAX_ROW
}

/// The head of a stage that multiplies matrices of f16 or f32, and no vector.
fn as_matmul(meaning: &Meaning) -> Option<Head<'_>> {
    let head = Head::of(meaning)?;
    let has_matrices = head.data.rank() >= 2 && head.weight.rank() >= 2;
    let is_matmul = matches!(head.primitive, Primitive::MatMul(_));
    (is_matmul && has_matrices && is_summed_in_f32(head.sums)).then_some(head)
}

/// The length of a row of the consumer's result, if it is a matmul with one row for each of the
/// link's. A link that was broadcast would be computed once for each batch.
fn result_row(link: &Type, consumer: &Meaning) -> Option<usize> {
    let (&length, rows) = as_matmul(consumer)?.sums.shape.split_last()?;
    let (_, link_rows) = link.shape.split_last()?;
    (rows == link_rows && is_summed_in_f32(link)).then_some(length)
}

fn fits_rows(producer: &Meaning, consumer: &Meaning) -> bool {
    let link = &producer.result;
    let Some(length) = result_row(link, consumer) else { return false };
    let last_axis = link.rank() - 1;
    let holds_link_rows = link.shape[last_axis] <= ChainKind::MAX_ROW;
    let holds_result_rows = length <= ChainKind::MAX_ROW;
    let has_room = match as_map(producer) {
        Some(kernel) if kernel.reduces() => kernel.axes == [last_axis] && holds_link_rows,
        Some(_) => holds_link_rows || holds_result_rows,
        None => as_matmul(producer).is_some() && holds_result_rows,
    };
    has_room && can_sum_in_result(consumer)
}

fn fits_attention(producer: &Meaning, consumer: &Meaning) -> bool {
    let length = result_row(&producer.result, consumer);
    as_matmul(producer).is_some() && length.is_some_and(|length| length <= ChainKind::MAX_HEAD)
}
