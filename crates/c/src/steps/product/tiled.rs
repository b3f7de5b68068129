//! Products in tiles: the tables that drive `sum_tile` and the routines in vectors, and the loops that
//! call `sum_tile`.

use std::ops::Range;

use tuck_ir::{DType, listed};
use tuck_step::{FIRST_SPATIAL_AXIS, FIRST_TAP_AXIS, MatrixProduct, WindowAxis, ZeroPoints};

use super::{ConvolutionGroup, Destination, MatrixExtents, ProductPrinter};
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO, affine};
use crate::count::{Count, constant_storage};
use crate::memory::FixedPlace;
use crate::steps::window::{Slide, sum_type};

/// One matrix product in tiles. Each of its sums has a term for each tap of each channel.
pub(super) struct TiledProduct {
    pub(super) left: TiledFactor,
    pub(super) right: TiledFactor,
    pub(super) rows: Count,
    /// The left factor's stride from row to row.
    pub(super) row_stride: isize,
    pub(super) channels: Count,
    pub(super) window: Vec<UnfoldedAxis>,
    /// The axis of the domain that the rows lie along, from its present index on.
    pub(super) row_axis: Option<usize>,
    /// The axes of the domain that the columns count through.
    pub(super) column_axes: Range<usize>,
}

impl TiledProduct {
    pub(super) fn columns(&self) -> Count {
        self.window.iter().map(|it| &it.slide.outputs).product()
    }
}

pub(super) struct TiledFactor {
    pub(super) dtype: DType,
    pub(super) first_element: String,
    pub(super) channel_stride: isize,
}

impl TiledFactor {
    /// The matrix that starts at these indices along the first axes of an array. Its channels lie
    /// along `channel_axis`.
    fn new(array: &Array, indices: &[String], channel_axis: usize) -> Self {
        let start = LoopPoint::from_indices(indices.to_vec());
        let first_element = array.outer_axes(indices.len()).at(&start);
        let (_, channel_stride) = array.view.axes()[channel_axis];
        Self { dtype: array.dtype, first_element, channel_stride }
    }
}

/// An axis along which the right factor is unfolded.
#[derive(Clone)]
pub(super) struct UnfoldedAxis {
    pub(super) slide: Slide,
    /// The left factor's stride from tap to tap.
    tap_stride: isize,
}

impl UnfoldedAxis {
    /// Its initialiser as a `struct slide`.
    fn initialiser(&self) -> String {
        let Slide { axis, extent, outputs } = &self.slide;
        let WindowAxis { taps, start, stride, dilation, divisor, image_stride, .. } = *axis;
        let sizes = listed([outputs, &taps.into(), extent]);
        let steps = listed([start, stride, dilation, divisor, self.tap_stride, image_stride]);
        format!("{{{sizes}, {steps}}}")
    }
}

