//! Reading the `kernel` key of an op.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::{Diagnostic, Name, Site, SweepDirection};

use super::header::{OpHeader, bad_op};
use super::kernel::{CDeclaration, FormatRule, KernelDeclaration, OverlapRule};
use crate::code::{Source, parse_optional};
use crate::files::relative_to;
use crate::yaml::read_each;

/// The target's own code for an op. The op then stays one step, and its body says what that step
/// means. Each expression here may read the op's inputs and attributes, and its result as `out`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Kernel")]
pub(super) struct KernelEntry {
    /// Whether its operands and its result must be dense and row-major, unless `formats` says
    /// otherwise. The default is `true` for a kernel with `c`, and `false` for one with a hook,
    /// which is told their strides.
    dense: Option<bool>,
    /// How some of its tensors must be stored, by the name of the input, or `out` for the result.
    #[serde(default)]
    formats: IndexMap<Name, FormatEntry>,
    /// The memory of the target in which its result, its scratch, and those of its operands that
    /// are not weights must lie.
    memory: Option<Name>,
    /// How many bytes of working space it needs. They lie in the arena while the step runs.
    scratch: Option<Source>,
    /// What one call costs, in arithmetic operations or in the target's own unit. It need not be
    /// whole. The default is the arithmetic of the body.
    cost: Option<Source>,
    /// For each axis of the result, the number that the bounds of a piece must be multiples of, or
    /// 0 if the axis may not be cut. By default, it may be cut wherever its body can be.
    grains: Option<Source>,
    /// The order in which it works, which lets its result overlap an operand.
    overlap: Option<OverlapEntry>,
    /// Its C function. Without one, the emitted C calls the hook `model_op_NAME`.
    c: Option<CEntry>,
}

/// A kernel's promise to finish each band of its result before it starts the next, and to read for
/// a band only what the body needs for it. The result may then lie over most of an operand.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Overlap")]
struct OverlapEntry {
    /// The input that the result may overlap.
    over: Name,
    /// Which band comes first.
    #[serde(default)]
    order: BandOrder,
    /// The axis of the result that is cut into bands. The default is the outermost one that is
    /// longer than 1.
    axis: Option<Source>,
    /// How many indices of that axis it works on together. The default is 1.
    band: Option<Source>,
    /// The fewest bytes by which the result must start before the operand, or end after it if the
    /// order is backward. tuck leaves more if the body needs that.
    lead: Option<Source>,
    /// The condition under which it works in this order.
    when: Option<Source>,
}

/// The order of a kernel's bands.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BandOrder {
    /// From the first band to the last.
    #[default]
    Forward,
    /// From the last band to the first.
    Backward,
    /// Whichever packs better. The arguments of the kernel's `c` can read it as `is_backward`.
    Either,
}

impl From<BandOrder> for SweepDirection {
    fn from(order: BandOrder) -> Self {
        match order {
            BandOrder::Forward => Self::Forward,
            BandOrder::Backward => Self::Backward,
            BandOrder::Either => Self::Either,
        }
    }
}

/// The C function that runs a kernel.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CFunction")]
struct CEntry {
    /// The file that defines it, relative to this one. Its text becomes a part of the emitted C.
    file: String,
    /// Its name.
    function: Name,
    /// An expression for each argument. An input, `out` or `scratch` is passed as a pointer.
    arguments: Vec<Source>,
    /// Sizes that are passed after the arguments, and are not constants in the C. Steps that differ
    /// only in these share their code.
    #[serde(default)]
    variables: Vec<Source>,
}

/// How a tensor is stored: densely, but for the padding. `{}` is dense and row-major.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Format")]
struct FormatEntry {
    /// The order in which the axes are stored, outermost first. `[0, 2, 3, 1]` stores an NCHW
    /// tensor with its channels last.
    order: Option<Source>,
    /// For each axis of the tensor, the number that its stored extent is rounded up to a multiple
    /// of. The padding holds arbitrary bytes.
    pad_to: Option<Source>,
    /// What the address of its first element is a multiple of, in bytes.
    align: Option<Source>,
}

