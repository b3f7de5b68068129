//! Trying one pattern of a rule on many instances, for one count of replicas.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tuck_config::Code;
use tuck_ir::{DType, Diagnostic};
use tuck_ops::language::names_in;

use super::agreement::Agreement;
use super::choose::{Chooser, Scale};
use super::counterexample::{Counterexample, Trial};
use super::instance::Instance;
use super::landmarks::Landmarks;
use super::search::{Search, TRIES};
use super::sides::{Case, Obstacle, Sides};
use super::values::{Filler, Values};

/// How many small instances are tested, if that many are found.
const INSTANCES: usize = 200;
/// How many are tested where the replacement doesn't always fit. It then tends to fit the cases
/// that show least.
const INSTANCES_WITH_MISFITS: usize = 1000;
/// How many ops may be typed in the search for instances with one length of long axis.
const LONG_TRIES: usize = 1_000;
/// How many instances are tested for a length that a type of the replacement can't index. Only
/// those that index the long axis can show the fault.
const INSTANCES_PAST_A_TYPE: usize = 12;
/// The longest axis whose indices fit every integer type.
const ALWAYS_INDEXABLE: usize = 128;

/// What came of the instances on which the sides didn't differ.
#[derive(Default)]
pub(super) struct Tally {
    /// How many instances the sides agreed on.
    pub(super) agreed: usize,
    /// How many instances made both sides the same graph.
    pub(super) identical: usize,
    /// The reasons that the replacement didn't fit, by their messages.
    misfits: BTreeMap<String, Misfit>,
    /// An op that can't be evaluated.
    pub(super) opaque: Option<String>,
    /// A reason that the pattern's op didn't offer the pattern's variant.
    pub(super) no_variant: Option<Diagnostic>,
    /// Whether the pattern was ever well typed.
    pub(super) was_well_typed: bool,
    /// The first reason that it wasn't.
    pub(super) refusal: Option<Diagnostic>,
    /// The error of a condition that never had a value.
    pub(super) faulty_condition: Option<Diagnostic>,
}

/// One reason that the replacement didn't fit.
struct Misfit {
    error: Diagnostic,
    /// How many other reasons were met before it.
    order: usize,
    /// How many instances gave it, not counting the degenerate ones.
    count: usize,
}

/// The end of a survey, or the case that cut it short.
pub(super) type Surveyed<T = ()> = Result<T, Box<Counterexample>>;

#[derive(Clone, Copy)]
pub(super) struct Survey<'a> {
    pub(super) sides: Sides<'a>,
    pub(super) landmarks: &'a Landmarks,
}

