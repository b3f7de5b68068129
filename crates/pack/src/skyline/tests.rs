use fastrand::Rng;

use super::SkylineSearch;
use crate::conflicts::Conflicts;
use crate::fuel::Fuel;
use crate::group::{Group, Member};
use crate::item::ItemId;
use crate::separate;
use crate::solution::{SearchVerdict, Solution};
use crate::subproblem::Subproblem;

/// In `pack`, the other searches settle most small problems before this one has a turn.
#[test]
fn agrees_with_the_other_complete_search() {
    let mut rng = Rng::with_seed(0);
    let mut refutations = 0;
    for _ in 0..3000 {
        for problem in Subproblem::split(&small_buffers(&mut rng)) {
            refutations += compare_up_to_least_height(&problem, &mut rng);
        }
    }
    assert!(refutations > 1000, "only {refutations} targets were too low");
}

fn small_buffers(rng: &mut Rng) -> Vec<Group> {
    let alignments = [&[1][..], &[4], &[1, 2, 4], &[2, 3]][rng.usize(..4)];
    let buffer = |_| {
        let start = rng.usize(..10);
        let bytes = 0..rng.usize(1..10);
        let lifetime = start..start + rng.usize(1..5);
        let alignment = alignments[rng.usize(..alignments.len())];
        Group { members: vec![Member { bytes, lifetime }], alignment }
    };
    (0..10).map(buffer).collect()
}

/// Runs both searches on each target from the lower bound up, and counts those that were too low.
fn compare_up_to_least_height(problem: &Subproblem, rng: &mut Rng) -> usize {
    let fuel = &mut Fuel::new(u64::MAX, &|| ());
    let conflicts = Conflicts::find(problem, fuel).unwrap();
    let order: Vec<ItemId> = problem.items.keys().collect();
    let mut skyline = SkylineSearch::new(problem, &conflicts).unwrap();

    let mut target = problem.lower_bound;
    loop {
        let by_skyline = skyline.run(target, rng, fuel);
        let by_separation = separate::search(problem, &conflicts, &order, target, fuel);
        match (by_skyline, by_separation) {
            (SearchVerdict::Refuted { .. }, SearchVerdict::Refuted { .. }) => target += 1,
            (SearchVerdict::Fits(offsets), SearchVerdict::Fits(_)) => {
                assert_eq!(Solution::new(problem, offsets).height, target);
                return target - problem.lower_bound;
            }
            _ => panic!("the searches disagree about a height of {target}"),
        }
    }
}