impl KernelEntry {
    pub(super) fn declare(
        &self,
        header: &OpHeader,
        site: Site,
    ) -> Result<KernelDeclaration, Diagnostic> {
        let mut input_formats = vec![None; header.inputs.len()];
        let mut result_format = None;
        let formats = site.field("formats");
        for (name, entry) in &self.formats {
            let format = Some(entry.declare(&formats.field(name))?);
            if **name == *KernelDeclaration::RESULT {
                result_format = format;
            } else {
                input_formats[header.input_position(name, formats.key(name))?] = format;
            }
        }
        let overlap = self.overlap.as_ref().map(|it| it.declare(header, site.field("overlap")));
        let kernel = KernelDeclaration {
            overlap: overlap.transpose()?,
            is_dense: self.dense.unwrap_or(self.c.is_some()),
            input_formats,
            result_format,
            memory: self.memory.clone(),
            scratch: parse_optional(self.scratch.as_ref(), &site, "scratch")?,
            cost: parse_optional(self.cost.as_ref(), &site, "cost")?,
            grains: parse_optional(self.grains.as_ref(), &site, "grains")?,
            c: self.c.as_ref().map(|c| c.declare(site.field("c"))).transpose()?,
            site,
        };
        check_reserved_names(header, &kernel)?;
        check_order_is_passed(&kernel)?;
        Ok(kernel)
    }
}

impl OverlapEntry {
    fn declare(&self, header: &OpHeader, site: Site) -> Result<OverlapRule, Diagnostic> {
        Ok(OverlapRule {
            over: header.input_position(&self.over, site.field("over"))?,
            direction: self.order.into(),
            axis: parse_optional(self.axis.as_ref(), &site, "axis")?,
            band: parse_optional(self.band.as_ref(), &site, "band")?,
            lead: parse_optional(self.lead.as_ref(), &site, "lead")?,
            when: parse_optional(self.when.as_ref(), &site, "when")?,
            site,
        })
    }
}

impl CEntry {
    fn declare(&self, site: Site) -> Result<CDeclaration, Diagnostic> {
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let starts_well = self.function.starts_with(|first: char| !first.is_ascii_digit());
        if !starts_well || !self.function.chars().all(is_word) {
            let message = format!("`{}` can't be the name of a C function", self.function);
            let help = "give just the name here, and what it takes under `arguments`";
            return Err(bad_op(site.field("function"), message, help));
        }
        Ok(CDeclaration {
            file: relative_to(site.file(), &self.file),
            function: self.function.clone(),
            arguments: read_each(&self.arguments, &site, "arguments", Source::parse)?,
            variables: read_each(&self.variables, &site, "variables", Source::parse)?,
            site,
        })
    }
}

impl FormatEntry {
    fn declare(&self, site: &Site) -> Result<FormatRule, Diagnostic> {
        Ok(FormatRule {
            order: parse_optional(self.order.as_ref(), site, "order")?,
            pad_to: parse_optional(self.pad_to.as_ref(), site, "pad_to")?,
            align: parse_optional(self.align.as_ref(), site, "align")?,
        })
    }
}

/// Refuses an input or an attribute that would hide one of the kernel's own names.
fn check_reserved_names(header: &OpHeader, kernel: &KernelDeclaration) -> Result<(), Diagnostic> {
    let mut reserved = vec![KernelDeclaration::RESULT, KernelDeclaration::SCRATCH];
    reserved.extend(kernel.has_both_orders().then_some(KernelDeclaration::IS_BACKWARD));
    let mut names = header.input_names().chain(header.attributes.iter().map(|slot| &slot.name));
    let Some(name) = names.find(|name| reserved.contains(&&***name)) else { return Ok(()) };
    let message = format!("`{name}` has a meaning of its own in the expressions of a kernel");
    Err(bad_op(kernel.site.clone(), message, "rename that input or attribute"))
}

/// Refuses a kernel that may be run in either order, but whose code would not learn which.
fn check_order_is_passed(kernel: &KernelDeclaration) -> Result<(), Diagnostic> {
    if !kernel.has_both_orders() || kernel.c.is_some() {
        return Ok(());
    }
    let site = kernel.site.field("overlap").field("order");
    let help = "give the kernel a `c` that takes `is_backward`, or say `forward` or `backward`";
    Err(bad_op(site, "a hook is not told which order to work in".to_string(), help))
}
