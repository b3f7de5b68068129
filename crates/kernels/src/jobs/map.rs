//! Kernels without a head: a formula, run over its domain in an order that suits the memory.
//!
//! The domain's axes become the rows and the columns of a grid. The columns are the reduced axes,
//! or else as many of the innermost axes as one loop can walk in every place.

use std::cmp::Reverse;

use tuck_ir::View;
use tuck_ops::Kernel;

use crate::formula::Formula;
use crate::grid::Grid;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::place::Place;
use crate::workspace::ThreadWorkspace;

/// About the elements of a tile.
const TILE_ELEMENTS: usize = 32 << 10;

pub(crate) struct MapJob {
    formula: Formula,
    tiling: Tiling,
    /// The length of the rows, if they are reduced. The tiling then has one column, which stands
    /// for them all, so that no tile cuts a row.
    reduced_length: Option<usize>,
}

impl MapJob {
    pub(crate) fn new(kernel: &Kernel, operands: &[Place], result: &Place) -> Self {
        let domain = &kernel.domain;
        let places = std::iter::once(result).chain(operands);
        let views: Vec<View> = places.map(|place| place.view().expanded(domain)).collect();

        let order = loop_order(kernel, &views);
        let first_col = if kernel.reduces() {
            order.partition_point(|axis| !kernel.axes.contains(axis))
        } else {
            evenly_spaced_from(&order, &views)
        };
        let (row_axes, col_axes) = order.split_at(first_col);

        let to_grid = |place: &Place| {
            let axis = |&axis: &usize| place.axes()[axis];
            Grid::new(place.origin(), row_axes.iter().map(axis), col_axes.iter().map(axis))
        };
        let formula = Formula::map(kernel, operands, result, &to_grid);

        let rows: usize = row_axes.iter().map(|&axis| domain[axis]).product();
        let cols: usize = col_axes.iter().map(|&axis| domain[axis]).product();
        let tile_rows = TILE_ELEMENTS.div_ceil(cols.max(1));
        if kernel.reduces() {
            let tiling = Tiling { batches: 1, rows, cols: 1, tile_rows, tile_cols: 1 };
            Self { formula, tiling, reduced_length: Some(cols) }
        } else {
            let tiling = Tiling { batches: 1, rows, cols, tile_rows, tile_cols: TILE_ELEMENTS };
            Self { formula, tiling, reduced_length: None }
        }
    }
}

/// The axes that need a loop, outermost first. The reduced ones come last.
fn loop_order(kernel: &Kernel, views: &[View]) -> Vec<usize> {
    // A view that is broadcast says nothing of some axes, so the first that is not sets the order.
    let leader = views.iter().find(|view| !view.repeats()).unwrap_or(&views[0]);

    let domain = &kernel.domain;
    let mut order: Vec<usize> = (0..domain.len()).filter(|&axis| domain[axis] != 1).collect();
    order.sort_by_key(|axis| {
        let (_, stride) = leader.axes()[*axis];
        (kernel.axes.contains(axis), Reverse(stride.unsigned_abs()))
    });
    order
}

/// The position from which the rest of `axes` act as one axis in every view.
fn evenly_spaced_from(axes: &[usize], views: &[View]) -> usize {
    for position in (1..axes.len()).rev() {
        let continues = |view: &View| {
            let (_, outer_stride) = view.axes()[axes[position - 1]];
            let (extent, stride) = view.axes()[axes[position]];
            outer_stride == stride * extent as isize
        };
        if !views.iter().all(continues) {
            return position;
        }
    }
    0
}

impl TiledJob for MapJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let block = match self.reduced_length {
            Some(length) => tile.block.with_cols(0..length),
            None => tile.block.clone(),
        };
        self.formula.run(&block, None, workspace);
    }
}
