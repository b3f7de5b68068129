//! Ops declared in YAML.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::syntax::{Block, enclosed, quoted};
use tuck_ir::{Diagnostic, Help, Name, Site, did_you_mean, listed};

use crate::code::{Source, optional};
use crate::op_gradient::GradientEntry;
use crate::op_layouts::LayoutsEntry;
use crate::{Code, Document, OpGradient, OpLayouts};

/// An op: one with a `body` over other ops, or an opaque one that declares its `results`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Op")]
pub(crate) struct OpFile {
    /// The name that programs and rules call it by.
    op: Name,
    /// What it computes.
    #[serde(default)]
    doc: String,
    /// The operands' names. Those at the end may be optional, written `bias?`.
    inputs: Vec<Name>,
    /// The attributes, by name.
    #[serde(default)]
    attributes: IndexMap<Name, AttributeEntry>,
    /// Conditions that the operands and attributes must meet.
    #[serde(default)]
    require: Vec<RequirementEntry>,
    /// The result in terms of other ops, after any `name = expression` lines.
    body: Option<String>,
    /// How many results the body has, if not one. It then reads `result`, the index of the one
    /// wanted.
    outputs: Option<Source>,
    /// Each input's gradient, from the result `out` and its gradient `grad`. Those left out follow
    /// from the body.
    #[serde(default)]
    gradient: GradientEntry,
    /// The inputs that are measured from data. `train` leaves a weight that is given for one as it
    /// is.
    #[serde(default)]
    statistics: Vec<Name>,
    /// Whether all that it does is to quantize or dequantize its first input, by the scale and the
    /// zero point that follow. `quantized_io` may leave such an op to the caller.
    conversion: Option<Conversion>,
    /// The type of each result of an opaque op. An op that only has a side effect has none.
    results: Option<Vec<ResultEntry>>,
    /// The ways in which it can do without fresh storage. An op with a body that has this key is
    /// pinned.
    variants: Option<Vec<VariantEntry>>,
    /// Whether an op with a body stays one step as it is written: never folded, rewritten away,
    /// fused or split.
    #[serde(default)]
    pinned: bool,
    /// What it asks of layouts.
    layouts: Option<LayoutsEntry>,
    /// Whether an opaque op has side effects. Such ops are never merged, dropped or reordered.
    #[serde(default)]
    effects: bool,
    /// An opaque op's arithmetic. The default is one operation for each element of the result.
    flops: Option<Source>,
    /// The ONNX op that imports as this one.
    onnx: Option<OnnxName>,
}

/// One attribute of an op.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Attribute")]
struct AttributeEntry {
    /// What it holds.
    #[serde(rename = "type")]
    kind: AttrType,
    /// The words that a `text` may be.
    #[serde(default)]
    one_of: Vec<Name>,
    /// Its value when it is left out: a word for `text`, or else an expression. Without one it is
    /// required.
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
    /// What to tell a user who breaks it.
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

/// A variant of an op. It has either `over` or `view`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Variant")]
struct VariantEntry {
    /// The input that the result may be written over.
    over: Option<Name>,
    /// The only input, where the result is its elements unchanged, in row-major order.
    view: Option<Name>,
    /// When the variant is on offer.
    when: Option<Source>,
    /// Higher priorities are tried first, and 0 turns the variant off. The default is the pass's.
    priority: Option<i64>,
    /// Whether the input that it is `over` already holds the result, so that nothing runs. It still
    /// counts as a write.
    #[serde(default)]
    idle: bool,
}

/// What an attribute holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AttributeType")]
pub enum AttrType {
    /// An integer.
    Int,
    /// A list of integers.
    Ints,
    /// An integer that is not negative.
    Size,
    /// A list of integers that are not negative.
    Sizes,
    /// An axis of the first input. A negative one counts from the end.
    Axis,
    /// A list of distinct axes of the first input.
    Axes,
    /// A real number.
    Float,
    /// A list of real numbers.
    Floats,
    /// A number or a truth value, kept exactly.
    Number,
    /// `true` or `false`.
    Bool,
    /// A string.
    Text,
    /// An element type.
    Dtype,
}

/// The ONNX op that imports as a tuck op. Attributes of the same name carry over.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Onnx")]
pub struct OnnxName {
    /// The op's domain. The default is ONNX's own.
    #[serde(default)]
    pub domain: String,
    /// The op's type.
    pub name: String,
    /// The input or attribute that each ONNX input becomes. The default is the op's inputs, in
    /// order.
    pub inputs: Option<Vec<Name>>,
}

/// How many operands an input stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// Exactly one.
    One,
    /// One, or none.
    Optional,
    /// All the rest, and at least one.
    Many,
}

