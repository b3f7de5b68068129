//! Inputs and outputs, as the executor's caller sees them: dense, row-major bytes.
//!
//! Most lie in the arena just so. One that is spread over tiles gets a buffer on the host, which is
//! scattered before each run or gathered after it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use memmap2::MmapRaw;
use tuck_ir::{DType, Diagnostic, Name, Value};
use tuck_ops::{Checked, Direction};
use tuck_program::{Offloaded, Program};

use crate::memory::{RawBytes, allocate};
use crate::offload::OffloadedMemory;
use crate::remote::FilePlace;
use crate::statics::StaticMemory;
use crate::strided_copy::StridedCopy;
use crate::tiles::{Tiles, spread_buffer};

/// All the memory that a program's values lie in.
#[derive(Clone, Copy)]
pub(crate) struct Memories<'a> {
    pub(crate) tiles: &'a Tiles,
    pub(crate) statics: &'a StaticMemory,
    pub(crate) offloaded: &'a OffloadedMemory,
}

#[derive(Default)]
pub(crate) struct PortTable {
    inputs: BTreeMap<Name, LocalPort>,
    outputs: BTreeMap<Name, LocalPort>,
    /// The outputs that update weights in remote memory.
    remote_outputs: BTreeMap<Name, RemotePort>,
}

struct LocalPort {
    dtype: DType,
    bytes: RawBytes,
    /// The copies between `bytes` and the tiles, if the value is spread.
    copies: Vec<StridedCopy>,
    /// What `bytes` then lies in.
    _host_buffer: Option<MmapRaw>,
}

struct RemotePort {
    dtype: DType,
    place: FilePlace,
    length: usize,
}

impl PortTable {
    pub(crate) fn new(
        program: &Program,
        offloaded: &Offloaded,
        memories: Memories<'_>,
    ) -> Checked<Self> {
        let plan = &program.plan;
        let tiles = memories.tiles;
        let mut table = Self::default();
        for (value, node) in plan.graph.arguments() {
            let received = memories.offloaded.received(plan, value);
            let buffer = received.unwrap_or_else(|| tiles.unspread_buffer(program, value));
            let mut port = LocalPort::new(program, tiles, &node.name, value, buffer)?;
            port.copies = port.copies.into_iter().map(StridedCopy::reversed).collect();
            table.inputs.insert(node.name.clone(), port);
        }
        for output in &plan.graph.outputs {
            let name = output.name.clone();
            let value = output.value;
            if offloaded.updated.contains(&plan[value].buffer) {
                let ty = &plan.graph[value].ty;
                let place = memories.offloaded.place(plan, value)?;
                let port = RemotePort { dtype: ty.dtype, place, length: ty.bytes() };
                table.remote_outputs.insert(name, port);
            } else {
                let static_buffer = memories.statics.readable(plan, value);
                let buffer = static_buffer.unwrap_or_else(|| tiles.unspread_buffer(program, value));
                let port = LocalPort::new(program, tiles, &name, value, buffer)?;
                table.outputs.insert(name, port);
            }
        }
        Ok(table)
    }

    pub(crate) fn input(&self, name: &str) -> Option<RawBytes> {
        Some(self.inputs.get(name)?.bytes)
    }

    /// The bytes of an output that doesn't lie in remote memory.
    pub(crate) fn local_output(&self, name: &str) -> Checked<RawBytes> {
        let missing = || Diagnostic::bug(format!("the output `{name}` is missing"));
        Ok(self.outputs.get(name).ok_or_else(missing)?.bytes)
    }

    pub(crate) fn input_dtype(&self, name: &str) -> Option<DType> {
        Some(self.inputs.get(name)?.dtype)
    }

    pub(crate) fn output_dtype(&self, name: &str) -> Option<DType> {
        match self.remote_outputs.get(name) {
            Some(port) => Some(port.dtype),
            None => Some(self.outputs.get(name)?.dtype),
        }
    }

    /// # Safety
    /// The program's memory must stay alive, and nothing may write it, while the bytes are used.
    pub(crate) unsafe fn output(&self, name: &str) -> Checked<Cow<'_, [u8]>> {
        if let Some(RemotePort { place, length, .. }) = self.remote_outputs.get(name) {
            let mut bytes = vec![0; *length];
            place.file.transfer(Direction::Load, &mut bytes, place.start)?;
            return Ok(Cow::Owned(bytes));
        }
        let bytes = self.local_output(name)?;
        // SAFETY: the caller vouches for the memory.
        Ok(Cow::Borrowed(unsafe { bytes.as_slice() }))
    }

    /// The copies that put the spread inputs on their tiles.
    pub(crate) fn scatters(&self) -> impl Iterator<Item = &StridedCopy> {
        self.inputs.values().flat_map(|port| &port.copies)
    }

    /// The copies that bring the spread outputs from their tiles.
    pub(crate) fn gathers(&self) -> impl Iterator<Item = &StridedCopy> {
        self.outputs.values().flat_map(|port| &port.copies)
    }
}

impl LocalPort {
    /// The port of a value, which lies in `buffer` unless it is spread. Its copies gather.
    fn new(
        program: &Program,
        tiles: &Tiles,
        name: &Name,
        value: Value,
        buffer: RawBytes,
    ) -> Checked<Self> {
        let node = &program.plan.graph[value];
        let view = &program.plan[value].view;
        let dtype = node.ty.dtype;
        if spread_buffer(program, value).is_none() {
            let bytes = buffer.dense(node, view)?;
            return Ok(Self { dtype, bytes, copies: Vec::new(), _host_buffer: None });
        }
        // The host's buffer has just the value, which may start part of the way into its own.
        let host_buffer = allocate(node.ty.bytes(), &format!("`{name}`"))?;
        let whole = RawBytes::of(&host_buffer, 0..node.ty.bytes());
        let bytes = whole.dense(node, &view.shifted(-view.offset()))?;
        let copies = tiles.gather(program, value, view, bytes, view.offset())?;
        Ok(Self { dtype, bytes, copies, _host_buffer: Some(host_buffer) })
    }
}
