//! Ops that work along whole axes.

use tuck_ir::{DType, Type};

use super::{Binary, FIX_ATTRIBUTES, FIX_DTYPES, KernelRole, Semantics, Typed, product, require};
use crate::IndexMap;

choices! {
    /// How a reduction combines elements.
    Reduction {
        Sum = "sum",
        /// The sum over the count. Integers round towards zero.
        Mean = "mean",
        Product = "product",
        /// NaN if any element is. Of no elements, the least value of the type.
        Max = "max",
        /// NaN if any element is. Of no elements, the greatest value of the type.
        Min = "min",
    }
}

primitive! {
    /// Combines the elements along some axes, which remain with extent 1.
    Reduce = "reduce" ("x") {
        /// How to combine them.
        by: Reduction as Text,
        /// The axes.
        axes: Vec<usize> as Axes = "range(rank(x))",
    }
}

primitive! {
    /// The i64 indices of the first `k` elements along an axis, in sorted order. NaN counts as the
    /// largest.
    ArgSort = "arg_sort" ("x") {
        /// The axis.
        axis: usize as Axis = "-1",
        /// How many indices to give.
        k: usize as Size = "shape(x)[axis]",
        /// Whether the largest element comes first.
        largest: bool as Bool = "false",
        /// Whether, of equal elements, the one with the last index comes first.
        select_last_index: bool as Bool = "false",
    }
}

primitive! {
    /// The running sum along an axis.
    CumSum = "cum_sum" ("x") {
        /// The axis.
        axis: usize as Axis,
        /// Whether each sum leaves out its own element.
        exclusive: bool as Bool = "false",
        /// Whether to sum from the end.
        reverse: bool as Bool = "false",
    }
}

impl Reduction {
    /// The op that combines two elements.
    pub fn op(self) -> Binary {
        match self {
            Self::Sum | Self::Mean => Binary::Add,
            Self::Product => Binary::Mul,
            Self::Max => Binary::Max,
            Self::Min => Binary::Min,
        }
    }
}

impl Reduce {
    /// Whether parts of the reduction can be combined. Half floats would round after each part.
    pub(crate) fn accumulates(&self, dtype: DType) -> bool {
        !matches!(dtype, DType::Bool | DType::F16 | DType::BF16)
            && (self.by != Reduction::Mean || dtype.is_float())
    }
}

impl Semantics for Reduce {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let is_ordering = matches!(self.by, Reduction::Max | Reduction::Min);
        require(is_ordering || x.dtype != DType::Bool, "it works on numbers", FIX_DTYPES)?;
        self.axes.sort_unstable();
        Ok(self.axes.iter().fold(x.clone(), |ty, &axis| ty.with_extent(axis, 1)))
    }

    fn role(&self) -> KernelRole {
        KernelRole::Reduction
    }

    fn flops(&self, operands: &[Type], _: &Type) -> u64 {
        operands[0].elements() as u64
    }
}

impl Semantics for ArgSort {
    fn check(&mut self, operands: &[Type]) -> Typed {
        require(
            self.k <= operands[0].shape[self.axis],
            "`k` is more than the axis holds",
            FIX_ATTRIBUTES,
        )?;
        Ok(operands[0].with_extent(self.axis, self.k).with_dtype(DType::I64))
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise_except(1, result, |axis| axis == self.axis)
    }

    fn flops(&self, operands: &[Type], _: &Type) -> u64 {
        product([operands[0].elements(), 1 + self.k.max(1).ilog2() as usize])
    }
}

impl Semantics for CumSum {
    fn check(&mut self, operands: &[Type]) -> Typed {
        require(operands[0].dtype != DType::Bool, "it works on numbers", FIX_DTYPES)?;
        Ok(operands[0].clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise_except(1, result, |axis| axis == self.axis)
    }

    fn flops(&self, _: &[Type], result: &Type) -> u64 {
        result.elements() as u64
    }
}
