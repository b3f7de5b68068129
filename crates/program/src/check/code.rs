//! The proof that every step's code is resident, and that the resident code always fits.
//!
//! A function whose code no step moves is always resident, as `main` is. Any other is nowhere when
//! the first run starts. What a run leaves at a place depends only on its last move there, so every
//! later run starts as the second does, and two runs prove them all.

use std::collections::BTreeMap;

use tuck_ir::{Name, Size};
use tuck_ops::{Checked, CodePlace, Oracle, code_moves};

use super::fault;
use crate::{CodeUse, Program};

pub(super) fn check(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let (plan, moves) = (&program.plan, code_moves(oracle, &program.plan.graph)?);
    if moves.is_empty() && program.code.memory.is_none() {
        return Ok(());
    }
    let used = CodeUse::of(oracle, program)?;
    let bytes = |function: &Name| {
        used.functions.get(function).map_or(0, |&steps| program.code.of(steps) as u128)
    };
    let mut places: BTreeMap<&Name, Vec<CodePlace>> =
        moves.values().map(|step| (&step.function, Vec::new())).collect();
    let fixed = used.functions.keys().filter(|function| !places.contains_key(function));
    let mut resident = program.code.of(used.main) as u128 + fixed.map(bytes).sum::<u128>();
    let steps = || plan.graph.values().filter(|&value| plan.does_work(value));
    for value in steps().chain(steps()) {
        let name = &plan.graph[value].name;
        if let Some(step) = moves.get(&value) {
            let (function, held) = (&step.function, places.entry(&step.function).or_default());
            if let Some(source) = step.from.filter(|source| !held.contains(source)) {
                return Err(fault(
                    name,
                    format!("copies the code of `{function}`, which is not in {source}"),
                ));
            }
            if step.is_load() && step.to != Some(CodePlace::RESIDENT) {
                return Err(fault(name, "loads code to a place where it can't run"));
            }
            resident -= if held.contains(&CodePlace::RESIDENT) { bytes(function) } else { 0 };
            held.retain(|&place| place != step.to.unwrap_or(CodePlace::RESIDENT));
            held.extend(step.to);
            resident += if held.contains(&CodePlace::RESIDENT) { bytes(function) } else { 0 };
        }
        let is_absent = |function: &Name| {
            places.get(function).is_some_and(|held| !held.contains(&CodePlace::RESIDENT))
        };
        if let Some(frame) = plan[value].within.iter().find(|frame| is_absent(&frame.function)) {
            return Err(fault(
                name,
                format!("runs while the code of `{}` is not resident", frame.function),
            ));
        }
        if let Some(memory) = program.code.memory.filter(|&memory| resident > memory as u128) {
            let (resident, memory) =
                (Size(resident.try_into().unwrap_or(usize::MAX)), Size(memory));
            return Err(fault(
                name,
                format!("has {resident} of code resident, in a code memory of {memory}"),
            ));
        }
    }
    Ok(())
}
