//! Reading the YAML that declares an op.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::syntax::{enclosed, quoted};
use tuck_ir::{Diagnostic, Name, Site, did_you_mean};

use super::declaration::{
    Conversion, DeclaredResult, DeclaredVariant, OnnxName, OpDeclaration, OpDefinition, Opaque,
    Requirement, TfliteName,
};
use super::gradient::{GradientEntry, OpGradient};
use super::header::{Arity, AttrType, AttributeSlot, Input, OpHeader, bad_op};
use super::kernel_file::KernelEntry;
use super::layouts_file::LayoutsEntry;
use crate::code::{Code, Source, parse_optional};
use crate::yaml::{Document, read_each};

/// An op. It either has a `body` that computes it from other ops, or is opaque and only declares
/// its `results`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Op")]
pub(crate) struct OpFile {
    /// The name that programs and rules call it by.
    op: Name,
    /// What it computes.
    #[serde(default)]
    doc: String,
    /// The names of its inputs. The last ones may be optional, which is written as in `bias?`.
    inputs: Vec<Name>,
    /// The attributes, by name.
    #[serde(default)]
    attributes: IndexMap<Name, AttributeEntry>,
    /// Conditions that the operands and attributes must meet.
    #[serde(default)]
    require: Vec<RequirementEntry>,
    /// An expression that computes the result from other ops. Lines of the form `name = expression`
    /// may come before it.
    body: Option<String>,
    /// How many results the op has, if more than one. The body is then evaluated once for each,
    /// with `result` as its index.
    outputs: Option<Source>,
    /// The gradient of each input, in terms of the result `out` and its gradient `grad`. An input
    /// that is left out takes its gradient from the body.
    #[serde(default)]
    gradient: GradientEntry,
    /// The inputs that are measured from data and not learnt, such as a running mean. Training
    /// doesn't update a weight that is passed as one.
    #[serde(default)]
    statistics: Vec<Name>,
    /// Marks an op that only quantizes or dequantizes its first input, with the next two as the
    /// scale and the zero point. `quantized_io` may leave such an op to the caller.
    conversion: Option<Conversion>,
    /// The type of each result of an opaque op. An op that only has a side effect has none.
    results: Option<Vec<ResultEntry>>,
    /// The ways in which it can run without new storage for its result. Giving this key also pins
    /// an op that has a body and no `kernel`.
    variants: Option<Vec<VariantEntry>>,
    /// Whether an op with a body always stays one step. A pinned op is never folded, rewritten
    /// away, fused or split.
    #[serde(default)]
    pinned: bool,
    /// The target's own code for the op. It then stays one step, whatever its body.
    kernel: Option<KernelEntry>,
    /// How its operands and its result should be spread over tiles.
    layouts: Option<LayoutsEntry>,
    /// Whether an opaque op has side effects. Such ops are never merged, dropped or reordered.
    #[serde(default)]
    effects: bool,
    /// How many arithmetic operations an opaque op takes. The default is one for each element of
    /// the result.
    flops: Option<Source>,
    /// The ONNX op that imports as this one.
    onnx: Option<OnnxName>,
    /// The TensorFlow Lite operator that imports as this one.
    tflite: Option<TfliteName>,
}

/// One attribute of an op.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Attribute")]
pub(crate) struct AttributeEntry {
    /// What it holds.
    #[serde(rename = "type")]
    kind: AttrType,
    /// The only words that a `text` attribute may be.
    #[serde(default)]
    one_of: Vec<Name>,
    /// Its value when a call leaves it out: a word for `text`, and otherwise an expression. An
    /// attribute with no default is required.
    default: Option<Source>,
    /// What it means.
    #[serde(default)]
    doc: String,
}

/// A condition on an op's operands and attributes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Requirement")]
struct RequirementEntry {
    /// The condition.
    that: Source,
    /// The error message for a call that doesn't meet it.
    otherwise: String,
}

/// The type of one result of an opaque op.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Result")]
struct ResultEntry {
    /// Its element type, such as `f32` or `dtype(x)`.
    dtype: Source,
    /// Its shape, such as `shape(x)`.
    shape: Source,
}

/// A way for an op to run without new storage for its result. It has either `over` or `view`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Variant")]
pub(crate) struct VariantEntry {
    /// The input that the result may be written over.
    over: Option<Name>,
    /// The input that the result is a view of. It must be the op's only input, and the result must
    /// hold its elements unchanged, in row-major order.
    view: Option<Name>,
    /// The condition under which the variant may be used.
    when: Option<Source>,
    /// Higher priorities are tried first, and 0 turns the variant off. The default comes from the
    /// `inplace` pass.
    priority: Option<i64>,
    /// Whether the input named by `over` already holds the result, so that nothing needs to run. It
    /// is still planned as a write.
    #[serde(default)]
    idle: bool,
}

