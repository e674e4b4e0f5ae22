//! Installation on the first start, against a mock hub that simulates network failures.

use std::fs;
use std::net::TcpStream;
use std::thread;

use serde_json::json;

use crate::server::get_shown_messages;
use crate::support::hub::{MockHub, send_file, send_response};
use crate::support::{
    ASSETS, BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source, run_expecting_error, run_successfully,
};

pub fn create_sandbox_without_backbone() -> Sandbox {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    fs::remove_file(sandbox.cache.join("models").join(ASSETS.backbone_directory.file_name().unwrap())).unwrap();
    sandbox
}

#[test]
fn each_download_failure_reports_its_cause_on_one_line() {
    type Handler = fn(&str, &mut TcpStream);
    let cases: [(Handler, &str); 5] = [
        (|_, _| (), "could not download config.json"),
        (|_, stream| send_response(stream, "404 Not Found", 0, b""), "404"),
        (|_, stream| send_response(stream, "200 OK", 10, b"{        }"), "the response ended after 10 of 704 bytes"),
        (|_, stream| send_response(stream, "200 OK", 704, &[b' '; 704]), "config.json has the wrong checksum"),
        (
            |_, stream| {
                send_response(stream, "200 OK", 704, b"{");
                _ = stream.peek(&mut [0]);
            },
            "no data received for 1 s",
        ),
    ];
    // The cases run in parallel, because most of their time is retry backoff.
    thread::scope(|scope| {
        for (respond, expected_cause) in cases {
            scope.spawn(move || {
                let (hub, sandbox) = (MockHub::start(respond), create_sandbox_without_backbone());
                let message =
                    run_expecting_error(hub.create_command(&sandbox).env("HF_HUB_DOWNLOAD_TIMEOUT", "1").arg("setup"));
                assert!(message.contains(expected_cause) && message.contains("retrograph setup"), "{message}");
                assert!(hub.requests.len() <= 6);
            });
        }
    });
}

#[test]
fn interrupted_download_resumes_at_its_last_offset() {
    let config = fs::read(ASSETS.backbone_directory.join("config.json")).unwrap();
    let start_hub = |can_resume: bool| {
        let config = config.clone();
        MockHub::start(move |request, stream| match request.contains("range") {
            _ if !request.contains("config.json") => send_response(stream, "404 Not Found", 0, b""),
            true if !can_resume => send_response(stream, "403 Forbidden", 0, b""),
            is_resumed => send_file(request, stream, "", &config, if is_resumed { 404 } else { 300 }),
        })
    };
    let (sandbox, hub) = (create_sandbox_without_backbone(), start_hub(true));
    assert!(run_expecting_error(start_hub(false).create_command(&sandbox).arg("setup")).contains("config.json"));
    assert!(run_expecting_error(hub.create_command(&sandbox).arg("setup")).contains("tokenizer.json"));
    assert!(hub.requests.recv().unwrap().ends_with("bytes=300-"));
}

#[test]
fn corrupt_runtime_is_reinstalled_and_a_pip_failure_is_reported_on_one_line() {
    let sandbox = Sandbox::new();
    let directory = sandbox.cache.join("models").join(ASSETS.runtime_library.parent().unwrap().file_name().unwrap());
    fs::remove_file(&directory).unwrap();
    fs::create_dir(&directory).unwrap();
    fs::copy(ASSETS.runtime_library.with_file_name("checksums.json"), directory.join("checksums.json")).unwrap();
    fs::write(
        directory.join(ASSETS.runtime_library.file_name().unwrap()),
        &fs::read(&ASSETS.runtime_library).unwrap()[..100_000],
    )
    .unwrap();
    // Python would import this instead of pip if the project were its working directory or on its path.
    sandbox.write_file("pip.py", "raise SystemExit('ran project code')\n");
    let hub = MockHub::start(|_, stream| send_response(stream, "404 Not Found", 0, b""));
    let message = run_expecting_error(hub.create_command(&sandbox).env("PYTHONPATH", &sandbox.project).arg("setup"));
    assert!(message.contains("could not download onnxruntime==") && !message.contains("ran project code"), "{message}");
    assert!(hub.requests.try_recv().unwrap().contains("/onnxruntime/"));
}

