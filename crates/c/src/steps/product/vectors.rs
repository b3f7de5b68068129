//! Products in vectors, by the routines of `product.c` and `convolution.c` in `support/vectors`.
//!
//! Those lay some terms of the right factor out as a **panel**, and multiply it by blocks of rows,
//! in registers. They read the left factor where it lies. A convolution's routine is inlined, so
//! that the C compiler unfolds its image with literal extents and strides.
//!
//! Bytes are multiplied as floats too, which is exact for a few hundred terms. The sums of each
//! panel then go into the tile as integers, so the result is that of integer arithmetic.

use tuck_ir::DType;
use tuck_step::FIRST_SPATIAL_AXIS;

use super::plain::TermZeros;
use super::tiled::{TiledProduct, merge_pointwise_axes};
use super::{ConvolutionGroup, Destination, ProductPrinter};
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO};
use crate::count::Count;
use crate::lanes::{fills_lanes, is_float_in_lanes, load_local, store_local};
use crate::stack::StackRoom;
use crate::steps::kernel::KnownStep;
use crate::steps::tile::Tiling;
use crate::steps::total::Total;
use crate::steps::window::{loop_over_taps_in_lanes, open_outputs_in_lanes, slides_in_lanes};

/// An `f32` holds the sum of this many products of bytes exactly.
const MOST_EXACT_TERMS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

