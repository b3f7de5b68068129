//! The ops that a pipeline knows.

mod check;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use log::Lookup;
use rustc_hash::FxHashMap;
use tuck_config::{OpDeclaration, OpDefinition, OpHeader};
use tuck_ir::{Cause, Diagnostic, Help, Name, Op, OpKind, nearest};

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
    declarations: Vec<Declaration>,
    positions: FxHashMap<Name, usize>,
}

/// Comparing logs no lookup. It is for caches, whose results don't depend on whether they hit.
impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        self.replicas == other.replicas && self.ops.declarations == other.ops.declarations
    }
}

impl Eq for Library {}

impl Library {
    /// The primitives and these ops. It refuses a name declared twice, an unknown name, and a cycle
    /// of bodies.
    pub fn new(declarations: impl IntoIterator<Item = OpDeclaration>) -> Checked<Self> {
        let mut by_name = BTreeMap::new();
        for primitive in PRIMITIVES.iter() {
            by_name.insert(primitive.header.name.clone(), Declaration::Primitive(primitive));
        }
        for declaration in declarations {
            check::check_is_new(&by_name, &declaration)?;
            let name = declaration.header.name.clone();
            by_name.insert(name, Declaration::Yaml(Arc::new(declaration)));
        }

        let positions = by_name.keys().cloned().zip(0..).collect();
        let ops = Ops { declarations: by_name.into_values().collect(), positions };
        let library = Self { ops: Arc::new(ops), replicas: 1, log: None };
        check::check_declarations(&library)?;
        Ok(library)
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
        let log = Log::new(self.ops.declarations.len());
        Self { log: Some(Arc::new(log)), ..self.clone() }
    }

    /// What the log holds so far, if there is one.
    pub fn lookups(&self) -> BTreeSet<Lookup> {
        self.log.as_ref().map(|log| log.lookups(&self.ops.declarations)).unwrap_or_default()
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
        Some(&self.ops.declarations[position])
    }

    /// Every declaration, by name. A query that asks for this runs again after an edit to any op.
    pub fn iter(&self) -> impl Iterator<Item = &Declaration> {
        self.note(|| Lookup::All);
        self.ops.declarations.iter()
    }

    /// The ops that are written in Rust, by name.
    pub fn primitives(&self) -> impl Iterator<Item = &Declaration> {
        self.ops.declarations.iter().filter(|op| op.yaml().is_none())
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
        nearest(name, self.ops.declarations.iter().map(|op| &op.header().name))
    }

    fn unknown_op(&self, name: &str) -> Diagnostic {
        let error = Diagnostic::error("unknown-op", format!("there is no op called `{name}`"))
            .because(Cause::UnknownOp);
        if let Some(op) = self.nearest(name) {
            return error.help(Help::respell(name, &op));
        }
        match help_for_function(name) {
            Some(help) => error.help(help),
            None => error.help(
                "`tuck list ops` shows the ops; declare your own in a file that the pipeline \
                 lists under `ops:`",
            ),
        }
    }

    /// The YAML op that this ONNX op imports as. ONNX's own domain is the empty string.
    pub fn for_onnx(&self, domain: &str, name: &str) -> Option<&OpDeclaration> {
        self.note(|| Lookup::Onnx { domain: domain.into(), name: name.into() });
        let op = importer_of(&self.ops.declarations, domain, name)?;
        // This logs that the caller has the whole declaration.
        self.find(&op.header.name)?.yaml()
    }

    /// The YAML op that the TensorFlow Lite operator of this name imports as.
    pub fn for_tflite(&self, name: &str) -> Option<&OpDeclaration> {
        self.note(|| Lookup::Tflite(name.into()));
        let op = tflite_importer_of(&self.ops.declarations, name)?;
        self.find(&op.header.name)?.yaml()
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

/// The one of `ops` whose `onnx:` key has this domain and name.
fn importer_of<'a>(
    ops: impl IntoIterator<Item = &'a Declaration>,
    domain: &str,
    name: &str,
) -> Option<&'a OpDeclaration> {
    let imports = |op: &&OpDeclaration| {
        op.onnx.as_ref().is_some_and(|onnx| onnx.name == name && onnx.domain == domain)
    };
    ops.into_iter().filter_map(Declaration::yaml).find(imports)
}

/// The one of `ops` whose `tflite:` key has this name.
fn tflite_importer_of<'a>(
    ops: impl IntoIterator<Item = &'a Declaration>,
    name: &str,
) -> Option<&'a OpDeclaration> {
    let imports = |op: &&OpDeclaration| op.tflite.as_ref().is_some_and(|key| key.name == name);
    ops.into_iter().filter_map(Declaration::yaml).find(imports)
}
