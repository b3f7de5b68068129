//! What an op declared in YAML says about layouts.

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::{Diagnostic, Name, Site};

use crate::code::{Source, optional};
use crate::op::{bad, input_position};
use crate::{Code, OpHeader};

/// What an op asks of layouts. An op that has this key is pinned.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Layouts")]
pub(crate) struct LayoutsEntry {
    /// The layouts that it wants for its operands.
    #[serde(default)]
    wants: Vec<WantEntry>,
    /// The operands that take the layout that is wanted for its result, element for element.
    #[serde(default)]
    unwinds: Vec<UnwindEntry>,
    /// The layout of its result: the first whose condition holds.
    #[serde(default)]
    result: Vec<ResultLayoutEntry>,
    /// A temporary that it copies an operand through.
    staging: Option<StagingEntry>,
}

/// A layout that an op wants for an operand.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Want")]
struct WantEntry {
    /// The operand.
    input: Name,
    /// The layout.
    layout: LayoutEntry,
    /// When it is wanted.
    when: Option<Source>,
    /// The highest priority wins. The default is 0.
    priority: Option<Source>,
    /// The other operands that must have their layouts first.
    #[serde(default)]
    needs: Vec<Name>,
}

/// An operand that layouts are unwound to.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Unwind")]
struct UnwindEntry {
    /// The operand, which has as many elements as the result.
    input: Name,
    /// When it is unwound to.
    when: Option<Source>,
}

/// A layout of an op's result.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ResultLayout")]
struct ResultLayoutEntry {
    /// The layout.
    layout: LayoutEntry,
    /// When it applies.
    when: Option<Source>,
}

/// A temporary that an operand is copied through, on a machine with several tiles.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Staging")]
struct StagingEntry {
    /// The operand.
    input: Name,
    /// The temporary's layout.
    layout: LayoutEntry,
    /// When it is used.
    when: Option<Source>,
    /// When it is skipped after all. This reads `run`, the length of the runs that the operand's
    /// last axis is stored in.
    unless: Option<Source>,
}

/// A layout. It has exactly one of `like`, `split`, `grain` and `tiles`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Layout")]
struct LayoutEntry {
    /// Each element lies with its match in this input.
    like: Option<Name>,
    /// Even boxes, cut along these axes.
    split: Option<Source>,
    /// Runs that are multiples of this many elements, from the first tile on.
    grain: Option<Source>,
    /// One equal run for each of these tiles, which count from the first that the op may use.
    tiles: Option<Source>,
    /// The tensor is reshaped to this before `order` applies.
    shape: Option<Source>,
    /// The storage has the tensor's axes in this order, and it is the storage that is divided.
    order: Option<Source>,
    /// Each tile's part is padded to a multiple of this many elements.
    pad_to: Option<Source>,
}

/// How a declared layout divides a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Division {
    /// As this operand is divided.
    Like(usize),
    /// Along these axes.
    Split(Code),
    /// At multiples of this.
    Grain(Code),
    /// Among these tiles.
    Tiles(Code),
}

/// A declared layout, and when it applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayoutRule {
    /// The mapping that declares it.
    pub site: Site,
    /// Its condition.
    pub when: Option<Code>,
    /// How it divides the storage.
    pub division: Division,
    /// The shape that `order` permutes.
    pub shape: Option<Code>,
    /// The order of the storage's axes.
    pub order: Option<Code>,
    /// What each tile's part is padded to a multiple of.
    pub pad_to: Option<Code>,
}

/// A layout that is wanted for an operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Want {
    /// The operand.
    pub input: usize,
    /// The layout.
    pub layout: LayoutRule,
    /// Its priority.
    pub priority: Option<Code>,
    /// The operands that must exist first.
    pub needs: Vec<usize>,
}

/// A declared temporary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagingRule {
    /// The operand that is copied through it.
    pub input: usize,
    /// Its layout.
    pub layout: LayoutRule,
    /// When it is skipped, which reads [`StagingRule::RUN`].
    pub unless: Option<Code>,
}

impl StagingRule {
    /// The name of the length of the runs that the operand's last axis is stored in.
    pub const RUN: &str = "run";
}

/// All that an op declares about layouts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpLayouts {
    /// What it wants for its operands.
    pub wants: Vec<Want>,
    /// The operands that are unwound to, each with its condition.
    pub unwinds: Vec<(usize, Option<Code>)>,
    /// The layouts of its result, of which the first that applies is taken.
    pub result: Vec<LayoutRule>,
    /// Its temporary.
    pub staging: Option<StagingRule>,
}

