//! Comparing a gradient with central finite differences.

use std::fmt;

use tuck_ir::{DType, Scalar, Tensor};
use tuck_ops::Checked;

/// How a gradient compares with the slopes of its function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slopes {
    /// They agree at this many elements, which are those where the function is finite and smooth.
    Agree(usize),
    /// They differ at an element.
    Differ {
        /// Its row-major position.
        position: usize,
        /// The gradient there.
        claimed: f64,
        /// The slope there.
        measured: f64,
    },
}

impl fmt::Display for Slopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agree(count) => {
                write!(f, "it agrees with finite differences at {count} elements")
            }
            Self::Differ { position, claimed, measured } => {
                write!(
                    f,
                    "at element {position} it is {claimed:.6}, but finite differences give {measured:.6}"
                )
            }
        }
    }
}

/// Compares `gradient` with the slope of `function` along each element of `point`, which is f64 or
/// f32.
pub fn compare_slopes(
    gradient: &Tensor,
    point: &Tensor,
    function: &dyn Fn(&Tensor) -> Checked<f64>,
) -> Checked<Slopes> {
    let coarse = f64::from(f32::EPSILON);
    let epsilon = if point.ty().dtype == DType::F64 { f64::EPSILON } else { coarse };
    // This step balances rounding against curvature.
    let (step, centre, mut agreed) = (epsilon.cbrt(), function(point)?, 0);
    for (position, claimed) in gradient.iter().map(Scalar::as_f64).enumerate() {
        let one_sided = |step: f64| -> Checked<f64> {
            let shift = |at: usize| if at == position { step } else { 0.0 };
            let moved = Tensor::from_fn(point.ty().clone(), |at| {
                Scalar::Float(point.get(at).as_f64() + shift(at))
            });
            Ok((function(&moved)? - centre) / step)
        };
        let (above, below) = (one_sided(step)?, one_sided(-step)?);
        let (measured, bend) = (f64::midpoint(above, below), (above - below).abs());
        let scale = 1.0 + measured.abs();
        if !measured.is_finite() || bend > step.sqrt() * scale {
            continue;
        }
        if (claimed - measured).abs() <= step * scale + bend + 16.0 * epsilon * centre.abs() / step
        {
            agreed += 1;
            continue;
        }
        // A function that rounds to f32 on the way makes a short step noisy. A long one then sides
        // with the gradient.
        let long = f64::midpoint(one_sided(coarse.cbrt())?, one_sided(-coarse.cbrt())?);
        let is_noise = 2.0 * (claimed - long).abs() < (measured - long).abs();
        if !is_noise {
            return Ok(Slopes::Differ { position, claimed, measured });
        }
    }
    Ok(Slopes::Agree(agreed))
}
