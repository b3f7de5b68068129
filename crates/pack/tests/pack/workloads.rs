//! Seeded problems of the kinds that a compiler makes.

use std::ops::Range;

use fastrand::Rng;
use tuck_pack::{Group, Member};

fn group(members: Vec<Member>) -> Group {
    Group { members, alignment: 64 }
}

pub(crate) fn buffer(size: usize, lifetime: Range<usize>) -> Group {
    group(vec![Member { bytes: 0..size, lifetime }])
}

/// Groups of any shape and alignment, whose members may be empty or overlap.
pub(crate) struct Arbitrary {
    pub(crate) count: usize,
    pub(crate) max_members: usize,
    /// Bounds sizes and times.
    pub(crate) scale: usize,
}

impl Arbitrary {
    pub(crate) fn groups(&self, rng: &mut Rng) -> Vec<Group> {
        let alignments = [&[1][..], &[2], &[1, 2, 4], &[1, 2, 3]][rng.usize(..4)];
        let mut groups = Vec::new();
        for _ in 0..self.count {
            let alignment = alignments[rng.usize(..alignments.len())];
            let members = (0..rng.usize(1..=self.max_members)).map(|_| self.member(rng)).collect();
            groups.push(Group { members, alignment });
        }
        groups
    }

    fn member(&self, rng: &mut Rng) -> Member {
        let first_byte = if self.max_members > 1 { rng.usize(..self.scale) } else { 0 };
        let start = rng.usize(..2 * self.scale);
        let size = rng.usize(..=self.scale);
        let duration = rng.usize(..=self.scale + 1);
        Member { bytes: first_byte..first_byte + size, lifetime: start..start + duration }
    }
}

/// A network of chains, residual blocks, concatenated branches and long skips.
pub(crate) fn network(rng: &mut Rng, buffers: usize) -> Vec<Group> {
    let mut network = Network { rng, groups: Vec::new(), now: 0, plane: 0 };
    while network.groups.len() < buffers {
        // The planes shrink twice on the way.
        network.plane = 784 << (2 - 3 * network.groups.len() / buffers);
        let depth = network.rng.usize(1..5);
        match network.rng.usize(..8) {
            0 | 1 => network.add_branches(depth + 1),
            2 => network.add_residual_block(depth, |rng| rng.usize(..60)),
            _ => network.add_residual_block(depth, |_| 0),
        }
    }
    network.groups
}

struct Network<'a> {
    rng: &'a mut Rng,
    groups: Vec<Group>,
    now: usize,
    /// The bytes of one channel.
    plane: usize,
}

impl Network<'_> {
    fn activation_size(&mut self) -> usize {
        self.plane * 8 * self.rng.usize(1..=24)
    }

    fn add_activation(&mut self, lifetime: Range<usize>) {
        let size = self.activation_size();
        self.groups.push(buffer(size, lifetime));
    }

    /// Branches that read one input, and write their results straight into a concat.
    fn add_branches(&mut self, count: usize) {
        let start = self.now;
        let end = start + 2 * count;
        let mut results = Vec::new();
        let mut top = 0;
        for _ in 0..count {
            let bytes = top..top + self.activation_size() / 2;
            top = bytes.end;
            self.add_activation(self.now..self.now + 2);
            results.push(Member { bytes, lifetime: self.now + 1..end + 1 });
            self.now += 2;
        }
        self.add_activation(start.saturating_sub(1)..end - 1);
        self.groups.push(group(results));
    }

    /// A chain, and a value that is kept past its end for as long as `skip` says.
    fn add_residual_block(&mut self, depth: usize, skip: fn(&mut Rng) -> usize) {
        let start = self.now;
        for _ in 0..depth {
            self.add_activation(self.now..self.now + 2);
            if self.rng.bool() {
                let scratch_size = 4 * self.rng.usize(1..2000);
                let duration = self.rng.usize(1..4);
                self.groups.push(buffer(scratch_size, self.now..self.now + duration));
            }
            self.now += 1;
        }
        let end = self.now + 1 + skip(self.rng);
        self.add_activation(start..end);
    }
}

/// A decoder's step, in which each cache is replaced by one that is a token longer.
pub(crate) fn decoder(rng: &mut Rng) -> Vec<Group> {
    const CACHES: usize = 60;
    const STEPS_PER_CACHE: usize = 8;
    let end = CACHES * STEPS_PER_CACHE + 2;

    let mut groups = vec![buffer(2304, 0..end)];
    for cache in 0..CACHES {
        let replaced_at = cache * STEPS_PER_CACHE + 3;
        groups.push(buffer(97_536, 0..replaced_at + 1));
        groups.push(buffer(98_304, replaced_at..end));
    }
    for now in 0..end - 1 {
        groups.push(buffer(768 * rng.usize(1..=8), now..now + rng.usize(2..5)));
    }
    groups
}

