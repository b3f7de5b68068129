//! A pool or a depthwise convolution of a link. Each element goes to every window that holds it.

use tuck_ir::{DType, Scalar};
use tuck_ops::Checked;
use tuck_ops::primitive::Binary;
use tuck_step::{Computation, PlacedChain, Pool, Pooling, Product, ProductKind, WindowAxis};

use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO};
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{binary, cast, compute_type, identity, literal};
use crate::stack::StackRoom;
use crate::steps::kernel::KernelPrinter;
use crate::steps::pool::count_taps;
use crate::steps::product::{Destination, ProductPrinter};
use crate::steps::window::{Slide, loop_over_taps};

pub(super) fn stencil(
    chain: &PlacedChain<'_, FixedPlace>,
    room: StackRoom,
) -> Checked<FunctionDraft> {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(&chain.consumer.result);
    match chain.consumer.computation()? {
        Computation::Pool(pool) => write_pool(&mut draft, chain, &pool, &result, room)?,
        Computation::Product(product) => {
            write_depthwise(&mut draft, chain, &product, &result, room)?
        }
        _ => return Err(chain.malformed()),
    }
    Ok(draft)
}

fn write_pool(
    draft: &mut FunctionDraft,
    chain: &PlacedChain<'_, FixedPlace>,
    pool: &Pool<'_, FixedPlace>,
    result: &Array,
    room: StackRoom,
) -> Checked<()> {
    let dtype = result.dtype;
    let op = if matches!(pool.pooling, Pooling::Max) { Binary::Max } else { Binary::Add };
    fill(&mut draft.code, result, &identity(op, dtype));
    let window = slides(draft, chain, &pool.window, result);
    for_each_tap(draft, chain, &window, room, &|output, _| {
        result.store(output, &binary(op, dtype, &result.load(output), "element"))
    })?;

    if let Pooling::Mean { counted_padding } = pool.pooling {
        let code = &mut draft.code;
        let output = LoopPoint::loop_over_each_axis(code, &result.extents);
        code.line(format_args!("{dtype} count = 1;"));
        count_taps(code, dtype, &window, &output, counted_padding);
        code.line(format_args!("if (count > 0) {} /= count;", result.at(&output)));
    }
    Ok(())
}

fn write_depthwise(
    draft: &mut FunctionDraft,
    chain: &PlacedChain<'_, FixedPlace>,
    product: &Product<'_, FixedPlace>,
    result: &Array,
    room: StackRoom,
) -> Checked<()> {
    let ProductKind::Convolution(convolution) = &product.kind else {
        return Err(chain.malformed());
    };
    let weights = draft.reads(&convolution.weights);
    fill(&mut draft.code, result, &literal(Scalar::Int(0), result.dtype));
    let window = slides(draft, chain, &convolution.window, result);
    for_each_tap(draft, chain, &window, room, &|output, taps| {
        // Each channel is a group, with one result and one channel of its own.
        let filter = [output.indices[1].clone(), ZERO.into(), ZERO.into()];
        let weight = LoopPoint::from_indices(filter.into_iter().chain(taps.iter().cloned()));
        format!("{} += element * {};", result.at(output), weights.load(&weight))
    })?;

    let printer = ProductPrinter::new(draft, product, Destination::Result);
    let output = LoopPoint::loop_over_each_axis(&mut draft.code, &result.extents);
    printer.finish(&mut draft.code, &output, DType::F32, &result.load(&output));
    Ok(())
}

/// The consumer's window, with the extents that the link and the result have in a run.
fn slides(
    draft: &mut FunctionDraft,
    chain: &PlacedChain<'_, FixedPlace>,
    window: &[WindowAxis],
    result: &Array,
) -> Vec<Slide> {
    Slide::all(window, &draft.counts(&chain.link_type().extents()), &result.extents)
}

/// Sets every element of an array.
pub(super) fn fill(code: &mut CCode, array: &Array, value: &str) {
    code.scope(|code| {
        let point = LoopPoint::loop_over_elements(code, array);
        code.line(array.store(&point, value));
    });
}

/// Computes each element of the link as `element`, and writes a `statement` for each output that
/// reads it. That is given the output, and the indices of the tap.
fn for_each_tap(
    draft: &mut FunctionDraft,
    chain: &PlacedChain<'_, FixedPlace>,
    window: &[Slide],
    room: StackRoom,
    statement: &dyn Fn(&LoopPoint, &[String]) -> String,
) -> Checked<()> {
    let dtype = chain.link_dtype();
    let backward: Vec<Slide> = window.iter().map(Slide::reversed).collect();
    let spread = |code: &mut CCode, point: &LoopPoint, value: &str| {
        let rounded = cast(compute_type(dtype), dtype, value);
        code.line(format_args!("const {} element = {rounded};", compute_type(dtype)));
        let tap = loop_over_taps(code, &backward, point);
        code.line(statement(&tap.image_point, &tap.indices));
    };

    let link = draft.counts(&chain.link_type().extents());
    match chain.producer.computation()? {
        Computation::Map { kernel, operands, result } => {
            let printer = KernelPrinter::new(draft, kernel, operands, result);
            draft.code.scope(|code| {
                let point = LoopPoint::loop_over_each_axis(code, &link);
                let value = printer.value_at(code, &point, &[]);
                spread(code, &point, &value);
            });
        }
        Computation::Product(product) => {
            let printer = ProductPrinter::new(draft, &product, Destination::Link(&spread));
            let depth = draft.code.depth();
            printer.write(draft, &product.kind, room);
            draft.code.close_to(depth);
        }
        _ => return Err(chain.malformed()),
    }
    Ok(())
}
