//! The checker: a proof that a Program computes its graph, sharing no code with the planner.
//!
//! The argument is an induction over the nodes. Say that a value is **intact** in some of its bytes
//! when no step has written them since the value was made. If every step finds the bytes that it
//! reads intact, and reads nothing after its own writes have covered it, then it computes what the
//! graph says. A view is its operand's bytes, so the checker derives its place again and reads
//! through it. At the end the outputs must be intact. Separately, `pieces` shows that split values
//! are computed from the right regions, `frames` that the calls of a function are the same code,
//! `code` that it is resident, `updates` that weights are written safely, and `ports` that the
//! caller can fill the inputs.
//!
//! `layouts` shows first that each element has one slot on one tile. The checker then works on the
//! tiles' addresses, and trusts no lifetime, constraint or variant that the planner recorded. Its
//! cost grows with the steps and the shares, not the bytes.
//!
//! It takes from an op what the op is: its types, its attributes and its kernel's steps. What the
//! planner asks about storage it works out again, in `in_place`, `views`, `holding` and
//! `regions`, so that one wrong answer can't be both planned and proved. `claims` checks declared
//! variants against bodies.

mod claims;
mod code;
mod exchanges;
mod frames;
mod holding;
mod in_place;
mod layouts;
mod lifetimes;
mod memory;
mod offload;
mod pieces;
mod ports;
mod regions;
mod shards;
mod strided;
mod updates;
mod views;
mod windows;

use in_place::{Shared, reads, reads_in_time};
pub use lifetimes::check_lifetimes;
use memory::{Bytes, Memory};
pub use offload::check_weights_are_remote;
pub use ports::check_feedback;
pub use regions::computes_region;
use strided::Strided;
use tuck_ir::{Diagnostic, Name, OpKind, StorageKind, Value, Variant, View};
use tuck_ops::{Checked, Meaning, Oracle};

use crate::Program;

/// Proves a program safe, or gives its first fault. `kept` holds the inputs that must survive a
/// run.
pub fn check(oracle: &dyn Oracle, program: &Program, kept: &[Value]) -> Checked<()> {
    let graph = &program.plan.graph;
    let survivors: Vec<_> =
        graph.results().map(|output| output.value).chain(kept.iter().copied()).collect();
    layouts::check(program)?;
    shards::check(oracle, program)?;
    let mut checker = Checker { program, memory: Memory::new(&program.plan, &survivors) };
    for value in graph.values() {
        checker.node(value, &*oracle.meaning(graph, value)?)?;
        checker.memory.release(value);
    }
    for value in survivors {
        if program.plan.kind(value) != StorageKind::Arena || !program.plan[value].view.is_dense() {
            return Err(fault(
                &graph[value].name,
                "is an output, but doesn't lie row-major in the arena",
            ));
        }
        checker.read(value, None)?;
    }
    ports::check_inputs_are_apart(program)?;
    checker.exchanges(oracle)?;
    updates::check(oracle, &program.plan)?;
    frames::check(&program.plan)?;
    code::check(oracle, program)?;
    pieces::check(oracle, graph)
}

fn fault(name: &Name, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unsafe", format!("`{name}` {what}")).at_value(name, "here")
}

struct Checker<'a> {
    program: &'a Program,
    memory: Memory,
}

