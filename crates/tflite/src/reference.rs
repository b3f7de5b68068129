//! Which operators import, for the manual. It asks what the walk asks, so it can't go out of date.

use tuck_ops::Library;

use crate::convert::{Numbers, Recipe};
use crate::file::{OperatorCode, builtin_names};
use crate::walk::Construct;

/// On which tensors a builtin operator imports.
pub struct Support {
    /// The operator's name, as in `CONV_2D`.
    pub name: &'static str,
    /// Whether it imports on floats, or on integers that stand for themselves.
    pub plain: bool,
    /// Whether it imports on quantized tensors.
    pub quantized: bool,
}

/// Every builtin operator, in the order of their names.
pub fn operators(library: &Library) -> Vec<Support> {
    let support = |name: &'static str| {
        let code = OperatorCode { name: name.into(), is_custom: false };
        let imports = |numbers| {
            Construct::named(name).is_some() || Recipe::find(library, &code, numbers).is_some()
        };
        Support { name, plain: imports(Numbers::Plain), quantized: imports(Numbers::Quantized) }
    };
    let is_operator = |name: &&str| *name != "CUSTOM" && !name.starts_with("PLACEHOLDER");
    let mut operators: Vec<Support> = builtin_names().filter(is_operator).map(support).collect();
    operators.sort_by_key(|operator| operator.name);
    operators
}
