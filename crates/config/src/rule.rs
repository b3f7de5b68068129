//! Rewrite rules.

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Name, Site};

use crate::code::Source;
use crate::pattern::read_pattern;
use crate::{BUILT_IN, Code, Document};

/// A rule, or the name or path of a pass whose rules to take.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code)]
pub enum RuleEntry {
    Pass(String),
    Rule(RuleFile),
}

/// A rule: whatever matches the pattern and meets the conditions equals the replacement.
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
    /// The replacement, after any `name = expression` lines.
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
        self.site.file().is_some_and(|path| path.starts_with(BUILT_IN))
    }

    pub(crate) fn read(document: &Document) -> Result<Self, Diagnostic> {
        let RuleFile { name, doc, pattern, when, to, rounding, always } = document.read()?;
        let site = &document.site;
        type Parser = fn(&str, Site) -> Result<Code, Diagnostic>;
        let each = |key: &str, source: &Source, parse: Parser| {
            let Some(items) = document.get(key).and_then(|list| list.items()) else {
                return parse(&source.0, site.field(key)).map(|code| vec![code]);
            };
            items.iter().map(|item| parse(&item.read::<Source>()?.0, item.site.clone())).collect()
        };
        let patterns = each("match", &pattern, read_pattern)?;
        if patterns.is_empty() {
            return Err(Diagnostic::error("bad-rule", format!("`{name}` has no pattern"))
                .at(site.field("match"), "here")
                .help("add one"));
        }
        let conditions =
            when.map_or(Ok(Vec::new()), |when| each("when", &when, Code::expression))?;
        Ok(Self {
            name,
            doc: doc.trim().into(),
            patterns,
            conditions,
            replacement: Code::block(&to.0, site.field("to"))?,
            rounding,
            always,
            site: site.clone(),
        })
    }
}
