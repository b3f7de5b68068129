//! The commands: showing the lowered program, and choosing the model that pipelines are measured
//! on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use gen_lsp_types::{CodeAction, CodeActionKind, Command, ExecuteCommandParams, Position, Uri};
use lsp_server::{ErrorCode, RequestId};
use serde_json::{Value, json};
use tuck_driver::Outcome;
use tuck_ir::Name;

use crate::requests::failure;
use crate::server::{Server, parameters};
use crate::settings::Choices;
use crate::worker::Question;
use crate::workspace::is_model;
use crate::{Reply, refusal};

/// Takes a file's URI and a position in it. Both may be left out.
pub(crate) const SHOW_LOWERED: &str = "tuck.showLowered";
/// Takes a model's path or URI, and without one asks the user.
pub(crate) const CHOOSE_MODEL: &str = "tuck.chooseModel";

/// The most models that the user is offered.
const MAX_OFFERED: usize = 50;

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

impl Server {
    pub(crate) fn execute(
        &mut self,
        id: RequestId,
        params: ExecuteCommandParams,
    ) -> Reply<Option<Value>> {
        let mut arguments = params.arguments.into_iter().flatten();
        let (first, second) =
            (arguments.next().unwrap_or_default(), arguments.next().unwrap_or_default());
        match params.command.as_str() {
            SHOW_LOWERED => {
                let subject = match parameters::<Option<Uri>>(first)? {
                    Some(uri) => self.files.subject_at(&uri)?,
                    None => self.files.subject(
                        self.active.as_ref().ok_or_else(|| failure("open a program first"))?,
                    )?,
                };
                let offset = parameters::<Option<Position>>(second)?
                    .map(|at| subject.text.offset(at))
                    .transpose()?;
                self.defer(id, &subject, Question::Lowered(offset))
            }
            CHOOSE_MODEL => {
                match parameters::<Option<String>>(first)? {
                    Some(model) => self.choose_model(&model)?,
                    None => self.offer_models()?,
                }
                Ok(Some(Value::Null))
            }
            other => Err(refusal(
                ErrorCode::InvalidParams,
                format!("tuck has no command called `{other}`"),
            )),
        }
    }

    /// Opens the lowered program in the editor. The result holds it too, for a client that can't be
    /// told to.
    pub(crate) fn show_lowered(&mut self, path: &Name, lowered: Outcome<String>) -> Reply {
        let text = lowered.map_err(|errors| match errors.first() {
            Some(error) => failure(format!(
                "{error}{}",
                error.help.as_ref().map_or(String::new(), |help| format!("\n{help}"))
            )),
            None => failure("there is nothing to lower"),
        })?;
        // Each text has a folder of its own, so that no editor shows a stale buffer or asks to
        // reload one.
        let folder =
            format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(&text));
        let stem = Path::new(&**path)
            .file_stem()
            .and_then(|stem| stem.to_str())
            .filter(|stem| !stem.starts_with('<'));
        let name = Path::new(&folder).join(format!("{}.lowered.tuck", stem.unwrap_or("untitled")));
        let uri = self
            .files
            .write(&name, &text)
            .map_err(|why| failure(format!("can't write the program: {why}")))?;
        // Helix obeys this without saying that it can, and a client that can't only refuses it.
        self.client.request("window/showDocument", json!({ "uri": uri, "takeFocus": true }));
        Ok(json!({ "uri": uri, "text": text }))
    }

    fn choose_model(&mut self, model: &str) -> Reply<()> {
        let named = Uri::parse(model).ok().and_then(|uri| self.files.path(&uri));
        let path = named.unwrap_or_else(|| self.files.workspace.resolve(model));
        if !is_model(&path) || !(self.files.open.contains_key(&path) || Path::new(&*path).is_file())
        {
            return Err(failure(format!("`{path}` is no `.tuck` or `.onnx` file")));
        }
        self.choose(Choices { model: Some(path), ..self.choices.clone() });
        Ok(())
    }

    fn offer_models(&mut self) -> Reply<()> {
        self.files.rescan();
        let mut models = self.files.workspace.models.clone();
        if models.is_empty() {
            return Err(failure(
                "the workspace has no `.tuck` or `.onnx` file; name one in the setting `model`",
            ));
        }
        models.sort_by_key(|path| !self.files.open.contains_key(path));
        let offered = models
            .iter()
            .take(MAX_OFFERED)
            .map(|path| json!({ "title": self.files.workspace.relative(path) }));
        let question = json!({ "type": 3, "message": "Measure pipelines on", "actions": offered.collect::<Value>() });
        self.ask_client("window/showMessageRequest", question, |server, choice| {
            if let Some(Err(error)) =
                choice["title"].as_str().map(|model| server.choose_model(model))
            {
                server.client.complain(&error.message);
            }
        });
        Ok(())
    }
}
