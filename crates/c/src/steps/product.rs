//! Matmuls and convolutions, with their epilogues. All are matrix products, summed a tile at a
//! time.

use std::ops::Range;

use tuck_ir::{DType, Diagnostic, listed};
use tuck_ops::primitive::{Conv, ConvTranspose};
use tuck_ops::{Checked, Primitive, Work};

use super::formula::Formula;
use super::window::{Slide, sum_type, taps};
use crate::array::{Array, Point};
use crate::code::{Code, ZERO, affine};
use crate::scalar::{cast, lane};

/// How many rows the tiled product computes at once. A convolution with fewer in a group takes
/// plain loops.
const BLOCK_ROWS: usize = 4;

/// A kernel whose head is about to be written.
struct Head<'a> {
    formula: Formula<'a>,
    step: usize,
    /// What is added to each channel, along the domain's axes.
    bias: Option<Array>,
    /// The zero points of the left and the right operand of the product. A conv's weight is on the
    /// left.
    zeros: Option<[&'a [i64]; 2]>,
}

/// One matrix product. The right operand is an image, which slides unfold.
struct Matrices {
    /// The first element of each.
    left: (Array, Point),
    right: (Array, Point),
    /// The extent of the rows, and their stride on the left.
    rows: (usize, isize),
    /// The extent of the channels, and their stride on each side.
    channels: (usize, [isize; 2]),
    /// Each slide, with the stride of its taps on the left and that of its axis on the right.
    slides: Vec<(Slide, [isize; 2])>,
    /// The axis of the domain that the rows lie along, from its present index on.
    row_axis: Option<usize>,
    column_axes: Range<usize>,
}

pub(super) fn product(code: &mut Code, formula: Formula<'_>, step: usize) -> Checked<()> {
    let kernel = formula.kernel;
    let (own, domain) = (&kernel.steps[step], &kernel.domain);
    let operands: Vec<_> =
        own.operands.iter().map(|&operand| formula.operands[operand].clone()).collect();
    let spread = |bias: &Array| {
        bias.along(
            (0..domain.len()).map(|axis| if axis == 1 { bias.view.axes()[0] } else { (1, 0) }),
        )
    };
    let zeros = match &own.work {
        Work::Apply(Primitive::MatMul(op)) => {
            op.zero_points.split_at_checked(1).map(|(a, b)| [a, b])
        }
        Work::Apply(
            Primitive::Conv(Conv { zero_points, .. })
            | Primitive::ConvTranspose(ConvTranspose { zero_points, .. }),
        ) => zero_points.split_at_checked(1).map(|(x, w)| [w, x]),
        _ => None,
    };
    let (head, x, w) = (
        Head { formula, step, bias: operands.get(2).map(spread), zeros },
        &operands[0],
        &operands[1],
    );
    match &own.work {
        Work::Apply(Primitive::MatMul(_)) => head.matmul(code, x, w),
        Work::Apply(Primitive::Conv(op)) => {
            let slides = Slide::all(
                &x.view,
                domain,
                &w.view.shape()[2..],
                [&op.strides, &op.dilations, &op.pads],
            );
            let (own, rows) = (w.view.axes(), domain[1] / op.group);
            let grouped = [(op.group, rows as isize * own[0].1), (rows, own[0].1)];
            head.convolution(code, x, &w.along([&grouped, &own[1..]].concat()), &slides);
        }
        Work::Apply(Primitive::ConvTranspose(op)) => {
            let (own, channels) = (w.view.axes(), x.view.axes()[1].0 / op.group);
            let slide = |axis: usize| Slide {
                outputs: domain[axis + 2],
                taps: own[axis + 2].0,
                extent: x.view.axes()[axis + 2].0,
                start: op.pads[axis] as isize,
                stride: 1,
                dilation: -(op.dilations[axis] as isize),
                divisor: op.strides[axis] as isize,
            };
            let grouped = [(op.group, channels as isize * own[0].1), own[1], (channels, own[0].1)];
            let slides: Vec<_> = (0..op.strides.len()).map(slide).collect();
            head.convolution(code, x, &w.along([&grouped, &own[2..]].concat()), &slides);
        }
        _ => return Err(Diagnostic::bug("a head has no form in C")),
    }
    Ok(())
}

