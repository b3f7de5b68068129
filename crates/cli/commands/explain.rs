//! `tuck explain`.

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Severity};
use tuck_report::{Explainer, ShortNames};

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
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let request = self.options.request(session)?;
        let compilation = session.db.compile(&request)?;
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
