//! Running a formula over a block.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Unary};

use super::{Fold, Formula, Instruction, Operation, Register};
use crate::grid::Block;
use crate::patch::{Patch, chunks};
use crate::place::Pointer;
use crate::scalar;
use crate::workspace::{Area, VECTOR, Workspace};

impl Formula {
    /// Computes a block of the result, which must be whole rows if the formula reduces. `head` is
    /// the block's sums.
    pub(crate) unsafe fn run(
        &self,
        block: &Block,
        head: Option<&Patch>,
        workspace: &mut Workspace,
    ) {
        let pitch = block.cols.len().clamp(1, self.capacity).next_multiple_of(VECTOR);
        let mut frame = Frame {
            capacity: self.capacity,
            pitch,
            head: head.map(|sums| (sums, block)),
            workspace,
        };
        for rows in chunks(block.rows.clone(), self.capacity / pitch) {
            let parts = |cols| chunks(cols, pitch).map(|cols| Block { rows: rows.clone(), cols });
            for pass in &self.passes {
                // Rows in several parts come one at a time, so one running total is enough.
                let mut total = pass.fold.identity;
                for part in parts(block.cols.clone()) {
                    pass.instructions
                        .iter()
                        .for_each(|instruction| frame.execute(instruction, &part, None));
                    frame.fold(&pass.fold, &part, block.cols.end, &mut total);
                }
            }
            parts(if self.is_reduced { 0..1 } else { block.cols.clone() })
                .for_each(|part| self.finish(&mut frame, &part));
        }
    }

    unsafe fn finish(&self, frame: &mut Frame<'_>, block: &Block) {
        let mut direct = None;
        if let Some((last, earlier)) = self.finish.split_last() {
            earlier.iter().for_each(|instruction| frame.execute(instruction, block, None));
            if !matches!(last.operation, Operation::Head) {
                direct = self.result.patch(block, last.lane).filter(Patch::has_dense_rows);
            }
            frame.execute(last, block, direct);
        }
        if direct.is_none() {
            self.result.store(
                block,
                &frame.workspace.registers[self.answer as usize],
                frame.workspace.routines,
            );
        }
    }
}

/// The registers of a running formula.
struct Frame<'a> {
    capacity: usize,
    /// How far apart the rows of a register are.
    pitch: usize,
    /// The head's sums, and the block that they are of.
    head: Option<(&'a Patch, &'a Block)>,
    workspace: &'a mut Workspace,
}

impl Frame<'_> {
    /// A register's own memory.
    #[inline(always)]
    fn scratch(
        &mut self,
        register: Register,
        lane: DType,
        block: &Block,
        is_per_row: bool,
    ) -> Patch {
        let start = self
            .workspace
            .start(Area::Registers, DType::U64)
            .offset((register as usize * self.capacity) as isize);
        let (pitch, cols) =
            if is_per_row { (1, (1, 0)) } else { (self.pitch as isize, (block.cols.len(), 1)) };
        Patch::new(Pointer { dtype: lane, ..start }, (block.rows.len(), pitch), cols)
    }

    /// Runs an instruction, into `direct` if that is given.
    unsafe fn execute(&mut self, instruction: &Instruction, block: &Block, direct: Option<Patch>) {
        let Instruction { ref operation, sources, target, lane, is_per_row } = *instruction;
        let mut result = direct.unwrap_or_else(|| self.scratch(target, lane, block, is_per_row));
        let Workspace { routines, registers, .. } = &mut *self.workspace;
        let [a, b, c] = sources.map(|source| &registers[source as usize]);
        let fill = |element: &dyn Fn(usize, usize) -> Scalar| {
            result.each(|row, col| result.at(row, col).set(element(row, col)))
        };
        match operation {
            Operation::Head => {
                if let Some((sums, whole)) = self.head {
                    result = Patch {
                        origin: sums.at(
                            block.rows.start - whole.rows.start,
                            block.cols.start - whole.cols.start,
                        ),
                        ..*sums
                    };
                }
            }
            Operation::Literal(word) => result = Patch::uniform(Pointer::to_word(word, lane)),
            Operation::Load(grid) => {
                let block = Block {
                    rows: block.rows.clone(),
                    cols: if is_per_row { 0..1 } else { block.cols.clone() },
                };
                match grid.patch(&block, lane).filter(|patch| matches!(patch.col_stride, 0 | 1)) {
                    Some(patch) => result = patch,
                    None => grid.load(&block, &result, routines),
                }
            }
            Operation::Unary(op)
                if a.dtype() == DType::F32 && (routines.unary)(*op, a, &result) => {}
            Operation::Unary(op) if (routines.typed_unary)(*op, a, &result) => {}
            Operation::Unary(op) => fill(&|row, col| scalar::unary(*op, a.at(row, col).get())),
            Operation::Binary(op)
                if a.dtype() == DType::F32 && (routines.binary)(*op, a, b, &result) => {}
            Operation::Binary(op) if (routines.typed_binary)(*op, a, b, &result) => {}
            Operation::Binary(op) => {
                fill(&|row, col| scalar::binary(*op, a.at(row, col).get(), b.at(row, col).get()))
            }
            Operation::Where if lane == DType::F32 => (routines.select)(a, b, c, &result),
            Operation::Where => (routines.typed_select)(a, b, c, &result),
            Operation::Cast(dtype) if *dtype == lane => routines.copy(a, &result),
            Operation::Cast(DType::Bool) => {
                let zero = Patch::uniform(Pointer::to_word(&0, a.dtype()));
                let equal =
                    if a.dtype() == DType::F32 { routines.binary } else { routines.typed_binary };
                equal(Binary::Equal, a, &zero, &result);
                (routines.unary)(Unary::Not, &result, &result);
            }
            Operation::Cast(dtype) => fill(&|row, col| a.at(row, col).get().cast(*dtype)),
        }
        registers[target as usize] = result;
    }

    /// Reduces a block of rows that have `length` columns in all. `total` is what a long row has
    /// come to so far.
    unsafe fn fold(&mut self, fold: &Fold, block: &Block, length: usize, total: &mut Scalar) {
        let result = self.scratch(fold.target, fold.lane, block, true);
        let Workspace { routines, registers, .. } = &mut *self.workspace;
        let source =
            Patch { rows: result.rows, cols: block.cols.len(), ..registers[fold.source as usize] };
        registers[fold.target as usize] = result;
        let is_folded =
            fold.lane == DType::F32 && length > 0 && (routines.fold)(fold.op, &source, &result);
        if is_folded && source.cols == length {
            (0..result.rows)
                .filter(|_| fold.is_mean)
                .for_each(|row| *result.row(row) /= length as f32);
            return;
        }
        for row in 0..result.rows {
            let terms = if is_folded { result } else { source };
            *total = (0..terms.cols).fold(*total, |total, col| {
                scalar::binary(fold.op, total, terms.at(row, col).get())
            });
            if block.cols.end == length {
                let whole = std::mem::replace(total, fold.identity);
                let mean = || scalar::binary(Binary::Div, whole, Scalar::Int(length as i128));
                result.at(row, 0).set(if fold.is_mean { mean() } else { whole });
            }
        }
    }
}