impl Head<'_> {
    fn matmul(self, code: &mut Code, a: &Array, b: &Array) {
        let (domain, left, right) = (&self.formula.kernel.domain, a.view.axes(), b.view.axes());
        let (has_rows, has_columns) = (left.len() > 1, right.len() > 1);
        let batches = domain.len() - usize::from(has_rows) - usize::from(has_columns);
        let mut point = Point::origin(domain);
        (0..batches).for_each(|axis| point.indices[axis] = code.count(domain[axis]));
        let first = |array: &Array| {
            let axes = array.view.axes();
            (
                array.along(axes[..axes.len().saturating_sub(2)].to_vec()),
                Point::of(point.indices[..batches].to_vec()),
            )
        };
        let (depth, (columns, step)) =
            (left[left.len() - 1], if has_columns { right[right.len() - 1] } else { (1, 0) });
        let slide = Slide {
            outputs: columns,
            taps: 1,
            extent: columns,
            start: 0,
            stride: 1,
            dilation: 1,
            divisor: 1,
        };
        let matrices = Matrices {
            left: first(a),
            right: first(b),
            rows: if has_rows { left[left.len() - 2] } else { (1, 0) },
            channels: (depth.0, [depth.1, right[right.len().saturating_sub(2)].1]),
            slides: vec![(slide, [0, step])],
            row_axis: has_rows.then_some(batches),
            column_axes: batches + usize::from(has_rows)..domain.len(),
        };
        self.tiles(code, point, matrices);
    }

    /// The axes of `w` are the groups, a group's results, its channels, and the taps.
    fn convolution(self, code: &mut Code, x: &Array, w: &Array, slides: &[Slide]) {
        let (domain, own) = (&self.formula.kernel.domain, w.view.axes());
        let (rows, channels, mut point) = (own[1].0, own[2].0, Point::origin(domain));
        point.indices[0] = code.count(domain[0]);
        let group = code.count(own[0].0);
        let within = |size: usize, index: &str| {
            format!("({})", affine([(&*group, size as isize), (index, 1)], 0))
        };
        if rows >= BLOCK_ROWS {
            let plane = Point::of([point.indices[0].clone(), within(channels, ZERO)]);
            let steps = |(axis, slide): (usize, &Slide)| {
                (*slide, [own[axis + 3].1, x.view.axes()[axis + 2].1])
            };
            let matrices = Matrices {
                left: (w.along([own[0]]), Point::of([group.clone()])),
                right: (x.along(x.view.axes()[..2].to_vec()), plane),
                rows: own[1],
                channels: (channels, [own[2].1, x.view.axes()[1].1]),
                slides: slides.iter().enumerate().map(steps).collect(),
                row_axis: Some(1),
                column_axes: 2..domain.len(),
            };
            point.indices[1] = affine([(&*group, rows as isize)], 0);
            return self.tiles(code, point, matrices);
        }
        if let Some([left @ [_, _, ..], _]) = self.zeros {
            code.table("i16", "zeros", left);
        }
        let row = code.count(rows);
        point.indices[1] = within(rows, &row);
        (2..domain.len()).for_each(|axis| point.indices[axis] = code.count(domain[axis]));
        let sum = sum_type(self.dtype(), own[2..].iter().map(|axis| axis.0).product());
        code.line(format_args!("{sum} sum = 0;"));
        code.scope(|code| {
            let channel = code.count(channels);
            let (taps, mut read) = taps(code, slides, &point);
            read.indices[1] = within(channels, &channel);
            let tap = Point::of([group.clone(), row, channel].into_iter().chain(taps));
            let [x, w] = [(x, &read), (w, &tap)]
                .map(|(array, at)| cast(lane(array.dtype), sum, &array.load(at)));
            code.line(match self.zeros {
                None => format!("sum += {x} * {w};"),
                Some([[left], right]) => {
                    format!("sum += ({x} - ({sum}){}) * ({w} - ({sum}){left});", right[0])
                }
                Some([_, right]) => {
                    format!(
                        "sum += ({x} - ({sum}){}) * ({w} - ({sum})zeros[{}]);",
                        right[0], point.indices[1]
                    )
                }
            });
        });
        self.finish(code, &point, sum, "sum");
    }

    fn tiles(self, code: &mut Code, mut point: Point, matrices: Matrices) {
        let Matrices {
            left,
            right,
            rows: (rows, row_step),
            channels: (channels, steps),
            slides,
            ..
        } = matrices;
        let sum = sum_type(self.dtype(), 0);
        let [columns, taps] = [|slide: &Slide| slide.outputs, |slide: &Slide| slide.taps]
            .map(|extent| slides.iter().map(|(slide, _)| extent(slide)).product::<usize>());
        let (slides, [left_step, right_step]) = (merged(slides), steps);
        let fields = |(
            Slide { outputs, taps, extent, start, stride, dilation, divisor },
            steps,
        ): &(Slide, [isize; 2])| {
            format!(
                "{{{outputs}, {taps}, {extent}, {start}, {stride}, {dilation}, {divisor}, {}}}",
                listed(steps)
            )
        };
        code.table("struct slide", "slides", slides.iter().map(fields));
        let zeros = self.zeros.map_or("{NULL, NULL}, {0, 0}".into(), |[left, right]| {
            code.table("i16", "zeros", left.iter().chain(right));
            format!(
                "{{zeros, zeros + {}}}, {{{}}}",
                left.len(),
                listed([left, right].map(|own| u8::from(own.len() > 1)))
            )
        });
        code.line(format_args!(
            "static const struct product shape = {{{rows}, {columns}, {channels}, {taps}, {}, {row_step}, {left_step}, {right_step}, {zeros}}};",
            slides.len()
        ));
        code.open(format_args!("for (idx top = 0; top < {rows}; top += TILE)"));
        code.open(format_args!("for (idx first = 0; first < {columns}; first += COLUMNS({sum}))"));
        code.line(format_args!("{sum} sums[TILE][COLUMNS({sum})] = {{{{0}}}};"));
        code.line(format_args!(
            "sum_tile_{}_{}_{sum}(sums, &shape, slides, &{}, &{}, {}, top, first);",
            left.0.dtype,
            right.0.dtype,
            left.0.at(&left.1),
            right.0.at(&right.1),
            matrices.row_axis.map_or(ZERO, |axis| &point.indices[axis])
        ));
        let row = code.range("top", format_args!("least(top + TILE, {rows})"));
        let column = code.range("first", format_args!("least(first + COLUMNS({sum}), {columns})"));
        if let Some(axis) = matrices.row_axis {
            let first = &point.indices[axis];
            point.indices[axis] =
                if first == ZERO { row.clone() } else { format!("({first} + {row})") };
        }
        point.unravel(&point.runs(matrices.column_axes, &self.formula.arrays()), &column);
        self.finish(code, &point, sum, &format!("sums[{row} - top][{column} - first]"));
    }

    fn dtype(&self) -> DType {
        self.formula.kernel.steps[self.step].ty.dtype
    }

    fn finish(self, code: &mut Code, point: &Point, sum: DType, total: &str) {
        let biased = self
            .bias
            .as_ref()
            .map(|bias| format!("({total} + {})", cast(lane(bias.dtype), sum, &bias.load(point))));
        let value = cast(sum, lane(self.dtype()), biased.as_deref().unwrap_or(total));
        self.formula.epilogue(code, point, self.step, &value);
    }
}

/// The slides, with neighbours as one where they just walk the image in order.
fn merged(mut slides: Vec<(Slide, [isize; 2])>) -> Vec<(Slide, [isize; 2])> {
    let is_plain = |slide: &Slide| {
        (slide.taps, slide.start, slide.stride, slide.divisor, slide.outputs)
            == (1, 0, 1, 1, slide.extent)
    };
    slides.dedup_by(|(inner, inner_steps), (outer, outer_steps)| {
        let continues = is_plain(inner)
            && is_plain(outer)
            && outer_steps[1] == inner_steps[1] * inner.extent as isize;
        if continues {
            (outer.outputs, outer.extent, *outer_steps) =
                (outer.outputs * inner.outputs, outer.extent * inner.extent, *inner_steps);
        }
        continues
    });
    slides
}
