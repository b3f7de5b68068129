//! Ops whose result contains their operands, which can therefore be written straight into it.

use tuck_ir::{Region, Scalar, Type};

use super::{
    FIX_ATTRIBUTES, FIX_SHAPES, Misfit, PieceBounds, Semantics, Typed, require, same_dtype,
};
use crate::{Along, IndexMap, Reach};

primitive! {
    /// The operands, one after another along an axis.
    Concat = "concat" ("parts...") {
        /// The axis.
        axis: usize as Axis,
        /// Whether the parts stay in buffers of their own, and are copied in.
        copy: bool as Bool = "false",
    }
}

primitive! {
    /// Adjacent pieces of one value, put together. Unlike a concat, it remains a part of that
    /// value.
    Join = "join" ("parts...") {
        /// The axis that they were cut along.
        axis: usize as Axis,
        /// Whether the pieces stay in buffers of their own, and are copied in.
        copy: bool as Bool = "false",
    }
}

choices! {
    /// What fills the border of a pad.
    PadMode {
        Constant = "constant",
        /// The operand mirrored about its first and last elements, which are not repeated.
        Reflect = "reflect",
        /// The nearest element.
        Edge = "edge",
        /// The operand, repeated.
        Wrap = "wrap",
    }
}

primitive! {
    /// The operand with a border.
    Pad = "pad" ("x") {
        /// The border before each axis, then after each.
        pads: Vec<usize> as Sizes,
        /// What fills it.
        mode: PadMode as Text = "'constant'",
        /// The constant.
        value: Scalar as Number = "0",
    }
}

/// The type of these parts, end to end along an axis.
fn check_parts(parts: &[Type], axis: usize) -> Typed {
    same_dtype(parts)?;
    let first = &parts[0];
    let matches_first = |part: &Type| {
        part.rank() == first.rank() && part.with_extent(axis, 0) == first.with_extent(axis, 0)
    };
    let why = format_args!("the shapes differ on an axis other than {axis}");
    require(parts.iter().all(matches_first), why, FIX_SHAPES)?;
    Ok(first.with_extent(axis, parts.iter().map(|part| part.shape[axis]).sum()))
}

/// Where each part lies in the result.
fn regions_of(parts: &[Type], axis: usize) -> Vec<Region> {
    let mut regions = Vec::with_capacity(parts.len());
    let mut start = 0;
    for part in parts {
        let end = start + part.shape[axis];
        regions.push(Region::whole(&part.shape).with(axis, start..end));
        start = end;
    }
    regions
}

impl Semantics for Concat {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check_parts(operands, self.axis)
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::pointwise(operands.len(), result);
        let mut start = 0;
        for (reaches, part) in map.operands.iter_mut().zip(operands) {
            reaches[self.axis] = Reach::sliding(Along::Axis(self.axis), 1, -start, 1);
            start += part.shape[self.axis] as i64;
        }
        map
    }

    fn skips_empty_operands(&self) -> bool {
        true
    }

    fn held(&self, operands: &[Type]) -> Vec<Region> {
        regions_of(operands, self.axis)
    }
}

impl Semantics for Join {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check_parts(operands, self.axis)
    }

    fn held(&self, operands: &[Type]) -> Vec<Region> {
        regions_of(operands, self.axis)
    }
}

impl Pad {
    fn before(&self, axis: usize) -> usize {
        self.pads[axis]
    }

    fn after(&self, axis: usize) -> usize {
        self.pads[axis + self.pads.len() / 2]
    }

    /// Whether the border on this axis is filled with the operand's own elements.
    fn copies_border(&self, axis: usize) -> bool {
        self.mode != PadMode::Constant && self.before(axis) + self.after(axis) > 0
    }
}

impl Semantics for Pad {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let has_all_pads = self.pads.len() == 2 * x.rank();
        require(has_all_pads, "`pads` needs two entries for each axis", FIX_ATTRIBUTES)?;

        let Some(value) = self.value.literal_of(x.dtype) else {
            let why = format!("{} is not a value of {}", self.value, x.dtype);
            return Err(Misfit { why, fix: FIX_ATTRIBUTES });
        };
        // A zero of any type, but not -0.0, is written as the default. So is an unused value.
        let is_zero = value.as_f64().to_bits() == 0;
        self.value = if is_zero || self.mode != PadMode::Constant { Scalar::Int(0) } else { value };

        let can_fill = |axis: usize| x.shape[axis] > 0 || !self.copies_border(axis);
        let why = "an empty axis has no elements to fill a border with";
        require((0..x.rank()).all(can_fill), why, FIX_SHAPES)?;

        let padded = |axis: usize| self.before(axis) + x.shape[axis] + self.after(axis);
        Ok(x.with_shape((0..x.rank()).map(padded).collect::<Vec<_>>()))
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::pointwise_except(1, result, |axis| self.copies_border(axis));
        if self.mode == PadMode::Constant {
            for (axis, reach) in map.operands[0].iter_mut().enumerate() {
                *reach = Reach::sliding(Along::Axis(axis), 1, -(self.before(axis) as i64), 1);
            }
        }
        map
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        // The piece keeps as much of the front border as lies in it. Whatever is neither that nor
        // read from the operand is its back border.
        let before = self.before(piece.axis).min(piece.range.end).saturating_sub(piece.range.start);
        let after = piece.range.len() - before - piece.read.len();
        self.pads[piece.axis] = before;
        self.pads[piece.axis + piece.result.rank()] = after;
    }

    fn held(&self, operands: &[Type]) -> Vec<Region> {
        let x = &operands[0];
        let interior = |axis: usize| self.before(axis)..self.before(axis) + x.shape[axis];
        vec![Region((0..x.rank()).map(interior).collect())]
    }
}
