//! A case on which a rule fails: making it small, and showing it.

use std::fmt;

use super::agreement::Agreement;
use super::choose::Scale;
use super::instance::{SHOWN, abridged};
use super::sides::{Case, Results};
use super::survey::Survey;

/// How many ops may be typed in the search for a smaller counterexample.
const TRIES: usize = 10_000;
/// How many instances that search looks at.
const INSTANCES: usize = 800;
/// The most elements that are given simpler values.
const SIMPLIFIED: usize = 200;

/// A case on which the sides differ, and what each gives.
#[derive(Clone)]
pub(super) struct Counterexample {
    /// The sense in which they differ.
    pub(super) agreement: Agreement,
    pub(super) case: Case,
    pub(super) results: Results,
}

impl Counterexample {
    /// Looks for a counterexample of fewer elements, and then gives its elements the simplest
    /// values that will do.
    pub(super) fn shrunk(mut self, survey: Survey<'_>) -> Self {
        let agreement = self.agreement;
        for (seed, instance) in (0..).zip(survey.search(Scale::Tiny, TRIES).take(INSTANCES)) {
            if instance.size() < self.case[0].size()
                && let Ok(Some(found)) = survey.sample(agreement, &instance, seed, usize::MAX)
            {
                self = found;
            }
        }
        // Each try evaluates the whole case, and of a large one only the start is shown.
        let (elements, _) = self.case[0].size();
        for position in 0..if elements <= SIMPLIFIED { elements } else { 0 } {
            let differs = |simple: f64| {
                let simpler = self.case.iter().map(|it| it.with_element(position, simple));
                agreement.judge(survey.sides, &simpler.collect::<Case>()).ok()?
            };
            if let Some(found) = self.case[0].simpler_at(position).into_iter().find_map(differs) {
                self = found;
            }
        }
        self
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Results { matched, replaced } = &self.results;
        let differs = |&replica: &usize| {
            replaced.as_ref().is_ok_and(|replaced| replaced[replica] != matched[replica])
        };
        let replica = (0..self.case.len()).find(differs).unwrap_or(0);
        if let [only] = &self.case[..] {
            write!(f, "with\n{only}")?;
        } else {
            for (replica, instance) in self.case.iter().enumerate() {
                write!(f, "with, on replica {replica} of {},\n{instance}", self.case.len())?;
            }
            writeln!(f, "on replica {replica},")?;
        }
        let matched = &matched[replica];
        writeln!(f, "the pattern gives      {}", abridged(matched))?;
        let replaced = match replaced {
            Ok(replaced) => &replaced[replica],
            Err(error) => return write!(f, "the replacement fails: {error}"),
        };
        write!(f, "the replacement gives  {}", abridged(replaced))?;
        let pairs = matched.iter().zip(replaced.iter()).enumerate().filter(|(_, (a, b))| a != b);
        match pairs.max_by_key(|(_, (a, b))| (a.as_f64() - b.as_f64()).abs().to_bits()) {
            Some((position, (a, b))) if position >= SHOWN => {
                write!(f, "\nelement {position} is {a} against {b}")
            }
            _ => Ok(()),
        }
    }
}
