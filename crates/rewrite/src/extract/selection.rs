//! One form for each class.
//!
//! Reference counts say which classes are computed. So a change of form is priced exactly: an
//! operand that something else reads too costs nothing more, and saves nothing when it is dropped.

use std::collections::BTreeSet;

use typed_index_collections::TiVec;

use super::choices::{Choices, Form, FormCost};
use crate::ids::{ClassId, FormId};

#[derive(Clone)]
pub(crate) struct Selection<'a> {
    pub(crate) choices: &'a Choices<'a>,
    chosen: TiVec<ClassId, FormId>,
    /// How often each class is a root, or an operand of the chosen form of a class that is
    /// computed.
    reader_counts: TiVec<ClassId, u32>,
    /// The classes that are computed anew for each of their readers.
    rematerialised: BTreeSet<ClassId>,
}

impl<'a> Selection<'a> {
    /// Each class in its oldest form, which gives the graph as it was written wherever that is one
    /// of the choices.
    pub(crate) fn new(choices: &'a Choices<'a>) -> Self {
        let count = choices.classes.len();
        let mut selection = Self {
            choices,
            chosen: vec![FormId::from(0); count].into(),
            reader_counts: vec![0; count].into(),
            rematerialised: BTreeSet::new(),
        };
        selection.add_readers(&choices.roots);
        selection
    }

    /// The same selection with some other forms, which must close no cycle.
    pub(super) fn with_forms(mut self, forms: impl IntoIterator<Item = (ClassId, FormId)>) -> Self {
        let roots = &self.choices.roots;
        self.remove_readers(roots);
        for (class, form) in forms {
            self.chosen[class] = form;
        }
        self.add_readers(roots);
        self
    }

    pub(crate) fn chosen(&self, class: ClassId) -> FormId {
        self.chosen[class]
    }

    /// The chosen form of a class.
    pub(crate) fn form(&self, class: ClassId) -> &'a Form {
        &self.choices.classes[class].forms[self.chosen[class]]
    }

    /// Whether some root needs the class.
    pub(crate) fn is_computed(&self, class: ClassId) -> bool {
        self.reader_counts[class] > 0
    }

    /// The chosen forms of the classes that some root needs.
    pub(crate) fn computed_forms(&self) -> impl Iterator<Item = &'a Form> {
        let classes = self.choices.classes.keys();
        classes.filter(|&class| self.is_computed(class)).map(|class| self.form(class))
    }

    pub(super) fn is_rematerialised(&self, class: ClassId) -> bool {
        self.rematerialised.contains(&class)
    }

    /// Has a class computed once for each of its readers, so that it need not be kept between them.
    pub(crate) fn rematerialise(&mut self, class: ClassId) {
        self.rematerialised.insert(class);
    }

    /// Gives a class another form, and says what that adds to the cost.
    pub(crate) fn choose(&mut self, class: ClassId, form: FormId) -> FormCost {
        let old = self.form(class);
        self.chosen[class] = form;
        if !self.is_computed(class) {
            return FormCost::default();
        }

        // Adding comes first, so that what both forms read is not dropped in between.
        let new = self.form(class);
        let mut change = new.cost;
        change += self.add_readers(&new.operands);
        change -= old.cost;
        change -= self.remove_readers(&old.operands);
        change
    }

    /// Adds one reader to each class, and gives the cost of all that is computed only now.
    pub(crate) fn add_readers(&mut self, classes: &[ClassId]) -> FormCost {
        let mut cost = FormCost::default();
        let mut worklist = classes.to_vec();
        while let Some(class) = worklist.pop() {
            self.reader_counts[class] += 1;
            if self.reader_counts[class] == 1 {
                cost += self.form(class).cost;
                worklist.extend(&self.form(class).operands);
            }
        }
        cost
    }

    /// Takes one reader from each class, and gives the cost of all that is no longer computed.
    pub(crate) fn remove_readers(&mut self, classes: &[ClassId]) -> FormCost {
        let mut cost = FormCost::default();
        let mut worklist = classes.to_vec();
        while let Some(class) = worklist.pop() {
            self.reader_counts[class] -= 1;
            if self.reader_counts[class] == 0 {
                cost += self.form(class).cost;
                worklist.extend(&self.form(class).operands);
            }
        }
        cost
    }
}
