//! Resampling. Each index of the result is a weighted sum of a few of the operand's, axis by axis.

use tuck_ir::{Scalar, Type};

use super::{FIX_ATTRIBUTES, FIX_DTYPES, Part, Semantics, Typed, product, require};
use crate::{Along, IndexMap, Reach, Window};

/// The longest axis whose taps are all examined so that it can be cut.
const MAX_CUT_EXTENT: usize = 1 << 16;

choices! {
    /// How a resize interpolates.
    ResizeMode {
        Nearest = "nearest",
        Linear = "linear",
        Cubic = "cubic",
    }
}

choices! {
    /// Where an index of the result lies in the operand, as ONNX defines each.
    Coordinates {
        HalfPixel = "half_pixel",
        HalfPixelSymmetric = "half_pixel_symmetric",
        PytorchHalfPixel = "pytorch_half_pixel",
        AlignCorners = "align_corners",
        Asymmetric = "asymmetric",
    }
}

choices! {
    /// Which element is the nearest to a position.
    Rounding {
        RoundPreferFloor = "round_prefer_floor",
        RoundPreferCeil = "round_prefer_ceil",
        Floor = "floor",
        Ceil = "ceil",
    }
}

primitive! {
    /// The operand resampled to another shape.
    Resize = "resize" ("x") {
        /// The result's shape.
        sizes: Vec<usize> as Sizes,
        /// The ratio of the result to the operand on each axis, where that is not just the ratio of
        /// their extents.
        scales: Vec<Scalar> as Floats = "[]",
        /// How to interpolate.
        mode: ResizeMode as Text = "'nearest'",
        /// Where an index of the result lies in the operand.
        coordinate_transformation_mode: Coordinates as Text = "'half_pixel'",
        /// Which element is the nearest.
        nearest_mode: Rounding as Text = "'round_prefer_floor'",
        /// The coefficient of the cubic.
        cubic_coeff_a: Scalar as Float = "-0.75",
        /// Whether taps outside the operand are dropped, and not moved to its edge.
        exclude_outside: bool as Bool = "false",
        /// Whether to widen the filter when shrinking.
        antialias: bool as Bool = "false",
        /// Whether to apply the transpose of the resize from `sizes` to the operand's shape, which
        /// is its gradient.
        transposed: bool as Bool = "false",
        /// Set in pieces only: the cut axis, the operand's start and whole extent, and the
        /// result's.
        part: Vec<usize> as Sizes = "[]",
    }
}

impl Resize {
    /// The operand's indices and weights for one index of the result, on an axis where the operand
    /// has `extent`.
    pub fn taps(&self, axis: usize, extent: usize, index: usize) -> Vec<(usize, f64)> {
        match self.part[..] {
            [cut, skipped, from, start, to] if cut == axis => {
                let local = |(tap, weight): (usize, f64)| {
                    (tap.saturating_sub(skipped).min(extent - 1), weight)
                };
                self.whole_taps(axis, from, to, start + index).into_iter().map(local).collect()
            }
            _ if self.keeps(axis, extent) => vec![(index, 1.0)],
            _ if self.transposed => self.readers(axis, extent, index),
            _ => self.whole_taps(axis, extent, self.sizes[axis], index),
        }
    }

    /// Whether each element of the result is just one of the operand's.
    pub fn picks(&self) -> bool {
        self.mode == ResizeMode::Nearest && !self.transposed
    }

    /// The indices that read `index`, and their weights, when the axis is resized from its size to
    /// `extent`.
    fn readers(&self, axis: usize, extent: usize, index: usize) -> Vec<(usize, f64)> {
        // Taps move on with their reader, but for the few at each end that a weight of zero leaves
        // out.
        const SLACK: usize = 2;
        let taps = |reader: usize| self.whole_taps(axis, self.sizes[axis], extent, reader);
        let (mut first, mut end) = (0, extent);
        while first < end {
            let middle = usize::midpoint(first, end);
            let is_before = taps(middle).iter().all(|tap| tap.0 + SLACK < index);
            (first, end) = if is_before { (middle + 1, end) } else { (first, middle) };
        }
        let near = (first..extent).map(|reader| (reader, taps(reader)));
        near.take_while(|(_, taps)| taps.first().is_none_or(|tap| tap.0 <= index + SLACK))
            .flat_map(|(reader, taps)| {
                taps.into_iter().filter(|tap| tap.0 == index).map(move |tap| (reader, tap.1))
            })
            .collect()
    }

    /// Whether the axis is left as it is.
    pub fn keeps(&self, axis: usize, extent: usize) -> bool {
        self.sizes[axis] == extent
            && self.scales.get(axis).is_none_or(|scale| scale.as_f64() == 1.0)
            && self.part.first() != Some(&axis)
    }

