//! Checking the declarations of a library against each other: each has a name of its own, every
//! name that they use is known, and no op is defined in terms of itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_config::{
    InputGradient, KernelDeclaration, OpDeclaration, OpDefinition, OpGradient, OpLayouts,
    StagingRule,
};
use tuck_ir::{Cause, Diagnostic, Limit, Name, Site};

use super::entry::Entry;
use super::{Declaration, Library};
use crate::Checked;
use crate::language::{Resolver, is_tensor_function};

/// Refuses an op whose name, or whose imported operator, is taken by one of the `earlier` ones.
pub(super) fn check_is_new(
    earlier: &BTreeMap<Name, Arc<Entry>>,
    declaration: &OpDeclaration,
) -> Checked<()> {
    let name = &declaration.header.name;
    let taken_by = |what: &str| {
        Diagnostic::error("duplicate-op", format!("there is already {what} called `{name}`"))
            .because(Cause::DuplicateOp)
            .at(declaration.site.field("op"), "declared here")
            .help("give this op another name")
    };
    if let Some(namesake) = earlier.get(name) {
        return Err(match namesake.declaration().yaml() {
            Some(first) => taken_by("an op").at(first.site.field("op"), "and first here"),
            None => taken_by("an op"),
        });
    }
    // Other functions take no tensor, so their arguments tell them from an op of their name.
    if is_tensor_function(name) {
        return Err(taken_by("a function"));
    }
    let claimed = |key: &str, operator: &str, other: &Entry| {
        let message = format!("`{operator}` already imports as `{}`", other.name());
        Diagnostic::error("duplicate-op", message)
            .because(Cause::DuplicateOp)
            .at(declaration.site.field(key), "claimed again here")
            .help(format!("remove `{key}:`, and turn that op into this one with a rule"))
    };
    if let Some(onnx) = &declaration.onnx
        && let Some(other) = earlier.values().find(|it| it.imports_onnx(&onnx.domain, &onnx.name))
    {
        return Err(claimed("onnx", &onnx.name, other));
    }
    if let Some(tflite) = &declaration.tflite
        && let Some(other) = earlier.values().find(|it| it.imports_tflite(&tflite.name))
    {
        return Err(claimed("tflite", &tflite.name, other));
    }
    Ok(())
}

/// Refuses an unknown name in any declaration, a cycle of bodies, and bodies nested too deep.
pub(super) fn check_declarations(library: &Library) -> Checked<()> {
    let mut calls = FxHashMap::default();
    for declaration in library.iter().filter_map(Declaration::yaml) {
        calls.insert(&declaration.header.name, resolve(library, declaration)?);
        resolve_gradient(library, declaration)?;
    }
    let mut nesting = Nesting { calls: &calls, path: Vec::new(), depths: FxHashMap::default() };
    for declaration in library.iter() {
        nesting.depth_of(&declaration.header().name)?;
    }
    Ok(())
}

/// The ops that the definition of one of the library's ops calls.
pub(super) fn callees(library: &Library, declaration: &OpDeclaration) -> Vec<Name> {
    let calls = resolve(library, declaration).unwrap_or_default();
    calls.into_iter().map(|call| call.callee).collect()
}

