//! Where each value lies: in the arena, among the weights, or in remote memory.
//!
//! The program gives the offsets in the arena. Its [`Images`] give those in the other two.

use std::collections::BTreeMap;

use tuck_ir::{DType, Diagnostic, Dimension, Extent, StorageKind, Type, Value, View};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Images, PlacedRemoteBuffer, Program};
use tuck_step::Placed;

use crate::rows::RowRequests;

/// A byte of one of the memories.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ByteAddress {
    pub(crate) kind: StorageKind,
    /// Which arena it is in, if the program has several.
    pub(crate) arena: Option<usize>,
    pub(crate) byte: usize,
}

impl ByteAddress {
    /// A byte of the weights or of remote memory.
    fn outside_arena(kind: StorageKind, byte: usize) -> Self {
        Self { kind, arena: None, byte }
    }
}

/// A view of a buffer that lies at a fixed offset in one of the memories.
#[derive(Clone)]
pub(crate) struct FixedPlace {
    pub(crate) kind: StorageKind,
    arena: Option<usize>,
    /// The buffer's first byte.
    start: usize,
    pub(crate) dtype: DType,
    pub(crate) view: View,
    /// The extent of each axis, if some are bounded. Another view of the place has forgotten them.
    pub(crate) extents: Option<Vec<Extent>>,
}

impl FixedPlace {
    /// The place of a value of this type, whose shape at the bound the view has.
    pub(crate) fn sized_as(self, ty: &Type) -> Self {
        Self { extents: ty.is_bounded().then(|| ty.extents()), ..self }
    }

    /// The same box, this many elements further on.
    pub(crate) fn shifted(&self, elements: isize) -> Self {
        Self { view: self.view.shifted(elements), ..self.clone() }
    }

    /// Where the element of index zero lies.
    pub(crate) fn address(&self) -> ByteAddress {
        let byte = self.start + self.view.offset().unsigned_abs() * self.dtype.bytes();
        ByteAddress { kind: self.kind, arena: self.arena, byte }
    }
}

impl Placed for FixedPlace {
    fn view(&self) -> &View {
        &self.view
    }

    fn with_view(&self, view: View) -> Self {
        Self { view, extents: None, ..*self }
    }

    fn has_same_origin(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

/// The memories of one program.
pub(crate) struct MemoryMap<'a> {
    program: &'a Program,
    pub(crate) images: Images,
    /// Whether a step updates the image of the weights.
    pub(crate) writes_weights: bool,
    /// The dimensions whose sizes `NAME_run` is given.
    pub(crate) chosen_dimensions: Vec<Dimension>,
    /// The inputs that lie in no memory, but come by rows.
    pub(crate) rows: RowRequests,
    /// The place of each remote buffer, by its id. The first axis counts its rows.
    remote_buffers: BTreeMap<usize, FixedPlace>,
}

impl<'a> MemoryMap<'a> {
    pub(crate) fn of(oracle: &dyn Oracle, program: &'a Program) -> Checked<Self> {
        let plan = &program.plan;
        let images = Images::of(oracle, plan)?;
        let updates_local_weight = |value| {
            plan.is_update(value) && images.weights.starts.contains_key(&plan[value].buffer)
        };
        let writes_weights = plan.graph.values().any(updates_local_weight);
        let remote_buffers =
            images.remote_buffers.iter().map(|(&id, placed)| (id, place_of_rows(placed))).collect();
        let rows = RowRequests::of(oracle, plan)?;
        let chosen_dimensions = program.chosen_dimensions();
        Ok(Self { program, images, writes_weights, chosen_dimensions, rows, remote_buffers })
    }

    /// The C type of the `weights` argument.
    pub(crate) fn weights_pointer_type(&self) -> &'static str {
        if self.writes_weights { "void *" } else { "const void *" }
    }

    /// Whether `NAME_run` takes a list of memories in place of one arena.
    pub(crate) fn has_several_arenas(&self) -> bool {
        self.program.memories.len() > 1
    }

    /// The parameter by which a caller gives the arena, or the list of memories.
    pub(crate) fn arena_parameter(&self) -> &'static str {
        if self.has_several_arenas() {
            "void *const memories[@MODEL_MEMORIES]"
        } else {
            "void *arena"
        }
    }

    /// The parameters of `NAME_run`.
    pub(crate) fn run_parameters(&self) -> String {
        let sizes = match self.chosen_dimensions[..] {
            [] => "",
            _ => ", const size_t sizes[@MODEL_SIZES]",
        };
        format!("{}, {}weights{sizes}", self.arena_parameter(), self.weights_pointer_type())
    }

    /// The start of an arena, in a function that has the [`Self::arena_parameter`].
    pub(crate) fn arena_argument(&self, arena: usize) -> String {
        if self.has_several_arenas() { format!("memories[{arena}]") } else { "arena".into() }
    }

    fn in_arena(&self, arena: usize, byte: usize) -> ByteAddress {
        let arena = self.has_several_arenas().then_some(arena);
        ByteAddress { kind: StorageKind::Arena, arena, byte }
    }

    /// The place of a value that a step reads or writes through a pointer.
    pub(crate) fn local_place(&self, value: Value) -> Checked<FixedPlace> {
        let owner = self.program.plan[value].buffer;
        let arena_block = self.program.buffer_of(value).and_then(|buffer| buffer.sole_block());
        let start = match arena_block {
            Some(block) => Some(self.in_arena(block.tile, block.offset)),
            None => {
                let byte = self.images.weights.starts.get(&owner);
                byte.map(|&byte| ByteAddress::outside_arena(StorageKind::Weights, byte))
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
        let byte = self.images.remote_start(owner);
        self.place(value, byte.map(|byte| ByteAddress::outside_arena(StorageKind::Remote, byte)))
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
            ByteAddress { byte: 0, ..start.unwrap_or(self.in_arena(0, 0)) }
        } else {
            start.ok_or_else(|| Diagnostic::bug(format!("`{}` has no place", node.name)))?
        };
        let view = self.program.plan[value].view.clone();
        let ByteAddress { kind, arena, byte } = start;
        Ok(FixedPlace { kind, arena, start: byte, dtype: node.ty.dtype, view, extents: None }
            .sized_as(&node.ty))
    }
}

fn place_of_rows(&PlacedRemoteBuffer { ref buffer, start }: &PlacedRemoteBuffer) -> FixedPlace {
    let shape = [&[buffer.rows], &*buffer.row.shape].concat();
    let view = View::dense(&shape);
    FixedPlace {
        kind: StorageKind::Remote,
        arena: None,
        start,
        dtype: buffer.row.dtype,
        view,
        extents: None,
    }
}
