//! The main loop.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use lsp_server::{ErrorCode, Message, Request, RequestId};
use serde_json::Value;
use tuck_driver::{Database, Host};
use tuck_ir::Name;

use crate::capabilities::Abilities;
use crate::files::Files;
use crate::settings::Choices;
use crate::watched::Watched;
use crate::wire::{Client, Malformed};
use crate::worker::{Finished, Worker};
use crate::{Ending, Reply, guarded, refusal};

/// Something for the main loop to deal with.
pub(crate) enum Event {
    Message(Result<Message, Malformed>),
    /// Files that a database has read are no longer what they were.
    Saved(Vec<Name>),
    /// Where changes will go unnoticed, and why.
    Unwatched(String),
    Finished(Finished),
    ClientGone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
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
    pub(crate) host: Arc<Watched>,
    pub(crate) files: Files,
    pub(crate) choices: Choices,
    pub(crate) worker: Worker,
    pub(crate) events: Sender<Event>,
    /// The file that the user was last busy with.
    pub(crate) active: Option<Name>,
    /// When the latest change arrived, or when it had been checked.
    pub(crate) last_change: Instant,
    pub(crate) awaited: HashMap<RequestId, Continuation>,
    phase: Phase,
}

impl Server {
    pub(crate) fn new(host: Arc<dyn Host>, events: Sender<Event>) -> Self {
        let host = Watched::new(host, events.clone());
        Self {
            client: Client::default(),
            abilities: Abilities::default(),
            files: Files::new(Database::new(host.clone())),
            choices: Choices::default(),
            worker: Worker::new(Database::new(host.clone()), events.clone()),
            host,
            events,
            active: None,
            last_change: Instant::now(),
            awaited: HashMap::new(),
            phase: Phase::Starting,
        }
    }

    pub(crate) fn run(&mut self, inbox: &Receiver<Event>) -> Ending {
        while !self.client.is_gone {
            // Of a burst of edits, only the last is checked.
            let event = inbox.try_recv().ok().or_else(|| {
                self.attempt(Self::catch_up);
                self.next_alarm()
                    .map_or_else(|| inbox.recv().ok(), |alarm| inbox.recv_deadline(alarm).ok())
            });
            match event {
                Some(Event::ClientGone) => break,
                Some(Event::Message(Ok(Message::Notification(notice))))
                    if notice.method == "exit" =>
                {
                    return if self.phase == Phase::ShutDown {
                        Ending::Orderly
                    } else {
                        Ending::Abrupt
                    };
                }
                Some(Event::Message(message)) => self.attempt(|server| server.receive(message)),
                Some(Event::Saved(paths)) => self.attempt(|server| server.reload(paths)),
                Some(Event::Finished(finished)) => self.attempt(|server| server.finish(finished)),
                Some(Event::Unwatched(why)) => {
                    self.client.complain(&format!("can't notice changes in {why}"))
                }
                None => {}
            }
        }
        Ending::Orderly
    }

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
                if let Some(reply) = guarded(|| self.dispatch(request)).flatten().transpose() {
                    self.client.reply(id, reply);
                }
            }
            Ok(Message::Notification(notice)) if self.phase == Phase::Serving => {
                if let Err(error) = self.notice(&notice.method, notice.params) {
                    self.client
                        .complain(&format!("`{}` was ignored: {}", notice.method, error.message));
                }
            }
            Ok(Message::Notification(_)) => {}
            Ok(Message::Response(response)) => {
                if let (Some(resume), Ok(result)) =
                    (self.awaited.remove(&response.id), response.response_result)
                {
                    resume(self, result);
                }
            }
        }
    }

    /// The result of a request, or none if the worker has it.
    fn dispatch(&mut self, request: Request) -> Reply<Option<Value>> {
        match (self.phase, request.method.as_str()) {
            (Phase::Starting, "initialize") => {
                self.phase = Phase::Serving;
                Ok(Some(self.initialize(&request.params)))
            }
            (Phase::Starting, _) => {
                Err(refusal(ErrorCode::ServerNotInitialized, "send `initialize` first"))
            }
            (Phase::ShutDown, _) => {
                Err(refusal(ErrorCode::InvalidRequest, "the server has been shut down"))
            }
            (Phase::Serving, "initialize") => {
                Err(refusal(ErrorCode::InvalidRequest, "the server has begun already"))
            }
            (Phase::Serving, "shutdown") => {
                self.phase = Phase::ShutDown;
                self.worker.interrupt();
                self.abandon(|_| true);
                self.files.open.clear();
                Ok(Some(Value::Null))
            }
            (Phase::Serving, _) => {
                self.check();
                self.answer(request)
            }
        }
    }

    /// Asks the client something, and goes on when it answers.
    pub(crate) fn ask_client(&mut self, method: &str, params: Value, resume: Continuation) {
        let id = self.client.request(method, params);
        self.awaited.insert(id, resume);
    }
}

/// The parameters of a message, or a refusal that names the one at fault.
pub(crate) fn parameters<T: serde::de::DeserializeOwned>(params: Value) -> Reply<T> {
    serde_path_to_error::deserialize(params).map_err(|why| refusal(ErrorCode::InvalidParams, why))
}
