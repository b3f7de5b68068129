//! Rewrite rules.

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Name, Site};

use crate::code::{Code, Source};
use crate::files::is_built_in;
use crate::pattern::read_pattern;
use crate::yaml::Document;

/// A rule, or the name or path of a pass whose rules to take.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code)]
pub enum RuleEntry {
    Pass(String),
    Rule(RuleFile),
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
    /// The pattern, or a list of patterns of which any may match. A bare name is a variable.
    #[serde(rename = "match")]
    pattern: Source,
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
    /// Whether the replacement is taken wherever the rule applies, whatever it costs.
    #[serde(default)]
    always: bool,
}

/// A parsed rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Its name.
    pub name: Name,
    /// Why it holds.
    pub doc: String,
    /// The patterns, of which any may match.
    pub patterns: Vec<Code>,
    /// The conditions, which must all hold.
    pub conditions: Vec<Code>,
    /// The replacement.
    pub replacement: Code<Block>,
    /// Whether it may change rounding.
    pub rounding: bool,
    /// Whether it wins whatever it costs.
    pub always: bool,
    /// The mapping that declares it.
    pub site: Site,
}

impl Rule {
    /// Whether it is one of tuck's own.
    pub fn is_built_in(&self) -> bool {
        is_built_in(&self.site)
    }

    /// Refuses the rule if it matches or makes a variant, for a pass that knows of none.
    pub(crate) fn refuse_variants(&self) -> Result<(), Diagnostic> {
        let patterns = self.patterns.iter().map(|code| (&code.variant, &code.site));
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
        let RuleFile { name, doc, pattern, when, to, rounding, always } = document.read()?;
        let site = &document.site;
        let patterns = parse_one_or_more(document, "match", &pattern, read_pattern)?;
        if patterns.is_empty() {
            return Err(Diagnostic::error("bad-rule", format!("`{name}` has no pattern"))
                .at(site.field("match"), "here")
                .help("add one"));
        }
        let conditions = match when {
            Some(when) => parse_one_or_more(document, "when", &when, Code::expression)?,
            None => Vec::new(),
        };
        Ok(Self {
            name,
            doc: doc.trim().into(),
            patterns,
            conditions,
            replacement: Code::replacement(&to.text, site.field("to"))?,
            rounding,
            always,
            site: site.clone(),
        })
    }
}

/// Parses a rule's key that holds either a list of expressions, or just `source`.
fn parse_one_or_more(
    rule: &Document,
    key: &str,
    source: &Source,
    parse: fn(&str, Site) -> Result<Code, Diagnostic>,
) -> Result<Vec<Code>, Diagnostic> {
    let Some(items) = rule.get(key).and_then(|list| list.items()) else {
        return Ok(vec![parse(&source.text, rule.site.field(key))?]);
    };
    items.iter().map(|item| parse(&item.read::<Source>()?.text, item.site.clone())).collect()
}
