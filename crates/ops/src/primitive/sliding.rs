//! Convolutions and pools: a window slides over the axes after the batch and the channels.

use tuck_ir::{DType, Type};

use super::{
    FIX_ATTRIBUTES, FIX_DTYPES, FIX_SHAPES, Misfit, Part, Role, Semantics, Typed, product, require,
    zero_points,
};
use crate::{Along, IndexMap, Reach, Window};

const ONES: &str = "[1 for _ in shape(x)[2:]]";
const NO_PADS: &str = "[0 for _ in range(2 * rank(x) - 4)]";
/// The bound on a window's attributes, which keeps their products from overflowing.
const MAX_STEP: usize = 1 << 20;
/// The bound on a filter's extent, and on a pad. The gradient of a conv's weight is a conv whose
/// filter is as long as the signal.
const MAX_FILTER: usize = 1 << 40;

primitive! {
    /// The convolution of `x[N, C, …]` with `w[M, C / group, …]`, plus `bias[M]`.
    Conv = "conv" ("x, w, bias?") {
        /// The step along each spatial axis.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// The zeros before each spatial axis, then those after each.
        pads: Vec<usize> as Sizes = NO_PADS,
        /// How many groups the channels form.
        group: usize as Size = "1",
        /// If given, `x` and `w` are 8-bit, and the bias and the result are i32. It has what to
        /// subtract from `x`, then from `w`: one number, or one for each result channel.
        zero_points: Vec<i64> as Ints = "[]",
        /// Whether each operand may be f16 or f32, and the result is f32.
        wide: bool as Bool = "false",
    }
}

primitive! {
    /// The transposed convolution of `x[N, C, …]` with `w[C, M / group, …]`, plus `bias[M]`.
    ConvTranspose = "conv_transpose" ("x, w, bias?") {
        /// The step along each spatial axis of the result.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// What is cropped before each spatial axis of the result, then after each. A negative one
        /// extends it.
        pads: Vec<i64> as Ints = NO_PADS,
        /// How many groups the channels form.
        group: usize as Size = "1",
        /// If given, `x` and `w` are 8-bit, and the bias and the result are i32. It has what to
        /// subtract from `x`, then from `w`: one number, or one for each result channel.
        zero_points: Vec<i64> as Ints = "[]",
        /// Whether each operand may be f16 or f32, and the result is f32.
        wide: bool as Bool = "false",
    }
}

primitive! {
    /// The greatest element of each window, or NaN if it holds one. Padding takes no part.
    MaxPool = "max_pool" ("x") {
        /// The window's extent along each spatial axis.
        kernel_shape: Vec<usize> as Sizes,
        /// The step along each spatial axis.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// The padding before each spatial axis, then after each.
        pads: Vec<usize> as Sizes = NO_PADS,
        /// Whether a last window that overhangs the padding counts.
        ceil_mode: bool as Bool = "false",
    }
}

primitive! {
    /// The gradient of `max_pool` for `x`. Each element of `upstream` goes to the first greatest
    /// element of its window.
    MaxPoolGradient = "max_pool_gradient" ("x, upstream") {
        /// The window's extent along each spatial axis.
        kernel_shape: Vec<usize> as Sizes,
        /// The step along each spatial axis.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// The padding before each spatial axis, then after each.
        pads: Vec<usize> as Sizes = NO_PADS,
        /// Whether a last window that overhangs the padding counts.
        ceil_mode: bool as Bool = "false",
    }
}

primitive! {
    /// The mean of each window.
    AveragePool = "average_pool" ("x") {
        /// The window's extent along each spatial axis.
        kernel_shape: Vec<usize> as Sizes,
        /// The step along each spatial axis.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// The padding before each spatial axis, then after each.
        pads: Vec<usize> as Sizes = NO_PADS,
        /// Whether a last window that overhangs the padding counts.
        ceil_mode: bool as Bool = "false",
        /// Whether taps on the padding count as zeros. Those that overhang it never count.
        count_include_pad: bool as Bool = "false",
    }
}

