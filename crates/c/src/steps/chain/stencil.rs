//! A pool or a depthwise convolution of a link. Each element goes to every window that holds it.

use tuck_ir::Scalar;
use tuck_ops::Checked;
use tuck_ops::primitive::Binary;
use tuck_step::{Computation, PlacedChain, Pool, Pooling, Product, ProductKind, WindowAxis};

use super::link::{Spread, loop_over_mapped_tiles, maps_in_lanes};
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO};
use crate::function::FunctionDraft;
use crate::lanes::{self, fits_lanes};
use crate::memory::FixedPlace;
use crate::scalar::{binary, cast, compute_type, identity, literal};
use crate::stack::StackRoom;
use crate::steps::kernel::KernelPrinter;
use crate::steps::pool::count_taps;
use crate::steps::product::{Destination, ProductPrinter, TakeTile};
use crate::steps::window::{Slide, loop_over_taps, slides_in_lanes};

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
    let in_lanes = Spread {
        result,
        identity: identity(op, dtype),
        take: &|_, _, vector| lanes::binary(op, "total", vector),
    };
    for_each_tap(draft, chain, &window, room, &in_lanes, &|output, _| {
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
    let weight = |output: &LoopPoint, taps: &[String]| {
        // Each channel is a group, with one result and one channel of its own.
        let filter = [output.indices[1].clone(), ZERO.into(), ZERO.into()];
        weights.load(&LoopPoint::from_indices(filter.into_iter().chain(taps.iter().cloned())))
    };
    let in_lanes = Spread {
        result,
        identity: "0".into(),
        take: &|output, taps, vector| {
            format!("multiply_add(splat({}), {vector}, total)", weight(output, taps))
        },
    };
    for_each_tap(draft, chain, &window, room, &in_lanes, &|output, taps| {
        format!("{} += element * {};", result.at(output), weight(output, taps))
    })?;

    let printer = ProductPrinter::new(draft, product, Destination::Result, room);
    printer.finish_in_place(&mut draft.code, result);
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
/// reads it. That is given the output, and the indices of the tap. Where the link can be made in
/// vectors, `in_lanes` takes its tiles instead.
fn for_each_tap(
    draft: &mut FunctionDraft,
    chain: &PlacedChain<'_, FixedPlace>,
    window: &[Slide],
    room: StackRoom,
    in_lanes: &Spread<'_>,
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

    let spread_tile = |code: &mut CCode, point: &LoopPoint| in_lanes.add_tile(code, window, point);
    let takes_tiles = room == StackRoom::Vectors
        && dtype == in_lanes.result.dtype
        && fits_lanes(dtype)
        && slides_in_lanes(window);

    let link = draft.counts(&chain.link_type().extents());
    match chain.producer.computation()? {
        Computation::Map { kernel, operands, result } => {
            let printer = KernelPrinter::new(draft, kernel, operands, result);
            draft.code.scope(|code| {
                if takes_tiles && maps_in_lanes(&printer) {
                    let point = loop_over_mapped_tiles(code, &printer);
                    return spread_tile(code, &point);
                }
                let point = LoopPoint::loop_over_each_axis(code, &link);
                let value = printer.value_at(code, &point, &[]);
                spread(code, &point, &value);
            });
        }
        Computation::Product(product) => {
            let is_convolution = matches!(product.kind, ProductKind::Convolution(_));
            let tile = (takes_tiles && is_convolution).then_some(&spread_tile as &TakeTile<'_>);
            let destination = Destination::Link { element: &spread, tile };
            let printer = ProductPrinter::new(draft, &product, destination, room);
            let depth = draft.code.depth();
            printer.write(draft, &product.kind);
            draft.code.close_to(depth);
        }
        _ => return Err(chain.malformed()),
    }
    Ok(())
}
