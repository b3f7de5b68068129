//! The proof for one node, given that those before it have computed what the graph says.

use rustc_hash::FxHashSet;
use tuck_ir::{Diagnostic, Name, OpKind, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::{Checked, Meaning};

use super::bytes::ByteSet;
use super::fault::{fault, require};
use super::in_place::{SharedViews, reads, reads_before_writing};
use super::memory::{Overwrite, TileMemory};
use super::{bounds, claims, formats, holding, offload, overlaps, views};
use crate::{Buffer, Program};

/// A run of a program that computes nothing, and only records who writes which bytes.
pub(super) struct NodeChecker<'a> {
    program: &'a Program,
    pub(super) memory: TileMemory,
    /// The buffer that each value owns.
    buffers: ValueMap<Option<&'a Buffer>>,
    /// For each value, the one that made its bytes: itself, unless it is a view.
    makers: ValueMap<Value>,
    /// For each maker, the last node that needs its bytes, unless they are read after the run.
    last_readers: ValueMap<Option<Value>>,
    /// The views so far whose slack may hold elements of their maker, as that of `x[:n]` holds the
    /// rest of `x`. `bounds` says what slack is.
    hiding: FxHashSet<Value>,
    is_state: ValueMap<bool>,
}

impl<'a> NodeChecker<'a> {
    /// The `survivors` will be read after the run.
    pub(super) fn new(program: &'a Program, survivors: &[Value]) -> Self {
        let plan = &program.plan;
        let mut makers: ValueMap<Value> = plan.graph.values().collect();
        let mut last_readers: ValueMap<Option<Value>> = plan.graph.values().map(Some).collect();
        for (value, node) in plan.graph.iter() {
            if plan[value].variant == Variant::View
                && let Some(&viewed) = node.operands.first()
            {
                makers[value] = makers[viewed];
            }
            for &operand in &node.operands {
                last_readers[makers[operand]] = Some(value);
            }
        }
        for &survivor in survivors {
            last_readers[makers[survivor]] = None;
        }
        let owned =
            |value: Value| (plan[value].buffer == value).then(|| program.buffer_of(value))?;
        let buffers = plan.graph.values().map(owned).collect();
        Self {
            program,
            memory: TileMemory::default(),
            buffers,
            makers,
            last_readers,
            is_state: plan.graph.state_input_table(),
            hiding: FxHashSet::default(),
        }
    }

    /// Forgets the values that nothing reads after `node`.
    pub(super) fn release_after(&mut self, node: Value) {
        self.release_operands(node);
        self.release_if_last_read(node, node);
    }

    fn release_operands(&mut self, node: Value) {
        for &operand in &self.program.plan.graph[node].operands {
            self.release_if_last_read(operand, node);
        }
    }

    fn release_if_last_read(&mut self, value: Value, node: Value) {
        let maker = self.makers[value];
        if self.last_readers[maker] == Some(node) {
            self.memory.release(maker);
        }
    }

