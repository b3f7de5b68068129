//! The proof that every step's code is resident, and that the resident code always fits.
//!
//! A function whose code no step moves is always resident, as `main` is. Any other is nowhere when
//! the first run starts. What a run leaves at a place depends only on its last move there, so every
//! later run starts as the second does, and two runs prove them all.

use std::collections::BTreeMap;

use tuck_ir::{CodeSizes, Frame, Name, Size, Value};
use tuck_ops::{Checked, CodeMove, CodePlace, Oracle, code_moves};

use super::fault::fault;
use crate::{CodeUse, Program};

pub(super) fn check(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let plan = &program.plan;
    let moves = code_moves(oracle, &plan.graph)?;
    if moves.is_empty() && program.code.memory.is_none() {
        return Ok(());
    }

    let mut code = CodeResidency::at_start(program.code, CodeUse::of(oracle, program)?, &moves);
    let one_run = || plan.graph.values().filter(|&value| plan.does_work(value));
    for step in one_run().chain(one_run()) {
        let name = &plan.graph[step].name;
        if let Some(code_move) = moves.get(&step) {
            code.apply(name, code_move)?;
        }

        for Frame { function, .. } in &plan[step].within {
            if !code.is_resident(function) {
                let what = format!("runs while the code of `{function}` is not resident");
                return Err(fault(name, what));
            }
        }

        if let Some(memory) = program.code.memory
            && code.resident_bytes > memory as u128
        {
            let resident = Size(code.resident_bytes.try_into().unwrap_or(usize::MAX));
            let memory = Size(memory);
            let what = format!("has {resident} of code resident, in a code memory of {memory}");
            return Err(fault(name, what));
        }
    }
    Ok(())
}

/// Where all the code is, at one point of a run.
struct CodeResidency<'a> {
    sizes: CodeSizes,
    used: CodeUse,
    /// The places that hold each function that some step moves.
    places: BTreeMap<&'a Name, Vec<CodePlace>>,
    /// This is wide enough that no written sizes can overflow it.
    resident_bytes: u128,
}

impl<'a> CodeResidency<'a> {
    fn at_start(sizes: CodeSizes, used: CodeUse, moves: &'a BTreeMap<Value, CodeMove>) -> Self {
        let places: BTreeMap<&Name, Vec<CodePlace>> =
            moves.values().map(|code_move| (&code_move.function, Vec::new())).collect();
        let mut resident_bytes = sizes.of(used.main) as u128;
        for (function, &steps) in &used.functions {
            if !places.contains_key(function) {
                resident_bytes += sizes.of(steps) as u128;
            }
        }
        Self { sizes, used, places, resident_bytes }
    }

    fn is_resident(&self, function: &Name) -> bool {
        self.places.get(function).is_none_or(|places| places.contains(&CodePlace::RESIDENT))
    }

    /// Makes the move of the step with this name.
    fn apply(&mut self, name: &Name, code_move: &'a CodeMove) -> Checked<()> {
        let function = &code_move.function;
        let places = self.places.entry(function).or_default();
        if let Some(source) = code_move.from
            && !places.contains(&source)
        {
            let what = format!("copies the code of `{function}`, which is not in {source}");
            return Err(fault(name, what));
        }
        if code_move.is_load() && code_move.to != Some(CodePlace::RESIDENT) {
            return Err(fault(name, "loads code to a place where it can't run"));
        }

        // A function that never runs has no code.
        let steps = self.used.functions.get(function);
        let bytes = steps.map_or(0, |&steps| self.sizes.of(steps) as u128);
        if places.contains(&CodePlace::RESIDENT) {
            self.resident_bytes -= bytes;
        }
        match code_move.to {
            Some(place) if places.contains(&place) => {}
            Some(place) => places.push(place),
            // A move to nowhere is an eviction.
            None => places.retain(|&place| place != CodePlace::RESIDENT),
        }
        if places.contains(&CodePlace::RESIDENT) {
            self.resident_bytes += bytes;
        }
        Ok(())
    }
}
