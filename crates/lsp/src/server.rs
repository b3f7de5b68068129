//! The main loop.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use lsp_server::{ErrorCode, Message, Request, RequestId};
use serde_json::Value;
use tuck_driver::{Database, Host};
use tuck_ir::Name;

use crate::abilities::Abilities;
use crate::event::Event;
use crate::files::EditorFiles;
use crate::reply::{Reply, guarded, refusal};
use crate::settings::SettingLayers;
use crate::watched::WatchedDisk;
use crate::wire::{Client, Malformed};
use crate::worker::Worker;

/// How a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The client shut the server down, or went away.
    Orderly,
    /// The client said `exit` without `shutdown`, for which the protocol asks the status 1.
    Abrupt,
}

/// Where the session stands between `initialize` and `shutdown`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SessionPhase {
    Starting,
    Serving,
    ShutDown,
}

/// What to do with the client's answer to a request of the server's.
pub(crate) type Continuation = fn(&mut Server, Value);

/// Everything that the server knows.
pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) abilities: Abilities,
    pub(crate) host: Arc<WatchedDisk>,
    pub(crate) files: EditorFiles,
    pub(crate) layers: SettingLayers,
    pub(crate) worker: Worker,
    pub(crate) events: Sender<Event>,
    /// The file that the user was last busy with.
    pub(crate) active: Option<Name>,
    /// When the latest change arrived, or when it had been checked.
    pub(crate) last_change: Instant,
    /// The server's own requests whose answers it waits for.
    awaited: HashMap<RequestId, Continuation>,
    phase: SessionPhase,
}

impl Server {
    pub(crate) fn new(host: Arc<dyn Host>, events: Sender<Event>) -> Self {
        let host = WatchedDisk::new(host, events.clone());
        let db = Database::new(host.clone());
        Self {
            client: Client::default(),
            abilities: Abilities::default(),
            layers: SettingLayers::default(),
            worker: Worker::new(db.sibling(), events.clone()),
            files: EditorFiles::new(db),
            host,
            events,
            active: None,
            last_change: Instant::now(),
            awaited: HashMap::new(),
            phase: SessionPhase::Starting,
        }
    }

    pub(crate) fn run(&mut self, inbox: &Receiver<Event>) -> Ending {
        while !self.client.is_gone {
            let Some(event) = self.next_event(inbox) else { continue };
            match event {
                Event::ClientGone => break,
                Event::Message(Ok(Message::Notification(notice))) if notice.method == "exit" => {
                    let was_shut_down = self.phase == SessionPhase::ShutDown;
                    return if was_shut_down { Ending::Orderly } else { Ending::Abrupt };
                }
                Event::Message(message) => self.attempt(|server| server.receive(message)),
                Event::Saved(paths) => self.attempt(|server| server.reload(paths)),
                Event::Finished(answer) => self.attempt(|server| server.finish(answer)),
                Event::Unwatched(why) => {
                    self.client.complain(&format!("can't notice changes in {why}"));
                }
            }
        }
        Ending::Orderly
    }

    /// Waits for an event, or gives none when something falls due first.
    fn next_event(&mut self, inbox: &Receiver<Event>) -> Option<Event> {
        // Waiting events come before any work, so of a burst of edits only the last is checked.
        if let Ok(event) = inbox.try_recv() {
            return Some(event);
        }
        self.attempt(Self::catch_up);
        match self.next_alarm() {
            Some(alarm) => inbox.recv_deadline(alarm).ok(),
            None => inbox.recv().ok(),
        }
    }

    /// Does some work, and if it panics tells the user and goes on.
    fn attempt(&mut self, work: impl FnOnce(&mut Self)) {
        if let Err(error) = guarded(|| work(self)) {
            self.client.complain(&error.message);
        }
    }

    fn receive(&mut self, message: Result<Message, Malformed>) {
        match message {
            Err(Malformed { id, error }) => self.client.reply(id, Err(*error)),
            Ok(Message::Request(request)) => {
                let id = request.id.clone();
                match guarded(|| self.dispatch(request)).flatten() {
                    Ok(Some(result)) => self.client.reply(id, Ok(result)),
                    // It is answered when the worker has finished.
                    Ok(None) => {}
                    Err(error) => self.client.reply(id, Err(error)),
                }
            }
            Ok(Message::Notification(notice)) => {
                if self.phase == SessionPhase::Serving
                    && let Err(error) = self.notice(&notice.method, notice.params)
                {
                    let complaint = format!("`{}` was ignored: {}", notice.method, error.message);
                    self.client.complain(&complaint);
                }
            }
            Ok(Message::Response(response)) => {
                if let Some(resume) = self.awaited.remove(&response.id)
                    && let Ok(result) = response.response_result
                {
                    resume(self, result);
                }
            }
        }
    }

    /// The result of a request, or none if the worker has it.
    fn dispatch(&mut self, request: Request) -> Reply<Option<Value>> {
        use SessionPhase::{Serving, ShutDown, Starting};
        match (self.phase, request.method.as_str()) {
            (Starting, "initialize") => {
                self.phase = Serving;
                Ok(Some(self.initialize(&request.params)))
            }
            (Starting, _) => {
                Err(refusal(ErrorCode::ServerNotInitialized, "send `initialize` first"))
            }
            (Serving, "initialize") => {
                Err(refusal(ErrorCode::InvalidRequest, "the server has begun already"))
            }
            (Serving, "shutdown") => {
                self.phase = ShutDown;
                self.worker.interrupt();
                self.answer_without_plans(|_| true);
                self.files.open.clear();
                Ok(Some(Value::Null))
            }
            (Serving, _) => {
                // An answer may rest on the problems, as a quick fix does, so they must be current.
                self.check_changed_files();
                self.answer(request)
            }
            (ShutDown, _) => {
                Err(refusal(ErrorCode::InvalidRequest, "the server has been shut down"))
            }
        }
    }

    /// Asks the client something, and goes on when it answers.
    pub(crate) fn ask_client(&mut self, method: &str, params: Value, resume: Continuation) {
        let id = self.client.request(method, params);
        self.awaited.insert(id, resume);
    }
}
