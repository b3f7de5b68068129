//! The ops that a pipeline knows.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::{OpDeclaration, OpDefinition, OpGradient, OpHeader, OpLayouts, StagingRule};
use tuck_ir::{Diagnostic, Help, Limit, Name, Op, OpKind, Site, listed};

use crate::Checked;
use crate::language::{Resolver, is_function};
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
        crate::attributes::usage(self.header())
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
    effectful: FxHashSet<Name>,
    replicas: usize,
}

impl Library {
    /// The primitives and these ops. It refuses a name declared twice, an unknown name, and a cycle
    /// of bodies.
    pub fn new(declarations: impl IntoIterator<Item = OpDeclaration>) -> Checked<Self> {
        let primitives = PRIMITIVES
            .iter()
            .map(|primitive| (primitive.header.name.clone(), Declaration::Primitive(primitive)));
        let mut library =
            Self { ops: primitives.collect(), effectful: FxHashSet::default(), replicas: 1 };
        for declaration in declarations {
            library.declare(declaration)?;
        }
        library.effectful = library
            .iter()
            .filter(|op| op.has_effects())
            .map(|op| op.header().name.clone())
            .collect();
        let mut calls = FxHashMap::default();
        for declaration in library.iter().filter_map(Declaration::yaml) {
            calls.insert(declaration.header.name.clone(), library.resolve(declaration)?);
        }
        let mut depths = FxHashMap::default();
        for name in library.ops.keys() {
            nesting(name, &calls, &mut Vec::new(), &mut depths)?;
        }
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

    fn declare(&mut self, declaration: OpDeclaration) -> Checked<()> {
        let name = declaration.header.name.clone();
        let twice = |what: &str| {
            Diagnostic::error("duplicate-op", format!("there is already {what} called `{name}`"))
                .at(declaration.site.field("op"), "declared here")
                .help("give this op another name")
        };
        if let Some(earlier) = self.ops.get(&name) {
            let first = earlier.yaml().map(|first| first.site.field("op"));
            return Err(first
                .into_iter()
                .fold(twice("an op"), |error, site| error.at(site, "and first here")));
        }
        if is_function(&name) == Some(true) {
            return Err(twice("a function"));
        }
        if let Some(onnx) = &declaration.onnx
            && let Some(other) = self.for_onnx(&onnx.domain, &onnx.name)
        {
            return Err(Diagnostic::error(
                "duplicate-op",
                format!("`{}` already imports as `{}`", onnx.name, other.header.name),
            )
            .at(declaration.site.field("onnx"), "claimed again here")
            .help("remove `onnx:`, and turn that op into this one with a rule"));
        }
        self.ops.insert(name, Declaration::Yaml(Arc::new(declaration)));
        Ok(())
    }

    /// Checks every name in a declaration, and gives the ops that it calls.
    fn resolve(&self, declaration: &OpDeclaration) -> Checked<Vec<(Name, Site)>> {
        let header = &declaration.header;
        let mut resolver =
            Resolver::new(self, header.inputs.iter().map(|input| input.name.clone()));
        for slot in &header.attributes {
            slot.default.iter().try_for_each(|default| resolver.code(default))?;
            resolver.bind(&slot.name);
        }
        declaration
            .require
            .iter()
            .map(|requirement| &requirement.that)
            .chain(&declaration.outputs)
            .chain(declaration.variants.iter().flatten().flat_map(|variant| &variant.when))
            .chain(declaration.layouts.iter().flat_map(OpLayouts::codes))
            .try_for_each(|code| resolver.code(code))?;
        match &declaration.definition {
            OpDefinition::Body(body) => resolver.block(&body.tree, &body.site)?,
            OpDefinition::Opaque(opaque) => opaque
                .results
                .iter()
                .flatten()
                .chain(&opaque.flops)
                .try_for_each(|code| resolver.code(code))?,
        }
        if let Some(unless) = declaration
            .layouts
            .as_ref()
            .and_then(|layouts| layouts.staging.as_ref()?.unless.as_ref())
        {
            resolver.bind(&StagingRule::RUN.into());
            resolver.code(unless)?;
        }
        self.resolve_gradient(declaration)?;
        Ok(resolver.into_calls())
    }

    /// A gradient is no part of the op's definition, and so may call the op itself.
    fn resolve_gradient(
        &self,
        OpDeclaration { header, gradient, .. }: &OpDeclaration,
    ) -> Checked<()> {
        let inputs = header.inputs.iter().map(|input| input.name.clone());
        let own = inputs.chain(header.attributes.iter().map(|slot| slot.name.clone()));
        let mut resolver = Resolver::new(self, own.chain(OpGradient::NAMES.map(Name::from)));
        gradient.inputs.iter().try_for_each(|(_, code)| resolver.block(&code.tree, &code.site))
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
        self.find(name).ok_or_else(|| {
            let help = match tuck_ir::nearest(name, self.ops.keys()) {
                Some(op) => Help::respell(name, &op),
                None => {
                    "`tuck list ops` shows the ops; declare your own in a file that the pipeline lists under `ops:`"
                        .into()
                }
            };
            Diagnostic::error("unknown-op", format!("there is no op called `{name}`")).help(help)
        })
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

/// How deep the definition of `name` is nested. `path` holds the calls that led to it.
fn nesting<'a>(
    name: &'a Name,
    calls: &'a FxHashMap<Name, Vec<(Name, Site)>>,
    path: &mut Vec<(&'a Name, &'a Site)>,
    depths: &mut FxHashMap<&'a Name, usize>,
) -> Checked<usize> {
    let refuse = |error: Diagnostic, calls: &[(&Name, &Site)]| {
        let label = |error: Diagnostic, (caller, site): &(&Name, &Site)| {
            error.at((*site).clone(), format!("in the body of `{caller}`"))
        };
        Err(calls.iter().fold(error, label))
    };
    if let Some(start) = path.iter().position(|call| call.0 == name) {
        let cycle =
            listed(path[start..].iter().map(|call| call.0).chain([name])).replace(", ", " → ");
        let error = Diagnostic::error(
            "op-cycle",
            format!("`{name}` is defined in terms of itself: {cycle}"),
        );
        return refuse(error.help("write one of these bodies with other ops"), &path[start..]);
    }
    if let Err(error) =
        Limit::DEFINITION_DEPTH.check(path.len() + depths.get(name).unwrap_or(&0), "this nesting")
    {
        return refuse(error, &path[..1]);
    }
    if let Some(&depth) = depths.get(name) {
        return Ok(depth);
    }
    let mut depth = 0;
    for (callee, site) in calls.get(name).into_iter().flatten() {
        path.push((name, site));
        depth = depth.max(1 + nesting(callee, calls, path, depths)?);
        path.pop();
    }
    depths.insert(name, depth);
    Ok(depth)
}
