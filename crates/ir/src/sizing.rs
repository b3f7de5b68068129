//! Working out the sizes of a run from the shapes of the tensors that it is given.
//!
//! Each bounded axis of a given tensor is an equation, such as `past + sequence = 17`. An equation
//! with one unknown dimension is solved, which may leave another with only one. Extents never
//! shrink as a dimension grows, so bisection solves any of them. At the end, all must hold.

use crate::{Diagnostic, Dimension, Extent, Name, Sizes, Type, listed};

/// Collects the shapes of a run's tensors, and finds the sizes that they imply.
#[derive(Default)]
pub struct SizeFinder<'a> {
    axes: Vec<GivenAxis<'a>>,
}

/// A bounded axis of an input or a state, and the length that it has in this run.
#[derive(Clone, Copy)]
struct GivenAxis<'a> {
    /// "input" or "state".
    noun: &'static str,
    name: &'a Name,
    axis: usize,
    extent: &'a Extent,
    length: usize,
}

/// A dimension whose size is known, and the axis that it was taken from.
struct Solved<'a> {
    dimension: Dimension,
    source: GivenAxis<'a>,
}

impl Type {
    /// Whether a tensor of the type `given` is one of this type in all but its bounded axes.
    pub fn admits(&self, given: &Self) -> bool {
        let agrees = |axis| self.bounded(axis).is_some() || self.shape[axis] == given.shape[axis];
        self.dtype == given.dtype
            && self.meta_shape() == given.meta_shape()
            && self.rank() == given.rank()
            && (0..self.rank()).all(agrees)
    }

    /// Refuses a tensor of the type `given` for the input `name`, unless this type admits it.
    pub fn check_input(&self, name: &Name, given: &Self) -> Result<(), Diagnostic> {
        if self.admits(given) {
            return Ok(());
        }
        Err(Diagnostic::error(
            "type",
            format!("the input `{name}` is {self}, but was given {given}"),
        )
        .at_value(name, "declared here")
        .help("give it a tensor of the declared type"))
    }
}

impl<'a> SizeFinder<'a> {
    /// Notes that an input of the type `declared` is given a tensor of the type `given`.
    pub fn add_input(
        &mut self,
        name: &'a Name,
        declared: &'a Type,
        given: &Type,
    ) -> Result<(), Diagnostic> {
        declared.check_input(name, given)?;
        for (axis, extent) in declared.bounded_axes() {
            let length = given.shape[axis];
            self.axes.push(GivenAxis { noun: "input", name, axis, extent, length });
        }
        Ok(())
    }

    /// Notes the length that a bounded axis of a state has now.
    pub fn add_state(&mut self, name: &'a Name, axis: usize, extent: &'a Extent, length: usize) {
        self.axes.push(GivenAxis { noun: "state", name, axis, extent, length });
    }

    /// The size of each dimension that the shapes settle. Where two axes disagree, the one that was
    /// added later is blamed.
    pub fn sizes(&self) -> Result<Sizes, Diagnostic> {
        let mut sizes = Sizes::default();
        let mut solved = Vec::new();
        while let Some((source, dimension)) = self.next_to_solve(&sizes) {
            let size = source.solve(&dimension, &sizes).ok_or_else(|| {
                let known = source.known_parts(&solved, &sizes);
                source.out_of_range(&dimension, &sizes, &known)
            })?;
            sizes.set(&dimension, size);
            solved.push(Solved { dimension, source });
        }
        for given in &self.axes {
            if !given.unknowns(&sizes).is_empty() {
                return Err(given.undetermined(&sizes));
            }
            if given.extent.at(&sizes) != given.length as i64 {
                return Err(given.disagreement(&sizes, &given.known_parts(&solved, &sizes)));
            }
        }
        Ok(sizes)
    }

    /// An axis that has one unknown dimension. One that is just that dimension comes first, so that
    /// a formula is blamed for disagreeing with its parts, and not the other way round.
    fn next_to_solve(&self, sizes: &Sizes) -> Option<(GivenAxis<'a>, Dimension)> {
        let plain = self.axes.iter().find_map(|given| {
            let dimension = given.extent.as_dimension()?;
            sizes.given(dimension).is_none().then(|| (*given, dimension.clone()))
        });
        plain.or_else(|| {
            self.axes.iter().find_map(|given| {
                let [only] = given.unknowns(sizes).try_into().ok()?;
                Some((*given, only))
            })
        })
    }
}

