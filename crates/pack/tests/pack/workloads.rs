//! Seeded problems of the kinds that a compiler makes.

use std::ops::Range;

use fastrand::Rng;
use tuck_pack::{Group, Member};

fn group(members: impl IntoIterator<Item = (Range<usize>, Range<usize>)>) -> Group {
    Group {
        members: members.into_iter().map(|(bytes, lifetime)| Member { bytes, lifetime }).collect(),
        alignment: 64,
    }
}

pub(crate) fn buffer(size: usize, lifetime: Range<usize>) -> Group {
    group([(0..size, lifetime)])
}

/// Groups of any shape and alignment, whose members may be empty or overlap. `scale` bounds sizes
/// and times.
pub(crate) fn arbitrary(
    rng: &mut Rng,
    count: usize,
    most_members: usize,
    scale: usize,
) -> Vec<Group> {
    let alignments = [&[1][..], &[2], &[1, 2, 4], &[1, 2, 3]][rng.usize(..4)];
    let member = |rng: &mut Rng| {
        let (start, birth) =
            (if most_members > 1 { rng.usize(..scale) } else { 0 }, rng.usize(..2 * scale));
        (start..start + rng.usize(..=scale), birth..birth + rng.usize(..=scale + 1))
    };
    (0..count)
        .map(|_| Group {
            alignment: alignments[rng.usize(..alignments.len())],
            ..group((0..rng.usize(1..=most_members)).map(|_| member(rng)))
        })
        .collect()
}

/// A network of chains, residual blocks, concatenated branches and long skips.
pub(crate) fn network(rng: &mut Rng, buffers: usize) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut now = 0;
    while groups.len() < buffers {
        let plane = 784 << (2 - 3 * groups.len() / buffers);
        let size = |rng: &mut Rng| plane * 8 * rng.usize(1..=24);
        let (start, depth) = (now, rng.usize(1..5));
        match rng.usize(..8) {
            0..=1 => {
                let mut parts = Vec::new();
                let mut top = 0;
                for _ in 0..=depth {
                    let bytes = top..top + size(rng) / 2;
                    top = bytes.end;
                    groups.push(buffer(size(rng), now..now + 2));
                    parts.push((bytes, now + 1));
                    now += 2;
                }
                groups.push(buffer(size(rng), start.saturating_sub(1)..now - 1));
                groups.push(group(parts.into_iter().map(|(bytes, birth)| (bytes, birth..now + 1))));
            }
            kind => {
                for _ in 0..depth {
                    groups.push(buffer(size(rng), now..now + 2));
                    if rng.bool() {
                        groups.push(buffer(4 * rng.usize(1..2000), now..now + rng.usize(1..4)));
                    }
                    now += 1;
                }
                let skip = if kind == 2 { rng.usize(..60) } else { 0 };
                groups.push(buffer(size(rng), start..now + 1 + skip));
            }
        }
    }
    groups
}

/// A decoder's step, in which each cache is replaced by one that is a token longer.
pub(crate) fn decoder(rng: &mut Rng) -> Vec<Group> {
    let (caches, steps) = (60, 8);
    let end = caches * steps + 2;
    let mut groups = vec![buffer(2304, 0..end)];
    for replaced in (0..caches).map(|cache| cache * steps + 3) {
        groups.extend([buffer(97_536, 0..replaced + 1), buffer(98_304, replaced..end)]);
    }
    groups
        .extend((0..end - 1).map(|now| buffer(768 * rng.usize(1..=8), now..now + rng.usize(2..5))));
    groups
}

/// Stages that each turn one tensor into the next piece by piece, through `depth` temporaries a
/// piece.
pub(crate) fn split_program(
    rng: &mut Rng,
    input_planes: usize,
    stages: usize,
    pieces: usize,
    depth: usize,
) -> Vec<Group> {
    let stage_time = pieces * depth;
    let mut groups = Vec::new();
    for tensor in 0..=stages {
        let planes = if tensor == 0 { input_planes } else { 1 };
        let row = 64 * rng.usize(40..160) / planes / 64 * 64;
        let rows = (0..planes * pieces).map(|index| {
            let piece = index % pieces;
            let birth =
                if tensor == 0 { 0 } else { (tensor - 1) * stage_time + (piece + 1) * depth - 1 };
            let last_reader = (piece + 1).min(pieces - 1);
            let death =
                tensor * stage_time + if tensor == stages { 0 } else { last_reader * depth } + 1;
            (index * row..(index + 1) * row, birth..death)
        });
        groups.push(group(rows));
    }
    for stage in 0..stages {
        let period: Vec<_> =
            (1..depth).map(|_| (64 * rng.usize(20..300), rng.usize(..4) == 0)).collect();
        for piece in 0..pieces {
            for (step, &(size, is_window)) in period.iter().enumerate() {
                let now = stage * stage_time + piece * depth + step;
                // The end of a window is the halo that the next piece starts from.
                let halo = is_window.then(|| (size..size + size / 128 * 64, now..now + depth + 1));
                groups.push(group([(0..size, now..now + 2)].into_iter().chain(halo)));
            }
        }
    }
    groups
}

/// A box of `height` bytes cut into rectangles, so that they fit it with no byte to spare.
pub(crate) fn jigsaw(rng: &mut Rng, height: usize, sections: usize, tallest: usize) -> Vec<Group> {
    let mut skyline = vec![0; sections];
    let mut groups = Vec::new();
    while let Some(start) =
        (0..sections).filter(|&s| skyline[s] < height).min_by_key(|&s| skyline[s])
    {
        let level = skyline[start];
        let width = skyline[start..].iter().take_while(|&&other| other == level).count();
        let lifetime = start..start + rng.usize(1..=2 * width).min(width);
        let step = [start.wrapping_sub(1), lifetime.end]
            .map(|s| skyline.get(s).map_or(0, |top| top - level));
        let size = match step[rng.usize(..2)] {
            step if step > 0 && rng.bool() => step,
            _ => rng.usize(1..=tallest).min(height - level),
        };
        skyline[lifetime.clone()].fill(level + size);
        groups.push(Group { alignment: 1, ..buffer(size, lifetime) });
    }
    rng.shuffle(&mut groups);
    groups
}

/// A pipeline in which all stages run in turn, each at its own pace, and queue their pieces for a
/// later stage.
pub(crate) fn stream(rng: &mut Rng, stages: usize, rounds: usize) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut first_round = 0;
    for stage in 0..stages {
        let (period, piece) = (1 << rng.usize(..3), 4096 * rng.usize(1..4));
        let delay = period * if rng.usize(..4) == 0 { rng.usize(8..24) } else { rng.usize(1..3) };
        for round in (first_round..first_round + rounds).step_by(period) {
            let now = 2 * (round * stages + stage);
            groups.push(buffer(3 * piece, now..now + 2));
            // Only the tail of a result waits in the queue.
            groups.push(group([
                (0..piece, now + 1..now + 4),
                (piece..2 * piece, now + 1..now + 2 * delay * stages + 3),
            ]));
        }
        first_round += period;
    }
    groups
}
