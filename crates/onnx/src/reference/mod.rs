//! The lists of operators from which the manual's reference page is generated.
//!
//! They ask the importer itself what it would do, so the page can't go out of date.

mod domains;
mod notes;

use std::ops::RangeInclusive;

use tuck_ir::Name;
use tuck_ops::Library;

pub use self::domains::{Extension, extensions};
use crate::convert::{OperatorRecipe, first_supported_opset};
use crate::proto::OpId;
use crate::schema;
use crate::walk::Construct;

/// One of ONNX's own operators, and what tuck makes of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator {
    /// Its name.
    pub name: &'static str,
    /// The opsets in which it imports, if it does.
    pub opsets: Option<RangeInclusive<i64>>,
    /// The op that it imports as, unless it is written out in several.
    pub op: Option<Name>,
    /// Its limits, or why it doesn't import.
    pub note: String,
}

/// Every operator of ONNX's standard, by name.
pub fn operators(library: &Library) -> Vec<Operator> {
    schema::standard_operators().map(|(name, opsets)| describe(library, name, opsets)).collect()
}

fn describe(library: &Library, name: &'static str, opsets: RangeInclusive<i64>) -> Operator {
    let recipe = OperatorRecipe::find(library, OpId { domain: "", name });
    if recipe.is_none() && Construct::of(OpId { domain: "", name }).is_none() {
        return Operator { name, opsets: None, op: None, note: notes::obstacle(name).into() };
    }
    let (first, last) = opsets.into_inner();
    let declaration = recipe.and_then(|recipe| recipe.declaration);
    Operator {
        name,
        opsets: Some(first.max(first_supported_opset(name))..=last),
        op: declaration.map(|declaration| declaration.header().name.clone()),
        note: notes::limits(name),
    }
}
