//! The windows and the filters that go with Fourier transforms.

use std::f64::consts::TAU;

use tuck_ir::{DType, Scalar, Type, Value};
use tuck_ops::Checked;

use super::{count, table};
use crate::conversion::NodeConversion;
use crate::errors::malformed;

fn output_dtype(cx: &mut NodeConversion) -> Checked<DType> {
    Ok(cx.dtype("output_datatype")?.unwrap_or(DType::F32))
}

/// A sum of cosines, with a coefficient for each multiple of the window's frequency.
pub(crate) fn cosine_window(cx: &mut NodeConversion, coefficients: &[f64]) -> Checked<Value> {
    let size = count(cx, 0, "size")?;
    let dtype = output_dtype(cx)?;
    let is_symmetric = cx.int("periodic")? == Some(0);
    let period = (size - usize::from(is_symmetric)) as f64;
    table(cx, Type::new(dtype, [size]), |position| {
        let term = |(multiple, coefficient): (usize, &f64)| {
            coefficient * (TAU * (multiple * position) as f64 / period).cos()
        };
        coefficients.iter().enumerate().map(term).sum()
    })
}

pub(crate) fn hamming_window(cx: &mut NodeConversion) -> Checked<Value> {
    let [alpha, beta] = if cx.opset < 29 { [25.0 / 46.0, 21.0 / 46.0] } else { [0.54, 0.46] };
    let alpha = cx.number("alpha")?.map_or(alpha, Scalar::as_f64);
    let beta = cx.number("beta")?.map_or(beta, Scalar::as_f64);
    cosine_window(cx, &[alpha, -beta])
}

/// The frequency in hertz at which the mel scale turns from linear to logarithmic.
const MEL_BREAK: f64 = 700.0;

/// Triangles whose corners are evenly spaced on the mel scale, and then rounded down to whole bins.
pub(crate) fn mel_weight_matrix(cx: &mut NodeConversion) -> Checked<Value> {
    let bands = count(cx, 0, "num_mel_bins")?;
    let length = count(cx, 1, "dft_length")?;
    let sample_rate = count(cx, 2, "sample_rate")? as f64;
    let dtype = output_dtype(cx)?;
    let low = mel_edge(cx, 3, "lower_edge_hertz", sample_rate)?;
    let high = mel_edge(cx, 4, "upper_edge_hertz", sample_rate)?;
    let corner = |index: usize| {
        let mel = low + index as f64 * (high - low) / (bands + 2) as f64;
        let hertz = MEL_BREAK * mel.exp_m1();
        ((length + 1) as f64 * hertz / sample_rate).floor()
    };
    table(cx, Type::new(dtype, [length / 2 + 1, bands]), |position| {
        let bin = (position / bands) as f64;
        let band = position % bands;
        triangle(bin, corner(band), corner(band + 1), corner(band + 2))
    })
}

/// A static frequency on the mel scale, without that scale's constant factor.
fn mel_edge(cx: &mut NodeConversion, index: usize, name: &str, sample_rate: f64) -> Checked<f64> {
    match cx.static_input(index, name)?[..] {
        [hertz] if (0.0..=sample_rate / 2.0).contains(&hertz.as_f64()) => {
            Ok((hertz.as_f64() / MEL_BREAK).ln_1p())
        }
        _ => Err(malformed(format!(
            "`{name}` is not one frequency from 0 to half of the sample rate"
        ))),
    }
}

/// The height at `x` of a triangle whose peak is 1.
fn triangle(x: f64, left: f64, peak: f64, right: f64) -> f64 {
    if x == peak {
        1.0
    } else if x <= left || x >= right {
        0.0
    } else if x < peak {
        (x - left) / (peak - left)
    } else {
        (right - x) / (right - peak)
    }
}
