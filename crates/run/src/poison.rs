//! Which bytes of the arena are dead when, so that a step that reads them gives a wrong answer that shows.

use std::ops::Range;

use tuck_ir::Value;
use tuck_program::Program;

/// NaN in every float type.
pub(crate) const POISON: u8 = 0xFF;

/// The bytes that are dead before the first step, then those that die with each of `steps`.
pub(crate) fn deaths(program: &Program, steps: &[Value]) -> Vec<Vec<Range<usize>>> {
    let (mut deaths, mut filled) = (vec![Vec::new(); steps.len() + 1], Vec::new());
    for buffer in &program.buffers {
        for member in &buffer.members {
            let bytes = buffer.layout.offset + member.bytes.start..buffer.layout.offset + member.bytes.end;
            if member.first.is_none() {
                filled.push(bytes.clone());
            }
            if let Some(last) = member.last {
                deaths[steps.partition_point(|&step| step <= last)].push(bytes);
            }
        }
    }
    filled.sort_by_key(|bytes| bytes.start);
    let mut start = 0;
    for bytes in filled {
        deaths[0].push(start..bytes.start.max(start));
        start = start.max(bytes.end);
    }
    deaths[0].push(start..program.arena_bytes());
    deaths
}
