//! Which values lie in the same bytes of the arena.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::Value;
use tuck_program::Program;

use super::MAX_NAMED;
use super::intervals::Intervals;

/// The bytes of the arena from a value's lowest element to its highest.
pub(super) fn bytes_of(program: &Program, value: Value) -> Option<Range<usize>> {
    let (span, width) = (program.plan[value].view.span(), program.plan.graph[value].ty.dtype.bytes());
    let offset = program.buffer_of(value)?.layout.offset;
    let address = |element: isize| offset.checked_add_signed(element * width as isize);
    Some(address(span.start)?..address(span.end)?)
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

/// The values of the arena, by address.
pub(super) struct Sharing {
    all: Intervals<Value>,
    /// Each buffer's own, under its owner.
    within: BTreeMap<Value, Intervals<Value>>,
    owners: Intervals<Value>,
}

impl Sharing {
    pub(super) fn new(program: &Program) -> Self {
        let placed: Vec<_> =
            program.plan.graph.values().filter_map(|value| Some((bytes_of(program, value)?, value))).collect();
        let mut within = BTreeMap::<_, Vec<_>>::new();
        for (bytes, value) in &placed {
            within.entry(program.plan[*value].buffer).or_default().push((bytes.clone(), *value));
        }
        let within: BTreeMap<_, _> =
            within.into_iter().map(|(owner, values)| (owner, Intervals::new(values))).collect();
        let owners = Intervals::new(within.iter().map(|(&owner, values)| (values.hull(), owner)).collect());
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
        [Sample::of(aliases, own.count(bytes) - 1), Sample::of(tenants, self.all.count(bytes) - own.count(bytes))]
    }
}
