//! The activations that a recurrent layer names in its attributes.

use tuck_ir::{Attr, Name, Scalar, Value};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};

/// An activation under its name in lower case, with those parameters that the node gives it.
pub(super) struct GateActivation {
    name: String,
    alpha: Option<Scalar>,
    beta: Option<Scalar>,
}

impl GateActivation {
    /// The node's activations, for one direction after the other. `defaults` are those of one
    /// direction.
    pub(super) fn take_all(
        cx: &mut NodeConversion,
        defaults: &[&str],
        directions: usize,
    ) -> Checked<Vec<Self>> {
        let mut names = match cx.texts("activations")? {
            Some(names) => names,
            None => defaults.repeat(directions).into_iter().map(Name::from).collect(),
        };
        // `RNN` has one for each direction, but its default lists two even for one direction.
        if defaults.len() == 1 && names.len() == 2 {
            names.truncate(directions);
        }
        let count = defaults.len() * directions;
        if names.len() != count {
            return Err(malformed(format!("`activations` needs {count} entries")));
        }
        // Each activation takes the next parameters, if it has use for them.
        let mut alphas = cx.numbers("activation_alpha")?.unwrap_or_default().into_iter();
        let mut betas = cx.numbers("activation_beta")?.unwrap_or_default().into_iter();
        let mut activations = Vec::new();
        for name in names {
            let name = name.to_lowercase();
            let has_beta = matches!(&*name, "affine" | "scaledtanh" | "hardsigmoid");
            let has_alpha = has_beta || matches!(&*name, "leakyrelu" | "thresholdedrelu" | "elu");
            let alpha = if has_alpha { alphas.next() } else { None };
            let beta = if has_beta { betas.next() } else { None };
            activations.push(Self { name, alpha, beta });
        }
        Ok(activations)
    }

    pub(super) fn apply(&self, cx: &mut NodeConversion, x: Value) -> Checked<Value> {
        let op = match self.name.as_str() {
            "affine" => {
                let [alpha, beta] = self.both_parameters()?;
                let scaled = cx.op_by_number("mul", x, alpha)?;
                return cx.op_by_number("add", scaled, beta);
            }
            "scaledtanh" => {
                let [alpha, beta] = self.both_parameters()?;
                let scaled = cx.op_by_number("mul", x, beta)?;
                let squashed = cx.op("tanh", &[scaled])?;
                return cx.op_by_number("mul", squashed, alpha);
            }
            "hardsigmoid" => "hard_sigmoid",
            "leakyrelu" => "leaky_relu",
            "thresholdedrelu" => "thresholded_relu",
            same @ ("elu" | "relu" | "sigmoid" | "softplus" | "softsign" | "tanh") => same,
            other => return Err(unsupported(format_args!("the activation `{other}`"))),
        };
        let alpha = self.alpha.map(|alpha| ("alpha", Attr::from(alpha)));
        let beta = self.beta.map(|beta| ("beta", Attr::from(beta)));
        cx.builder.call(op, &[x], alpha.into_iter().chain(beta))
    }

    fn both_parameters(&self) -> Checked<[Scalar; 2]> {
        match (self.alpha, self.beta) {
            (Some(alpha), Some(beta)) => Ok([alpha, beta]),
            _ => Err(malformed(format!("`{}` needs an alpha and a beta", self.name))),
        }
    }
}
