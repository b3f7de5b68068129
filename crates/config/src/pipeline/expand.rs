//! Printing pipelines and passes as YAML that names no other file. It reads back as the same value.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tuck_ir::{Diagnostic, DimSize, Name};

use super::interface::{Fix, GivenValue};
use super::resolved::Pipeline;
use crate::code::Code;
use crate::files::Files;
use crate::pass::{Engine, EngineName, Pass, Priority};
use crate::rule::Rule;
use crate::training::NamedCode;
use crate::yaml::Document;

impl Pipeline {
    /// The pipeline with its target, ops, passes and rules written in place, and every option
    /// given.
    pub fn expanded(&self, files: &dyn Files) -> Result<Value, Diagnostic> {
        let mut ops = Vec::new();
        for op in &self.ops {
            let mut written = Document::at(files, &op.site)?.to_json();
            // The path was relative to the op's own file.
            if let Some(c) = op.kernel.as_ref().and_then(|kernel| kernel.c.as_ref()) {
                written["kernel"]["c"]["file"] = json!(&*c.file);
            }
            ops.push(written);
        }
        let mut keys = without_blanks(json!({
            "doc": self.doc,
            "target": self.target,
            "keep": self.keep,
            "dim": Map::from_iter(self.dims.iter().map(sized_dim)),
            "fix": Map::from_iter(self.fixed.iter().map(fixed_input)),
            "return": Vec::from_iter(self.returned.iter().map(|returned| &*returned.name)),
            "state": Map::from_iter(self.ties.iter().map(|it| (it.input.to_string(), json!(&*it.output)))),
            "rounding": self.rounding,
            "quantized_io": self.quantized_io.then_some(true),
            "ops": ops,
        }));
        // A pipeline needs this key even if the list is empty.
        keys.insert("passes".into(), pass_list(self.passes.iter().map(|listed| &listed.pass)));
        Ok(keys.into())
    }
}

impl Pass {
    /// The pass as a file would hold it, with its rules written in place and every option given.
    pub fn expanded(&self) -> Value {
        match &self.engine {
            Engine::Loss(loss) => pass_file(
                EngineName::Loss,
                json!({ "keep_outputs": loss.keep_outputs }),
                json!({
                    "hyperparameters": by_name(&loss.hyperparameters.values),
                    "requires": loss.hyperparameters.requires.as_ref().map(|code| &code.text),
                    "input": loss.input.as_ref().map(|input| &input.name),
                    "input_dtype": loss.input.as_ref().map(|input| &input.dtype.text),
                    "input_shape": loss.input.as_ref().map(|input| &input.shape.text),
                    "value": loss.value.text,
                }),
            ),
            Engine::Optimiser(optimiser) => pass_file(
                EngineName::Optimiser,
                json!({}),
                json!({
                    "hyperparameters": by_name(&optimiser.hyperparameters.values),
                    "requires": optimiser.hyperparameters.requires.as_ref().map(|code| &code.text),
                    "state": by_name(&optimiser.state),
                    "update": optimiser.update.text,
                }),
            ),
            Engine::Rewrite { options, rules } => {
                pass_file(EngineName::Rewrite, json!(options), json!({ "rules": rule_list(rules) }))
            }
            Engine::Fit { options, measure } => {
                pass_file(EngineName::Fit, json!(options), json!({ "measure": pass_list(measure) }))
            }
            Engine::Inplace { options, rules, priorities, values } => pass_file(
                EngineName::Inplace,
                json!(options),
                json!({
                    "priorities": by_key(priorities),
                    "values": by_key(values),
                    "rules": rule_list(rules),
                }),
            ),
            Engine::Schedule { options, priorities } => {
                let nested = json!({ "priorities": by_key(priorities) });
                pass_file(EngineName::Schedule, json!(options), nested)
            }
            Engine::Outline { options, replan } => {
                let nested = json!({ "replan": pass_list(replan) });
                pass_file(EngineName::Outline, json!(options), nested)
            }
            Engine::Custom { name, options } => {
                let options: Map<String, Value> = serde_json::from_str(options).unwrap_or_default();
                [("engine".into(), json!(name))].into_iter().chain(options).collect()
            }
            Engine::Repeat { passes, limit } => {
                json!({ "limit": limit, "passes": pass_list(passes) })
            }
            plain => {
                let (name, options) = plain.print_plain();
                pass_file(name, options, json!({}))
            }
        }
    }
}

/// The mapping of a pass's file. `nested` has the options that serde skips, of which the empty ones
/// are left out.
fn pass_file(engine: EngineName, options: Value, nested: Value) -> Value {
    let mut keys = Map::new();
    keys.insert("engine".into(), json!(engine));
    if let Value::Object(options) = options {
        keys.extend(options);
    }
    keys.extend(without_blanks(nested));
    keys.into()
}

fn sized_dim((name, size): (&Name, &DimSize)) -> (String, Value) {
    let value = match size {
        DimSize::Fixed(number) => json!(number),
        other => json!(other.to_string()),
    };
    (name.to_string(), value)
}

fn fixed_input((name, fix): (&Name, &Fix)) -> (String, Value) {
    let value = match &fix.value {
        // JSON has no infinity or NaN, so those stay text, which reads back the same.
        GivenValue::Number(number) => {
            serde_json::from_str(&number.to_string()).unwrap_or_else(|_| json!(number.to_string()))
        }
        GivenValue::File(path) => json!(&**path),
        GivenValue::Tensor(tensor) => json!(tensor.to_string()),
    };
    (name.to_string(), value)
}

fn pass_list<'a>(passes: impl IntoIterator<Item = &'a Pass>) -> Value {
    passes.into_iter().map(|pass| json!({ &*pass.name: pass.expanded() })).collect()
}

fn by_name<T>(codes: &[NamedCode<T>]) -> Value {
    codes.iter().map(|NamedCode { name, code }| (&**name, code.text.as_str())).collect()
}

fn by_key(priorities: &[Priority]) -> Value {
    priorities.iter().map(|given| (&*given.key, given.priority)).collect()
}

fn rule_list(rules: &[Arc<Rule>]) -> Value {
    rules.iter().map(|rule| rule_file(rule)).collect()
}

fn rule_file(rule: &Rule) -> Map<String, Value> {
    let texts = |codes: Vec<&Code>| match codes[..] {
        [only] => json!(only.text),
        _ => codes.iter().map(|code| code.text.as_str()).collect(),
    };
    let patterns = if rule.root_names.is_empty() {
        texts(rule.roots().collect())
    } else {
        let roots = rule.root_names.iter().zip(rule.roots());
        roots.map(|(name, root)| (&**name, root.text.as_str())).collect()
    };
    without_blanks(json!({
        "name": rule.name,
        "doc": rule.doc,
        "match": patterns,
        "when": texts(rule.conditions.iter().collect()),
        "to": rule.replacement.text,
        "rounding": rule.rounding.then_some(true),
        "steps": (rule.steps > 0).then_some(rule.steps),
        "assuming": texts(rule.assumptions.iter().collect()),
        "always": (rule.always && !rule.fallback).then_some(true),
        "fallback": rule.fallback.then_some(true),
        "place": rule.place.as_ref().map(ToString::to_string),
        "recompute": (!rule.recompute).then_some(false),
    }))
}

/// The entries of a mapping whose values are not null or empty.
fn without_blanks(mapping: Value) -> Map<String, Value> {
    let blanks = [json!(null), json!(""), json!([]), json!({})];
    let Value::Object(mut keys) = mapping else { return Map::new() };
    keys.retain(|_, value| !blanks.contains(value));
    keys
}
