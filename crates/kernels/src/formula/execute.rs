//! Running a formula over a block.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Lookup, Unary};

use super::{Formula, Instruction, Opcode, ReductionPass, Register, RowReduction, RowWidth};
use crate::grid::{Grid, GridBlock};
use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::ranges::{chunks, shifted};
use crate::scalar;
use crate::simd::{MAX_LANES, Routines};
use crate::workspace::{ScratchArea, ThreadWorkspace};

impl Formula {
    /// Computes a block of the result, which must be whole rows if the formula reduces. `head` has
    /// the head's elements for that block.
    pub(crate) unsafe fn run(
        &self,
        block: &GridBlock,
        head: Option<&Patch>,
        workspace: &mut ThreadWorkspace,
    ) {
        if self.run_as_bytes(block, head, None, workspace.routines) {
            return;
        }

        // A result with long runs of columns is written where it lies, one run at a time.
        if self.passes.is_empty() && self.result_run().is_some_and(|run| run >= MAX_LANES) {
            return self.result.cols.for_each_run(&block.cols, |cols, _| {
                let part = block.with_cols(shifted(&cols, block.cols.start));
                let head = head.map(|head| head.part(0..head.rows, cols));
                self.run_to(&part, head.as_ref(), None, workspace);
            });
        }
        self.run_to(block, head, None, workspace);
    }

    /// The same, but the block goes to `target` and not to the result. That may be the head.
    pub(crate) unsafe fn run_into(
        &self,
        block: &GridBlock,
        head: Option<&Patch>,
        target: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        if !self.run_as_bytes(block, head, Some(target), workspace.routines) {
            self.run_to(block, head, Some(target), workspace);
        }
    }

    /// How many columns of the result are contiguous, if some are and others lie apart. An image
    /// whose rows are outermost has such a run for each row.
    pub(crate) fn result_run(&self) -> Option<usize> {
        let (length, stride) = self.result.cols.innermost();
        (stride == 1 && length < self.result.cols.len()).then_some(length)
    }

    unsafe fn run_to(
        &self,
        block: &GridBlock,
        head: Option<&Patch>,
        target: Option<&Patch>,
        workspace: &mut ThreadWorkspace,
    ) {
        if self.run_simply(block, head, target, workspace.routines) {
            return;
        }

        // A register holds several short rows, or else a part of one long row.
        let pitch = block.cols.len().clamp(1, self.capacity).next_multiple_of(MAX_LANES);
        let mut run = FormulaRun { formula: self, whole: block, head, target, pitch, workspace };

        let result_cols = match self.result_width {
            RowWidth::Full => block.cols.clone(),
            RowWidth::Single => 0..1,
        };
        for rows in chunks(block.rows.clone(), self.capacity / pitch) {
            let rows = block.with_rows(rows);
            for pass in &self.passes {
                run.reduction_pass(pass, &rows);
            }
            for cols in chunks(result_cols.clone(), pitch) {
                run.run_final_pass(&rows.with_cols(cols));
            }
        }
    }
}

/// A formula at work on one block. It goes through that in parts that fit the registers.
struct FormulaRun<'a> {
    formula: &'a Formula,
    whole: &'a GridBlock,
    /// The head's elements for the whole block.
    head: Option<&'a Patch>,
    /// Where the whole block goes, if not to the formula's result.
    target: Option<&'a Patch>,
    /// How far apart the rows of a register are.
    pitch: usize,
    workspace: &'a mut ThreadWorkspace,
}

