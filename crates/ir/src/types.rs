//! Tensor types.

use std::fmt;
use std::sync::Arc;

use crate::same::same;
use crate::{DType, Diagnostic, Limit, listed};

/// An element type and a static shape.
#[derive(Clone, Debug, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "equality is that of the fields")]
pub struct Type {
    /// The type of each element.
    pub dtype: DType,
    /// The extent of each axis, outermost first.
    pub shape: Arc<[usize]>,
    /// For a **shard**, which is one replica's flat part of a tensor, the shape of that tensor.
    pub meta_shape: Option<Arc<[usize]>>,
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let Self { dtype, shape, meta_shape } = self;
        *dtype == other.dtype && same(shape, &other.shape) && *meta_shape == other.meta_shape
    }
}

impl Type {
    /// A type. Those from outside must pass [`Type::check_size`] before they are measured.
    pub fn new(dtype: DType, shape: impl Into<Arc<[usize]>>) -> Self {
        Self { dtype, shape: shape.into(), meta_shape: None }
    }

    /// Refuses a type that is too large to plan.
    pub fn check_size(&self) -> Result<(), Diagnostic> {
        // An empty axis counts as 1, since the strides of the others must not overflow either.
        let extents = self.shape.iter().map(|&extent| extent.max(1));
        let elements = extents.fold(1, usize::saturating_mul);
        Limit::RANK.check(self.rank(), format_args!("a rank of {}", self.rank()))?;
        Limit::ELEMENTS.check(elements, self)?;
        if self.is_shard() { self.whole().check_size() } else { Ok(()) }
    }

    /// Whether this is one replica's part of a tensor.
    pub fn is_shard(&self) -> bool {
        self.meta_shape.is_some()
    }

    /// The type that this is a shard of, or else this one.
    pub fn whole(&self) -> Self {
        self.with_shape(self.meta_shape.as_ref().unwrap_or(&self.shape).clone())
    }

    /// The type of one shard, if this tensor is divided `among` that many replicas.
    pub fn sharded(&self, among: usize) -> Self {
        Self {
            meta_shape: Some(self.shape.clone()),
            ..self.with_shape([self.elements().div_ceil(among)])
        }
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes that a dense tensor takes.
    pub fn bytes(&self) -> usize {
        self.elements() * self.dtype.bytes()
    }

    /// The same element type in another shape.
    pub fn with_shape(&self, shape: impl Into<Arc<[usize]>>) -> Self {
        Self::new(self.dtype, shape)
    }

    /// The same shape with another element type.
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, ..self.clone() }
    }

    /// The same type with another extent on one axis.
    pub fn with_extent(&self, axis: usize, extent: usize) -> Self {
        let mut shape = self.shape.to_vec();
        shape[axis] = extent;
        self.with_shape(shape)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.dtype, listed(self.shape.iter()))?;
        if let Some(whole) = &self.meta_shape {
            write!(f, " of [{}]", listed(whole.iter()))?;
        }
        Ok(())
    }
}

/// The shape that two shapes broadcast to, by NumPy's rule.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return None;
        }
    }
    Some(shape)
}
