//! `pack` against brute force, and on problems of the kinds that it is meant for.

mod workloads;

use std::collections::HashSet;
use std::ops::Range;

use fastrand::Rng;
use tuck_pack::{Group, Limits, Member, Packing, Proof, pack};
use workloads::{arbitrary, buffer, decoder, jigsaw, network, split_program, stream};

/// Enough to finish any search of a handful of groups.
const AMPLE: u64 = 100_000_000;

fn minimise(effort: u64) -> Limits {
    Limits { capacity: None, effort }
}

fn fit(capacity: usize) -> Limits {
    Limits { capacity: Some(capacity), effort: AMPLE }
}

fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The members that occupy something, at their addresses.
fn placed(group: &Group, offset: usize) -> impl Iterator<Item = Member> {
    let members = group
        .members
        .iter()
        .filter(|member| !member.bytes.is_empty() && !member.lifetime.is_empty());
    members.map(move |member| Member {
        bytes: offset + member.bytes.start..offset + member.bytes.end,
        ..member.clone()
    })
}

/// Packs, and checks that the packing is valid.
#[track_caller]
fn checked(groups: &[Group], limits: Limits) -> Packing {
    let packing = pack(groups, limits);
    assert_eq!(packing.offsets.len(), groups.len());
    let mut members = Vec::new();
    for (index, (group, &offset)) in groups.iter().zip(&packing.offsets).enumerate() {
        assert_eq!(offset % group.alignment, 0);
        members.extend(placed(group, offset).map(|member| (index, member)));
    }
    members.sort_by_key(|(_, member)| member.lifetime.start);
    for (position, (group, member)) in members.iter().enumerate() {
        let later = members[position + 1..]
            .iter()
            .take_while(|(_, other)| other.lifetime.start < member.lifetime.end);
        for (other_group, other) in later {
            assert!(
                group == other_group || !meet(&member.bytes, &other.bytes),
                "{member:?} overlaps {other:?}"
            );
        }
    }
    assert_eq!(
        packing.height,
        members.iter().map(|(_, member)| member.bytes.end).max().unwrap_or(0)
    );
    assert!(packing.live_bytes <= packing.height);
    packing
}

/// Tries every offset of every group.
fn fits_by_brute_force(groups: &[Group], capacity: usize, taken: &[Member]) -> bool {
    let Some((group, rest)) = groups.split_first() else { return true };
    let last_offset = if placed(group, 0).count() == 0 { 0 } else { capacity };
    (0..=last_offset).step_by(group.alignment).any(|offset| {
        let is_free = |member: Member| {
            member.bytes.end <= capacity
                && !taken.iter().any(|other| {
                    meet(&member.bytes, &other.bytes) && meet(&member.lifetime, &other.lifetime)
                })
        };
        placed(group, offset).all(is_free)
            && fits_by_brute_force(
                rest,
                capacity,
                &taken.iter().cloned().chain(placed(group, offset)).collect::<Vec<_>>(),
            )
    })
}

#[track_caller]
fn assert_exact(groups: &[Group]) {
    let Packing { height, proof, .. } = checked(groups, minimise(AMPLE));
    assert_eq!(proof, Proof::Optimal, "{groups:?}");
    assert!(checked(groups, fit(height)).height <= height, "{groups:?}");
    if let Some(lower) = height.checked_sub(1) {
        assert!(!fits_by_brute_force(groups, lower, &[]), "{groups:?}");
        assert_eq!(checked(groups, fit(lower)).proof, Proof::Impossible, "{groups:?}");
    }
}

/// Asserts that the height is at most `percent` above the live bytes.
#[track_caller]
fn assert_within(percent: usize, groups: &[Group], effort: u64) {
    let Packing { height, live_bytes, .. } = checked(groups, minimise(effort));
    assert!(100 * height <= (100 + percent) * live_bytes, "{height} for {live_bytes} live bytes");
}

fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::with_seed)
}

#[test]
fn what_occupies_nothing_takes_no_room() {
    let groups = [Group { members: vec![], alignment: 8 }, buffer(0, 0..9), buffer(100, 4..4)];
    let expected = Packing { offsets: vec![0; 3], height: 0, live_bytes: 0, proof: Proof::Optimal };
    assert_eq!(pack(&groups, minimise(0)), expected);
    assert_eq!(pack(&[], fit(0)), Packing { offsets: vec![], ..expected });
}

