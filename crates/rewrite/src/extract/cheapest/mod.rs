//! The cheapest selection, where no single change of form leads to it.
//!
//! A chain of kernels in another layout pays only as a whole: the first to be chosen bears both
//! conversions. So this search doesn't improve a selection step by step. It is a dynamic programme
//! that goes through the classes from the outputs to the inputs (`order`). It takes a **group** at
//! a time, which is one class or the classes of a cycle, and tries each `cover` of that group.
//!
//! A **partial selection** has a form for each class that it has passed. All that the remaining
//! classes need to know of it is its **needs**: which of them it reads, and with what strides
//! (`copies`). So of the partial selections with equal needs, only the cheapest is kept.
//!
//! ```text
//! a = conv(x, w)        after the last line, the needs are {a, b}, {a', b'}, …
//! b = conv(a, v)        after this one, they are {a}, {a'} or {a, a'}
//! y = add(a, b)         where a' is a with its channels last
//! ```
//!
//! A value with several readers is one need, so it is paid for once. The search is exact while
//! there are at most [`BEAM`] different sets of needs, which holds where few values are live at
//! once. Past that it keeps the most promising, and always one that is no dearer than its start.

mod copies;
mod cover;
mod order;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use self::copies::{Copies, Need};
use self::cover::{Cover, Pick, covers};
use self::order::Order;
use super::choices::FormCost;
use super::selection::Selection;
use crate::ids::ClassId;

/// The most partial selections that are kept.
const BEAM: usize = 256;
/// How many are kept once the effort is spent.
const NARROW_BEAM: usize = 8;
/// How many partial selections may be made at the full width.
const EFFORT: usize = 4_000_000;
/// How many groups ahead an estimate looks.
const LOOKAHEAD: usize = 32;

/// The cheapest selection that is found. Of equals, it is the one that differs least from `start`,
/// in which each form must read only earlier classes.
pub(crate) fn cheapest_selection<'a>(start: Selection<'a>) -> Selection<'a> {
    let choices = start.choices;
    if choices.classes.iter().all(|class| class.forms.len() == 1) {
        return start;
    }
    let mut search = Search {
        start: &start,
        order: &Order::of(&start),
        copies: Copies::new(choices),
        common: vec![SmallVec::new(); choices.classes.len()].into(),
        changes: Vec::new(),
        work: 0,
    };
    let changes = search.run();
    start.with_forms(changes.into_iter().map(|pick| (pick.class, pick.form)))
}

/// The fields are compared in order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Price {
    cost: FormCost,
    /// How many classes have another form than at the start.
    changes: usize,
}

#[derive(Default)]
struct Partial {
    /// What it needs besides what every partial selection does, in order.
    needs: Vec<Need>,
    price: Price,
    /// The position of its latest change.
    last_change: Option<usize>,
    /// Whether the start has the same needs at this point.
    is_like_start: bool,
}

/// One link of a list of changes. Partial selections share the tails of their lists.
struct Change {
    pick: Pick,
    previous: Option<usize>,
}

struct Search<'s, 'a> {
    start: &'s Selection<'a>,
    order: &'s Order,
    copies: Copies<'s, 'a>,
    /// The needs that every partial selection has, by class. Keeping them here makes a step cost
    /// the same however many values are live.
    common: TiVec<ClassId, SmallVec<[Need; 1]>>,
    changes: Vec<Change>,
    /// How many partial selections have been made.
    work: usize,
}

impl Search<'_, '_> {
    /// The forms in which the cheapest selection differs from the start.
    fn run(&mut self) -> Vec<Pick> {
        for need in self.copies.needs_of_roots() {
            self.common[need.class].push(need);
        }
        let mut partials = vec![Partial { is_like_start: true, ..Partial::default() }];
        for group in (0..self.order.groups.len()).rev() {
            partials = self.advance(group, partials);
            self.prune(group, &mut partials);
            self.set_aside_common_needs(&mut partials);
        }

        let best = partials.iter().min_by_key(|partial| partial.price);
        let last = best.and_then(|best| best.last_change);
        let positions = std::iter::successors(last, |&change| self.changes[change].previous);
        positions.map(|change| self.changes[change].pick).collect()
    }

