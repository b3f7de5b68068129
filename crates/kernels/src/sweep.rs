//! Kernels without a head: a formula, swept over its domain in an order that suits the memory.

use std::cmp::Reverse;

use tuck_ir::View;
use tuck_ops::Kernel;

use crate::Place;
use crate::formula::Formula;
use crate::grid::{Block, Grid, Tiling};
use crate::task::TiledJob;
use crate::workspace::Workspace;

/// About the elements of a tile.
const TILE: usize = 32 << 10;

pub(crate) struct Sweep {
    formula: Formula,
    tiling: Tiling,
    /// The length of the rows, if they are reduced. A tile then takes them whole.
    reduced: Option<usize>,
}

impl Sweep {
    pub(crate) fn new(kernel: &Kernel, operands: &[Place], result: &Place) -> Self {
        let domain = &kernel.domain;
        let views: Vec<View> =
            [result].into_iter().chain(operands).map(|place| place.view.expanded(domain)).collect();
        // The first view that has all of the domain sets the order.
        let leader = views.iter().find(|view| !view.repeats()).unwrap_or(&views[0]);
        let mut order: Vec<usize> = (0..domain.len()).filter(|&axis| domain[axis] != 1).collect();
        order.sort_by_key(|axis| {
            (kernel.axes.contains(axis), Reverse(leader.axes()[*axis].1.unsigned_abs()))
        });
        let (rows, cols) = order.split_at(match kernel.reduces() {
            true => order.partition_point(|axis| !kernel.axes.contains(axis)),
            false => evenly_spaced_from(&order, &views),
        });
        let arrange = |place: &Place| {
            let axis = |&axis: &usize| place.view.axes()[axis];
            Grid::new(place.origin(), rows.iter().map(axis), cols.iter().map(axis))
        };
        let formula = Formula::new(kernel, operands, result, &arrange);
        let [rows, cols] =
            [rows, cols].map(|axes| axes.iter().map(|&axis| domain[axis]).product::<usize>());
        let (tile_cols, tiled_cols) = if kernel.reduces() { (1, 1) } else { (TILE, cols) };
        let tiling = Tiling {
            batches: 1,
            rows,
            cols: tiled_cols,
            tile_rows: TILE.div_ceil(cols.max(1)),
            tile_cols,
        };
        Self { formula, tiling, reduced: kernel.reduces().then_some(cols) }
    }
}

/// Where the last of `axes` start to act as one axis in every view.
fn evenly_spaced_from(axes: &[usize], views: &[View]) -> usize {
    let continues = |position: usize, view: &View| {
        let ((_, outer), (extent, inner)) =
            (view.axes()[axes[position - 1]], view.axes()[axes[position]]);
        outer == inner * extent as isize
    };
    (1..axes.len())
        .rfind(|&position| !views.iter().all(|view| continues(position, view)))
        .unwrap_or(0)
}

impl TiledJob for Sweep {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, _: usize, block: &Block, workspace: &mut Workspace) {
        let cols = self.reduced.map_or(block.cols.clone(), |length| 0..length);
        self.formula.run(&Block { rows: block.rows.clone(), cols }, None, workspace);
    }
}
