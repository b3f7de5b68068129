//! Telling whether a table of indices only lists the elements of a slice.
//!
//! Exporters write `x[:, 2:6:2] = y` as a scatter with a row of indices for each element. Those rows
//! form a **grid**: each column goes through evenly spaced indices, the last column fastest.

use tuck_ir::{Attr, Tensor};

/// The indices that one column of a grid goes through.
struct GridAxis {
    first: i128,
    step: i128,
    count: usize,
}

/// The first index, the step and the count of each column, as three lists, if the rows form a grid.
pub(super) fn index_grid(indices: &Tensor) -> Option<Attr> {
    let ty = indices.ty();
    let &depth = ty.shape.last().filter(|_| ty.dtype.is_integer() && ty.elements() > 0)?;
    let rows = ty.elements() / depth;
    let index = |row: usize, column: usize| indices.get(row * depth + column).as_int();

    // Each column moves on once in every `period` rows. Its count ends where it first stops rising
    // by its step.
    let mut axes = Vec::new();
    let mut period = 1;
    for column in (0..depth).rev() {
        let first = index(0, column);
        let second = if period < rows { index(period, column) } else { first };
        let step = (second - first).max(1);
        let is_on_line = |&at: &usize| index(at * period, column) == first + at as i128 * step;
        let count = (0..rows / period).take_while(is_on_line).count();

        let expected = |row: usize| first + (row / period % count) as i128 * step;
        if !(0..rows).all(|row| index(row, column) == expected(row)) {
            return None;
        }
        axes.insert(0, GridAxis { first, step, count });
        period *= count;
    }

    let list = |item: fn(&GridAxis) -> i128| -> Option<Attr> {
        axes.iter().map(|axis| i64::try_from(item(axis)).ok()).collect()
    };
    let lists = [list(|it| it.first)?, list(|it| it.step)?, list(|it| it.count as i128)?];
    (period == rows).then(|| lists.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use tuck_ir::{DType, Scalar, Type};

    use super::*;

    fn grid_of<const DEPTH: usize>(rows: &[[i128; DEPTH]]) -> Option<String> {
        let ty = Type::new(DType::I64, [rows.len(), DEPTH]);
        let indices = Tensor::from_fn(ty, |at| Scalar::Int(rows[at / DEPTH][at % DEPTH]));
        index_grid(&indices).map(|grid| grid.to_string())
    }

    #[test]
    fn evenly_spaced_rows_are_a_grid() {
        let rows = [[1, 7, 2], [1, 7, 5], [3, 7, 2], [3, 7, 5]];
        assert_eq!(grid_of(&rows).unwrap(), "[[1, 7, 2], [2, 1, 3], [2, 1, 2]]");
        assert_eq!(grid_of(&[[-1]]).unwrap(), "[[-1], [1], [1]]");
    }

    #[test]
    fn other_rows_are_not() {
        assert_eq!(grid_of(&[[0], [1], [3]]), None);
        assert_eq!(grid_of(&[[2], [2]]), None);
        assert_eq!(grid_of(&[[1], [0]]), None);
        assert_eq!(grid_of(&[[0, 0], [1, 1]]), None);
        assert_eq!(grid_of(&[[0, 0], [1, 0], [0, 1], [1, 1]]), None);
        assert_eq!(grid_of(&[[0, 0], [0, 1], [1, 0]]), None);
    }
}
