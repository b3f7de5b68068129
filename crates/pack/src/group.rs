//! What there is to pack.

use std::ops::Range;

/// Bytes that are occupied for a time. A member with no bytes or no lifetime occupies nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// The bytes, counted from the group's offset.
    pub bytes: Range<usize>,
    /// The time, in any unit: only the order of the times matters.
    pub lifetime: Range<usize>,
}

/// Members that keep their relative positions, and may overlap each other. A plain buffer is a
/// group of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// What the group occupies, and when.
    pub members: Vec<Member>,
    /// The group's offset is a multiple of this, which is at least 1.
    pub alignment: usize,
}
