//! Loops over a tile of `f32` on the stack, in vectors.
//!
//! The tile is `sums`. Its corner is the row `top` and the column `first` of a matrix whose columns
//! count through several axes of a tensor. A **run** is some columns of the tile that differ only
//! along the last of those axes, so that a tensor has them at one stride.

use crate::array::{LoopPoint, MergedAxis};
use crate::code::CCode;
use crate::count::Count;

/// The extents of a matrix that is made a tile at a time.
pub(super) struct Tiling {
    pub(super) rows: Count,
    pub(super) columns: Count,
}

/// Where the loop over a tile's runs is.
pub(super) struct Run {
    /// The run's first point.
    pub(super) point: LoopPoint,
    /// The axis that it lies along.
    axis: usize,
    pub(super) length: Count,
}

impl Tiling {
    /// Opens the loops over the tiles, and declares `sums`, with nothing in it.
    pub(super) fn loop_over_tiles(&self, code: &mut CCode) {
        let Self { rows, columns } = self;
        code.open(format_args!("for (idx top = 0; top < {rows}; top += TILE)"));
        code.open(format_args!("for (idx first = 0; first < {columns}; first += COLUMNS(f32))"));
        code.line("f32 ON_VECTOR sums[TILE][COLUMNS(f32)];");
        code.line(format_args!("const idx height = least(TILE, {rows} - top);"));
        code.line(format_args!("const idx width = least(COLUMNS(f32), {columns} - first);"));
    }

    /// Opens the loop over a tile's runs, whose variable is `column`. The columns count through
    /// `axes`, of which there is at least one.
    pub(super) fn loop_over_runs(code: &mut CCode, point: &LoopPoint, axes: &[MergedAxis]) -> Run {
        let MergedAxis { innermost: axis, extent } = &axes[axes.len() - 1];
        let mut point = point.clone();
        point.unravel(axes, "(first + column)");
        code.open("for (idx column = 0, run; column < width; column += run)");
        code.line(format_args!(
            "run = least(width - column, {extent} - {});",
            point.indices[*axis]
        ));
        Run { point, axis: *axis, length: Count::variable("run".into(), extent.at_bound) }
    }
}

impl Run {
    /// Opens a loop in lanes along the run, in one row of the tile. Gives its point, and the tile's
    /// element there.
    pub(super) fn loop_in_lanes(mut self, code: &mut CCode, row: &str) -> (LoopPoint, String) {
        let offset = self.point.open_lanes(code, self.axis, &self.length);
        (self.point, format!("sums[{row}][column + {offset}]"))
    }
}
