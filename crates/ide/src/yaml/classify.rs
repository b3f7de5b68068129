//! Saying what each scalar of a file is for, by walking its path through the JSON Schema.

use tuck_config::SchemaType::{
    Attribute, Edit, Expression, Onnx, Op, Options, PassEntry, Pipeline, Rule, Target, Tflite,
    Variant,
};
use tuck_config::{Folder, Kind, Word};
use tuck_ir::YamlKey;

use super::links::{MAX_FILES, engine_of_file, pass_name, resolve};
use super::repair::{CURSOR, parse};
use super::scalar::{Purpose, YamlScalar, field, field_path};
use super::schema::NodeSchema;
use crate::context::FileContext;

/// Gives each scalar of a file its purpose and its schema.
pub(super) fn classify(context: FileContext<'_>, kind: Kind, words: &[Word]) -> Vec<YamlScalar> {
    let classifier = Classifier { context, words };
    // A node for the top of the file, and one for each key of the last scalar's path.
    let mut ancestors = vec![classifier.node(NodeSchema::of(kind), &[])];
    let mut last_path: &[YamlKey] = &[];
    let mut scalars = Vec::new();
    for word in words {
        // Neighbours share most of their path, so only the rest is walked again.
        let shared = last_path.iter().zip(&word.path).take_while(|(a, b)| a == b).count();
        ancestors.truncate(1 + shared);
        for depth in shared..word.path.len() {
            let parent = &ancestors[depth].schema;
            let key = &word.path[depth];
            // The schema leaves an edit's `with` open, since its keys depend on the pass.
            let is_options = parent.is(Edit) && *key == YamlKey::Field("with".into());
            let schema = if is_options { parent.options() } else { parent.child(key) };
            ancestors.push(classifier.node(schema, &word.path[..=depth]));
        }
        last_path = &word.path;
        scalars.push(classifier.scalar(word, &ancestors));
    }
    scalars
}

/// One node on the path to a scalar.
struct PathNode {
    schema: NodeSchema,
    /// The engine, if the node is a pass's options.
    engine: Option<String>,
}

struct Classifier<'a> {
    context: FileContext<'a>,
    words: &'a [Word],
}

