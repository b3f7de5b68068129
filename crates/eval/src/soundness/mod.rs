//! Testing rules, and the bodies of ops, on seeded instances.
//!
//! A pattern is itself an expression. Once its variables have values, both sides of a rule are
//! graphs, and the reference evaluator says whether they agree. This shares no code with the
//! matcher that applies rules.

mod choose;
mod conditions;
mod gradients;
mod instance;
mod memo;
mod ops;
mod search;
mod sides;

use tuck_config::{Code, Rule};
use tuck_ir::Diagnostic;
use tuck_ops::{Checked, Oracle};

use choose::{Chooser, Scale, Values};
pub use gradients::test_gradient;
use instance::Instance;
use memo::Memo;
pub use ops::test_op;
use search::Search;
use sides::{Agreement, Counterexample, Outcome, Sides};

/// How many instances of each pattern are tested, if that many are found.
const INSTANCES: usize = 200;
/// How many are tested where the replacement doesn't always fit. It then tends to fit the cases
/// that show least.
const INSTANCES_WITH_MISFITS: usize = 1000;
/// How many ops may be typed in the search for them.
const TRIES: usize = 120_000;
/// How many more may be typed in the search for a smaller counterexample.
const SHRINKING_TRIES: usize = 10_000;

/// The code of the error for a rule that could not be tried.
pub const UNTESTED: &str = "untested-rule";

/// Tests a rule whose names have been checked, and gives the number of instances on which its sides
/// agree.
///
/// It refuses a rule whose sides differ, whose replacement never fits, or that has a pattern with
/// no instance.
pub fn test_rule(oracle: &dyn Oracle, rule: &Rule) -> Checked<usize> {
    let oracle = &Memo::new(oracle);
    let mut tested: Vec<_> =
        rule.patterns.iter().map(|pattern| test_pattern(Sides { oracle, rule, pattern })).collect();
    // An untested pattern must not hide an unsound one.
    tested.sort_by_key(|result| result.as_ref().is_err_and(|error| error.code == UNTESTED));
    tested.into_iter().sum()
}

fn test_pattern(sides: Sides<'_>) -> Checked<usize> {
    let claimed = if sides.rule.rounding { Agreement::Rounded } else { Agreement::Exact };
    let found = match survey(sides, claimed)? {
        Survey::Agreed(count) => return Ok(count),
        Survey::Differed(found) => found,
    };
    let beyond_rounding = match claimed {
        Agreement::Rounded => Some(found.clone()),
        Agreement::Exact => survey(sides, Agreement::Rounded).ok().and_then(Survey::counterexample),
    };
    let (cause, fix, smallest) = match beyond_rounding {
        Some(found) => (
            "its two sides differ",
            "correct the replacement, or rule this case out with `when:`",
            shrink(sides, Agreement::Rounded, found),
        ),
        None => (
            "its two sides differ, though only by rounding or at extreme or non-finite values",
            "if that is acceptable, say so with `rounding: true`",
            shrink(sides, Agreement::Exact, found),
        ),
    };
    Err(Diagnostic::error(
        "unsound-rule",
        format!("the rule `{}` is unsound: {cause}\n{smallest}", sides.rule.name),
    )
    .at(sides.rule.replacement.site.clone(), "the replacement")
    .at(sides.pattern.site.clone(), "the pattern")
    .help(fix))
}

enum Survey {
    Agreed(usize),
    Differed(Counterexample),
}

impl Survey {
    fn counterexample(self) -> Option<Counterexample> {
        if let Self::Differed(found) = self { Some(found) } else { None }
    }
}

