//! Fourier transforms. A long one goes by the stages of an [`fft`], and any other is a product with
//! a constant matrix.
//!
//! The last axis of a signal holds its **parts**: one real number, or the real and the imaginary
//! part of a complex one.

mod fft;
mod frames;
mod windows;

use std::f64::consts::TAU;

use tuck_ir::{DType, Extent, Limit, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use self::fft::{Fft, FftForm};
use self::frames::Framing;
pub(super) use self::windows::{cosine_window, hamming_window, mel_weight_matrix};
use crate::axes::resolve_axis;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing};
use crate::slices;

const REAL: usize = 0;
/// The most frames that may hold one sample, if they are to be cut out for an FFT.
const MOST_OVERLAPPING_FRAMES: usize = 256;

/// A constant whose element at each row-major position is `element` of that position.
fn table(cx: &mut NodeConversion, ty: Type, element: impl Fn(usize) -> f64) -> Checked<Value> {
    ty.check_size()?;
    cx.statics.spend(ty.elements() as u64)?;
    cx.constant(Tensor::from_fn(ty, |position| Scalar::Float(element(position))))
}

/// A static input that is one positive integer.
fn optional_count(cx: &mut NodeConversion, index: usize, name: &str) -> Checked<Option<usize>> {
    let Some(given) = cx.static_int(index, name)? else { return Ok(None) };
    match usize::try_from(given) {
        Ok(count) if (1..=Limit::ELEMENTS.most).contains(&count) => Ok(Some(count)),
        _ => Err(malformed(format!("`{name}` is {given}, which is out of range"))),
    }
}

fn count(cx: &mut NodeConversion, index: usize, name: &str) -> Checked<usize> {
    optional_count(cx, index, name)?.ok_or_else(|| missing(name))
}

fn part_count(signal: &Type) -> Checked<usize> {
    match *signal.shape {
        [.., _, parts @ (1 | 2)] if signal.dtype.is_float() => Ok(parts),
        _ => Err(malformed(format!(
            "{signal} is not a signal of floats, with a last axis of 1 or 2"
        ))),
    }
}

/// A complex number of size 1, by which a transform multiplies one point.
struct Twiddle {
    cos: f64,
    sin: f64,
}

impl Twiddle {
    /// The factor between a time and a frequency, in a forward transform of this length.
    fn forward(length: usize, time: usize, frequency: usize) -> Self {
        // Reducing the product first keeps the angle exact.
        let turns = time as u128 * frequency as u128 % length as u128;
        let (sin, cos) = (TAU * turns as f64 / length as f64).sin_cos();
        Self { cos, sin: -sin }
    }

    fn conjugate(self) -> Self {
        Self { sin: -self.sin, ..self }
    }

    /// What part `from` of a complex number adds to part `to` of its product with this one.
    fn weight(&self, from: usize, to: usize) -> f64 {
        if from == to {
            self.cos
        } else if from == REAL {
            self.sin
        } else {
            -self.sin
        }
    }
}

/// The matrix of a discrete Fourier transform. It has a row for each part of each input point, and
/// a column for each part of each output point.
struct DftMatrix {
    length: usize,
    is_inverse: bool,
    input_points: usize,
    input_parts: usize,
    output_points: usize,
    output_parts: usize,
}

impl DftMatrix {
    fn rows(&self) -> usize {
        self.input_points * self.input_parts
    }

    fn columns(&self) -> usize {
        self.output_points * self.output_parts
    }

    fn element(&self, position: usize) -> f64 {
        let row = position / self.columns();
        let column = position % self.columns();
        let input_point = row / self.input_parts;
        let mut twiddle = Twiddle::forward(self.length, input_point, column / self.output_parts);
        let mut scale = 1.0;
        if self.is_inverse {
            twiddle = twiddle.conjugate();
            // A real signal comes from half of a spectrum, which stands for its mirror image too.
            // The first point and the middle one are their own mirror images.
            let is_to_real = self.output_parts == 1;
            let has_mirror = is_to_real && !(2 * input_point).is_multiple_of(self.length);
            let copies = if has_mirror { 2.0 } else { 1.0 };
            scale = copies / self.length as f64;
        }
        scale * twiddle.weight(row % self.input_parts, column % self.output_parts)
    }
}

