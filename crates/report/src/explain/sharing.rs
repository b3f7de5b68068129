//! Which values lie in the same bytes of the arena.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Value, View};
use tuck_program::Program;

use super::MAX_NAMED;
use super::intervals::Intervals;

/// On each tile that a value touches, the bytes of the arena from its lowest element to its
/// highest.
pub(super) fn places(program: &Program, value: Value) -> Vec<(usize, Range<usize>)> {
    let Some(buffer) = program.buffer_of(value) else { return Vec::new() };
    let width = program.plan.graph[value].ty.dtype.bytes() as isize;
    let place = |views: &[(usize, View)]| {
        let block = buffer.block(views[0].0)?;
        let span = views
            .iter()
            .map(|(_, view)| view.span())
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        let address = |slot: isize| block.offset.checked_add_signed(slot * width);
        Some((block.tile, address(span.start)?..address(span.end)?))
    };
    program.slots(value).chunk_by(|a, b| a.0 == b.0).filter_map(place).collect()
}

/// As many values as a sentence names, out of some number.
#[derive(Default)]
pub(super) struct Sample {
    pub(super) named: Vec<Value>,
    pub(super) count: usize,
}

impl Sample {
    fn of(values: impl Iterator<Item = Value>, count: usize) -> Self {
        let mut named: Vec<_> = values.take(MAX_NAMED).collect();
        named.sort_unstable();
        Self { named, count }
    }
}

/// The values of one tile's arena, by address.
pub(super) struct Sharing {
    all: Intervals<Value>,
    /// Each buffer's own, under its owner.
    within: BTreeMap<Value, Intervals<Value>>,
    owners: Intervals<Value>,
}

impl Sharing {
    pub(super) fn of_tiles(program: &Program) -> Vec<Self> {
        let mut tiles = vec![Vec::new(); program.tiles];
        for value in program.plan.graph.values() {
            places(program, value)
                .into_iter()
                .for_each(|(tile, bytes)| tiles[tile].push((bytes, value)));
        }
        tiles.into_iter().map(|placed| Self::new(program, placed)).collect()
    }

    fn new(program: &Program, placed: Vec<(Range<usize>, Value)>) -> Self {
        let mut within = BTreeMap::<_, Vec<_>>::new();
        for (bytes, value) in &placed {
            within.entry(program.plan[*value].buffer).or_default().push((bytes.clone(), *value));
        }
        let within: BTreeMap<_, _> =
            within.into_iter().map(|(owner, values)| (owner, Intervals::new(values))).collect();
        let owners =
            Intervals::new(within.iter().map(|(&owner, values)| (values.hull(), owner)).collect());
        Self { all: Intervals::new(placed), within, owners }
    }

    /// The others in the bytes of a value: those of its own buffer, then those of other buffers.
    pub(super) fn with(&self, value: Value, owner: Value, bytes: &Range<usize>) -> [Sample; 2] {
        if bytes.is_empty() {
            return Default::default();
        }
        let own = &self.within[&owner];
        let aliases = own.meeting(bytes).copied().filter(|&other| other != value);
        let others = self.owners.meeting(bytes).filter(|&&other| other != owner);
        let tenants = others.flat_map(|other| self.within[other].meeting(bytes)).copied();
        [
            Sample::of(aliases, own.count(bytes) - 1),
            Sample::of(tenants, self.all.count(bytes) - own.count(bytes)),
        ]
    }
}
