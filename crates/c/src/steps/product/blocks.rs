//! Products with a matrix of codes in blocks. Each code is decoded as it is read, and each block's
//! sum is scaled once. On a target with vectors, the lanes run along the terms.

use tuck_ir::DType;
use tuck_ops::primitive::BlockMatMul;
use tuck_step::BlockProduct;

use super::{ProductPrinter, load_as};
use crate::array::{Array, LoopPoint};
use crate::code::{CCode, ZERO, affine};
use crate::count::Count;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::steps::total::Total;

/// The factors of one sum, inside the loops over the result.
struct BlockSum<'a> {
    op: &'a BlockMatMul,
    left: Array,
    codes: Array,
    /// The indices of the left factor's row.
    row: Vec<String>,
    column: String,
    terms: usize,
    block_size: usize,
}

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

        // The columns are the outer loop, so that the codes pass through the cache only once.
        let column_axis = self.domain.len() - 1;
        let column = code.open_loop(&self.domain[column_axis]);
        let row: Vec<_> = self.domain[..column_axis].iter().map(|it| code.open_loop(it)).collect();
        let mut point = LoopPoint::origin(&self.domain);
        point.indices = row.iter().cloned().chain([column.clone()]).collect();

        let terms = self.first_operand[column_axis].at_bound;
        let block_size = op.block_size.min(terms);
        let blocks = terms.div_ceil(block_size);
        let is_in_lanes = self.sums_in_lanes([left.dtype, scales.dtype]);
        let sum = BlockSum { op, left, codes, row, column, terms, block_size };

        let total = if is_in_lanes {
            Total::of_products_in_lanes(code, "sum", blocks)
        } else {
            Total::of_products(code, "sum", DType::F32, blocks)
        };
        code.scope(|code| {
            let block = code.open_loop(blocks);
            let of_block = LoopPoint::from_indices([sum.column.clone(), block.clone()]);
            let zero = match &zero_points {
                None => op.zero_point.to_string(),
                Some(floats) if floats.dtype.is_float() => load_as(DType::F32, floats, &of_block),
                Some(packed) => code_at(op, packed, &sum.column, &block),
            };
            code.line(format_args!("const f32 zero = (f32)({zero});"));

            let scale = load_as(DType::F32, &scales, &of_block);
            if is_in_lanes {
                sum.block_in_lanes(code, &block);
                code.line(total.take_product("part", &format!("splat({scale})")));
            } else {
                sum.block(code, &block);
                code.line(total.take(&format!("part * {scale}")));
            }
        });
        let total = if is_in_lanes { "across_lanes(add_f32, sum)" } else { "sum" };
        self.finish(code, &point, DType::F32, total);
    }
}

impl BlockSum<'_> {
    /// Declares `part`, the sum of one block before its scale.
    fn block(&self, code: &mut CCode, block: &str) {
        let part = Total::of_products(code, "part", DType::F32, self.block_size);
        code.scope(|code| {
            let end = format!("least({}, {})", self.term(block, self.block_size), self.terms);
            let term = code.open_range(self.term(block, 0), end);
            let factor = load_as(DType::F32, &self.left, &self.in_left(term.clone()));
            let weight = code_at(self.op, &self.codes, &self.column, &term);
            code.line(part.take(&format!("{factor} * ((f32)({weight}) - zero)")));
        });
    }

    /// The same, with a partial sum in each lane.
    fn block_in_lanes(&self, code: &mut CCode, block: &str) {
        let part = Total::of_products_in_lanes(code, "part", self.block_size);
        let start = format!("({})", self.term(block, 0));
        let length = if self.terms.is_multiple_of(self.block_size) {
            Count::from(self.block_size)
        } else {
            let length = format!("least({}, {} - {start})", self.block_size, self.terms);
            Count::variable(length, self.block_size)
        };

        code.scope(|code| {
            let term_axis = self.row.len();
            let mut point = self.in_left(start);
            point.open_lanes(code, term_axis, &length);

            let bits = self.op.bits;
            let sign = if self.codes.dtype == DType::I8 { 1 << (bits - 1) } else { 0 };
            let bytes = self.codes.at(&LoopPoint::from_indices([self.column.clone(), ZERO.into()]));
            let codes = format!(
                "load_codes((const u8 *)&{bytes}, {}, {bits}, {sign}, {}, {})",
                self.codes.stride(2, 1),
                point.indices[term_axis],
                point.lane_count()
            );
            let weights = format!("({codes} - splat(zero))");
            // A broadcast factor fills every lane, even those beyond the last term.
            let factors = self.left.load_lanes(&point);
            let factors = format!("first_lanes({factors}, {}, 0)", point.lane_count());
            code.line(part.take_product(&factors, &weights));
        });
    }

    /// The index of the term that lies this far into a block.
    fn term(&self, block: &str, offset: usize) -> String {
        affine([(block, self.block_size as isize)], offset as isize)
    }

    fn in_left(&self, term: String) -> LoopPoint {
        LoopPoint::from_indices(self.row.iter().cloned().chain([term]))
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
