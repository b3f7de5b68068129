//! Transforms that are long enough to go by an FFT, against the sums that define them.

use std::f64::consts::TAU;

use tuck_ir::listed;

use super::{Case, node};

/// Numbers that all differ, and that print exactly.
fn samples(count: usize) -> Vec<f64> {
    (0..count).map(|at| (at * at % 1009) as f64 / 512.0 - 1.0).collect()
}

/// The real and the imaginary part of each bin. `sign` is that of the exponent.
fn spectrum(signal: &[f64], parts: usize, bins: usize, sign: f64) -> Vec<f64> {
    let length = (signal.len() / parts) as f64;
    let mut spectrum = vec![0.0; 2 * bins];
    for (bin, sum) in spectrum.chunks_mut(2).enumerate() {
        for (time, point) in signal.chunks(parts).enumerate() {
            let (sin, cos) = (sign * TAU * (bin * time) as f64 / length).sin_cos();
            let imaginary = point.get(1).unwrap_or(&0.0);
            sum[0] += point[0] * cos - imaginary * sin;
            sum[1] += point[0] * sin + imaginary * cos;
        }
    }
    spectrum
}

#[track_caller]
fn is_an_fft_that_gives(case: &Case, expected: &[f64]) {
    let convolutions = case.nodes().iter().filter(|node| node.ends_with("conv")).count();
    assert!(convolutions > 1, "{:?}", case.nodes());

    let output = &case.outputs()[0];
    assert_eq!(output.ty().elements(), expected.len());
    for (position, (got, want)) in output.iter().zip(expected).enumerate() {
        assert!((got.as_f64() - want).abs() < 1e-9, "at {position}: got {got:?}, not {want}");
    }
}

#[test]
fn a_spectrogram_has_the_spectrum_of_each_windowed_frame() {
    // The lengths have three stages, an odd first radix, and a large prime one, with frames for two spans.
    let cases = [(400, 160, 1, 3), (75, 100, 1, 3), (74, 9, 1, 50), (143, 50, 2, 1)];
    for (length, step, parts, frames) in cases {
        let count = length + (frames - 1) * step + 3;
        let signal = samples(count * parts);
        let window = samples(length);
        let is_onesided = parts == 1;
        let bins = if is_onesided { length / 2 + 1 } else { length };

        let mut expected = Vec::new();
        for frame in signal.windows(length * parts).step_by(step * parts) {
            let windowed = frame.iter().enumerate().map(|(at, x)| x * window[at / parts]);
            expected.extend(spectrum(&windowed.collect::<Vec<_>>(), parts, bins, -1.0));
        }
        let case = node(&format!(
            "STFT(f64[1, {count}, {parts}] {{{}}}, i64[] {{{step}}}, f64[{length}] {{{}}}, onesided={})",
            listed(&signal),
            listed(&window),
            u8::from(is_onesided)
        ));
        is_an_fft_that_gives(&case, &expected);
    }
}

#[test]
fn a_long_dft_may_be_padded_or_inverse() {
    let mut signal = samples(200);
    let complex = format!("f64[1, 100, 2] {{{}}}", listed(&signal));
    let inverse: Vec<f64> = spectrum(&signal, 2, 100, 1.0).iter().map(|x| x / 100.0).collect();
    is_an_fft_that_gives(&node(&format!("DFT({complex}, inverse=1)")), &inverse);

    let real = format!("f64[1, 200, 1] {{{}}}", listed(&signal));
    signal.resize(270, 0.0);
    let padded = node(&format!("DFT({real}, i64[] {{270}}, onesided=1)"));
    is_an_fft_that_gives(&padded, &spectrum(&signal, 1, 136, -1.0));
}
