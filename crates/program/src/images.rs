//! The addresses of what lies outside the arena: the weights, and remote memory.
//!
//! The emitted C, the JSON and the files of weights all take their offsets from here. Remote memory
//! holds its weights, then the remote buffers, then what is spilled.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use tuck_ir::{Plan, Value};
use tuck_ops::{Checked, Oracle, RemoteBuffer, remote_buffers};

use crate::{KernelNeeds, Offloaded};

/// What a weight of at least this size is aligned to.
const CACHE_LINE: usize = 64;
/// What a smaller weight is aligned to, which suits the widest element.
const SMALL_ALIGNMENT: usize = size_of::<u64>();

/// Where everything outside the arena lies.
#[derive(Clone, Debug)]
pub struct Images {
    /// The weights and constants that steps use where they lie.
    pub weights: Image,
    /// The weights in remote memory, from its first byte.
    pub remote: Image,
    /// Each remote buffer, by its id.
    pub remote_buffers: BTreeMap<usize, PlacedRemoteBuffer>,
    /// The first byte of each spilled buffer in remote memory, by its owner.
    pub spills: BTreeMap<Value, usize>,
    /// The size of all of remote memory.
    pub remote_bytes: usize,
}

/// A remote buffer with its address.
#[derive(Clone, Debug)]
pub struct PlacedRemoteBuffer {
    /// The buffer.
    pub buffer: RemoteBuffer,
    /// Its first byte in remote memory.
    pub start: usize,
}

impl Images {
    /// Lays out the weights and the remote memory of a program's plan.
    pub fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let offloaded = Offloaded::of(oracle, plan)?;
        let needs = KernelNeeds::of(oracle, plan, 1)?;
        let weights = Image::of(plan, offloaded.local_weights(oracle, plan)?, &needs);
        let remote = Image::of(plan, offloaded.weights, &needs);

        let mut end = remote.bytes;
        let mut buffers = BTreeMap::new();
        for (id, buffer) in remote_buffers(oracle, &plan.graph)? {
            let start = end.next_multiple_of(CACHE_LINE);
            end = start + buffer.bytes();
            buffers.insert(id, PlacedRemoteBuffer { buffer, start });
        }
        let spills = offloaded.spills.into_iter().map(|(owner, offset)| (owner, end + offset));
        Ok(Self {
            weights,
            remote,
            remote_buffers: buffers,
            spills: spills.collect(),
            remote_bytes: end + offloaded.spill_bytes,
        })
    }

    /// The first byte in remote memory of a buffer that is fetched or spilled.
    pub fn remote_start(&self, owner: Value) -> Option<usize> {
        self.remote.starts.get(&owner).or(self.spills.get(&owner)).copied()
    }
}

/// Weights and constants, one after another with zeros between.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// The first byte of each one's buffer, by its owner. They lie in this order.
    pub starts: BTreeMap<Value, usize>,
    /// The bytes of each one's buffer, with any padding that a kernel needs.
    pub sizes: BTreeMap<Value, usize>,
    /// The size of the whole.
    pub bytes: usize,
    /// What the address of the whole must be a multiple of.
    pub alignment: usize,
}

impl Image {
    fn of(plan: &Plan, owners: BTreeSet<Value>, needs: &KernelNeeds) -> Self {
        let mut image = Self { alignment: CACHE_LINE, ..Self::default() };
        for owner in owners {
            let bytes = plan.graph[owner].ty.bytes().max(needs.padded_bytes(owner));
            let usual = if bytes < CACHE_LINE { SMALL_ALIGNMENT } else { CACHE_LINE };
            let alignment = usual.max(needs.alignment(owner));
            image.alignment = image.alignment.max(alignment);
            let start = image.bytes.next_multiple_of(alignment);
            image.starts.insert(owner, start);
            image.sizes.insert(owner, bytes);
            image.bytes = start + bytes;
        }
        image
    }

    /// Writes the image, given each owner's bytes.
    pub fn write<'a>(
        &self,
        file: &mut dyn Write,
        bytes_of: impl Fn(Value) -> &'a [u8],
    ) -> io::Result<()> {
        for stretch in self.stretches(bytes_of) {
            file.write_all(stretch)?;
        }
        Ok(())
    }

    /// The whole image: each buffer's bytes, after the zeros that align it.
    pub fn stretches<'a>(&self, bytes_of: impl Fn(Value) -> &'a [u8]) -> Vec<&'a [u8]> {
        let mut stretches: Vec<&[u8]> = Vec::new();
        let mut end = 0;
        for (&owner, &start) in &self.starts {
            let bytes = bytes_of(owner);
            for stretch in zeros(start - end) {
                stretches.push(stretch);
            }
            stretches.push(bytes);
            end = start + bytes.len();
        }
        // The last weight may end in a kernel's padding.
        for stretch in zeros(self.bytes.saturating_sub(end)) {
            stretches.push(stretch);
        }
        stretches
    }
}

/// Stretches of this many zeros in all.
fn zeros(count: usize) -> impl Iterator<Item = &'static [u8]> {
    static ZEROS: [u8; 4096] = [0; 4096];
    (0..count).step_by(ZEROS.len()).map(move |start| &ZEROS[..ZEROS.len().min(count - start)])
}