/// One input of an op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its name.
    pub name: Name,
    /// How many operands it takes.
    pub arity: Arity,
}

impl Input {
    /// Reads `x` or `bias?`.
    pub fn parse(text: &str) -> Self {
        match text.strip_suffix('?') {
            Some(name) => Self { name: name.into(), arity: Arity::Optional },
            None => Self { name: text.into(), arity: Arity::One },
        }
    }
}

/// The declaration of one attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeSlot {
    /// Its name.
    pub name: Name,
    /// What it holds.
    pub kind: AttrType,
    /// The words that a text may be, or nothing where any will do.
    pub one_of: Vec<Name>,
    /// Its value when left out, which may read the inputs and earlier attributes.
    pub default: Option<Code>,
    /// What it means.
    pub doc: String,
}

impl AttributeSlot {
    /// Its type as YAML writes it, or the words that it may be.
    pub fn type_name(&self) -> String {
        if self.one_of.is_empty() {
            format!("{:?}", self.kind).to_lowercase()
        } else {
            listed(&self.one_of)
        }
    }
}

/// How an op is called. Primitives have one too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpHeader {
    /// The op's name.
    pub name: Name,
    /// What it computes.
    pub doc: String,
    /// Its inputs.
    pub inputs: Vec<Input>,
    /// Its attributes.
    pub attributes: Vec<AttributeSlot>,
}

/// A condition that an op sets, and the message for breaking it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    /// The condition.
    pub that: Code,
    /// The message.
    pub otherwise: String,
}

/// An op declared in YAML.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpDeclaration {
    /// How it is called.
    pub header: OpHeader,
    /// The mapping that declares it.
    pub site: Site,
    /// Its conditions.
    pub require: Vec<Requirement>,
    /// How many results it has, unless that is just one. Such an op has the attribute `result`.
    pub outputs: Option<Code>,
    /// What it means.
    pub definition: OpDefinition,
    /// The gradients that it doesn't take from its body.
    pub gradient: OpGradient,
    /// The positions of the inputs that are measured from data, and never learnt.
    pub statistics: Vec<usize>,
    /// The conversion between floats and quantized integers that it is, if it is one.
    pub conversion: Option<Conversion>,
    /// Its variants, unless it takes them from its body.
    pub variants: Option<Vec<DeclaredVariant>>,
    /// Whether no pass may replace it by its body.
    pub is_pinned: bool,
    /// What it asks of layouts, unless it takes that from its body.
    pub layouts: Option<OpLayouts>,
    /// The ONNX op that imports as it.
    pub onnx: Option<OnnxName>,
}

/// A conversion between floats and quantized integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conversion {
    /// `x / scale + zero_point`, rounded and saturated.
    Quantize,
    /// `(x - zero_point) * scale`.
    Dequantize,
}

/// What a YAML op means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OpDefinition {
    /// It is this expression over other ops.
    Body(Code<Block>),
    /// tuck knows only what it needs to plan round it.
    Opaque(Opaque),
}

/// What is known of an op without a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opaque {
    /// Each result's element type and shape.
    pub results: Vec<[Code; 2]>,
    /// Whether it has side effects.
    pub effects: bool,
    /// Its arithmetic.
    pub flops: Option<Code>,
}

/// A declared variant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredVariant {
    /// The operand that it writes over, or nothing for a view.
    pub over: Option<usize>,
    /// When it is on offer.
    pub when: Option<Code>,
    /// Its priority, if it has its own.
    pub priority: Option<i64>,
    /// Whether it runs nothing, although it counts as a write.
    pub is_idle: bool,
}

