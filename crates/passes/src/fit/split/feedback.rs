//! Correcting a menu's estimates by the peaks of a plan.
//!
//! An estimate can't know which writes will be in place, or in which order a buffer's axes will lie.
//! The plan of a selection does. So each split of that selection takes its measured peak, and the
//! splits that are like it take its error, since they most likely share its cause.

use rustc_hash::FxHashMap;
use tuck_ir::{Name, Node, OpKind, Value};
use tuck_ops::Along;

use super::offers::{Offer, OfferedStart};
use super::recipe::{Split, SplitRecipe};
use super::select::{SplitMenu, SplitSelection};
use crate::fit::baseline::Baseline;

/// The most bytes that a plan has alive in each part of its schedule.
struct MeasuredPeaks {
    /// While each split runs.
    within: Vec<usize>,
    /// Before each split, since the one before it, and lastly after them all.
    before: Vec<usize>,
}

impl MeasuredPeaks {
    fn of<'n>(
        baseline: &Baseline,
        splits: &[Split],
        steps: impl Iterator<Item = (&'n Node, usize)>,
    ) -> Self {
        // A piece declares which value it is a piece of.
        let mut split_of_whole: FxHashMap<&Name, usize> = FxHashMap::default();
        for (index, split) in splits.iter().enumerate() {
            split_of_whole
                .extend(split.nodes().map(|value| (&baseline.graph()[value].name, index)));
        }

        let mut peaks = Self { within: vec![0; splits.len()], before: vec![0; splits.len() + 1] };
        let mut previous = None;
        // The peak of the steps since the previous piece.
        let mut since = 0;
        for (node, live) in steps {
            let OpKind::Piece(piece) = node.op.kind() else {
                since = since.max(live);
                continue;
            };
            let Some(&index) = split_of_whole.get(&piece.whole.name) else { continue };
            let is_begun = peaks.within[index] > 0 || previous == Some(index);
            let earlier =
                if is_begun { &mut peaks.within[index] } else { &mut peaks.before[index] };
            *earlier = (*earlier).max(std::mem::take(&mut since));
            peaks.within[index] = peaks.within[index].max(live);
            previous = Some(index);
        }
        peaks.before[splits.len()] = since;
        peaks
    }
}

/// A split that has been measured.
struct Lesson {
    split: Split,
    /// The axis along which its first node is cut.
    first_along: Along,
    /// The measured peak, less the estimate.
    error: isize,
    estimate: usize,
}

impl SplitMenu<'_> {
    /// Corrects the estimates, given each step of a selection's plan and the bytes alive there.
    pub(in crate::fit) fn learn<'n>(
        &mut self,
        selection: &SplitSelection,
        steps: impl Iterator<Item = (&'n Node, usize)>,
    ) {
        let baseline = self.baseline.clone();
        let splits = &selection.splits;
        let MeasuredPeaks { mut within, before } = MeasuredPeaks::of(&baseline, splits, steps);

        for (index, &measured) in before.iter().enumerate() {
            let start = index.checked_sub(1).map_or(0, |it| splits[it].recipe.last.index() + 1);
            let end = splits.get(index).map_or(baseline.graph().nodes.len(), |it| it.first.index());
            let steps = (start..end).map(Value::at).filter(|&value| baseline.does_work(value));
            let expected = steps.clone().map(|value| self.unsplit_bytes[value]).max();
            match (expected, index.checked_sub(1)) {
                (Some(expected), _) if measured > expected && measured > selection.target => {
                    for value in steps {
                        self.unsplit_bytes[value] += measured - expected;
                    }
                }
                // With no step between two splits, the bytes are those of joining the first's results.
                (None, Some(previous)) if measured > selection.target => {
                    within[previous] = within[previous].max(measured);
                }
                _ => {}
            }
        }

        for (&split, measured) in splits.iter().zip(within) {
            let Some(own) = self.offered(&split) else { continue };
            let estimate = own.estimate.peak_if_sliding;
            let error = measured as isize - estimate as isize;
            let lesson = Lesson { split, first_along: own.along, error, estimate };
            let later = self.offers.partition_point(|offer| offer.recipe.last < split.first);
            for Offer { recipe, starts } in &mut self.offers[later..] {
                // The starts of an offer go backwards.
                let overlapping = starts.iter_mut().rev();
                for start in overlapping.take_while(|start| start.first <= split.recipe.last) {
                    lesson.teach(&baseline, recipe, start);
                }
            }
        }
        self.lowest_targets = Default::default();
    }
}

impl Lesson {
    /// Corrects a split that overlaps the measured one.
    fn teach(&self, baseline: &Baseline, recipe: &SplitRecipe, start: &mut OfferedStart) {
        if self.split == (Split { first: start.first, recipe: *recipe }) {
            start.error = self.error;
            start.is_measured = true;
        }
        if start.is_measured {
            return;
        }

        // Nodes that do no work make no difference, so stretches are compared in steps.
        let own = baseline.steps_of(self.split.first, self.split.recipe.last);
        let other = baseline.steps_of(start.first, recipe.last);
        let ends_along = recipe.along == self.split.recipe.along;
        let starts_alike = other.start == own.start && start.along == self.first_along;
        let ends_alike = other.end == own.end && ends_along;

        if self.error <= 0 {
            let shared = own.end.min(other.end).saturating_sub(own.start.max(other.start));
            let is_alike = 2 * shared > own.len().max(other.len())
                && (ends_along || starts_alike)
                && recipe.halo == self.split.recipe.halo;
            if is_alike && start.error <= 0 {
                let share = (start.estimate.peak_if_sliding as f64 / self.estimate as f64).min(1.0);
                start.error = (self.error as f64 * share * share) as isize;
            }
        } else if starts_alike && ends_alike {
            // If nothing slides, thinner pieces won't make up for that.
            let measured = self.estimate.saturating_add_signed(self.error);
            let unless_rigid = measured.min(start.estimate.peak_if_rigid) as isize;
            start.error = self.error.max(unless_rigid - start.estimate.peak_if_sliding as isize);
        } else if starts_alike || ends_alike {
            // The fault may be that an operand or a result at that end doesn't slide.
            let most = start.estimate.peak_if_rigid.saturating_sub(start.estimate.peak_if_sliding);
            start.error = start.error.max(self.error.min(most as isize));
        }
    }
}
