//! A copy of the memories of the C's process, and the tensors in them.

use std::collections::BTreeMap;
use std::io;

use tuck_ir::{Diagnostic, Name, Node, Region, Sizes, StorageKind, Tensor, Value, View};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Image, Images, Program, StoredSize};
use tuck_run::Resolved;

use super::Parameters;

/// Bytes of this make a NaN in every float type.
pub(super) const POISON: u8 = 0xFF;
/// The bytes that follow each arena, so that a write past its end shows.
const GUARD_BYTES: usize = 256;

pub(super) struct Memories<'a> {
    pub(super) program: &'a Program,
    images: Images,
    pub(super) sizes: Sizes,
    pub(super) arenas: Vec<Vec<u8>>,
    pub(super) weights: Vec<u8>,
    /// What remote memory starts with. Only the process keeps it up to date.
    pub(super) remote: Vec<u8>,
    /// Where each input that comes by rows starts in `remote`, after all that the program has there.
    pub(super) received: BTreeMap<Value, usize>,
}

/// The first byte of an element.
#[derive(Clone, Copy)]
pub(super) struct ElementAddress {
    /// Its arena, or nothing for the weights.
    pub(super) arena: Option<usize>,
    pub(super) byte: usize,
}

impl<'a> Memories<'a> {
    /// The memories before a run: the inputs and the weights, and poison everywhere else.
    pub(super) fn at_start(
        oracle: &dyn Oracle,
        program: &'a Program,
        parameters: &Parameters<'_>,
    ) -> Checked<Self> {
        let images = Images::of(oracle, &program.plan)?;
        let owners = images.weights.starts.keys().chain(images.remote.starts.keys()).copied();
        let mut weight = |node: &Node| (parameters.weight)(node);
        let resolved = Resolved::new(oracle, program, owners, 0, &mut weight)?;
        let bytes_of = |image: &Image| image.stretches(|owner| resolved.bytes(owner)).concat();
        let weights = bytes_of(&images.weights);
        let mut remote = bytes_of(&images.remote);
        remote.resize(images.remote_bytes, 0);

        let arenas = program.tile_bytes().into_iter().map(|it| vec![POISON; it + GUARD_BYTES]);
        let mut memories = Self {
            program,
            images,
            sizes: parameters.sizes.clone(),
            arenas: arenas.collect(),
            weights,
            remote,
            received: BTreeMap::new(),
        };
        for (input, node) in program.plan.graph.inputs() {
            // A target may have narrowed the input. The executor has taken it already, so it fits.
            let given = parameters.inputs.get(&node.name);
            let value = given.and_then(|value| value.exactly_as(node.ty.dtype).ok());
            let value = value.ok_or_else(|| Diagnostic::bug("an input is missing"))?;
            if program.plan.is_received(input) {
                memories.received.insert(input, memories.remote.len());
                memories.remote.extend_from_slice(value.bytes());
            } else {
                memories.write(input, &value);
            }
        }
        for StoredSize { dimension, next, arena, offset } in program.stored_sizes() {
            // A size that the caller chooses is left as a reset leaves it.
            let word = next.map_or(0, |_| parameters.sizes.of(&dimension) as u64);
            memories.arenas[arena][offset..][..StoredSize::BYTES]
                .copy_from_slice(&word.to_le_bytes());
        }
        Ok(memories)
    }

    /// What the start of every memory must be a multiple of.
    pub(super) fn alignment(&self) -> usize {
        let of_buffers = self.program.buffers.iter().map(|buffer| buffer.alignment);
        let of_memories = self.program.memories.iter().map(|memory| memory.alignment);
        of_buffers.chain(of_memories).fold(self.images.weights.alignment, usize::max)
    }

    /// Whether a run can change the weights.
    pub(super) fn are_weights_written(&self) -> bool {
        !self.program.plan.graph.updates().is_empty()
    }

    /// Replaces the memories that a run can change by what the process has sent.
    pub(super) fn receive(&mut self, stream: &mut dyn io::Read) -> io::Result<()> {
        for arena in &mut self.arenas {
            stream.read_exact(arena)?;
        }
        if self.are_weights_written() {
            stream.read_exact(&mut self.weights)?;
        }
        Ok(())
    }

    /// Where each element of a view of a value's buffer lies, in row-major order.
    pub(super) fn addresses(&self, value: Value, view: &View) -> Vec<ElementAddress> {
        let plan = &self.program.plan;
        let block = self.program.buffer_of(value).and_then(|buffer| buffer.sole_block());
        let start = match block.filter(|_| plan.kind(value) == StorageKind::Arena) {
            Some(block) => ElementAddress { arena: Some(block.tile), byte: block.offset },
            None => {
                let byte = self.images.weights.starts.get(&plan[value].buffer);
                ElementAddress { arena: None, byte: byte.copied().unwrap_or(0) }
            }
        };

        let mut positions = vec![view.offset()];
        for &(extent, stride) in view.axes() {
            let along =
                |first: isize| (0..extent as isize).map(move |index| first + index * stride);
            positions = positions.into_iter().flat_map(along).collect();
        }
        let width = plan.graph[value].ty.dtype.bytes();
        let address =
            |it: isize| ElementAddress { byte: start.byte + it as usize * width, ..start };
        positions.into_iter().map(address).collect()
    }

    /// As much of a value's view as a run of these sizes uses.
    fn used_view(&self, value: Value) -> View {
        let plan = &self.program.plan;
        plan[value].view.region(&Region::whole(&plan.graph[value].ty.at(&self.sizes).shape))
    }

    pub(super) fn read(&self, value: Value) -> Checked<Tensor> {
        let ty = self.program.plan.graph[value].ty.at(&self.sizes);
        let mut bytes = Vec::with_capacity(ty.bytes());
        for ElementAddress { arena, byte } in self.addresses(value, &self.used_view(value)) {
            let memory = arena.map_or(&self.weights, |arena| &self.arenas[arena]);
            bytes.extend_from_slice(&memory[byte..][..ty.dtype.bytes()]);
        }
        Tensor::from_bytes(ty, bytes)
            .ok_or_else(|| Diagnostic::bug("a value has another size than its type"))
    }

    /// Puts a tensor in the place of a value of the arena.
    pub(super) fn write(&mut self, value: Value, tensor: &Tensor) {
        let elements = tensor.bytes().chunks(tensor.ty().dtype.bytes());
        let addresses = self.addresses(value, &self.used_view(value));
        for (ElementAddress { arena, byte }, element) in addresses.into_iter().zip(elements) {
            if let Some(arena) = arena {
                self.arenas[arena][byte..][..element.len()].copy_from_slice(element);
            }
        }
    }

    pub(super) fn output(&self, name: &Name) -> Checked<Tensor> {
        let output = self.program.plan.graph.outputs.iter().find(|output| output.name == *name);
        self.read(output.ok_or_else(|| Diagnostic::bug("an output is missing"))?.value)
    }
}
