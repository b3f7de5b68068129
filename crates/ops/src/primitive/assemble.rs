//! Ops whose result contains their operands, which can therefore be written straight into it.

use tuck_ir::{Region, Scalar, Type};

use super::{FIX_ATTRIBUTES, FIX_SHAPES, Misfit, Part, Semantics, Typed, require, same_dtype};
use crate::{Along, IndexMap, Reach};

primitive! {
    /// The operands, one after another along an axis.
    Concat = "concat" ("parts...") {
        /// The axis.
        axis: usize as Axis,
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

fn check_parts(parts: &[Type], axis: usize) -> Typed {
    same_dtype(parts)?;
    let matches = |part: &Type| {
        part.rank() == parts[0].rank() && part.with_extent(axis, 0) == parts[0].with_extent(axis, 0)
    };
    require(
        parts.iter().all(matches),
        format_args!("the shapes differ on an axis other than {axis}"),
        FIX_SHAPES,
    )?;
    Ok(parts[0].with_extent(axis, parts.iter().map(|part| part.shape[axis]).sum()))
}

fn regions_of(parts: &[Type], axis: usize) -> Vec<Region> {
    let mut end = 0;
    let region = |part: &Type| {
        end += part.shape[axis];
        Region::whole(&part.shape).with(axis, end - part.shape[axis]..end)
    };
    parts.iter().map(region).collect()
}

impl Semantics for Concat {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check_parts(operands, self.axis)
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let (mut map, mut start) = (IndexMap::parallel(operands.len(), result, |_| false), 0);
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
    fn is_padded(&self, axis: usize) -> bool {
        self.pads[axis] + self.pads[axis + self.pads.len() / 2] > 0
    }
}

impl Semantics for Pad {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        require(
            self.pads.len() == 2 * x.rank(),
            "`pads` needs two entries for each axis",
            FIX_ATTRIBUTES,
        )?;
        let misfit = || Misfit {
            why: format!("{} is not a value of {}", self.value, x.dtype),
            fix: FIX_ATTRIBUTES,
        };
        let value = self.value.literal_of(x.dtype).ok_or_else(misfit)?;
        self.value = if value.as_f64().to_bits() == 0 || self.mode != PadMode::Constant {
            Scalar::Int(0)
        } else {
            value
        };
        let has_source = |axis: usize| {
            self.mode == PadMode::Constant || x.shape[axis] > 0 || !self.is_padded(axis)
        };
        require(
            (0..x.rank()).all(has_source),
            "an empty axis has no elements to fill a border with",
            FIX_SHAPES,
        )?;
        Ok(x.with_shape(
            (0..x.rank())
                .map(|axis| self.pads[axis] + x.shape[axis] + self.pads[axis + x.rank()])
                .collect::<Vec<_>>(),
        ))
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::parallel(1, result, |axis| {
            self.mode != PadMode::Constant && self.is_padded(axis)
        });
        for axis in (0..result.rank()).filter(|_| self.mode == PadMode::Constant) {
            map.operands[0][axis] =
                Reach::sliding(Along::Axis(axis), 1, -(self.pads[axis] as i64), 1);
        }
        map
    }

    fn restrict(&mut self, part: &Part<'_>) {
        let before = self.pads[part.axis].min(part.range.end).saturating_sub(part.range.start);
        self.pads[part.axis] = before;
        self.pads[part.axis + part.result.rank()] = part.range.len() - before - part.read.len();
    }

    fn held(&self, operands: &[Type]) -> Vec<Region> {
        vec![Region(
            operands[0]
                .shape
                .iter()
                .zip(&self.pads)
                .map(|(extent, &before)| before..before + extent)
                .collect(),
        )]
    }
}
