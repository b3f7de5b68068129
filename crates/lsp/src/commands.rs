//! The commands that lenses and code actions offer. `execute` carries them out.

use gen_lsp_types::{CodeAction, CodeActionKind, Command, Position, Uri};
use serde_json::json;
use tuck_driver::is_model;

/// Takes a file's URI and a position in it. Both may be left out.
pub(crate) const SHOW_LOWERED: &str = "tuck.showLowered";
/// Takes a model's path or URI, and without one asks the user.
pub(crate) const CHOOSE_MODEL: &str = "tuck.chooseModel";

pub(crate) fn show_lowered(title: String, uri: Option<&Uri>, position: Position) -> Command {
    let arguments = Some(vec![json!(uri), json!(position)]);
    Command { title, command: SHOW_LOWERED.into(), arguments, tooltip: None }
}

pub(crate) fn choose_model(title: String) -> Command {
    Command { title, command: CHOOSE_MODEL.into(), ..Command::default() }
}

/// The commands as code actions, for editors that have no lenses to click.
pub(crate) fn actions(
    path: &str,
    uri: &Uri,
    position: Position,
) -> impl Iterator<Item = CodeAction> {
    let show = show_lowered("Show the lowered program".into(), Some(uri), position);
    let choose = (!is_model(path)).then(|| choose_model("Choose the model to measure".into()));
    [show].into_iter().chain(choose).map(|command| CodeAction {
        title: command.title.clone(),
        kind: Some(CodeActionKind::Source),
        command: Some(command),
        ..CodeAction::default()
    })
}