/// Reads a file that holds one op, or a list of them.
pub fn read_ops(document: &Document) -> Result<Vec<OpDeclaration>, Diagnostic> {
    op_entries(document).iter().map(read_op).collect()
}

/// The mapping of each op in a file.
pub(super) fn op_entries(document: &Document) -> Vec<Document> {
    document.items().unwrap_or_else(|| vec![document.clone()])
}

pub(super) fn read_op(entry: &Document) -> Result<OpDeclaration, Diagnostic> {
    entry.read::<OpFile>()?.declare(&entry.site)
}

impl OpFile {
    fn declare(self, site: &Site) -> Result<OpDeclaration, Diagnostic> {
        let mut header = self.header(site)?;
        let definition = self.definition(site)?;
        let outputs = match &definition {
            OpDefinition::Opaque(opaque) if opaque.results.len() > 1 => {
                Some(Source { text: opaque.results.len().to_string() })
            }
            _ => self.outputs.clone(),
        };
        // A node has one value. An op with several results is a node for each, told apart by this.
        if outputs.is_some() {
            header.attributes.push(AttributeSlot {
                name: "result".into(),
                kind: AttrType::Size,
                one_of: Vec::new(),
                default: Some(Code::expression("0", site.clone())?),
                doc: "Which of the results this is.".into(),
            });
        }
        let onnx_inputs = self.onnx.as_ref().and_then(|key| key.inputs.as_deref());
        self.check_imported_inputs(onnx_inputs, &header, &site.field("onnx"))?;
        let tflite_inputs = self.tflite.as_ref().and_then(|key| key.inputs.as_deref());
        self.check_imported_inputs(tflite_inputs, &header, &site.field("tflite"))?;

        let require = read_each(&self.require, site, "require", RequirementEntry::declare)?;
        let outputs = parse_optional(outputs.as_ref(), site, "outputs")?;
        let variants = match &self.variants {
            Some(entries) => Some(read_each(entries, site, "variants", |entry, site| {
                self.variant(entry, &header, &site)
            })?),
            None => None,
        };
        let layouts = match &self.layouts {
            Some(entry) => Some(entry.declare(&header, &site.field("layouts"))?),
            None => None,
        };
        let kernel = match &self.kernel {
            Some(entry) => Some(entry.declare(&header, site.field("kernel"))?),
            None => None,
        };
        let gradient = OpGradient::declare(&self.gradient, &header, &site.field("gradient"))?;
        let mut statistics = Vec::new();
        for name in &self.statistics {
            statistics.push(header.input_position(name, site.field("statistics"))?);
        }
        // Variants and layouts describe the op as one step, and would be lost if it were expanded.
        // An op with a kernel never is, and each of its pieces has the variants again.
        let needs_pin = variants.is_some() && kernel.is_none();
        let is_pinned = self.pinned || needs_pin || layouts.is_some();
        Ok(OpDeclaration {
            header,
            site: site.clone(),
            require,
            outputs,
            definition,
            gradient,
            statistics,
            conversion: self.conversion,
            variants,
            is_pinned,
            kernel,
            layouts,
            onnx: self.onnx,
            tflite: self.tflite,
        })
    }

    /// Checks the `inputs` of the key at `site`, which names an operator of some model format.
    fn check_imported_inputs(
        &self,
        inputs: Option<&[Name]>,
        header: &OpHeader,
        site: &Site,
    ) -> Result<(), Diagnostic> {
        let known = || header.input_names().chain(self.attributes.keys());
        for (index, name) in inputs.unwrap_or_default().iter().enumerate() {
            if !known().any(|known| known == name) {
                let site = site.field("inputs").item(index);
                let message = format!("`{name}` is neither an input nor an attribute");
                return Err(bad_op(site, message, did_you_mean(name, known())));
            }
        }
        Ok(())
    }

    fn header(&self, site: &Site) -> Result<OpHeader, Diagnostic> {
        let inputs: Vec<_> = self.inputs.iter().map(|text| Input::parse(text)).collect();
        self.check_names(&inputs, site)?;
        let is_misordered =
            |pair: &[Input]| pair[0].arity != Arity::One && pair[1].arity == Arity::One;
        if let Some(index) = inputs.windows(2).position(is_misordered) {
            let message = "an optional input comes before a required one";
            return Err(bad_op(site.field("inputs").item(index), message, "move it last"));
        }
        let mut attributes = Vec::new();
        for (name, entry) in &self.attributes {
            attributes.push(entry.declare(name, &site.field("attributes").field(name))?);
        }
        Ok(OpHeader { name: self.op.clone(), doc: self.doc.trim().into(), inputs, attributes })
    }

