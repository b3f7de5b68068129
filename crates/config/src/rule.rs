//! Rewrite rules.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::syntax::{Block, Expr, ExprKind, parse_bindings, parse_placement};
use tuck_ir::{Diagnostic, Name, Placement, Site};

use crate::code::{Code, Source};
use crate::files::is_built_in;
use crate::pattern::{RulePattern, contains};
use crate::schema_parts::Nested;
use crate::target::Target;
use crate::yaml::Document;

/// A rule, or the name or path of a pass whose rules to take.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code)]
pub enum RuleEntry {
    Pass(String),
    Rule(RuleFile),
}

/// A pattern, a list of patterns, or several roots by their names.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code)]
enum PatternEntry {
    OneRoot(Source),
    Roots(BTreeMap<String, Source>),
}

/// A rewrite rule. It states that whatever matches the pattern and meets the conditions is equal to
/// the replacement.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rule")]
pub struct RuleFile {
    /// The name that explanations use.
    name: Name,
    /// Why the rule holds, and what it is for.
    #[serde(default)]
    doc: String,
    /// The pattern, or a list of patterns of which any may match. A bare name is a variable. A
    /// mapping is one pattern with several roots, each of which the replacement must define.
    #[serde(rename = "match")]
    _pattern: Nested<PatternEntry>,
    /// A condition on types, shapes, attributes and constants, or a list of conditions that must
    /// all hold.
    when: Option<Source>,
    /// The replacement. Lines of the form `name = expression` may come before it. In an
    /// `inplace` pass it may end in a variant, as a pattern may: `over x`, `view` or `holds a, b`.
    to: Source,
    /// Whether the two sides may round differently, or differ where an operand is not finite. The
    /// replacement still must not overflow or underflow where the pattern doesn't.
    #[serde(default)]
    rounding: bool,
    /// How far each integer of the result may be from the pattern's, as where a quantization rounds
    /// another way. Any more than 0 implies `rounding`.
    #[serde(default)]
    steps: u32,
    /// Conditions on the values of weights, which are unknown while compiling. The rule is applied
    /// without them, and tested only where they hold.
    assuming: Option<Source>,
    /// Whether the replacement is taken wherever the rule applies, whatever it costs.
    #[serde(default)]
    always: bool,
    /// As `always`, except at an op that a rule with `always` replaces too.
    #[serde(default)]
    fallback: bool,
    /// Where the ops of the replacement put their results: one of the target's `memories`, or tiles
    /// as in `device 1 io`.
    place: Option<String>,
    /// Whether `inplace` may take the replacement where that adds arithmetic, as when another reader
    /// still needs an op that it takes in. The default is true, except in built-in rules.
    recompute: Option<bool>,
}

/// A parsed rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Its name.
    pub name: Name,
    /// Why it holds.
    pub doc: String,
    /// The patterns, of which any may match.
    pub patterns: Vec<RulePattern>,
    /// The name of each root, if `match` is a mapping.
    pub root_names: Vec<Name>,
    /// The conditions, which must all hold.
    pub conditions: Vec<Code>,
    /// The replacement. Where the roots have names, its result is the first of them.
    pub replacement: Code<Block>,
    /// Whether it may change rounding.
    pub rounding: bool,
    /// How far it may move an integer of the result.
    pub steps: u32,
    /// The conditions that are taken on trust.
    pub assumptions: Vec<Code>,
    /// Whether it wins whatever it costs.
    pub always: bool,
    /// Whether it gives way to any other rule that always wins. It does so itself elsewhere.
    pub fallback: bool,
    /// Where the results of its replacement lie.
    pub place: Option<Place>,
    /// Whether `inplace` may take it where that adds arithmetic.
    pub recompute: bool,
    /// The mapping that declares it.
    pub site: Site,
}

/// Where a rule asks for its results to lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the memory of this name.
    Memory(Name),
    /// On these tiles.
    Tiles(Placement),
}

impl Place {
    fn parse(text: &str, site: &Site) -> Result<Self, Diagnostic> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            [word] if word != "io" && word != "device" => Ok(Self::Memory(word.into())),
            _ => parse_placement(text, site).map(Self::Tiles),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(name) => f.write_str(name),
            Self::Tiles(placement) => placement.fmt(f),
        }
    }
}

impl Rule {
    /// The function by which a condition asks how many readers a value has.
    pub const READERS: &str = "readers";

    /// Whether it is one of tuck's own.
    pub fn is_built_in(&self) -> bool {
        is_built_in(&self.site)
    }

    /// Whether an expression asks how many readers a value has.
    pub fn asks_for_readers(expr: &Expr) -> bool {
        contains(
            expr,
            &|it| matches!(&it.item, ExprKind::Call(call) if **call.name == *Self::READERS),
        )
    }

    /// Whether some condition asks how many readers a value has.
    pub fn counts_readers(&self) -> bool {
        self.conditions.iter().any(|condition| Self::asks_for_readers(&condition.tree))
    }

