//! Typed pipelines and passes back to YAML that names no other file, and that reads back to the
//! same.

use serde_json::{Map, Value, json};
use tuck_ir::{Diagnostic, Name};

use super::{Fix, GivenValue, Pipeline};
use crate::{Code, Document, Engine, EngineName, Files, Pass, Priority, Rule};

impl Pipeline {
    /// The pipeline with its target, ops, passes and rules written in place, and every option
    /// given.
    pub fn expanded(&self, files: &dyn Files) -> Result<Value, Diagnostic> {
        let ops = self.ops.iter().map(|op| Ok(Document::at(files, &op.site)?.to_json()));
        Ok(without_blanks(json!({
            "doc": self.doc,
            "target": self.target,
            "keep": self.keep,
            "fix": Map::from_iter(self.fixed.iter().map(fixed_input)),
            "return": Vec::from_iter(self.returned.iter().map(|returned| &*returned.name)),
            "rounding": self.rounding,
            "quantized_io": self.quantized_io.then_some(true),
            "ops": ops.collect::<Result<Vec<_>, Diagnostic>>()?,
        }))
        .into_iter()
        .chain([("passes".into(), entries(self.passes.iter().map(|(pass, _)| pass)))])
        .collect())
    }
}

impl Pass {
    /// The pass as a file would hold it, with its rules written in place and every option given.
    pub fn expanded(&self) -> Value {
        let (engine, options, nested) = match &self.engine {
            Engine::Loss(loss) => (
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
            Engine::Optimiser(optimiser) => (
                EngineName::Optimiser,
                json!({}),
                json!({
                    "hyperparameters": by_name(&optimiser.hyperparameters.values),
                    "requires": optimiser.hyperparameters.requires.as_ref().map(|code| &code.text),
                    "state": by_name(&optimiser.state),
                    "update": optimiser.update.text,
                }),
            ),
            Engine::Rewrite { options, rules } => (
                EngineName::Rewrite,
                json!(options),
                json!({ "rules": Vec::from_iter(rules.iter().map(rule)) }),
            ),
            Engine::Fit { options, measure } => {
                (EngineName::Fit, json!(options), json!({ "measure": entries(measure) }))
            }
            Engine::Inplace { options, rules, priorities, values } => (
                EngineName::Inplace,
                json!(options),
                json!({
                    "priorities": by_key(priorities),
                    "values": by_key(values),
                    "rules": Vec::from_iter(rules.iter().map(rule)),
                }),
            ),
            Engine::Schedule { options, priorities } => {
                (EngineName::Schedule, json!(options), json!({ "priorities": by_key(priorities) }))
            }
            Engine::Outline { options, replan } => {
                (EngineName::Outline, json!(options), json!({ "replan": entries(replan) }))
            }
            Engine::Custom { name, options } => {
                let options: Map<String, Value> = serde_json::from_str(options).unwrap_or_default();
                return [("engine".into(), json!(name))].into_iter().chain(options).collect();
            }
            Engine::Repeat { passes, limit } => {
                return json!({ "limit": limit, "passes": entries(passes) });
            }
            plain => {
                let (name, options) = plain.print_plain();
                (name, options, json!({}))
            }
        };
        let options = options.as_object().cloned().unwrap_or_default();
        [("engine".into(), json!(engine))]
            .into_iter()
            .chain(options)
            .chain(without_blanks(nested))
            .collect()
    }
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

fn entries<'a>(passes: impl IntoIterator<Item = &'a Pass>) -> Value {
    passes.into_iter().map(|pass| json!({ &*pass.name: pass.expanded() })).collect()
}

fn by_name<T>(codes: &[(Name, Code<T>)]) -> Value {
    codes.iter().map(|(name, code)| (&**name, code.text.as_str())).collect()
}

fn by_key(priorities: &[Priority]) -> Value {
    priorities.iter().map(|given| (&*given.key, given.priority)).collect()
}

fn rule(rule: &Rule) -> Map<String, Value> {
    let texts = |codes: &[Code]| match codes {
        [only] => json!(only.text),
        _ => codes.iter().map(|code| code.text.as_str()).collect(),
    };
    without_blanks(json!({
        "name": rule.name,
        "doc": rule.doc,
        "match": texts(&rule.patterns),
        "when": texts(&rule.conditions),
        "to": rule.replacement.text,
        "rounding": rule.rounding.then_some(true),
        "always": rule.always.then_some(true),
    }))
}

/// The entries of a mapping that say something.
fn without_blanks(mapping: Value) -> Map<String, Value> {
    let blanks = [json!(null), json!(""), json!([]), json!({})];
    mapping
        .as_object()
        .cloned()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !blanks.contains(value))
        .collect()
}
