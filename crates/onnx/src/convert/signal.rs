//! Fourier transforms as products with a constant matrix, and the windows and filters that go with
//! them.

use std::f64::consts::TAU;

use tuck_ir::{DType, Limit, Scalar, Type, Value};
use tuck_ops::Checked;

use crate::call::Call;
use crate::{malformed, steps, stored};

/// A constant whose element at each row-major position is `element` of it.
fn table(call: &mut Call, ty: Type, element: impl Fn(usize) -> f64) -> Checked<Value> {
    let ty = stored::sized(ty)?;
    call.known.spend(ty.elements() as u64)?;
    call.constant(tuck_ir::Tensor::from_fn(ty, |position| Scalar::Float(element(position))))
}

/// An input that is one positive integer.
fn count(call: &mut Call, index: usize, name: &str) -> Checked<Option<usize>> {
    let fits = |count: &usize| (1..=Limit::ELEMENTS.most).contains(count);
    let positive = |count: i64| {
        usize::try_from(count)
            .ok()
            .filter(fits)
            .ok_or_else(|| malformed(format!("`{name}` is {count}")))
    };
    call.int_at(index, name)?.map(positive).transpose()
}

fn required_count(call: &mut Call, index: usize, name: &str) -> Checked<usize> {
    count(call, index, name)?.ok_or_else(|| malformed(format!("it has no `{name}`")))
}

fn output_dtype(call: &mut Call) -> Checked<DType> {
    call.int("output_datatype")?.map_or(Ok(DType::F32), stored::dtype)
}

/// What part `from` of a complex number adds to part `to` of its product with a root of unity. Part
/// 0 is the real one.
fn rotation(length: usize, [a, b]: [usize; 2], is_inverse: bool, from: usize, to: usize) -> f64 {
    // Reducing the product first keeps the angle exact.
    let (sin, cos) =
        (TAU * (a as u128 * b as u128 % length as u128) as f64 / length as f64).sin_cos();
    match (from == to, is_inverse == (from == 0)) {
        (true, _) => cos,
        (false, true) => sin,
        (false, false) => -sin,
    }
}

/// The extent of the last axis, which holds a real number or the two parts of a complex one.
fn parts(signal: &Type) -> Checked<usize> {
    match *signal.shape {
        [.., _, parts @ (1 | 2)] if signal.dtype.is_float() => Ok(parts),
        _ => Err(malformed(format!(
            "{signal} is not a signal of floats, with a last axis of 1 or 2"
        ))),
    }
}

pub(super) fn dft(call: &mut Call) -> Checked<Value> {
    let x = call.input(0)?;
    let ty = call.ty(x);
    let (from, last) = (parts(&ty)?, ty.rank() - 1);
    let (is_inverse, is_half) = (call.flag("inverse")?, call.flag("onesided")?);
    let axis = call.int_at(2, "axis")?.unwrap_or(if call.source.opset < 20 { 1 } else { -2 });
    let axis = super::axis(axis, ty.rank())?;
    if axis == last || is_half && is_inverse != (from == 2) {
        return Err(malformed(
            "it needs an axis before the last, and `onesided` goes between real signals and spectra",
        ));
    }
    let (extent, is_to_real) = (ty.shape[axis], is_half && is_inverse);
    let length = count(call, 1, "dft_length")?.unwrap_or(if is_to_real {
        2 * extent.saturating_sub(1)
    } else {
        extent
    });
    if length == 0 {
        return Err(malformed("its signal is empty"));
    }
    let half = length / 2 + 1;
    let (taken, given) = match (is_half, is_inverse) {
        (true, true) => (extent.min(half), length),
        (true, false) => (extent.min(length), half),
        (false, _) => (extent.min(length), length),
    };
    let (to, wide) = (if is_to_real { 1 } else { 2 }, ty.dtype.max(DType::F32));
    let matrix = table(call, Type::new(wide, [taken * from, given * to]), |position| {
        let (row, column) = (position / (given * to), position % (given * to));
        // Half of a spectrum stands for its mirror image too.
        let copies =
            if is_to_real && !(2 * (row / from)).is_multiple_of(length) { 2.0 } else { 1.0 };
        let scale = if is_inverse { copies / length as f64 } else { 1.0 };
        scale * rotation(length, [row / from, column / to], is_inverse, row % from, column % to)
    })?;
    let mut swap: Vec<_> = (0..=last).collect();
    swap.swap(axis, last - 1);
    let outer: Vec<_> = swap[..last - 1].iter().map(|&axis| ty.shape[axis]).collect();
    let rows = steps::part(call.builder, x, axis, 0..taken)?;
    let rows = call.op_with("transpose", rows, "perm", swap.clone())?;
    let rows = call.reshape(rows, &[&outer[..], &[taken * from]].concat())?;
    let rows = call.cast(rows, wide)?;
    let y = call.op("matmul", &[rows, matrix])?;
    let y = call.cast(y, ty.dtype)?;
    let y = call.reshape(y, &[&outer[..], &[given, to]].concat())?;
    call.op_with("transpose", y, "perm", swap)
}

