//! The names that a checkpoint of a model may hold.
//!
//! An import may leave out a part of the model: what the returned values don't need, or a branch
//! that is not taken. A checkpoint belongs to the whole model, so it must know that part too.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::Name;

/// The weights of a whole model, whichever part of it is imported.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// The values that a saved file could replace.
    pub weights: BTreeSet<Name>,
    /// Those whose values the caller may give among the inputs.
    pub inputs: BTreeSet<Name>,
    /// The weights that each name of an older checkpoint may stand for. Such a name doesn't say
    /// which branch its weight lies in, so there may be several.
    pub former_names: BTreeMap<Name, Vec<Name>>,
}

impl Inventory {
    /// The weight that an older checkpoint means by this name, if there is exactly one.
    pub fn formerly_called(&self, name: &str) -> Option<&Name> {
        let [weight] = &self.former_names.get(name)?[..] else { return None };
        Some(weight)
    }
}
