//! `tuck explain`.

use clap::Args;
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Severity};
use tuck_report::{Explainer, ShortNames};

use super::{ModelOptions, Session};
use crate::cli::uses_colour;
use crate::output::deliver_styled;
use crate::render::Renderer;
use crate::terminal::escaped;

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
        session.warn(&compilation, compilation.pipeline().passes.len());
        // A budget that is missed is the best reason to ask.
        for missed in compilation.program().err().into_iter().flatten() {
            session.show(&[Diagnostic { severity: Severity::Warning, ..missed }]);
        }
        let renderer = Renderer { colour: uses_colour(&std::io::stdout()), ..session.renderer() };
        let explainer = Explainer::new(&compilation, &program);
        let plain = |text: &str| escaped(text).into_owned();
        let show = |decisions: &[Diagnostic]| renderer.all(decisions);
        let short_names = ShortNames::of(&compilation, &program)?;
        let text = match &self.tensor {
            Some(name) => {
                // The title stays whole, since it is where a short form can be looked up.
                let mut explanation = explainer.tensor(&short_names.expand(name))?;
                explanation.shorten_details(&short_names);
                explanation.text(plain, show)
            }
            None => {
                let mut explanation = explainer.peak();
                explanation.shorten_title(&short_names);
                explanation.shorten_details(&short_names);
                explanation.text(plain, show)
            }
        };
        Ok(deliver_styled(&text)?)
    }
}