    /// Refuses a name that an expression couldn't use, or that stands for two things.
    fn check_names(&self, inputs: &[Input], site: &Site) -> Result<(), Diagnostic> {
        check_identifier(&self.op, &site.field("op"))?;
        let inputs = inputs.iter().enumerate();
        let inputs = inputs.map(|(index, input)| (&input.name, site.field("inputs").item(index)));
        let attributes = self.attributes.keys().map(|it| (it, site.field("attributes").key(it)));
        let mut seen = Vec::new();
        for (name, site) in inputs.chain(attributes) {
            check_identifier(name, &site)?;
            if seen.contains(&name) {
                return Err(bad_op(site, format!("`{name}` is declared twice"), "rename one"));
            }
            seen.push(name);
        }
        Ok(())
    }

    fn definition(&self, site: &Site) -> Result<OpDefinition, Diagnostic> {
        let Some(body) = &self.body else { return self.opaque(site).map(OpDefinition::Opaque) };
        let opaque_keys = [
            ("results", self.results.is_some()),
            ("effects", self.effects),
            ("flops", self.flops.is_some()),
        ];
        for (key, is_given) in opaque_keys {
            if is_given {
                let message =
                    format!("an op with a body can't declare `{key}`, since the body decides that");
                return Err(bad_op(site.key(key), message, "remove this key, or the body"));
            }
        }
        Code::block(body, site.field("body")).map(OpDefinition::Body)
    }

    fn opaque(&self, site: &Site) -> Result<Opaque, Diagnostic> {
        if self.results.is_none() && !self.effects {
            let message = format!("`{}` has no body and no results", self.op);
            let help = "add `body:`, or `results:` to make it opaque";
            return Err(bad_op(site.field("op"), message, help));
        }
        if self.outputs.is_some() {
            let message = "an opaque op can't have `outputs`, since `results` gives their number";
            return Err(bad_op(site.key("outputs"), message, "remove this key"));
        }
        let results = self.results.as_deref().unwrap_or_default();
        let is_count_valid = if self.effects { results.len() <= 1 } else { !results.is_empty() };
        if !is_count_valid {
            let message = if self.effects {
                "an op with side effects has at most one result"
            } else {
                "an op without side effects needs at least one result"
            };
            return Err(bad_op(site.key("results"), message, "change `results` or `effects`"));
        }
        Ok(Opaque {
            results: read_each(results, site, "results", ResultEntry::declare)?,
            effects: self.effects,
            flops: parse_optional(self.flops.as_ref(), site, "flops")?,
        })
    }

    fn variant(
        &self,
        entry: &VariantEntry,
        header: &OpHeader,
        site: &Site,
    ) -> Result<DeclaredVariant, Diagnostic> {
        let over = match (&entry.over, &entry.view) {
            (Some(name), None) => Some(header.input_position(name, site.field("over"))?),
            (None, Some(name)) if header.inputs.len() == 1 && !self.effects => {
                header.input_position(name, site.field("view"))?;
                None
            }
            (None, Some(_)) => {
                let message = "only an op with one input and no side effects can be a view";
                return Err(bad_op(site.key("view"), message, "use `over` instead"));
            }
            _ => {
                let message = "a variant needs either `over` or `view`";
                return Err(bad_op(site.clone(), message, "give exactly one of them"));
            }
        };
        Ok(DeclaredVariant {
            over,
            when: parse_optional(entry.when.as_ref(), site, "when")?,
            priority: entry.priority,
            is_idle: entry.idle,
        })
    }
}

fn check_identifier(name: &str, site: &Site) -> Result<(), Diagnostic> {
    // A value with one of these names would be quoted, but ops need them for their attributes.
    let is_bare = *quoted(name) == *name || ["start", "end"].contains(&name);
    // A `~` marks the names that tuck makes up.
    if is_bare && !name.contains('~') {
        return Ok(());
    }
    let help = "use letters, digits and `_`, and no keyword";
    Err(bad_op(site.clone(), format!("`{name}` can't be a name"), help))
}

impl AttributeEntry {
    fn declare(&self, name: &Name, site: &Site) -> Result<AttributeSlot, Diagnostic> {
        let default = match &self.default {
            // The word is written bare, and an expression would take it for a name.
            Some(word) if self.kind == AttrType::Text => {
                Some(Code::expression(&enclosed(&word.text, '"'), site.field("default"))?)
            }
            default => parse_optional(default.as_ref(), site, "default")?,
        };
        Ok(AttributeSlot {
            name: name.clone(),
            kind: self.kind,
            one_of: self.one_of.clone(),
            default,
            doc: self.doc.clone(),
        })
    }
}

impl RequirementEntry {
    fn declare(&self, site: Site) -> Result<Requirement, Diagnostic> {
        let that = self.that.parse(site.field("that"))?;
        Ok(Requirement { that, otherwise: self.otherwise.clone() })
    }
}

impl ResultEntry {
    fn declare(&self, site: Site) -> Result<DeclaredResult, Diagnostic> {
        Ok(DeclaredResult {
            dtype: self.dtype.parse(site.field("dtype"))?,
            shape: self.shape.parse(site.field("shape"))?,
        })
    }
}
