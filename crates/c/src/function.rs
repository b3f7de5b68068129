//! The functions that steps call.
//!
//! A step is first written as a [`FunctionDraft`], in which every address is a parameter. Drafts
//! with the same text then become one function.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use tuck_ir::{DType, Extent, Graph, StorageKind};

use crate::array::Array;
use crate::code::{CCode, SharedTable};
use crate::count::{Count, dimension_variable};
use crate::memory::{ByteAddress, FixedPlace};
use crate::names::{stem, words};
use crate::scalar::storage_type;

/// A pointer that a function takes, with its value in one call.
struct PointerParameter {
    name: String,
    address: ByteAddress,
    dtype: DType,
    usage: PointerUsage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PointerUsage {
    OnlyRead,
    Written,
}

impl PointerParameter {
    fn declaration(&self, may_alias: bool) -> String {
        let Self { name, dtype, .. } = self;
        if self.address.kind == StorageKind::Remote {
            return format!("u64 {name}");
        }
        let constness = if self.usage == PointerUsage::OnlyRead { "const " } else { "" };
        let restriction = if may_alias { "" } else { "restrict " };
        format!("{constness}{dtype} *{restriction}{name}")
    }
}

/// A function that is being written, with the addresses of one call.
#[derive(Default)]
pub(crate) struct FunctionDraft {
    pub(crate) code: CCode,
    parameters: Vec<PointerParameter>,
    /// The bounded extents that it may need, each of which is a parameter.
    extents: Vec<Extent>,
    /// The sizes that it takes after those, with their values in this call.
    variables: Vec<usize>,
    /// Whether what it writes overlaps what it reads, although they start at different addresses.
    pub(crate) has_overlap: bool,
}

impl FunctionDraft {
    /// The array to write. Ask for it before any that is read, so that a parameter which is both is
    /// not `const`.
    pub(crate) fn writes(&mut self, place: &FixedPlace) -> Array {
        self.bind(place, "y".into(), PointerUsage::Written)
    }

    pub(crate) fn reads(&mut self, place: &FixedPlace) -> Array {
        let count = self.parameters.iter().filter(|it| it.usage == PointerUsage::OnlyRead).count();
        self.bind(place, format!("x{count}"), PointerUsage::OnlyRead)
    }

    /// The text of a pointer to the step's working space, which has no type.
    pub(crate) fn scratch(&mut self, place: &FixedPlace) -> String {
        format!("(void *){}", self.bind(place, "scratch".into(), PointerUsage::Written).name)
    }

    /// The name of a new parameter, which has this value in this call.
    pub(crate) fn variable(&mut self, value: usize) -> String {
        self.variables.push(value);
        variable_name(self.variables.len() - 1)
    }

    /// An extent as the function sees it: a literal, or a parameter.
    pub(crate) fn count(&mut self, extent: &Extent) -> Count {
        let at_bound = extent.at_bound().max(0) as usize;
        if !extent.is_bounded() {
            return at_bound.into();
        }
        let known = self.extents.iter().position(|known| known == extent);
        let position = known.unwrap_or_else(|| {
            self.extents.push(extent.clone());
            self.extents.len() - 1
        });
        Count::variable(extent_name(position), at_bound)
    }

    pub(crate) fn counts(&mut self, extents: &[Extent]) -> Vec<Count> {
        extents.iter().map(|extent| self.count(extent)).collect()
    }

    /// Places that start at one address share a parameter, so an op in place reads and writes
    /// through one pointer.
    fn bind(&mut self, place: &FixedPlace, new_name: String, usage: PointerUsage) -> Array {
        let address = place.address();
        let dtype = storage_type(place.dtype);
        let known = self.parameters.iter().find(|it| it.address == address && it.dtype == dtype);
        let name = match known {
            Some(known) => known.name.clone(),
            None => {
                let name = new_name.clone();
                self.parameters.push(PointerParameter { name, address, dtype, usage });
                new_name
            }
        };

        // The offset is in the address, so that steps which differ only in it have the same text.
        let view = place.view.shifted(-place.view.offset());
        let extents = match &place.extents {
            Some(extents) => self.counts(extents),
            None => view.shape().into_iter().map(Count::from).collect(),
        };
        let is_remote = place.kind == StorageKind::Remote;
        Array { name, dtype: place.dtype, view, extents, distance: Vec::new(), is_remote }
    }
}

fn extent_name(position: usize) -> String {
    format!("n{position}")
}

fn variable_name(position: usize) -> String {
    format!("size{position}")
}

/// The position of a function among all the [`Functions`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FunctionId(usize);

/// What the callers of a function need to know.
pub(crate) struct CFunction {
    pub(crate) name: String,
    /// What it takes of its caller's own, before its addresses: any of `arena`, `weights` and the
    /// variables of dimensions.
    pub(crate) handed_on: Vec<String>,
    /// Whether it returns a status code.
    pub(crate) can_fail: bool,
}

/// A function, and the addresses that it is given.
pub(crate) struct CCall {
    pub(crate) function: FunctionId,
    pub(crate) addresses: Vec<ByteAddress>,
    /// The sizes that follow them.
    pub(crate) variables: Vec<usize>,
    /// The bounded extents that follow those.
    pub(crate) extents: Vec<Extent>,
    /// The name of what the call computes, for its comment.
    pub(crate) subject: String,
}

/// The functions so far. Each calls only earlier ones.
#[derive(Default)]
pub(crate) struct Functions {
    /// The key is all of the definition that follows the function's name.
    by_text: IndexMap<String, CFunction>,
    /// The variable of each bounded dimension.
    dimensions: Vec<String>,
    tables: IndexSet<SharedTable>,
}

impl Functions {
    /// None yet, for a program of this graph.
    pub(crate) fn new(graph: &Graph) -> Self {
        let dimensions = graph.dimensions().iter().map(dimension_variable).collect();
        Self { by_text: IndexMap::new(), dimensions, tables: IndexSet::new() }
    }

