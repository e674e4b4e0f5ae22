//! Status notifications, commands, prefetching and settings changes.

use std::fs::{self, File};

use retrograph::settings::Settings;
use serde_json::{Value, json};

use crate::get_repository_root;
use crate::server::{completes_sample_call, get_shown_messages, start_indexed_client, wait_for_sample_call};
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source};

fn start_client_with_status(sandbox: &Sandbox, settings: Value) -> TestClient {
    let capabilities = json!({"textDocument": {"inlineCompletion": {}}, "experimental": {"retrographStatus": true}});
    let params = json!({"capabilities": capabilities, "initializationOptions": settings});
    TestClient::start_with(sandbox, sandbox.create_command(BINARY), params)
}

fn execute_command(client: &mut TestClient, command: &str) -> String {
    let response = client.request("workspace/executeCommand", json!({"command": format!("retrograph.{command}")}));
    response["result"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned()
}

fn send_settings(client: &mut TestClient, settings: Value) {
    client.notify("workspace/didChangeConfiguration", json!({"settings": {"retrograph": settings}}));
}

/// Waits until the latest status is `expected`. Returns the states received since the previous call.
#[track_caller]
fn wait_for_state(client: &mut TestClient, expected: &str) -> Vec<String> {
    let mut states = Vec::new();
    client.wait_until(|client| {
        client.receive_pending_messages();
        let statuses = client.notifications.extract_if(.., |message| message["method"] == "retrograph/status");
        states.extend(statuses.map(|status| status["params"]["state"].as_str().unwrap().to_owned()));
        states.dedup();
        if states.last().is_some_and(|state| state == expected) { Ok(()) } else { Err(format!("{states:?}")) }
    });
    states
}

#[test]
fn status_is_ready_after_indexing_and_pausing_stops_suggestions() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    // A smaller project would be indexed before the models finish loading.
    sandbox.write_file(
        "fleet.py",
        (0..1000).map(|index| format!("def berth_{index}():\n    return {index}\n")).collect::<String>(),
    );
    let mut client = start_client_with_status(&sandbox, Value::Null);
    assert_eq!(wait_for_state(&mut client, "ready"), ["loading", "indexing", "ready"]);
    assert!(completes_sample_call(&mut client, true));
    assert_eq!(execute_command(&mut client, "pause"), "paused");
    wait_for_state(&mut client, "paused");
    assert_eq!(
        client.complete_and_accept("new.py", &make_python_source("road", "depot.st$0"), true),
        make_python_source("road", "depot.st")
    );
    assert_eq!(execute_command(&mut client, "explain"), "paused");
    execute_command(&mut client, "pause");
    assert!(completes_sample_call(&mut client, true));
}

#[test]
fn explain_and_source_commands_describe_the_latest_request() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    client.open_document("new.py", &make_python_source("road", "depot.st  # Why "));
    client.request_ghost_text("new.py", (5, 12), true);
    let explanation = execute_command(&mut client, "explain");
    assert!(explanation.starts_with("suggested at new.py:6") && explanation.contains("from ship/"), "{explanation}");
    assert_eq!(client.request_ghost_text("new.py", (5, 20), false), "");
    let explanation = execute_command(&mut client, "explain");
    assert!(explanation.starts_with("no suggestion at new.py:6") && explanation.contains("Comments"), "{explanation}");
    // The test client does not open documents, so the location is shown as a message.
    let source = execute_command(&mut client, "source");
    assert!(source.contains("is based on ship/") && source.ends_with(".py:6"), "{source}");
    client.receive_pending_messages();
    assert_eq!(get_shown_messages(&client).last().unwrap(), &format!("retrograph: {source}"));
}