/// Reads a file that holds one op, or a list of them.
pub fn read_ops(document: &Document) -> Result<Vec<OpDeclaration>, Diagnostic> {
    let entries = document.items().unwrap_or_else(|| vec![document.clone()]);
    entries.iter().map(|entry| entry.read::<OpFile>()?.declare(&entry.site)).collect()
}

pub(crate) fn bad(site: Site, message: impl Into<String>, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::error("bad-op", message).at(site, "here").help(help)
}

/// The position of the input that the text at `site` names.
pub(crate) fn input_position(
    header: &OpHeader,
    name: &Name,
    site: Site,
) -> Result<usize, Diagnostic> {
    let names = || header.inputs.iter().map(|input| &input.name);
    let unknown = || bad(site, format!("`{name}` is not an input"), did_you_mean(name, names()));
    names().position(|input| input == name).ok_or_else(unknown)
}

impl OpFile {
    fn declare(self, site: &Site) -> Result<OpDeclaration, Diagnostic> {
        let mut header = self.header(site)?;
        let definition = self.definition(site)?;
        let outputs = match &definition {
            OpDefinition::Opaque(opaque) if opaque.results.len() > 1 => {
                Some(Source(opaque.results.len().to_string()))
            }
            _ => self.outputs.clone(),
        };
        if outputs.is_some() {
            header.attributes.push(AttributeSlot {
                name: "result".into(),
                kind: AttrType::Size,
                one_of: Vec::new(),
                default: Some(Code::expression("0", site.clone())?),
                doc: "Which of the results this is.".into(),
            });
        }
        let known = || header.inputs.iter().map(|input| &input.name).chain(self.attributes.keys());
        for (index, name) in
            self.onnx.iter().flat_map(|onnx| onnx.inputs.iter().flatten()).enumerate()
        {
            if !known().any(|known| known == name) {
                let site = site.field("onnx").field("inputs").item(index);
                return Err(bad(
                    site,
                    format!("`{name}` is no input or attribute"),
                    did_you_mean(name, known()),
                ));
            }
        }
        let requirement = |(index, entry): (usize, &RequirementEntry)| {
            let that = entry.that.parse(site.field("require").item(index).field("that"))?;
            Ok(Requirement { that, otherwise: entry.otherwise.clone() })
        };
        let require =
            self.require.iter().enumerate().map(requirement).collect::<Result<_, Diagnostic>>()?;
        let outputs = optional(outputs.as_ref(), site, "outputs")?;
        let variant =
            |(index, entry)| self.variant(entry, &header, &site.field("variants").item(index));
        let variants =
            self.variants.as_ref().map(|entries| entries.iter().enumerate().map(variant).collect());
        let variants: Option<Vec<_>> = variants.transpose()?;
        let layouts = self
            .layouts
            .as_ref()
            .map(|entry| entry.declare(&header, &site.field("layouts")))
            .transpose()?;
        let gradient = OpGradient::declare(&self.gradient, &header, &site.field("gradient"))?;
        let statistics = self
            .statistics
            .iter()
            .map(|name| input_position(&header, name, site.field("statistics")));
        let statistics = statistics.collect::<Result<_, _>>()?;
        let is_pinned = self.pinned || variants.is_some() || layouts.is_some();
        let (site, onnx) = (site.clone(), self.onnx);
        Ok(OpDeclaration {
            header,
            site,
            require,
            outputs,
            definition,
            gradient,
            statistics,
            conversion: self.conversion,
            variants,
            is_pinned,
            layouts,
            onnx,
        })
    }

