//! The server keeps its index current as files, buffers and workspace folders change.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::server::start_indexed_client;
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source, run_successfully};

pub const OTHER_CALL: &str = "depot.stamp_manifest(parcel, dock=route.outbound_dock)";

#[track_caller]
pub fn wait_for_call(client: &mut TestClient, call: &str) {
    client.wait_for_completion("new.py", &make_python_source("road", "depot.st$0"), &make_python_source("road", call));
}

#[track_caller]
pub fn wait_for_no_call(client: &mut TestClient) {
    let has_project_call = |line: &String| line.contains("loading_bay") || line.contains("outbound_dock");
    client.wait_until(|client| {
        Some(client.complete_and_accept("new.py", &make_python_source("road", "depot.st$0"), true))
            .filter(has_project_call)
            .map_or(Ok(()), Err)
    });
}

#[test]
fn watcher_detects_edits_renames_deletions_and_new_directories() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    sandbox.write_sample_files("ship", OTHER_CALL);
    wait_for_call(&mut client, OTHER_CALL);
    fs::rename(sandbox.project.join("ship"), sandbox.project.join("moved")).unwrap();
    sandbox.write_sample_files("moved", SAMPLE_CALL);
    wait_for_call(&mut client, SAMPLE_CALL);
    fs::remove_dir_all(sandbox.project.join("moved")).unwrap();
    wait_for_no_call(&mut client);
    for call in [OTHER_CALL, SAMPLE_CALL] {
        // Simulates a branch switch.
        _ = fs::remove_dir_all(sandbox.project.join("deep"));
        sandbox.write_sample_files("deep/down/ship", OTHER_CALL);
        wait_for_call(&mut client, OTHER_CALL);
        sandbox.write_sample_files("deep/down/ship", call);
        wait_for_call(&mut client, call);
    }
    sandbox.write_file(".gitignore", "down/\n");
    wait_for_no_call(&mut client);
}

#[test]
fn recreated_or_replaced_project_directory_is_indexed_again() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    fs::remove_dir_all(&sandbox.project).unwrap();
    wait_for_no_call(&mut client);
    sandbox.write_sample_files("ship", OTHER_CALL);
    wait_for_call(&mut client, OTHER_CALL);

    sandbox.write_sample_files("../home/clone/ship", SAMPLE_CALL);
    fs::rename(&sandbox.project, sandbox.get_home_directory().join("old")).unwrap();
    fs::rename(sandbox.get_home_directory().join("clone"), &sandbox.project).unwrap();
    wait_for_call(&mut client, SAMPLE_CALL);
    // The watches must have moved to the new directories.
    sandbox.write_sample_files("ship", OTHER_CALL);
    wait_for_call(&mut client, OTHER_CALL);
}

/// Starts a server in which the libc `function` is replaced with a C function that has `body`.
#[cfg(target_os = "linux")]
fn start_with_mock(sandbox: &Sandbox, function: &str, body: &str) -> TestClient {
    let [source, library] = ["mock.c", "mock.so"].map(|name| sandbox.get_home_directory().join(name));
    fs::write(&source, format!("#include <errno.h>\nint {function}() {{ {body} }}\n")).unwrap();
    run_successfully(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    let mut command = sandbox.create_command(BINARY);
    command.env("LD_PRELOAD", library);
    let mut client = TestClient::start_with(sandbox, command, json!({}));
    wait_for_call(&mut client, SAMPLE_CALL);
    client
}

#[test]
#[cfg(target_os = "linux")]
fn disk_is_polled_at_the_watch_limit_and_without_a_watcher() {
    for (function, error) in [("inotify_add_watch", "ENOSPC"), ("inotify_init1", "EMFILE")] {
        let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
        let mut client = start_with_mock(&sandbox, function, &format!("errno = {error}; return -1;"));
        sandbox.write_sample_files("ship", OTHER_CALL);
        wait_for_call(&mut client, OTHER_CALL);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn saving_or_closing_a_buffer_reads_its_file_when_watches_report_nothing() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    // Simulates a network drive: adding a watch succeeds, but no events arrive.
    let mut client = start_with_mock(&sandbox, "inotify_add_watch", "static int id; return ++id;");
    let paths = ["air", "rail", "sea"].map(|name| format!("ship/{name}.py"));
    sandbox.write_sample_files("ship", OTHER_CALL);
    for path in &paths {
        client.notify("textDocument/didSave", json!({"textDocument": {"uri": client.get_uri(path)}}));
    }
    wait_for_call(&mut client, OTHER_CALL);
    paths.iter().for_each(|path| client.open_document(path, ""));
    sandbox.write_sample_files("ship", SAMPLE_CALL);
    paths.iter().for_each(|path| client.close_document(path));
    wait_for_call(&mut client, SAMPLE_CALL);
}

#[test]
fn buffers_override_the_disk_until_they_are_closed() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    let names = ["air", "rail", "sea"];
    names
        .iter()
        .for_each(|name| client.open_document(&format!("ship/{name}.py"), &make_python_source(name, OTHER_CALL)));
    wait_for_call(&mut client, OTHER_CALL);
    names.iter().for_each(|name| client.close_document(&format!("ship/{name}.py")));
    wait_for_call(&mut client, SAMPLE_CALL);
}

#[test]
fn open_buffer_of_an_ignored_file_is_not_indexed() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".gitignore", "private/\n");
    let mut client = TestClient::start(&sandbox);
    for name in ["air", "rail", "sea", "tram", "van"] {
        client.open_document(&format!("private/{name}.py"), &make_python_source(name, OTHER_CALL));
    }
    for name in ["air", "rail"] {
        client.open_document(&format!("{name}.py"), &make_python_source(name, SAMPLE_CALL));
    }
    wait_for_call(&mut client, SAMPLE_CALL);
}