/// The geometry of a window.
#[derive(Clone, Copy)]
struct Geometry<'a> {
    kernel: &'a [usize],
    /// Whether the window is the shape of a filter, and not an attribute.
    is_filter: bool,
    strides: &'a [usize],
    dilations: &'a [usize],
}

impl Geometry<'_> {
    fn check(self, x: &Type, pads: impl ExactSizeIterator<Item = u64>) -> Result<(), Misfit> {
        require(
            x.rank() >= 3,
            "the operand needs a batch, channels and a spatial axis",
            FIX_SHAPES,
        )?;
        let lists = [self.kernel, self.strides, self.dilations];
        let fits =
            lists.iter().all(|list| list.len() == x.rank() - 2) && pads.len() == 2 * (x.rank() - 2);
        require(
            fits,
            "the window, strides and dilations need one entry for each spatial axis, and pads two",
            FIX_ATTRIBUTES,
        )?;
        let longest = if self.is_filter { MAX_FILTER } else { MAX_STEP };
        let mut steps = self.strides.iter().chain(self.dilations);
        let in_range = self.kernel.iter().all(|extent| (1..=longest).contains(extent))
            && steps.all(|step| (1..=MAX_STEP).contains(step))
            && pads.max() <= Some(MAX_FILTER as u64);
        require(
            in_range,
            "the window must not be empty, and strides, dilations and a pool's window must be \
             from 1 to 2^20",
            FIX_ATTRIBUTES,
        )
    }

    /// The distance from the first tap to just past the last.
    fn span(self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilations[axis] + 1
    }

    fn result(self, x: &Type, channels: usize, pads: &[usize], ceil: bool) -> Typed {
        self.check(x, pads.iter().map(|&pad| pad as u64))?;
        let mut shape = vec![x.shape[0], channels];
        for (axis, &extent) in x.shape[2..].iter().enumerate() {
            let (stride, before) = (self.strides[axis], extent + pads[axis]);
            let room = before + pads[axis + self.kernel.len()] + if ceil { stride - 1 } else { 0 };
            require(
                room >= self.span(axis),
                "the window is larger than the padded operand",
                FIX_ATTRIBUTES,
            )?;
            let windows = (room - self.span(axis)) / stride + 1;
            // An overhanging window that starts after the operand's last element is dropped.
            shape.push(windows - usize::from(ceil && (windows - 1) * stride >= before));
        }
        Ok(x.with_shape(shape))
    }

    fn reaches(self, pads: &[usize]) -> Vec<Reach> {
        let spatial = |axis: usize| {
            Reach::sliding(
                Along::Axis(axis + 2),
                self.strides[axis],
                -(pads[axis] as i64),
                self.span(axis),
            )
        };
        [0, 1]
            .map(|axis| Reach::same(Along::Axis(axis)))
            .into_iter()
            .chain((0..self.kernel.len()).map(spatial))
            .collect()
    }

    /// The pads of a part: only those that its windows touch.
    fn restricted(self, pads: &[usize], part: &Part<'_>) -> Vec<usize> {
        let mut local = pads.to_vec();
        if let Some(axis) = part.axis.checked_sub(2) {
            let after = axis + self.kernel.len();
            // Positions count from the start of the padding.
            let (first, end) = (
                part.range.start * self.strides[axis],
                (part.range.end - 1) * self.strides[axis] + self.span(axis),
            );
            let operand_end = pads[axis] + part.operands[0].shape[part.axis];
            local[axis] = end.min(pads[axis]).saturating_sub(first);
            local[after] =
                end.min(operand_end + pads[after]).saturating_sub(operand_end.max(first));
        }
        local
    }

    fn pool_map(self, pads: &[usize], result: &Type) -> IndexMap {
        let mut map = IndexMap::new(vec![self.reaches(pads)], result);
        // A window that lies wholly on padding would be dropped from a part by the overhang rule.
        for axis in (0..self.kernel.len())
            .filter(|&axis| pads[axis].max(pads[axis + self.kernel.len()]) >= self.span(axis))
        {
            map.grains[axis + 2] = None;
        }
        map
    }
}

