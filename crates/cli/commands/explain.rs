//! `tuck explain`.

use clap::Args;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Severity};
use tuck_report::{Explainer, ShortNames, explain_rule};

use crate::cli::options::ModelOptions;
use crate::cli::output::{deliver_styled, uses_colour};
use crate::cli::session::Session;
use crate::support::render::Renderer;
use crate::support::terminal::escaped_prose;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// A value, by its name in the model or in the program. Without one, the peak is explained
    tensor: Option<String>,
    /// Explain a rule instead: where it matched, whether it was chosen, and where it nearly matched
    #[arg(long, value_name = "NAME", conflicts_with = "tensor")]
    rule: Option<String>,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let request = self.options.request(session)?;
        let compilation = session.db.compile(&request)?;
        if let Some(name) = &self.rule {
            return rule(session, &compilation, name);
        }
        let program = compilation.unbudgeted()?;
        session.show_all_warnings(&compilation);
        // A missed budget is the best reason to ask for an explanation, so here it is no error.
        if let Err(refusals) = compilation.program() {
            for refusal in refusals {
                session.show(&[Diagnostic { severity: Severity::Warning, ..refusal }]);
            }
        }

        let explainer = Explainer::new(&compilation, &program);
        let short_names = ShortNames::of(&compilation, &program)?;
        let renderer = Renderer { colour: uses_colour(&std::io::stdout()), ..session.renderer() };
        let render = |decisions: &[Diagnostic]| renderer.all(decisions);
        let text = match &self.tensor {
            Some(name) => {
                // The title stays whole, since it is where a short name can be looked up.
                let mut explanation = explainer.tensor(&short_names.expand(name))?;
                explanation.shorten_details(&short_names);
                explanation.text(escaped_prose, render)
            }
            None => {
                let mut explanation = explainer.peak();
                explanation.shorten_title(&short_names);
                explanation.shorten_details(&short_names);
                explanation.text(escaped_prose, render)
            }
        };
        Ok(deliver_styled(&text)?)
    }
}

/// A pass that fails is a good reason to ask about a rule, so this needs no program.
fn rule(session: &Session, compilation: &Compilation<'_>, name: &str) -> Outcome<()> {
    compilation.model()?;
    let explanation = explain_rule(compilation, name)?;
    session.show_all_warnings(compilation);
    if let Err(errors) = compilation.after(compilation.pipeline().passes.len()) {
        let cause =
            errors.first().and_then(|error| error.message.lines().next()).unwrap_or_default();
        let message = format!("only the passes before one that fails are counted: {cause}");
        let help = "`tuck compile` shows that failure in full";
        session.show(&[Diagnostic::warning("failed-pass", message).help(help)]);
    }

    let renderer = Renderer { colour: uses_colour(&std::io::stdout()), ..session.renderer() };
    Ok(deliver_styled(&explanation.text(escaped_prose, |notes| renderer.all(notes)))?)
}
