//! The values in remote memory, and their transfers.
//!
//! A fetched weight is read from the user's file. All else lies in one temporary file: the spilled
//! values, and then the lazy weights, the weights and constants that came in memory, and a private
//! copy of each weight that is updated.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_ir::{Node, OpKind, Plan, Region, Tensor, Value, Variant, View};
use tuck_kernels::Place;
use tuck_ops::primitive::index_from_start;
use tuck_ops::{Checked, Direction, Meaning, Oracle, Primitive};
use tuck_program::Offloaded;

use crate::Weight;
use crate::exchange::Transfer;
use crate::lazy::parts;
use crate::memory::{Extent, allocate, misplaced};
use crate::remote::{FilePlace, Mover, RemoteFile};
use crate::step::Runner;
use crate::transport::Alone;
use crate::weights::{Files, Found, Sources};

/// Where each buffer in remote memory starts.
#[derive(Default)]
pub(crate) struct Homes {
    starts: BTreeMap<Value, (Arc<RemoteFile>, u64)>,
    /// The temporary file, once one is needed, and its length.
    temporary: Option<(Arc<RemoteFile>, u64)>,
    /// It makes the transfers that come before any run, which are not counted.
    mover: Mover,
}

impl Homes {
    /// Finds or derives every weight that is fetched, and makes room for what is spilled.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        plan: &Plan,
        offloaded: &Offloaded,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        runner: &mut Runner,
    ) -> Checked<Self> {
        let Offloaded { mut weights, updated, spills, spill_bytes } = offloaded.clone();
        let (mut homes, mut files) = (Self::default(), Files::default());
        for (value, start) in spills {
            let file = homes.temporary(spill_bytes)?.0.clone();
            homes.starts.insert(value, (file, start as u64));
        }
        for (value, node) in plan.graph.iter().rev() {
            if weights.contains(&value) {
                weights.extend(node.operands.iter().map(|&source| plan[source].buffer));
            }
        }
        for value in weights {
            let node = &plan.graph[value];
            match node.op.kind() {
                OpKind::Weight => match files.open(node, weight(node)?)? {
                    Found::File(file, start) if updated.contains(&value) => {
                        homes.append(plan, value)?.copy_from(&file, start, node.ty.bytes())?;
                    }
                    Found::File(file, start) => _ = homes.starts.insert(value, (file, start)),
                    Found::Tensor(tensor) => homes.store(plan, value, &tensor)?,
                    Found::Zeros => _ = homes.append(plan, value)?,
                },
                OpKind::Constant(tensor) => homes.store(plan, value, tensor)?,
                _ if plan[value].variant == Variant::Lazy => {
                    homes.derive(oracle, plan, value, runner)?
                }
                _ => return Err(misplaced(node, "is not a weight, but a lazy weight reads it")),
            }
        }
        files.sources().check()?;
        Ok(homes)
    }

    /// Adds the users' files that runs fetch from.
    pub(crate) fn add_sources(&self, sources: &mut Sources) {
        for source in self.starts.values().filter_map(|(file, _)| file.source.as_ref()) {
            sources.insert(source);
        }
    }

    /// The temporary file, which is made with this length if there is none yet.
    fn temporary(&mut self, bytes: usize) -> Checked<&mut (Arc<RemoteFile>, u64)> {
        let made = self
            .temporary
            .take()
            .map_or_else(|| Checked::Ok((RemoteFile::temporary(bytes)?, bytes as u64)), Ok)?;
        Ok(self.temporary.insert(made))
    }

    /// Gives a buffer the next bytes of the temporary file, which are zeros.
    fn append(&mut self, plan: &Plan, value: Value) -> Checked<FilePlace> {
        let (file, end) = self.temporary(0)?;
        let home = (file.clone(), *end);
        *end += plan.graph[value].ty.bytes() as u64;
        file.grow(*end)?;
        self.starts.insert(value, home);
        self.place(plan, value)
    }

    pub(crate) fn place(&self, plan: &Plan, value: Value) -> Checked<FilePlace> {
        let (node, storage) = (&plan.graph[value], &plan[value]);
        let (file, start) = self
            .starts
            .get(&storage.buffer)
            .ok_or_else(|| misplaced(node, "is not in remote memory"))?;
        // The view must stay inside its buffer, wherever that is.
        Extent { bytes: plan.graph[storage.buffer].ty.bytes(), ..Extent::EMPTY }
            .place(node, &storage.view)?;
        Ok(FilePlace { file: file.clone(), start: *start, view: storage.view.clone() })
    }

    fn store(&mut self, plan: &Plan, value: Value, tensor: &Tensor) -> Checked<()> {
        let far = self.append(plan, value)?;
        let near = Place::new(
            tensor.bytes().as_ptr().cast_mut(),
            tensor.ty().dtype,
            View::dense(&tensor.ty().shape),
        );
        // SAFETY: the place is all of the tensor, which a store only reads.
        unsafe { self.mover.transfer(Direction::Store, &near, &far) }
    }

    /// Computes a lazy weight piece by piece, with just one piece and its operands in memory.
    fn derive(
        &mut self,
        oracle: &dyn Oracle,
        plan: &Plan,
        value: Value,
        runner: &mut Runner,
    ) -> Checked<()> {
        let (node, home) = (&plan.graph[value], self.append(plan, value)?);
        let within = |whole: &FilePlace, region: &Region| FilePlace {
            view: whole.view.region(region),
            ..whole.clone()
        };
        for part in parts(oracle, plan, value)? {
            let (mut memory, mut places) = (Vec::new(), Vec::new());
            for ty in part.meaning.operands.iter().chain([&part.meaning.result]) {
                let scratch =
                    allocate(ty.bytes(), &format!("a piece of the weight `{}`", node.name))?;
                places.push(Place::new(scratch.as_mut_ptr(), ty.dtype, View::dense(&ty.shape)));
                memory.push(scratch);
            }
            let result = places.remove(part.reads.len());
            for ((operand, region), near) in part.reads.iter().zip(&places) {
                let far = within(&self.place(plan, node.operands[*operand])?, region);
                // SAFETY: each place is all of some memory that lasts until the next part.
                unsafe { self.mover.transfer(Direction::Load, near, &far) }?;
            }
            let mut step = runner.prepare(
                &node.name,
                part.meaning,
                &Variant::Fresh,
                places,
                result.clone(),
            )?;
            // SAFETY: as above.
            unsafe {
                runner.run(&mut step, &mut Alone)?;
                self.mover.transfer(Direction::Store, &result, &within(&home, &part.region))?;
            }
        }
        Ok(())
    }

    /// The transfer of a step that fetches or spills. `near` finds its other operands, and a
    /// fetch's result.
    pub(crate) fn transfer(
        &self,
        plan: &Plan,
        step: Value,
        meaning: &Meaning,
        near: impl Fn(Value) -> Checked<Place>,
    ) -> Checked<Transfer> {
        let operands = &plan.graph[step].operands;
        if meaning.spills() {
            return Ok(Transfer::Fixed(
                Direction::Store,
                near(operands[0])?,
                self.place(plan, step)?,
            ));
        }
        let (result, far) = (near(step)?, self.place(plan, operands[0])?);
        Ok(match meaning.primitive() {
            Some(Primitive::FetchRows(rows)) => Transfer::Gathered(Gathered {
                table: far,
                axis: rows.axis,
                indices: near(operands[1])?,
                result,
            }),
            _ => Transfer::Fixed(Direction::Load, result, far),
        })
    }
}

