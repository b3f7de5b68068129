//! Products with a matrix of codes in blocks. Each code is decoded as it is read, and each block's
//! sum is scaled once.

use tuck_ir::DType;
use tuck_ops::primitive::BlockMatMul;
use tuck_step::BlockProduct;

use super::{ProductPrinter, load_as};
use crate::array::{Array, LoopPoint};
use crate::code::affine;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::steps::total::Total;

impl ProductPrinter<'_> {
    pub(super) fn block_matmul(
        self,
        draft: &mut FunctionDraft,
        factors: &BlockProduct<'_, FixedPlace>,
    ) {
        let op = factors.op;
        let left = draft.reads(factors.left);
        let codes = draft.reads(factors.codes);
        let scales = draft.reads(factors.scales);
        let zero_points = factors.zero_points.map(|place| draft.reads(place));
        let code = &mut draft.code;

        let mut point = LoopPoint::origin(&self.domain);
        for (index, extent) in point.indices.iter_mut().zip(&self.domain) {
            *index = code.open_loop(extent);
        }
        let column_axis = self.domain.len() - 1;
        let column = &point.indices[column_axis];
        let terms = self.first_operand[column_axis].at_bound;
        let block_size = op.block_size.min(terms);
        let blocks = terms.div_ceil(block_size);

        let total = Total::of_products(code, "sum", DType::F32, blocks);
        code.scope(|code| {
            let block = code.open_loop(blocks);
            let of_block = LoopPoint::from_indices([column.clone(), block.clone()]);
            let zero = match &zero_points {
                None => op.zero_point.to_string(),
                Some(floats) if floats.dtype.is_float() => load_as(DType::F32, floats, &of_block),
                Some(packed) => code_at(op, packed, column, &block),
            };
            code.line(format_args!("const f32 zero = (f32)({zero});"));

            let part = Total::of_products(code, "part", DType::F32, block_size);
            code.scope(|code| {
                let bound = |end: usize| affine([(&*block, block_size as isize)], end as isize);
                let end = format!("least({}, {terms})", bound(block_size));
                let term = code.open_range(bound(0), end);
                let row = point.indices[..column_axis].iter().cloned();
                let in_left = LoopPoint::from_indices(row.chain([term.clone()]));
                let factor = load_as(DType::F32, &left, &in_left);
                let weight = code_at(op, &codes, column, &term);
                code.line(part.take(&format!("{factor} * ((f32)({weight}) - zero)")));
            });
            code.line(total.take(&format!("part * {}", load_as(DType::F32, &scales, &of_block))));
        });
        self.finish(code, &point, DType::F32, "sum");
    }
}

/// The code that has this index in a row of bytes, as an integer of C.
fn code_at(op: &BlockMatMul, bytes: &Array, row: &str, index: &str) -> String {
    let byte = |position: String| bytes.load(&LoopPoint::from_indices([row.into(), position]));
    if op.codes_per_byte() == 1 {
        return byte(index.into());
    }
    let byte = byte(format!("({index} / 2)"));
    let unsigned = format!("((u8){byte} >> ({index} % 2 * 4)) & 15");
    if bytes.dtype == DType::I8 { format!("(({unsigned}) ^ 8) - 8") } else { unsigned }
}