/// Checks what both convolutions ask of their operands, and gives the number of result channels.
fn check_channels(operands: &[Type], group: usize, transposed: bool) -> Result<usize, Misfit> {
    let (x, w) = (&operands[0], &operands[1]);
    require(
        x.rank() >= 3 && w.rank() == x.rank(),
        "the operand and the weight need one rank, of at least 3",
        FIX_SHAPES,
    )?;
    require(
        group > 0 && w.shape[0].is_multiple_of(group),
        "`group` must divide the weight's first axis",
        FIX_ATTRIBUTES,
    )?;
    let grouped = w.shape[1].saturating_mul(group);
    let (taken, given) = if transposed { (w.shape[0], grouped) } else { (grouped, w.shape[0]) };
    require(
        x.shape[1] == taken,
        format_args!("the operand has {} channels, but the weight takes {taken}", x.shape[1]),
        FIX_SHAPES,
    )?;
    require(
        operands.get(2).is_none_or(|bias| *bias.shape == [given]),
        "the bias needs one element for each result channel",
        FIX_SHAPES,
    )?;
    Ok(given)
}

/// The map of a convolution, from those of its operand and of its weight's first two axes.
fn conv_map(
    operands: &[Type],
    result: &Type,
    x: Vec<Reach>,
    channels: [Reach; 2],
    is_summed: bool,
) -> IndexMap {
    let w = channels.into_iter().chain(vec![Reach::Whole; result.rank() - 2]).collect();
    let mut map = IndexMap::new(vec![x, w, vec![Reach::same(Along::Axis(1))]], result);
    map.operands.truncate(operands.len());
    IndexMap {
        sum: (is_summed && result.dtype != DType::F16).then_some(operands[0].shape[1]),
        ..map
    }
}

impl Conv {
    fn geometry<'a>(&'a self, w: &'a Type) -> Geometry<'a> {
        Geometry {
            is_filter: true,
            kernel: &w.shape[2..],
            strides: &self.strides,
            dilations: &self.dilations,
        }
    }
}

impl Semantics for Conv {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let channels = check_channels(operands, self.group, false)?;
        let dtype = zero_points::check(&mut self.zero_points, &mut self.wide, operands, channels)?;
        Ok(self
            .geometry(&operands[1])
            .result(&operands[0], channels, &self.pads, false)?
            .with_dtype(dtype))
    }

    fn role(&self) -> Role {
        Role::Head
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let (w, is_dense) = (&operands[1], self.group == 1);
        let per_group = (w.shape[0] / self.group).max(1);
        let mut x = self.geometry(w).reaches(&self.pads);
        x[1] = if is_dense {
            Reach::same(Along::Sum)
        } else {
            Reach::blocks(1, w.shape[1], per_group)
        };
        let channels = [Reach::same(Along::Axis(1)), if is_dense { x[1] } else { Reach::Whole }];
        let mut map = conv_map(operands, result, x, channels, is_dense);
        map.grains[1] = Some(if is_dense { 1 } else { per_group });
        map
    }

    fn restrict(&mut self, part: &Part<'_>) {
        self.pads = self.geometry(&part.operands[1]).restricted(&self.pads, part);
        zero_points::restrict(&mut self.zero_points, 1, part);
        if part.axis == 1 && self.group > 1 {
            self.group = part.range.len() / (part.result.shape[1] / self.group);
        }
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        product([2, result.elements()].into_iter().chain(operands[1].shape[1..].iter().copied()))
    }
}

impl ConvTranspose {
    fn geometry<'a>(&'a self, w: &'a Type) -> Geometry<'a> {
        Geometry {
            is_filter: true,
            kernel: &w.shape[2..],
            strides: &self.strides,
            dilations: &self.dilations,
        }
    }

    /// The extent of a spatial axis before it is cropped.
    fn uncropped(&self, w: &Type, axis: usize, extent: usize) -> i64 {
        (extent as i64 - 1) * self.strides[axis] as i64 + self.geometry(w).span(axis) as i64
    }
}

