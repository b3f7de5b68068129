//! A matmul of any rank as a list of matrix products, whatever the type of its elements.

use tuck_step::{MatrixProduct, Product};

use crate::grid::Grid;
use crate::place::Place;

/// The factors of some matrix products of one size. The matrices of each lie one below another.
pub(super) struct StackedMatrices {
    pub(super) left: Grid,
    pub(super) right: Grid,
    /// How many products there are.
    pub(super) batches: usize,
    /// The rows of each product.
    pub(super) rows: usize,
    /// The terms of each sum.
    pub(super) depth: usize,
    pub(super) cols: usize,
}

impl StackedMatrices {
    pub(super) fn of(product: &Product<'_, Place>, matrices: &MatrixProduct<Place>) -> Self {
        let (batch_axes, matrix_axes) = matrices.right.axes().split_at(matrices.batch_rank);
        let term_axis @ (depth, _) = matrix_axes[0];
        let col_axis @ (cols, _) = matrix_axes[1];

        // The last batch axes along which the right factor stays the same are just more rows.
        let last_varying = batch_axes.iter().rposition(|&(_, stride)| stride != 0);
        let varying = last_varying.map_or(0, |axis| axis + 1);
        let right_rows = batch_axes[..varying].iter().copied().chain([term_axis]);
        let (batches, rows) = product.kernel.domain[..matrices.column_axis()].split_at(varying);

        Self {
            left: Grid::split(&matrices.left, matrices.batch_rank + 1),
            right: Grid::new(matrices.right.origin(), right_rows, [col_axis]),
            batches: batches.iter().product(),
            rows: rows.iter().product(),
            depth,
            cols,
        }
    }
}
