//! ONNX's own operators: which inputs and attributes each has, in each opset.

mod domains;
mod notes;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub(crate) use notes::is_sized_by_data;
use tuck_ir::{Diagnostic, Name, counted};
use tuck_ops::{Checked, Library};

pub use self::domains::{Extension, extensions};
use crate::call::Attributes;
use crate::convert::Recipe;
use crate::walk::Construct;
use crate::{malformed, proto};

/// After these, an op's meaning may have changed.
pub(crate) const OPSETS: RangeInclusive<i64> = 1..=29;

/// An op as it is from one opset on.
struct Version {
    since: i64,
    /// The most inputs and outputs, unless the op is removed.
    most: Option<(usize, usize)>,
    attributes: Vec<&'static str>,
}

/// Each op's versions, oldest first.
static VERSIONS: LazyLock<BTreeMap<&str, Vec<Version>>> = LazyLock::new(|| {
    let mut ops = BTreeMap::<_, Vec<_>>::new();
    let lines = include_str!("signatures.txt").lines().filter(|line| !line.starts_with('#'));
    lines
        .filter_map(Version::parse)
        .for_each(|(op, version)| ops.entry(op).or_default().push(version));
    ops
});

impl Version {
    fn parse(line: &'static str) -> Option<(&'static str, Self)> {
        let mut words = line.split(' ');
        let (op, since) = (words.next()?, words.next()?.parse().ok()?);
        let mut count = || {
            words
                .next()
                .and_then(|word| if word == "*" { Some(usize::MAX) } else { word.parse().ok() })
        };
        let most = count().zip(count());
        Some((op, Self { since, most, attributes: words.collect() }))
    }
}

/// Whether ONNX has, or ever had, an op of this name.
pub(crate) fn is_standard(op: &str) -> bool {
    VERSIONS.contains_key(op)
}

fn opsets(versions: &[Version]) -> RangeInclusive<i64> {
    let removed = versions.iter().find(|version| version.most.is_none());
    versions[0].since..=removed.map_or(*OPSETS.end(), |version| version.since - 1)
}

/// Refuses a node of one of ONNX's ops that says what the op can't say in this opset.
///
/// The op that it imports as may well have such an attribute, with a meaning that ONNX never gave
/// it.
pub(crate) fn check(
    node: &proto::Node,
    attributes: &Attributes,
    opset: Option<i64>,
) -> Checked<()> {
    let Some(versions) = VERSIONS.get(&*node.op).filter(|_| proto::domain(&node.domain).is_empty())
    else {
        return Ok(());
    };
    let opset = opset.ok_or_else(|| malformed("the model doesn't say which opset it uses"))?;
    let Some(Version { most: Some(most), attributes: known, .. }) =
        versions.iter().rfind(|it| it.since <= opset)
    else {
        let (first, last) = opsets(versions).into_inner();
        let message =
            format!("the model uses opset {opset}, and the op is in opsets {first} to {last}");
        return Err(Diagnostic::error("opset", message).help("export the model for one of those"));
    };
    for (noun, names, most) in [("input", &node.inputs, most.0), ("output", &node.outputs, most.1)]
    {
        if let Some(extra) = names.iter().skip(most).find(|name| !name.is_empty()) {
            let most = counted(most, noun);
            return Err(malformed(format!(
                "its {noun} `{extra}` is beyond the op's {most} in opset {opset}"
            )));
        }
    }
    for (position, (name, _)) in attributes.iter().enumerate() {
        if !known.contains(name) {
            return Err(malformed(format!(
                "the attribute `{name}` is not one that the op has in opset {opset}"
            )));
        } else if attributes[..position].iter().any(|earlier| earlier.0 == *name) {
            return Err(malformed(format!("`{name}` is given twice")));
        }
    }
    Ok(())
}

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

/// Every operator of ONNX's own domain, by name.
pub fn operators(library: &Library) -> Vec<Operator> {
    let operator = |(&name, versions): (&&'static str, &Vec<Version>)| {
        let recipe = Recipe::find(library, "", name);
        let (first, last) = opsets(versions).into_inner();
        let imports = recipe.is_some() || Construct::named(name).is_some();
        Operator {
            name,
            opsets: imports.then(|| first.max(crate::convert::first_opset(name))..=last),
            op: recipe.and_then(|recipe| Some(recipe.declaration?.header().name.clone())),
            note: if imports { notes::limits(name) } else { notes::obstacle(name).into() },
        }
    };
    VERSIONS.iter().map(operator).collect()
}