    fn header(&self, site: &Site) -> Result<OpHeader, Diagnostic> {
        let inputs: Vec<_> = self.inputs.iter().map(|text| Input::parse(text)).collect();
        let mut names = vec![(&self.op, site.field("op"))];
        names.extend(
            inputs
                .iter()
                .enumerate()
                .map(|(index, input)| (&input.name, site.field("inputs").item(index))),
        );
        names.extend(self.attributes.keys().map(|name| (name, site.field("attributes").key(name))));
        for (index, (name, site)) in names.iter().enumerate() {
            if name.contains('~')
                || (*quoted(name) != ***name && !["start", "end"].contains(&&***name))
            {
                return Err(bad(
                    site.clone(),
                    format!("`{name}` can't be a name"),
                    "use letters, digits and `_`, and no keyword",
                ));
            }
            if names[..index].iter().skip(1).any(|(earlier, _)| earlier == name) {
                return Err(bad(site.clone(), format!("`{name}` is declared twice"), "rename one"));
            }
        }
        if let Some(index) = inputs
            .windows(2)
            .position(|pair| pair[0].arity != Arity::One && pair[1].arity == Arity::One)
        {
            return Err(bad(
                site.field("inputs").item(index),
                "an optional input comes before a required one",
                "move it last",
            ));
        }
        let slot = |(name, entry): (&Name, &AttributeEntry)| {
            let as_code = |word: &Source| {
                Source(if entry.kind == AttrType::Text {
                    enclosed(&word.0, '"')
                } else {
                    word.0.clone()
                })
            };
            let default = optional(
                entry.default.as_ref().map(as_code).as_ref(),
                &site.field("attributes").field(name),
                "default",
            )?;
            Ok(AttributeSlot {
                name: name.clone(),
                kind: entry.kind,
                one_of: entry.one_of.clone(),
                default,
                doc: entry.doc.clone(),
            })
        };
        let attributes = self.attributes.iter().map(slot).collect::<Result<_, Diagnostic>>()?;
        Ok(OpHeader { name: self.op.clone(), doc: self.doc.trim().into(), inputs, attributes })
    }

    fn definition(&self, site: &Site) -> Result<OpDefinition, Diagnostic> {
        if let Some(body) = &self.body {
            let declared = [self.results.is_some(), self.effects, self.flops.is_some()];
            if let Some((key, _)) =
                ["results", "effects", "flops"].iter().zip(declared).find(|key| key.1)
            {
                return Err(bad(
                    site.key(key),
                    format!("an op with a body takes its {key} from that body"),
                    "remove this key, or the body",
                ));
            }
            return Code::block(body, site.field("body")).map(OpDefinition::Body);
        }
        let Some(results) = self.results.as_deref().or(self.effects.then_some(&[])) else {
            return Err(bad(
                site.field("op"),
                format!("`{}` has no body and no results", self.op),
                "add `body:`, or `results:` to make it opaque",
            ));
        };
        if self.outputs.is_some() {
            return Err(bad(
                site.key("outputs"),
                "an opaque op has as many outputs as `results`",
                "remove this key",
            ));
        }
        if self.effects && results.len() > 1 || !self.effects && results.is_empty() {
            let message =
                "an op with side effects has at most one result, and any other has at least one";
            return Err(bad(site.key("results"), message, "change `results` or `effects`"));
        }
        let result = |(index, entry): (usize, &ResultEntry)| {
            let site = site.field("results").item(index);
            Ok([entry.dtype.parse(site.field("dtype"))?, entry.shape.parse(site.field("shape"))?])
        };
        Ok(OpDefinition::Opaque(Opaque {
            results: results.iter().enumerate().map(result).collect::<Result<_, Diagnostic>>()?,
            effects: self.effects,
            flops: optional(self.flops.as_ref(), site, "flops")?,
        }))
    }

    fn variant(
        &self,
        entry: &VariantEntry,
        header: &OpHeader,
        site: &Site,
    ) -> Result<DeclaredVariant, Diagnostic> {
        let position = |key: &str, name: &Name| input_position(header, name, site.field(key));
        let over = match (&entry.over, &entry.view) {
            (Some(name), None) => Some(position("over", name)?),
            (None, Some(name)) if header.inputs.len() == 1 && !self.effects => {
                position("view", name).map(|_| None)?
            }
            (None, Some(_)) => {
                let message = "a view runs nothing, so its op has one input and no side effects";
                return Err(bad(site.key("view"), message, "use `over` instead"));
            }
            _ => {
                return Err(bad(
                    site.clone(),
                    "a variant has either `over` or `view`",
                    "give exactly one of them",
                ));
            }
        };
        Ok(DeclaredVariant {
            over,
            when: optional(entry.when.as_ref(), site, "when")?,
            priority: entry.priority,
            is_idle: entry.idle,
        })
    }
}
