//! Testing a rewrite rule, and saying what came of it.

use tuck_config::{Code, Rule, RulePattern};
use tuck_ir::Diagnostic;
use tuck_ops::{Cached, Oracle};

use super::agreement::Agreement;
use super::conditions::tested_conjuncts;
use super::counterexample::Counterexample;
use super::landmarks::Landmarks;
use super::shrink::shrink;
use super::sides::Sides;
use super::survey::{Survey, Tally};

/// Why a rule didn't pass its test.
#[derive(Clone, Debug)]
pub enum RuleFault {
    /// Its sides differ, or its replacement never fits.
    Wrong(Diagnostic),
    /// One of its patterns could not be tried.
    Untested(Diagnostic),
}

impl From<RuleFault> for Diagnostic {
    fn from(fault: RuleFault) -> Self {
        let (RuleFault::Wrong(error) | RuleFault::Untested(error)) = fault;
        error
    }
}

impl From<RuleFault> for Vec<Diagnostic> {
    fn from(fault: RuleFault) -> Self {
        vec![fault.into()]
    }
}

/// Tests a rule whose names have been checked, and gives the number of instances on which its sides
/// agree.
///
/// A rule that depends on the count of replicas is tried with several, the library's among them.
pub fn test_rule(oracle: &dyn Oracle, rule: &Rule) -> Result<usize, RuleFault> {
    let mut tested = Vec::new();
    for pattern in &rule.patterns {
        tested.extend((0..pattern.roots.len()).map(|root| test_root(oracle, rule, pattern, root)));
    }
    // An untested pattern must not hide an unsound one.
    tested.sort_by_key(|result| matches!(result, Err(RuleFault::Untested(_))));
    tested.into_iter().sum()
}

fn test_root(
    oracle: &dyn Oracle,
    rule: &Rule,
    pattern: &RulePattern,
    root: usize,
) -> Result<usize, RuleFault> {
    let conjuncts = &tested_conjuncts(rule);
    let landmarks = &Landmarks::of(oracle.library(), rule, pattern);
    let claimed = if rule.rounding { Agreement::Rounded } else { Agreement::Exact };
    let mut tally = Tally::default();
    for replicas in landmarks.replicas(oracle.library().replicas()) {
        let library = oracle.library().clone().with_replicas(replicas);
        let oracle = &Cached::new(&library).polling(oracle);
        let survey = Survey { sides: Sides { oracle, rule, pattern, root, conjuncts }, landmarks };
        if let Err(found) = survey.run(claimed, &mut tally) {
            return Err(RuleFault::Wrong(unsound(survey, *found)));
        }
    }
    conclude(rule, &pattern.roots[root], tally)
}

fn unsound(survey: Survey<'_>, mut found: Counterexample) -> Diagnostic {
    let Sides { rule, pattern, root, .. } = survey.sides;
    // `rounding: true` is suggested only if the rule would then pass.
    if found.agreement == Agreement::Exact
        && let Err(worse) = survey.run(Agreement::Rounded, &mut Tally::default())
    {
        found = *worse;
    }
    // On large operands a replacement can overflow even in f64, which is still a fault of range.
    let overflows = found.agreement == Agreement::RoundedWhenLarge
        && found.results.only_the_pattern_is_finite();
    let broken = if overflows { Agreement::InRange } else { found.agreement };
    let (cause, fix) = match broken {
        Agreement::Exact => (
            "its two sides differ, though only by rounding or at extreme or non-finite values",
            "if that is acceptable, say so with `rounding: true`",
        ),
        Agreement::Rounded | Agreement::RoundedWhenLarge => {
            ("its two sides differ", "correct the replacement, or rule this case out with `when:`")
        }
        Agreement::InRange => (
            "its replacement overflows or underflows where its pattern doesn't",
            "use a form that stays in range, or bound the constants with `when:`",
        ),
    };
    let found = shrink(found, survey);
    let at_root = rule.root_names.get(root).map(|it| format!(" at `{it}`")).unwrap_or_default();
    let message = format!("the rule `{}` is unsound{at_root}: {cause}\n{found}", rule.name);
    Diagnostic::error("unsound-rule", message)
        .at(rule.replacement.site.clone(), "the replacement")
        .at(pattern.roots[root].site.clone(), "the pattern")
        .help(fix)
}

/// The verdict on a pattern for which no counterexample was found.
fn conclude(rule: &Rule, pattern: &Code, tally: Tally) -> Result<usize, RuleFault> {
    let name = &rule.name;
    let untested = |why: &str| {
        Diagnostic::error("untested-rule", format!("the rule `{name}` is untested: {why}"))
            .at(pattern.site.clone(), "this pattern")
    };
    let misfit = tally.typical_misfit();
    if let (Tally { opaque: None, agreed: 0, .. }, Some(error)) = (&tally, misfit) {
        let message =
            format!("the replacement of `{name}` fits no instance that was tried: {error}");
        return Err(RuleFault::Wrong(Diagnostic { code: "bad-rule", message, ..error }));
    }
    let error = match tally {
        Tally { opaque: Some(op), .. } => {
            untested(&format!("`{op}` is opaque, so tuck can't compute it")).help(
                "give the op a `body`, or test the rule by running a model with its kernel and \
                 pass `--allow-untested`",
            )
        }
        Tally { agreed: agreed @ 1.., .. } => return Ok(agreed),
        Tally { identical: identical @ 1.., .. } => return Ok(identical),
        Tally { no_variant: Some(error), .. } => {
            let message =
                format!("the pattern of `{name}` matches no instance that was tried: {error}");
            return Err(RuleFault::Wrong(Diagnostic { code: "bad-rule", message, ..error }));
        }
        Tally { was_well_typed: false, refusal: Some(error), .. } => {
            let why = format!(
                "its pattern is ill-typed on every instance that was tried. One error \
                 was: {error}"
            );
            untested(&why).help(
                "correct the pattern, or state the shapes that it needs, as in \
                 `when: shape(x) == [2, 3]`",
            )
        }
        Tally { faulty_condition: Some(error), .. } => Diagnostic {
            labels: error.labels,
            help: error.help.or(Some("correct the condition".into())),
            ..untested(&format!(
                "a condition gives an error on every instance that was tried: {}",
                error.message
            ))
        },
        _ => untested("no instance was found that meets its conditions").help(
            "check that the conditions can all hold at once; equations such as \
             `shape(x) == [2, 3]` guide the search",
        ),
    };
    Err(RuleFault::Untested(error))
}
