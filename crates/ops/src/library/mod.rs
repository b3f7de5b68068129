//! The ops that a pipeline knows.

mod check;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tuck_config::{OpDeclaration, OpDefinition, OpHeader};
use tuck_ir::{Cause, Diagnostic, Help, Name, Op, OpKind, nearest};

use crate::Checked;
use crate::header::usage;
use crate::language::is_tensor_function;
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

/// The primitives, and the ops declared over them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    ops: BTreeMap<Name, Declaration>,
    /// The ops that have side effects. Passes ask that of every node, so it is kept at hand.
    effectful: FxHashSet<Name>,
    replicas: usize,
}

impl Library {
    /// The primitives and these ops. It refuses a name declared twice, an unknown name, and a cycle
    /// of bodies.
    pub fn new(declarations: impl IntoIterator<Item = OpDeclaration>) -> Checked<Self> {
        let mut library =
            Self { ops: BTreeMap::new(), effectful: FxHashSet::default(), replicas: 1 };
        for primitive in PRIMITIVES.iter() {
            library.insert(Declaration::Primitive(primitive));
        }
        for declaration in declarations {
            library.check_is_new(&declaration)?;
            library.insert(Declaration::Yaml(Arc::new(declaration)));
        }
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

    fn insert(&mut self, declaration: Declaration) {
        let name = declaration.header().name.clone();
        if declaration.has_effects() {
            self.effectful.insert(name.clone());
        }
        self.ops.insert(name, declaration);
    }

    /// Refuses an op whose name, or whose ONNX op, is taken.
    fn check_is_new(&self, declaration: &OpDeclaration) -> Checked<()> {
        let name = &declaration.header.name;
        let taken_by = |what: &str| {
            Diagnostic::error("duplicate-op", format!("there is already {what} called `{name}`"))
                .because(Cause::DuplicateOp)
                .at(declaration.site.field("op"), "declared here")
                .help("give this op another name")
        };
        if let Some(earlier) = self.ops.get(name) {
            return Err(match earlier.yaml() {
                Some(first) => taken_by("an op").at(first.site.field("op"), "and first here"),
                None => taken_by("an op"),
            });
        }
        // Other functions take no tensor, so their arguments tell them from an op of their name.
        if is_tensor_function(name) {
            return Err(taken_by("a function"));
        }
        if let Some(onnx) = &declaration.onnx
            && let Some(other) = self.for_onnx(&onnx.domain, &onnx.name)
        {
            let message = format!("`{}` already imports as `{}`", onnx.name, other.header.name);
            return Err(Diagnostic::error("duplicate-op", message)
                .because(Cause::DuplicateOp)
                .at(declaration.site.field("onnx"), "claimed again here")
                .help("remove `onnx:`, and turn that op into this one with a rule"));
        }
        Ok(())
    }

    /// Every declaration, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Declaration> {
        self.ops.values()
    }

    /// The op of this name, if there is one.
    pub fn find(&self, name: &str) -> Option<&Declaration> {
        self.ops.get(name)
    }

    /// The op of this name, or a refusal that suggests another.
    pub fn get(&self, name: &str) -> Checked<&Declaration> {
        self.find(name).ok_or_else(|| self.unknown_op(name))
    }

    fn unknown_op(&self, name: &str) -> Diagnostic {
        let error = Diagnostic::error("unknown-op", format!("there is no op called `{name}`"))
            .because(Cause::UnknownOp);
        match nearest(name, self.ops.keys()) {
            Some(op) => error.help(Help::respell(name, &op)),
            None => error.help(
                "`tuck list ops` shows the ops; declare your own in a file that the pipeline \
                 lists under `ops:`",
            ),
        }
    }

    /// The YAML op that this ONNX op imports as. ONNX's own domain is the empty string.
    pub fn for_onnx(&self, domain: &str, name: &str) -> Option<&OpDeclaration> {
        let imports = |op: &&OpDeclaration| {
            op.onnx.as_ref().is_some_and(|onnx| onnx.name == name && onnx.domain == domain)
        };
        self.iter().filter_map(Declaration::yaml).find(imports)
    }

    /// Whether the op has side effects, so that it may not be merged, dropped or reordered.
    pub fn has_effects(&self, op: &Op) -> bool {
        match op.kind() {
            OpKind::Named { name, .. } => self.effectful.contains(name),
            OpKind::Call(call) => call.function.has_effects,
            _ => false,
        }
    }
}
