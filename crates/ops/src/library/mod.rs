//! The ops that a pipeline knows.

mod check;
mod entry;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use log::Lookup;
use rustc_hash::FxHashMap;
use tuck_config::{OpDeclaration, OpDefinition, OpHeader, UnreadOp};
use tuck_ir::{Cause, Diagnostic, Help, Name, Op, OpKind, nearest};

use self::entry::Entry;
use self::log::Log;
use crate::Checked;
use crate::header::usage;
use crate::language::{help_for_function, is_function};
use crate::primitive::{PRIMITIVES, PrimitiveDeclaration};

/// The one declaration of an op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declaration {
    /// An op written in Rust.
    Primitive(&'static PrimitiveDeclaration),
    /// An op written in YAML.
    Yaml(Arc<OpDeclaration>),
}

impl Declaration {
    /// How the op is called.
    pub fn header(&self) -> &OpHeader {
        match self {
            Self::Primitive(primitive) => &primitive.header,
            Self::Yaml(declaration) => &declaration.header,
        }
    }

    /// How the op is called, in short, as in `conv(x, w, bias?)`.
    pub fn usage(&self) -> String {
        usage(self.header())
    }

    /// Whether the op has side effects.
    pub fn has_effects(&self) -> bool {
        match self {
            Self::Primitive(primitive) => primitive.has_effects,
            Self::Yaml(yaml) => {
                matches!(&yaml.definition, OpDefinition::Opaque(opaque) if opaque.effects)
            }
        }
    }

    /// The YAML that declares the op, unless it is a primitive.
    pub fn yaml(&self) -> Option<&OpDeclaration> {
        match self {
            Self::Primitive(_) => None,
            Self::Yaml(declaration) => Some(declaration),
        }
    }
}

/// The primitives, and the ops declared over them. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Library {
    ops: Arc<Ops>,
    replicas: usize,
    /// Where lookups are noted, after [`Library::logging`]. Clones share it.
    log: Option<Arc<Log>>,
}

#[derive(Debug)]
struct Ops {
    /// In the order of their names.
    entries: Vec<Arc<Entry>>,
    positions: FxHashMap<Name, usize>,
}

/// Comparing logs no lookup. It is for caches, whose results don't depend on whether they hit.
impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        self.replicas == other.replicas && self.ops.entries == other.ops.entries
    }
}

impl Eq for Library {}

impl Library {
    /// The primitives and these ops. It refuses a name declared twice, an unknown name, and a cycle
    /// of bodies.
    pub fn new(declarations: impl IntoIterator<Item = OpDeclaration>) -> Checked<Self> {
        Self::built_in([]).with_ops(declarations)
    }

    /// The primitives and the ops that come with tuck, each of which is read when it is first
    /// looked up. Nothing checks them, so they must be ones that [`Library::new`] accepts.
    pub fn built_in(ops: impl IntoIterator<Item = UnreadOp>) -> Self {
        let primitives = PRIMITIVES.iter().map(|it| Entry::Read(Declaration::Primitive(it)));
        let entries = primitives.chain(ops.into_iter().map(Entry::on_demand));
        Self::of(by_name(entries.map(Arc::new)))
    }

    /// This library's ops and some more, with the refusals of [`Library::new`].
    pub fn with_ops(&self, declarations: impl IntoIterator<Item = OpDeclaration>) -> Checked<Self> {
        let mut declarations = declarations.into_iter().peekable();
        if declarations.peek().is_none() {
            return Ok(self.clone());
        }
        self.note(|| Lookup::All);
        let mut all = by_name(self.ops.entries.iter().cloned());
        for declaration in declarations {
            check::check_is_new(&all, &declaration)?;
            all.insert(declaration.header.name.clone(), Arc::new(Entry::of_yaml(declaration)));
        }

        let library = Self::of(all).with_replicas(self.replicas);
        check::check_declarations(&library)?;
        Ok(library)
    }

    fn of(by_name: BTreeMap<Name, Arc<Entry>>) -> Self {
        let positions = by_name.keys().cloned().zip(0..).collect();
        let ops = Ops { entries: by_name.into_values().collect(), positions };
        Self { ops: Arc::new(ops), replicas: 1, log: None }
    }

    /// The same ops, for programs that run on this many replicas.
    pub fn with_replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    /// How many replicas run a program, which decides the types of collectives.
    pub fn replicas(&self) -> usize {
        self.replicas
    }

    /// The same library, with an empty log of lookups.
    pub fn logging(&self) -> Self {
        let log = Log::new(self.ops.entries.len());
        Self { log: Some(Arc::new(log)), ..self.clone() }
    }

    /// What the log holds so far, if there is one.
    pub fn lookups(&self) -> BTreeSet<Lookup> {
        self.log.as_ref().map(|log| log.lookups(&self.ops.entries)).unwrap_or_default()
    }

