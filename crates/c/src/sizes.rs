//! The sizes of a run: how a caller gives them, and how `NAME_run` checks and keeps them.
//!
//! Every refusal comes before the first step, so a run that is refused has written nothing. The sizes
//! of the state change only after the last step.

use tuck_ir::{Dimension, Type, listed};
use tuck_program::{Program, StoredSize};

use crate::code::CCode;
use crate::count::{dimension_variable, spelled};
use crate::memory::MemoryMap;

pub(crate) const USAGE: &str = "\
/* This model has bounded dimensions. Each has macros for its least size and its greatest.
 *
 * One with an _INDEX is yours to choose: give its size at that index of `sizes`, with each run. One with an _OFFSET is
 * the length of a cache, which each run changes. It is the uint64_t at that offset, and 0 after a reset.
 *
 * The _SHAPE of a tensor is that of the greatest sizes, and gives it its _STRIDES in every run. A smaller run uses only
 * the first indices of each axis, so its rows may have gaps between them. _EXTENT_N(...) is how many axis N has. */
";

/// The statements that define each dimension's variable, or return a refusal.
pub(crate) fn prologue(program: &Program, memory: &MemoryMap<'_>) -> String {
    let mut code = CCode::default();
    let refuse_if = |code: &mut CCode, condition: String, status: &str| {
        code.line(format_args!("if ({condition}) return @MODEL_{status};"));
    };
    for (index, dimension) in memory.chosen_dimensions.iter().enumerate() {
        let Dimension { low, high, .. } = dimension;
        // A size below the least wraps round to a huge one.
        let is_outside = format!("sizes[{index}] - {low}u > {}u", high - low);
        refuse_if(&mut code, is_outside, "SIZE_OUT_OF_RANGE");
        code.line(format_args!(
            "const idx {} = (idx)sizes[{index}];",
            dimension_variable(dimension)
        ));
    }

    let stored = program.stored_sizes();
    for size @ StoredSize { dimension, next, .. } in &stored {
        let Dimension { low, high, .. } = dimension;
        let variable = dimension_variable(dimension);
        let word = word(size, memory);
        if next.is_some() {
            refuse_if(&mut code, format!("{word} > {high}u"), "SIZE_OUT_OF_RANGE");
            let at_least = if *low > 0 { format!("{word} < {low}u ? {low} : ") } else { "".into() };
            code.line(format_args!("const idx {variable} = {at_least}(idx){word};"));
        } else {
            let has_changed = format!("{word} != 0 && {word} != (u64){variable} + 1");
            refuse_if(&mut code, has_changed, "SIZE_OUT_OF_RANGE");
        }
    }
    for StoredSize { dimension, next, .. } in &stored {
        let Some(next) = next else { continue };
        let length = spelled(next, &dimension_variable);
        refuse_if(&mut code, format!("{length} > {}", dimension.high), "CACHE_FULL");
        if next.least() < dimension.low as i64 {
            refuse_if(&mut code, format!("{length} < {}", dimension.low), "SIZE_OUT_OF_RANGE");
        }
    }
    code.finish()
}

/// The statements that keep the sizes of the state for the next run.
pub(crate) fn epilogue(program: &Program, memory: &MemoryMap<'_>) -> String {
    let mut code = CCode::default();
    for size in program.stored_sizes() {
        let value = match &size.next {
            Some(next) => spelled(next, &dimension_variable),
            None => format!("{} + 1", dimension_variable(&size.dimension)),
        };
        code.line(format_args!("{} = (u64)({value});", word(&size, memory)));
    }
    // No step may need some of them, which must not draw a warning.
    for dimension in program.plan.graph.dimensions() {
        code.line(format_args!("(void){};", dimension_variable(&dimension)));
    }
    code.finish()
}

/// The word that keeps a size, in a function that has the caller's own arguments.
pub(crate) fn word(size: &StoredSize, memory: &MemoryMap<'_>) -> String {
    format!("*(u64 *)((u8 *){} + {})", memory.arena_argument(size.arena), size.offset)
}

/// For each bounded axis of a type, the end of the name of a macro that gives its extent, and that
/// macro's body. Its parameters are the sizes that it depends on.
pub(crate) fn extent_macros(ty: &Type) -> Vec<(String, String)> {
    let signed = |dimension: &Dimension| format!("(ptrdiff_t)({})", dimension_variable(dimension));
    let of_axis = |(axis, extent): (usize, &tuck_ir::Extent)| {
        let parameters = listed(extent.dimensions().iter().map(dimension_variable));
        (
            format!("EXTENT_{axis}({parameters})"),
            format!("((size_t)({}))", spelled(extent, &signed)),
        )
    };
    ty.bounded_axes().map(of_axis).collect()
}
