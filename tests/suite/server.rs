//! Completion requests and the server's lifecycle, over the protocol.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, io, thread};

use serde_json::{Value, json};

use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source, usage};

/// Starts a client, and waits until its server has indexed the [`SAMPLE_CALL`] in `sandbox`.
pub fn start_indexed_client(sandbox: &Sandbox) -> TestClient {
    let mut client = TestClient::start(sandbox);
    wait_for_sample_call(&mut client);
    client
}

#[track_caller]
pub fn wait_for_sample_call(client: &mut TestClient) {
    let expected = make_python_source("road", SAMPLE_CALL);
    client.wait_for_completion("new.py", &make_python_source("road", "depot.st$0"), &expected);
}

pub fn completes_sample_call(client: &mut TestClient, is_invoked: bool) -> bool {
    let completed = client.complete_and_accept("new.py", &make_python_source("road", "depot.st$0"), is_invoked);
    completed == make_python_source("road", SAMPLE_CALL)
}

/// Returns a file that is long enough to fill the prompt.
fn read_long_python_file() -> String {
    fs::read_to_string(crate::get_repository_root().join("models/architectures/retrocode.py")).unwrap()
}

pub fn get_shown_messages(client: &TestClient) -> Vec<&str> {
    let notifications = client.notifications.iter().filter(|message| message["method"] == "window/showMessage");
    notifications.map(|message| message["params"]["message"].as_str().unwrap()).collect()
}

#[test]
fn reports_indexing_and_completes_python_and_cpp_from_other_files() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let make_cpp_source = |name, line| {
        format!(
            "#include \"kiln.h\"\r\n\r\nvoid fire_{name}(Kiln& kiln) {{\r\n\
            \tif (kiln.is_cold()) {{\r\n\t\t{line}\r\n\t}}\r\n}}"
        )
    };
    let line = "kiln.ramp_to(kBisqueKelvin, \"slow\");";
    for name in ["cup", "jug", "urn"] {
        sandbox.write_file(&format!("{name}.cpp"), make_cpp_source(name, line));
    }
    let mut client = start_indexed_client(&sandbox);
    for marked_line in ["kiln.ra$0", "kiln.ramp_to($0);", "kiln.ramp_to(kBisqueKelvin, \"s$0\");"] {
        assert_eq!(
            client.complete_and_accept("pot.cpp", &make_cpp_source("pot", marked_line), true),
            make_cpp_source("pot", line)
        );
    }
    let progress: Vec<&Value> = client.notifications.iter().map(|message| &message["params"]["value"]).collect();
    assert_eq!([&progress[0]["title"], &progress.last().unwrap()["kind"]], ["Indexing", "end"]);
    assert!(client.capabilities["completionProvider"].is_null());
}

#[test]
fn automatic_trigger_suggests_code_but_skips_comments_and_strings() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    assert!(completes_sample_call(&mut client, false));
    for marked_line in ["# The parcel is $0", "\"\"\"Ships the $0\"\"\"", "raise ValueError(\"$0"] {
        let buffer = make_python_source("road", marked_line);
        assert_eq!(client.complete_and_accept("new.py", &buffer, false), buffer.replace("$0", ""));
        assert_ne!(client.complete_and_accept("new.py", &buffer, true), buffer.replace("$0", ""));
    }
}

#[test]
fn license_headers_and_special_tokens_do_not_affect_the_suggestion() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let header =
        "# Licensed under the Apache License, Version 2.0 (the \"License\");\n".repeat(12) + "END = '<|endoftext|>'\n";
    let make_source = |line| header.clone() + &make_python_source("road", line);
    assert_eq!(
        start_indexed_client(&sandbox).complete_and_accept("new.py", &make_source("depot.st$0"), false),
        make_source(SAMPLE_CALL)
    );
}

#[test]
fn client_without_inline_completion_gets_a_menu_item_in_its_position_encoding() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    for (encoding, word_start) in [("utf-8", 24), ("utf-16", 21), ("utf-32", 20)] {
        let capabilities = json!({"capabilities": {"general": {"positionEncodings": ["utf-7", encoding]}}});
        let mut client = TestClient::start_with(&sandbox, sandbox.create_command(BINARY), capabilities);
        assert_eq!(client.capabilities["positionEncoding"], encoding);
        assert!(client.capabilities["completionProvider"].is_object());
        client.open_document("new.py", &make_python_source("road", "x = 'é🙂'; depot.sto"));
        let make_position = |character| json!({"line": 5, "character": character});
        let range = json!({"start": make_position(word_start), "end": make_position(word_start + 3)});
        let expected_edit = json!({"newText": SAMPLE_CALL[6..], "range": range});
        client.wait_until(|client| {
            let params = client.make_completion_params("new.py", (5, word_start + 3), true);
            let list = client.request("textDocument/completion", params)["result"].take();
            let item = &list["items"][0];
            if item["textEdit"] == expected_edit && item["label"] == SAMPLE_CALL[6..] && list["isIncomplete"] == true {
                Ok(())
            } else {
                Err(list.to_string())
            }
        });
    }
}

