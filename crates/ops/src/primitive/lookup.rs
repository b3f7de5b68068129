//! A function of integers that is given as a table.

use tuck_ir::{DType, Type};

use super::{FIX_ATTRIBUTES, FIX_DTYPES, KernelRole, Semantics, Typed, require};

primitive! {
    /// The entry of a table for each integer. An integer beyond either end gets the nearest entry.
    /// Unlike a gather, it can't fail, and it fuses with other elementwise ops.
    Lookup = "lookup" ("x") {
        /// The entries.
        table: Vec<i64> as Ints,
        /// The integer that the first entry is for.
        first: i64 as Int = "0",
        /// The result's element type, which is an integer type of up to 32 bits.
        to: DType as Dtype = "dtype(x)",
    }
}

impl Lookup {
    /// The integer that the last entry is for.
    pub fn last(&self) -> i64 {
        self.first + self.table.len() as i64 - 1
    }
}

/// Whether a type holds all these numbers.
fn holds(dtype: DType, mut numbers: impl Iterator<Item = i128>) -> bool {
    let Some((least, greatest)) = dtype.integer_range() else { return false };
    numbers.all(|number| (least..=greatest).contains(&number))
}

impl Semantics for Lookup {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let is_small_integer = |dtype: DType| dtype.is_integer() && dtype.bytes() <= 4;
        let are_small = is_small_integer(x.dtype) && is_small_integer(self.to);
        require(are_small, "it takes and gives integers of up to 32 bits", FIX_DTYPES)?;
        require(!self.table.is_empty(), "the table is empty", FIX_ATTRIBUTES)?;

        let first = i128::from(self.first);
        let ends = [first, first + self.table.len() as i128 - 1];
        let why = format_args!("the table has entries for integers that are no {}", x.dtype);
        require(holds(x.dtype, ends.into_iter()), why, FIX_ATTRIBUTES)?;

        let entries = self.table.iter().map(|&entry| entry.into());
        let why = format_args!("an entry of the table is no {}", self.to);
        require(holds(self.to, entries), why, FIX_ATTRIBUTES)?;
        Ok(x.with_dtype(self.to))
    }

    fn role(&self) -> KernelRole {
        KernelRole::Elementwise
    }

    fn flops(&self, _: &[Type], result: &Type) -> u64 {
        result.elements() as u64
    }
}