    /// Logs the lookups behind a result that comes from a cache. The cache has skipped the bodies
    /// of those ops too, so this also logs every op that they may call.
    pub fn log_again(&self, lookups: &BTreeSet<Lookup>) {
        let mut pending = Vec::new();
        for lookup in lookups {
            match lookup {
                Lookup::Declaration(name) => pending.push(name.clone()),
                _ => self.note(|| lookup.clone()),
            }
        }
        if !pending.is_empty() {
            // Only evaluating a body shows whether it calls a function, or an op of the same name.
            pending.extend(self.ops.positions.keys().filter(|name| is_function(name)).cloned());
        }

        let mut seen = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if let Some(op) = self.find(&name).and_then(Declaration::yaml)
                && seen.insert(name)
            {
                pending.extend(check::callees(self, op));
            }
        }
    }

    fn note(&self, lookup: impl FnOnce() -> Lookup) {
        if let Some(log) = &self.log {
            log.note(lookup());
        }
    }

    /// The op of this name. `note_read` logs how much of it the caller will read.
    fn look_up(&self, name: &str, note_read: impl FnOnce(&Log, usize)) -> Option<&Declaration> {
        let Some(&position) = self.ops.positions.get(name) else {
            self.note(|| Lookup::Header(name.into()));
            return None;
        };
        if let Some(log) = &self.log {
            note_read(log, position);
        }
        Some(self.ops.entries[position].declaration())
    }

    /// Every declaration, by name. A query that asks for this runs again after an edit to any op.
    pub fn iter(&self) -> impl Iterator<Item = &Declaration> {
        self.note(|| Lookup::All);
        self.ops.entries.iter().map(|entry| entry.declaration())
    }

    /// The ops that are written in Rust, by name.
    pub fn primitives(&self) -> impl Iterator<Item = &Declaration> {
        let primitives = self.ops.entries.iter().filter(|entry| entry.is_primitive());
        primitives.map(|entry| entry.declaration())
    }

    /// The op of this name, if there is one.
    pub fn find(&self, name: &str) -> Option<&Declaration> {
        self.look_up(name, Log::note_declaration)
    }

    /// The op of this name, or a refusal that suggests another.
    pub fn get(&self, name: &str) -> Checked<&Declaration> {
        self.find(name).ok_or_else(|| self.unknown_op(name))
    }

    /// As [`Library::get`], for a caller that only needs to know how the op is called. So an edit
    /// to the op's body doesn't concern it.
    pub fn header(&self, name: &str) -> Checked<&OpHeader> {
        let op = self.look_up(name, Log::note_header).ok_or_else(|| self.unknown_op(name))?;
        Ok(op.header())
    }

    /// The op's name that `name` may be a misspelling of.
    pub fn nearest(&self, name: &str) -> Option<String> {
        self.note(|| Lookup::Nearest(name.into()));
        nearest(name, self.ops.entries.iter().map(|entry| entry.name()))
    }

    fn unknown_op(&self, name: &str) -> Diagnostic {
        let error = Diagnostic::error("unknown-op", format!("there is no op called `{name}`"))
            .because(Cause::UnknownOp);
        // A function's name is no typo. The test of a rule may also call one wrongly in each of its
        // many instances, and looking for the nearest op every time would take minutes.
        if let Some(help) = help_for_function(name) {
            return error.help(help);
        }
        match self.nearest(name) {
            Some(op) => error.help(Help::respell(name, &op)),
            None => error.help(
                "`tuck list ops` shows the ops; declare your own in a file that the pipeline \
                 lists under `ops:`",
            ),
        }
    }

    /// The YAML op that this ONNX op imports as. ONNX's own domain is the empty string.
    pub fn for_onnx(&self, domain: &str, name: &str) -> Option<&OpDeclaration> {
        self.note(|| Lookup::Onnx { domain: domain.into(), name: name.into() });
        let entry = self.ops.entries.iter().find(|entry| entry.imports_onnx(domain, name))?;
        // This logs that the caller has the whole declaration.
        self.find(entry.name())?.yaml()
    }

    /// The YAML op that the TensorFlow Lite operator of this name imports as.
    pub fn for_tflite(&self, name: &str) -> Option<&OpDeclaration> {
        self.note(|| Lookup::Tflite(name.into()));
        let entry = self.ops.entries.iter().find(|entry| entry.imports_tflite(name))?;
        self.find(entry.name())?.yaml()
    }

    /// Whether the op has side effects, so that it may not be merged, dropped or reordered.
    pub fn has_effects(&self, op: &Op) -> bool {
        match op.kind() {
            OpKind::Named { name, .. } => {
                self.look_up(name, Log::note_header).is_some_and(Declaration::has_effects)
            }
            OpKind::Call(call) => call.function.has_effects,
            _ => false,
        }
    }
}

fn by_name(entries: impl Iterator<Item = Arc<Entry>>) -> BTreeMap<Name, Arc<Entry>> {
    entries.map(|entry| (entry.name().clone(), entry)).collect()
}
