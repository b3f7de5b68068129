//! Losses and optimisers: passes whose work is written as expressions.

use tuck_ir::syntax::{Block, Expr};
use tuck_ir::{Diagnostic, Name, Site, did_you_mean};

use crate::code::{Code, Source};
use crate::options;
use crate::yaml::{Document, ReadResult};

/// An entry `name: expression` of a mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedCode<T = Expr> {
    /// The key.
    pub name: Name,
    /// The expression or the block.
    pub code: Code<T>,
}

/// The compile-time values that a loss or an optimiser reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hyperparameters {
    /// Each one's name and value.
    pub values: Vec<NamedCode>,
    /// What must hold of them.
    pub requires: Option<Code>,
}

/// The input that a loss adds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct LossInput {
    pub name: Name,
    pub dtype: Code,
    pub shape: Code,
}

/// A loss, in terms of the model's first `output` and a `target`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// Its hyperparameters.
    pub hyperparameters: Hyperparameters,
    /// The input that `target` stands for.
    pub input: Option<LossInput>,
    /// Its value.
    pub value: Code<Block>,
    /// Whether the model's own outputs stay.
    pub keep_outputs: bool,
}

/// An optimiser, in terms of a `weight`, its `gradient`, its state and the number of the `step`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Optimiser {
    /// Its hyperparameters.
    pub hyperparameters: Hyperparameters,
    /// The name and the next value of each tensor that it keeps for a weight, in the order that
    /// they are updated.
    pub state: Vec<NamedCode<Block>>,
    /// The weight's next value.
    pub update: Code<Block>,
}

/// A pass's file, and then each mapping that overrides it, with the pipeline's parameters filled
/// in.
struct Layers<'a> {
    layers: &'a [Document],
}

fn expression(node: &Document) -> ReadResult<Code> {
    node.read::<Source>()?.parse(node.site.clone())
}

fn block(node: &Document) -> ReadResult<Code<Block>> {
    Code::block(&node.read::<Source>()?.text, node.site.clone())
}

impl Layers<'_> {
    /// The value of a key in the last layer that has it.
    fn last(&self, key: &str) -> Option<Document> {
        self.layers.iter().rev().find_map(|layer| layer.get(key))
    }

    /// As [`Layers::last`], for a key that must be there. `what` says what it is for.
    fn required(&self, key: &str, what: &str) -> ReadResult<Document> {
        self.last(key).ok_or_else(|| {
            Diagnostic::error("bad-pipeline", format!("this pass has no `{key}`"))
                .at(self.layers[0].site.clone(), "here")
                .help(format!("add `{key}:`, with an expression for {what}"))
        })
    }

    /// The entries of the mapping under `key`. Later layers may change the first layer's entries.
    /// They may not add any, so that a misspelt name is an error.
    fn mapping<T>(
        &self,
        key: &str,
        parse: fn(&Document) -> ReadResult<Code<T>>,
    ) -> ReadResult<Vec<NamedCode<T>>> {
        let mut merged: Vec<NamedCode<T>> = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let Some(mapping) = layer.get(key) else { continue };
            let entries = mapping.entries().ok_or_else(|| {
                Diagnostic::error("bad-pipeline", format!("`{key}` must be a mapping"))
                    .at(mapping.site.clone(), "here")
                    .help("write each entry as `name: expression`")
            })?;
            for (name, node) in entries {
                if let Some(known) = merged.iter_mut().find(|known| *known.name == *name) {
                    known.code = parse(&node)?;
                } else if index == 0 {
                    merged.push(NamedCode { name: name.into(), code: parse(&node)? });
                } else {
                    let known: Vec<_> = merged.iter().map(|known| &known.name).collect();
                    return Err(undeclared_entry(key, &name, mapping.site.key(&name), &known));
                }
            }
        }
        Ok(merged)
    }

    fn hyperparameters(&self) -> ReadResult<Hyperparameters> {
        let requires = self.last("requires").as_ref().map(expression).transpose()?;
        Ok(Hyperparameters { values: self.mapping("hyperparameters", expression)?, requires })
    }
}

fn undeclared_entry(key: &str, name: &str, site: Site, known: &[&Name]) -> Diagnostic {
    let help = did_you_mean(name, known.iter().copied())
        .reworded(|near| format!("declare it in the pass, or name one that is there: {near}"));
    Diagnostic::error("unknown-name", format!("the pass has no `{name}` under `{key}`"))
        .at(site, "set here")
        .help(help)
}

impl Loss {
    pub(crate) fn read(options: options::Loss, layers: &[Document]) -> ReadResult<Self> {
        let layers = Layers { layers };
        let input = |name: String| -> ReadResult<LossInput> {
            let dtype = expression(&layers.required("input_dtype", "the input's element type")?)?;
            let shape = expression(&layers.required("input_shape", "the input's shape")?)?;
            Ok(LossInput { name: name.into(), dtype, shape })
        };
        Ok(Self {
            hyperparameters: layers.hyperparameters()?,
            input: options.input.map(input).transpose()?,
            value: block(&layers.required("value", "the loss")?)?,
            keep_outputs: options.keep_outputs,
        })
    }
}

impl Optimiser {
    pub(crate) fn read(layers: &[Document]) -> ReadResult<Self> {
        let layers = Layers { layers };
        Ok(Self {
            hyperparameters: layers.hyperparameters()?,
            state: layers.mapping("state", block)?,
            update: block(&layers.required("update", "the weight's next value")?)?,
        })
    }
}
