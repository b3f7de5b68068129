//! The ways to compute what is needed of one group.

use smallvec::SmallVec;

use super::copies::{Copies, Need, Supply};
use super::order::Order;
use crate::extract::choices::{Choices, Form, FormCost};
use crate::extract::selection::Selection;
use crate::ids::{ClassId, FormId};

/// The most covers of one group for one set of needs.
const MAX_COVERS: usize = 128;
/// The most drafts that are looked at to find those.
const MAX_DRAFTS: usize = 1024;

/// A form for a class.
#[derive(Clone, Copy)]
pub(super) struct Pick {
    pub(super) class: ClassId,
    pub(super) form: FormId,
}

/// A form for each class of a group that is needed, such that none is computed from itself.
pub(super) struct Cover {
    /// The forms that are not those of the start.
    pub(super) changes: Vec<Pick>,
    /// What the forms cost, with the copies of the group's classes.
    pub(super) cost: FormCost,
    /// What the forms need of earlier groups.
    pub(super) needs: Vec<Need>,
}

/// A cover in the making.
#[derive(Clone, Default)]
struct Draft {
    picks: SmallVec<[Pick; 2]>,
    /// The classes that are needed, and may have no form yet.
    open: SmallVec<[ClassId; 2]>,
}

/// The covers that meet these needs of a group. There is at least one.
pub(super) fn covers(
    start: &Selection<'_>,
    order: &Order,
    copies: &mut Copies<'_, '_>,
    group: usize,
    needs: &[Need],
) -> Vec<Cover> {
    let choices = start.choices;
    let open = needs.iter().map(|need| need.class).collect();
    let mut drafts = vec![Draft { picks: SmallVec::new(), open }];
    let mut covers = Vec::new();
    let mut drafted = 0;
    while let Some(mut draft) = drafts.pop() {
        drafted += 1;
        if covers.len() == MAX_COVERS || (drafted > MAX_DRAFTS && !covers.is_empty()) {
            break;
        }
        draft.open.retain(|class| draft.picks.iter().all(|pick| pick.class != *class));
        let Some(class) = draft.open.pop() else {
            covers.push(draft.priced(start, order, copies, group, needs));
            continue;
        };

        // The form of the start goes on the stack last, so that it is tried first.
        let first = start.chosen(class);
        let forms = &choices.classes[class].forms;
        for form in forms.keys().filter(|&form| form != first).chain([first]) {
            let operands = forms[form].operands.iter().copied();
            let reads_later_group = operands.clone().any(|it| order.group_of[it] > Some(group));
            let within = operands.filter(|&operand| order.group_of[operand] == Some(group));
            if reads_later_group || within.clone().any(|it| draft.reaches(choices, it, class)) {
                continue;
            }
            let mut next = draft.clone();
            next.picks.push(Pick { class, form });
            next.open.extend(within);
            drafts.push(next);
        }
    }

    // A class on no cycle never has to keep a displaced form while it has another. To try both
    // would double the states for each value that a rule which always wins has merged.
    if order.groups[group].len() == 1 && covers.iter().any(|cover| !cover.cost.is_displaced()) {
        covers.retain(|cover| !cover.cost.is_displaced());
    }
    covers
}

impl Draft {
    fn form<'c>(&self, choices: &'c Choices<'_>, class: ClassId) -> Option<&'c Form> {
        let pick = self.picks.iter().find(|pick| pick.class == class)?;
        Some(&choices.classes[class].forms[pick.form])
    }

    /// Whether one class is another, or is computed from it by the forms so far.
    fn reaches(&self, choices: &Choices<'_>, from: ClassId, to: ClassId) -> bool {
        let mut reached = vec![from];
        let mut next = 0;
        while let Some(&class) = reached.get(next) {
            for operand in self.form(choices, class).into_iter().flat_map(|form| &form.operands) {
                if !reached.contains(operand) {
                    reached.push(*operand);
                }
            }
            next += 1;
        }
        reached.contains(&to)
    }

    fn priced(
        &self,
        start: &Selection<'_>,
        order: &Order,
        copies: &mut Copies<'_, '_>,
        group: usize,
        needs: &[Need],
    ) -> Cover {
        let mut cover = Cover { changes: Vec::new(), cost: FormCost::default(), needs: Vec::new() };
        let mut pending = needs.to_vec();
        for &pick in &self.picks {
            let form = &start.choices.classes[pick.class].forms[pick.form];
            cover.cost += copies.cost_of(form);
            copies.add_needs_of(form, &mut pending);
            if pick.form != start.chosen(pick.class) {
                cover.changes.push(pick);
            }
        }

        // One copy serves all the readers that want the same strides.
        let mut supplied = Vec::new();
        while let Some(need) = pending.pop() {
            let Some(its_group) = order.group_of[need.class] else { continue };
            if its_group != group {
                cover.needs.push(need);
            } else if let Some(strides) = need.strides
                && let Some(form) = self.form(start.choices, need.class)
                && !supplied.contains(&need)
            {
                supplied.push(need);
                match copies.supply(form, strides) {
                    Supply::Directly => {}
                    Supply::IfOperandHas(need) => pending.push(need),
                    Supply::ByCopy => cover.cost += FormCost::of_copy(&form.meaning.result),
                }
            }
        }
        cover
    }
}
