//! Where each value lies: in the arena, among the weights, or in remote memory.
//!
//! The program gives the offsets in the arena. The other two memories are laid out here. Remote
//! memory holds its weights, then the remote buffers, then what is spilled.

use std::collections::BTreeMap;

use tuck_ir::{DType, Diagnostic, StorageKind, Value, View};
use tuck_ops::{Checked, Oracle, RemoteBuffer, remote_buffers};
use tuck_program::{Offloaded, Program};
use tuck_step::Placed;

use crate::image::{CACHE_LINE, Image};

/// A byte of one of the memories.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ByteAddress {
    pub(crate) kind: StorageKind,
    pub(crate) byte: usize,
}

/// A view of a buffer that lies at a fixed offset in one of the memories.
#[derive(Clone)]
pub(crate) struct FixedPlace {
    pub(crate) kind: StorageKind,
    /// The buffer's first byte.
    start: usize,
    pub(crate) dtype: DType,
    pub(crate) view: View,
}

impl FixedPlace {
    /// Where the element of index zero lies.
    pub(crate) fn address(&self) -> ByteAddress {
        let byte = self.start + self.view.offset().unsigned_abs() * self.dtype.bytes();
        ByteAddress { kind: self.kind, byte }
    }
}

impl Placed for FixedPlace {
    fn view(&self) -> &View {
        &self.view
    }

    fn with_view(&self, view: View) -> Self {
        Self { view, ..*self }
    }

    fn has_same_origin(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

/// The memories of one program.
pub(crate) struct MemoryMap<'a> {
    program: &'a Program,
    pub(crate) weights: Image,
    /// Whether a step updates one of `weights`.
    pub(crate) writes_weights: bool,
    /// The weights in remote memory.
    pub(crate) remote: Image,
    /// The place of each remote buffer, by its id. The first axis counts its rows.
    remote_buffers: BTreeMap<usize, FixedPlace>,
    /// The first byte of each spilled buffer, by its owner.
    spills: BTreeMap<Value, usize>,
    /// The size of all of remote memory.
    pub(crate) remote_bytes: usize,
}

impl<'a> MemoryMap<'a> {
    pub(crate) fn of(oracle: &dyn Oracle, program: &'a Program) -> Checked<Self> {
        let plan = &program.plan;
        let offloaded = Offloaded::of(oracle, plan)?;

        let weights = Image::of(program, offloaded.local_weights(oracle, plan)?);
        let updates_local_weight =
            |value| plan.is_update(value) && weights.starts.contains_key(&plan[value].buffer);
        let writes_weights = plan.graph.values().any(updates_local_weight);

        let remote = Image::of(program, offloaded.weights);
        let mut end = remote.bytes;
        let mut buffers = BTreeMap::new();
        for (id, buffer) in remote_buffers(oracle, &plan.graph)? {
            let start = end.next_multiple_of(CACHE_LINE);
            buffers.insert(id, place_of_rows(&buffer, start));
            end = start + buffer.bytes();
        }
        let spills = offloaded.spills.into_iter().map(|(owner, offset)| (owner, end + offset));

        Ok(Self {
            program,
            weights,
            writes_weights,
            remote,
            remote_buffers: buffers,
            spills: spills.collect(),
            remote_bytes: end + offloaded.spill_bytes,
        })
    }

    /// The C type of the `weights` argument.
    pub(crate) fn weights_pointer_type(&self) -> &'static str {
        if self.writes_weights { "void *" } else { "const void *" }
    }

    /// The place of a value that a step reads or writes through a pointer.
    pub(crate) fn local_place(&self, value: Value) -> Checked<FixedPlace> {
        let owner = self.program.plan[value].buffer;
        let arena_block = self.program.buffer_of(value).and_then(|buffer| buffer.sole_block());
        let start = match arena_block {
            Some(block) => Some(ByteAddress { kind: StorageKind::Arena, byte: block.offset }),
            None => {
                let byte = self.weights.starts.get(&owner);
                byte.map(|&byte| ByteAddress { kind: StorageKind::Weights, byte })
            }
        };

        let place = self.place(value, start)?;
        let dtype = place.dtype;
        if !place.start.is_multiple_of(dtype.bytes()) {
            let name = &self.program.plan.graph[value].name;
            let message = format!("`{name}` lies at a byte where C can't read {dtype}");
            let option = format!("--set pack.align={}", dtype.bytes());
            return Err(Diagnostic::error("emit-c", message)
                .at_value(name, "this value")
                .help(format!("align the buffers to its elements, with `{option}`")));
        }
        Ok(place)
    }

    /// The place of a value that is fetched or spilled.
    pub(crate) fn remote_place(&self, value: Value) -> Checked<FixedPlace> {
        let owner = self.program.plan[value].buffer;
        let byte = self.remote.starts.get(&owner).or(self.spills.get(&owner));
        self.place(value, byte.map(|&byte| ByteAddress { kind: StorageKind::Remote, byte }))
    }

    /// Wherever an output lies after a run.
    pub(crate) fn output_place(&self, value: Value) -> Checked<FixedPlace> {
        self.local_place(value).or_else(|error| self.remote_place(value).map_err(|_| error))
    }

    /// A remote buffer, whose first axis counts its rows.
    pub(crate) fn remote_buffer(&self, id: usize) -> &FixedPlace {
        &self.remote_buffers[&id]
    }

    /// The place of a value, given where its buffer starts.
    fn place(&self, value: Value, start: Option<ByteAddress>) -> Checked<FixedPlace> {
        let node = &self.program.plan.graph[value];
        let start = if node.ty.elements() == 0 {
            // An empty value may have no buffer. Nothing reads it, so any address will do.
            ByteAddress { kind: start.map_or(StorageKind::Arena, |start| start.kind), byte: 0 }
        } else {
            start.ok_or_else(|| Diagnostic::bug(format!("`{}` has no place", node.name)))?
        };
        let view = self.program.plan[value].view.clone();
        Ok(FixedPlace { kind: start.kind, start: start.byte, dtype: node.ty.dtype, view })
    }
}

fn place_of_rows(buffer: &RemoteBuffer, start: usize) -> FixedPlace {
    let shape = [&[buffer.rows], &*buffer.row.shape].concat();
    let view = View::dense(&shape);
    FixedPlace { kind: StorageKind::Remote, start, dtype: buffer.row.dtype, view }
}
