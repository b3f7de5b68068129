//! The functions that steps call. Those with the same text are one.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use tuck_ir::DType;

use crate::array::Array;
use crate::code::Code;
use crate::memory::{Place, Space};
use crate::names::{stem, words};
use crate::scalar::storage;

/// A byte of some memory.
pub(crate) type Address = (Space, usize);

struct Parameter {
    name: String,
    address: Address,
    dtype: DType,
    is_written: bool,
}

/// A function that is being written, with the addresses of one call.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) code: Code,
    parameters: Vec<Parameter>,
}

impl Draft {
    /// A function of one operand. `write` is given its array, and then the result's.
    pub(crate) fn unary(
        operand: &Place,
        result: &Place,
        write: impl FnOnce(&mut Code, &Array, &Array),
    ) -> Self {
        let mut draft = Self::default();
        let (y, x) = (draft.writes(result), draft.reads(operand));
        write(&mut draft.code, &x, &y);
        draft
    }

    /// The array to write. It must be asked for before any that is read.
    pub(crate) fn writes(&mut self, place: &Place) -> Array {
        self.bind(place, "y".into(), true)
    }

    pub(crate) fn reads(&mut self, place: &Place) -> Array {
        let count = self.parameters.iter().filter(|parameter| !parameter.is_written).count();
        self.bind(place, format!("x{count}"), false)
    }

    /// Places that start at one address share a parameter, so an op in place reads and writes
    /// through one pointer.
    fn bind(&mut self, place: &Place, name: String, is_written: bool) -> Array {
        let (address, dtype) = ((place.space, place.address()), storage(place.dtype));
        let known =
            self.parameters.iter().find(|known| (known.address, known.dtype) == (address, dtype));
        let name = known.map(|known| known.name.clone()).unwrap_or_else(|| {
            self.parameters.push(Parameter { name: name.clone(), address, dtype, is_written });
            name
        });
        let view = place.view.shifted(-place.view.offset());
        Array { name, dtype: place.dtype, view, is_remote: place.space == Space::Remote }
    }
}

/// What the callers of a function need to know.
#[derive(Clone)]
pub(crate) struct Callee {
    pub(crate) name: String,
    /// What it takes before its addresses.
    pub(crate) context: Vec<&'static str>,
    /// Whether it returns a code.
    pub(crate) can_fail: bool,
}

/// A function, by its number, and the addresses that it is given.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) function: usize,
    pub(crate) addresses: Vec<Address>,
    /// What the call computes.
    pub(crate) subject: String,
}

/// The functions so far, by their text after the name. Each calls only earlier ones.
#[derive(Default)]
pub(crate) struct Functions(IndexMap<String, Callee>);

impl Functions {
    /// The call of a finished draft, whose function is named after `title` if it is new.
    pub(crate) fn call(&mut self, title: &str, subject: &str, draft: Draft) -> Call {
        let body = draft.code.finish();
        let used: BTreeSet<_> = words(&body).collect();
        let parameters: Vec<_> =
            draft.parameters.iter().filter(|parameter| used.contains(&*parameter.name)).collect();
        // The checker has shown that a step's result overlaps an operand only if both start at one
        // address. A function that calls a hook is given the whole arena too.
        let shares = |own: &Parameter| {
            used.contains("arena")
                || parameters.iter().filter(|other| other.address == own.address).count() > 1
        };
        let declare = |parameter: &&Parameter| match parameter {
            Parameter { name, address: (Space::Remote, _), .. } => format!("u64 {name}"),
            Parameter { name, dtype, is_written, .. } => {
                let (constness, alone) = (
                    ["const ", ""][usize::from(*is_written)],
                    ["restrict ", ""][usize::from(shares(parameter))],
                );
                format!("{constness}{dtype} *{alone}{name}")
            }
        };
        let function = self.define(title, parameters.iter().map(declare).collect(), &body);
        Call {
            function,
            addresses: parameters.iter().map(|parameter| parameter.address).collect(),
            subject: subject.into(),
        }
    }

    /// The number of the function with these parameters and this body. It is given the memories
    /// that it mentions.
    pub(crate) fn define(&mut self, title: &str, parameters: Vec<String>, body: &str) -> usize {
        let used: BTreeSet<_> = words(body).collect();
        let mentions = |names: [&str; 2]| names.iter().any(|name| used.contains(name));
        let memories =
            [(["arena", "ARENA"], "void *arena"), (["weights", "WEIGHT"], "WEIGHTS weights")];
        let memories = memories.into_iter().filter(|memory| mentions(memory.0));
        let (context, mut declared): (_, Vec<_>) =
            memories.map(|(names, declared)| (names[0], declared.to_string())).unzip();
        declared.extend(parameters);
        let can_fail = mentions(["TRY", "return"]);
        let list = if declared.is_empty() { "void".into() } else { declared.join(", ") };
        let text = format!(
            "({list})\n{{\n{body}{}}}\n",
            if can_fail { "    return @MODEL_OK;\n" } else { "" }
        );
        let name = format!("{}_{}", stem(title), self.0.len() + 1);
        let entry = self.0.entry(text);
        let number = entry.index();
        entry.or_insert(Callee { name, context, can_fail });
        number
    }

    pub(crate) fn callee(&self, function: usize) -> &Callee {
        &self.0[function]
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(text, Callee { name, can_fail, .. })| {
            format!("APART {} {name}{text}", if *can_fail { "int" } else { "void" })
        })
    }
}
