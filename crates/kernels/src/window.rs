//! The geometry of a window that slides over the spatial axes of an image.

use std::ops::Range;

use tuck_ir::{DType, Scalar};

use crate::Place;
use crate::grid::{Block, Walk};
use crate::patch::Patch;
use crate::place::{Axis, Pointer};
use crate::simd::Routines;

/// A window along one axis: tap `t` of output `o` reads index `start + o * stride + t * dilation`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slide {
    /// The image's axis.
    pub(crate) input: Axis,
    pub(crate) outputs: usize,
    pub(crate) taps: usize,
    pub(crate) start: isize,
    pub(crate) stride: isize,
    pub(crate) dilation: isize,
}

impl Slide {
    /// The slides of a convolution or a pool from `image` to `result`.
    pub(crate) fn all(
        image: &Place,
        result: &Place,
        taps: &[usize],
        [strides, dilations, pads]: [&[usize]; 3],
    ) -> Vec<Self> {
        let slide = |axis: usize| Self {
            input: image.view.axes()[axis + 2],
            outputs: result.view.axes()[axis + 2].0,
            taps: taps[axis],
            start: -(pads[axis] as isize),
            stride: strides[axis] as isize,
            dilation: dilations[axis] as isize,
        };
        (0..taps.len()).map(slide).collect()
    }

    /// Whether each output reads just the same index of the image.
    pub(crate) fn is_pointwise(&self) -> bool {
        (self.taps, self.start, self.stride, self.outputs) == (1, 0, 1, self.input.0)
    }

    #[inline(always)]
    fn index(&self, output: usize, tap: usize) -> isize {
        self.start + output as isize * self.stride + tap as isize * self.dilation
    }

    /// The indices of the image from the first to the last that these outputs read.
    pub(crate) fn reach(&self, outputs: Range<usize>) -> Range<usize> {
        let span = self.taps.saturating_sub(1) as isize * self.dilation;
        let within = |index: isize| index.clamp(0, self.input.0 as isize) as usize;
        within(self.index(outputs.start, 0) + span.min(0))
            ..within(self.index(outputs.end - 1, 0) + span.max(0) + 1)
    }

    /// The outputs for which a tap lies inside the image.
    fn inside(&self, tap: usize) -> Range<usize> {
        let reaching = |index: isize| {
            ((index - self.index(0, tap)).max(0) as usize).div_ceil(self.stride as usize)
        };
        reaching(0)..reaching(self.input.0 as isize)
    }
}

/// Outputs that are adjacent along the last axis.
pub(crate) struct Segment {
    /// Their row-major position on the other axes.
    pub(crate) row: usize,
    /// Their indices on the last axis.
    pub(crate) outputs: Range<usize>,
    /// How many of the outputs that were asked for come before them.
    pub(crate) at: usize,
}

/// A window over any number of axes. Its taps form *lines* along the last one.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    outer: Box<[Slide]>,
    last: Slide,
    lines: usize,
    /// For each tap of a line, the outputs for which it lies inside the image.
    inside: Box<[Range<usize>]>,
}

impl Window {
    pub(crate) fn new(slides: &[Slide]) -> Self {
        let (outer, last) = (&slides[..slides.len() - 1], slides[slides.len() - 1]);
        let inside = (0..last.taps).map(|tap| last.inside(tap)).collect();
        Self {
            outer: outer.into(),
            last,
            lines: outer.iter().fold(1, |lines, slide| slide.taps.saturating_mul(lines)),
            inside,
        }
    }

    #[inline(always)]
    pub(crate) fn lines(&self) -> usize {
        self.lines
    }

