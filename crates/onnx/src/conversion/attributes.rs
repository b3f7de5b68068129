//! Taking a node's attributes. Each method gives `None` if the node lacks the attribute, and
//! refuses one of the wrong kind.

use tuck_ir::{Attr, DType, Name, Scalar};
use tuck_ops::Checked;

use super::NodeConversion;
use crate::{proto, tensors};

impl<'m> NodeConversion<'_, '_, 'm> {
    /// Takes an attribute as the file has it, which is the only way to get at a tensor.
    pub(crate) fn raw_attribute(&mut self, name: &str) -> Option<&'m proto::Attribute> {
        self.attributes.take(name)
    }

    /// Takes attributes that make no difference to the result.
    pub(crate) fn ignore(&mut self, names: &[&str]) {
        self.attributes.remove_all(names);
    }

    pub(crate) fn int(&mut self, name: &str) -> Checked<Option<i64>> {
        self.attribute(name, "an integer", Attr::as_int)
    }

    /// Whether an integer attribute is there, and is not 0.
    pub(crate) fn flag(&mut self, name: &str) -> Checked<bool> {
        Ok(self.int(name)?.is_some_and(|flag| flag != 0))
    }

    pub(crate) fn dtype(&mut self, name: &str) -> Checked<Option<DType>> {
        self.int(name)?.map(tensors::dtype).transpose()
    }

    pub(crate) fn number(&mut self, name: &str) -> Checked<Option<Scalar>> {
        self.attribute(name, "a number", Attr::as_scalar)
    }

    pub(crate) fn text(&mut self, name: &str) -> Checked<Option<Name>> {
        self.attribute(name, "a string", as_text)
    }

    pub(crate) fn ints(&mut self, name: &str) -> Checked<Option<Vec<i64>>> {
        self.attribute(name, "a list of integers", |list| list_of(list, Attr::as_int))
    }

    pub(crate) fn numbers(&mut self, name: &str) -> Checked<Option<Vec<Scalar>>> {
        self.attribute(name, "a list of numbers", |list| list_of(list, Attr::as_scalar))
    }

    pub(crate) fn texts(&mut self, name: &str) -> Checked<Option<Vec<Name>>> {
        self.attribute(name, "a list of strings", |list| list_of(list, as_text))
    }

    /// `expected` says in words what `read` accepts.
    fn attribute<T>(
        &mut self,
        name: &str,
        expected: &str,
        read: impl Fn(&Attr) -> Option<T>,
    ) -> Checked<Option<T>> {
        self.raw_attribute(name).map(|attribute| attribute.read(name, expected, read)).transpose()
    }
}

fn list_of<T>(list: &Attr, read: impl Fn(&Attr) -> Option<T>) -> Option<Vec<T>> {
    list.as_list()?.iter().map(read).collect()
}

fn as_text(attr: &Attr) -> Option<Name> {
    attr.as_text().cloned()
}