#[test]
fn untitled_buffers_need_no_workspace_and_workspace_folders_can_be_added_and_removed() {
    let (sandbox, second) = (Sandbox::with_sample_files("ship", OTHER_CALL), Sandbox::new());
    let mut client =
        TestClient::start_with(&sandbox, sandbox.create_command(BINARY), json!({"workspaceFolders": null}));
    ["air", "rail", "sea"]
        .iter()
        .for_each(|name| client.open_document(&format!("untitled:{name}"), &make_python_source(name, SAMPLE_CALL)));
    client.wait_for_completion(
        "untitled:new",
        &make_python_source("road", "depot.st$0"),
        &make_python_source("road", SAMPLE_CALL),
    );
    ["air", "rail", "sea"].iter().for_each(|name| client.close_document(&format!("untitled:{name}")));

    let workspace_folders =
        [second.project.to_str().unwrap(), ""].map(|path| json!({"uri": client.get_uri(path), "name": "folder"}));
    client.notify("workspace/didChangeWorkspaceFolders", json!({"event": {"added": workspace_folders, "removed": []}}));
    wait_for_call(&mut client, OTHER_CALL);
    client.notify(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": [], "removed": [workspace_folders[1]]}}),
    );
    wait_for_no_call(&mut client);
}

#[test]
fn home_directory_is_not_indexed() {
    let sandbox = Sandbox::with_sample_files("ship", OTHER_CALL);
    let mut command = sandbox.create_command(BINARY);
    command.env("HOME", &sandbox.project);
    let mut client = TestClient::start_with(&sandbox, command, json!({}));
    ["van", "tram"]
        .iter()
        .for_each(|name| client.open_document(&format!("{name}.py"), &make_python_source(name, SAMPLE_CALL)));
    wait_for_call(&mut client, SAMPLE_CALL);
    assert_eq!(fs::read_dir(&sandbox.cache).unwrap().count(), 1);
}

#[test]
fn two_servers_share_an_index_and_one_continues_after_the_other_exits() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let (first, mut second) = (start_indexed_client(&sandbox), start_indexed_client(&sandbox));
    sandbox.write_sample_files("ship", OTHER_CALL);
    drop(first);
    wait_for_call(&mut second, OTHER_CALL);
    wait_for_call(&mut TestClient::start(&sandbox), OTHER_CALL);
}

#[test]
fn most_recent_edit_takes_precedence() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = start_indexed_client(&sandbox);
    // The first edit must outweigh the two unedited files, and the second edit must outweigh the first.
    for (name, call) in [("air", OTHER_CALL), ("sea", SAMPLE_CALL)] {
        let path = format!("ship/{name}.py");
        client.open_document(&path, &make_python_source(name, ""));
        client.replace_range(&path, [(5, 4); 2], call);
        wait_for_call(&mut client, call);
    }
}
