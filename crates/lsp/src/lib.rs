//! The language server's protocol. What the answers say is decided in `tuck_ide`.
//!
//! The main loop has a database in which no pass ever runs, and answers the quick questions from
//! it. The slow ones go to a worker with a database of its own, which is told of the same changes.
//! So an edit waits for no pass, not even for one to notice that it has been cancelled.
//!
//! `server` is the main loop, and waits for an `event`. What it does about each is in `handshake`,
//! `notifications`, `requests`, `execute`, `plans` and `hints`, which all add methods to the one
//! `Server`.

mod abilities;
mod commands;
mod convert;
mod event;
mod execute;
mod files;
mod handshake;
mod hints;
mod notifications;
mod plans;
mod question;
mod reply;
mod requests;
mod server;
mod settings;
mod surrogates;
mod symbols;
mod text;
mod watched;
mod wire;
mod worker;
mod workspace;

use std::io::{self, BufReader};
use std::sync::Arc;
use std::thread;

use tuck_driver::Host;

use crate::event::Event;
pub use crate::server::Ending;
use crate::server::Server;

/// Serves one client over standard input and output, until it says `exit` or goes away.
pub fn serve(host: Arc<dyn Host>) -> Ending {
    let (events, inbox) = crossbeam_channel::unbounded();
    let mut server = Server::new(host, events.clone());
    // Reading blocks, and the main loop must also hear from the worker and the watcher.
    thread::spawn(move || {
        let mut input = BufReader::new(io::stdin());
        while let Ok(Some(message)) = wire::read(&mut input) {
            _ = events.send(Event::Message(message));
        }
        _ = events.send(Event::ClientGone);
    });
    server.run(&inbox)
}