/// Stages that each turn one tensor into the next, piece by piece.
pub(crate) struct SplitProgram {
    /// The input has a staircase for each plane, and every other tensor just one.
    pub(crate) input_planes: usize,
    pub(crate) stages: usize,
    pub(crate) pieces: usize,
    /// The number of steps that compute one piece.
    pub(crate) depth: usize,
}

/// The result of one step of each piece of a stage.
struct Temporary {
    size: usize,
    /// Whether it ends in a halo, which the next piece starts from.
    has_halo: bool,
}

impl SplitProgram {
    pub(crate) fn groups(&self, rng: &mut Rng) -> Vec<Group> {
        let mut groups: Vec<Group> =
            (0..=self.stages).map(|index| self.tensor(rng, index)).collect();
        for stage in 0..self.stages {
            self.add_temporaries(rng, stage, &mut groups);
        }
        groups
    }

    /// When a stage starts on a piece.
    fn time(&self, stage: usize, piece: usize) -> usize {
        (stage * self.pieces + piece) * self.depth
    }

    /// The tensor that a stage reads, row by row. The one after the last stage is the output.
    fn tensor(&self, rng: &mut Rng, stage: usize) -> Group {
        let planes = if stage == 0 { self.input_planes } else { 1 };
        let row_size = 64 * rng.usize(40..160) / planes / 64 * 64;
        let row = |index: usize| {
            let piece = index % self.pieces;
            let written_at = if stage == 0 { 0 } else { self.time(stage - 1, piece + 1) - 1 };
            let last_reader =
                if stage == self.stages { 0 } else { (piece + 1).min(self.pieces - 1) };
            let bytes = index * row_size..(index + 1) * row_size;
            Member { bytes, lifetime: written_at..self.time(stage, last_reader) + 1 }
        };
        group((0..planes * self.pieces).map(row).collect())
    }

    fn add_temporaries(&self, rng: &mut Rng, stage: usize, groups: &mut Vec<Group>) {
        let temporary =
            |_| Temporary { size: 64 * rng.usize(20..300), has_halo: rng.usize(..4) == 0 };
        let temporaries: Vec<Temporary> = (1..self.depth).map(temporary).collect();
        for piece in 0..self.pieces {
            for (step, &Temporary { size, has_halo }) in temporaries.iter().enumerate() {
                let now = self.time(stage, piece) + step;
                let mut members = vec![Member { bytes: 0..size, lifetime: now..now + 2 }];
                if has_halo {
                    let bytes = size..size + size / 128 * 64;
                    members.push(Member { bytes, lifetime: now..now + self.depth + 1 });
                }
                groups.push(group(members));
            }
        }
    }
}

/// A box that is cut into rectangles, so that they fit it with no byte to spare.
pub(crate) struct Jigsaw {
    pub(crate) height: usize,
    pub(crate) sections: usize,
    /// The greatest size that is drawn for a rectangle.
    pub(crate) tallest: usize,
}

impl Jigsaw {
    pub(crate) fn groups(&self, rng: &mut Rng) -> Vec<Group> {
        let mut levels = vec![0; self.sections];
        let mut groups = Vec::new();
        // Each rectangle goes into the left of the lowest valley.
        while let Some(start) = (0..self.sections).min_by_key(|&section| levels[section])
            && levels[start] < self.height
        {
            let level = levels[start];
            let valley_width = levels[start..].iter().take_while(|&&other| other == level).count();
            let lifetime = start..start + rng.usize(1..=2 * valley_width).min(valley_width);

            // It often ends level with a neighbour, or the valleys would only get narrower.
            let neighbour = [start.wrapping_sub(1), lifetime.end][rng.usize(..2)];
            let rise = levels.get(neighbour).map_or(0, |top| top - level);
            let size = if rise > 0 && rng.bool() {
                rise
            } else {
                rng.usize(1..=self.tallest).min(self.height - level)
            };
            levels[lifetime.clone()].fill(level + size);
            groups.push(Group { alignment: 1, ..buffer(size, lifetime) });
        }
        rng.shuffle(&mut groups);
        groups
    }
}

/// A pipeline in which all stages run in turn, each at its own pace, and queue their pieces for a
/// later stage.
pub(crate) fn stream(rng: &mut Rng, stages: usize, rounds: usize) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut first_round = 0;
    for stage in 0..stages {
        let period = 1 << rng.usize(..3);
        let piece = 4096 * rng.usize(1..4);
        let is_skip = rng.usize(..4) == 0;
        let delay = period * if is_skip { rng.usize(8..24) } else { rng.usize(1..3) };

        for round in (first_round..first_round + rounds).step_by(period) {
            let now = 2 * (round * stages + stage);
            groups.push(buffer(3 * piece, now..now + 2));
            // Only the tail of a result waits in the queue.
            let dequeued_at = now + 2 * delay * stages + 3;
            let head = Member { bytes: 0..piece, lifetime: now + 1..now + 4 };
            let tail = Member { bytes: piece..2 * piece, lifetime: now + 1..dequeued_at };
            groups.push(group(vec![head, tail]));
        }
        first_round += period;
    }
    groups
}
