//! Matrix products of f64 and of i64. They are rare, and so have plain loops that are the same for
//! every instruction set.

use tuck_ir::DType;

use super::strip::{StripProduct, WriteMode};

/// Multiplies by a right factor that has contiguous rows. Integers wrap.
pub(crate) unsafe fn wide_products(product: &StripProduct) {
    match product.sums.dtype() {
        DType::F64 => multiply(product, |total: f64, a, b| total + a * b),
        _ => multiply(product, |total: i64, a, b| total.wrapping_add(a.wrapping_mul(b))),
    }
}

unsafe fn multiply<T: Copy + Default>(product: &StripProduct, add_product: impl Fn(T, T, T) -> T) {
    let StripProduct { left, right, sums, mode, .. } = *product;
    for row in 0..sums.rows {
        let totals = sums.at(row, 0).address.cast::<T>();
        if mode == WriteMode::Overwrite {
            for col in 0..sums.cols {
                totals.add(col).write(T::default());
            }
        }

        for term in 0..left.cols {
            let factor = left.at(row, term).read();
            let line = right.at(term, 0).address.cast::<T>();
            for col in 0..sums.cols {
                *totals.add(col) = add_product(*totals.add(col), factor, *line.add(col));
            }
        }
    }
}