#[test]
fn every_request_in_a_burst_gets_a_response_and_the_latest_supersedes_the_others() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    client.open_document("new.py", &make_python_source("road", ""));
    let mut request_ids = Vec::new();
    for (column, character) in (4..).zip("fee = parcel.weight * 3; ".repeat(6).chars().chain("depot.st".chars())) {
        if let Some(previous_id) = request_ids.last().filter(|_| column % 2 == 0) {
            client.notify("$/cancelRequest", json!({"id": previous_id}));
        }
        client.replace_range("new.py", [(5, column); 2], &character.to_string());
        let params = client.make_completion_params("new.py", (5, column + 1), true);
        request_ids.push(client.send_request("textDocument/inlineCompletion", params));
    }
    let responses: Vec<Value> = request_ids.iter().map(|&id| client.wait_for_response(id)).collect();
    assert!(responses.last().unwrap()["result"][0]["insertText"].as_str().unwrap().starts_with("ow_parcel("));
    assert!(responses.iter().all(|response| response["error"].is_null() || response["error"]["code"] == -32800));
    assert!(responses.iter().filter(|response| response["result"][0].is_object()).count() < responses.len() / 2);
}

#[test]
fn unusual_documents_and_positions_do_not_cause_errors() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    assert_eq!(client.request_ghost_text("never-opened.py", (0, 0), true), "");
    assert_eq!(client.complete_and_accept("long.py", &format!("x = [{}$0", "1,".repeat(100_000)), true).len(), 200_005);
    let nested = format!("x = {}1{}", "(\n".repeat(5000), "\n)".repeat(5000));
    let dense = format!("{}\n'{}'", "𝛑".repeat(200), "𝛑".repeat(240));
    for text in ["", "\u{feff}", "\r", "x = '𝛑'", "\t\t\n\n\n", "\0\u{1}", &nested, &dense] {
        client.open_document("unusual.py", text);
        for cursor in [(0, 0), (0, 6), (0, 999), (1, 999), (5000, 1), (99_999, 0)] {
            client.request_ghost_text("unusual.py", cursor, true);
        }
    }
    wait_for_sample_call(&mut client);
}

#[test]
fn settings_apply_without_a_restart_and_an_invalid_value_is_reported_once() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    for _ in 0..2 {
        client.notify(
            "workspace/didChangeConfiguration",
            json!({"settings": {"retrograph": {"confidence": 1, "menu": 3}}}),
        );
        assert_eq!(
            client.complete_and_accept("new.py", &make_python_source("road", "depot.st$0"), false),
            make_python_source("road", "depot.st")
        );
    }
    assert_eq!(
        get_shown_messages(&client),
        [r#"retrograph: the editor's settings: `menu` must be "auto", "always" or "never", not 3"#]
    );
}

#[test]
fn exits_on_the_exit_notification_and_when_the_client_disappears() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    assert!(client.request("shutdown", Value::Null)["error"].is_null());
    client.notify("exit", Value::Null);
    assert!(client.server.wait().unwrap().success());

    // Standard input closes while the worker is busy.
    let mut client = start_indexed_client(&sandbox);
    client.open_document("new.py", &read_long_python_file());
    client.request_ghost_text("new.py", (100, 0), true);
    client.server.stdin.take();
    assert_eq!(client.server.wait().unwrap().code(), Some(1));

    // The client process dies, but another of its children keeps the pipe open.
    let mut parent = std::process::Command::new("sleep").arg("60").spawn().unwrap();
    let mut client =
        TestClient::start_with(&sandbox, sandbox.create_command(BINARY), json!({"processId": parent.id()}));
    parent.kill().unwrap();
    parent.wait().unwrap();
    client.wait_until(|client| {
        client.server.try_wait().unwrap().map(drop).ok_or("the server is still running".to_owned())
    });
}

#[test]
fn server_becomes_idle_and_uses_under_500_megabytes() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    client.open_document("new.py", &read_long_python_file());
    client.request_ghost_text("new.py", (100, 0), true);
    client.wait_for_index();
    let process_id = client.server.id();
    client.wait_until(|_| {
        let cpu_seconds = usage::read_cpu_seconds(process_id);
        thread::sleep(Duration::from_millis(500));
        (usage::read_cpu_seconds(process_id) == cpu_seconds).then_some(()).ok_or("the server is still busy".to_owned())
    });
    let sizes = [usage::RESIDENT_MEMORY_FIELD, usage::PEAK_MEMORY_FIELD]
        .map(|field| usage::read_memory_megabytes(process_id, field));
    assert!(sizes.iter().all(|&megabytes| megabytes < 500), "{sizes:?}");
}

#[test]
fn log_contains_no_source_text() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut command = sandbox.create_command(BINARY);
    command.env("RETROGRAPH_LOG", "trace").env("RUST_LOG", "trace").stderr(Stdio::piped());
    let mut client = TestClient::start_with(&sandbox, command, json!({}));
    wait_for_sample_call(&mut client);
    client.server.stdin.take();
    let log = io::read_to_string(client.server.stderr.take().unwrap()).unwrap();
    assert!(log.contains("passes") && !log.contains("parcel"), "{log}");
}

#[test]
fn megabyte_line_adds_little_to_the_peak_memory() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    client.wait_for_index();
    let baseline = usage::read_memory_megabytes(client.server.id(), usage::PEAK_MEMORY_FIELD);
    for value in [format!("[{}]", "1,".repeat(500_000)), format!("f'{}'", r"{a}\n".repeat(200_000))] {
        let make_source = |line| format!("TABLE = {value}\n{}", make_python_source("road", line));
        assert!(client.complete_and_accept("table.py", &make_source("depot.st$0"), true) == make_source(SAMPLE_CALL));
    }
    let peak = usage::read_memory_megabytes(client.server.id(), usage::PEAK_MEMORY_FIELD);
    assert!(peak < baseline + 40, "{baseline} MB, then {peak} MB");
}
