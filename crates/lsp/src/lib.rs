//! The language server's protocol. What the answers say is decided in `tuck_ide`.
//!
//! The main loop has a database in which no pass ever runs, and answers the quick questions from
//! it. The slow ones go to a worker with a database of its own, which is told of the same changes.
//! So an edit waits for no pass, not even for one to notice that it has been cancelled.

mod capabilities;
mod commands;
mod convert;
mod files;
mod notifications;
mod plans;
mod requests;
mod server;
mod settings;
mod surrogates;
mod text;
mod watched;
mod wire;
mod worker;
mod workspace;

use std::io::{self, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use lsp_server::{ErrorCode, ResponseError};
use tuck_driver::Host;
use tuck_ir::Diagnostic;

use crate::server::{Event, Server};

/// How a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The client shut the server down, or went away.
    Orderly,
    /// The client said `exit` without `shutdown`, for which the protocol asks the status 1.
    Abrupt,
}

/// Serves one client over standard input and output, until it says `exit` or goes away.
pub fn serve(host: Arc<dyn Host>) -> Ending {
    let (events, inbox) = crossbeam_channel::unbounded();
    let mut server = Server::new(host, events.clone());
    thread::spawn(move || {
        let mut input = BufReader::new(io::stdin());
        while let Ok(Some(message)) = wire::read(&mut input) {
            _ = events.send(Event::Message(message));
        }
        _ = events.send(Event::ClientGone);
    });
    server.run(&inbox)
}

/// What a request is answered with.
type Reply<T = serde_json::Value> = Result<T, ResponseError>;

fn refusal(code: ErrorCode, message: impl ToString) -> ResponseError {
    ResponseError { code: code as i32, message: message.to_string(), data: None }
}

/// Turns a panic into a refusal, since one bad answer must not end the session.
fn guarded<T>(work: impl FnOnce() -> T) -> Reply<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let why = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        refusal(ErrorCode::InternalError, Diagnostic::bug(why.unwrap_or("a panic")))
    })
}

#[test]
fn a_panic_becomes_an_error_reply() {
    let error = guarded(|| panic!("index {} is out of range", 7)).unwrap_err();
    assert_eq!(
        (error.code, error.message.as_str()),
        (-32603, "a bug in tuck: index 7 is out of range")
    );
}
