//! A window that slides over the spatial axes of an image.

use tuck_ir::{DType, View};

use crate::array::Point;
use crate::code::{Code, affine};
use crate::scalar::{lane, wide};

/// The most terms that are summed one after another in `f32`.
const MAX_NARROW_TERMS: usize = 1024;

/// One axis: tap `t` of output `o` reads index `(start + o * stride + t * dilation) / divisor`, if
/// that is whole.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub(super) outputs: usize,
    pub(super) taps: usize,
    /// That of the image.
    pub(super) extent: usize,
    pub(super) start: isize,
    pub(super) stride: isize,
    pub(super) dilation: isize,
    pub(super) divisor: isize,
}

impl Slide {
    /// The slides of a convolution or a pool.
    pub(super) fn all(
        image: &View,
        result: &[usize],
        taps: &[usize],
        [strides, dilations, pads]: [&[usize]; 3],
    ) -> Vec<Self> {
        let slide = |axis: usize| Self {
            outputs: result[axis + 2],
            taps: taps[axis],
            extent: image.axes()[axis + 2].0,
            start: -(pads[axis] as isize),
            stride: strides[axis] as isize,
            dilation: dilations[axis] as isize,
            divisor: 1,
        };
        (0..taps.len()).map(slide).collect()
    }

    /// Opens a loop over the taps of an output that lie in the image. It gives the tap, and the
    /// index that it reads.
    fn open(&self, code: &mut Code, output: &str) -> (String, String) {
        let tap = code.count(self.taps);
        let sum = affine([(output, self.stride), (&tap, self.dilation)], self.start);
        let reaches =
            [self.stride * (self.outputs as isize - 1), self.dilation * (self.taps as isize - 1)];
        let (least, most) = reaches
            .iter()
            .fold((self.start, self.start), |(low, high), &by| (low + by.min(0), high + by.max(0)));
        let end = self.extent as isize * self.divisor;
        let tests = [
            (least < 0, format!("{sum} >= 0")),
            (most >= end, format!("{sum} < {end}")),
            (self.divisor > 1, format!("({sum}) % {} == 0", self.divisor)),
        ];
        let tests: Vec<_> =
            tests.into_iter().filter_map(|(can_fail, test)| can_fail.then_some(test)).collect();
        if !tests.is_empty() {
            code.open(format_args!("if ({})", tests.join(" && ")));
        }
        (
            tap,
            if self.divisor > 1 {
                format!("(({sum}) / {})", self.divisor)
            } else {
                format!("({sum})")
            },
        )
    }
}

/// Opens a loop along each axis of a result.
pub(super) fn outputs(code: &mut Code, shape: &[usize]) -> Point {
    Point::of(shape.iter().map(|&extent| code.count(extent)))
}

/// Opens loops over the window of an output. It gives the taps, and the point of the output's
/// channel that they read.
pub(super) fn taps(code: &mut Code, slides: &[Slide], output: &Point) -> (Vec<String>, Point) {
    let opened =
        slides.iter().zip(&output.indices[2..]).map(|(slide, index)| slide.open(code, index));
    let (taps, indices): (_, Vec<_>) = opened.unzip();
    (taps, Point::of(output.indices[..2].iter().cloned().chain(indices)))
}

/// The type in which this many elements are summed one after another. An unsigned one wraps.
pub(super) fn sum_type(dtype: DType, terms: usize) -> DType {
    match dtype {
        _ if dtype.is_float() && terms > MAX_NARROW_TERMS => wide(dtype),
        _ if dtype.is_float() => lane(dtype),
        DType::I64 | DType::U64 => DType::U64,
        _ => DType::U32,
    }
}
