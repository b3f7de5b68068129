//! The commonest epilogues, on a block of f32 that is still in registers.
//!
//! They add or multiply a few operands, such as a bias and a residual, and end in an activation.
//! The block is then stored once, where a formula would store it after each op.

use super::math;
use super::vector::{Vector, lane_mask};
use crate::patch::Patch;

/// The most operands of a [`Finish`].
pub(crate) const MAX_FINISH_STEPS: usize = 3;

/// What becomes of some values. Each patch has an element for each of them.
#[derive(Clone, Copy)]
pub(crate) struct Finish {
    pub(crate) steps: [Option<FinishStep>; MAX_FINISH_STEPS],
    pub(crate) activation: Activation,
    /// Its rows are contiguous. It may be the same elements as an operand.
    pub(crate) target: Patch,
}

/// An op whose other operand has rows that are contiguous or broadcast.
#[derive(Clone, Copy)]
pub(crate) struct FinishStep {
    pub(crate) op: FinishOp,
    pub(crate) operand: Patch,
}

#[derive(Clone, Copy)]
pub(crate) enum FinishOp {
    Add,
    Mul,
}

#[derive(Clone, Copy)]
pub(crate) enum Activation {
    Identity,
    /// NaN stays NaN. Neither bound is NaN itself.
    Clamp {
        low: f32,
        high: f32,
    },
    /// `x * sigmoid(x)`.
    Swish,
    /// `x * (1 + erf(x / √2)) / 2`.
    Gelu,
}

impl Finish {
    /// It only stores the values.
    pub(crate) fn storing(target: Patch) -> Self {
        Self { steps: [None; MAX_FINISH_STEPS], activation: Activation::Identity, target }
    }
}

/// `ROWS` rows of `WIDTH` vectors, and where they belong in each patch.
pub(super) struct RegisterBlock<V, const ROWS: usize, const WIDTH: usize> {
    pub(super) values: [[V; WIDTH]; ROWS],
    row: usize,
    col: usize,
    /// How many lanes of each row's last vector lie inside the patches.
    last_lanes: usize,
}

impl<V: Vector, const ROWS: usize, const WIDTH: usize> RegisterBlock<V, ROWS, WIDTH> {
    /// The block at some row and column of patches that have `cols` columns.
    #[inline(always)]
    pub(super) fn new(values: [[V; WIDTH]; ROWS], row: usize, col: usize, cols: usize) -> Self {
        let last_lanes = V::LANES.min(cols - col - (WIDTH - 1) * V::LANES);
        Self { values, row, col, last_lanes }
    }

    /// The elements of a patch that match vector `n` of row `m`.
    #[inline(always)]
    unsafe fn read(&self, patch: &Patch, m: usize, n: usize) -> V {
        let from = patch.row(self.row + m).add(self.col + n * V::LANES);
        if n + 1 < WIDTH {
            V::load(from)
        } else {
            V::load_masked(from, lane_mask(0..self.last_lanes), V::zero())
        }
    }

    #[inline(always)]
    pub(super) unsafe fn apply(&mut self, step: &FinishStep) {
        let operand = step.operand;
        macro_rules! combine {
            ($op:ident) => {
                if operand.col_stride == 0 {
                    unrolled!(m < ROWS => {
                        let other = V::splat(operand.row(self.row + m).read_unaligned());
                        unrolled!(n < WIDTH => { self.values[m][n] = self.values[m][n].$op(other) });
                    });
                } else {
                    unrolled!(m < ROWS => {
                        unrolled!(n < WIDTH => {
                            self.values[m][n] = self.values[m][n].$op(self.read(&operand, m, n));
                        });
                    });
                }
            };
        }
        match step.op {
            FinishOp::Add => combine!(add),
            FinishOp::Mul => combine!(mul),
        }
    }

    /// Applies the steps and any clamp, and stores the block. Any other activation is left to
    /// [`activate`].
    #[inline(always)]
    pub(super) unsafe fn finish(mut self, finish: &Finish) {
        for step in &finish.steps {
            let Some(step) = step else { break };
            self.apply(step);
        }

        if let Activation::Clamp { low, high } = finish.activation {
            let low = V::splat(low);
            let high = V::splat(high);
            unrolled!(m < ROWS => {
                unrolled!(n < WIDTH => {
                    self.values[m][n] = self.values[m][n].clamp(low, high);
                });
            });
        }

        let target = finish.target;
        unrolled!(m < ROWS => {
            unrolled!(n < WIDTH => {
                let to = target.row(self.row + m).add(self.col + n * V::LANES);
                if n + 1 < WIDTH || self.last_lanes == V::LANES {
                    self.values[m][n].store(to);
                } else {
                    self.values[m][n].store_masked(to, lane_mask(0..self.last_lanes));
                }
            });
        });
    }
}

/// Applies an activation that is too long to repeat for each register, to some finished elements.
#[inline(always)]
pub(super) unsafe fn activate<V: Vector>(activation: Activation, elements: &Patch) {
    let elements = *elements;
    macro_rules! apply {
        ($function:path) => {{
            let whole = elements.cols / V::LANES * V::LANES;
            let rest = lane_mask(0..elements.cols % V::LANES);
            for row in 0..elements.rows {
                let start = elements.row(row);
                for col in (0..whole).step_by(V::LANES) {
                    $function(V::load(start.add(col))).store(start.add(col));
                }
                if rest != 0 {
                    let last = V::load_masked(start.add(whole), rest, V::zero());
                    $function(last).store_masked(start.add(whole), rest);
                }
            }
        }};
    }
    match activation {
        Activation::Identity | Activation::Clamp { .. } => {}
        Activation::Swish => V::out_of_line(
            #[inline(always)]
            move || apply!(math::swish),
        ),
        Activation::Gelu => V::out_of_line(
            #[inline(always)]
            move || apply!(math::gelu),
        ),
    }
}

/// Finishes values that lie in contiguous rows.
#[inline(always)]
pub(super) unsafe fn finish_rows<V: Vector>(values: &Patch, finish: &Finish) {
    let values = *values;
    let finish = *finish;
    let Patch { rows, cols, .. } = finish.target;

    // Each block pays for choosing its ops, so short rows go several at a time.
    let mut row = 0;
    while row < rows {
        let height = if rows - row >= 4 { 4 } else { 1 };
        let mut col = 0;
        while col < cols {
            let is_wide = cols - col > 3 * V::LANES;
            col += match (height, is_wide) {
                (4, true) if V::HAS_MANY_REGISTERS => block::<V, 4, 4>(&values, &finish, row, col),
                (4, _) => block::<V, 4, 1>(&values, &finish, row, col),
                (_, true) => block::<V, 1, 4>(&values, &finish, row, col),
                (_, false) => block::<V, 1, 1>(&values, &finish, row, col),
            };
        }
        activate::<V>(finish.activation, &finish.target.part(row..row + height, 0..cols));
        row += height;
    }
}

/// Finishes one block, and gives its number of columns.
#[inline(always)]
unsafe fn block<V: Vector, const ROWS: usize, const WIDTH: usize>(
    values: &Patch,
    finish: &Finish,
    row: usize,
    col: usize,
) -> usize {
    let mut block = RegisterBlock::new([[V::zero(); WIDTH]; ROWS], row, col, finish.target.cols);
    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => { block.values[m][n] = block.read(values, m, n) });
    });
    block.finish(finish);
    WIDTH * V::LANES
}
