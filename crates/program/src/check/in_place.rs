//! The proof that a step whose result lies over an operand reads no element after writing it.
//!
//! Here a **block** is a batch of a kernel's elements, and not a buffer's bytes on a tile. The
//! kernel's **domain** is the shape that it loops over. A step promises only this about the order
//! of its work:
//!
//! - A kernel writes its blocks in any order, and a block may be one element. It writes an element
//!   after the reads that the element needs, and reduces all of a row before it writes any of it.
//! - An attention writes its rows in any order. It writes a row after it has read that row of its
//!   queries, which no other row needs.
//! - A scatter or an `update_slice` changes elements of its first operand, each after reading it. An
//!   all-reduce that is in place does the same to all of them, and a remote load reads nothing of
//!   its target.
//! - A target kernel promises what a kernel does, of its own body. See `bodies`.
//! - An opaque op with a variant `over` reads each row-major position before it writes that one.

use tuck_ir::{Variant, View};
use tuck_ops::{
    Chain, ChainKind, Kernel, KernelStep, Meaning, Primitive, Stage, StageSource, Work,
};

use super::bodies;
use super::views::have_one_order;

/// An operand and a result, as views of the buffer that they share.
#[derive(Clone, Copy)]
pub(super) struct SharedViews<'a> {
    /// The operand's position.
    pub(super) position: usize,
    pub(super) operand: &'a View,
    pub(super) result: &'a View,
}

/// Whether a step in this variant reads each element of an operand before a write covers it.
///
/// The result's view must not repeat.
pub(super) fn reads_before_writing(
    meaning: &Meaning,
    variant: &Variant,
    shared: SharedViews<'_>,
) -> bool {
    let Variant::Over(target) = *variant else { return false };
    let operand_type = &meaning.operands[shared.position];
    // Views count elements, so equal views are equal bytes only where the elements are of one size.
    // A shard's elements are in an order of its own.
    if operand_type.dtype.bytes() != meaning.result.dtype.bytes()
        || operand_type.is_shard() != meaning.result.is_shard()
    {
        return false;
    }
    let is_declared = meaning.declared(&Variant::Over(shared.position)).is_some();
    if let Some(kernel) = &meaning.kernel {
        // An op that lists its variants has no others, even where its body would allow them.
        let is_on_offer = meaning.variants.is_none() || is_declared;
        return is_on_offer && kernel_reads_before_writing(kernel, shared);
    }
    if let Some(chain) = &meaning.chain {
        return is_read_by_row(chain, shared.position) && shared.operand == shared.result;
    }
    if let Some(body) = meaning.target_kernel.as_ref().and_then(|kernel| kernel.body.as_ref()) {
        let SharedViews { position, operand, result } = shared;
        return is_declared && bodies::reads_before_writing(body, position, operand, result);
    }
    let keeps_pace = match meaning.primitive() {
        Some(primitive) => {
            changes_first_operand(primitive)
                && shared.position == 0
                && shared.operand == shared.result
        }
        // With no body to check it against, the declaration is all that the op is.
        None => is_declared && have_one_order(shared.operand, shared.result),
    };
    keeps_pace && shared.position == target
}

/// Whether a chain is an attention that reads an operand only as the left factor of its first matmul.
fn is_read_by_row(chain: &Chain, position: usize) -> bool {
    let reads_operand = |stage: &Stage| stage.sources.contains(&StageSource::Operand(position));
    let [scores, later @ ..] = &chain.stages[..] else { return false };
    let Some(kernel) = &scores.meaning.kernel else { return false };
    let is_operand = |read: usize| match kernel.steps[read].work {
        Work::Operand(own) => scores.sources[own] == StageSource::Operand(position),
        _ => false,
    };
    let reads_only_rows = |step: &KernelStep| {
        let left_factors = usize::from(matches!(step.work, Work::Apply(Primitive::MatMul(_))));
        !step.operands.iter().skip(left_factors).any(|&read| is_operand(read))
    };
    matches!(chain.kind, ChainKind::Attention(_))
        && !later.iter().any(reads_operand)
        && kernel.steps.iter().all(reads_only_rows)
}

fn changes_first_operand(primitive: &Primitive) -> bool {
    match primitive {
        Primitive::ScatterElements(_)
        | Primitive::ScatterNd(_)
        | Primitive::UpdateSlice(_)
        | Primitive::RemoteLoad(_) => true,
        Primitive::AllReduce(all_reduce) => all_reduce.in_place,
        _ => false,
    }
}

/// Each point of a kernel's domain reads one element of the operand, and goes into one element of
/// the result. If those two always have one address, then the only points that read an address are
/// those that the write to it waits for. Otherwise some order of the blocks reads it too late.
fn kernel_reads_before_writing(kernel: &Kernel, shared: SharedViews<'_>) -> bool {
    if shared.result.elements() == 0 {
        return shared.operand.elements() == 0;
    }
    let rank = kernel.domain.len();
    is_read_by_point(kernel, shared.position)
        && shared.operand.offset() == shared.result.offset()
        && strides_in_domain(shared.operand, rank).eq(strides_in_domain(shared.result, rank))
}

/// Whether every step that reads an operand takes one element of it at each point of the domain. A
/// matmul or a conv doesn't: it reads elements that belong to other points.
fn is_read_by_point(kernel: &Kernel, position: usize) -> bool {
    let is_operand = |&step: &usize| kernel.steps[step].work == Work::Operand(position);
    let mut readers = kernel.steps.iter().filter(|step| step.operands.iter().any(is_operand));
    readers.all(|step| {
        matches!(
            step.work,
            Work::Apply(
                Primitive::Unary(_)
                    | Primitive::Binary(_)
                    | Primitive::Where(_)
                    | Primitive::Cast(_)
                    | Primitive::Lookup(_)
                    | Primitive::Reduce(_)
            )
        )
    })
}

/// How far a view's address moves along each axis of a domain that it broadcasts to, innermost axis
/// first. An axis of extent 1 has a stride of 0 already.
fn strides_in_domain(view: &View, rank: usize) -> impl Iterator<Item = isize> {
    let strides = view.axes().iter().rev().map(|&(_, stride)| stride);
    strides.chain(std::iter::repeat(0)).take(rank)
}

/// Whether a step reads an operand's elements, and doesn't just take its type or its storage.
pub(super) fn reads(meaning: &Meaning, position: usize) -> bool {
    match meaning.primitive() {
        Some(Primitive::RemoteLoad(_)) => position != 0,
        // The second operand only names a shard that is cut in the same way.
        Some(Primitive::ReduceScatter(_) | Primitive::ReplicatedAllGather(_)) => position == 0,
        _ => true,
    }
}