impl ProductPrinter<'_> {
    /// The loops over the batch are open, and `point` has their indices.
    pub(super) fn tiled_matmul(
        self,
        code: &mut CCode,
        point: LoopPoint,
        matrices: &MatrixProduct<FixedPlace>,
        left: &Array,
        right: &Array,
    ) {
        let batch_rank = matrices.batch_rank;
        let batch = &point.indices[..batch_rank];
        let MatrixExtents { rows, terms, columns } = self.matrix_extents(matrices);
        let (_, row_stride) = left.view.axes()[batch_rank];
        let (_, column_stride) = right.view.axes()[batch_rank + 1];
        let along_columns = Slide {
            axis: WindowAxis::pointwise(columns.at_bound, column_stride),
            extent: columns.clone(),
            outputs: columns,
        };
        let tiled = TiledProduct {
            left: TiledFactor::new(left, batch, batch_rank + 1),
            right: TiledFactor::new(right, batch, batch_rank),
            rows,
            row_stride,
            channels: terms,
            window: vec![UnfoldedAxis { slide: along_columns, tap_stride: 0 }],
            row_axis: matrices.has_row_axis.then_some(batch_rank),
            column_axes: matrices.column_axis()..self.domain.len(),
        };
        self.tiles(code, point, tiled);
    }

    pub(super) fn tiled_convolution(
        self,
        code: &mut CCode,
        mut point: LoopPoint,
        group: &ConvolutionGroup,
    ) {
        let weight_axes = group.weights.view.axes();
        let (rows, row_stride) = weight_axes[1];
        let window = group.window.iter().zip(&weight_axes[FIRST_TAP_AXIS..]);
        let window = window
            .map(|(slide, &(_, tap_stride))| UnfoldedAxis { slide: slide.clone(), tap_stride });
        let first_plane = [point.indices[0].clone(), group.overall_index(group.channels, ZERO)];

        let tiled = TiledProduct {
            left: TiledFactor::new(&group.weights, std::slice::from_ref(&group.index), 2),
            right: TiledFactor::new(&group.image, &first_plane, 1),
            rows: rows.into(),
            row_stride,
            channels: group.channels.into(),
            window: window.collect(),
            row_axis: Some(1),
            column_axes: FIRST_SPATIAL_AXIS..self.domain.len(),
        };
        point.indices[1] = affine([(group.index.as_str(), rows as isize)], 0);
        self.tiles(code, point, tiled);
    }

    /// Loops over the tiles of one product. Each is summed, and then goes through the epilogue.
    fn tiles(self, code: &mut CCode, mut point: LoopPoint, tiled: TiledProduct) {
        if self.sums_in_lanes([tiled.left.dtype, tiled.right.dtype]) {
            return self.tiles_in_lanes(code, point, &tiled);
        }

        // `sum_tile` adds up a few terms at a time, so even a long sum needs no compensation.
        let sum = sum_type(self.dtype);
        let rows = &tiled.rows;
        let columns = tiled.columns();
        self.define_shape(code, &tiled, &columns);

        code.open(format_args!("for (idx top = 0; top < {rows}; top += TILE)"));
        code.open(format_args!("for (idx first = 0; first < {columns}; first += COLUMNS({sum}))"));
        code.line(format_args!("{sum} sums[TILE][COLUMNS({sum})] = {{{{0}}}};"));

        let TiledProduct { left, right, .. } = &tiled;
        let routine = format!("sum_tile_{}_{}_{sum}", left.dtype, right.dtype);
        let factors = format!("&{}, &{}", left.first_element, right.first_element);
        let first_row = tiled.row_axis.map_or(ZERO.into(), |axis| point.indices[axis].clone());
        code.line(format_args!(
            "{routine}(sums, &shape, slides, {factors}, {first_row}, top, first);"
        ));

        let row = code.open_range("top", format_args!("least(top + TILE, {rows})"));
        let column =
            code.open_range("first", format_args!("least(first + COLUMNS({sum}), {columns})"));
        if let Some(axis) = tiled.row_axis {
            point.indices[axis] =
                if first_row == ZERO { row.clone() } else { format!("({first_row} + {row})") };
        }
        let column_axes = match self.destination {
            Destination::Result => {
                point.merge_axes(tiled.column_axes, &self.epilogue.domain_arrays())
            }
            // What takes a link needs the index along each axis.
            Destination::Link { .. } => point.separate_axes(tiled.column_axes),
        };
        point.unravel(&column_axes, &column);
        self.finish(code, &point, sum, &format!("sums[{row} - top][{column} - first]"));
    }

    /// Defines the constants `slides` and `shape` that `sum_tile` takes, and any zero points.
    pub(super) fn define_shape(&self, code: &mut CCode, tiled: &TiledProduct, columns: &Count) {
        let window = merge_pointwise_axes(&tiled.window);
        let storage =
            constant_storage(window.iter().flat_map(|it| [&it.slide.extent, &it.slide.outputs]));
        let slides = listed(window.iter().map(UnfoldedAxis::initialiser));
        code.line(format_args!("{storage} struct slide slides[] = {{{slides}}};"));

        let zero_fields = match self.zero_points {
            None => "{NULL, NULL}, {0, 0}".into(),
            Some(ZeroPoints { left, right }) => {
                code.table("i16", "zeros", left.iter().chain(right));
                // A step of 0 repeats a single zero point.
                let steps = listed([left, right].map(|zeros| u8::from(zeros.len() > 1)));
                format!("{{zeros, zeros + {}}}, {{{steps}}}", left.len())
            }
        };

        let taps: usize = window.iter().map(|it| it.slide.axis.taps).product();
        let extents = [&tiled.rows, columns, &tiled.channels];
        let storage = constant_storage(extents);
        let sizes = format!("{}, {taps}, {}", listed(extents), window.len());
        let strides =
            listed([tiled.row_stride, tiled.left.channel_stride, tiled.right.channel_stride]);
        code.line(format_args!(
            "{storage} struct product shape = {{{sizes}, {strides}, {zero_fields}}};"
        ));
    }
}

/// Merges neighbouring axes that just walk the image in order, as those of a 1 × 1 convolution do.
/// Each axis fewer saves `sum_tile` a division for each column.
pub(super) fn merge_pointwise_axes(window: &[UnfoldedAxis]) -> Vec<UnfoldedAxis> {
    let mut merged: Vec<UnfoldedAxis> = Vec::new();
    for UnfoldedAxis { slide: inner, tap_stride } in window.iter().cloned() {
        let continues = |UnfoldedAxis { slide: outer, .. }: &mut UnfoldedAxis| {
            let length = inner.extent.fixed().map(|it| inner.axis.image_stride * it as isize);
            inner.axis.is_pointwise()
                && outer.axis.is_pointwise()
                && length == Some(outer.axis.image_stride)
        };
        let slide = match merged.pop_if(continues) {
            Some(UnfoldedAxis { slide: outer, .. }) => {
                let extent = outer.extent.times(&inner.extent);
                let axis = WindowAxis::pointwise(extent.at_bound, inner.axis.image_stride);
                Slide { axis, outputs: extent.clone(), extent }
            }
            None => inner,
        };
        merged.push(UnfoldedAxis { slide, tap_stride });
    }
    merged
}
