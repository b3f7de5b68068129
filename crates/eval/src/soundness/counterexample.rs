//! A case on which a rule fails, and how it is shown.

use std::fmt;

use tuck_ir::Tensor;

use super::agreement::Agreement;
use super::instance::{Instance, SHOWN, abridged};
use super::sides::{Case, Obstacle, Results, Sides};

/// What came of comparing the sides: `Ok(None)` if they agree.
pub(super) type Trial = Result<Option<Counterexample>, Obstacle>;

/// A case on which the sides differ, and what each gives.
#[derive(Clone)]
pub(super) struct Counterexample {
    /// The sense in which they differ.
    pub(super) agreement: Agreement,
    pub(super) case: Case,
    pub(super) results: Results,
}

impl Counterexample {
    /// Compares the sides on one case.
    pub(super) fn check(agreement: Agreement, sides: Sides<'_>, case: &[Instance]) -> Trial {
        let results = agreement.disagreement(sides, case)?;
        Ok(results.map(|results| Self { agreement, case: case.to_vec(), results }))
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
        if let Some(position) = worst_position(matched, replaced)
            && position >= SHOWN
        {
            let a = matched.get(position);
            let b = replaced.get(position);
            write!(f, "\nelement {position} is {a} against {b}")?;
        }
        Ok(())
    }
}

/// Where two tensors differ most.
fn worst_position(a: &Tensor, b: &Tensor) -> Option<usize> {
    let differing = a.iter().zip(b.iter()).enumerate().filter(|(_, (a, b))| a != b);
    // Magnitudes sort as their bits do, which also puts NaN above infinity.
    let (position, _) =
        differing.max_by_key(|(_, (a, b))| (a.as_f64() - b.as_f64()).abs().to_bits())?;
    Some(position)
}
