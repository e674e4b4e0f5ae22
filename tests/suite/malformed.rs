//! Malformed messages and invalid Unicode, sent to the real server.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::server::{start_indexed_client, wait_for_sample_call};
use crate::support::client::{frame_message, read_message};
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{}}}"#;

/// Runs a server to the end of `input`. Returns the `id` and error code of each response, and the log's lines.
fn run_server(input: &[u8]) -> (Vec<Value>, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write_file("input", input);
    let input = Stdio::from(File::open(sandbox.project.join("input")).unwrap());
    let output =
        sandbox.create_command(BINARY).arg("--stdio").env_remove("RETROGRAPH_LOG").stdin(input).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let mut stdout = &output.stdout[..];
    let responses = std::iter::from_fn(|| read_message(&mut stdout))
        .map(|response| json!([response["id"], response["error"]["code"]]));
    (responses.collect(), String::from_utf8(output.stderr).unwrap().lines().map(str::to_owned).collect())
}

/// Checks that each case gets its response and one log line, and that the next request gets its response.
fn check_cases(cases: &[(Vec<u8>, Option<Value>)]) {
    let probe = frame_message(r#"{"jsonrpc":"2.0","id":"probe","method":"unknown"}"#);
    let (mut input, mut expected) = (frame_message(INITIALIZE), vec![json!([0, null])]);
    for (message, response) in cases {
        input.extend([&message[..], &probe].concat());
        expected.extend(response.clone().into_iter().chain([json!(["probe", -32601])]));
    }
    let (responses, log) = run_server(&input);
    assert_eq!(responses, expected);
    assert_eq!(log.len(), cases.len(), "{log:?}");
    assert!(log.iter().all(|line| line.contains("malformed message") && !line.contains("SOURCE")), "{log:?}");
}

#[test]
fn malformed_body_gets_the_specified_error() {
    let make_message = |fields: &str| format!(r#"{{"jsonrpc":"2.0",{fields}}}"#);
    let cases = [
        (r#"{"jsonrpc": "2.0", "SOURCE""#.to_owned(), Some(json!([null, PARSE_ERROR]))),
        (String::new(), Some(json!([null, PARSE_ERROR]))),
        ("[".repeat(100_000) + &"]".repeat(100_000), Some(json!([null, PARSE_ERROR]))),
        ("[]".to_owned(), Some(json!([null, INVALID_REQUEST]))),
        (r#""SOURCE""#.to_owned(), Some(json!([null, INVALID_REQUEST]))),
        (r#"{"id":1,"method":"shutdown"}"#.to_owned(), Some(json!([1, INVALID_REQUEST]))),
        (make_message(r#""id":["SOURCE"],"method":"shutdown""#), Some(json!([null, INVALID_REQUEST]))),
        (make_message(r#""id":1.5,"method":"shutdown""#), Some(json!([null, INVALID_REQUEST]))),
        (make_message(r#""id":2,"method":7"#), Some(json!([2, INVALID_REQUEST]))),
        (make_message(r#""id":3,"method":"shutdown","params":"SOURCE""#), Some(json!([3, INVALID_REQUEST]))),
        (
            make_message(r#""id":4,"method":"textDocument/completion","params":{"textDocument":"SOURCE"}"#),
            Some(json!([4, -32602])),
        ),
        (INITIALIZE.to_owned(), Some(json!([0, INVALID_REQUEST]))),
        (make_message(r#""method":"textDocument/didOpen","params":{"textDocument":"SOURCE"}"#), None),
        (make_message(r#""id":5,"error":"SOURCE""#), None),
    ];
    check_cases(&cases.map(|(body, response)| (frame_message(body), response)));
}

#[test]
fn malformed_frame_does_not_consume_the_next_message() {
    let body = r#"{"jsonrpc":"2.0","method":"SOURCE"}"#;
    let lengths = ["-1", "SOURCE", "99999999999", "99999999999999999999999999", "1000000"].map(String::from);
    let lengths = lengths.into_iter().chain(
        (body.len() - 3..body.len() + 30).filter(|&length| length != body.len()).map(|length| length.to_string()),
    );
    let mut frames: Vec<String> = lengths.map(|length| format!("Content-Length: {length}\r\n\r\n{body}")).collect();
    frames.extend([
        body.to_owned(),
        format!("{body}\n"),
        format!("Content-Type: SOURCE\r\n\r\n{body}"),
        "SOURCE ".repeat(100_000),
    ]);
    check_cases(&frames.into_iter().map(|frame| (frame.into(), Some(json!([null, PARSE_ERROR])))).collect::<Vec<_>>());
}

#[test]
fn messages_before_initialize_are_rejected_and_truncated_input_ends_the_server() {
    let input = [
        frame_message(r#"{"jsonrpc":"2.0","id":1,"method":"shutdown"}"#),
        frame_message(r#"{"jsonrpc":"2.0","method":"initialized","params":{}}"#),
        format!("content-length:{}\nContent-Type: text/json\n\n{INITIALIZE}", INITIALIZE.len()).into(),
        b"Content-Length: 50\r\n\r\n{".into(),
    ];
    let (responses, log) = run_server(&input.concat());
    assert_eq!((responses, log.len()), (vec![json!([1, -32002]), json!([0, null])], 2));
}

#[test]
fn invalid_unicode_keeps_later_positions_in_each_encoding() {
    // The text in the JSON string, and its length in UTF-8, UTF-16 and UTF-32 as VS Code or Neovim counts it.
    let samples: [(&[u8], [usize; 3]); 8] = [
        (br"\ud83d", [3, 1, 1]),
        (br"\uDE00\ud83d\ud83d\ude00", [10, 4, 3]),
        (br"\\ud83d", [6, 6, 6]),
        (b"\xe9", [1, 1, 1]),
        (b"\xf0\x9f\x98", [3, 3, 3]),
        (b"\xed\xa0\xbd", [3, 1, 1]),
        (b"\xc0\x80", [2, 1, 1]),
        (b"\xf4\x90\x80\x80", [4, 2, 1]),
    ];
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    for (encoding_index, encoding) in ["utf-8", "utf-16", "utf-32"].into_iter().enumerate() {
        let (log, mut command) = (sandbox.get_home_directory().join("log"), sandbox.create_command(BINARY));
        command.stderr(File::create(&log).unwrap());
        let params = json!({"capabilities": {"general": {"positionEncodings": [encoding]}}});
        let mut client = TestClient::start_with(&sandbox, command, params);
        wait_for_sample_call(&mut client);
        for (sample, lengths) in samples {
            let notify = |method: &str, params: Value| {
                let message = json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string();
                let (before, after) = message.split_once("SAMPLE").unwrap();
                client.send_body([before.as_bytes(), sample, after.as_bytes()].concat());
            };
            let (uri, text) = (client.get_uri("new.py"), make_python_source("road", "x = 'SAMPLE'; depot.st"));
            let document = json!({"uri": uri, "languageId": "python", "version": 0, "text": text});
            notify("textDocument/didOpen", json!({"textDocument": document}));
            let position = json!({"line": 5, "character": "    x = '".len()});
            let change = json!({"range": {"start": position, "end": position}, "text": "SAMPLE"});
            notify(
                "textDocument/didChange",
                json!({"textDocument": {"uri": uri, "version": 1}, "contentChanges": [change]}),
            );
            assert_line_length(&mut client, "    x = ''; depot.st".len() + 2 * lengths[encoding_index]);
        }
        assert_eq!(fs::read_to_string(log).unwrap(), "");
    }
}

#[test]
fn edit_inside_a_surrogate_pair_keeps_later_positions() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    for (start, end) in [(9, 10), (10, 11), (10, 10)] {
        client.open_document("new.py", &make_python_source("road", "x = '🙂'; depot.st"));
        client.replace_range("new.py", [(5, start), (5, end)], "abc");
        assert_line_length(&mut client, "    x = '..'; depot.st".len() + "abc".len() - (end - start));
    }
}

/// A position past the end of line 5 is clamped, so the suggestion's range shows the server's length of that line.
#[track_caller]
fn assert_line_length(client: &mut TestClient, expected: usize) {
    let response =
        client.request("textDocument/inlineCompletion", client.make_completion_params("new.py", (5, 999), true));
    assert_eq!(response["result"][0]["range"]["end"]["character"], expected, "{response}");
}
