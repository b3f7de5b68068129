//! Chains whose link is an image that is made a tile at a time, in vectors.
//!
//! The [tile](crate::steps::tile) has a row for each channel. A stencil adds each run of it to the
//! vectors of outputs that read that run. A pointwise convolution multiplies its weights by it.

use tuck_ir::DType;
use tuck_ops::Checked;
use tuck_step::{Computation, FIRST_SPATIAL_AXIS, PlacedChain, ProductKind};

use super::stencil::fill;
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO, affine};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::lanes::{fills_lanes, store_local};
use crate::memory::FixedPlace;
use crate::stack::StackRoom;
use crate::steps::kernel::KernelPrinter;
use crate::steps::product::{Destination, ProductPrinter};
use crate::steps::tile::Tiling;
use crate::steps::window::{Slide, loop_over_taps};

/// What a stencil does with its taps.
pub(super) struct Spread<'a> {
    pub(super) result: &'a Array,
    /// What a tap that lies outside the run counts as.
    pub(super) identity: String,
    /// The next `total` of a vector of outputs. It is given their point, the indices of a tap, and
    /// the vector that this reads.
    pub(super) take: &'a dyn Fn(&LoopPoint, &[String], &str) -> String,
}

impl Spread<'_> {
    /// Adds a tile of the link to the result. `point` has the index of the tile's batch.
    pub(super) fn add_tile(&self, code: &mut CCode, window: &[Slide], point: &LoopPoint) {
        let Some((last, outer)) = window.split_last() else { return };
        let last_axis = FIRST_SPATIAL_AXIS + outer.len();
        let axes = point.separate_axes(FIRST_SPATIAL_AXIS..=last_axis);
        let run = Tiling::loop_over_runs(code, point, &axes);

        // An output reads the run if its last tap is not before it, and its first not after it.
        let Slide { axis, outputs, .. } = last;
        let last_tap = axis.index(0, axis.taps - 1);
        let (start, stride) = (axis.start, axis.stride);
        code.line(format_args!("const idx from = {};", run.point.indices[last_axis]));
        code.line(format_args!(
            "const idx begin = taps_before(from, {last_tap}, {stride}, {outputs});"
        ));
        code.line(format_args!(
            "const idx readers = taps_before(from + run, {start}, {stride}, {outputs}) - begin;"
        ));

        let backward: Vec<Slide> = outer.iter().map(Slide::reversed).collect();
        let outer_tap = loop_over_taps(code, &backward, &run.point);
        let mut output = outer_tap.image_point;
        output.indices.push("begin".into());
        output.open_lanes(code, last_axis, &Count::variable("readers".into(), outputs.at_bound));
        // With the channels innermost, the lanes that each tap has in the run are found only once.
        let row = code.open_range(0, "height");
        output.indices[1] = format!("(top + {row})");

        code.line(format_args!("f32v total = {};", self.result.load_lanes(&output)));
        code.scope(|code| {
            let tap = code.open_unrolled(axis.taps);
            let terms =
                [(output.indices[last_axis].as_str(), stride), (&tap, axis.dilation), ("from", -1)];
            code.line(format_args!("const idx at = {};", affine(terms, start)));
            let inside = format!("lanes_before(0, at, {stride}), lanes_before(run, at, {stride})");
            let vector = format!(
                "load_between_f32(&sums[{row}][column], at, {stride}, {inside}, {})",
                self.identity
            );
            let taps = [outer_tap.indices, vec![tap]].concat();
            code.line(format_args!("total = {};", (self.take)(&output, &taps, &vector)));
        });
        code.line(self.result.store_lanes(&output, "total"));
    }
}

/// Whether a kernel with no head can make its tiles of a link in vectors.
pub(super) fn maps_in_lanes(kernel: &KernelPrinter<'_>) -> bool {
    let last_axis = kernel.domain.len() - 1;
    kernel.reductions().is_empty()
        && fills_lanes(&kernel.domain[last_axis])
        && kernel.suits_lanes(last_axis)
}

/// Opens loops over the tiles of a link, and fills each from a kernel that [`maps_in_lanes`]. Gives
/// a point that has the index of the tile's batch.
pub(super) fn loop_over_mapped_tiles(code: &mut CCode, kernel: &KernelPrinter<'_>) -> LoopPoint {
    let link = &kernel.domain;
    let mut point = LoopPoint::origin(link);
    point.indices[0] = code.open_loop(&link[0]);
    let columns = link[FIRST_SPATIAL_AXIS..].iter().product();
    Tiling { rows: link[1].clone(), columns }.loop_over_tiles(code);

    code.scope(|code| {
        let axes = point.merge_axes(FIRST_SPATIAL_AXIS..link.len(), &kernel.domain_arrays());
        let mut run = Tiling::loop_over_runs(code, &point, &axes);
        let row = code.open_range(0, "height");
        run.point.indices[1] = format!("(top + {row})");
        let (point, element) = run.loop_in_lanes(code, &row);
        let value = kernel.clone().value_at(code, &point, &[]);
        code.line(store_local(&element, &point, &value));
    });
    point
}

/// A pointwise convolution of a link, if that can run in vectors.
pub(super) fn pointwise(chain: &PlacedChain<'_, FixedPlace>) -> Checked<Option<FunctionDraft>> {
    let stages = (chain.producer.computation()?, chain.consumer.computation()?);
    let (Computation::Map { kernel, operands, result: link }, Computation::Product(product)) =
        stages
    else {
        return Ok(None);
    };
    let ProductKind::Convolution(convolution) = &product.kind else { return Ok(None) };

    let mut draft = FunctionDraft::default();
    let result = draft.writes(product.result);
    let producer = KernelPrinter::new(&mut draft, kernel, operands, link);
    let weights = draft.reads(&convolution.weights);
    let rank = result.rank();
    let all_f32 = [chain.link_dtype(), result.dtype, weights.dtype] == [DType::F32; 3];
    if !all_f32 || result.stride(rank, rank - 1) != 1 || !maps_in_lanes(&producer) {
        return Ok(None);
    }
    let consumer =
        ProductPrinter::new(&mut draft, &product, Destination::Result, StackRoom::Vectors);

    let code = &mut draft.code;
    fill(code, &result, "0");
    code.scope(|code| {
        let point = loop_over_mapped_tiles(code, &producer);
        let axes = point.merge_axes(FIRST_SPATIAL_AXIS..rank, &[&result]);
        let run = Tiling::loop_over_runs(code, &point, &axes);
        let totals =
            format!("(struct totals){{&{}, {}, 1}}", result.at(&run.point), result.stride(rank, 1));

        // The weights have the axes `[groups, results, channels, taps…]`, and there is one group.
        let filters = weights.outer_axes(3);
        let corner = filters.at(&LoopPoint::from_indices([ZERO, ZERO, "top"].map(String::from)));
        let left = format!("&{corner}, {}, {}", filters.stride(3, 1), filters.stride(3, 2));
        let sizes = format!("{}, height, run", result.extents[1]);
        let right = "(f32 *)sums + column, COLUMNS(f32), 1";
        code.line(format_args!("multiply_matrices_f32_f32({totals}, {sizes}, {left}, {right});"));
    });
    consumer.finish_in_place(code, &result);
    Ok(Some(draft))
}
