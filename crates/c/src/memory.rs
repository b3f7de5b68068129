//! Where each value lies: in the arena, among the weights, or in remote memory.

use std::collections::BTreeMap;

use tuck_ir::{DType, Diagnostic, Region, Value, View};
use tuck_ops::{Checked, Oracle, RemoteBuffer, remote_buffers};
use tuck_program::{Offloaded, Program};

use crate::image::{Image, LINE};

/// One of the three memories.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Arena,
    Weights,
    Remote,
}

/// A view of a buffer that starts at a byte of some memory.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) space: Space,
    start: usize,
    pub(crate) dtype: DType,
    pub(crate) view: View,
}

impl Place {
    pub(crate) fn with(&self, view: View) -> Self {
        Self { view, ..self.clone() }
    }

    pub(crate) fn region(&self, region: &Region) -> Self {
        self.with(self.view.region(region))
    }

    /// The byte of index zero.
    pub(crate) fn address(&self) -> usize {
        self.start + self.view.offset().unsigned_abs() * self.dtype.bytes()
    }
}

/// The memory of one program. Remote memory holds its weights, then the remote buffers, then what
/// is spilled.
pub(crate) struct Memory<'a> {
    program: &'a Program,
    pub(crate) weights: Image,
    pub(crate) writes_weights: bool,
    pub(crate) remote: Image,
    /// Each remote buffer, with its first byte.
    buffers: BTreeMap<usize, (RemoteBuffer, usize)>,
    spills: BTreeMap<Value, usize>,
    pub(crate) remote_bytes: usize,
}

impl<'a> Memory<'a> {
    pub(crate) fn of(oracle: &dyn Oracle, program: &'a Program) -> Checked<Self> {
        let (plan, offloaded) = (&program.plan, Offloaded::of(oracle, &program.plan)?);
        let weights = Image::of(program, offloaded.local_weights(oracle, plan)?);
        let writes_weights = plan
            .graph
            .values()
            .any(|value| plan.is_update(value) && weights.starts.contains_key(&plan[value].buffer));
        let remote = Image::of(program, offloaded.weights);
        let (mut buffers, mut end) = (BTreeMap::new(), remote.bytes);
        for (id, buffer) in remote_buffers(oracle, &plan.graph)? {
            let start = end.next_multiple_of(LINE);
            end = start + buffer.bytes();
            buffers.insert(id, (buffer, start));
        }
        let spills =
            offloaded.spills.into_iter().map(|(owner, start)| (owner, end + start)).collect();
        Ok(Self {
            program,
            weights,
            writes_weights,
            remote,
            buffers,
            spills,
            remote_bytes: end + offloaded.spill_bytes,
        })
    }

    /// The place of a value that a step reads or writes as it lies.
    pub(crate) fn near(&self, value: Value) -> Checked<Place> {
        let (node, owner) = (&self.program.plan.graph[value], self.program.plan[value].buffer);
        let block = self.program.buffer_of(value).and_then(|buffer| buffer.sole_block());
        let home = block.map(|block| (Space::Arena, block.offset));
        let place = self.place(
            value,
            home.or(self.weights.starts.get(&owner).map(|&start| (Space::Weights, start))),
        )?;
        if !place.start.is_multiple_of(node.ty.dtype.bytes()) {
            let (name, dtype) = (&node.name, node.ty.dtype);
            return Err(Diagnostic::error(
                "emit-c",
                format!("`{name}` lies at a byte where C can't read {dtype}"),
            )
            .at_value(name, "this value")
            .help(format!(
                "align the buffers to its elements, with `--set pack.align={}`",
                dtype.bytes()
            )));
        }
        Ok(place)
    }

    /// The place of a value that is fetched or spilled.
    pub(crate) fn far(&self, value: Value) -> Checked<Place> {
        let owner = self.program.plan[value].buffer;
        let start = self.remote.starts.get(&owner).or(self.spills.get(&owner));
        self.place(value, start.map(|&start| (Space::Remote, start)))
    }

    /// Wherever an output lies after a run.
    pub(crate) fn output(&self, value: Value) -> Checked<Place> {
        self.near(value).or_else(|error| self.far(value).map_err(|_| error))
    }

    /// A remote buffer, whose first axis counts its rows.
    pub(crate) fn rows(&self, id: usize) -> Place {
        let (RemoteBuffer { row, rows, .. }, start) = &self.buffers[&id];
        Place {
            space: Space::Remote,
            start: *start,
            dtype: row.dtype,
            view: View::dense(&[&[*rows], &*row.shape].concat()),
        }
    }

    fn place(&self, value: Value, home: Option<(Space, usize)>) -> Checked<Place> {
        let node = &self.program.plan.graph[value];
        let home = if node.ty.elements() == 0 {
            Some((home.map_or(Space::Arena, |home| home.0), 0))
        } else {
            home
        };
        let (space, start) =
            home.ok_or_else(|| Diagnostic::bug(format!("`{}` has no place", node.name)))?;
        Ok(Place {
            space,
            start,
            dtype: node.ty.dtype,
            view: self.program.plan[value].view.clone(),
        })
    }
}