impl GivenAxis<'_> {
    fn unknowns(&self, sizes: &Sizes) -> Vec<Dimension> {
        self.extent.dimensions().into_iter().filter(|it| sizes.given(it).is_none()).collect()
    }

    /// The extent, if `dimension` has this size and the others have `sizes`.
    fn extent_with(&self, dimension: &Dimension, size: usize, sizes: &Sizes) -> i64 {
        let mut sizes = sizes.clone();
        sizes.set(dimension, size);
        self.extent.at(&sizes)
    }

    /// The least size of `dimension` that gives the axis its length.
    fn solve(&self, dimension: &Dimension, sizes: &Sizes) -> Option<usize> {
        let length = i64::try_from(self.length).ok()?;
        let mut low = dimension.low;
        let mut high = dimension.high;
        while low < high {
            let middle = low.midpoint(high);
            if self.extent_with(dimension, middle, sizes) < length {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        (self.extent_with(dimension, low, sizes) == length).then_some(low)
    }

    /// Where each of its dimensions that are `solved` got its size, in words.
    fn known_parts(&self, solved: &[Solved<'_>], sizes: &Sizes) -> Vec<String> {
        let dimensions = self.extent.dimensions();
        let describe = |Solved { dimension, source }: &Solved<'_>| {
            let GivenAxis { noun, name, .. } = source;
            format!("the {noun} `{name}` makes `{}` {}", dimension.name, sizes.of(dimension))
        };
        solved.iter().filter(|it| dimensions.contains(&it.dimension)).map(describe).collect()
    }

    fn out_of_range(&self, dimension: &Dimension, sizes: &Sizes, known: &[String]) -> Diagnostic {
        let least = self.extent_with(dimension, dimension.low, sizes);
        let most = self.extent_with(dimension, dimension.high, sizes);
        let mut why = format!("`{}` is from {least} to {most}", self.extent);
        if (least..=most).contains(&(self.length as i64)) {
            why = format!("no size of `{}` makes `{}` that", dimension.name, self.extent);
        }
        if !known.is_empty() {
            why += &format!(", since {}", known.join(" and "));
        }
        let Dimension { name, low, high } = dimension;
        self.refusal(&why).help(format!(
            "keep `{name}` within {low}..{high}, or compile with another range for it"
        ))
    }

    fn disagreement(&self, sizes: &Sizes, known: &[String]) -> Diagnostic {
        let mut why = known.join(" and ");
        if self.extent.as_dimension().is_none() {
            why = format!("`{}` is {}, since {why}", self.extent, self.extent.at(sizes));
        }
        self.refusal(&why).help("give each dimension one size in all the tensors of a run")
    }

    fn undetermined(&self, sizes: &Sizes) -> Diagnostic {
        let unknowns = listed(self.unknowns(sizes).iter().map(|it| format!("`{}`", it.name)));
        self.refusal(&format!("that doesn't tell the sizes of {unknowns} apart"))
            .help("give one of those dimensions a fixed size")
    }

    fn refusal(&self, why: &str) -> Diagnostic {
        let Self { noun, name, axis, length, .. } = self;
        let message = format!("axis {axis} of the {noun} `{name}` is {length} long, but {why}");
        Diagnostic::error("size", message).at_value(name, "declared here")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;

    fn dimension(name: &str, low: usize, high: usize) -> Extent {
        Dimension { name: name.into(), low, high }.into()
    }

    /// The sizes, or the refusal, for vectors `v0`, `v1`… of these extents and lengths.
    fn found(vectors: &[(&Extent, usize)]) -> String {
        let declared = |(position, &(extent, _)): (usize, &(&Extent, usize))| {
            (Name::from(format!("v{position}")), Type::of_extents(DType::F32, [extent.clone()]))
        };
        let inputs: Vec<_> = vectors.iter().enumerate().map(declared).collect();
        let mut finder = SizeFinder::default();
        for ((name, ty), &(_, length)) in inputs.iter().zip(vectors) {
            finder.add_input(name, ty, &Type::new(DType::F32, [length])).unwrap();
        }
        finder.sizes().map_or_else(|error| error.message, |sizes| sizes.to_string())
    }

    #[test]
    fn a_formula_gives_the_dimension_that_nothing_else_does() {
        let new = dimension("new", 1, 16);
        let total = &dimension("past", 0, 256) + &new;
        assert_eq!(found(&[(&total, 40), (&new, 3)]), "new = 3, past = 37");
        assert!(found(&[(&total, 40)]).contains("doesn't tell the sizes of `new`, `past` apart"));
        assert!(found(&[(&total, 2), (&new, 3)]).ends_with("since the input `v1` makes `new` 3"));
    }

    #[test]
    fn a_refusal_names_the_value_and_the_dimension() {
        let n = dimension("n", 1, 8);
        assert_eq!(found(&[(&n, 9)]), "axis 0 of the input `v0` is 9 long, but `n` is from 1 to 8");
        assert_eq!(
            found(&[(&n, 4), (&n, 5)]),
            "axis 0 of the input `v1` is 5 long, but the input `v0` makes `n` 4"
        );
        assert!(found(&[(&(&n + &n), 5)]).contains("no size of `n` makes"));
    }
}
