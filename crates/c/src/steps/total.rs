//! A variable into which many elements are combined, one after another.
//!
//! A long sum of `f32` drifts. A `double` would cure that, but a small processor has only slow
//! library routines for one. So such a sum is **compensated**, by Kahan's method: a second `f32`
//! keeps what each addition rounded off, and takes it from the next term.

use tuck_ir::DType;
use tuck_ops::primitive::Binary;

use crate::code::CCode;
use crate::lanes::{self, splat};
use crate::scalar::{binary, compute_type, identity};

/// The most terms of `f32` that a reduction adds without compensation.
const MAX_PLAIN_TERMS: usize = 16;
/// The same for a product, whose inner loop is where a model's time goes.
const MAX_PLAIN_PRODUCTS: usize = 1024;

pub(super) struct Total {
    name: String,
    op: Binary,
    dtype: DType,
    is_compensated: bool,
    /// Whether it is a vector, with a total in each lane.
    is_vector: bool,
}

impl Total {
    /// Declares the variable that combines this many terms of `dtype` by `op`.
    pub(super) fn declare(
        code: &mut CCode,
        name: &str,
        op: Binary,
        dtype: DType,
        terms: usize,
    ) -> Self {
        Self::new(code, name, op, dtype, terms > MAX_PLAIN_TERMS)
    }

    /// Declares the variable that adds up this many terms of a matmul or a conv.
    pub(super) fn of_products(code: &mut CCode, name: &str, dtype: DType, terms: usize) -> Self {
        Self::new(code, name, Binary::Add, dtype, terms > MAX_PLAIN_PRODUCTS)
    }

    fn new(code: &mut CCode, name: &str, op: Binary, dtype: DType, is_long: bool) -> Self {
        let ty = compute_type(dtype);
        code.line(format_args!("{ty} {name} = {};", identity(op, dtype)));

        let is_compensated = op == Binary::Add && ty == DType::F32 && is_long;
        if is_compensated {
            code.line(format_args!("f32 {name}_excess = 0;"));
        }
        Self { name: name.into(), op, dtype, is_compensated, is_vector: false }
    }

    /// As [`Self::declare`], for vectors of floats.
    pub(super) fn in_lanes(code: &mut CCode, name: &str, op: Binary, terms: usize) -> Self {
        Self::new_vector(code, name, op, terms > MAX_PLAIN_TERMS)
    }

    /// As [`Self::of_products`], for vectors of floats.
    pub(super) fn of_products_in_lanes(code: &mut CCode, name: &str, terms: usize) -> Self {
        Self::new_vector(code, name, Binary::Add, terms > MAX_PLAIN_PRODUCTS)
    }

    fn new_vector(code: &mut CCode, name: &str, op: Binary, is_long: bool) -> Self {
        let dtype = DType::F32;
        code.line(format_args!("f32v {name} = {};", splat(&identity(op, dtype))));

        let is_compensated = op == Binary::Add && is_long;
        if is_compensated {
            code.line(format_args!("f32v {name}_excess = splat(0);"));
        }
        Self { name: name.into(), op, dtype, is_compensated, is_vector: true }
    }

    /// The statement that takes in one more term.
    pub(super) fn take(&self, term: &str) -> String {
        let name = &self.name;
        match (self.is_compensated, self.is_vector) {
            (true, true) => format!("add_compensated_lanes(&{name}, &{name}_excess, {term});"),
            (true, false) => format!("add_compensated_f32(&{name}, &{name}_excess, {term});"),
            (false, true) => format!("{name} = {};", lanes::binary(self.op, name, term)),
            (false, false) => format!("{name} = {};", binary(self.op, self.dtype, name, term)),
        }
    }

    /// The statement that adds the product of two vectors to a sum in lanes.
    pub(super) fn take_product(&self, left: &str, right: &str) -> String {
        if self.is_compensated {
            return self.take(&format!("{left} * {right}"));
        }
        format!("{0} = multiply_add({left}, {right}, {0});", self.name)
    }
}
