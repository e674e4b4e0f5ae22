//! Revisions, retries, authorization, proxies and the shared cache, against a mock Hugging Face Hub.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use retrograph::setup::manifest::BACKBONE;

use crate::downloads::create_sandbox_without_backbone;
use crate::support::hub::{MockHub, create_snapshot, send_file, send_response};
use crate::support::{ASSETS, Sandbox, run_expecting_error};

const COMMITS: [&str; 2] = ["1111111111111111111111111111111111111111", "2222222222222222222222222222222222222222"];
/// The served weights are not a checkpoint, so this error means that all downloads succeeded.
const CONVERSION_ERROR: &str = "cannot convert the model";

fn read_config() -> Vec<u8> {
    fs::read(ASSETS.backbone_directory.join("config.json")).unwrap()
}

fn send_not_found(_: &str, stream: &mut TcpStream) {
    send_response(stream, "404 Not Found", 0, b"");
}

/// Serves an unsharded repository in which every file except `config.json` contains `content`.
fn send_repository(request: &str, stream: &mut TcpStream, headers: &str, content: &[u8]) {
    if request.contains("index.json") {
        return send_not_found(request, stream);
    }
    let content = if request.contains("config.json") { &read_config() } else { content };
    send_file(request, stream, headers, content, usize::MAX);
}

/// Runs `setup` for a backbone without pinned checksums, and returns its error message.
fn run_unpinned_setup(command: &mut Command) -> String {
    run_expecting_error(command.args(["setup", "--set", "backbone=tiny/model"]))
}

fn read_downloaded_weights(sandbox: &Sandbox) -> String {
    let mut entries = fs::read_dir(sandbox.cache.join("models")).unwrap().flatten();
    entries.find_map(|entry| fs::read_to_string(entry.path().join("model.safetensors")).ok()).unwrap()
}

#[test]
fn transient_statuses_and_closed_connections_are_retried() {
    let request_count = AtomicUsize::new(0);
    let hub = MockHub::start(move |request, stream| match request_count.fetch_add(1, Ordering::SeqCst) {
        0 => send_response(stream, "408 Request Timeout", 0, b""),
        1 => (),
        4 => send_response(stream, "429 Too Many Requests\r\nRetry-After: 1", 0, b""),
        5 => send_response(stream, "503 Service Unavailable", 0, b""),
        _ => send_repository(request, stream, "", b"weights"),
    });
    let sandbox = Sandbox::new();
    assert!(run_unpinned_setup(&mut hub.create_command(&sandbox)).contains(CONVERSION_ERROR));
    assert_eq!(read_downloaded_weights(&sandbox), "weights");
}

#[test]
fn permanent_failures_and_long_retry_after_delays_are_not_retried() {
    let statuses = [
        ("403 Forbidden", "HF_TOKEN"),
        ("429 Too Many Requests\r\nRetry-After: 3600", "retry after 3600 s"),
        ("503 Service Unavailable\r\nRetry-After: Fri, 01 Jan 2100 00:00:00 GMT", "retry after"),
    ];
    for (status, expected) in statuses {
        let hub = MockHub::start(move |_, stream| send_response(stream, status, 0, b""));
        let message = run_unpinned_setup(&mut hub.create_command(&Sandbox::new()));
        assert!(message.contains(expected) && hub.requests.len() == 1, "{message}");
    }
}

#[test]
fn download_survives_repeated_disconnects_while_it_makes_progress() {
    let hub = MockHub::start(|request, stream| match request.contains("tokenizer.json") {
        true => send_not_found(request, stream),
        false => send_file(request, stream, "", &read_config(), 50),
    });
    assert!(
        run_expecting_error(hub.create_command(&create_sandbox_without_backbone()).arg("setup"))
            .contains("could not download tokenizer.json")
    );
}

#[test]
fn partial_file_is_resumed_only_for_the_same_commit_and_etag() {
    let [old_commit, new_commit] = COMMITS.map(|commit| format!("\r\nX-Repo-Commit: {commit}"));
    let cases = [
        (&*old_commit, &*old_commit, "old WEIGHTS"),
        (&old_commit, &new_commit, "NEW WEIGHTS"),
        ("\r\nETag: \"a\"", "\r\nETag: \"a\"", "old WEIGHTS"),
        ("\r\nETag: \"a\"", "\r\nETag: \"b\"", "NEW WEIGHTS"),
    ];
    for (old_headers, new_headers, expected) in cases {
        let (sandbox, old_headers, new_headers) = (Sandbox::new(), old_headers.to_owned(), new_headers.to_owned());
        let interrupted_hub = MockHub::start(move |request, stream| match request.contains("safetensors ") {
            true if request.contains("range") => send_not_found(request, stream),
            true => send_file(request, stream, &old_headers, b"old weights", 4),
            false => send_repository(request, stream, &old_headers, b"{}"),
        });
        assert!(
            run_unpinned_setup(&mut interrupted_hub.create_command(&sandbox)).contains("download model.safetensors")
        );
        let hub = MockHub::start(move |request, stream| send_repository(request, stream, &new_headers, b"NEW WEIGHTS"));
        assert!(run_unpinned_setup(&mut hub.create_command(&sandbox)).contains(CONVERSION_ERROR));
        assert_eq!(read_downloaded_weights(&sandbox), expected);
    }
}

#[test]
fn file_that_differs_from_its_metadata_is_rejected() {
    let changing_hub = MockHub::start(|request, stream| {
        send_repository(request, stream, if request.starts_with("HEAD") { "\r\nETag: a" } else { "\r\nETag: b" }, b"");
    });
    assert!(run_unpinned_setup(&mut changing_hub.create_command(&Sandbox::new())).contains("changed on the server"));
    let headers = format!("\r\nX-Linked-Etag: \"{}\"", "0".repeat(64));
    let corrupt_hub = MockHub::start(move |request, stream| send_repository(request, stream, &headers, b""));
    assert!(run_unpinned_setup(&mut corrupt_hub.create_command(&Sandbox::new())).contains("wrong checksum"));
}