/// Tries instances until the sides differ, or enough have agreed.
fn survey(sides: Sides<'_>, agreement: Agreement) -> Checked<Survey> {
    let Sides { oracle, rule, pattern } = sides;
    let mut search = Search::new(oracle, pattern, &rule.conditions, Scale::Varied, TRIES);
    let (mut agreed, mut identical, mut misfit) = (0, 0, None);
    for instance in search.by_ref() {
        match sample(sides, agreement, &instance, agreed as u64) {
            Outcome::Agree => agreed += 1,
            Outcome::Identical => identical += 1,
            Outcome::Differ(found) => return Ok(Survey::Differed(found)),
            Outcome::Misfit(error) => _ = misfit.get_or_insert(error),
            Outcome::Opaque(error) => {
                return Err(untested(rule, pattern, &error.message).help(OPAQUE));
            }
            Outcome::Inapplicable => {}
        }
        if agreed == if misfit.is_some() { INSTANCES_WITH_MISFITS } else { INSTANCES } {
            break;
        }
    }
    match (agreed, misfit, search.refusals.first()) {
        (1.., ..) => Ok(Survey::Agreed(agreed)),
        _ if identical > 0 => Ok(Survey::Agreed(identical)),
        (_, Some(error), _) => Err(Diagnostic {
            code: "bad-rule",
            message: format!("the replacement of `{}` fits no instance that was tried: {error}", rule.name),
            ..error
        }),
        (_, _, Some(error)) if !search.has_typed => {
            Err(untested(rule, pattern, &format!("its pattern is ill-typed on all that was tried, as in: {error}"))
                .help("correct the pattern, or state the shapes that it needs, as in `when: shape(x) == [2, 3]`"))
        }
        _ => Err(match search.conditions.fault() {
            Some(error) => Diagnostic {
                labels: error.labels.clone(),
                help: error.help.clone().or(Some("correct the condition".into())),
                ..untested(rule, pattern, &format!("a condition fails on all that was tried: {}", error.message))
            },
            None => untested(rule, pattern, "no instance was found that meets its conditions").help(
                "see that the conditions can hold together; equations such as `shape(x) == [2, 3]` guide the search",
            ),
        }),
    }
}

const OPAQUE: &str = "give the op a `body`, or test the rule by running a model with its kernel and pass `--allow-untested`";

fn untested(rule: &Rule, pattern: &Code, why: &str) -> Diagnostic {
    Diagnostic::error(UNTESTED, format!("the rule `{}` is untested: {why}", rule.name))
        .at(pattern.site.clone(), "this pattern")
}

/// Compares the sides on an instance, and again with each kind of value in its operands.
fn sample(sides: Sides<'_>, agreement: Agreement, instance: &Instance, seed: u64) -> Outcome {
    let mut outcome = sides.compare(instance, agreement);
    let mut chooser =
        Chooser::new(seed, Scale::Varied, sides.rule.conditions.iter().chain([sides.pattern]));
    let extremes: &[Values] =
        if agreement == Agreement::Exact { &[Values::Extreme; 3] } else { &[] };
    for (round, &values) in
        Values::FINITE.iter().chain(&[Values::Wide; 2]).chain(extremes).enumerate()
    {
        if !matches!(outcome, Outcome::Agree | Outcome::Inapplicable) {
            break;
        }
        // The conditions may hold only for the constants that the search found, so every other
        // round keeps them.
        let refilled = instance.mapped(|operand| match operand.is_constant() && round % 2 == 0 {
            true => operand.tensor.clone(),
            false => chooser.tensor(operand.tensor.ty(), values),
        });
        if let found @ (Outcome::Agree | Outcome::Differ(_)) = sides.compare(&refilled, agreement) {
            outcome = found;
        }
    }
    outcome
}

/// Looks for a counterexample of fewer elements, and then gives its elements the simplest values
/// that will do.
fn shrink(sides: Sides<'_>, agreement: Agreement, mut best: Counterexample) -> Counterexample {
    let search = Search::new(
        sides.oracle,
        sides.pattern,
        &sides.rule.conditions,
        Scale::Tiny,
        SHRINKING_TRIES,
    );
    for (seed, instance) in (0..).zip(search.take(4 * INSTANCES)) {
        if instance.size() < best.instance.size()
            && let Outcome::Differ(found) = sample(sides, agreement, &instance, seed)
        {
            best = found;
        }
    }
    for position in 0..best.instance.size().0.min(INSTANCES) {
        let differs = |simpler: Instance| match sides.compare(&simpler, agreement) {
            Outcome::Differ(found) => Some(found),
            _ => None,
        };
        best = best.instance.simpler_at(position).into_iter().find_map(differs).unwrap_or(best);
    }
    best
}
