//! `pack` against brute force, and on problems of the kinds that it is meant for.

mod check;
mod workloads;

use std::collections::HashSet;

use check::{checked, fits_by_brute_force};
use fastrand::Rng;
use tuck_pack::{Group, Limits, Packing, Proof, pack};
use workloads::{Arbitrary, Jigsaw, SplitProgram, buffer, decoder, network, stream};

/// Enough to finish any search of a handful of groups.
const AMPLE: u64 = 100_000_000;

fn minimise(effort: u64) -> Limits {
    Limits::new(None, effort)
}

fn fit(capacity: usize) -> Limits {
    Limits::new(Some(capacity), AMPLE)
}

/// Asserts that the least height is found and proved, and that brute force finds none lower.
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

#[test]
fn a_search_moves_only_what_first_fit_cannot_place() {
    // A small buffer lives through twelve layers. Each has a wide buffer, and then two of half its
    // size, which could change places.
    let layers = (0..12).flat_map(|layer| {
        let start = 10 * layer;
        [(256, 0..3), (128, 3..6), (128, 4..7)]
            .map(|(bytes, time)| buffer(bytes, start + time.start..start + time.end))
    });
    let layers: Vec<Group> = layers.collect();
    let whole = checked(&[&layers[..], &[buffer(64, 0..120)]].concat(), minimise(AMPLE));
    // Once it is cut in two, first fit puts one half above the other, and only a search finds room.
    let halves = [buffer(64, 0..59), buffer(64, 58..120)];
    let cut = checked(&[&layers[..], &halves].concat(), minimise(AMPLE));

    assert_eq!(cut.height, whole.height);
    for (layer, offsets) in cut.offsets.chunks(3).take(12).enumerate() {
        let within_layer: Vec<_> = offsets.iter().map(|offset| offset - offsets[0]).collect();
        assert_eq!(within_layer, whole.offsets[3 * layer..][..3], "layer {layer}");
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
    let packing = checked(&groups, Limits::new(Some(usize::MAX), u64::MAX));
    assert_eq!(packing.height, 1 << 45);
    assert_eq!(packing.proof, Proof::Optimal);
}

#[test]
fn the_buffer_with_most_padding_goes_on_top() {
    let packing = checked(&[buffer(65, 0..1), buffer(60, 0..1), buffer(10, 0..1)], minimise(AMPLE));
    assert_eq!(packing.live_bytes, 135);
    assert_eq!(packing.height, 64 + 64 + 65);
    assert_eq!(packing.proof, Proof::Optimal);
}

#[test]
fn live_bytes_counts_each_byte_once() {
    let bytes_alive = |group: &Group, time: usize| {
        let members = group.members.iter().filter(|member| member.lifetime.contains(&time));
        members.flat_map(|member| member.bytes.clone()).collect::<HashSet<_>>().len()
    };
    for mut rng in seeds(300) {
        let groups = Arbitrary { count: 6, max_members: 5, scale: 6 }.groups(&mut rng);
        let all_alive = |time| groups.iter().map(|group| bytes_alive(group, time)).sum();
        assert_eq!(Some(pack(&groups, minimise(0)).live_bytes), (0..20).map(all_alive).max());
    }
}

#[test]
fn packings_are_valid_and_repeatable_at_any_effort() {
    for mut rng in seeds(300) {
        let count = rng.usize(..60);
        let max_members = rng.usize(1..4);
        let scale = 1 << rng.usize(1..44);
        let groups = Arbitrary { count, max_members, scale }.groups(&mut rng);

        let capacity = if rng.bool() { Some(rng.usize(..8 * scale)) } else { None };
        let limits = Limits::new(capacity, (1 << rng.u32(..19)) - 1);
        assert_eq!(checked(&groups, limits), pack(&groups, limits));
    }
}

#[test]
fn proofs_about_groups_agree_with_brute_force() {
    for mut rng in seeds(1500) {
        assert_exact(&Arbitrary { count: 5, max_members: 3, scale: 3 }.groups(&mut rng));
    }
}

#[test]
fn proofs_about_plain_buffers_agree_with_brute_force() {
    for mut rng in seeds(1500) {
        assert_exact(&Arbitrary { count: 9, max_members: 1, scale: 3 }.groups(&mut rng));
    }
}

#[test]
fn jigsaws_are_put_back_together() {
    for mut rng in seeds(20) {
        let groups = Jigsaw { height: 512, sections: 12, tallest: 100 }.groups(&mut rng);
        let packing = checked(&groups, fit(512));
        assert_eq!(packing.height, 512);
        assert_eq!(packing.proof, Proof::Optimal);
    }
}

#[test]
fn networks_come_close_to_their_live_bytes() {
    for buffers in [100, 300, 2000] {
        for mut rng in seeds(6) {
            assert_within(2, &network(&mut rng, buffers), 20_000_000);
        }
    }
}

#[test]
fn new_caches_take_the_place_of_old_ones() {
    for mut rng in seeds(6) {
        assert_within(1, &decoder(&mut rng), 0);
    }
}

#[test]
fn staircases_slide_over_each_other() {
    for mut rng in seeds(6) {
        let program = SplitProgram { input_planes: 1, stages: 1, pieces: 200, depth: 12 };
        assert_within(2, &program.groups(&mut rng), 10_000_000);
    }
}

/// Rigid staircases often can't come near their live bytes, and then the search says so.
#[test]
fn split_programs_are_tight_or_optimal() {
    for (mut rng, input_planes) in seeds(8).zip([1, 3].into_iter().cycle()) {
        let program = SplitProgram { input_planes, stages: 4, pieces: 150, depth: 8 };
        let packing = checked(&program.groups(&mut rng), minimise(20_000_000));
        let is_tight = 100 * packing.height <= 102 * packing.live_bytes;
        assert!(is_tight || packing.proof == Proof::Optimal);
    }
}

#[test]
fn streams_are_packed_tighter_than_by_first_fit() {
    let spare_bytes = |effort| -> usize {
        let packings = seeds(4).map(|mut rng| checked(&stream(&mut rng, 10, 40), minimise(effort)));
        packings.map(|packing| packing.height - packing.live_bytes).sum()
    };
    let quick = spare_bytes(0);
    let searched = spare_bytes(5_000_000);
    assert!(3 * searched <= 2 * quick, "{searched} spare bytes, from {quick}");
}

#[test]
fn less_effort_near_the_lower_bound_costs_at_most_a_64th() {
    for mut rng in seeds(4) {
        let program = SplitProgram { input_planes: 1, stages: 4, pieces: 150, depth: 8 };
        let groups = program.groups(&mut rng);
        let patient = checked(&groups, minimise(2_000_000)).height;
        let hasty = checked(&groups, Limits { least_effort: 0, ..minimise(2_000_000) }).height;
        assert!((patient..=patient + patient / 64).contains(&hasty), "{hasty}, from {patient}");
    }
}

#[test]
fn a_crowd_that_is_all_alive_at_once_is_stacked() {
    let mut rng = Rng::with_seed(0);
    let crowd_member = |start| buffer(rng.usize(1..9999), start..rng.usize(50_000..99_999));
    let groups: Vec<_> = (0..50_000).map(crowd_member).collect();
    assert_eq!(pack(&groups, minimise(0)).proof, Proof::Optimal);
}
