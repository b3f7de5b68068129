//! Decoding a mapped file without making its weights resident.
//!
//! The decoder steps over a tensor's bytes, and reads only the few that lie between two tensors.
//! But the system brings in up to megabytes round each of those, which adds up to a good part of
//! the weights. So the pages behind the decoder are given back as it goes.

use bytes::{Buf, Bytes};

/// How far the decoder goes between two evictions.
const EVICTION_INTERVAL: usize = 1 << 20;

/// The bytes of a file, as the decoder consumes them.
pub(crate) struct Skimmed<'a> {
    file: &'a Bytes,
    position: usize,
    /// The bytes before this position have been passed to `evict`.
    evicted: usize,
    evict: &'a dyn Fn(&[u8]),
}

impl<'a> Skimmed<'a> {
    pub(crate) fn new(file: &'a Bytes, evict: &'a dyn Fn(&[u8])) -> Self {
        Self { file, position: 0, evicted: 0, evict }
    }
}

impl Buf for Skimmed<'_> {
    fn remaining(&self) -> usize {
        self.file.len() - self.position
    }

    fn chunk(&self) -> &[u8] {
        &self.file[self.position..]
    }

    fn advance(&mut self, count: usize) {
        self.position += count;
        if self.position - self.evicted >= EVICTION_INTERVAL {
            (self.evict)(&self.file[self.evicted..self.position]);
            self.evicted = self.position;
        }
    }

    /// A slice of the file, whose address gives a tensor's offset. Nothing is read.
    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        let bytes = self.file.slice(self.position..self.position + length);
        self.advance(length);
        bytes
    }
}
