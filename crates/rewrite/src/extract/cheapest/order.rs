//! The order in which the search takes the classes.
//!
//! Each of two layouts of a value can be computed from the other, so neither class comes first.
//! Such classes form a **group**: a strongly connected component, found by Tarjan's algorithm. No
//! group reads a later one.

use smallvec::SmallVec;
use tuck_ir::OpKind;
use typed_index_collections::TiVec;

use crate::extract::selection::Selection;
use crate::ids::ClassId;

/// The most classes in a group. A larger component is taken one class at a time, in rank order.
const MAX_GROUP: usize = 32;

pub(super) struct Order {
    /// The classes of each are in rank order.
    pub(super) groups: Vec<SmallVec<[ClassId; 2]>>,
    /// A class that no run computes is in none, and keeps the form that it has.
    pub(super) group_of: TiVec<ClassId, Option<usize>>,
}

impl Order {
    pub(super) fn of(start: &Selection<'_>) -> Self {
        let choices = start.choices;
        let count = choices.classes.len();
        let mut walk = Walk {
            start,
            is_done: free_classes(start),
            entered_at: vec![None; count].into(),
            open: Vec::new(),
            order: Self { groups: Vec::new(), group_of: vec![None; count].into() },
        };
        // Going by the graph's steps puts what a rule made just before the step that it is for, so
        // that few needs are open at once.
        let steps = choices.graph.iter().filter(|(_, node)| !node.op.is_source());
        for class in steps.map(|(value, _)| choices.class_of[value]).chain(choices.roots.clone()) {
            walk.visit(class);
        }
        walk.order
    }

    fn add_group(&mut self, classes: &[ClassId]) {
        for &class in classes {
            self.group_of[class] = Some(self.groups.len());
        }
        self.groups.push(classes.into());
    }
}

/// For each class, whether it is a weight or a constant, or is derived from those before any run.
fn free_classes(start: &Selection<'_>) -> TiVec<ClassId, bool> {
    let mut is_free = TiVec::<ClassId, bool>::new();
    for class in start.choices.classes.keys() {
        let form = start.form(class);
        let is_input = *form.meaning.op.kind() == OpKind::Input;
        let reads_only_free = form.operands.iter().all(|&operand| is_free[operand]);
        is_free.push(!is_input && !form.cost.is_paid_by_runs() && reads_only_free);
    }
    is_free
}

struct Walk<'s, 'a> {
    start: &'s Selection<'a>,
    /// Whether a class has its group, or needs none.
    is_done: TiVec<ClassId, bool>,
    /// The position of each class in `open`, while it is there.
    entered_at: TiVec<ClassId, Option<usize>>,
    /// The classes that have been entered, and whose group is not complete.
    open: Vec<ClassId>,
    order: Order,
}

/// A class on the path of the depth-first walk.
struct Frame {
    position: usize,
    /// The earliest open class that it is known to reach.
    earliest: usize,
    /// The operands of all its forms that are left to visit, the next one last.
    operands: Vec<ClassId>,
}

impl Walk<'_, '_> {
    fn visit(&mut self, root: ClassId) {
        if self.is_done[root] {
            return;
        }
        let mut path = vec![self.enter(root)];
        while let Some(frame) = path.last_mut() {
            match frame.operands.pop() {
                Some(operand) if self.is_done[operand] => {}
                Some(operand) => match self.entered_at[operand] {
                    Some(position) => frame.earliest = frame.earliest.min(position),
                    None => path.push(self.enter(operand)),
                },
                None => {
                    let Frame { position, earliest, .. } = *frame;
                    path.pop();
                    if earliest == position {
                        self.close_component(position);
                    } else if let Some(reader) = path.last_mut() {
                        reader.earliest = reader.earliest.min(earliest);
                    }
                }
            }
        }
    }

    fn enter(&mut self, class: ClassId) -> Frame {
        let position = self.open.len();
        self.open.push(class);
        self.entered_at[class] = Some(position);
        let forms = self.start.choices.classes[class].forms.iter();
        let operands = forms.flat_map(|form| &form.operands).rev().copied().collect();
        Frame { position, earliest: position, operands }
    }

    /// Makes a group of the open classes from a position on.
    fn close_component(&mut self, position: usize) {
        let mut component = self.open.split_off(position);
        component.sort_unstable();
        for &class in &component {
            self.is_done[class] = true;
        }
        let group_size = if component.len() > MAX_GROUP { 1 } else { component.len() };
        for group in component.chunks(group_size) {
            self.order.add_group(group);
        }
    }
}