impl Classifier<'_> {
    fn field(&self, mapping: &[YamlKey], key: &str) -> Option<&str> {
        field(self.words.iter(), mapping, key)
    }

    fn node(&self, mut schema: NodeSchema, path: &[YamlKey]) -> PathNode {
        let engine = if schema.is(Options) { self.engine(path) } else { None };
        // While the engine's name is being typed, every engine's options are still possible.
        if let Some(engine) = &engine
            && !engine.contains(CURSOR)
        {
            schema.narrow(engine);
        }
        PathNode { schema, engine }
    }

    /// The engine whose options lie at a path.
    fn engine(&self, path: &[YamlKey]) -> Option<String> {
        if let Some(engine) = self.field(path, "engine") {
            return Some(engine.into());
        }
        // Otherwise the options are for a pass that is defined elsewhere.
        let (YamlKey::Field(key), parent) = path.split_last()? else { return None };
        if &**key != "with" {
            return engine_of_file(self.context, key);
        }
        let pass = pass_name(self.field(parent, "override")?);
        engine_of_file(self.context, pass).or_else(|| self.engine_of_own_pass(pass))
    }

    /// The engine of the user's pass of this name, in this file or in a pipeline that it leads to.
    ///
    /// It reads the other files as bare scalars, since to classify them would come back here.
    fn engine_of_own_pass(&self, name: &str) -> Option<String> {
        let mut pending = vec![(self.context.path.clone(), self.words.to_vec())];
        let mut seen = Vec::new();
        while seen.len() < MAX_FILES
            && let Some((path, words)) = pending.pop()
        {
            let context = FileContext { path: &path, ..self.context };
            for word in &words {
                match &word.path[..] {
                    [.., YamlKey::Field(pass), YamlKey::Field(key)]
                        if &**pass == name && &**key == "engine" =>
                    {
                        return Some(word.value.clone());
                    }
                    [.., YamlKey::Field(key)] if ["extends", "include"].contains(&&**key) => {
                        let base = resolve(context, Folder::Pipelines, &word.value);
                        let Some(base) = base.filter(|base| !seen.contains(base)) else { continue };
                        seen.push(base.clone());
                        if let Some(Ok(base_words)) = context.db.text(&base).map(parse) {
                            pending.push((base, base_words));
                        }
                    }
                    _ if pass_name(&word.value) == name => {
                        if let Some(engine) = engine_of_file(context, &word.value) {
                            return Some(engine);
                        }
                    }
                    _ => {}
                }
            }
        }
        None
    }

    fn scalar(&self, word: &Word, ancestors: &[PathNode]) -> YamlScalar {
        // A key is described by its mapping.
        let is_key = matches!(word.path.last(), Some(YamlKey::Key(_)));
        let depth = word.path.len() - usize::from(is_key);
        let is_scope = |node: &PathNode| matches!(node.schema.ty, Some(Rule | Op));
        YamlScalar {
            word: word.clone(),
            purpose: self.purpose(word, is_key, ancestors),
            schema: ancestors[depth].schema.clone(),
            scope_depth: ancestors[..=depth].iter().rposition(is_scope),
        }
    }

    fn purpose(&self, word: &Word, is_key: bool, ancestors: &[PathNode]) -> Purpose {
        let path = &word.path[..word.path.len() - usize::from(is_key)];
        let schema = &ancestors[path.len()].schema;

        // Parameters are not filled in within an op's declaration.
        let is_in_op = ancestors.iter().any(|node| node.schema.is(Op));
        if !is_key && word.value.starts_with('$') && !is_in_op {
            return Purpose::Parameter;
        }
        if schema.is(PassEntry) {
            return if is_key && schema.keys().contains(&&*word.value) {
                Purpose::Plain
            } else if is_key && self.field(&field_path(path, &word.value), "engine").is_some() {
                Purpose::NewPass
            } else {
                Purpose::File(Folder::Passes)
            };
        }

        // The rest goes by the last key on the path, and by the mapping that has that key.
        let last_key = path.iter().enumerate().rev().find_map(|(depth, key)| match key {
            YamlKey::Field(key) => Some((depth, &**key)),
            _ => None,
        });
        let (depth, key) = last_key.unwrap_or_default();
        // The keys under `match` are the rule's own names for its roots.
        if let Some(outer) = depth.checked_sub(1)
            && ancestors[outer].schema.is(Rule)
            && path[outer] == YamlKey::Field("match".into())
            && !is_key
        {
            return Purpose::Pattern;
        }
        let mapping = &ancestors[depth];
        match (mapping.schema.ty, key) {
            (Some(Options), "priorities")
                if path.len() == depth + 1 && mapping.engine.as_deref() == Some("inplace") =>
            {
                Purpose::Variant
            }
            (Some(Pipeline), "parameters") if is_key => Purpose::NewParameter,
            (Some(Op), "attributes") if is_key => Purpose::NewAttribute,
            (Some(Rule), "match") if is_key => Purpose::NewRoot,
            _ if is_key => Purpose::Plain,

            (Some(Pipeline), "extends") | (Some(PassEntry), "include") => {
                Purpose::File(Folder::Pipelines)
            }
            (Some(Pipeline), "target") | (Some(Target), "extends") => {
                Purpose::File(Folder::Targets)
            }
            (Some(Pipeline | Target), "ops") => Purpose::File(Folder::Ops),
            (Some(Edit), "before" | "after" | "remove" | "override") => Purpose::EditedPass,
            (Some(Options), "engine") => Purpose::Engine,
            (Some(Options | Target), "rules") => Purpose::File(Folder::Passes),
            (Some(Rule), "name") => Purpose::NewRule,
            (Some(Rule), "match") => Purpose::Pattern,
            (Some(Rule), "to") | (Some(Op), "body") => Purpose::Body,
            (Some(Op), "op") => Purpose::NewOp,
            (Some(Op), "inputs") => Purpose::NewInput,
            (Some(Variant), "over" | "view") | (Some(Onnx | Tflite), "inputs") => Purpose::Operand,
            // The default of a text attribute is the text itself, and no expression.
            (Some(Attribute), "default") if self.field(&path[..depth], "type") == Some("text") => {
                Purpose::Plain
            }
            _ if schema.is(Expression) => Purpose::Formula,
            _ => Purpose::Plain,
        }
    }
}