    /// Extends each partial selection over one group in every way, and keeps the cheapest for each
    /// set of needs.
    fn advance(&mut self, group: usize, partials: Vec<Partial>) -> Vec<Partial> {
        let classes = self.order.groups[group].iter();
        let common: Vec<Need> = classes.flat_map(|&class| &self.common[class]).copied().collect();
        let mut known_covers = FxHashMap::<Vec<Need>, Vec<Cover>>::default();
        let mut best = IndexMap::<Vec<Need>, Partial, FxBuildHasher>::default();
        if partials.len() > 1 {
            self.start.choices.oracle.poll();
        }

        for partial in partials {
            let is_here = |need: &&Need| self.order.group_of[need.class] == Some(group);
            let (here, later): (Vec<Need>, Vec<Need>) = partial.needs.iter().partition(is_here);
            let covers = known_covers.entry(here).or_insert_with_key(|here| {
                let needs = [&common[..], here].concat();
                covers(self.start, self.order, &mut self.copies, group, &needs)
            });

            for cover in covers.iter() {
                self.work += 1;
                let is_common = |need: &Need| self.common[need.class].contains(need);
                let mut needs = later.clone();
                needs.extend(cover.needs.iter().filter(|need| !is_common(need)));
                needs.sort_unstable();
                needs.dedup();

                let mut price = partial.price;
                price.cost += cover.cost;
                price.changes += cover.changes.len();
                let entry = best.entry(needs);
                let is_best = match &entry {
                    Entry::Occupied(rival) => price < rival.get().price,
                    Entry::Vacant(_) => true,
                };
                let kept = entry.or_default();
                kept.is_like_start |= partial.is_like_start && cover.changes.is_empty();
                if is_best {
                    kept.price = price;
                    kept.last_change = partial.last_change;
                    for &pick in &cover.changes {
                        let previous = kept.last_change.replace(self.changes.len());
                        self.changes.push(Change { pick, previous });
                    }
                }
            }
        }
        best.into_iter().map(|(needs, partial)| Partial { needs, ..partial }).collect()
    }

    /// Keeps the most promising. The one like the start always stays, so the result is no dearer.
    fn prune(&self, group: usize, partials: &mut Vec<Partial>) {
        let beam = if self.work < EFFORT { BEAM } else { NARROW_BEAM };
        if partials.len() > beam {
            partials.sort_by_cached_key(|it| (!it.is_like_start, self.estimate(group, it)));
            partials.truncate(beam);
        }
    }

    /// What a partial selection would cost some groups further on, in the forms of the start. Its
    /// price alone would favour one that has put its work off.
    fn estimate(&self, group: usize, partial: &Partial) -> Price {
        let window = group.saturating_sub(LOOKAHEAD)..group;
        let mut needed: Vec<ClassId> = partial.needs.iter().map(|need| need.class).collect();
        needed.dedup();

        let mut price = partial.price;
        for &class in self.order.groups[window].iter().flatten().rev() {
            let own_need = needed.iter().position(|&other| other == class);
            if let Some(position) = own_need {
                needed.swap_remove(position);
            } else if self.common[class].is_empty() {
                continue;
            }
            let form = self.start.form(class);
            price.cost += form.cost;
            for &operand in &form.operands {
                if !needed.contains(&operand) {
                    needed.push(operand);
                }
            }
        }
        for class in needed.into_iter().filter(|&class| self.common[class].is_empty()) {
            price.cost += self.start.form(class).cost;
        }
        price
    }

    /// Moves to `common` the needs that all the partial selections have.
    fn set_aside_common_needs(&mut self, partials: &mut [Partial]) {
        let mut common = partials[0].needs.clone();
        common.retain(|need| partials.iter().all(|it| it.needs.binary_search(need).is_ok()));
        for partial in partials {
            partial.needs.retain(|need| common.binary_search(need).is_err());
        }
        for need in common {
            self.common[need.class].push(need);
        }
    }
}