#[test]
fn sizes_times_and_limits_may_be_huge() {
    let groups = [
        buffer(1 << 44, 0..usize::MAX),
        buffer(1 << 44, usize::MAX - 1..usize::MAX),
        buffer(1, 5..6),
    ];
    let packing = checked(&groups, Limits { capacity: Some(usize::MAX), effort: u64::MAX });
    assert_eq!((packing.height, packing.proof), (1 << 45, Proof::Optimal));
}

#[test]
fn the_buffer_with_most_padding_goes_on_top() {
    let packing = checked(&[buffer(65, 0..1), buffer(60, 0..1), buffer(10, 0..1)], minimise(AMPLE));
    assert_eq!((packing.live_bytes, packing.height, packing.proof), (135, 193, Proof::Optimal));
}

#[test]
fn live_bytes_counts_each_byte_once() {
    for mut rng in seeds(300) {
        let groups = arbitrary(&mut rng, 6, 5, 6);
        let alive = |group: &Group, time| {
            let members = group.members.iter().filter(|member| member.lifetime.contains(&time));
            members.flat_map(|member| member.bytes.clone()).collect::<HashSet<_>>().len()
        };
        let peak = (0..20).map(|time| groups.iter().map(|group| alive(group, time)).sum()).max();
        assert_eq!(Some(pack(&groups, minimise(0)).live_bytes), peak);
    }
}

#[test]
fn packings_are_valid_and_repeatable_at_any_effort() {
    for mut rng in seeds(300) {
        let (count, most_members, scale) =
            (rng.usize(..60), rng.usize(1..4), 1 << rng.usize(1..44));
        let groups = arbitrary(&mut rng, count, most_members, scale);
        let limits = Limits {
            capacity: rng.bool().then(|| rng.usize(..8 * scale)),
            effort: (1 << rng.u32(..19)) - 1,
        };
        assert_eq!(checked(&groups, limits), pack(&groups, limits));
    }
}

#[test]
fn proofs_about_groups_agree_with_brute_force() {
    seeds(1500).for_each(|mut rng| assert_exact(&arbitrary(&mut rng, 5, 3, 3)));
}

#[test]
fn proofs_about_plain_buffers_agree_with_brute_force() {
    seeds(1500).for_each(|mut rng| assert_exact(&arbitrary(&mut rng, 9, 1, 3)));
}

#[test]
fn jigsaws_are_put_back_together() {
    for mut rng in seeds(20) {
        let packing = checked(&jigsaw(&mut rng, 512, 12, 100), fit(512));
        assert_eq!((packing.height, packing.proof), (512, Proof::Optimal));
    }
}

#[test]
fn networks_come_close_to_their_live_bytes() {
    for buffers in [100, 300, 2000] {
        seeds(6).for_each(|mut rng| assert_within(2, &network(&mut rng, buffers), 20_000_000));
    }
}

#[test]
fn new_caches_take_the_place_of_old_ones() {
    seeds(6).for_each(|mut rng| assert_within(1, &decoder(&mut rng), 0));
}

#[test]
fn staircases_slide_over_each_other() {
    seeds(6)
        .for_each(|mut rng| assert_within(2, &split_program(&mut rng, 1, 1, 200, 12), 10_000_000));
}

/// Rigid staircases often can't come near their live bytes, and then the search says so.
#[test]
fn split_programs_are_tight_or_optimal() {
    for (mut rng, input_planes) in seeds(8).zip([1, 3].into_iter().cycle()) {
        let packing =
            checked(&split_program(&mut rng, input_planes, 4, 150, 8), minimise(20_000_000));
        assert!(
            packing.proof == Proof::Optimal || 100 * packing.height <= 102 * packing.live_bytes
        );
    }
}

#[test]
fn streams_are_packed_tighter_than_by_first_fit() {
    let slack = |effort| -> usize {
        let packings = seeds(4).map(|mut rng| checked(&stream(&mut rng, 10, 40), minimise(effort)));
        packings.map(|packing| packing.height - packing.live_bytes).sum()
    };
    let (quick, searched) = (slack(0), slack(5_000_000));
    assert!(3 * searched <= 2 * quick, "{searched} spare bytes, from {quick}");
}

#[test]
fn a_crowd_that_is_all_alive_at_once_is_stacked() {
    let mut rng = Rng::with_seed(0);
    let groups: Vec<_> = (0..50_000)
        .map(|birth| buffer(rng.usize(1..9999), birth..rng.usize(50_000..99_999)))
        .collect();
    assert_eq!(pack(&groups, minimise(0)).proof, Proof::Optimal);
}