    /// The call of a finished draft, whose function is named after `title` if it is new.
    pub(crate) fn call(&mut self, title: &str, subject: &str, draft: FunctionDraft) -> CCall {
        let body = draft.code.finish_sharing(&mut self.tables);
        let mentioned: BTreeSet<&str> = words(&body).collect();

        // A parameter that is not used would draw a warning.
        let mut parameters = draft.parameters;
        parameters.retain(|parameter| mentioned.contains(parameter.name.as_str()));
        let addresses: Vec<ByteAddress> = parameters.iter().map(|it| it.address).collect();

        // A hook is given the whole arena, and so can reach what any parameter points to.
        let calls_hook = mentioned.contains("arena");
        let mut declarations = Vec::new();
        for parameter in &parameters {
            // The checker has shown that what one call writes overlaps what it reads only if both
            // start at one address.
            // They are still two parameters if their types differ.
            let is_shared = addresses.iter().filter(|&&it| it == parameter.address).count() > 1;
            declarations.push(parameter.declaration(calls_hook || is_shared || draft.has_overlap));
        }
        let variables = draft.variables;
        declarations.extend((0..variables.len()).map(|it| format!("idx {}", variable_name(it))));
        let mut extents = Vec::new();
        for (position, extent) in draft.extents.into_iter().enumerate() {
            if mentioned.contains(extent_name(position).as_str()) {
                declarations.push(format!("idx {}", extent_name(position)));
                extents.push(extent);
            }
        }

        let function = self.define(title, declarations, &body);
        CCall { function, addresses, variables, extents, subject: subject.into() }
    }

    /// The function with these parameters and this body. It also takes the dimensions that the body
    /// mentions, and the memories that it does directly or by the macros `ARENA`, `MEMORY` and `WEIGHT`.
    pub(crate) fn define(
        &mut self,
        title: &str,
        parameters: Vec<String>,
        body: &str,
    ) -> FunctionId {
        let mentioned: BTreeSet<&str> = words(body).collect();
        let mut handed_on: Vec<String> = Vec::new();
        let mut declarations: Vec<String> = Vec::new();
        if ["arena", "ARENA", "MEMORY"].iter().any(|word| mentioned.contains(word)) {
            handed_on.push("arena".into());
            declarations.push("void *arena".into());
        }
        if mentioned.contains("weights") || mentioned.contains("WEIGHT") {
            handed_on.push("weights".into());
            declarations.push("WEIGHTS weights".into());
        }
        for variable in self.dimensions.iter().filter(|it| mentioned.contains(it.as_str())) {
            handed_on.push(variable.clone());
            declarations.push(format!("idx {variable}"));
        }
        declarations.extend(parameters);
        if declarations.is_empty() {
            declarations.push("void".into());
        }

        let can_fail = mentioned.contains("TRY") || mentioned.contains("return");
        let ending = if can_fail { "    return @MODEL_OK;\n" } else { "" };
        let text = format!("({})\n{{\n{body}{ending}}}\n", declarations.join(", "));

        let name = format!("{}_{}", stem(title), self.by_text.len() + 1);
        let entry = self.by_text.entry(text);
        let id = FunctionId(entry.index());
        entry.or_insert(CFunction { name, handed_on, can_fail });
        id
    }

    pub(crate) fn get(&self, FunctionId(position): FunctionId) -> &CFunction {
        &self.by_text[position]
    }

    /// The tables that the functions share, and then the functions.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = String> {
        let tables = self.tables.iter().enumerate().map(|(at, table)| table.definition(at));
        let functions = self.by_text.iter().map(|(text, function)| {
            let result = if function.can_fail { "int" } else { "void" };
            format!("APART {result} {}{text}", function.name)
        });
        tables.chain(functions)
    }
}