impl FormulaRun<'_> {
    unsafe fn reduction_pass(&mut self, pass: &ReductionPass, rows: &GridBlock) {
        // Rows in several parts come one at a time, so one running total is enough.
        let mut total = pass.reduction.identity;
        for cols in chunks(rows.cols.clone(), self.pitch) {
            let part = rows.with_cols(cols);
            for instruction in &pass.instructions {
                self.execute(instruction, &part, None);
            }
            self.reduce(&pass.reduction, &part, &mut total);
        }
    }

    /// Runs the last instructions, and writes a part of the result.
    unsafe fn run_final_pass(&mut self, part: &GridBlock) {
        let Formula { final_pass, answer, result, .. } = self.formula;
        let target = self.target.map(|target| self.part_of(target, part));

        // The last instruction writes straight to the result if it can, which saves a copy.
        let mut direct = None;
        if let Some((last, earlier)) = final_pass.split_last() {
            for instruction in earlier {
                self.execute(instruction, part, None);
            }
            if !matches!(last.opcode, Opcode::Head) {
                let place = target.or_else(|| result.patch(part, last.dtype));
                direct = place.filter(|it| it.dtype() == last.dtype && it.has_dense_rows());
            }
            self.execute(last, part, direct);
        }

        if direct.is_none() {
            let ThreadWorkspace { routines, registers, .. } = &*self.workspace;
            let answer = &registers[usize::from(*answer)];
            match target {
                None => result.store(part, answer, routines),
                Some(target) if target.origin == answer.origin => {}
                Some(target) => routines.copy(answer, &target),
            }
        }
    }

    /// A part of a patch that has the whole block.
    #[inline(always)]
    fn part_of(&self, patch: &Patch, part: &GridBlock) -> Patch {
        let row = part.rows.start - self.whole.rows.start;
        let col = part.cols.start - self.whole.cols.start;
        patch.part(row..row + part.rows.len(), col..col + part.cols.len())
    }

    /// A register's own memory.
    #[inline(always)]
    fn scratch(
        &mut self,
        register: Register,
        dtype: DType,
        part: &GridBlock,
        width: RowWidth,
    ) -> Patch {
        // Each has room for its capacity in the widest type.
        let all = self.workspace.start(ScratchArea::Registers, DType::U64);
        let own = all.offset((usize::from(register) * self.formula.capacity) as isize);
        let start = Pointer { dtype, ..own };

        let rows = part.rows.len();
        match width {
            RowWidth::Full => Patch::new(start, (rows, self.pitch as isize), (part.cols.len(), 1)),
            RowWidth::Single => Patch::new(start, (rows, 1), (1, 0)),
        }
    }

    /// Runs an instruction, into `direct` if that is given.
    unsafe fn execute(
        &mut self,
        instruction: &Instruction,
        part: &GridBlock,
        direct: Option<Patch>,
    ) {
        let Instruction { ref opcode, sources, target, dtype, width } = *instruction;
        let mut result = direct.unwrap_or_else(|| self.scratch(target, dtype, part, width));
        let ThreadWorkspace { routines, registers, .. } = &mut *self.workspace;
        let [a, b, c] = sources.map(|source| &registers[usize::from(source)]);

        // The first three may just point the register at elements that exist.
        match opcode {
            Opcode::Head => {
                if let Some(head) = self.head {
                    let row = part.rows.start - self.whole.rows.start;
                    let col = part.cols.start - self.whole.cols.start;
                    result = Patch { origin: head.at(row, col), ..*head };
                }
            }
            Opcode::Literal(word) => result = Patch::uniform(Pointer::to_word(word, dtype)),
            Opcode::Load(grid) => result = load(grid, part, width, result, routines),
            Opcode::Unary(op) => unary(*op, a, &result, routines),
            Opcode::Binary(op) => binary(*op, a, b, &result, routines),
            Opcode::Where if dtype == DType::F32 => (routines.select)(a, b, c, &result),
            Opcode::Where => (routines.typed_select)(a, b, c, &result),
            Opcode::Lookup(op) => look_up(op, a, &result),
            Opcode::Cast(to) => cast(*to, a, &result, routines),
            Opcode::Convert(conversion) => conversion.run([a, b, c], &result, routines),
        }
        registers[usize::from(target)] = result;
    }

    /// Reduces a part of some rows. `total` is what a long row has come to in its earlier parts.
    unsafe fn reduce(&mut self, reduction: &RowReduction, part: &GridBlock, total: &mut Scalar) {
        let RowReduction { op, identity, is_mean, source, target, dtype } = *reduction;
        let length = self.whole.cols.end;
        let result = self.scratch(target, dtype, part, RowWidth::Single);
        let ThreadWorkspace { routines, registers, .. } = &mut *self.workspace;

        // A register that is broadcast doesn't have the part's size.
        let source =
            Patch { rows: result.rows, cols: part.cols.len(), ..registers[usize::from(source)] };
        registers[usize::from(target)] = result;

        let is_reduced =
            dtype == DType::F32 && length > 0 && (routines.reduce_rows)(op, &source, &result);
        if is_reduced && source.cols == length {
            if is_mean {
                for row in 0..result.rows {
                    *result.row(row) /= length as f32;
                }
            }
            return;
        }

        // What is left is added up as scalars: the part's elements, or else just its subtotal.
        let terms = if is_reduced { result } else { source };
        for row in 0..result.rows {
            let mut so_far = *total;
            for col in 0..terms.cols {
                so_far = scalar::binary(op, so_far, terms.at(row, col).get());
            }

            if part.cols.end < length {
                *total = so_far;
                continue;
            }
            if is_mean {
                so_far = scalar::binary(Binary::Div, so_far, Scalar::Int(length as i128));
            }
            result.at(row, 0).set(so_far);
            *total = identity;
        }
    }
}