    fn whole_taps(&self, axis: usize, from: usize, to: usize, index: usize) -> Vec<(usize, f64)> {
        let (index, last) = (index as f64, from as f64 - 1.0);
        // `length` is the result's extent before rounding. Multiplying first keeps exact ties
        // exact.
        let length = self.scales.get(axis).map_or(to as f64, |scale| scale.as_f64() * from as f64);
        let unscaled = |position: f64| position * from as f64 / length;
        let position = match self.coordinate_transformation_mode {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if to == 1 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => unscaled(index + 0.5) - 0.5,
            Coordinates::HalfPixelSymmetric => {
                from as f64 / 2.0 * (1.0 - to as f64 / length) + unscaled(index + 0.5) - 0.5
            }
            Coordinates::AlignCorners => index * last / (to as f64 - 1.0),
            Coordinates::Asymmetric => unscaled(index),
        };
        // Scales come as f32, so a third is a little over, and must not tip a position below a
        // whole number.
        let is_inexact = self.mode == ResizeMode::Nearest && !self.scales.is_empty();
        let position = if is_inexact { f64::from(position as f32) } else { position };
        let clamped = |tap: f64| tap.clamp(0.0, last) as usize;
        let radius = match (self.mode, self.nearest_mode) {
            (ResizeMode::Nearest, Rounding::RoundPreferFloor) => {
                return vec![(clamped((position - 0.5).ceil()), 1.0)];
            }
            (ResizeMode::Nearest, Rounding::RoundPreferCeil) => {
                return vec![(clamped((position + 0.5).floor()), 1.0)];
            }
            (ResizeMode::Nearest, Rounding::Floor) => {
                return vec![(clamped(position.floor()), 1.0)];
            }
            (ResizeMode::Nearest, Rounding::Ceil) => return vec![(clamped(position.ceil()), 1.0)],
            (ResizeMode::Linear, _) => 1.0,
            (ResizeMode::Cubic, _) => 2.0,
        };
        let widening = if self.antialias { unscaled(1.0).clamp(1.0, from as f64) } else { 1.0 };
        let reach = radius * widening;
        let position = position.clamp(-reach, last + reach);
        let taps = ((position - reach).ceil() as i64..=(position + reach).floor() as i64)
            .map(|tap| tap as f64);
        let taps = taps.filter(|tap| !self.exclude_outside || (0.0..=last).contains(tap));
        let taps: Vec<_> = taps
            .map(|tap| (clamped(tap), self.filter((tap - position).abs() / widening)))
            .filter(|tap| tap.1 != 0.0)
            .collect();
        let total: f64 = taps.iter().map(|tap| tap.1).sum();
        if taps.is_empty() {
            vec![(clamped(position), 1.0)]
        } else {
            taps.into_iter().map(|(tap, weight)| (tap, weight / total)).collect()
        }
    }

    fn filter(&self, distance: f64) -> f64 {
        let (a, d) = (self.cubic_coeff_a.as_f64(), distance);
        match self.mode {
            ResizeMode::Cubic if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            ResizeMode::Cubic if d < 2.0 => (((d - 5.0) * d + 8.0) * d - 4.0) * a,
            ResizeMode::Cubic => 0.0,
            _ => (1.0 - d).max(0.0),
        }
    }
}

impl Semantics for Resize {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        require(self.picks() || x.dtype.is_float(), "only floats are interpolated", FIX_DTYPES)?;
        require(
            !self.transposed || self.part.is_empty(),
            "a transposed resize has no `part`",
            FIX_ATTRIBUTES,
        )?;
        let fits = self.sizes.len() == x.rank() && [0, x.rank()].contains(&self.scales.len());
        require(fits, "`sizes` and `scales` need one entry for each axis", FIX_ATTRIBUTES)?;
        require(
            self.scales.iter().all(|scale| scale.as_f64().is_normal() && scale.as_f64() > 0.0),
            "a scale is not positive",
            FIX_ATTRIBUTES,
        )?;
        require(
            matches!(self.part[..], [] | [_, _, (1..), _, (1..)]),
            "`part` is not five positions",
            FIX_ATTRIBUTES,
        )?;
        require(
            x.elements() > 0 || self.sizes.contains(&0),
            "an empty operand has nothing to resample",
            FIX_ATTRIBUTES,
        )?;
        Ok(x.with_shape(self.sizes.clone()))
    }

    /// A resized axis gets the tightest window that covers all of its taps.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let extents = &operands[0].shape;
        let mut map = IndexMap::parallel(1, result, |axis| {
            !self.keeps(axis, extents[axis]) || !self.part.is_empty()
        });
        for (axis, (&from, &to)) in extents.iter().zip(&self.sizes).enumerate() {
            if map.grains[axis].is_none()
                && self.part.is_empty()
                && !self.transposed
                && result.elements() > 0
                && from.max(to) <= MAX_CUT_EXTENT
            {
                let (mul, div) = (from as i64, to as i64);
                let leads = |index: usize| {
                    self.taps(axis, from, index)
                        .into_iter()
                        .map(move |tap| tap.0 as i64 * div - index as i64 * mul)
                };
                let (low, high) =
                    (0..to).flat_map(leads).fold((i64::MAX, i64::MIN), |(low, high), lead| {
                        (low.min(lead), high.max(lead))
                    });
                map.operands[0][axis] = Reach::Window(Window {
                    along: Along::Axis(axis),
                    mul,
                    div,
                    low: low + div - 1,
                    high,
                });
                map.grains[axis] = Some(1);
            }
        }
        map
    }

    fn restrict(&mut self, part: &Part<'_>) {
        let extent = part.operands[0].shape[part.axis];
        if !self.keeps(part.axis, extent) {
            self.part =
                vec![part.axis, part.read.start, extent, part.range.start, self.sizes[part.axis]];
        }
        self.sizes[part.axis] = part.range.len();
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        let taps = [1, 2, 4][self.mode as usize];
        let resized = (0..result.rank()).filter(|&axis| !self.keeps(axis, operands[0].shape[axis]));
        product(resized.map(|_| taps).chain([result.elements(), if taps > 1 { 2 } else { 0 }]))
    }
}