impl<'a> Survey<'a> {
    /// Tries small instances, then long axes, and then large values. `claimed` is `Exact` or
    /// `Rounded`.
    pub(super) fn run(self, claimed: Agreement, tally: &mut Tally) -> Surveyed {
        let small = self.small_instances(claimed, tally)?;
        if tally.opaque.is_some() {
            return Ok(());
        }
        for length in self.landmarks.lengths() {
            self.long_instances(claimed, length, tally)?;
        }
        for agreement in [Agreement::RoundedWhenLarge, Agreement::InRange] {
            for (seed, instance) in (0..).zip(&small) {
                if is_worth_trying(agreement, claimed, instance)
                    && let Ok(Some(found)) = self.sample(agreement, instance, seed)
                {
                    return Err(found.into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn search(self, scale: Scale, tries: usize) -> Search<'a> {
        let Sides { oracle, pattern, conjuncts, .. } = self.sides;
        let chooser = Chooser::new(scale.seed(), scale, self.landmarks.literals.clone());
        // A named part has no value until the whole instance is drawn, so only the sides test it.
        let reads_part = |conjunct: &&Code| {
            let names = names_in(&conjunct.tree);
            pattern.parts.iter().any(|part| names.contains(&part.name))
        };
        let guiding: Vec<Code> = conjuncts.iter().filter(|it| !reads_part(it)).cloned().collect();
        Search::new(oracle, &pattern.roots, &guiding, chooser, tries)
    }

    /// Gives the instances on which the sides agreed.
    fn small_instances(self, claimed: Agreement, tally: &mut Tally) -> Surveyed<Vec<Instance>> {
        let mut search = self.search(Scale::Varied, TRIES);
        let mut agreed = Vec::new();
        for instance in search.by_ref() {
            let seed = agreed.len() as u64;
            if tally.record(&instance, self.sample(claimed, &instance, seed))? {
                agreed.push(instance);
            }
            let wanted = if tally.misfits.is_empty() { INSTANCES } else { INSTANCES_WITH_MISFITS };
            if agreed.len() >= wanted || tally.opaque.is_some() {
                break;
            }
        }
        tally.was_well_typed |= search.was_well_typed;
        tally.refusal = tally.refusal.take().or(search.refusals.first().cloned());
        tally.faulty_condition = search.conditions.fault().cloned();
        Ok(agreed)
    }

    fn long_instances(self, claimed: Agreement, length: usize, tally: &mut Tally) -> Surveyed {
        let is_long = |instance: &Instance| {
            instance.operands().any(|operand| operand.tensor.ty().shape.contains(&length))
        };
        let wanted = if self.landmarks.lengths_past_types.contains(&length) {
            INSTANCES_PAST_A_TYPE
        } else {
            long_instances_wanted(length)
        };
        let mut agreed = 0;
        for instance in self.search(Scale::Long(length), LONG_TRIES).filter(is_long) {
            let rounds = kinds_for_long_axis(&instance, length);
            let outcome = self.sample_with(claimed, &instance, agreed as u64, &rounds);
            if tally.record(&instance, outcome)? {
                agreed += 1;
            }
            if agreed == wanted {
                break;
            }
        }
        Ok(())
    }

    /// Compares the sides on a small instance, and again with every kind of value in its operands.
    pub(super) fn sample(self, agreement: Agreement, instance: &Instance, seed: u64) -> Trial {
        self.sample_with(agreement, instance, seed, kinds_of_value(agreement))
    }

    /// Compares the sides on an instance, and again with each of these kinds of value.
    fn sample_with(
        self,
        agreement: Agreement,
        instance: &Instance,
        seed: u64,
        rounds: &[Values],
    ) -> Trial {
        let replicas = self.sides.oracle.library().replicas();
        let as_found = vec![instance.clone(); replicas];
        let mut outcome = Counterexample::check(agreement, self.sides, &as_found);
        let mut chooser = Chooser::new(seed, Scale::Varied, self.landmarks.literals.clone());
        for (round, &values) in rounds.iter().enumerate() {
            if !matches!(outcome, Ok(None) | Err(Obstacle::Inapplicable)) {
                break;
            }
            // The conditions may hold only for the constants that the search found, so every other
            // round keeps them.
            let constants = if round % 2 == 0 { Constants::Keep } else { Constants::Refill };
            let case = refilled_case(instance, replicas, constants, values, &mut chooser);
            if let Ok(found) = Counterexample::check(agreement, self.sides, &case) {
                outcome = Ok(found);
            }
        }
        outcome
    }
}

impl Tally {
    /// Counts an outcome, and says whether the sides agreed.
    fn record(&mut self, instance: &Instance, outcome: Trial) -> Surveyed<bool> {
        let agrees = outcome.is_ok();
        match outcome {
            Ok(Some(found)) => return Err(found.into()),
            Ok(None) => self.agreed += 1,
            Err(Obstacle::Identical) => self.identical += 1,
            Err(Obstacle::Misfit(error)) => self.record_misfit(instance, error),
            Err(Obstacle::Opaque(op)) => self.opaque = Some(op),
            Err(Obstacle::NoVariant(_)) if instance.is_degenerate() => {}
            Err(Obstacle::NoVariant(error)) => self.no_variant = Some(error),
            Err(Obstacle::Inapplicable) => {}
        }
        Ok(agrees)
    }

    fn record_misfit(&mut self, instance: &Instance, error: Diagnostic) {
        let order = self.misfits.len();
        let entry = self.misfits.entry(error.message.clone());
        let misfit = entry.or_insert(Misfit { error, order, count: 0 });
        misfit.count += usize::from(!instance.is_degenerate());
    }

    /// The commonest reason that the replacement didn't fit, or the first of several such.
    pub(super) fn typical_misfit(&self) -> Option<Diagnostic> {
        let commonest = self.misfits.values().min_by_key(|it| (Reverse(it.count), it.order))?;
        Some(commonest.error.clone())
    }
}

/// How many instances are tested for a length of long axis. The longer it is, the more each costs.
fn long_instances_wanted(length: usize) -> usize {
    match length {
        ..=65 => 8,
        66..=4097 => 4,
        _ => 2,
    }
}

/// What an instance with a long axis is filled with, round by round. The rounds are few, since each
/// is slow.
fn kinds_for_long_axis(instance: &Instance, length: usize) -> Vec<Values> {
    if length <= ALWAYS_INDEXABLE {
        return vec![Values::Whole];
    }
    let mut kinds = vec![Values::LateExtremes, Values::Whole];
    if instance.operands().any(|operand| operand.tensor.ty().dtype.is_integer()) {
        kinds.push(Values::LastIndices(length));
    }
    kinds
}

/// What a small instance is filled with, round by round.
fn kinds_of_value(agreement: Agreement) -> &'static [Values] {
    use Values::{AnyInteger, Extreme, Fractions, Large, NearlyLargest, Positive, Scaled};
    use Values::{Subnormal, Whole, Wide};
    match agreement {
        Agreement::Exact => {
            &[Whole, Fractions, Positive, Wide, Wide, Extreme, Extreme, Extreme, AnyInteger, Scaled]
        }
        Agreement::Rounded => &[Whole, Fractions, Positive, Wide, Wide, AnyInteger, AnyInteger],
        Agreement::RoundedWhenLarge => &[Large, Large],
        Agreement::InRange => {
            &[Scaled, Scaled, Scaled, Scaled, NearlyLargest, NearlyLargest, Subnormal, Subnormal]
        }
    }
}

/// Whether an instance on which the sides agreed as `claimed` could show more under `agreement`.
fn is_worth_trying(agreement: Agreement, claimed: Agreement, instance: &Instance) -> bool {
    let has = |dtype| instance.operands().any(|operand| operand.tensor.ty().dtype == dtype);
    let has_halves = has(DType::F16) || has(DType::BF16);
    match (agreement, claimed) {
        // Exact sides were compared as fused ops, and only halves are stored otherwise.
        (Agreement::InRange, Agreement::Exact) => has_halves,
        (Agreement::InRange, _) => has_halves || has(DType::F32) || has(DType::F64),
        (_, Agreement::Exact) => false,
        // Nothing wider could tell whether f64 is accurate.
        _ => !has(DType::F64) && (has_halves || has(DType::F32)),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Constants {
    Keep,
    Refill,
}

/// The instance with new values on each replica. A constant is the same on all of them.
fn refilled_case(
    instance: &Instance,
    replicas: usize,
    constants: Constants,
    values: Values,
    chooser: &mut Chooser,
) -> Case {
    let mut filler = Filler::for_case(chooser, instance.operands().count());
    let mut refill = |instance: &Instance, constants: Constants| {
        instance.mapped(|operand| {
            if operand.is_constant() && constants == Constants::Keep {
                operand.tensor.clone()
            } else {
                filler.tensor(operand.tensor.ty(), values)
            }
        })
    };
    let mut case = vec![refill(instance, constants)];
    for _ in 1..replicas {
        case.push(refill(&case[0], Constants::Keep));
    }
    case
}
