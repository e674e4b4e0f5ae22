//! Command output and logs for a damaged or malicious project.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::run_successfully;
use crate::server::get_shown_messages;
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source};

/// An escape sequence, BEL, a carriage return, DEL, the C1 form of CSI, and two bidirectional controls.
const CONTROL_CHARACTERS: &str = "\u{1b}[2J\u{7}\r\u{7f}\u{9b}\u{202e}\u{2066}";

#[track_caller]
fn assert_escaped(text: &str) {
    assert!(
        !text.contains(|character| CONTROL_CHARACTERS.contains(character) && !"[2J".contains(character)),
        "{text:?}"
    );
    assert!(text.contains(r"\u202e"), "{text:?}");
}

fn capture_output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn commands_escape_control_characters_and_json_keeps_its_values() {
    let sandbox = Sandbox::with_sample_files(CONTROL_CHARACTERS, SAMPLE_CALL);
    let literal = CONTROL_CHARACTERS.replace('\r', "");
    sandbox.write_file("road.py", make_python_source("road", &format!("x = '{literal}'; depot.st")));
    sandbox.write_file(&format!("{CONTROL_CHARACTERS}.py"), "\0");
    let location = format!("road.py:6:{}", "    x = ''; depot.st".len() + literal.chars().count() + 1);
    let run_escaped = |arguments: &[&str]| {
        let output = capture_output(sandbox.create_command(BINARY).args(arguments));
        assert_escaped(&output);
        output
    };
    run_escaped(&["index"]);
    run_escaped(&["search", "ship a parcel"]);
    run_escaped(&["complete", &location, "--explain"]);
    run_escaped(&["graph", "road.py", "--format", "dot"]);
    run_escaped(&["doctor", CONTROL_CHARACTERS]);
    run_escaped(&["eval", &format!("{CONTROL_CHARACTERS}.py")]);
    run_escaped(&["graph", "road.py", CONTROL_CHARACTERS]);
    let parse_json = |output: String| serde_json::from_str::<Value>(&output).unwrap();
    assert!(parse_json(run_escaped(&["complete", &location, "--json"]))["line"].as_str().unwrap().contains(&literal));
    let results = parse_json(run_escaped(&["search", "ship a parcel", "--json"]));
    assert!(
        results.as_array().unwrap().iter().any(|result| result["path"].as_str().unwrap().contains(CONTROL_CHARACTERS))
    );
    assert!(parse_json(run_escaped(&["graph", "road.py", "--format", "json"])).to_string().contains('\u{202e}'));
    sandbox.write_file(".retrograph.toml", format!("{} = 1", json!(CONTROL_CHARACTERS)).replace('\u{7f}', ""));
    run_escaped(&["doctor"]);
    run_escaped(&["index"]);
}

#[test]
fn log_and_client_messages_escape_control_characters() {
    let sandbox = Sandbox::new();
    let (log, mut command) = (sandbox.get_home_directory().join("log"), sandbox.create_command(BINARY));
    command.stderr(fs::File::create(&log).unwrap());
    let mut client =
        TestClient::start_with(&sandbox, command, json!({"initializationOptions": {CONTROL_CHARACTERS: 1}}));
    client.wait_until(|client| {
        client.receive_pending_messages();
        get_shown_messages(client).first().map(|message| assert_escaped(message)).ok_or("no message".to_owned())
    });
    assert_escaped(&fs::read_to_string(log).unwrap());
}

#[test]
fn graph_marks_truncation_in_each_format() {
    let sandbox = Sandbox::new();
    sandbox.write_file("deep.py", format!("def f(x):\n    return {}x{}\n", "g(".repeat(200), ")".repeat(200)));
    sandbox.write_file("flat.py", "def f(x):\n    return g(x)\n");
    for (format, marker) in
        [("meta", "f (truncated)\n"), ("dot", "label=\"f (truncated)\""), ("json", "\"truncated\":true")]
    {
        let is_marked = |file| {
            run_successfully(sandbox.create_command(BINARY).args(["graph", file, "--format", format])).contains(marker)
        };
        assert!(is_marked("deep.py") && !is_marked("flat.py"), "{format}");
    }
}

#[test]
fn doctor_reports_a_cache_that_cannot_hold_an_index() {
    let sandbox = Sandbox::new();
    // As on a full disk, creating a file succeeds and writing it fails.
    let limited = capture_output(sandbox.create_command("sh").args([
        "-c",
        "trap '' XFSZ; ulimit -f 8; exec \"$0\" doctor",
        BINARY,
    ]));
    sandbox.write_file("file", "");
    let blocked = capture_output(sandbox.create_command(BINARY).env("RETROGRAPH_CACHE", "file/cache").arg("doctor"));
    for report in [limited, blocked] {
        assert!(report.contains("cache       PROBLEM: cannot write to"), "{report}");
    }
}

#[test]
fn doctor_reports_an_unusable_compile_database() {
    let sandbox = Sandbox::new();
    let run_doctor = || capture_output(sandbox.create_command(BINARY).arg("doctor"));
    sandbox.write_file("build/compile_commands.json", r#"[{"directory": "/", "command": "c++ a.cpp"}]"#);
    assert!(run_doctor().contains("No problem was found"));
    sandbox.write_file("build/compile_commands.json", "[{");
    std::os::unix::fs::symlink("missing", sandbox.project.join("compile_commands.json")).unwrap();
    let report = run_doctor();
    let expected = ["is not used: No such file", "is not used: invalid content at line 1", "2 problems"];
    assert!(expected.iter().all(|text| report.contains(text)), "{report}");
}
