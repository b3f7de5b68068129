//! The graphs that only deep splits get through, at random sizes.

use fastrand::Rng;
use tuck_ops::Oracle;

use crate::obstacles::OBSTACLES;

pub(super) fn graph(_: &dyn Oracle, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let obstacle = OBSTACLES[seed as usize % OBSTACLES.len()];
    obstacle(rng.usize(8..20), rng.usize(8..20))
}