#[test]
fn cursor_moves_and_edits_prefetch_the_context_without_claiming_other_features() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let (log, mut command) = (sandbox.get_home_directory().join("log"), sandbox.create_command(BINARY));
    command.env("RETROGRAPH_LOG", "debug").stderr(File::create(&log).unwrap());
    let mut client = TestClient::start_with(&sandbox, command, json!({}));
    let wait_for_prefetch = |client: &mut TestClient, line| {
        client.wait_until(|_| {
            let log = fs::read_to_string(&log).unwrap();
            if log.contains(&format!("prepared for line {line}\n")) { Ok(()) } else { Err(log) }
        });
    };
    client.open_document("new.py", &make_python_source("road", "pass"));
    client.notify("retrograph/cursor", client.make_completion_params("new.py", (4, 4), false));
    wait_for_prefetch(&mut client, 5);
    client.replace_range("new.py", [(5, 8); 2], "\n    ");
    wait_for_prefetch(&mut client, 7);

    let features: Vec<_> =
        client.capabilities.as_object().unwrap().keys().filter(|key| key.ends_with("Provider")).collect();
    assert!(features.iter().all(|key| key.starts_with("inlineCompletion") || key.starts_with("executeCommand")));
}

#[test]
fn changes_to_both_settings_files_take_effect() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    let mut wait_for_suggestions_shown = |expected| {
        client.wait_until(|client| {
            (completes_sample_call(client, false) == expected).then_some(()).ok_or(format!("expected {expected}"))
        });
    };
    fs::create_dir(sandbox.get_home_directory().join("retrograph")).unwrap();
    fs::write(sandbox.get_home_directory().join("retrograph/config.toml"), "confidence = 1").unwrap();
    wait_for_suggestions_shown(false);
    sandbox.write_file(".retrograph.toml", "confidence = 0.3");
    wait_for_suggestions_shown(true);
}

#[test]
fn additional_directory_is_indexed_once_it_is_configured() {
    let (sandbox, library) = (Sandbox::new(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
    let mut client = start_client_with_status(&sandbox, Value::Null);
    wait_for_state(&mut client, "ready");
    assert!(!completes_sample_call(&mut client, true));
    send_settings(&mut client, json!({"folders": [library.project]}));
    wait_for_sample_call(&mut client);
}

#[test]
fn models_reload_on_new_settings_even_after_a_failure_and_buffers_stay_indexed() {
    let sandbox = Sandbox::new();
    let mut client =
        start_client_with_status(&sandbox, json!({"layers": sandbox.get_home_directory().join("missing")}));
    for name in ["air", "rail", "sea"] {
        client.open_document(&format!("{name}.py"), &make_python_source(name, SAMPLE_CALL));
    }
    wait_for_state(&mut client, "failed");
    assert!(execute_command(&mut client, "explain").contains("missing"));
    for threads in [1, 2] {
        send_settings(&mut client, json!({"threads": threads}));
        assert!(wait_for_state(&mut client, "ready").contains(&"loading".to_owned()));
        assert!(completes_sample_call(&mut client, true));
        client.notifications.clear();
    }
}

#[test]
fn vscode_manifest_matches_the_server_version_and_settings() {
    let manifest: Value =
        serde_json::from_slice(&fs::read(get_repository_root().join("editors/vscode/package.json")).unwrap()).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
    let properties = manifest["contributes"]["configuration"]["properties"].as_object().unwrap();
    let mut manifest_keys: Vec<&str> =
        properties.keys().map(|key| &key["retrograph.".len()..]).filter(|&key| key != "server").collect();
    let problem = Settings::resolve(None, &json!({"?": 0})).1.pop().unwrap();
    let mut server_keys: Vec<&str> = problem.split_once("the settings are ").unwrap().1.split(", ").collect();
    manifest_keys.sort_unstable();
    server_keys.sort_unstable();
    assert_eq!(manifest_keys, server_keys);

    // A key that `.retrograph.toml` cannot set must not be settable by a VS Code workspace either.
    let sandbox = Sandbox::new();
    for key in server_keys {
        sandbox.write_file(".retrograph.toml", format!("{key} = '/'"));
        let problems = Settings::resolve(Some(&sandbox.project), &Value::Null).1;
        let is_rejected = problems.iter().any(|problem| problem.contains("a project cannot set"));
        assert_eq!(properties[&format!("retrograph.{key}")]["scope"] == "machine", is_rejected, "{key}");
    }
}
