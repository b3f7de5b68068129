//! Where each tensor lies, and the table of weights.
//!
//! Offsets among the weights and in remote memory are those of the emitted C, so one image of the
//! weights serves both.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use tuck_ir::{Memory, Name, StorageKind, Value, View};
use tuck_program::{Image, Images, Program};

/// A tensor that a step reads or writes.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Tensor")]
pub(super) struct TensorEntry<'a> {
    name: &'a str,
    /// A name from `memories`, or `weights` or `remote`. It is null if the tensor is spread over
    /// tiles.
    memory: Option<String>,
    /// The byte of that memory at which the element of index zero lies. It is null if the tensor is
    /// spread over tiles.
    offset: Option<usize>,
    dtype: &'static str,
    shape: &'a [usize],
    /// How many elements apart the indices of each axis lie. It is 0 for an axis of extent 1, and
    /// for one that is broadcast.
    strides: Vec<isize>,
}

/// A weight or a constant, as the steps read it. Its elements are little-endian.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Weight")]
pub(super) struct WeightEntry<'a> {
    name: &'a str,
    /// The image that has it: `weights` or `remote`.
    memory: &'static str,
    /// Its first byte in that image.
    offset: usize,
    /// The room that it takes there, with any padding.
    bytes: usize,
    dtype: &'static str,
    shape: &'a [usize],
    /// As a tensor's. They are row-major, unless a kernel needs it in another format.
    strides: Vec<isize>,
    /// The model's weights that it is, or is computed from. A constant has none.
    sources: BTreeSet<&'a Name>,
}

/// How a step reaches a tensor. A weight may be both read where it lies and fetched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Direct,
    Transfer,
}

/// The places of a program's tensors.
pub(super) struct Places<'a> {
    pub(super) program: &'a Program,
    pub(super) images: Images,
}

impl<'a> Places<'a> {
    pub(super) fn tensor(&self, value: Value, access: Access) -> TensorEntry<'a> {
        let program = self.program;
        let node = &program.plan.graph[value];
        let view = &program.plan[value].view;
        let owner = &program.plan[value].buffer;
        let from_start = |start: Option<usize>| {
            start?.checked_add_signed(view.offset() * node.ty.dtype.bytes() as isize)
        };

        let (memory, offset) = match program.plan.kind(value) {
            StorageKind::Arena => {
                (program.arena_of(value).map(|it| program.arena_name(it)), program.address(value))
            }
            StorageKind::Weights if access == Access::Direct => (
                Some(Memory::WEIGHTS.into()),
                from_start(self.images.weights.starts.get(owner).copied()),
            ),
            StorageKind::Weights | StorageKind::Remote => {
                let start = self.images.remote_start(*owner);
                (Some(Memory::REMOTE.into()), from_start(start))
            }
        };
        TensorEntry {
            name: &node.name,
            memory,
            offset,
            dtype: node.ty.dtype.name(),
            shape: &node.ty.shape,
            strides: strides(view),
        }
    }

    /// What lies in the two images, in order.
    pub(super) fn weights(&self) -> Vec<WeightEntry<'a>> {
        let mut entries = self.entries_of(&self.images.weights, Memory::WEIGHTS);
        entries.extend(self.entries_of(&self.images.remote, Memory::REMOTE));
        entries
    }

    fn entries_of(&self, image: &Image, memory: &'static str) -> Vec<WeightEntry<'a>> {
        let graph = &self.program.plan.graph;
        let entry = |(&owner, &offset): (&Value, &usize)| WeightEntry {
            name: &graph[owner].name,
            memory,
            offset,
            bytes: image.sizes[&owner],
            dtype: graph[owner].ty.dtype.name(),
            shape: &graph[owner].ty.shape,
            strides: strides(&self.program.plan[owner].view),
            sources: self.sources(owner),
        };
        image.starts.iter().map(entry).collect()
    }

    fn sources(&self, weight: Value) -> BTreeSet<&'a Name> {
        let graph = &self.program.plan.graph;
        let mut seen = BTreeSet::from([weight]);
        let mut pending = vec![weight];
        while let Some(value) = pending.pop() {
            pending.extend(graph[value].operands.iter().filter(|&&operand| seen.insert(operand)));
        }
        let nodes = seen.into_iter().map(|value| &graph[value]);
        nodes.filter(|node| node.op.is_parameter()).map(|node| &node.name).collect()
    }
}

fn strides(view: &View) -> Vec<isize> {
    view.axes().iter().map(|&(_, stride)| stride).collect()
}
