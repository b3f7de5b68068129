//! ONNX's own operators: which inputs and attributes each has, in each opset.
//!
//! `generate.py` writes `signatures.txt` from the `onnx` package, with one line for each version of
//! an operator.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use tuck_ir::{Diagnostic, counted};
use tuck_ops::Checked;

use crate::attributes::Attributes;
use crate::errors::malformed;
use crate::proto::{self, Node, OpId};

/// The opsets that tuck knows. In a later one, an operator's meaning may have changed.
const KNOWN_OPSETS: RangeInclusive<i64> = 1..=29;

/// An operator as it is from one opset on.
struct OperatorVersion {
    since: i64,
    /// There is none if this opset removes the operator.
    signature: Option<OperatorSignature>,
}

struct OperatorSignature {
    max_inputs: usize,
    max_outputs: usize,
    attributes: Vec<&'static str>,
}

/// Each operator's versions, oldest first.
static VERSIONS: LazyLock<BTreeMap<&str, Vec<OperatorVersion>>> = LazyLock::new(|| {
    let mut operators: BTreeMap<&str, Vec<OperatorVersion>> = BTreeMap::new();
    for line in include_str!("signatures.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split(' ');
        if let Some(name) = words.next()
            && let Some(version) = OperatorVersion::parse(words)
        {
            operators.entry(name).or_default().push(version);
        }
    }
    operators
});

impl OperatorVersion {
    fn parse(mut words: impl Iterator<Item = &'static str>) -> Option<Self> {
        let since = words.next()?.parse().ok()?;
        Some(Self { since, signature: OperatorSignature::parse(words) })
    }
}

impl OperatorSignature {
    fn parse(mut words: impl Iterator<Item = &'static str>) -> Option<Self> {
        let count = |word: &str| if word == "*" { Some(usize::MAX) } else { word.parse().ok() };
        let max_inputs = count(words.next()?)?;
        let max_outputs = count(words.next()?)?;
        Some(Self { max_inputs, max_outputs, attributes: words.collect() })
    }
}

/// Whether ONNX's standard has, or ever had, this operator.
pub(crate) fn is_standard(op: OpId) -> bool {
    op.domain.is_empty() && VERSIONS.contains_key(op.name)
}

/// Whether the shape of this operator's result depends on its operands' elements.
pub(crate) fn is_sized_by_data(op: &str) -> bool {
    matches!(op, "ImageDecoder" | "NonMaxSuppression" | "Unique")
}

/// The name of each standard operator, in order, with the opsets that have it.
pub(crate) fn standard_operators() -> impl Iterator<Item = (&'static str, RangeInclusive<i64>)> {
    VERSIONS.iter().map(|(&name, versions)| (name, opsets_of(versions)))
}

fn opsets_of(versions: &[OperatorVersion]) -> RangeInclusive<i64> {
    let removal = versions.iter().find(|version| version.signature.is_none());
    let last = removal.map_or(*KNOWN_OPSETS.end(), |removal| removal.since - 1);
    versions[0].since..=last
}

/// The version of ONNX's own operators that a model or a function imports, or else `inherited`. If
/// it imports several, the highest holds.
pub(crate) fn imported_opset(
    opsets: &[proto::Opset],
    inherited: Option<i64>,
) -> Checked<Option<i64>> {
    let own = opsets.iter().filter(|opset| proto::normal_domain(&opset.domain).is_empty());
    let version = own.map(|opset| opset.version).max().or(inherited);
    if let Some(version) = version
        && !KNOWN_OPSETS.contains(&version)
    {
        let (first, last) = KNOWN_OPSETS.into_inner();
        let message = format!("the model uses opset {version}, and tuck knows {first} to {last}");
        let help = "export it for one of those, or use `onnx.version_converter`";
        return Err(Diagnostic::error("opset", message).help(help));
    }
    Ok(version)
}

/// Refuses a node of a standard operator that has more than the operator allows in this opset.
///
/// The op that it imports as may well have such an attribute, with a meaning that ONNX never gave
/// it.
pub(crate) fn check(node: &Node, attributes: &Attributes, opset: Option<i64>) -> Checked<()> {
    let op = node.op_id();
    let Some(versions) = VERSIONS.get(op.name).filter(|_| op.domain.is_empty()) else {
        return Ok(());
    };
    let opset = opset.ok_or_else(|| malformed("the model doesn't say which opset it uses"))?;
    let version = versions.iter().rfind(|version| version.since <= opset);
    let Some(signature) = version.and_then(|version| version.signature.as_ref()) else {
        let (first, last) = opsets_of(versions).into_inner();
        let message =
            format!("the model uses opset {opset}, and the op is in opsets {first} to {last}");
        return Err(Diagnostic::error("opset", message).help("export the model for one of those"));
    };
    check_count(&node.inputs, signature.max_inputs, "input", opset)?;
    check_count(&node.outputs, signature.max_outputs, "output", opset)?;
    for (position, attribute) in attributes.iter().enumerate() {
        let name = attribute.name;
        if !signature.attributes.contains(&name) {
            return Err(malformed(format!(
                "the attribute `{name}` is not one that the op has in opset {opset}"
            )));
        }
        if attributes.iter().take(position).any(|earlier| earlier.name == name) {
            return Err(malformed(format!("`{name}` is given twice")));
        }
    }
    Ok(())
}

/// Refuses more than `most` inputs or outputs, not counting those that are left out at the end.
fn check_count(names: &[String], most: usize, noun: &str, opset: i64) -> Checked<()> {
    let Some(extra) = names.iter().skip(most).find(|name| !name.is_empty()) else { return Ok(()) };
    let most = counted(most, noun);
    Err(malformed(format!("its {noun} `{extra}` is beyond the op's {most} in opset {opset}")))
}
