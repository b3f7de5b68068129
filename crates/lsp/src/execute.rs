//! Carrying out the commands: showing the lowered program, and choosing the model that pipelines
//! are measured on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use gen_lsp_types::{ExecuteCommandParams, Position, Uri};
use lsp_server::{ErrorCode, RequestId};
use serde_json::{Value, json};
use tuck_driver::{Outcome, is_model};
use tuck_ir::{Diagnostic, Name};

use crate::commands::{CHOOSE_MODEL, SHOW_LOWERED};
use crate::question::SlowQuestion;
use crate::reply::{Reply, failure, parameters, refusal};
use crate::server::Server;
use crate::settings::SettingLayers;

/// The most models that the user is offered.
const MAX_OFFERED: usize = 50;

/// The protocol's number for a message that is neither an error nor a warning.
const INFO_MESSAGE: u8 = 3;

impl Server {
    /// The result of a command, or none if the worker has it.
    pub(crate) fn execute(
        &mut self,
        id: RequestId,
        params: ExecuteCommandParams,
    ) -> Reply<Option<Value>> {
        // An argument that is left out reads as `null`.
        let mut arguments = params.arguments.into_iter().flatten();
        let first = arguments.next().unwrap_or_default();
        let second = arguments.next().unwrap_or_default();

        match params.command.as_str() {
            SHOW_LOWERED => self.ask_for_lowered(id, parameters(first)?, parameters(second)?),
            CHOOSE_MODEL => {
                match parameters::<Option<String>>(first)? {
                    Some(model) => self.choose_model(&model)?,
                    None => self.offer_models()?,
                }
                Ok(Some(Value::Null))
            }
            other => {
                let why = format!("tuck has no command called `{other}`");
                Err(refusal(ErrorCode::InvalidParams, why))
            }
        }
    }

    fn ask_for_lowered(
        &mut self,
        id: RequestId,
        uri: Option<Uri>,
        position: Option<Position>,
    ) -> Reply<Option<Value>> {
        let snapshot = match (uri, &self.active) {
            (Some(uri), _) => self.files.snapshot_at(&uri)?,
            (None, Some(active)) => self.files.snapshot(active)?,
            (None, None) => return Err(failure("open a program first")),
        };
        let offset = position.map(|position| snapshot.text.offset(position)).transpose()?;
        self.defer(id, &snapshot, SlowQuestion::Lowered(offset))
    }

    /// Opens the lowered program in the editor. The result holds it too, for a client that can't be
    /// told to.
    pub(crate) fn show_lowered(&mut self, path: &Name, lowered: Outcome<String>) -> Reply {
        let text = lowered.map_err(|errors| failure(first_error(&errors)))?;
        let written = self.files.write(&lowered_file_name(path, &text), &text);
        let uri = written.map_err(|why| failure(format!("can't write the program: {why}")))?;
        // Helix obeys this without saying that it can, and a client that can't only refuses it.
        self.client.request("window/showDocument", json!({ "uri": uri, "takeFocus": true }));
        Ok(json!({ "uri": uri, "text": text }))
    }

    /// `model` is a URI, or a path from the workspace's root.
    fn choose_model(&mut self, model: &str) -> Reply<()> {
        let from_uri = Uri::parse(model).ok().and_then(|uri| self.files.path(&uri));
        let path = from_uri.unwrap_or_else(|| self.files.workspace.resolve(model));
        let exists = self.files.open.contains_key(&path) || Path::new(&*path).is_file();
        if !exists || !is_model(&path) {
            return Err(failure(format!("`{path}` is no `.tuck`, `.onnx` or `.tflite` file")));
        }
        self.adopt_settings(SettingLayers { model: Some(path), ..self.layers.clone() });
        Ok(())
    }

    /// Asks the user to pick one of the workspace's models, with those that are open first.
    fn offer_models(&mut self) -> Reply<()> {
        self.files.rescan();
        let mut models = self.files.workspace.models.clone();
        if models.is_empty() {
            let why = "the workspace has no `.tuck`, `.onnx` or `.tflite` file; name one in the setting `model`";
            return Err(failure(why));
        }
        models.sort_by_key(|path| !self.files.open.contains_key(path));
        models.truncate(MAX_OFFERED);

        let button = |path: &Name| json!({ "title": self.files.workspace.relative(path) });
        let question = json!({
            "type": INFO_MESSAGE,
            "message": "Measure pipelines on",
            "actions": models.iter().map(button).collect::<Value>(),
        });
        self.ask_client("window/showMessageRequest", question, |server, choice| {
            if let Some(model) = choice["title"].as_str()
                && let Err(error) = server.choose_model(model)
            {
                server.client.complain(&error.message);
            }
        });
        Ok(())
    }
}

fn first_error(errors: &[Diagnostic]) -> String {
    let Some(error) = errors.first() else { return "there is nothing to lower".into() };
    match &error.help {
        Some(help) => format!("{error}\n{help}"),
        None => error.to_string(),
    }
}

/// Where in the scratch folder to write the lowered `text` of the file at `source`.
fn lowered_file_name(source: &str, text: &str) -> PathBuf {
    // Each text has a folder of its own, so that no editor shows a stale buffer or asks to reload
    // one.
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
    // The name of an unsaved file is its URI in angle brackets.
    let stem = Path::new(source).file_stem().and_then(|stem| stem.to_str());
    let stem = stem.filter(|stem| !stem.starts_with('<')).unwrap_or("untitled");
    Path::new(&format!("{hash:016x}")).join(format!("{stem}.lowered.tuck"))
}
