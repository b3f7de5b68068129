//! The frames of a short-time Fourier transform, cut out for an FFT.
//!
//! A stage of an FFT holds its operand and its result, each as large as the spectra that they lead
//! to. So a long signal goes in **spans** of frames, and only the result is ever whole.

use tuck_ir::Value;
use tuck_ops::Checked;

use super::fft::Stages;
use super::pad_end;
use crate::conversion::NodeConversion;
use crate::slices;

/// Each span adds steps to the graph, and more than these would save little.
const MOST_SPANS: usize = 16;
/// A span is a multiple of this many frames, which fill the widest vectors a few times.
const SPAN_GRAIN: usize = 48;

pub(super) struct Framing {
    pub(super) length: usize,
    /// How many samples apart the frames start.
    pub(super) step: usize,
    /// What each frame is multiplied by, in the type of the stages.
    pub(super) window: Option<Value>,
}

impl Framing {
    /// The spectrum of each frame of a signal `[batch, samples, parts]`, which has at least one.
    pub(super) fn transform(
        &self,
        cx: &mut NodeConversion,
        x: Value,
        stages: &Stages,
    ) -> Checked<Value> {
        let ty = cx.ty(x);
        let frames = (ty.shape[1] - self.length) / self.step + 1;
        let span = frames.div_ceil(MOST_SPANS).next_multiple_of(SPAN_GRAIN);
        // A span of a bounded signal might have no frame, which no convolution takes.
        if frames <= span || ty.bounded(1).is_some() {
            return self.transform_span(cx, x, stages);
        }

        let mut spectra = Vec::new();
        for first in (0..frames).step_by(span) {
            let last = frames.min(first + span) - 1;
            let samples = first * self.step..last * self.step + self.length;
            let part = slices::slice(cx.builder, x, 1, samples)?;
            spectra.push(self.transform_span(cx, part, stages)?);
        }
        cx.concat(&spectra, 1)
    }

    fn transform_span(&self, cx: &mut NodeConversion, x: Value, stages: &Stages) -> Checked<Value> {
        let frames = cut_frames(cx, x, self.length, self.step)?;
        let mut frames = cx.widen(frames)?;
        if let Some(window) = self.window {
            let column = cx.reshape(window, &[self.length, 1])?;
            frames = cx.op("mul", &[frames, column])?;
        }
        let spectra = stages.apply(cx, frames)?;
        cx.cast(spectra, cx.ty(x).dtype)
    }
}

/// The frames of a signal `[batch, samples, parts]`, with the axes `[batch, parts, length, frames]`.
///
/// Cut into blocks of one step, the signal has the first block of every frame. From one step on it
/// has the second of each, and so on. So a few slices give all the frames, however many they are.
fn cut_frames(cx: &mut NodeConversion, x: Value, length: usize, step: usize) -> Checked<Value> {
    let ty = cx.ty(x);
    // Any longer step gives just the first frame too.
    let step = step.min(ty.shape[1]);
    let later_frames = (&ty.extent(1) - &length.into()).floor_div(step as i64);
    let frames = &later_frames + &1_usize.into();
    let samples = &frames * &step.into();
    let padded = pad_end(cx, x, 1, length.next_multiple_of(step) - length)?;

    let mut blocks = Vec::new();
    for start in (0..length).step_by(step) {
        let end = &samples + &start.into();
        let range = [
            ("starts", vec![start].into()),
            ("ends", vec![end].into()),
            ("axes", vec![1_usize].into()),
        ];
        let block = cx.builder.call("slice", &[padded], range)?;
        let block =
            cx.reshape_to(block, &[ty.extent(0), frames.clone(), step.into(), ty.extent(2)])?;
        let block = slices::slice(cx.builder, block, 2, 0..step.min(length - start))?;
        blocks.push(cx.transpose(block, &[0, 3, 2, 1])?);
    }
    cx.concat(&blocks, 2)
}
