//! Making a counterexample small enough to read.

use super::choose::Scale;
use super::counterexample::Counterexample;
use super::sides::Case;
use super::survey::Survey;

/// How many ops may be typed in the search for a smaller counterexample.
const TRIES: usize = 10_000;
/// How many instances that search looks at.
const INSTANCES: usize = 800;
/// The most elements that are given simpler values.
const SIMPLIFIED: usize = 200;

/// Looks for a counterexample of fewer elements, and then gives its elements the simplest
/// values that will do.
pub(super) fn shrink(found: Counterexample, survey: Survey<'_>) -> Counterexample {
    with_simpler_values(with_fewer_elements(found, survey), survey)
}

fn with_fewer_elements(mut best: Counterexample, survey: Survey<'_>) -> Counterexample {
    for (seed, instance) in (0..).zip(survey.search(Scale::Tiny, TRIES).take(INSTANCES)) {
        if instance.complexity() < best.case[0].complexity()
            && let Ok(Some(found)) = survey.sample(best.agreement, &instance, seed)
        {
            best = found;
        }
    }
    best
}

fn with_simpler_values(mut best: Counterexample, survey: Survey<'_>) -> Counterexample {
    let elements = best.case[0].elements();
    // Each try evaluates the whole case, and of a large one only the start is shown.
    if elements > SIMPLIFIED {
        return best;
    }
    for position in 0..elements {
        for simple in best.case[0].simpler_at(position) {
            let case: Case = best.case.iter().map(|it| it.with_element(position, simple)).collect();
            if let Ok(Some(found)) = Counterexample::check(best.agreement, survey.sides, &case) {
                best = found;
                break;
            }
        }
    }
    best
}