impl Semantics for ConvTranspose {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let (x, w) = (&operands[0], &operands[1]);
        let mut shape = vec![
            x.shape.first().copied().unwrap_or(0),
            check_channels(operands, self.group, true)?,
        ];
        let dtype = zero_points::check(&mut self.zero_points, &mut self.wide, operands, shape[1])?;
        self.geometry(w).check(x, self.pads.iter().map(|pad| pad.unsigned_abs()))?;
        for (axis, &extent) in x.shape[2..].iter().enumerate() {
            let cropped = self.uncropped(w, axis, extent)
                - self.pads[axis]
                - self.pads[axis + self.strides.len()];
            require(cropped >= 0, "the pads crop more than there is", FIX_ATTRIBUTES)?;
            shape.push(cropped as usize);
        }
        Ok(Type::new(dtype, shape))
    }

    fn role(&self) -> Role {
        Role::Head
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let is_dense = self.group == 1;
        let dense = |along| if is_dense { Reach::same(along) } else { Reach::Whole };
        let spatial = (0..self.strides.len()).map(|axis| {
            let (div, pad, span) = (
                self.strides[axis] as i64,
                self.pads[axis],
                self.geometry(&operands[1]).span(axis) as i64,
            );
            Reach::Window(Window {
                along: Along::Axis(axis + 2),
                mul: 1,
                div,
                low: pad - span + div,
                high: pad,
            })
        });
        let x =
            [Reach::same(Along::Axis(0)), dense(Along::Sum)].into_iter().chain(spatial).collect();
        let mut map =
            conv_map(operands, result, x, [dense(Along::Sum), dense(Along::Axis(1))], is_dense);
        map.grains[1] = is_dense.then_some(1);
        map
    }

    fn restrict(&mut self, part: &Part<'_>) {
        zero_points::restrict(&mut self.zero_points, 1, part);
        if let Some(axis) = part.axis.checked_sub(2) {
            self.pads[axis] +=
                part.range.start as i64 - (part.read.start * self.strides[axis]) as i64;
            let after = self.uncropped(&part.operands[1], axis, part.read.len())
                - self.pads[axis]
                - part.range.len() as i64;
            self.pads[axis + self.strides.len()] = after;
        }
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        let w = &operands[1].shape;
        product([2, result.elements(), w[0] / self.group].into_iter().chain(w[2..].iter().copied()))
            / product(self.strides.iter().copied())
    }
}

impl Semantics for MaxPoolGradient {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        require(x.dtype.is_float(), "it works on floats", FIX_DTYPES)?;
        let geometry = Geometry {
            kernel: &self.kernel_shape,
            is_filter: false,
            strides: &self.strides,
            dilations: &self.dilations,
        };
        let pooled =
            geometry.result(x, x.shape.get(1).copied().unwrap_or(0), &self.pads, self.ceil_mode)?;
        require(operands[1] == pooled, format_args!("`upstream` must be {pooled}"), FIX_SHAPES)?;
        Ok(x.clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::parallel(2, result, |axis| axis >= 2)
    }

    fn flops(&self, operands: &[Type], _: &Type) -> u64 {
        product(self.kernel_shape.iter().copied().chain([operands[1].elements()]))
    }
}

macro_rules! pools {
    ($($ty:ident takes $wanted:literal if $takes:expr;)*) => {$(
        impl $ty {
            fn geometry(&self) -> Geometry<'_> {
                Geometry {
                    kernel: &self.kernel_shape,
                    is_filter: false,
                    strides: &self.strides,
                    dilations: &self.dilations,
                }
            }
        }

        impl Semantics for $ty {
            fn check(&mut self, operands: &[Type]) -> Typed {
                let x = &operands[0];
                require($takes(x.dtype), concat!("it works on ", $wanted), FIX_DTYPES)?;
                self.geometry().result(x, x.shape.get(1).copied().unwrap_or(0), &self.pads, self.ceil_mode)
            }

            fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
                self.geometry().pool_map(&self.pads, result)
            }

            fn restrict(&mut self, part: &Part<'_>) {
                self.pads = self.geometry().restricted(&self.pads, part);
            }

            fn flops(&self, _: &[Type], result: &Type) -> u64 {
                product(self.kernel_shape.iter().copied().chain([result.elements()]))
            }
        }
    )*};
}

pools! {
    MaxPool takes "numbers" if |dtype| dtype != DType::Bool;
    AveragePool takes "floats" if DType::is_float;
}
