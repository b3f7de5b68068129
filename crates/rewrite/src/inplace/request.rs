//! The settings of an `inplace` pass.

use tuck_config::{Priority, options};
use tuck_ir::Value;

use crate::rules::Rules;

/// What `inplace` is asked for.
#[derive(Clone, Copy)]
pub struct Inplacing<'a> {
    /// The pass's options.
    pub options: &'a options::Inplace,
    /// Rules that add forms.
    pub rules: Rules<'a>,
    /// The priorities of variants, by the name of their op.
    pub priorities: &'a [Priority],
    /// The priorities of variants, by the name of their value. These override all others.
    pub values: &'a [Priority],
    /// The inputs that must survive a run, in order.
    pub kept: &'a [Value],
}

impl Inplacing<'_> {
    /// Whether chains are among the forms. They add up their terms in another order.
    pub(super) fn allows_chains(&self) -> bool {
        self.options.chains && self.rules.rounding
    }
}
