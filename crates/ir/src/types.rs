//! Tensor types.
//!
//! A **bounded** type has an axis whose extent depends on the sizes of a run. Its `shape` is the
//! one at the bound, which is all that planning needs. In a smaller run its value is the box at the
//! origin of that shape, and whatever lies outside the box means nothing.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::same::same;
use crate::{DType, Diagnostic, Dimension, Extent, Limit, Region, Sizes, listed};

/// An element type and a shape.
#[derive(Clone, Debug, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "equality is that of the fields")]
pub struct Type {
    /// The type of each element.
    pub dtype: DType,
    /// The extent of each axis, outermost first. That of a bounded axis is at its bound.
    pub shape: Arc<[usize]>,
    /// `None` unless the type is a shard or is bounded.
    extras: Option<Arc<Extras>>,
}

/// What few types have. It lies behind a pointer, since every node holds a type.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Extras {
    meta_shape: Option<Arc<[usize]>>,
    /// The extent of each axis, if some axis is bounded.
    extents: Option<Arc<[Extent]>>,
}

impl Extras {
    /// None if they are empty, so that equal types have equal fields.
    fn if_any(self) -> Option<Arc<Self>> {
        (self.meta_shape.is_some() || self.extents.is_some()).then(|| Arc::new(self))
    }
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let Self { dtype, shape, extras } = self;
        *dtype == other.dtype && same(shape, &other.shape) && *extras == other.extras
    }
}

impl Type {
    /// A type. Those from outside must pass [`Type::check_size`] before they are measured.
    pub fn new(dtype: DType, shape: impl Into<Arc<[usize]>>) -> Self {
        Self { dtype, shape: shape.into(), extras: None }
    }

    /// A type whose axes may be bounded. It must pass [`Type::check_size`].
    pub fn of_extents(dtype: DType, extents: impl Into<Arc<[Extent]>>) -> Self {
        let extents: Arc<[Extent]> = extents.into();
        let shape = extents.iter().map(|extent| extent.at_bound().max(0) as usize).collect();
        let is_bounded = extents.iter().any(Extent::is_bounded);
        let extras = Extras { meta_shape: None, extents: is_bounded.then_some(extents) };
        Self { dtype, shape, extras: extras.if_any() }
    }

    /// For a **shard**, which is one replica's flat part of a tensor, the shape of that tensor.
    pub fn meta_shape(&self) -> Option<&Arc<[usize]>> {
        self.extras.as_ref()?.meta_shape.as_ref()
    }

    /// Makes this a shard of a tensor of some shape, or no shard.
    pub fn set_meta_shape(&mut self, meta_shape: Option<Arc<[usize]>>) {
        self.extras = Extras { meta_shape, extents: self.extents_if_bounded().cloned() }.if_any();
    }

    #[inline]
    fn extents_if_bounded(&self) -> Option<&Arc<[Extent]>> {
        self.extras.as_ref()?.extents.as_ref()
    }

    /// Refuses a type that is too large to plan, or that its shape at the bound doesn't hold.
    pub fn check_size(&self) -> Result<(), Diagnostic> {
        // An empty axis counts as 1, since the strides of the others must not overflow either.
        let extents = self.shape.iter().map(|&extent| extent.max(1));
        let elements = extents.fold(1, usize::saturating_mul);
        Limit::RANK.check(self.rank(), format_args!("a rank of {}", self.rank()))?;
        Limit::ELEMENTS.check(elements, self)?;
        self.bounded_axes().try_for_each(|(_, extent)| check_bounded(extent))?;
        if self.is_shard() { self.whole().check_size() } else { Ok(()) }
    }

    /// Whether the extent of some axis depends on the sizes of a run.
    #[inline]
    pub fn is_bounded(&self) -> bool {
        self.extents_if_bounded().is_some()
    }

    /// The extent of an axis, if it is bounded.
    pub fn bounded(&self, axis: usize) -> Option<&Extent> {
        self.extents_if_bounded()?.get(axis).filter(|extent| extent.is_bounded())
    }

    /// Each bounded axis, with its extent.
    pub fn bounded_axes(&self) -> impl Iterator<Item = (usize, &Extent)> {
        let extents = self.extents_if_bounded().map_or(&[][..], |extents| extents);
        extents.iter().enumerate().filter(|(_, extent)| extent.is_bounded())
    }

