//! Fast Fourier transforms, by Cooley and Tukey's method, as a few grouped 1 × 1 convolutions.
//!
//! The **frames** to transform lie along the last axis, so that every back end takes them in
//! vectors. A length `N` is a product of **radices**, with a stage for each. After stages whose
//! radices multiply to `L`, there is a **sequence** of `N / L` complex numbers for each remainder
//! `c` of a frequency modulo `L`:
//!
//! ```text
//! y[c][m] = Σ x[t + m] · exp(-2πi · c · t / N),   over the multiples t of N / L
//! ```
//!
//! A stage of radix `r` cuts each sequence into `r` pieces, and mixes those into the sequences of
//! `r` finer remainders. That is one group of a convolution, with the twiddle factors in its
//! weights. At the end `L` is `N`, and each sequence is one bin. A gather puts the bins in order.
//!
//! The bins of a real signal are the conjugates of their mirror images. So where only half of them
//! are wanted, the first stage keeps only half of its remainders.

use tuck_ir::{DType, Extent, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use super::{Twiddle, table};
use crate::conversion::NodeConversion;

/// Up to this length one small matrix is faster than stages.
const LONGEST_BY_MATRIX: usize = 64;
/// The weights of a longer one are past what an import computes. Its matrix is refused at once.
const LONGEST: usize = 1 << 22;
/// The first stage has one group, so its weights stay small with a large radix.
const MOST_FIRST_RADIX: usize = 32;
/// A later stage has weights for each sequence, which grow with its radix.
const MOST_LATER_RADIX: usize = 8;

/// How a transform is split into stages.
pub(super) struct Fft {
    length: usize,
    radices: Vec<usize>,
    form: FftForm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FftForm {
    Forward,
    /// Forward from a real signal, to the first half of its bins.
    OneSided,
    Inverse,
}

impl Fft {
    /// The stages for a length, unless it is short, prime or far too long.
    pub(super) fn of(length: usize, form: FftForm) -> Option<Self> {
        if !(LONGEST_BY_MATRIX + 1..=LONGEST).contains(&length) {
            return None;
        }
        let mut radices = Vec::new();
        let mut rest = length;
        while rest > MOST_FIRST_RADIX {
            let small = (2..=MOST_LATER_RADIX).rev();
            let mut candidates = small.chain(MOST_LATER_RADIX + 1..=rest.isqrt());
            let Some(radix) = candidates.find(|&it| rest.is_multiple_of(it)) else { break };
            radices.push(radix);
            rest /= radix;
        }
        // The last stage has the most sequences, so it takes the least radix.
        radices.sort_unstable_by(|a, b| b.cmp(a));
        radices.insert(0, rest);
        (radices.len() > 1).then_some(Self { length, radices, form })
    }

    /// Adds the constants of every stage, for a signal of floats with this many parts.
    pub(super) fn stages(
        &self,
        cx: &mut NodeConversion,
        dtype: DType,
        parts: usize,
    ) -> Checked<Stages> {
        let mut convolutions = Vec::new();
        let mut remainders = vec![0];
        let mut modulus = 1;
        for &radix in &self.radices {
            let is_first = modulus == 1;
            let is_halved = is_first && self.form == FftForm::OneSided;
            let kept = if is_halved { radix / 2 + 1 } else { radix };
            let finer = |&remainder: &usize| (0..kept).map(move |it| remainder + it * modulus);
            let stage = Stage {
                radix,
                parts: if is_first { parts } else { 2 },
                piece: self.length / (modulus * radix),
                remainders: remainders.iter().flat_map(finer).collect(),
            };
            let weights = self.weights(cx, dtype, &stage)?;
            convolutions.push(Convolution {
                weights,
                groups: remainders.len(),
                piece: stage.piece,
            });
            remainders = stage.remainders;
            modulus *= radix;
        }
        let order = cx.constant(self.order_of_bins(&remainders))?;
        Ok(Stages { convolutions, sequences: remainders.len(), order })
    }

    /// There is a filter for each part of each new sequence, and a channel for each part of each
    /// piece of an old one.
    fn weights(&self, cx: &mut NodeConversion, dtype: DType, stage: &Stage) -> Checked<Value> {
        let channels = stage.parts * stage.radix;
        let is_last = stage.piece == 1;
        let ty = Type::new(dtype, [2 * stage.remainders.len(), channels, 1, 1]);
        table(cx, ty, |position| {
            let filter = position / channels;
            let channel = position % channels;
            let remainder = stage.remainders[filter / 2];
            let time = channel % stage.radix * stage.piece;
            let twiddle = Twiddle::forward(self.length, time, remainder);
            let (from, to) = (channel / stage.radix, filter % 2);
            match self.form {
                FftForm::Inverse if is_last => {
                    twiddle.conjugate().weight(from, to) / self.length as f64
                }
                FftForm::Inverse => twiddle.conjugate().weight(from, to),
                // This bin stands for its mirror image.
                FftForm::OneSided if is_last && to == 1 && 2 * remainder > self.length => {
                    -twiddle.weight(from, to)
                }
                _ => twiddle.weight(from, to),
            }
        })
    }

    /// Where each bin lies among the last stage's sequences, which have these frequencies.
    fn order_of_bins(&self, frequencies: &[usize]) -> Tensor {
        let is_one_sided = self.form == FftForm::OneSided;
        let bins = if is_one_sided { self.length / 2 + 1 } else { self.length };
        let mut order = vec![0; bins];
        for (position, &frequency) in frequencies.iter().enumerate() {
            let bin = if frequency < bins { frequency } else { self.length - frequency };
            order[bin] = position;
        }
        Tensor::from_fn(Type::new(DType::I32, [bins]), |bin| Scalar::Int(order[bin] as i128))
    }
}

struct Stage {
    radix: usize,
    /// How many parts each number that it reads has.
    parts: usize,
    /// The length of each piece that it reads, and of each sequence that it makes.
    piece: usize,
    /// The remainder of each sequence that it makes.
    remainders: Vec<usize>,
}

/// A transform whose constants are in the graph.
pub(super) struct Stages {
    convolutions: Vec<Convolution>,
    /// How many sequences the last of them makes.
    sequences: usize,
    /// Where each bin lies among those.
    order: Value,
}

struct Convolution {
    weights: Value,
    groups: usize,
    /// As [`Stage::piece`].
    piece: usize,
}

impl Stages {
    /// Transforms a signal with the axes `[batch, parts, length, frames]`. The result has the axes
    /// `[batch, frames, bins, 2]`.
    pub(super) fn apply(&self, cx: &mut NodeConversion, signal: Value) -> Checked<Value> {
        let ty = cx.ty(signal);
        let shaped = |channels: usize, rows: usize| -> [Extent; 4] {
            [ty.extent(0), channels.into(), rows.into(), ty.extent(3)]
        };

        let mut sequences = signal;
        for &Convolution { weights, groups, piece } in &self.convolutions {
            let channels = groups * cx.ty(weights).shape[1];
            let pieces = cx.reshape_to(sequences, &shaped(channels, piece))?;
            sequences = cx.builder.call("conv", &[pieces, weights], [("group", groups.into())])?;
        }
        let unordered = cx.reshape_to(sequences, &shaped(self.sequences, 2))?;
        let bins = cx.gather(unordered, self.order, 1)?;
        cx.transpose(bins, &[0, 3, 1, 2])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_split_unless_it_is_short_or_prime() {
        let radices = |length| Fft::of(length, FftForm::Forward).map(|fft| fft.radices);
        assert_eq!(radices(1024), Some(vec![16, 8, 8]));
        assert_eq!(radices(400), Some(vec![10, 8, 5]));
        assert_eq!(radices(2 * 509), Some(vec![509, 2]));
        assert_eq!(radices(11 * 13), Some(vec![13, 11]));
        assert_eq!(radices(64), None);
        assert_eq!(radices(509), None);
        assert_eq!(radices(2 * 2_147_483_647), None);
    }
}
