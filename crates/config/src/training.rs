//! Losses and optimisers: passes whose work is written as expressions.

use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Name, did_you_mean};

use crate::code::Source;
use crate::{Code, Document, options};

type Read<T> = Result<T, Diagnostic>;

/// The compile-time values that a loss or an optimiser reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hyperparameters {
    /// Each one's name and value.
    pub values: Vec<(Name, Code)>,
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
    pub state: Vec<(Name, Code<Block>)>,
    /// The weight's next value.
    pub update: Code<Block>,
}

/// A pass's file, and then each mapping that overrides it, with the pipeline's parameters filled
/// in.
struct Layers<'a>(&'a [Document]);

fn expression(node: &Document) -> Read<Code> {
    node.read::<Source>()?.parse(node.site.clone())
}

fn block(node: &Document) -> Read<Code<Block>> {
    Code::block(&node.read::<Source>()?.0, node.site.clone())
}

impl Layers<'_> {
    fn last(&self, key: &str) -> Option<Document> {
        self.0.iter().rev().find_map(|layer| layer.get(key))
    }

    fn required(&self, key: &str, what: &str) -> Read<Document> {
        self.last(key).ok_or_else(|| {
            Diagnostic::error("bad-pipeline", format!("this pass has no `{key}`"))
                .at(self.0[0].site.clone(), "here")
                .help(format!("add `{key}:`, with an expression for {what}"))
        })
    }

    /// The entries of the first layer's mapping. Later layers change them, but add none, so that a
    /// typo shows.
    fn mapping<T>(&self, key: &str, parse: fn(&Document) -> Read<T>) -> Read<Vec<(Name, T)>> {
        let mut merged: Vec<(Name, T)> = Vec::new();
        for (index, mapping) in
            self.0.iter().enumerate().filter_map(|(index, layer)| Some((index, layer.get(key)?)))
        {
            let entries = mapping.entries().ok_or_else(|| {
                Diagnostic::error("bad-pipeline", format!("`{key}` must be a mapping"))
                    .at(mapping.site.clone(), "here")
                    .help("write each entry as `name: expression`")
            })?;
            for (name, node) in entries {
                match merged.iter().position(|known| *known.0 == *name) {
                    Some(known) => merged[known].1 = parse(&node)?,
                    None if index == 0 => merged.push((name.into(), parse(&node)?)),
                    None => {
                        let help = did_you_mean(&name, merged.iter().map(|known| &known.0))
                            .reworded(|near| {
                                format!("declare it in the pass, or name one that is there: {near}")
                            });
                        return Err(Diagnostic::error(
                            "unknown-name",
                            format!("the pass has no `{name}` under `{key}`"),
                        )
                        .at(mapping.site.key(&name), "set here")
                        .help(help));
                    }
                }
            }
        }
        Ok(merged)
    }

    fn hyperparameters(&self) -> Read<Hyperparameters> {
        let requires = self.last("requires").as_ref().map(expression).transpose()?;
        Ok(Hyperparameters { values: self.mapping("hyperparameters", expression)?, requires })
    }
}

impl Loss {
    pub(crate) fn read(options: options::Loss, layers: &[Document]) -> Read<Self> {
        let layers = Layers(layers);
        let input = |name: String| -> Read<LossInput> {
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
    pub(crate) fn read(layers: &[Document]) -> Read<Self> {
        let layers = Layers(layers);
        Ok(Self {
            hyperparameters: layers.hyperparameters()?,
            state: layers.mapping("state", block)?,
            update: block(&layers.required("update", "the weight's next value")?)?,
        })
    }
}