#[test]
fn server_responds_after_a_download_failure_and_reports_it_once() {
    let sandbox = create_sandbox_without_backbone();
    let mut client = TestClient::start_with(&sandbox, MockHub::start(|_, _| ()).create_command(&sandbox), json!({}));
    client.wait_until(|client| {
        assert_eq!(client.complete_and_accept("new.py", "x = $0", true), "x = ");
        if get_shown_messages(client).is_empty() { Err("no message".to_owned()) } else { Ok(()) }
    });
    std::assert_matches!(get_shown_messages(&client)[..], [message] if message.contains("could not download"));
}

#[test]
fn installed_assets_need_no_network_requests() {
    let (sandbox, hub) = (Sandbox::with_sample_files("ship", SAMPLE_CALL), MockHub::start(|_, _| ()));
    run_successfully(hub.create_command(&sandbox).arg("setup"));
    let mut client = TestClient::start_with(&sandbox, hub.create_command(&sandbox), json!({}));
    client.wait_for_completion(
        "new.py",
        &make_python_source("road", "depot.st$0"),
        &make_python_source("road", SAMPLE_CALL),
    );
    assert!(hub.requests.is_empty());
}

#[test]
fn first_start_downloads_all_assets_and_reports_progress() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    fs::remove_dir_all(&sandbox.cache).unwrap();
    let mut client = TestClient::start(&sandbox);
    let get_progress_titles = |client: &TestClient| {
        client
            .notifications
            .iter()
            .filter_map(|message| message["params"]["value"]["title"].as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    // This loop has no timeout, because the download time depends on the network.
    while !get_progress_titles(&client).contains("Indexing") {
        assert_eq!(get_shown_messages(&client), [""; 0]);
        client.complete_and_accept("new.py", "x = $0", true);
        thread::sleep(std::time::Duration::from_millis(200));
    }
    client.wait_for_completion(
        "new.py",
        &make_python_source("road", "depot.st$0"),
        &make_python_source("road", SAMPLE_CALL),
    );
    assert!(
        ["ONNX Runtime", "Downloading model.safetensors", "Converting"]
            .iter()
            .all(|task| get_progress_titles(&client).contains(task))
    );
}

#[test]
fn setup_from_a_saved_directory_needs_no_network() {
    let (sandbox, hub) = (Sandbox::with_sample_files("ship", SAMPLE_CALL), MockHub::start(|_, _| ()));
    fs::remove_dir_all(&sandbox.cache).unwrap();
    let directory = sandbox.get_home_directory().join("saved");
    fs::create_dir(&directory).unwrap();
    assert!(
        run_expecting_error(hub.create_command(&sandbox).args(["setup", "--from"]).arg(&directory))
            .contains("setup --save DIR")
    );
    run_successfully(sandbox.create_command(BINARY).args(["setup", "--save"]).arg(&directory));
    run_successfully(hub.create_command(&sandbox).args(["setup", "--from"]).arg(&directory));
    sandbox.write_file("road.py", make_python_source("road", "depot.st"));
    assert_eq!(
        run_successfully(hub.create_command(&sandbox).args(["complete", "road.py:6:13"])).trim_end(),
        &SAMPLE_CALL[8..]
    );
    assert!(hub.requests.is_empty());
}

#[test]
fn doctor_downloads_nothing_and_suggests_fixes() {
    let (sandbox, hub) = (Sandbox::with_sample_files("ship", SAMPLE_CALL), MockHub::start(|_, _| ()));
    let run_doctor = |sandbox: &Sandbox| {
        let output = hub.create_command(sandbox).env("CUDA_VISIBLE_DEVICES", "").arg("doctor").output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let (status, report) = run_doctor(&sandbox);
    assert!(
        status == 0
            && ["cpu, since", "libonnxruntime", "SmolLM2", "0 of 3 files"].iter().all(|part| report.contains(part)),
        "{report}"
    );
    run_successfully(sandbox.create_command(BINARY).arg("index"));
    assert!(run_doctor(&sandbox).1.contains("3 files, current"));

    let broken_sandbox = create_sandbox_without_backbone();
    broken_sandbox.write_file(".retrograph.toml", "confidence = 3");
    let (status, report) = run_doctor(&broken_sandbox);
    assert!(
        status == 1 && report.contains("`confidence` must be") && report.contains("run `retrograph setup`"),
        "{report}"
    );
    assert!(hub.requests.is_empty());
}

#[test]
fn requesting_cuda_without_a_gpu_reports_the_cause() {
    let message = run_expecting_error(
        Sandbox::new().create_command(BINARY).env("CUDA_VISIBLE_DEVICES", "").args(["setup", "--set", "device=cuda"]),
    );
    assert!(message.contains("`device` is \"cuda\"") && message.contains("NVIDIA driver"), "{message}");
}
