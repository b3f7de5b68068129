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
            Self::Differ { position, claimed, measured } => write!(
                f,
                "at element {position} it is {claimed:.6}, but finite differences give \
                 {measured:.6}"
            ),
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
    let f32_epsilon = f64::from(f32::EPSILON);
    let epsilon = if point.ty().dtype == DType::F64 { f64::EPSILON } else { f32_epsilon };
    // This step balances rounding against curvature.
    let step = epsilon.cbrt();
    let centre = function(point)?;
    let rounding_error = 16.0 * epsilon * centre.abs() / step;

    let mut agreed = 0;
    for (position, claimed) in gradient.iter().map(Scalar::as_f64).enumerate() {
        let one_sided = |step: f64| -> Checked<f64> {
            Ok((function(&shifted(point, position, step))? - centre) / step)
        };
        let above = one_sided(step)?;
        let below = one_sided(-step)?;
        let measured = f64::midpoint(above, below);
        let bend = (above - below).abs();
        let scale = 1.0 + measured.abs();
        // At a pole or a kink, such as a relu's at 0, there is no slope to compare with.
        if !measured.is_finite() || bend > step.sqrt() * scale {
            continue;
        }
        if (claimed - measured).abs() <= step * scale + bend + rounding_error {
            agreed += 1;
            continue;
        }
        // A function that rounds to f32 on the way makes a short step noisy. A long one then sides
        // with the gradient.
        let long_step = f32_epsilon.cbrt();
        let long = f64::midpoint(one_sided(long_step)?, one_sided(-long_step)?);
        let is_noise = 2.0 * (claimed - long).abs() < (measured - long).abs();
        if !is_noise {
            return Ok(Slopes::Differ { position, claimed, measured });
        }
    }
    Ok(Slopes::Agree(agreed))
}

/// The point with `step` added to one element.
fn shifted(point: &Tensor, position: usize, step: f64) -> Tensor {
    Tensor::from_fn(point.ty().clone(), |at| {
        let shift = if at == position { step } else { 0.0 };
        Scalar::Float(point.get(at).as_f64() + shift)
    })
}