pub(super) fn dft(cx: &mut NodeConversion) -> Checked<Value> {
    cx.require_static_shapes()?;
    let x = cx.input(0)?;
    let ty = cx.ty(x);
    let input_parts = part_count(&ty)?;
    let is_inverse = cx.flag("inverse")?;
    let is_onesided = cx.flag("onesided")?;
    let default_axis = if cx.opset < 20 { 1 } else { -2 };
    let axis = resolve_axis(cx.static_int(2, "axis")?.unwrap_or(default_axis), ty.rank())?;
    let is_complex = input_parts == 2;
    if axis == ty.rank() - 1 || (is_onesided && is_inverse != is_complex) {
        return Err(malformed(
            "it needs an axis before the last, and `onesided` goes between real signals and \
             spectra",
        ));
    }

    let extent = ty.shape[axis];
    let is_from_half = is_onesided && is_inverse;
    let is_to_half = is_onesided && !is_inverse;
    let default_length = if is_from_half { 2 * extent.saturating_sub(1) } else { extent };
    let length = optional_count(cx, 1, "dft_length")?.unwrap_or(default_length);
    if length == 0 {
        return Err(malformed("its signal is empty"));
    }
    let form = match (is_inverse, is_onesided) {
        (true, _) => FftForm::Inverse,
        (false, true) => FftForm::OneSided,
        (false, false) => FftForm::Forward,
    };
    // The matrix of a short signal has no rows for the zeros that pad it, so it may be smaller.
    if !is_from_half
        && length <= 4 * extent
        && let Some(fft) = Fft::of(length, form)
    {
        return fft_along(cx, x, axis, length, &fft);
    }

    let half = length / 2 + 1;
    let matrix = DftMatrix {
        length,
        is_inverse,
        // A signal that is too short is padded with zeros, which need no rows.
        input_points: extent.min(if is_from_half { half } else { length }),
        input_parts,
        output_points: if is_to_half { half } else { length },
        output_parts: if is_from_half { 1 } else { 2 },
    };
    multiply_along(cx, x, axis, &matrix)
}

/// Adds zeros at the end of an axis.
fn pad_end(cx: &mut NodeConversion, x: Value, axis: usize, zeros: usize) -> Checked<Value> {
    if zeros == 0 {
        return Ok(x);
    }
    let rank = cx.ty(x).rank();
    let mut pads = vec![0; 2 * rank];
    pads[rank + axis] = zeros;
    cx.op_with("pad", x, "pads", pads)
}

/// Applies an FFT of this length to one axis of a signal. Each line along that axis is a frame.
fn fft_along(
    cx: &mut NodeConversion,
    x: Value,
    axis: usize,
    length: usize,
    fft: &Fft,
) -> Checked<Value> {
    let ty = cx.ty(x);
    let x = slices::slice(cx.builder, x, axis, 0..length.min(ty.shape[axis]))?;
    let x = pad_end(cx, x, axis, length.saturating_sub(ty.shape[axis]))?;

    let part_axis = ty.rank() - 1;
    let mut swap: Vec<usize> = (0..ty.rank()).collect();
    swap.swap(axis, part_axis - 1);
    let outer: Vec<usize> = swap[..part_axis - 1].iter().map(|&axis| ty.shape[axis]).collect();
    let frames = cx.transpose(x, &swap)?;
    let frames = cx.reshape(frames, &[1, outer.iter().product(), length, ty.shape[part_axis]])?;
    let frames = cx.transpose(frames, &[0, 3, 2, 1])?;
    let frames = cx.widen(frames)?;

    let stages = fft.stages(cx, ty.dtype.max(DType::F32), ty.shape[part_axis])?;
    let y = stages.apply(cx, frames)?;
    let y = cx.cast(y, ty.dtype)?;
    let bins = cx.ty(y).shape[2];
    let y = cx.reshape(y, &[&outer[..], &[bins, 2]].concat())?;
    cx.transpose(y, &swap)
}

