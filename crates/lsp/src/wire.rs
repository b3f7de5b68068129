//! Messages as bytes.
//!
//! `lsp_server` has a reader, but after one bad header it takes every later header for part of a
//! body, and it allocates whatever length it is told. Its responses also can't have the null id
//! that a bad message is owed.

use std::io::{self, BufRead, Read, Write};

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, ResponseError};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Reply, refusal, surrogates};

const LENGTH: &str = "content-length:";
const MAX_LENGTH: u64 = 1 << 28;

/// Bytes that are no message.
pub(crate) struct Malformed {
    /// The id, if one could be made out.
    pub(crate) id: Value,
    pub(crate) error: Box<ResponseError>,
}

/// The next message, or none at the end of the input.
pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Option<Result<Message, Malformed>>> {
    let (mut length, mut has_headers, mut is_utf8) = (None, false, true);
    loop {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
        if line.is_empty() && has_headers {
            break;
        }
        has_headers |= !line.is_empty();
        // The unread body of a bad message runs straight into the next header.
        if let Some((_, value)) = line.rsplit_once(LENGTH) {
            length = value.trim().parse().ok().filter(|length| *length <= MAX_LENGTH);
        } else if let Some((_, charset)) =
            line.strip_prefix("content-type:").and_then(|it| it.split_once("charset="))
        {
            is_utf8 = ["utf-8", "utf8"]
                .iter()
                .any(|name| charset.trim_start_matches('"').starts_with(name));
        }
    }
    let Some(length) = length else {
        let why =
            format!("a message needs a `Content-Length` header of at most {MAX_LENGTH} bytes");
        return Ok(Some(Err(Malformed {
            id: Value::Null,
            error: refusal(ErrorCode::ParseError, why).into(),
        })));
    };
    let mut body = Vec::new();
    let is_whole = input.take(length).read_to_end(&mut body)? as u64 == length;
    surrogates::replace_lone(&mut body);
    let foreign = || {
        let error = refusal(ErrorCode::ParseError, "a message's `charset` must be utf-8").into();
        Malformed {
            id: serde_json::from_slice::<Value>(&body).unwrap_or_default()["id"].clone(),
            error,
        }
    };
    Ok(is_whole.then(|| if is_utf8 { parse(&body) } else { Err(foreign()) }))
}

fn parse(body: &[u8]) -> Result<Message, Malformed> {
    let value: Value = serde_json::from_slice(body).map_err(|why| Malformed {
        id: Value::Null,
        error: refusal(ErrorCode::ParseError, format!("the message is not JSON: {why}")).into(),
    })?;
    let id = value.get("id").cloned().unwrap_or_default();
    match serde_json::from_value(value) {
        // A request with an id of the wrong type would pass for a notification, and never be
        // answered.
        Ok(message) if id.is_null() || !matches!(message, Message::Notification(_)) => Ok(message),
        _ => {
            let why = "the message is no request, response or notification";
            Err(Malformed { id, error: refusal(ErrorCode::InvalidRequest, why).into() })
        }
    }
}

/// The way to the client, through standard output.
#[derive(Default)]
pub(crate) struct Client {
    requests: i32,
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
        self.requests = self.requests.wrapping_add(1);
        self.send(json!(Request::new(self.requests.into(), method.into(), params)));
        self.requests.into()
    }

    /// Shows the user a fault that belongs to no request and no file.
    pub(crate) fn complain(&mut self, message: &str) {
        self.notify(
            "window/showMessage",
            json!({ "type": 1, "message": format!("tuck: {message}") }),
        );
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let (body, mut output) = (message.to_string(), io::stdout().lock());
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.is_gone |= output.write_all(framed.as_bytes()).and_then(|()| output.flush()).is_err();
    }
}