/// It is a strided convolution, so the overlapping frames are never written out.
pub(super) fn stft(call: &mut Call) -> Checked<Value> {
    let mut x = call.input(0)?;
    // PyTorch exports a real signal without the last axis that the specification asks for.
    if let [batch, samples] = *call.ty(x).shape {
        x = call.reshape(x, &[batch, samples, 1])?;
    }
    let ty = call.ty(x);
    let (from, is_half) = (parts(&ty)?, call.int("onesided")? != Some(0));
    if ty.rank() != 3 || is_half && from == 2 {
        return Err(malformed(
            "it needs a signal of two or three axes, which is real if it is `onesided`",
        ));
    }
    let step = required_count(call, 1, "frame_step")?;
    let of_window = call.peek(2).map(|window| call.ty(window).elements());
    let length = count(call, 3, "frame_length")?.or(of_window).unwrap_or(ty.shape[1]);
    let bins = if is_half { length / 2 + 1 } else { length };
    let wide = ty.dtype.max(DType::F32);
    let mut filters = table(call, Type::new(wide, [2 * bins, from, length]), |position| {
        let (filter, tap) = (position / (from * length), position % length);
        rotation(length, [filter / 2, tap], false, position / length % from, filter % 2)
    })?;
    if let Some(window) = call.shaped(2, &[length])? {
        let window = call.widened(window)?;
        filters = call.op("mul", &[filters, window])?;
    }
    let signal = call.op_with("transpose", x, "perm", vec![0, 2, 1])?;
    let attributes = [("strides", vec![step].into()), ("wide", (wide != ty.dtype).into())];
    let y = call.builder.call("conv", &[signal, filters], attributes)?;
    let y = call.cast(y, ty.dtype)?;
    let y = call.op_with("transpose", y, "perm", vec![0, 2, 1])?;
    call.reshape(y, &[ty.shape[0], call.ty(y).shape[1], bins, 2])
}

/// A sum of cosines, with a coefficient for each multiple of the window's frequency.
pub(super) fn window(call: &mut Call, coefficients: &[f64]) -> Checked<Value> {
    let (size, dtype) = (required_count(call, 0, "size")?, output_dtype(call)?);
    let period = (size - usize::from(call.int("periodic")? == Some(0))) as f64;
    table(call, Type::new(dtype, [size]), |position| {
        let term = |(multiple, weight): (usize, &f64)| {
            weight * (TAU * (multiple * position) as f64 / period).cos()
        };
        coefficients.iter().enumerate().map(term).sum()
    })
}

pub(super) fn hamming_window(call: &mut Call) -> Checked<Value> {
    let (alpha, beta) =
        if call.source.opset < 29 { (25.0 / 46.0, 21.0 / 46.0) } else { (0.54, 0.46) };
    let alpha = call.number("alpha")?.map_or(alpha, Scalar::as_f64);
    let beta = call.number("beta")?.map_or(beta, Scalar::as_f64);
    window(call, &[alpha, -beta])
}

/// Triangles whose corners are evenly spaced on the mel scale, and then rounded down to whole bins.
pub(super) fn mel_weight_matrix(call: &mut Call) -> Checked<Value> {
    let (bands, length) =
        (required_count(call, 0, "num_mel_bins")?, required_count(call, 1, "dft_length")?);
    let (rate, dtype) = (required_count(call, 2, "sample_rate")? as f64, output_dtype(call)?);
    let mut log_edge = |index: usize, name: &str| match call.values(index, name)?[..] {
        [hertz] if (0.0..=rate / 2.0).contains(&hertz.as_f64()) => {
            Ok((hertz.as_f64() / 700.0).ln_1p())
        }
        _ => Err(malformed(format!(
            "`{name}` is not one frequency from 0 to half of the sample rate"
        ))),
    };
    let (low, high) = (log_edge(3, "lower_edge_hertz")?, log_edge(4, "upper_edge_hertz")?);
    let corner = |index: usize| {
        let hertz = 700.0 * (low + index as f64 * (high - low) / (bands + 2) as f64).exp_m1();
        ((length + 1) as f64 * hertz / rate).floor()
    };
    table(call, Type::new(dtype, [length / 2 + 1, bands]), |position| {
        let (bin, [left, peak, right]) =
            ((position / bands) as f64, [0, 1, 2].map(|i| corner(position % bands + i)));
        match bin {
            _ if bin == peak => 1.0,
            _ if bin <= left || bin >= right => 0.0,
            _ if bin < peak => (bin - left) / (peak - left),
            _ => (right - bin) / (right - peak),
        }
    })
}