    /// Each root of each pattern.
    pub fn roots(&self) -> impl Iterator<Item = &Code> {
        self.patterns.iter().flat_map(|pattern| &pattern.roots)
    }

    /// The replacement of the root at this position.
    pub fn replacement_of(&self, root: usize) -> Cow<'_, Code<Block>> {
        let Some(name) = self.root_names.get(root) else { return Cow::Borrowed(&self.replacement) };
        let mut code = self.replacement.clone();
        code.tree.result.item = ExprKind::Name(name.clone());
        Cow::Owned(code)
    }

    /// Refuses the rule if it places its results in a memory that a target doesn't have.
    pub fn check_place(&self, target: &Target) -> Result<(), Diagnostic> {
        let Some(Place::Memory(name)) = &self.place else { return Ok(()) };
        if target.arenas().iter().any(|memory| memory.name == *name) {
            return Ok(());
        }
        Err(Diagnostic::error("unknown-name", format!("the target has no memory called `{name}`"))
            .at(self.site.field("place"), "here")
            .help(target.help_on_memory(name)))
    }

    /// Refuses the rule if it matches or makes a variant, for a pass that knows of none.
    pub(crate) fn refuse_variants(&self) -> Result<(), Diagnostic> {
        let patterns = self.roots().map(|code| (&code.variant, &code.site));
        for (variant, site) in patterns.chain([(&self.replacement.variant, &self.replacement.site)])
        {
            if let Some(note) = variant {
                let message =
                    format!("`{}` has a variant, but is a rule of a `rewrite` pass", self.name);
                return Err(Diagnostic::error("bad-rule", message)
                    .at(site.within(&note.word.span), "only `inplace` chooses variants")
                    .help(format!("give the rule to the pass `inplace`, or remove `{note}`")));
            }
        }
        Ok(())
    }

    pub(crate) fn read(document: &Document) -> Result<Self, Diagnostic> {
        let RuleFile {
            name,
            doc,
            _pattern,
            when,
            to,
            rounding,
            steps,
            assuming,
            always,
            fallback,
            place,
            recompute,
        } = document.read()?;
        let site = &document.site;
        let mut root_names = Vec::new();
        let patterns = match document.get("match").and_then(|roots| roots.entries()) {
            Some(roots) => {
                root_names.extend(roots.iter().map(|(name, _)| Name::from(name.as_str())));
                vec![RulePattern::of_roots(&roots, site.field("match"))?]
            }
            None => parse_one_or_more(document, "match", RulePattern::of_text)?,
        };
        if patterns.is_empty() {
            return Err(Diagnostic::error("bad-rule", format!("`{name}` has no pattern"))
                .at(site.field("match"), "here")
                .help("add one"));
        }
        let conditions = match when {
            Some(_) => parse_one_or_more(document, "when", Code::expression)?,
            None => Vec::new(),
        };
        let assumptions = match assuming {
            Some(_) => parse_one_or_more(document, "assuming", Code::expression)?,
            None => Vec::new(),
        };
        let replacement = if root_names.is_empty() {
            Code::replacement(&to.text, site.field("to"))?
        } else {
            read_definitions(&to.text, &root_names, site)?
        };
        let place = place.map(|text| Place::parse(&text, &site.field("place")));
        Ok(Self {
            name,
            doc: doc.trim().into(),
            patterns,
            root_names,
            conditions,
            replacement,
            rounding: rounding || steps > 0,
            steps,
            assumptions,
            always: always || fallback,
            fallback,
            place: place.transpose()?,
            recompute: recompute.unwrap_or(!is_built_in(site)),
            site: site.clone(),
        })
    }
}

/// Parses the replacement of the rule at `rule`, which has a line for each of its roots.
fn read_definitions(text: &str, roots: &[Name], rule: &Site) -> Result<Code<Block>, Diagnostic> {
    let site = rule.field("to");
    let bindings = parse_bindings(text, &site)?;
    let is_defined = |root: &Name| bindings.iter().flat_map(|it| &it.names).any(|it| **it == *root);
    if let Some(root) = roots.iter().find(|root| !is_defined(root)) {
        let message = format!("the replacement doesn't define the root `{root}`");
        return Err(Diagnostic::error("bad-rule", message)
            .at(site, "the replacement")
            .at(rule.field("match").key(root), "the root")
            .help(format!("add a line `{root} = …`")));
    }
    let result = Expr { item: ExprKind::Name(roots[0].clone()), span: 0..text.len() };
    Ok(Code { tree: Block { bindings, result }, text: text.into(), site, variant: None })
}

/// Parses a rule's key that holds either a list of expressions, or just one.
fn parse_one_or_more<T>(
    rule: &Document,
    key: &str,
    parse: fn(&str, Site) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    let Some(value) = rule.get(key) else { return Ok(Vec::new()) };
    let items = value.items().unwrap_or_else(|| vec![value]);
    items.iter().map(|item| parse(&item.read::<Source>()?.text, item.site.clone())).collect()
}
