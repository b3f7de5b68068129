//! Reading the `layouts` key of an op.

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::{Diagnostic, Name, Site};

use super::header::{OpHeader, bad_op};
use super::layouts::{Division, LayoutRule, OpLayouts, StagingRule, UnwindRule, Want};
use crate::code::{Source, parse_optional};
use crate::yaml::read_each;

/// How an op's operands and its result should be spread over tiles. Giving this key also pins the
/// op.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Layouts")]
pub(super) struct LayoutsEntry {
    /// The layouts that it wants for its operands.
    #[serde(default)]
    wants: Vec<WantEntry>,
    /// The operands that inherit a layout from the result. If a later op wants a layout for the
    /// result, these operands get it too, element for element.
    #[serde(default)]
    unwinds: Vec<UnwindEntry>,
    /// The layouts that its result may have. The first whose condition holds is used.
    #[serde(default)]
    result: Vec<ResultLayoutEntry>,
    /// A temporary tensor that an operand is copied into before the op reads it.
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
    /// The condition under which it is wanted.
    when: Option<Source>,
    /// Where several layouts are wanted for a tensor, the highest priority wins. The default is 0.
    priority: Option<Source>,
    /// The other operands that must have their layouts first.
    #[serde(default)]
    needs: Vec<Name>,
}

/// An operand that inherits the layout that is wanted for the op's result.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Unwind")]
struct UnwindEntry {
    /// The operand. It must have as many elements as the result.
    input: Name,
    /// The condition under which it inherits the layout.
    when: Option<Source>,
}

/// A layout of an op's result.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ResultLayout")]
struct ResultLayoutEntry {
    /// The layout.
    layout: LayoutEntry,
    /// The condition under which the result has this layout.
    when: Option<Source>,
}

/// A temporary tensor that an operand is copied into, on a machine with several tiles.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Staging")]
struct StagingEntry {
    /// The operand.
    input: Name,
    /// The temporary's layout.
    layout: LayoutEntry,
    /// The condition under which the temporary is used.
    when: Option<Source>,
    /// A condition under which the copy is skipped, because the operand's own layout will do. It
    /// can read `run`: how many elements of the operand's last axis lie next to each other.
    unless: Option<Source>,
}

/// How a tensor is spread over tiles. It has exactly one of `like`, `split`, `grain` and `tiles`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Layout")]
struct LayoutEntry {
    /// Puts each element on the same tile as the matching element of this input.
    like: Option<Name>,
    /// Cuts the tensor along these axes into boxes of about equal size.
    split: Option<Source>,
    /// Gives the tiles, from the first on, runs whose lengths are multiples of this many elements.
    grain: Option<Source>,
    /// Gives each of these tiles one run of equal length. Tile 0 is the first that the op may use.
    tiles: Option<Source>,
    /// A shape to view the tensor as, before `order` applies.
    shape: Option<Source>,
    /// The order in which the axes are stored. The tensor is reordered before it is divided.
    order: Option<Source>,
    /// Each tile's part is padded to a multiple of this many elements.
    pad_to: Option<Source>,
}

impl LayoutsEntry {
    pub(super) fn declare(&self, header: &OpHeader, site: &Site) -> Result<OpLayouts, Diagnostic> {
        let wants = read_each(&self.wants, site, "wants", |it, site| it.declare(header, &site))?;
        let unwinds =
            read_each(&self.unwinds, site, "unwinds", |it, site| it.declare(header, &site))?;
        let result = read_each(&self.result, site, "result", |entry, site| {
            entry.layout.declare(header, entry.when.as_ref(), &site)
        })?;
        let staging = match &self.staging {
            Some(entry) => Some(entry.declare(header, &site.field("staging"))?),
            None => None,
        };
        Ok(OpLayouts { wants, unwinds, result, staging })
    }
}

impl WantEntry {
    fn declare(&self, header: &OpHeader, site: &Site) -> Result<Want, Diagnostic> {
        Ok(Want {
            input: header.input_position(&self.input, site.field("input"))?,
            layout: self.layout.declare(header, self.when.as_ref(), site)?,
            priority: parse_optional(self.priority.as_ref(), site, "priority")?,
            needs: read_each(&self.needs, site, "needs", |it, site| {
                header.input_position(it, site)
            })?,
        })
    }
}

impl UnwindEntry {
    fn declare(&self, header: &OpHeader, site: &Site) -> Result<UnwindRule, Diagnostic> {
        Ok(UnwindRule {
            input: header.input_position(&self.input, site.field("input"))?,
            when: parse_optional(self.when.as_ref(), site, "when")?,
        })
    }
}

impl StagingEntry {
    fn declare(&self, header: &OpHeader, site: &Site) -> Result<StagingRule, Diagnostic> {
        Ok(StagingRule {
            input: header.input_position(&self.input, site.field("input"))?,
            layout: self.layout.declare(header, self.when.as_ref(), site)?,
            unless: parse_optional(self.unless.as_ref(), site, "unless")?,
        })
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
        Ok(LayoutRule {
            division: self.division(header, &site)?,
            when: parse_optional(when, holder, "when")?,
            shape: parse_optional(self.shape.as_ref(), &site, "shape")?,
            order: parse_optional(self.order.as_ref(), &site, "order")?,
            pad_to: parse_optional(self.pad_to.as_ref(), &site, "pad_to")?,
            site,
        })
    }

    fn division(&self, header: &OpHeader, site: &Site) -> Result<Division, Diagnostic> {
        let is_rearranged = self.shape.is_some() || self.order.is_some() || self.pad_to.is_some();
        match (&self.like, &self.split, &self.grain, &self.tiles) {
            (Some(_), None, None, None) if is_rearranged => {
                let message = "`like` takes its order and padding from that input";
                Err(bad_op(site.key("like"), message, "remove `shape`, `order` and `pad_to`"))
            }
            (Some(name), None, None, None) => {
                header.input_position(name, site.field("like")).map(Division::Like)
            }
            (None, Some(axes), None, None) => axes.parse(site.field("split")).map(Division::Split),
            (None, None, Some(size), None) => size.parse(site.field("grain")).map(Division::Grain),
            (None, None, None, Some(list)) => list.parse(site.field("tiles")).map(Division::Tiles),
            _ => {
                let message = "a layout needs one of `like`, `split`, `grain` and `tiles`";
                Err(bad_op(site.clone(), message, "give exactly one of them"))
            }
        }
    }
}
