//! Recognising the epilogues of products of bytes that run in one pass, as a [`ByteFinish`].
//!
//! Without a residual, such an epilogue is one conversion of the sums. With one, it is three:
//!
//! ```text
//! bytes  = quantize(sums * scale + shift)
//! addend = dequantize(b)
//! result = quantize(dequantize(a) + addend)
//! ```
//!
//! One of `a` and `b` is `bytes`, and the other is the residual.

use tuck_ir::DType;

use super::conversions::Conversion;
use super::simple::Expression;
use super::{Formula, Instruction, Opcode};
use crate::grid::{Grid, GridBlock, RowsInRuns};
use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::simd::{ByteFinish, Dequantization, Quantization, ResidualSum, Routines};

/// A formula that quantizes its head, and may add a residual. It names instructions by their
/// positions.
pub(super) struct ByteFormula {
    /// The conversion of the head.
    quantized: Converted,
    /// The type of its bytes.
    dtype: DType,
    residual: Option<ResidualFormula>,
}

/// A [`ResidualSum`] whose numbers are yet to be read.
struct ResidualFormula {
    /// The conversion of the head's bytes.
    own: Converted,
    /// That of the residual's.
    other: Converted,
    bytes: Grid,
    /// The last conversion, which is one of those two.
    sum: Conversion,
}

/// A conversion, and the instructions that it reads.
struct Converted {
    conversion: Conversion,
    x: usize,
    scale: usize,
    shift: Option<usize>,
}

impl Converted {
    /// There is none unless the instruction is a conversion of integers.
    fn at(instructions: &[Instruction], position: usize) -> Option<Self> {
        let Opcode::Convert(conversion) = &instructions[position].opcode else { return None };
        let source = |nth: usize| {
            Expression { instructions }.source(position, nth).filter(|_| nth < conversion.sources())
        };
        let conversion = Conversion::clone(conversion);
        Some(Self { conversion, x: source(0)?, scale: source(1)?, shift: source(2) })
    }
}

impl ByteFormula {
    /// What some instructions compute, if that has this form.
    pub(super) fn recognize(instructions: &[Instruction]) -> Option<Self> {
        let last = instructions.len().checked_sub(1)?;
        Self::of_head(instructions, last).or_else(|| Self::with_residual(instructions, last))
    }

    /// The formula that ends at `position`, if that quantizes the head.
    fn of_head(instructions: &[Instruction], position: usize) -> Option<Self> {
        let quantized = Converted::at(instructions, position)?;
        let x = &instructions[quantized.x];
        let dtype = instructions[position].dtype;
        let reads_sums = matches!(x.opcode, Opcode::Head) && x.dtype == DType::I32;
        (reads_sums && dtype.is_byte()).then_some(Self { quantized, dtype, residual: None })
    }

    fn with_residual(instructions: &[Instruction], last: usize) -> Option<Self> {
        let mut own = Converted::at(instructions, last)?;
        let mut other = Converted::at(instructions, own.shift?)?;
        if other.shift.is_some() {
            return None;
        }
        let sum = own.conversion.clone();
        if matches!(instructions[own.x].opcode, Opcode::Load(_)) {
            std::mem::swap(&mut own, &mut other);
        }

        let Opcode::Load(bytes) = &instructions[other.x].opcode else { return None };
        let formula = Self::of_head(instructions, own.x).filter(|_| bytes.dtype().is_byte())?;
        let residual = ResidualFormula { own, other, bytes: Grid::clone(bytes), sum };
        Some(Self { residual: Some(residual), ..formula })
    }
}

impl Formula {
    /// Runs the formula in one pass if it is a [`ByteFormula`] and every tensor can be used where it
    /// lies. It gives whether it did.
    pub(super) unsafe fn run_as_bytes(
        &self,
        block: &GridBlock,
        head: Option<&Patch>,
        target: Option<&Patch>,
        routines: &Routines,
    ) -> bool {
        let Some(formula) = &self.bytes else { return false };
        let target = target.map(Grid::of_patch);
        let result = match &target {
            Some(grid) => grid
                .rows_in_runs(&GridBlock { rows: 0..block.rows.len(), cols: 0..block.cols.len() }),
            None => self.result.rows_in_runs(block),
        };
        let finish = result.and_then(|result| self.byte_finish(formula, block, head, result));
        let Some(finish) = finish else { return false };
        (routines.finish_bytes)(&finish);
        true
    }

    unsafe fn byte_finish<'a>(
        &self,
        formula: &'a ByteFormula,
        block: &GridBlock,
        head: Option<&Patch>,
        result: RowsInRuns<'a>,
    ) -> Option<ByteFinish<'a>> {
        let ByteFormula { quantized, dtype, residual } = formula;
        // A chain may hold bytes as floats.
        if result.dtype() != self.final_pass.last()?.dtype {
            return None;
        }
        let sums = head.filter(|head| head.dtype() == DType::I32 && head.has_dense_rows())?;
        let shift = match quantized.shift {
            Some(shift) => self.per_row(shift, block)?,
            None => Patch::zero(DType::F32),
        };
        let residual = match residual {
            Some(residual) => Some(self.residual_sum(residual, block)?),
            None => None,
        };
        Some(ByteFinish {
            sums: sums.part(0..block.rows.len(), 0..block.cols.len()),
            scale: self.per_row(quantized.scale, block)?,
            shift,
            quantization: ordinary_quantization(&quantized.conversion)?,
            dtype: *dtype,
            residual,
            result,
        })
    }

    unsafe fn residual_sum<'a>(
        &self,
        residual: &'a ResidualFormula,
        block: &GridBlock,
    ) -> Option<ResidualSum<'a>> {
        let dequantization = |converted: &Converted| {
            let scale = self.per_row(converted.scale, block).filter(|it| it.row_stride == 0)?;
            let zero_point = converted.conversion.zero_point();
            Some(Dequantization { zero_point, scale: scale.origin.read() })
        };
        Some(ResidualSum {
            own: dequantization(&residual.own)?,
            other: dequantization(&residual.other)?,
            bytes: residual.bytes.rows_in_runs(block)?,
            quantization: ordinary_quantization(&residual.sum)?,
        })
    }

    /// The floats of a load or a literal where they lie, if it has one for each row of the block.
    fn per_row(&self, position: usize, block: &GridBlock) -> Option<Patch> {
        match &self.final_pass[position].opcode {
            Opcode::Literal(word) => Some(Patch::uniform(Pointer::to_word(word, DType::F32))),
            Opcode::Load(grid) => grid.patch(block, DType::F32).filter(|it| it.col_stride == 0),
            _ => None,
        }
    }
}

unsafe fn ordinary_quantization(conversion: &Conversion) -> Option<Quantization> {
    conversion.quantization().filter(|quantization| quantization.is_ordinary())
}
