//! Reading an operator's options, by their names in the schema.

use tuck_ir::{Attr, Diagnostic, Name, Scalar, Value};
use tuck_ops::Checked;

use super::{OpConversion, from_front};
use crate::errors::{malformed, unsupported};

pub(super) const ACTIVATION: &str = "fused_activation_function";

/// A function that an operator applies to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Relu,
    ReluN1To1,
    Relu6,
    Tanh,
}

impl OpConversion<'_, '_, '_> {
    fn option<T>(&self, name: &str, read: impl FnOnce(&Attr) -> Option<T>) -> Checked<T> {
        let value = self.operator.options.get(name).and_then(read);
        value.ok_or_else(|| Diagnostic::bug(format!("{} has no option `{name}`", self.name())))
    }

    pub(crate) fn int(&self, name: &str) -> Checked<i64> {
        self.option(name, Attr::as_int)
    }

    pub(crate) fn ints(&self, name: &str) -> Checked<Vec<i64>> {
        self.option(name, |list| list.as_list()?.iter().map(Attr::as_int).collect())
    }

    /// An option that must be at least 1, such as a stride.
    pub(crate) fn size(&self, name: &str) -> Checked<usize> {
        let int = self.int(name)?;
        let size = usize::try_from(int).ok().filter(|&size| size > 0);
        size.ok_or_else(|| malformed(format!("its `{name}` is {int}, and must be at least 1")))
    }

    pub(crate) fn float(&self, name: &str) -> Checked<f32> {
        self.option(name, |number| Some(number.as_scalar()?.as_f64() as f32))
    }

    pub(crate) fn flag(&self, name: &str) -> Checked<bool> {
        self.option(name, Attr::as_bool)
    }

    pub(crate) fn text(&self, name: &str) -> Checked<Name> {
        self.option(name, |text| text.as_text().cloned())
    }

    /// The option `axis`, among this many axes. A negative one counts from the end.
    pub(crate) fn axis(&self, rank: usize) -> Checked<usize> {
        let axis = self.int("axis")?;
        from_front(axis, rank)
            .ok_or_else(|| malformed(format!("its `axis` is {axis}, where there are {rank}")))
    }

    /// The operator's fused activation. One that has no such option has none.
    pub(crate) fn activation(&self) -> Checked<Activation> {
        if self.operator.options.get(ACTIVATION).is_none() {
            return Ok(Activation::None);
        }
        Ok(match &*self.text(ACTIVATION)? {
            "NONE" => Activation::None,
            "RELU" => Activation::Relu,
            "RELU_N1_TO_1" => Activation::ReluN1To1,
            "RELU6" => Activation::Relu6,
            "TANH" => Activation::Tanh,
            other => return Err(unsupported(format_args!("the activation {other}"))),
        })
    }

    /// Applies the operator's fused activation to a value that is not quantized.
    pub(crate) fn activate(&mut self, x: Value) -> Checked<Value> {
        let dtype = self.ty(x).dtype;
        match self.activation()? {
            Activation::None => Ok(x),
            Activation::Relu if dtype.is_float() => self.op("relu", &[x]),
            Activation::Relu => {
                let zero = self.scalar(dtype, Scalar::Int(0))?;
                self.op("max", &[x, zero])
            }
            Activation::ReluN1To1 => self.clip(x, -1.0, 1.0),
            Activation::Relu6 => self.clip(x, 0.0, 6.0),
            // Runtimes skip it without a word, so neither choice would surely be what was meant.
            Activation::Tanh => Err(unsupported("a fused TANH")),
        }
    }
}
