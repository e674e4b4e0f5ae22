//! Parses JSON-RPC messages. Errors never quote a message, because it may contain source text.

use std::io::BufRead;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};

use super::framing::FrameReader;
use super::unicode::repair_json;

pub enum Message {
    /// A request or a notification.
    Request(Request),
    Response(Response),
    /// The `id` and the error of the reply to a malformed message.
    Malformed(Id, Error),
}

/// Yields one item for each message, well-formed or not, until `input` ends.
pub fn read_messages(input: impl BufRead) -> impl Iterator<Item = Message> {
    let mut reader = FrameReader::new(input);
    std::iter::from_fn(move || {
        Some(match reader.read_frame(parse_json)? {
            Ok(Value::Object(fields)) => parse_message(fields),
            Ok(_) => reject_request(Id::Null, "expected a JSON object"),
            Err(error) => {
                Message::Malformed(Id::Null, Error { message: error.to_string().into(), ..Error::parse_error() })
            }
        })
    })
}

fn parse_json(body: &[u8]) -> Result<Value> {
    serde_json::from_str(&repair_json(body)).map_err(|error| anyhow!("invalid JSON: {error}"))
}

fn parse_message(mut fields: Map<String, Value>) -> Message {
    let id = match fields.get("id") {
        None => None,
        Some(Value::String(id)) => Some(Id::String(id.clone())),
        Some(id) => Some(id.as_i64().map_or(Id::Null, Id::Number)),
    };
    let reply_id = id.clone().unwrap_or_default();
    if !fields.contains_key("method") && (fields.contains_key("result") || fields.contains_key("error")) {
        return Message::Response(serde_json::from_value(fields.into()).unwrap_or_else(|_| {
            // A response gets no reply. The pending request with this `id` fails instead.
            log::warn!("malformed message: invalid response");
            Response::from_error(reply_id, Error::invalid_request())
        }));
    }
    if id == Some(Id::Null) {
        return reject_request(reply_id, "`id` must be an integer or a string");
    }
    if fields.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return reject_request(reply_id, "`jsonrpc` must be \"2.0\"");
    }
    let Some(Value::String(method)) = fields.remove("method") else {
        return reject_request(reply_id, "`method` must be a string");
    };
    let request = match fields.remove("params") {
        None | Some(Value::Null) => Request::build(method),
        Some(params @ (Value::Object(_) | Value::Array(_))) => Request::build(method).params(params),
        Some(_) => return reject_request(reply_id, "`params` must be an object or an array"),
    };
    Message::Request(if let Some(id) = id { request.id(id) } else { request }.finish())
}

fn reject_request(id: Id, reason: &'static str) -> Message {
    Message::Malformed(id, Error { message: reason.into(), ..Error::invalid_request() })
}
