//! The list of the operators that import, though they are not in ONNX's standard.

use std::collections::BTreeMap;

use tuck_ir::Name;
use tuck_ops::{Declaration, Library};

use crate::convert::extensions::{CONVERTERS, MICROSOFT};
use crate::convert::qlinear;
use crate::proto::OpId;
use crate::schema;
use crate::walk::CALL;

/// An operator that is not in ONNX's standard, and what tuck makes of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// The op that it imports as, unless it is written out in several.
    pub op: Option<Name>,
    /// Its limits.
    pub note: &'static str,
}

/// Every such operator that imports, by domain and then by name. ONNX's own domain is empty.
pub fn extensions(library: &Library) -> BTreeMap<&str, BTreeMap<&str, Extension>> {
    let mut domains: BTreeMap<&str, BTreeMap<&str, Extension>> = BTreeMap::new();
    for converter in CONVERTERS {
        let extension = Extension { op: converter.op.map(Name::from), note: converter.limits };
        domains.entry(converter.domain).or_default().insert(converter.name, extension);
    }
    let call =
        Extension { op: None, note: "It becomes a call of a function. No `modifiedInputs`." };
    domains.entry(CALL.domain).or_default().insert(CALL.name, call);
    for name in qlinear::names() {
        domains.entry(MICROSOFT).or_default().insert(name, Extension { op: None, note: "" });
    }
    // These come last, since a declaration takes the place of what is built in.
    for declared in library.iter().filter_map(Declaration::yaml) {
        let Some(onnx) = &declared.onnx else { continue };
        if !schema::is_standard(OpId { domain: &onnx.domain, name: &onnx.name }) {
            let extension = Extension { op: Some(declared.header.name.clone()), note: "" };
            domains.entry(&*onnx.domain).or_default().insert(&*onnx.name, extension);
        }
    }
    domains
}
