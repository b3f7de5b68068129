//! What each rule of a file does on the model: a lens with its counts, and a hover that adds its
//! near misses.

use tuck_config::Rule;
use tuck_driver::Compilation;
use tuck_ir::{Name, Site, counted, listed};
use tuck_report::{RuleCounts, by_reason};

use super::file::YamlFile;
use super::lenses::compilation;
use super::scalar::{Purpose, YamlScalar};
use crate::answers::Lens;
use crate::paths::display_name;

/// The most values that a line of a hover names.
const MAX_VALUES: usize = 4;
/// The most reasons for near misses in a hover.
const MAX_REASONS: usize = 5;

/// The rule that a scalar is the name of, if the pipeline has it.
fn rule_at<'a>(
    yaml: &YamlFile<'_>,
    name: &YamlScalar,
    compilation: &Compilation<'a>,
) -> Option<&'a Rule> {
    let site = Site::Yaml { file: yaml.path.clone(), path: name.parent().to_vec(), within: None };
    compilation.pipeline().rules().into_iter().find(|rule| rule.site == site)
}

/// The file's pipeline on its model, if that can be read.
fn readable_compilation<'a>(yaml: &'a YamlFile<'_>) -> Option<Compilation<'a>> {
    compilation(yaml.context(), yaml.kind).ok().filter(|compilation| compilation.model().is_ok())
}

pub(super) fn lenses(yaml: &YamlFile<'_>) -> Vec<Lens> {
    let names: Vec<_> = yaml.with(Purpose::NewRule).collect();
    if names.is_empty() {
        return Vec::new();
    }
    let Some(compilation) = readable_compilation(yaml) else { return Vec::new() };
    let model = display_name(&compilation.request().model);
    let matches = compilation.rule_matches();

    let mut lenses = Vec::new();
    for name in names {
        let Some(rule) = rule_at(yaml, name, &compilation) else { continue };
        let own = matches.iter().filter(|found| found.rule.site == rule.site);
        let RuleCounts { matched, chosen } = RuleCounts::of(own);
        let title = format!("{model}: {matched} matched, {chosen} chosen");
        lenses.push(Lens { span: name.word.span.clone(), title, needs_model: false });
    }
    lenses
}

/// Markdown on where the rule whose name is at an offset matched, and where it nearly did.
pub(super) fn hover(yaml: &YamlFile<'_>, offset: usize) -> Option<String> {
    let name = yaml.scalar_at(offset).filter(|scalar| scalar.purpose == Purpose::NewRule)?;
    let compilation = readable_compilation(yaml)?;
    let rule = rule_at(yaml, name, &compilation)?;
    let is_asked = |other: &Rule| other.site == rule.site;
    let mut matches = compilation.rule_matches();
    matches.retain(|found| is_asked(found.rule));

    let model = display_name(&compilation.request().model);
    let RuleCounts { matched, chosen } = RuleCounts::of(&matches);
    let mut text = format!("On `{model}`: {matched} matched, {chosen} chosen.\n");
    for (heading, is_chosen) in [("Chosen for", true), ("Lost at", false)] {
        let alike = matches.iter().filter(|found| found.is_chosen == is_chosen);
        let values: Vec<_> = alike.map(|found| found.value).collect();
        if !values.is_empty() {
            text += &format!("\n- {heading} {}.", some_of(&values));
        }
    }
    let misses = compilation.near_misses(&is_asked).unwrap_or_default();
    for alike in by_reason(&misses).iter().take(MAX_REASONS) {
        let values: Vec<_> = alike.iter().map(|miss| &miss.value).collect();
        text += &format!("\n- Missed {}: {}.", some_of(&values), alike[0].reason);
    }
    Some(text)
}

fn some_of(values: &[&Name]) -> String {
    // A backtick or a line break in a name would end its code span.
    let quoted = |name: &&Name| format!("`{}`", name.replace(['`', '\n', '\r'], " "));
    let shown = listed(values.iter().take(MAX_VALUES).map(quoted));
    match values.len().saturating_sub(MAX_VALUES) {
        0 => shown,
        hidden => format!("{shown} and {}", counted(hidden, "other")),
    }
}