impl OpLayouts {
    /// Every expression that reads only the op's inputs and attributes.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        let rules = self.wants.iter().map(|want| &want.layout).chain(&self.result);
        let in_rules =
            rules.chain(self.staging.iter().map(|staging| &staging.layout)).flat_map(|rule| {
                let division = match &rule.division {
                    Division::Like(_) => None,
                    Division::Split(code) | Division::Grain(code) | Division::Tiles(code) => {
                        Some(code)
                    }
                };
                [&rule.when, &rule.shape, &rule.order, &rule.pad_to]
                    .into_iter()
                    .flatten()
                    .chain(division)
            });
        let priorities = self.wants.iter().flat_map(|want| &want.priority);
        in_rules.chain(priorities).chain(self.unwinds.iter().flat_map(|unwind| &unwind.1))
    }
}

/// Reads each entry of the list under `key`.
fn each<E, T>(
    entries: &[E],
    site: &Site,
    key: &str,
    read: impl Fn(&E, Site) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    entries
        .iter()
        .enumerate()
        .map(|(index, entry)| read(entry, site.field(key).item(index)))
        .collect()
}

impl LayoutsEntry {
    pub(crate) fn declare(&self, header: &OpHeader, site: &Site) -> Result<OpLayouts, Diagnostic> {
        let input = |name: &Name, site: &Site| input_position(header, name, site.field("input"));
        let wants = each(&self.wants, site, "wants", |entry, site| {
            Ok(Want {
                input: input(&entry.input, &site)?,
                layout: entry.layout.declare(header, entry.when.as_ref(), &site)?,
                priority: optional(entry.priority.as_ref(), &site, "priority")?,
                needs: each(&entry.needs, &site, "needs", |name, site| {
                    input_position(header, name, site)
                })?,
            })
        })?;
        let unwinds = each(&self.unwinds, site, "unwinds", |entry, site| {
            Ok((input(&entry.input, &site)?, optional(entry.when.as_ref(), &site, "when")?))
        })?;
        let result = each(&self.result, site, "result", |entry, site| {
            entry.layout.declare(header, entry.when.as_ref(), &site)
        })?;
        let staging = self.staging.as_ref().map(|entry| {
            let site = site.field("staging");
            Ok::<_, Diagnostic>(StagingRule {
                input: input(&entry.input, &site)?,
                layout: entry.layout.declare(header, entry.when.as_ref(), &site)?,
                unless: optional(entry.unless.as_ref(), &site, "unless")?,
            })
        });
        Ok(OpLayouts { wants, unwinds, result, staging: staging.transpose()? })
    }
}

impl LayoutEntry {
    /// `holder` is the mapping that has this under `layout`, beside its `when`.
    fn declare(
        &self,
        header: &OpHeader,
        when: Option<&Source>,
        holder: &Site,
    ) -> Result<LayoutRule, Diagnostic> {
        let site = holder.field("layout");
        let division = match (&self.like, &self.split, &self.grain, &self.tiles) {
            (Some(_), None, None, None)
                if self.shape.is_some() || self.order.is_some() || self.pad_to.is_some() =>
            {
                let message = "`like` takes its order and padding from that input";
                return Err(bad(site.key("like"), message, "remove `shape`, `order` and `pad_to`"));
            }
            (Some(name), None, None, None) => {
                Division::Like(input_position(header, name, site.field("like"))?)
            }
            (None, Some(axes), None, None) => Division::Split(axes.parse(site.field("split"))?),
            (None, None, Some(grain), None) => Division::Grain(grain.parse(site.field("grain"))?),
            (None, None, None, Some(tiles)) => Division::Tiles(tiles.parse(site.field("tiles"))?),
            _ => {
                return Err(bad(
                    site,
                    "a layout has `like`, `split`, `grain` or `tiles`",
                    "give exactly one of them",
                ));
            }
        };
        Ok(LayoutRule {
            when: optional(when, holder, "when")?,
            division,
            shape: optional(self.shape.as_ref(), &site, "shape")?,
            order: optional(self.order.as_ref(), &site, "order")?,
            pad_to: optional(self.pad_to.as_ref(), &site, "pad_to")?,
            site,
        })
    }
}
