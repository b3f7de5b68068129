use fastrand::Rng;

use super::Skyline;
use crate::budget::{Budget, Outcome};
use crate::conflicts::Conflicts;
use crate::problem::{Part, Placement};
use crate::{Group, Member, separate};

/// In `pack`, the other searches settle most small problems before this one has a turn.
#[test]
fn agrees_with_the_other_complete_search() {
    let mut rng = Rng::with_seed(0);
    let mut refutations = 0;
    for _ in 0..3000 {
        let alignments = [&[1][..], &[4], &[1, 2, 4], &[2, 3]][rng.usize(..4)];
        let buffer = |_| {
            let birth = rng.usize(..10);
            let member =
                Member { bytes: 0..rng.usize(1..10), lifetime: birth..birth + rng.usize(1..5) };
            Group { members: vec![member], alignment: alignments[rng.usize(..alignments.len())] }
        };
        for part in Part::split(&(0..10).map(buffer).collect::<Vec<_>>()) {
            let budget = &mut Budget::new(u64::MAX, &|| ());
            let conflicts = Conflicts::find(&part, budget).unwrap();
            let order: Vec<usize> = (0..part.items.len()).collect();
            let mut skyline = Skyline::new(&part, &conflicts).unwrap();
            for target in part.bound.. {
                match (
                    skyline.search(target, &mut rng, budget),
                    separate::search(&part, &conflicts, &order, target, budget),
                ) {
                    (Outcome::Refuted { .. }, Outcome::Refuted { .. }) => refutations += 1,
                    (Outcome::Fits(offsets), Outcome::Fits(_)) => {
                        assert_eq!(Placement::new(&part, offsets).height, target);
                        break;
                    }
                    _ => panic!("the searches disagree about a height of {target}"),
                }
            }
        }
    }
    assert!(refutations > 1000, "only {refutations} targets were too low");
}