    /// The taps of a line.
    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        self.inside.len()
    }

    pub(crate) fn taps(&self) -> usize {
        self.lines.saturating_mul(self.width())
    }

    /// How far apart the elements are that one tap reads for adjacent outputs.
    #[inline(always)]
    pub(crate) fn step(&self) -> isize {
        self.last.stride * self.last.input.1
    }

    /// The outputs at these row-major positions, row by row.
    #[inline(always)]
    pub(crate) fn segments(
        &self,
        positions: Range<usize>,
    ) -> impl Iterator<Item = Segment> + use<> {
        let width = self.last.outputs;
        (positions.start / width..positions.end.div_ceil(width)).map(move |row| {
            let (start, end) =
                (positions.start.max(row * width), positions.end.min((row + 1) * width));
            Segment {
                row,
                outputs: start - row * width..end - row * width,
                at: start - positions.start,
            }
        })
    }

    /// Where the row of the image starts that a line reads for a row of outputs, unless it is
    /// padding.
    #[inline(always)]
    pub(crate) fn line_offset(&self, mut row: usize, mut line: usize) -> Option<isize> {
        let along = |slide: &Slide, output: usize, tap: usize| {
            let index = slide.index(output, tap);
            (0..slide.input.0 as isize).contains(&index).then(|| index * slide.input.1)
        };
        let Some((first, rest)) = self.outer.split_first() else { return Some(0) };
        let mut offset = 0;
        for slide in rest.iter().rev() {
            offset += along(slide, row % slide.outputs, line % slide.taps)?;
            (row, line) = (row / slide.outputs, line / slide.taps);
        }
        Some(offset + along(first, row, line)?)
    }

    /// Where in that row a tap reads for an output. It means something only inside the image.
    #[inline(always)]
    pub(crate) fn tap_offset(&self, output: usize, tap: usize) -> isize {
        self.last.index(output, tap).wrapping_mul(self.last.input.1)
    }

    /// Those of `outputs` for which a tap lies inside the image, counted from their start.
    #[inline(always)]
    pub(crate) fn inside(&self, tap: usize, outputs: &Range<usize>) -> Range<usize> {
        let within = |output: usize| output.min(outputs.end).saturating_sub(outputs.start);
        within(self.inside[tap].start)..within(self.inside[tap].end)
    }

    /// The offsets of the elements in one output's window.
    pub(crate) fn offsets(&self, row: usize, output: usize) -> impl Iterator<Item = isize> {
        let taps = (0..self.width()).filter(move |&tap| self.inside[tap].contains(&output));
        let lines = (0..self.lines).filter_map(move |line| self.line_offset(row, line));
        lines.flat_map(move |line| taps.clone().map(move |tap| line + self.tap_offset(output, tap)))
    }
}

/// The planes of an image, one for each channel of each batch, and a window over them.
pub(crate) struct Image {
    origin: Pointer,
    planes: Walk,
    channel_stride: isize,
    pub(crate) window: Window,
}

impl Image {
    pub(crate) fn new(image: &Place, slides: &[Slide]) -> Self {
        let planes = &image.view.axes()[..2];
        let window = Window::new(slides);
        Self {
            origin: image.origin(),
            planes: Walk::new(planes.iter().copied()),
            channel_stride: planes[1].1,
            window,
        }
    }

    pub(crate) fn dtype(&self) -> DType {
        self.origin.dtype
    }

    /// A column of the first elements of some planes of one batch.
    pub(crate) fn starts(&self, planes: Range<usize>) -> Patch {
        Patch::new(
            self.origin.offset(self.planes.offset(planes.start)),
            (planes.len(), self.channel_stride),
            (1, 0),
        )
    }

    /// Copies a block of the unfolded image, which has a row for each tap of each plane and a
    /// column for each output. The padding is `zero`.
    pub(crate) unsafe fn unfold(
        &self,
        block: &Block,
        zero: i16,
        panel: &Patch,
        routines: &Routines,
    ) {
        let (window, taps) = (&self.window, self.window.taps());
        let word = Pointer::word(Scalar::Int(zero.into()), panel.dtype());
        let zero = Patch::uniform(Pointer::to_word(&word, panel.dtype()));
        for first in 0..taps.min(block.rows.len()) {
            // This row and every `taps`th after it are one tap of successive planes.
            let (plane, tap) =
                ((block.rows.start + first) / taps, (block.rows.start + first) % taps);
            let (line, tap) = (tap / window.width(), tap % window.width());
            let starts = self.starts(plane..plane + (block.rows.len() - first).div_ceil(taps));
            let rows = Patch {
                origin: panel.at(first, 0),
                row_stride: panel.row_stride * taps as isize,
                ..*panel
            };
            let part = |cols: Range<usize>| rows.part(0..starts.rows, cols);
            let mut filled = 0;
            for Segment { row, outputs, at } in window.segments(block.cols.clone()) {
                let inside = window.inside(tap, &outputs);
                let Some(offset) = window.line_offset(row, line).filter(|_| !inside.is_empty())
                else {
                    continue;
                };
                if filled < at + inside.start {
                    routines.copy(&zero, &part(filled..at + inside.start));
                }
                let origin = starts
                    .origin
                    .offset(offset + window.tap_offset(outputs.start + inside.start, tap));
                routines.copy(
                    &Patch { origin, col_stride: window.step(), ..starts },
                    &part(at + inside.start..at + inside.end),
                );
                filled = at + inside.end;
            }
            if filled < panel.cols {
                routines.copy(&zero, &part(filled..panel.cols));
            }
        }
    }
}
