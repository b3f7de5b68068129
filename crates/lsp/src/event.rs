//! What the other threads tell the main loop.

use lsp_server::Message;
use tuck_ir::Name;

use crate::question::SlowAnswer;
use crate::reply::Reply;
use crate::wire::Malformed;

/// Something for the main loop to deal with.
pub(crate) enum Event {
    /// The client has sent something.
    Message(Result<Message, Malformed>),
    /// Files that a database has read are no longer what they were.
    Saved(Vec<Name>),
    /// Where changes will go unnoticed, and why.
    Unwatched(String),
    /// The worker's job has ended. One that was cancelled has no answer.
    Finished(Option<Reply<SlowAnswer>>),
    ClientGone,
}