#[test]
fn only_status_404_means_that_a_checkpoint_is_not_sharded() {
    let hub = MockHub::start(|request, stream| match request.contains("index.json") {
        true => send_response(stream, "403 Forbidden", 0, b""),
        false => send_repository(request, stream, "", b"{}"),
    });
    let message = run_unpinned_setup(&mut hub.create_command(&Sandbox::new()));
    assert!(message.contains("model.safetensors.index.json") && message.contains("403"), "{message}");
}

#[test]
fn main_is_resolved_once_and_the_token_is_not_sent_to_the_storage_host() {
    let storage = MockHub::start(|request, stream| send_repository(request, stream, "", b"{}"));
    let storage_address = storage.address.clone();
    let hub = MockHub::start(move |request, stream| {
        let (path, commit) = (request.split(' ').nth(1).unwrap(), COMMITS[0]);
        send_response(
            stream,
            &format!("302 Found\r\nX-Repo-Commit: {commit}\r\nLocation: {storage_address}{path}"),
            0,
            b"",
        );
    });
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.get_hub_home()).unwrap();
    fs::write(sandbox.get_hub_home().join("token"), "from-home\n").unwrap();
    sandbox.write_file("token", "from-path\n");
    for (variable, value, token) in
        [("HF_TOKEN", "", "from-home"), ("HF_TOKEN_PATH", "token", "from-path"), ("HF_TOKEN", "direct", "direct")]
    {
        assert!(run_unpinned_setup(hub.create_command(&sandbox).env(variable, value)).contains(CONVERSION_ERROR));
        let requests: Vec<String> = hub.requests.try_iter().collect();
        assert!(requests.iter().all(|request| request.ends_with(&format!("Bearer {token}"))), "{requests:?}");
        assert!(requests[0].contains("/main/") && requests[1..].iter().all(|request| request.contains(COMMITS[0])));
        assert_eq!(storage.requests.try_iter().filter(|request| !request.contains("Bearer")).count(), requests.len());
    }
}

#[test]
fn rejected_token_does_not_block_a_public_model() {
    let hub = MockHub::start(|request, stream| match request.contains("Bearer") {
        true => send_response(stream, "401 Unauthorized", 0, b""),
        false => send_repository(request, stream, "", b"{}"),
    });
    assert!(
        run_unpinned_setup(hub.create_command(&Sandbox::new()).env("HF_TOKEN", "expired")).contains(CONVERSION_ERROR)
    );
}

#[test]
fn pinned_files_come_from_the_shared_cache_if_their_checksum_matches() {
    let (sandbox, hub) = (create_sandbox_without_backbone(), MockHub::start(send_not_found));
    let snapshot = create_snapshot(&sandbox, BACKBONE.repository, BACKBONE.revision);
    for (config, first_request) in [(vec![b' '; 704], "config.json"), (read_config(), "tokenizer.json")] {
        fs::write(snapshot.join("config.json"), config).unwrap();
        run_expecting_error(hub.create_command(&sandbox).arg("setup"));
        assert!(hub.requests.try_recv().unwrap().contains(first_request));
    }
}

#[test]
fn offline_mode_sends_no_request_and_is_reported_by_setup_and_doctor() {
    let (sandbox, hub) = (create_sandbox_without_backbone(), MockHub::start(send_not_found));
    let create_command = || {
        let mut command = hub.create_command(&sandbox);
        command.env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", sandbox.get_home_directory().join("shared"));
        command
    };
    let report = String::from_utf8(create_command().arg("doctor").output().unwrap().stdout).unwrap();
    for message in
        [run_expecting_error(create_command().arg("setup")), run_unpinned_setup(&mut create_command()), report]
    {
        assert!(message.contains("HF_HUB_OFFLINE is set") && message.contains("home/shared"), "{message}");
    }
    assert!(hub.requests.is_empty());
}

/// Accepts a SOCKS5 connection without authentication. The mock then responds as the destination would.
fn accept_socks_connection(stream: &mut TcpStream) {
    let read_bytes = |mut stream: &TcpStream, count: u8| {
        let mut bytes = vec![0; usize::from(count)];
        stream.read_exact(&mut bytes).unwrap();
        bytes
    };
    read_bytes(stream, read_bytes(stream, 2)[1]);
    stream.write_all(&[5, 0]).unwrap();
    let address_length = if read_bytes(stream, 4)[3] == 1 { 4 } else { read_bytes(stream, 1)[0] };
    read_bytes(stream, address_length + 2);
    stream.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).unwrap();
}

#[test]
fn socks_proxy_is_used_unless_no_proxy_lists_the_host() {
    let (hub, proxy) =
        (MockHub::start(send_not_found), MockHub::start_with_handshake(accept_socks_connection, send_not_found));
    for (no_proxy, expected) in [("localhost", (0, 1)), ("localhost, 127.0.0.1", (1, 0))] {
        let sandbox = Sandbox::new();
        let mut command = hub.create_command(&sandbox);
        for variable in ["http_proxy", "HTTP_PROXY", "all_proxy"] {
            command.env_remove(variable);
        }
        run_unpinned_setup(command.env("ALL_PROXY", proxy.address.replace("http", "socks5")).env("NO_PROXY", no_proxy));
        assert_eq!((hub.requests.try_iter().count(), proxy.requests.try_iter().count()), expected);
    }
}
