//! The product with a matrix of small integer codes, which is decoded as it is read.
//!
//! No element type has 4 bits. Such codes lie in a tensor of bytes, and only this op's attributes
//! say what those mean. So every pass plans them as it plans any other bytes.

use tuck_ir::Type;

use super::{
    FIX_ATTRIBUTES, FIX_DTYPES, FIX_SHAPES, KernelRole, Misfit, Semantics, Typed, product, require,
};
use crate::half::is_summed_in_f32;
use crate::{Along, IndexMap, Reach};

primitive! {
    /// The product of `x[…, terms]` and a matrix of `(code - zero_point) * scale`. Each row of
    /// `codes` holds one column of that matrix, as u8 or i8, or as two codes of that sign in each
    /// byte, the low half first. `scales[columns, blocks]` has a float for each block of a column.
    /// `zero_points` has one too, or else a code, packed in the same way as `codes`.
    BlockMatMul = "block_matmul" ("x, codes, scales, zero_points?") {
        /// The bits of a code: 4 or 8.
        bits: usize as Size,
        /// How many terms share a scale: a multiple of 16, or all of them.
        block_size: usize as Size,
        /// The zero point of every block, if there are no `zero_points`.
        zero_point: i64 as Int = "0",
    }
}

impl BlockMatMul {
    /// A block is a multiple of this many terms, so that no vector of codes has two scales.
    pub const BLOCK_GRAIN: usize = 16;

    /// How many codes a byte holds.
    pub fn codes_per_byte(&self) -> usize {
        8 / self.bits
    }

    fn check_encoding(&self, terms: usize) -> Result<(), Misfit> {
        let Self { bits, block_size, zero_point } = *self;
        require(
            matches!(bits, 4 | 8),
            format_args!("`bits` is {bits}, but codes have 4 bits or 8"),
            "quantize the weights to 4 bits or to 8",
        )?;
        let is_whole_vectors = block_size.is_multiple_of(Self::BLOCK_GRAIN);
        require(
            block_size > 0 && (is_whole_vectors || block_size >= terms),
            format_args!("`block_size` is {block_size}, but a block is a multiple of 16 terms"),
            "quantize the weights in blocks of 16, 32, 64 or 128",
        )?;
        let why = format_args!("`zero_point` is {zero_point}, which no code is");
        require((-128..256).contains(&zero_point), why, FIX_ATTRIBUTES)
    }

    /// Gives the number of columns. A row of codes may be padded to the end of its last block.
    fn check_codes(&self, codes: &Type, terms: usize) -> Result<usize, Misfit> {
        require(codes.dtype.is_byte(), "`codes` must be u8 or i8", FIX_DTYPES)?;
        let least = terms.div_ceil(self.codes_per_byte());
        let padded = terms.div_ceil(self.block_size).saturating_mul(self.block_size);
        let most = padded.div_ceil(self.codes_per_byte());
        match *codes.shape {
            [columns, bytes] if (least..=most).contains(&bytes) => Ok(columns),
            _ => Err(Misfit {
                why: format!("`codes` is {codes}, but needs {least} bytes in each of its rows"),
                fix: FIX_SHAPES,
            }),
        }
    }
}

fn require_shape(name: &str, ty: &Type, shape: [usize; 2]) -> Result<(), Misfit> {
    require(
        *ty.shape == shape,
        format_args!("`{name}` is {ty}, but needs the shape {shape:?}"),
        "give it a row for each row of `codes`, with an entry for each block",
    )
}

impl Semantics for BlockMatMul {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let codes = &operands[1];
        let scales = &operands[2];
        let are_floats = is_summed_in_f32(x) && is_summed_in_f32(scales);
        require(are_floats, "`x` and `scales` must be f16, bf16 or f32", FIX_DTYPES)?;
        require(x.rank() > 0, "`x` is a scalar", FIX_SHAPES)?;

        let terms = x.shape[x.rank() - 1];
        require(terms > 0, "`x` has no terms", FIX_SHAPES)?;
        self.check_encoding(terms)?;
        let columns = self.check_codes(codes, terms)?;
        let blocks = terms.div_ceil(self.block_size);
        require_shape("scales", scales, [columns, blocks])?;

        if let Some(zero_points) = operands.get(3) {
            let is_packed = zero_points.dtype == codes.dtype;
            let why = "`zero_points` must be f16, bf16, f32, or of the type of `codes`";
            require(is_packed || is_summed_in_f32(zero_points), why, FIX_DTYPES)?;
            let width = if is_packed { blocks.div_ceil(self.codes_per_byte()) } else { blocks };
            require_shape("zero_points", zero_points, [columns, width])?;
            let why = "it has both `zero_points` and a `zero_point`";
            require(self.zero_point == 0, why, FIX_ATTRIBUTES)?;
        }
        Ok(Type::new(x.dtype, [&x.shape[..x.rank() - 1], &[columns]].concat()))
    }

    fn role(&self) -> KernelRole {
        KernelRole::Head
    }

    /// The sum is never cut, since a part of it could start within a block or a byte.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let column_axis = result.rank() - 1;
        let rows = (0..column_axis).map(|axis| Reach::same(Along::Axis(axis)));
        let by_column = vec![Reach::same(Along::Axis(column_axis)), Reach::Whole];

        let mut reaches = vec![by_column; operands.len()];
        reaches[0] = rows.chain([Reach::Whole]).collect();
        IndexMap::new(reaches, result)
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        let x = &operands[0];
        product([2, result.elements(), x.shape[x.rank() - 1]])
    }
}
