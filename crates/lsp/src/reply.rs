//! What a request is answered with, and the ways that it can be refused.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lsp_server::{ErrorCode, ResponseError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tuck_ir::Diagnostic;

/// What a request is answered with.
pub(crate) type Reply<T = Value> = Result<T, ResponseError>;

pub(crate) fn refusal(code: ErrorCode, message: impl ToString) -> ResponseError {
    ResponseError { code: code as i32, message: message.to_string(), data: None }
}

/// The refusal of a request that was well formed.
pub(crate) fn failure(why: impl ToString) -> ResponseError {
    refusal(ErrorCode::RequestFailed, why)
}

/// The parameters of a message, or a refusal that names the one at fault.
pub(crate) fn parameters<T: DeserializeOwned>(params: Value) -> Reply<T> {
    serde_path_to_error::deserialize(params).map_err(|why| refusal(ErrorCode::InvalidParams, why))
}

/// Turns a panic into a refusal, since one bad answer must not end the session.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Reply<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        // A panic holds a `String` if its message was formatted, and a `&str` if not.
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        let why = formatted.or(literal).unwrap_or("a panic");
        refusal(ErrorCode::InternalError, Diagnostic::bug(why))
    })
}

#[test]
fn a_panic_becomes_an_error_reply() {
    let error = guarded(|| panic!("index {} is out of range", 7)).unwrap_err();
    assert_eq!(error.code, ErrorCode::InternalError as i32);
    assert_eq!(error.message, "a bug in tuck: index 7 is out of range");
}
