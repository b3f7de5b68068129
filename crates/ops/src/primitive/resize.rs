//! Resampling. Each index of the result is a weighted sum of a few of the operand's, axis by axis.

use tuck_ir::{Scalar, Type};

use super::{FIX_ATTRIBUTES, FIX_DTYPES, PieceBounds, Semantics, Typed, product, require};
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

/// An index of the operand that is read, and its weight.
type WeightedIndex = (usize, f64);

impl Resize {
    /// The operand's indices and weights for one index of the result, on an axis where the operand
    /// has `extent`.
    pub fn taps(&self, axis: usize, extent: usize, index: usize) -> Vec<(usize, f64)> {
        match self.part[..] {
            // A piece takes the taps that the whole op would, and finds them in its own operand.
            [cut_axis, operand_start, from, result_start, to] if cut_axis == axis => {
                let taps = self.whole_taps(axis, from, to, result_start + index);
                let local = |tap: usize| tap.saturating_sub(operand_start).min(extent - 1);
                taps.into_iter().map(|(tap, weight)| (local(tap), weight)).collect()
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
    fn readers(&self, axis: usize, extent: usize, index: usize) -> Vec<WeightedIndex> {
        // Taps move on with their reader, but for the few at each end that a weight of zero leaves
        // out. So the readers can be found by bisection, to within this slack.
        const SLACK: usize = 2;
        let taps_of = |reader: usize| self.whole_taps(axis, self.sizes[axis], extent, reader);

        let mut candidates = 0..extent;
        while !candidates.is_empty() {
            let middle = usize::midpoint(candidates.start, candidates.end);
            if taps_of(middle).iter().all(|&(tap, _)| tap + SLACK < index) {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }

        let mut readers = Vec::new();
        for reader in candidates.start..extent {
            let taps = taps_of(reader);
            if taps.first().is_some_and(|&(tap, _)| tap > index + SLACK) {
                break;
            }
            for (tap, weight) in taps {
                if tap == index {
                    readers.push((reader, weight));
                }
            }
        }
        readers
    }

    /// Whether the axis is left as it is.
    pub fn keeps(&self, axis: usize, extent: usize) -> bool {
        self.sizes[axis] == extent
            && self.scales.get(axis).is_none_or(|scale| scale.as_f64() == 1.0)
            && self.part.first() != Some(&axis)
    }

    /// The taps of one index, when an axis of extent `from` is resized `to` another.
    fn whole_taps(&self, axis: usize, from: usize, to: usize, index: usize) -> Vec<WeightedIndex> {
        let from = from as f64;
        let to = to as f64;
        let unrounded_to = self.scales.get(axis).map_or(to, |scale| scale.as_f64() * from);
        let scale = AxisScale { from, to, unrounded_to };
        let position = scale.position(self.coordinate_transformation_mode, index as f64);
        match self.mode {
            ResizeMode::Nearest => vec![(scale.clamped(self.nearest(position)), 1.0)],
            ResizeMode::Linear => self.filtered_taps(&scale, position, 1.0),
            ResizeMode::Cubic => self.filtered_taps(&scale, position, 2.0),
        }
    }

    /// The whole number that counts as the nearest to a position.
    fn nearest(&self, position: f64) -> f64 {
        // Scales come as f32, so a third is a little over, and must not tip a position below a
        // whole number.
        let position = if self.scales.is_empty() { position } else { f64::from(position as f32) };
        match self.nearest_mode {
            Rounding::RoundPreferFloor => (position - 0.5).ceil(),
            Rounding::RoundPreferCeil => (position + 0.5).floor(),
            Rounding::Floor => position.floor(),
            Rounding::Ceil => position.ceil(),
        }
    }

    /// The taps of a filter of this `radius` that is centred on `position`. Their weights sum to 1.
    fn filtered_taps(&self, scale: &AxisScale, position: f64, radius: f64) -> Vec<WeightedIndex> {
        let widening =
            if self.antialias { scale.unscaled(1.0).clamp(1.0, scale.from) } else { 1.0 };
        let reach = radius * widening;
        let last = scale.last();
        let position = position.clamp(-reach, last + reach);

        let mut taps = Vec::new();
        for tap in (position - reach).ceil() as i64..=(position + reach).floor() as i64 {
            let tap = tap as f64;
            let is_excluded = self.exclude_outside && !(0.0..=last).contains(&tap);
            let weight = self.filter((tap - position).abs() / widening);
            if !is_excluded && weight != 0.0 {
                taps.push((scale.clamped(tap), weight));
            }
        }
        if taps.is_empty() {
            return vec![(scale.clamped(position), 1.0)];
        }
        let total: f64 = taps.iter().map(|&(_, weight)| weight).sum();
        taps.into_iter().map(|(tap, weight)| (tap, weight / total)).collect()
    }

    /// The tightest window that covers the taps of every index on an axis.
    fn covering_window(&self, axis: usize, from: usize, to: usize) -> Window {
        let mul = from as i64;
        let div = to as i64;
        let mut low = i64::MAX;
        let mut high = i64::MIN;
        for index in 0..to {
            for (tap, _) in self.taps(axis, from, index) {
                // How far the tap lies past `index * mul / div`, in units of `1 / div`.
                let offset = tap as i64 * div - index as i64 * mul;
                low = low.min(offset);
                high = high.max(offset);
            }
        }
        // A window rounds down, but its first index may as well be rounded up.
        Window { along: Along::Axis(axis), mul, div, low: low + div - 1, high }
    }

    /// The weight of a tap at this distance: Keys's cubic, or else a triangle.
    fn filter(&self, distance: f64) -> f64 {
        let a = self.cubic_coeff_a.as_f64();
        let d = distance;
        match self.mode {
            ResizeMode::Cubic if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            ResizeMode::Cubic if d < 2.0 => (((d - 5.0) * d + 8.0) * d - 4.0) * a,
            ResizeMode::Cubic => 0.0,
            _ => (1.0 - d).max(0.0),
        }
    }
}

/// How one axis is resized.
struct AxisScale {
    /// The operand's extent.
    from: f64,
    /// The result's extent.
    to: f64,
    /// The result's extent as the scale gives it, before rounding.
    unrounded_to: f64,
}

impl AxisScale {
    /// Where an index of the result lies in the operand.
    fn position(&self, coordinates: Coordinates, index: f64) -> f64 {
        match coordinates {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if self.to == 1.0 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => {
                self.unscaled(index + 0.5) - 0.5
            }
            Coordinates::HalfPixelSymmetric => {
                let shift = self.from / 2.0 * (1.0 - self.to / self.unrounded_to);
                shift + self.unscaled(index + 0.5) - 0.5
            }
            Coordinates::AlignCorners => index * self.last() / (self.to - 1.0),
            Coordinates::Asymmetric => self.unscaled(index),
        }
    }

    /// A distance in the result as one in the operand. Multiplying first keeps exact ties exact.
    fn unscaled(&self, distance: f64) -> f64 {
        distance * self.from / self.unrounded_to
    }

    /// The operand's last index.
    fn last(&self) -> f64 {
        self.from - 1.0
    }

    /// The index of the operand that a tap reads. One outside it reads the edge.
    fn clamped(&self, tap: f64) -> usize {
        tap.clamp(0.0, self.last()) as usize
    }
}

impl Semantics for Resize {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        require(self.picks() || x.dtype.is_float(), "only floats are interpolated", FIX_DTYPES)?;
        let is_transposed_piece = self.transposed && !self.part.is_empty();
        require(!is_transposed_piece, "a transposed resize has no `part`", FIX_ATTRIBUTES)?;

        let fits = self.sizes.len() == x.rank() && [0, x.rank()].contains(&self.scales.len());
        require(fits, "`sizes` and `scales` need one entry for each axis", FIX_ATTRIBUTES)?;
        let is_positive = |scale: &Scalar| scale.as_f64().is_normal() && scale.as_f64() > 0.0;
        require(self.scales.iter().all(is_positive), "a scale is not positive", FIX_ATTRIBUTES)?;
        let is_valid_part = matches!(self.part[..], [] | [_, _, (1..), _, (1..)]);
        let why = "`part` must be empty, or five numbers whose third and fifth are not 0";
        require(is_valid_part, why, FIX_ATTRIBUTES)?;
        let has_source = x.elements() > 0 || self.sizes.contains(&0);
        require(has_source, "an empty operand has nothing to resample", FIX_ATTRIBUTES)?;
        Ok(x.with_shape(self.sizes.clone()))
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        // `part` can describe only one cut.
        if !self.part.is_empty() {
            return IndexMap::opaque(operands, result);
        }
        let extents = &operands[0].shape;
        let is_resized = |axis: usize| !self.keeps(axis, extents[axis]);
        let mut map = IndexMap::pointwise_except(1, result, is_resized);
        if self.transposed || result.elements() == 0 {
            return map;
        }
        for (axis, (&from, &to)) in extents.iter().zip(&self.sizes).enumerate() {
            if is_resized(axis) && from.max(to) <= MAX_CUT_EXTENT {
                map.operands[0][axis] = Reach::Window(self.covering_window(axis, from, to));
                map.grains[axis] = Some(1);
            }
        }
        map
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        let extent = piece.operands[0].shape[piece.axis];
        if !self.keeps(piece.axis, extent) {
            self.part = vec![
                piece.axis,
                piece.read.start,
                extent,
                piece.range.start,
                self.sizes[piece.axis],
            ];
        }
        self.sizes[piece.axis] = piece.range.len();
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        let taps_per_axis = match self.mode {
            ResizeMode::Nearest => return 0,
            ResizeMode::Linear => 2,
            ResizeMode::Cubic => 4,
        };
        // Each tap takes a multiplication and an addition.
        let resized = (0..result.rank()).filter(|&axis| !self.keeps(axis, operands[0].shape[axis]));
        product(resized.map(|_| taps_per_axis).chain([result.elements(), 2]))
    }
}