/// Applies a transform's matrix to one axis of a signal.
fn multiply_along(
    cx: &mut NodeConversion,
    x: Value,
    axis: usize,
    dft: &DftMatrix,
) -> Checked<Value> {
    let ty = cx.ty(x);
    let wide = ty.dtype.max(DType::F32);
    let matrix_type = Type::new(wide, [dft.rows(), dft.columns()]);
    let matrix = table(cx, matrix_type, |position| dft.element(position))?;

    // The axis is moved next to that of the parts, so that the two flatten into a row.
    let point_axis = ty.rank() - 2;
    let mut swap: Vec<usize> = (0..ty.rank()).collect();
    swap.swap(axis, point_axis);
    let outer: Vec<usize> = swap[..point_axis].iter().map(|&axis| ty.shape[axis]).collect();
    let rows = slices::slice(cx.builder, x, axis, 0..dft.input_points)?;
    let rows = cx.transpose(rows, &swap)?;
    let rows = cx.reshape(rows, &[&outer[..], &[dft.rows()]].concat())?;
    let rows = cx.cast(rows, wide)?;

    let y = cx.op("matmul", &[rows, matrix])?;
    let y = cx.cast(y, ty.dtype)?;
    let y = cx.reshape(y, &[&outer[..], &[dft.output_points, dft.output_parts]].concat())?;
    cx.transpose(y, &swap)
}

pub(super) fn stft(cx: &mut NodeConversion) -> Checked<Value> {
    let mut x = cx.input(0)?;
    // PyTorch exports a real signal without the last axis that the specification asks for.
    if let [batch, samples] = &cx.ty(x).extents()[..] {
        x = cx.reshape_to(x, &[batch.clone(), samples.clone(), 1_usize.into()])?;
    }
    let ty = cx.ty(x);
    let parts = part_count(&ty)?;
    let is_onesided = cx.int("onesided")? != Some(0);
    if ty.rank() != 3 || (is_onesided && parts == 2) {
        return Err(malformed(
            "it needs a signal of two or three axes, which is real if it is `onesided`",
        ));
    }
    let frame_step = count(cx, 1, "frame_step")?;
    let window_length = cx.peek_type(2).map(|window| window.elements());
    let length = match optional_count(cx, 3, "frame_length")?.or(window_length) {
        Some(length) => length,
        None => slices::static_extent(&ty, 1, "the length of a frame")?,
    };
    let window = cx.shaped_input(2, &[length])?;
    let window = window.map(|window| cx.widen(window)).transpose()?;

    let form = if is_onesided { FftForm::OneSided } else { FftForm::Forward };
    // A signal that may be shorter than a frame is left to the convolution, which refuses it.
    if Extent::from(length).is_at_most(&ty.extent(1))
        && length.div_ceil(frame_step) <= MOST_OVERLAPPING_FRAMES
        && let Some(fft) = Fft::of(length, form)
    {
        let stages = fft.stages(cx, ty.dtype.max(DType::F32), parts)?;
        return Framing { length, step: frame_step, window }.transform(cx, x, &stages);
    }

    // Each part of each bin is a filter of one strided convolution, whose channels are the signal's
    // parts. So the overlapping frames are never written out.
    let bins = if is_onesided { length / 2 + 1 } else { length };
    let wide = ty.dtype.max(DType::F32);
    let mut filters = table(cx, Type::new(wide, [2 * bins, parts, length]), |position| {
        let filter = position / (parts * length);
        let channel = position / length % parts;
        let tap = position % length;
        Twiddle::forward(length, tap, filter / 2).weight(channel, filter % 2)
    })?;
    if let Some(window) = window {
        filters = cx.op("mul", &[filters, window])?;
    }

    let signal = cx.transpose(x, &[0, 2, 1])?;
    let attributes = [("strides", vec![frame_step].into()), ("wide", (wide != ty.dtype).into())];
    let y = cx.builder.call("conv", &[signal, filters], attributes)?;
    let y = cx.cast(y, ty.dtype)?;
    let y = cx.transpose(y, &[0, 2, 1])?;
    let frames = cx.ty(y).extent(1);
    cx.reshape_to(y, &[ty.extent(0), frames, bins.into(), 2_usize.into()])
}
