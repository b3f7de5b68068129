//! The variables that the formulas of a loss or an optimiser can read.

use tuck_config::{Code, Engine, Hyperparameters, Loss, NamedCode, Optimiser, Pass};
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Name, listed};
use tuck_ops::language::{Datum, Resolver, Scope};
use tuck_ops::{Builder, Checked, Library};

/// In a loss, the model's first output.
pub(super) const OUTPUT: &str = "output";
/// In a loss, the input that it adds.
pub(super) const TARGET: &str = "target";
/// In an optimiser, the weight that is being updated.
pub(super) const WEIGHT: &str = "weight";
/// In an optimiser, that weight's gradient.
pub(super) const GRADIENT: &str = "gradient";
/// In an optimiser, the number of this step, counted from 1.
pub(super) const STEP: &str = "step";

/// The formulas of one pass, and what they may read.
struct Formulas<'a> {
    hyperparameters: &'a Hyperparameters,
    tensors: Vec<Name>,
    /// There is at least one.
    blocks: Vec<&'a Code<Block>>,
}

impl<'a> Formulas<'a> {
    fn of_loss(loss: &'a Loss) -> Self {
        let mut tensors = vec![Name::from(OUTPUT)];
        if loss.input.is_some() {
            tensors.push(TARGET.into());
        }
        Self { hyperparameters: &loss.hyperparameters, tensors, blocks: vec![&loss.value] }
    }

    fn of_optimiser(optimiser: &'a Optimiser) -> Self {
        let mut tensors = Vec::from([WEIGHT, GRADIENT, STEP].map(Name::from));
        tensors.extend(optimiser.state.iter().map(|state| state.name.clone()));
        let blocks = blocks_of(optimiser).collect();
        Self { hyperparameters: &optimiser.hyperparameters, tensors, blocks }
    }
}

/// An optimiser's formulas: one for each tensor of its state, and then that for the weight.
pub(super) fn blocks_of(optimiser: &Optimiser) -> impl Iterator<Item = &Code<Block>> {
    optimiser.state.iter().map(|state| &state.code).chain([&optimiser.update])
}

/// Refuses a loss or an optimiser that names a variable, an op or a function that doesn't exist.
pub fn check_formulas(library: &Library, pass: &Pass) -> Checked<()> {
    let Formulas { hyperparameters, tensors, blocks } = match &pass.engine {
        Engine::Loss(loss) => Formulas::of_loss(loss),
        Engine::Optimiser(optimiser) => Formulas::of_optimiser(optimiser),
        _ => return Ok(()),
    };

    let mut variables: Vec<Name> = Vec::new();
    for name in hyperparameters.values.iter().map(|value| &value.name).chain(&tensors) {
        if variables.contains(name) {
            let message = format!("`{name}` is defined twice in `{}`", pass.name);
            return Err(Diagnostic::error("bad-pipeline", message)
                .at(blocks[0].site.clone(), "in this pass")
                .help("rename the hyperparameter or the state"));
        }
        variables.push(name.clone());
    }

    let mut resolver = Resolver::new(library, variables);
    let values = hyperparameters.values.iter().map(|value| &value.code);
    for code in values.chain(&hyperparameters.requires) {
        resolver.code(code)?;
    }
    for block in blocks {
        resolver.block(&block.tree, &block.site)?;
    }
    Ok(())
}

/// Evaluates the hyperparameters and adds them to a scope. It refuses them if they don't meet the
/// pass's requirement there.
pub(super) fn bind_hyperparameters(
    scope: &mut Scope,
    builder: &mut Builder<'_>,
    hyperparameters: &Hyperparameters,
) -> Checked<()> {
    let mut settings = Vec::new();
    for NamedCode { name, code } in &hyperparameters.values {
        let value = scope.attr(builder, code)?;
        settings.push(format!("{name} = {value}"));
        scope.bind(name, Datum::Attr(value));
    }

    let Some(requirement) = &hyperparameters.requires else { return Ok(()) };
    if scope.truth(builder, requirement)? {
        return Ok(());
    }
    let message = format!("the pass requires that `{}`", requirement.text.trim());
    let help = if settings.is_empty() {
        "choose a pass that suits this model".into()
    } else {
        format!("change one of {}", listed(settings))
    };
    Err(Diagnostic::error("training", message)
        .at(requirement.site.clone(), "this doesn't hold")
        .help(help))
}