/// The slices of a remote table that some indices name.
pub(crate) struct Gathered {
    table: FilePlace,
    axis: usize,
    indices: Place,
    result: Place,
}

impl Gathered {
    /// # Safety
    /// The indices and the result must be alive, and borrowed by nothing.
    pub(crate) unsafe fn load(&self, mover: &mut Mover) -> Checked<()> {
        let (listed, view) = (self.indices.view().shape(), self.result.view());
        let extent = self.table.view.axes()[self.axis].0;
        let mut slice = Region::whole(&view.shape());
        for position in (0..self.indices.view().elements()).filter(|_| view.elements() > 0) {
            // SAFETY: the caller vouches for the indices.
            let index = index_from_start(unsafe { self.indices.get(position) }.as_int(), extent)?;
            let mut rest = position;
            for (axis, length) in listed.iter().enumerate().rev() {
                slice.0[self.axis + axis] = rest % length..rest % length + 1;
                rest /= length;
            }
            let row = self.table.view.stepped(self.axis, index, 1, 1);
            let (before, after) = (&row.axes()[..self.axis], &row.axes()[self.axis + 1..]);
            let axes = [before, &vec![(1, 0); listed.len()], after].concat();
            let far = FilePlace { view: View::new(row.offset(), axes), ..self.table.clone() };
            // SAFETY: the slice is a part of the result, which the caller vouches for.
            unsafe { mover.transfer(Direction::Load, &self.result.region(&slice), &far) }?;
        }
        Ok(())
    }
}
