//! The passes on either side of `autodiff` in a training step, which are the loss and the
//! optimiser, and the choice of what is trained.

mod loss;
mod optimiser;
mod promote;
mod statistics;
mod undecided;
mod uses;

pub use loss::add_loss;
pub use optimiser::add_optimiser;
pub use promote::{Promotions, Reasons, Start, promote, replaceable};
pub use statistics::statistics;
use tuck_config::{Engine, Hyperparameters, Pass};
use tuck_ir::{Diagnostic, Name, listed};
use tuck_ops::language::{Datum, Resolver, Scope};
use tuck_ops::{Builder, Checked, Library};

/// Refuses a loss or an optimiser that names a variable, an op or a function that doesn't exist.
pub fn check_formulas(library: &Library, pass: &Pass) -> Checked<()> {
    let (hyperparameters, tensors, blocks): (_, Vec<Name>, Vec<_>) = match &pass.engine {
        Engine::Loss(own) => {
            let target = own.input.as_ref().map(|_| Name::from(loss::TARGET));
            (
                &own.hyperparameters,
                [Name::from(loss::OUTPUT)].into_iter().chain(target).collect(),
                vec![&own.value],
            )
        }
        Engine::Optimiser(own) => (
            &own.hyperparameters,
            optimiser::GIVEN
                .map(Name::from)
                .into_iter()
                .chain(own.state.iter().map(|state| state.0.clone()))
                .collect(),
            own.state.iter().map(|state| &state.1).chain([&own.update]).collect(),
        ),
        _ => return Ok(()),
    };
    let names: Vec<Name> =
        hyperparameters.values.iter().map(|value| value.0.clone()).chain(tensors).collect();
    if let Some((_, name)) =
        names.iter().enumerate().find(|(position, name)| names[..*position].contains(name))
    {
        return Err(Diagnostic::error(
            "bad-pipeline",
            format!("`{name}` has two meanings in `{}`", pass.name),
        )
        .at(blocks[0].site.clone(), "in this pass")
        .help("rename the hyperparameter or the state"));
    }
    let mut resolver = Resolver::new(library, names);
    hyperparameters
        .values
        .iter()
        .map(|value| &value.1)
        .chain(&hyperparameters.requires)
        .try_for_each(|code| resolver.code(code))?;
    blocks.into_iter().try_for_each(|block| resolver.block(&block.tree, &block.site))
}

/// Adds the hyperparameters to a scope, if they meet their requirement there.
fn bind(
    scope: &mut Scope,
    builder: &mut Builder<'_>,
    hyperparameters: &Hyperparameters,
) -> Checked<()> {
    let mut given = Vec::new();
    for (name, code) in &hyperparameters.values {
        let value = scope.attr(builder, code)?;
        given.push(format!("{name} = {value}"));
        scope.bind(name, Datum::Attr(value));
    }
    match &hyperparameters.requires {
        Some(requires) if !scope.truth(builder, requires)? => {
            let help = match given.is_empty() {
                true => "choose a pass that suits this model".into(),
                false => format!("change one of {}", listed(given)),
            };
            Err(Diagnostic::error(
                "training",
                format!("the pass requires that `{}`", requires.text.trim()),
            )
            .at(requires.site.clone(), "this doesn't hold")
            .help(help))
        }
        _ => Ok(()),
    }
}