/// A part of an operand: where it lies if the loops can read it there, or else copied to `scratch`.
#[inline(always)]
unsafe fn load(
    grid: &Grid,
    part: &GridBlock,
    width: RowWidth,
    scratch: Patch,
    routines: &Routines,
) -> Patch {
    let block = match width {
        RowWidth::Full => part.clone(),
        RowWidth::Single => part.with_cols(0..1),
    };
    if let Some(patch) = grid.patch(&block, scratch.dtype())
        && matches!(patch.col_stride, 0 | 1)
    {
        return patch;
    }
    grid.load(&block, &scratch, routines);
    scratch
}

/// Takes the fastest loop that there is: in vectors of f32, for one type, or over scalars.
#[inline(always)]
unsafe fn unary(op: Unary, x: &Patch, result: &Patch, routines: &Routines) {
    if x.dtype() == DType::F32 && (routines.unary)(op, x, result) {
        return;
    }
    if !(routines.typed_unary)(op, x, result) {
        fill(result, &|row, col| scalar::unary(op, x.at(row, col).get()));
    }
}

/// As [`unary`], for two operands.
#[inline(always)]
unsafe fn binary(op: Binary, a: &Patch, b: &Patch, result: &Patch, routines: &Routines) {
    if a.dtype() == DType::F32 && (routines.binary)(op, a, b, result) {
        return;
    }
    if !(routines.typed_binary)(op, a, b, result) {
        fill(result, &|row, col| scalar::binary(op, a.at(row, col).get(), b.at(row, col).get()));
    }
}

#[inline(always)]
unsafe fn cast(to: DType, x: &Patch, result: &Patch, routines: &Routines) {
    match to {
        _ if to == result.dtype() => routines.copy(x, result),
        // The others are held as f32, but must keep only what their own type can.
        DType::Bool => {
            binary(Binary::Equal, x, &Patch::zero(x.dtype()), result, routines);
            unary(Unary::Not, result, result, routines);
        }
        _ if x.dtype() == DType::F32 => (routines.round_to_half)(to, x, result),
        _ => fill(result, &|row, col| x.at(row, col).get().cast(to)),
    }
}

unsafe fn look_up(op: &Lookup, keys: &Patch, result: &Patch) {
    fill(result, &|row, col| {
        let offset = keys.at(row, col).get().as_int() as i64 - op.first;
        let position = (offset.max(0) as usize).min(op.table.len() - 1);
        Scalar::Int(op.table[position].into())
    });
}

unsafe fn fill(result: &Patch, element: &dyn Fn(usize, usize) -> Scalar) {
    result.for_each_index(|row, col| result.at(row, col).set(element(row, col)));
}