    fn name(&self, value: Value) -> &'a Name {
        &self.program.plan.graph[value].name
    }

    fn bytes_of(&self, value: Value) -> Checked<ByteSet> {
        let storage = &self.program.plan[value];
        ByteSet::in_buffer(self.program, self.buffers[storage.buffer], value, &storage.view)
    }

    /// Checks the next node, and records what it writes.
    pub(super) fn check_node(&mut self, value: Value, meaning: &Meaning) -> Checked<()> {
        let plan = &self.program.plan;
        let variant = &plan[value].variant;
        self.check_form(value)?;
        // It does nothing, and `read_intact` refuses any read of it.
        if *variant == Variant::Unset {
            return Ok(());
        }

        claims::check(plan, value, meaning)?;
        bounds::check_node(self.program, value, meaning)?;
        if *variant == Variant::View {
            let operands = &plan.graph[value].operands;
            let operand_hides = operands.iter().any(|it| self.hiding.contains(it));
            if operand_hides || bounds::hides_elements(meaning) {
                self.hiding.insert(value);
            }
            return self.check_view(value, meaning);
        }

        formats::check(self.program, value, meaning)?;
        if let Some(scratch) = formats::scratch(self.program, value, meaning)? {
            self.memory.write(value, &scratch);
        }
        offload::check_node(plan, value, meaning)?;
        match plan.kind(value) {
            // A spilled buffer is written only once, so just the operands are left to check.
            StorageKind::Remote => self.check_operands(value, meaning, &[]),
            StorageKind::Weights if plan.is_update(value) => self.check_update(value, meaning),
            StorageKind::Weights => self.check_weight(value, meaning),
            StorageKind::Arena if *variant == Variant::Lazy => self.check_weight(value, meaning),
            StorageKind::Arena => self.check_write_to_arena(value, meaning),
        }
    }

    /// What must hold of every node.
    fn check_form(&self, value: Value) -> Checked<()> {
        let node = &self.program.plan.graph[value];
        let storage = &self.program.plan[value];
        let name = &node.name;

        require(storage.view.has_shape(&node.ty.shape), name, "has a view of another shape")?;
        let is_in_order = storage.after.iter().all(|&earlier| earlier < value);
        require(is_in_order, name, "runs before a node that it must follow")?;
        require(node.op.invocation().is_none(), name, "is a call that is not written out")
    }

    fn check_view(&self, value: Value, meaning: &Meaning) -> Checked<()> {
        let plan = &self.program.plan;
        let is_sound = plan.graph[value].operands.first().is_some_and(|&operand| {
            plan[operand].buffer == plan[value].buffer
                && plan[operand].variant != Variant::Unset
                && views::is_view_of(meaning, &plan[operand].view, &plan[value].view)
        });
        require(is_sound, self.name(value), "is not the view of its operand that its op gives")
    }

    /// A node that writes a weight. `updates` shows that nothing still needs the old value.
    fn check_update(&self, value: Value, meaning: &Meaning) -> Checked<()> {
        let plan = &self.program.plan;
        let is_one_step =
            meaning.inlined().is_none() && !matches!(plan[value].variant, Variant::Holds(_));
        let is_idle_join = meaning.is_part() && !plan.does_work(value);
        require(is_one_step || is_idle_join, self.name(value), "writes outside the arena")?;
        self.check_operands(value, meaning, &[])
    }

    /// A value that exists before the run: a weight, a constant, or what is derived from them once.
    fn check_weight(&self, value: Value, meaning: &Meaning) -> Checked<()> {
        let plan = &self.program.plan;
        let node = &plan.graph[value];
        let storage = &plan[value];

        let exists_before_run = if node.op.is_source() {
            storage.variant == Variant::Fresh
        } else {
            storage.variant == Variant::Lazy
                && node.operands.iter().all(|&operand| plan.kind(operand) != StorageKind::Arena)
                && meaning.is_repeatable()
        };
        require(exists_before_run, &node.name, "writes outside the arena")?;

        // A lazy weight may be stored in a kernel's format.
        let is_formatted = storage.variant == Variant::Lazy
            && storage.view.offset() == 0
            && storage.view.span().start == 0
            && !storage.view.repeats();
        let has_own_buffer = storage.buffer == value
            && (is_formatted || storage.view == View::dense(&node.ty.shape))
            && *node.op.kind() != OpKind::Input;
        let otherwise = "lies outside the arena, but not in a dense buffer of its own";
        require(has_own_buffer, &node.name, otherwise)
    }

    /// A step whose result lies in the arena, or an input, which the caller writes there.
    fn check_write_to_arena(&mut self, value: Value, meaning: &Meaning) -> Checked<()> {
        let program = self.program;
        let node = &program.plan.graph[value];
        let storage = &program.plan[value];
        let name = &node.name;

        if node.op.is_source() {
            let is_dense_input = *node.op.kind() == OpKind::Input && storage.view.is_dense();
            // A state needn't be dense. The module `state` proves that the last run left it here.
            require(
                is_dense_input || self.is_state[value],
                name,
                "is not where its caller puts it",
            )?;
        }
        require(meaning.inlined().is_none(), name, "has a body that is not one kernel")?;
        require(!storage.view.repeats(), name, "writes some element twice")?;

        let all_bytes = self.bytes_of(value)?;
        let mut around_held = Vec::new();
        let padded = formats::padded_result(program, value, meaning)?;
        let mut written = std::slice::from_ref(padded.as_ref().unwrap_or(&all_bytes));
        if matches!(storage.variant, Variant::Holds(_)) {
            for region in holding::written(meaning, &storage.variant) {
                around_held.push(ByteSet::of_view(program, value, &storage.view.region(&region))?);
            }
            written = &around_held;
        }
        // This comes first, so that it counts against the step's other operands too.
        if let Some((position, region)) = bounds::slack(meaning, &storage.variant) {
            let slack = ByteSet::of_view(program, value, &storage.view.region(&region))?;
            let spared = self.makers_within(node.operands[position]);
            self.memory.write_sparing(value, &slack, &spared);
        }
        self.check_operands(value, meaning, written)?;
        // No write need be noted against an operand that has been read for the last time.
        self.release_operands(value);

        // The value is held only afterwards, or its own writes would count against it.
        for bytes in written {
            self.memory.write(value, bytes);
        }
        self.memory.hold(value, &all_bytes);
        Ok(())
    }

    /// The makers that have no element in a value's slack: its own, and those of the parts that it
    /// holds.
    fn makers_within(&self, value: Value) -> FxHashSet<Value> {
        let plan = &self.program.plan;
        let mut found = FxHashSet::default();
        let mut pending = vec![value];
        while let Some(next) = pending.pop() {
            let maker = self.makers[next];
            if !self.hiding.contains(&next)
                && found.insert(maker)
                && let Variant::Holds(held) = &plan[maker].variant
            {
                pending.extend(held.iter().map(|&position| plan.graph[maker].operands[position]));
            }
        }
        found
    }

    /// Checks that each operand is intact, and shares the `written` bytes only where that is safe.
    fn check_operands(&self, value: Value, meaning: &Meaning, written: &[ByteSet]) -> Checked<()> {
        let plan = &self.program.plan;
        let result = &plan[value];
        let places = holding::places(meaning);

        for (position, &operand) in plan.graph[value].operands.iter().enumerate() {
            let refusal = |what: &str| -> Diagnostic {
                fault(self.name(value), format!("{what} `{}`", self.name(operand)))
            };
            let view = &plan[operand].view;
            let shares_buffer = plan[operand].buffer == result.buffer;

            if result.variant.holds(position) {
                let place = places.get(position).map(|region| result.view.region(region));
                if !shares_buffer || place.as_ref() != Some(view) {
                    return Err(refusal("doesn't hold, in its place,"));
                }
            }

            let views = SharedViews { position, operand: view, result: &result.view };
            let may_overlap =
                shares_buffer && reads_before_writing(meaning, &result.variant, views);
            if result.variant == Variant::Over(position) && !may_overlap {
                return Err(refusal("can't be written over"));
            }

            if plan.kind(operand) == StorageKind::Arena && reads(meaning, position) {
                let read = self.read_intact(operand, Some(value))?;
                let is_allowed = may_overlap || overlaps::is_swept(&result.variant, position);
                if !is_allowed && written.iter().any(|bytes| bytes.meets(&read)) {
                    return Err(refusal("overlaps, in a way that its op doesn't allow,"));
                }
            }
        }
        Ok(())
    }

    /// The bytes of a value, which must be intact. There is no `reader` at the end of the run.
    pub(super) fn read_intact(&self, value: Value, reader: Option<Value>) -> Checked<ByteSet> {
        let name = self.name(value);
        let is_set = self.program.plan[value].variant != Variant::Unset;
        require(is_set, name, "is read, but is never set")?;

        let bytes = self.bytes_of(value)?;
        let overwrite = self.memory.first_overwrite(self.makers[value], &bytes);
        let Some(Overwrite { writer, tile }) = overwrite else { return Ok(bytes) };

        let writer = self.name(writer);
        let place = match self.program.memories.get(tile) {
            Some(memory) => format!(" in `{}`", memory.name),
            None if self.program.tiles > 1 => format!(" on tile {tile}"),
            None => String::new(),
        };
        Err(match reader.map(|reader| self.name(reader)) {
            Some(reader) => {
                let what = format!("overwrites `{name}`{place} before `{reader}` reads it");
                fault(writer, what).at_value(reader, "the read")
            }
            None => fault(writer, format!("overwrites `{name}`{place} before the run ends")),
        })
    }
}
