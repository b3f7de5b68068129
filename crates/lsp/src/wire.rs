//! Messages as bytes.
//!
//! `lsp_server` has a reader, but after one bad header it takes every later header for part of a
//! body, and it allocates whatever length it is told. Its responses also can't have the null id
//! that a bad message is owed.

use std::io::{self, BufRead, Read, Write};

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, ResponseError};
use serde::Serialize;
use serde_json::{Value, json};

use crate::reply::{Reply, refusal};
use crate::surrogates;

const LENGTH: &str = "content-length:";
const MAX_LENGTH: u64 = 1 << 28;
/// The protocol's number for a message that is shown as an error.
const ERROR_MESSAGE: u8 = 1;

/// Bytes that are no message.
pub(crate) struct Malformed {
    /// The id, if one could be made out.
    pub(crate) id: Value,
    pub(crate) error: Box<ResponseError>,
}

impl Malformed {
    fn new(id: Value, code: ErrorCode, why: impl ToString) -> Self {
        Self { id, error: Box::new(refusal(code, why)) }
    }
}

/// What a message's headers say of its body.
struct FrameHeaders {
    /// There is none if it is missing, no number, or too large.
    length: Option<u64>,
    is_utf8: bool,
}

/// The next message, or none at the end of the input.
pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Option<Result<Message, Malformed>>> {
    let Some(headers) = read_headers(input)? else { return Ok(None) };
    let Some(length) = headers.length else {
        let why =
            format!("a message needs a `Content-Length` header of at most {MAX_LENGTH} bytes");
        return Ok(Some(Err(Malformed::new(Value::Null, ErrorCode::ParseError, why))));
    };

    // The body grows as its bytes come, so a false length allocates nothing.
    let mut body = Vec::new();
    if input.take(length).read_to_end(&mut body)? as u64 != length {
        return Ok(None);
    }
    surrogates::replace_lone(&mut body);

    if !headers.is_utf8 {
        let id = serde_json::from_slice::<Value>(&body).unwrap_or_default()["id"].clone();
        let why = "a message's `charset` must be utf-8";
        return Ok(Some(Err(Malformed::new(id, ErrorCode::ParseError, why))));
    }
    Ok(Some(parse(&body)))
}

/// Reads up to the blank line after some headers, unless the input ends first.
fn read_headers(input: &mut impl BufRead) -> io::Result<Option<FrameHeaders>> {
    let mut headers = FrameHeaders { length: None, is_utf8: true };
    let mut has_begun = false;
    loop {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
        if line.is_empty() && has_begun {
            return Ok(Some(headers));
        }
        has_begun |= !line.is_empty();

        // The unread body of a bad message runs straight into the next header, so the length is
        // looked for anywhere in its line.
        if let Some((_, length)) = line.rsplit_once(LENGTH) {
            headers.length = length.trim().parse().ok().filter(|length| *length <= MAX_LENGTH);
        } else if let Some(content_type) = line.strip_prefix("content-type:")
            && let Some((_, charset)) = content_type.split_once("charset=")
        {
            let charset = charset.trim_start_matches('"');
            headers.is_utf8 = charset.starts_with("utf-8") || charset.starts_with("utf8");
        }
    }
}

fn parse(body: &[u8]) -> Result<Message, Malformed> {
    let value: Value = serde_json::from_slice(body).map_err(|why| {
        Malformed::new(
            Value::Null,
            ErrorCode::ParseError,
            format!("the message is not JSON: {why}"),
        )
    })?;
    let id = value.get("id").cloned().unwrap_or_default();
    match serde_json::from_value(value) {
        // A request with an id of the wrong type would pass for a notification, and never be
        // answered.
        Ok(message) if id.is_null() || !matches!(message, Message::Notification(_)) => Ok(message),
        _ => {
            let why = "the message is no request, response or notification";
            Err(Malformed::new(id, ErrorCode::InvalidRequest, why))
        }
    }
}

/// The way to the client, through standard output.
#[derive(Default)]
pub(crate) struct Client {
    last_request_id: i32,
    /// Whether a message couldn't be written.
    pub(crate) is_gone: bool,
}

impl Client {
    pub(crate) fn reply(&mut self, id: impl Serialize, reply: Reply) {
        self.send(match reply {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error }),
        });
    }

    pub(crate) fn notify(&mut self, method: &str, params: impl Serialize) {
        self.send(json!(Notification::new(method.into(), params)));
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> RequestId {
        self.last_request_id = self.last_request_id.wrapping_add(1);
        self.send(json!(Request::new(self.last_request_id.into(), method.into(), params)));
        self.last_request_id.into()
    }

    /// Shows the user a fault that belongs to no request and no file.
    pub(crate) fn complain(&mut self, message: &str) {
        self.notify(
            "window/showMessage",
            json!({ "type": ERROR_MESSAGE, "message": format!("tuck: {message}") }),
        );
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let mut output = io::stdout().lock();
        self.is_gone |= output.write_all(framed.as_bytes()).and_then(|()| output.flush()).is_err();
    }
}
