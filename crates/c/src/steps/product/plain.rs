//! Products as plain loops, which sum one element of the result at a time.

use tuck_ir::DType;
use tuck_step::{FIRST_SPATIAL_AXIS, MatrixProduct};

use super::{ConvolutionGroup, MatrixExtents, ProductPrinter, load_as};
use crate::array::{Array, LoopPoint};
use crate::code::CCode;
use crate::memory::FixedPlace;
use crate::steps::total::Total;
use crate::steps::window::{loop_over_taps, sum_type};

/// What to subtract from the two factors of a term, as C expressions.
pub(super) struct TermZeros {
    pub(super) left: String,
    pub(super) right: String,
}

impl ProductPrinter<'_> {
    /// The loops over the batch are open, and `point` has their indices.
    pub(super) fn plain_matmul(
        self,
        code: &mut CCode,
        mut point: LoopPoint,
        matrices: &MatrixProduct<FixedPlace>,
        left: &Array,
        right: &Array,
    ) {
        let batch_rank = matrices.batch_rank;
        let MatrixExtents { rows, terms, columns } = self.matrix_extents(matrices);
        let batch = point.indices[..batch_rank].to_vec();
        let in_batch = |row: &str, column: &str| {
            LoopPoint::from_indices(batch.iter().cloned().chain([row.into(), column.into()]))
        };

        let row = code.open_loop(rows);
        let column = code.open_loop(columns);
        if matrices.has_row_axis {
            point.indices[batch_rank] = row.clone();
        }
        // The domain has no such axis if the right factor is a vector.
        if let Some(index) = point.indices.get_mut(matrices.column_axis()) {
            *index = column.clone();
        }

        let zeros = self.term_zeros(code, &row, &column);
        let sum = sum_type(self.dtype);
        let total = Total::of_products(code, "sum", sum, terms.at_bound);
        code.scope(|code| {
            let term = code.open_loop(terms);
            let left = load_as(sum, left, &in_batch(&row, &term));
            let right = load_as(sum, right, &in_batch(&term, &column));
            code.line(total.take(&product_of(sum, &left, &right, zeros.as_ref())));
        });
        self.finish(code, &point, sum, "sum");
    }

    pub(super) fn plain_convolution(
        self,
        code: &mut CCode,
        mut point: LoopPoint,
        group: &ConvolutionGroup,
    ) {
        let row = code.open_loop(group.results);
        point.indices[1] = group.overall_index(group.results, &row);
        let spatial = point.indices.iter_mut().zip(&self.domain).skip(FIRST_SPATIAL_AXIS);
        for (index, extent) in spatial {
            *index = code.open_loop(extent);
        }

        // An image has only one zero point.
        let zeros = self.term_zeros(code, &point.indices[1], "0");
        let sum = sum_type(self.dtype);
        let total = Total::of_products(code, "sum", sum, group.terms());
        code.scope(|code| {
            // With the channels innermost, a tap is tested for padding only once.
            let mut tap = loop_over_taps(code, &group.window, &point);
            let channel = code.open_loop(group.channels);
            tap.image_point.indices[1] = group.overall_index(group.channels, &channel);
            let filter = [group.index.clone(), row, channel];
            let weight_point = LoopPoint::from_indices(filter.into_iter().chain(tap.indices));

            let weight = load_as(sum, &group.weights, &weight_point);
            let element = load_as(sum, &group.image, &tap.image_point);
            code.line(total.take(&product_of(sum, &weight, &element, zeros.as_ref())));
        });
        self.finish(code, &point, sum, "sum");
    }

    /// The zero points of this row of the left factor, and this column of the right.
    pub(super) fn term_zeros(
        &self,
        code: &mut CCode,
        row: &str,
        column: &str,
    ) -> Option<TermZeros> {
        let zero_points = self.zero_points?;
        let mut zero_at = |name: &str, zeros: &[i16], index: &str| match zeros {
            [only] => only.to_string(),
            _ => {
                code.table("i16", name, zeros);
                format!("{name}[{index}]")
            }
        };
        let left = zero_at("row_zeros", &zero_points.left, row);
        let right = zero_at("column_zeros", &zero_points.right, column);
        Some(TermZeros { left, right })
    }
}

/// One term of a sum of this type.
fn product_of(sum_type: DType, left: &str, right: &str, zeros: Option<&TermZeros>) -> String {
    match zeros {
        None => format!("{left} * {right}"),
        Some(TermZeros { left: left_zero, right: right_zero }) => {
            format!("({left} - ({sum_type}){left_zero}) * ({right} - ({sum_type}){right_zero})")
        }
    }
}