    /// The extent of an axis, bounded or not.
    pub fn extent(&self, axis: usize) -> Extent {
        self.bounded(axis).cloned().unwrap_or_else(|| self.shape[axis].into())
    }

    /// The extent of each axis, bounded or not.
    pub fn extents(&self) -> Vec<Extent> {
        (0..self.rank()).map(|axis| self.extent(axis)).collect()
    }

    /// Whether two types have the same shape at every size.
    pub fn has_extents_of(&self, other: &Self) -> bool {
        self.shape == other.shape && self.extents_if_bounded() == other.extents_if_bounded()
    }

    /// The dimensions that its extents depend on.
    pub fn dimensions(&self) -> BTreeSet<Dimension> {
        self.bounded_axes().flat_map(|(_, extent)| extent.dimensions()).collect()
    }

    /// The static type that it is in a run of these sizes.
    pub fn at(&self, sizes: &Sizes) -> Self {
        let Some(extents) = self.extents_if_bounded() else { return self.clone() };
        let shape = extents.iter().map(|extent| extent.at(sizes).max(0) as usize);
        Self::new(self.dtype, shape.collect::<Arc<[usize]>>())
    }

    /// The static type that it is at the bound.
    pub fn at_bound(&self) -> Self {
        let extras = Extras { meta_shape: self.meta_shape().cloned(), extents: None };
        Self { extras: extras.if_any(), ..self.clone() }
    }

    /// The type of a box of the shape. On a bounded axis, that is as much of the box as a run has.
    pub fn of_region(&self, region: &Region) -> Self {
        if !self.is_bounded() {
            return self.with_shape(region.shape());
        }
        let part = |axis: usize| {
            let range = region.range(axis);
            // Only an extent that fails `check_size` has no parts.
            self.extent(axis).part(&range).unwrap_or_else(|| range.len().into())
        };
        Self::of_extents(self.dtype, (0..self.rank()).map(part).collect::<Vec<_>>())
    }

    /// Whether this is one replica's part of a tensor.
    pub fn is_shard(&self) -> bool {
        self.meta_shape().is_some()
    }

    /// The type that this is a shard of, or else this one.
    pub fn whole(&self) -> Self {
        self.meta_shape().map_or_else(|| self.clone(), |whole| self.with_shape(whole.clone()))
    }

    /// The type of one shard, if this tensor is divided `among` that many replicas.
    pub fn sharded(&self, among: usize) -> Self {
        let mut shard = self.with_shape([self.elements().div_ceil(among)]);
        shard.set_meta_shape(Some(self.shape.clone()));
        shard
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

    /// The same element type in another shape, which is static.
    pub fn with_shape(&self, shape: impl Into<Arc<[usize]>>) -> Self {
        Self::new(self.dtype, shape)
    }

    /// The same shape with another element type.
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, ..self.clone() }
    }

    /// The same type with another extent on one axis, which is then static.
    pub fn with_extent(&self, axis: usize, extent: usize) -> Self {
        if self.is_bounded() {
            return self.with_bounded(axis, extent.into());
        }
        let mut shape = self.shape.to_vec();
        shape[axis] = extent;
        self.with_shape(shape)
    }

    /// The same type with another extent on one axis, which may be bounded.
    pub fn with_bounded(&self, axis: usize, extent: Extent) -> Self {
        let mut extents = self.extents();
        extents[axis] = extent;
        Self::of_extents(self.dtype, extents)
    }
}

/// Refuses the extent of an axis unless it lies between 0 and its value at the bound at every size.
fn check_bounded(extent: &Extent) -> Result<(), Diagnostic> {
    let (why, help) = if extent.is_too_large() {
        ("is too intricate", "give some of its dimensions a fixed size")
    } else if !extent.is_monotone() {
        ("may shrink as a dimension grows", "give that dimension a fixed size")
    } else if extent.least() < 0 {
        ("is negative at the least sizes", "raise the low end of its dimension")
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("bound", format!("the extent `{extent}` of an axis {why}")).help(help))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.extents_if_bounded() {
            Some(extents) => write!(f, "{}[{}]", self.dtype, listed(extents.iter()))?,
            None => write!(f, "{}[{}]", self.dtype, listed(self.shape.iter()))?,
        }
        if let Some(whole) = self.meta_shape() {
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