impl Checker<'_> {
    fn name(&self, value: Value) -> &Name {
        &self.program.plan.graph[value].name
    }

    /// The bytes on the tiles of a view of the buffer that holds `value`.
    fn bytes(&self, value: Value, view: &View) -> Checked<Bytes> {
        let width = |value: Value| self.program.plan.graph[value].ty.dtype.bytes();
        let buffer = self
            .program
            .buffer_of(value)
            .ok_or_else(|| fault(self.name(value), "has no buffer in the arena"))?;
        let outside = || fault(self.name(value), "lies outside its buffer, or is not aligned");
        let on_tile = |tile: usize, slots: &View| {
            let block = buffer.block(tile).ok_or_else(outside)?;
            let bytes = Strided::new(block.offset, slots, width(value));
            let (start, span) = (block.offset as i64, bytes.span());
            let is_inside = span.start >= start && span.end <= start + block.bytes() as i64;
            if span.is_empty() || is_inside && start % width(value) as i64 == 0 {
                Ok((tile, bytes))
            } else {
                Err(outside())
            }
        };
        if let Some(tile) = buffer.layout.sole_tile() {
            return Ok(Bytes::from_iter([on_tile(tile, view)?]));
        }
        let view = view.unbroadcast();
        let parts = buffer.layout.locate(&view);
        let found: usize = parts.iter().map(|(_, part)| part.other.elements()).sum();
        if found != view.elements() || width(value) != width(buffer.owner) {
            return Err(outside());
        }
        parts.iter().map(|(tile, part)| on_tile(*tile, &part.other)).collect()
    }

    /// The bytes of a value, which must be intact. There is no `reader` at the end of the run.
    fn read(&self, value: Value, reader: Option<Value>) -> Checked<Bytes> {
        if self.program.plan[value].variant == Variant::Unset {
            return Err(fault(self.name(value), "is read, but is never set"));
        }
        let bytes = self.bytes(value, &self.program.plan[value].view)?;
        let Some((writer, tile)) = self.memory.spoiler(value, &bytes) else { return Ok(bytes) };
        let when = reader
            .map_or("the run ends".into(), |reader| format!("`{}` reads it", self.name(reader)));
        let place = if self.program.tiles > 1 { format!(" on tile {tile}") } else { String::new() };
        let error = fault(
            self.name(writer),
            format!("overwrites `{}`{place} before {when}", self.name(value)),
        );
        Err(reader
            .into_iter()
            .fold(error, |error, reader| error.at_value(self.name(reader), "the read")))
    }

    fn node(&mut self, value: Value, meaning: &Meaning) -> Checked<()> {
        let plan = &self.program.plan;
        let (node, storage) = (&plan.graph[value], &plan[value]);
        let require = |holds: bool, otherwise: &str| {
            if holds { Ok(()) } else { Err(fault(&node.name, otherwise)) }
        };
        require(storage.view.shape() == *node.ty.shape, "has a view of another shape")?;
        require(
            storage.after.iter().all(|&earlier| earlier < value),
            "runs before a node that it must follow",
        )?;
        require(node.op.invocation().is_none(), "is a call that is not written out")?;
        if storage.variant == Variant::Unset {
            return Ok(());
        }
        claims::check(plan, value, meaning)?;
        if storage.variant == Variant::View {
            let source = node
                .operands
                .first()
                .map(|&operand| &plan[operand])
                .filter(|source| source.buffer == storage.buffer);
            let source = source.filter(|source| source.variant != Variant::Unset);
            return require(
                source
                    .is_some_and(|source| views::is_view_of(meaning, &source.view, &storage.view)),
                "is not the view of its operand that its op gives",
            );
        }
        offload::node(plan, value, meaning)?;
        if plan.kind(value) == StorageKind::Remote || plan.is_update(value) {
            let is_one_step =
                meaning.inlined().is_none() && !matches!(storage.variant, Variant::Holds(_));
            let is_join = meaning.is_part() && !plan.does_work(value);
            require(is_one_step || is_join || !plan.is_update(value), "writes outside the arena")?;
            return self.operands(value, meaning, &[]);
        }
        if plan.kind(value) != StorageKind::Arena || storage.variant == Variant::Lazy {
            let is_derived = storage.variant == Variant::Lazy
                && node.operands.iter().all(|&operand| plan.kind(operand) != StorageKind::Arena);
            require(
                is_derived && meaning.is_repeatable() && !node.op.is_source()
                    || node.op.is_source() && storage.variant == Variant::Fresh,
                "writes outside the arena",
            )?;
            let is_own = storage.buffer == value
                && storage.view == View::dense(&node.ty.shape)
                && *node.op.kind() != OpKind::Input;
            return require(is_own, "lies outside the arena, but not in a dense buffer of its own");
        }
        require(
            !node.op.is_source() || *node.op.kind() == OpKind::Input && storage.view.is_dense(),
            "is not where its caller puts it",
        )?;
        require(meaning.inlined().is_none(), "has a body that is not one kernel")?;
        require(!storage.view.repeats(), "writes some element twice")?;
        let written = holding::written(meaning, &storage.variant);
        let written = written
            .iter()
            .map(|region| self.bytes(value, &storage.view.region(region)))
            .collect::<Checked<Vec<_>>>()?;
        self.operands(value, meaning, &written)?;
        written.into_iter().for_each(|bytes| self.memory.write(value, bytes));
        self.memory.hold(value, &self.bytes(value, &storage.view)?);
        Ok(())
    }

    /// Checks that each operand is intact, and shares the result's bytes only where that is safe.
    fn operands(&self, value: Value, meaning: &Meaning, written: &[Bytes]) -> Checked<()> {
        let plan = &self.program.plan;
        let storage = &plan[value];
        let places = holding::places(meaning);
        for (position, &operand) in plan.graph[value].operands.iter().enumerate() {
            let clash = |what: &str| {
                Err(fault(self.name(value), format!("{what} `{}`", self.name(operand))))
            };
            let own = &plan[operand];
            let is_in_buffer = own.buffer == storage.buffer;
            if storage.variant.holds(position) {
                let place = places.get(position).map(|region| storage.view.region(region));
                if !is_in_buffer || place.as_ref() != Some(&own.view) {
                    return clash("doesn't hold, in its place,");
                }
            }
            let shared = Shared { position, operand: &own.view, result: &storage.view };
            let may_overlap = is_in_buffer && reads_in_time(meaning, &storage.variant, shared);
            if storage.variant == Variant::Over(position) && !may_overlap {
                return clash("can't be written over");
            }
            if plan.kind(operand) != StorageKind::Arena || !reads(meaning, position) {
                continue;
            }
            let bytes = self.read(operand, Some(value))?;
            if !may_overlap && written.iter().any(|result| result.meets(&bytes)) {
                return clash("overlaps, in a way that its op doesn't allow,");
            }
        }
        Ok(())
    }
}