impl ProductPrinter<'_> {
    /// Whether a product of factors of these types is summed in vectors.
    pub(super) fn sums_in_lanes(&self, factors: [DType; 2]) -> bool {
        let is_in_lanes = |dtype: DType| {
            is_float_in_lanes(dtype) || (dtype.is_byte() && self.zero_points.is_some())
        };
        let has_sums = is_float_in_lanes(self.dtype) || self.sums_integers;
        self.room == StackRoom::Vectors && has_sums && factors.into_iter().all(is_in_lanes)
    }

    /// Loops over the tiles of one product. Each is summed, and then goes through the epilogue.
    pub(super) fn tiles_in_lanes(self, code: &mut CCode, point: LoopPoint, tiled: &TiledProduct) {
        let tiling = Tiling { rows: tiled.rows.clone(), columns: tiled.columns() };
        let TiledProduct { left, right, row_stride, channels, .. } = tiled;
        let types = format!("{}_{}", left.dtype, right.dtype);

        if self.zero_points.is_none()
            && let [only] = &merge_pointwise_axes(&tiled.window)[..]
            && only.slide.axis.is_pointwise()
            && only.slide.extent == only.slide.outputs
        {
            let column_stride = only.slide.axis.image_stride;
            let totals = "(struct totals){(f32 *)sums, COLUMNS(f32), 0}";
            let left = format!(
                "&{} + top * {row_stride}, {row_stride}, {}",
                left.first_element, left.channel_stride
            );
            let right = format!(
                "&{} + first * {column_stride}, {}, {column_stride}",
                right.first_element, right.channel_stride
            );
            tiling.loop_over_tiles(code);
            code.line(format_args!(
                "multiply_matrices_{types}({totals}, height, {channels}, width, {left}, {right});"
            ));
        } else {
            self.define_shape(code, tiled, &tiling.columns);
            tiling.loop_over_tiles(code);
            let factors = format!("&{}, &{}", left.first_element, right.first_element);
            let first_row = tiled.row_axis.map_or(ZERO, |axis| &point.indices[axis]);
            code.line(format_args!(
                "convolve_tile_{types}(sums, &shape, slides, {factors}, {first_row}, top, first, height, width);"
            ));
        }
        self.finish_tile(code, point, tiled);
    }

    fn finish_tile(self, code: &mut CCode, mut point: LoopPoint, tiled: &TiledProduct) {
        let along_columns = tiled.column_axes.clone();
        let merged = point.merge_axes(along_columns.clone(), &self.epilogue.domain_arrays());
        let suits_lanes = merged.last().is_some_and(|last| {
            fills_lanes(&last.extent) && self.epilogue.suits_lanes(last.innermost)
        });
        let open_rows = |code: &mut CCode, point: &mut LoopPoint| {
            let row = code.open_range(0, "height");
            if let Some(axis) = tiled.row_axis {
                point.indices[axis] = match point.indices[axis].as_str() {
                    ZERO => format!("(top + {row})"),
                    first_row => format!("({first_row} + top + {row})"),
                };
            }
            row
        };

        match self.destination {
            Destination::Result if suits_lanes => {
                let mut run = Tiling::loop_over_runs(code, &point, &merged);
                let row = open_rows(code, &mut run.point);
                let (point, sum) = run.loop_in_lanes(code, &row);
                self.finish_lanes(code, &point, &self.load_sums(&sum, &point));
            }
            Destination::Link { tile: Some(take_tile), .. } if suits_lanes => {
                code.scope(|code| {
                    let mut run = Tiling::loop_over_runs(code, &point, &merged);
                    let row = open_rows(code, &mut run.point);
                    let (point, sum) = run.loop_in_lanes(code, &row);
                    let value = self.epilogue_in_lanes(code, &point, &self.load_sums(&sum, &point));
                    code.line(store_local(&sum, &point, &value));
                });
                take_tile(code, &point);
            }
            _ => {
                let row = open_rows(code, &mut point);
                let column = code.open_range(0, "width");
                let axes = match self.destination {
                    Destination::Result => merged,
                    Destination::Link { .. } => point.separate_axes(along_columns),
                };
                point.unravel(&axes, &format!("(first + {column})"));
                let element = format!("sums[{row}][{column}]");
                if self.sums_integers {
                    self.finish(code, &point, DType::U32, &format!("*(u32 *)&{element}"));
                } else {
                    self.finish(code, &point, DType::F32, &element);
                }
            }
        }
    }

    /// The vector of sums that starts at an element of the tile.
    fn load_sums(&self, element: &str, point: &LoopPoint) -> String {
        if self.sums_integers {
            format!("load_integers(&{element}, {})", point.lane_count())
        } else {
            load_local(element, point)
        }
    }

    /// Whether [`Self::stencil_in_lanes`] can compute this convolution.
    pub(super) fn is_stencil_in_lanes(&self, group: &ConvolutionGroup) -> bool {
        matches!(self.destination, Destination::Result)
            && self.sums_in_lanes([group.image.dtype, group.weights.dtype])
            && (!self.sums_integers || group.terms() <= MOST_EXACT_TERMS)
            && slides_in_lanes(&group.window)
            && self.epilogue.suits_lanes(self.domain.len() - 1)
    }

    /// A convolution with few results in a group, such as a depthwise one. Each vector of outputs
    /// is summed straight from the image.
    pub(super) fn stencil_in_lanes(
        self,
        code: &mut CCode,
        mut point: LoopPoint,
        group: &ConvolutionGroup,
    ) {
        let row = code.open_loop(group.results);
        point.indices[1] = group.overall_index(group.results, &row);
        open_outputs_in_lanes(code, &mut point, &self.domain);

        // An image has only one zero point, which is what its padding holds.
        let zeros = self.term_zeros(code, &point.indices[1], ZERO);
        let padding = zeros.as_ref().map_or(ZERO, |zeros| &zeros.right);
        let total = Total::of_products_in_lanes(code, "sum", group.terms());
        code.scope(|code| {
            let channel = code.open_loop(group.channels);
            let mut plane = point.clone();
            plane.indices[1] = group.overall_index(group.channels, &channel);
            let tap = loop_over_taps_in_lanes(code, &group.window, &plane, &group.image, padding);

            let filter = [group.index.clone(), row, channel];
            let weight_point = LoopPoint::from_indices(filter.into_iter().chain(tap.indices));
            let weight = group.weights.load_lanes(&weight_point);
            code.line(match &zeros {
                None => total.take_product(&weight, &tap.vector),
                Some(TermZeros { left, right }) => total.take_product(
                    &format!("({weight} - (f32){left})"),
                    &format!("({} - (f32){right})", tap.vector),
                ),
            });
        });
        let sums = if self.sums_integers { "to_integers(sum)" } else { "sum" };
        self.finish_lanes(code, &point, sums);
    }

    /// Runs the epilogue over the result of a convolution, which holds the sums.
    pub(in crate::steps) fn finish_in_place(self, code: &mut CCode, result: &Array) {
        let mut point = LoopPoint::origin(&result.extents);
        let spatial = FIRST_SPATIAL_AXIS..result.rank();
        let merged = point.merge_axes(spatial, &self.epilogue.domain_arrays());
        let is_in_lanes =
            merged.last().is_some_and(|last| self.finishes_in_lanes(last.innermost, &last.extent));
        if !is_in_lanes {
            let point = LoopPoint::loop_over_each_axis(code, &result.extents);
            return self.finish(code, &point, DType::F32, &result.load(&point));
        }

        let planes = point.separate_axes(0..FIRST_SPATIAL_AXIS);
        point.open_loops_in_lanes(code, &[planes, merged].concat());
        self.finish_lanes(code, &point, &result.load_lanes(&point));
    }

    /// Whether the epilogue is to run in lanes along an axis of this extent.
    pub(in crate::steps) fn finishes_in_lanes(&self, axis: usize, extent: &Count) -> bool {
        self.room == StackRoom::Vectors && fills_lanes(extent) && self.epilogue.suits_lanes(axis)
    }

    /// As [`Self::finish`], for a vector of sums that goes to the result. Those of a product of
    /// bytes are integers.
    pub(in crate::steps) fn finish_lanes(&self, code: &mut CCode, point: &LoopPoint, sums: &str) {
        let value = self.epilogue_in_lanes(code, point, sums);
        code.line(self.epilogue.result().store_lanes(point, &value));
    }

    fn epilogue_in_lanes(&self, code: &mut CCode, point: &LoopPoint, sums: &str) -> String {
        let sums = match &self.scales {
            Some(scales) => format!("{sums} * {}", scales.load_lanes(point)),
            None => sums.into(),
        };
        let value = match &self.bias {
            bias if self.sums_integers => {
                let bias = bias.as_ref().map_or(ZERO.into(), |bias| bias.load(point));
                format!("biased_floats({sums}, {bias})")
            }
            Some(bias) => format!("{sums} + {}", bias.load_lanes(point)),
            None => sums,
        };
        self.epilogue.clone().value_at(code, point, &[KnownStep { step: self.head, value }])
    }
}