/// Checks every name in an op's definition, and gives the calls that it makes.
fn resolve<'a>(library: &Library, declaration: &'a OpDeclaration) -> Checked<Vec<OpUse<'a>>> {
    let header = &declaration.header;
    let mut resolver = Resolver::new(library, header.inputs.iter().map(|input| input.name.clone()));
    // A default may read the attributes before it, but no others.
    for slot in &header.attributes {
        if let Some(default) = &slot.default {
            resolver.code(default)?;
        }
        resolver.bind(&slot.name);
    }

    let requirements = declaration.require.iter().map(|requirement| &requirement.that);
    let conditions = declaration.variants.iter().flatten().flat_map(|variant| &variant.when);
    let layouts = declaration.layouts.iter().flat_map(OpLayouts::codes);
    for code in requirements.chain(&declaration.outputs).chain(conditions).chain(layouts) {
        resolver.code(code)?;
    }

    match &declaration.definition {
        OpDefinition::Body(body) => resolver.block(&body.tree, &body.site)?,
        OpDefinition::Opaque(opaque) => {
            let types = opaque.results.iter().flat_map(|result| [&result.dtype, &result.shape]);
            for code in types.chain(&opaque.flops) {
                resolver.code(code)?;
            }
        }
    }

    if let Some(kernel) = &declaration.kernel {
        resolver.bind(&KernelDeclaration::RESULT.into());
        for code in kernel.codes() {
            resolver.code(code)?;
        }
        resolver.bind(&KernelDeclaration::SCRATCH.into());
        if kernel.has_both_orders() {
            resolver.bind(&KernelDeclaration::IS_BACKWARD.into());
        }
        for code in kernel.c.iter().flat_map(|c| c.arguments.iter().chain(&c.variables)) {
            resolver.code(code)?;
        }
    }

    // This comes last, since only this expression may read the length of a run.
    if let Some(layouts) = &declaration.layouts
        && let Some(staging) = &layouts.staging
        && let Some(unless) = &staging.unless
    {
        resolver.bind(&StagingRule::RUN.into());
        resolver.code(unless)?;
    }

    let calls = resolver.into_calls().into_iter();
    Ok(calls.map(|(callee, site)| OpUse { caller: &header.name, callee, site }).collect())
}

/// A gradient is no part of the op's definition, and so may call the op itself.
fn resolve_gradient(library: &Library, declaration: &OpDeclaration) -> Checked<()> {
    let header = &declaration.header;
    let inputs = header.inputs.iter().map(|input| input.name.clone());
    let attributes = header.attributes.iter().map(|slot| slot.name.clone());
    let known = inputs.chain(attributes).chain(OpGradient::NAMES.map(Name::from));
    let mut resolver = Resolver::new(library, known);
    for InputGradient { code, .. } in &declaration.gradient.inputs {
        resolver.block(&code.tree, &code.site)?;
    }
    Ok(())
}

/// A call of one op in the definition of another.
struct OpUse<'a> {
    caller: &'a Name,
    callee: Name,
    site: Site,
}

/// A depth-first walk of the calls between definitions.
struct Nesting<'a> {
    calls: &'a FxHashMap<&'a Name, Vec<OpUse<'a>>>,
    /// The calls that led to the op in hand.
    path: Vec<&'a OpUse<'a>>,
    /// The depths of the ops that are done.
    depths: FxHashMap<&'a Name, usize>,
}

impl<'a> Nesting<'a> {
    /// How many levels of ops lie below this one. The limit on that bounds the recursion.
    fn depth_of(&mut self, name: &'a Name) -> Checked<usize> {
        if let Some(start) = self.path.iter().position(|call| call.caller == name) {
            return Err(cycle(name, &self.path[start..]));
        }
        let known = self.depths.get(name).copied();
        Limit::DEFINITION_DEPTH
            .check(self.path.len() + known.unwrap_or(0), "this nesting")
            .map_err(|error| at_calls(error, &self.path[..1]))?;
        if let Some(depth) = known {
            return Ok(depth);
        }

        let mut depth = 0;
        for call in self.calls.get(name).into_iter().flatten() {
            self.path.push(call);
            depth = depth.max(1 + self.depth_of(&call.callee)?);
            self.path.pop();
        }
        self.depths.insert(name, depth);
        Ok(depth)
    }
}

/// The refusal of these `calls`, which lead from the op `name` back to it.
fn cycle(name: &Name, calls: &[&OpUse<'_>]) -> Diagnostic {
    let ops: Vec<&str> = calls.iter().map(|call| &**call.caller).chain([&**name]).collect();
    let message = format!("`{name}` is defined in terms of itself: {}", ops.join(" → "));
    let error = Diagnostic::error("op-cycle", message);
    at_calls(error.help("write one of these bodies with other ops"), calls)
}

fn at_calls(mut error: Diagnostic, calls: &[&OpUse<'_>]) -> Diagnostic {
    for call in calls {
        error = error.at(call.site.clone(), format!("in the body of `{}`", call.caller));
    }
    error
}
