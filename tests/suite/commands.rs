//! The command-line interface.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, SAMPLE_CALL, Sandbox, make_python_source};
use crate::{get_repository_root, run_expecting_error, run_successfully};

#[test]
fn complete_works_on_the_sample_project() {
    let location = get_repository_root().join("sample/bookshop/counter.py:7:22");
    let text = run_successfully(Sandbox::new().create_command(BINARY).arg("complete").arg(location));
    assert_eq!(text, "erve_copies(item.isbn, item.quantity, holder=order.reference)\n");
}

#[test]
fn complete_explain_reports_sources_and_timings() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    sandbox.write_file("road.py", make_python_source("road", "depot.st"));
    let run_complete = |flags: &[&str]| {
        run_successfully(sandbox.create_command(BINARY).args(["complete", "road.py:6:13"]).args(flags))
    };
    let plain: Value = serde_json::from_str(&run_complete(&["--json"])).unwrap();
    assert_eq!((&plain["text"], &plain["line"]), (&SAMPLE_CALL[8..].into(), &format!("    {SAMPLE_CALL}").into()));
    assert!(plain["confidence"].as_f64().unwrap() > 0.6 && plain["neighbours"].is_null());

    let explained: Value = serde_json::from_str(&run_complete(&["--json", "--explain"])).unwrap();
    let first_neighbour = &explained["neighbours"][0];
    assert_eq!((&first_neighbour["line"], &first_neighbour["text"]), (&6.into(), &SAMPLE_CALL.into()));
    assert!(
        ["context", "retrieval", "backbone", "retrocode"].iter().all(|stage| explained["milliseconds"][stage].is_f64())
    );
    let text = run_complete(&["--explain"]);
    assert!(["confidence", "ship/rail.py:6", "backbone"].iter().all(|expected| text.contains(expected)), "{text}");
}

#[test]
fn encodings_and_line_endings_do_not_affect_the_suggestion() {
    let encode_utf16 = |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let encoders: [&dyn Fn(String) -> Vec<u8>; 6] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| text.trim_end().replace(")\n", ")  \n").into(),
        &|text| [text.as_bytes(), b"# M\xfcller\n"].concat(),
        &encode_utf16,
    ];
    for encode in encoders {
        let sandbox = Sandbox::new();
        for name in ["air", "rail", "sea"] {
            sandbox.write_file(&format!("{name}.py"), encode(make_python_source(name, SAMPLE_CALL)));
        }
        sandbox.write_file("road.py", encode(make_python_source("road", "depot.st")));
        assert_eq!(
            run_successfully(sandbox.create_command(BINARY).args(["complete", "road.py:6:13"])).trim_end(),
            &SAMPLE_CALL[8..]
        );
    }
}

#[test]
fn invalid_input_gives_one_error_that_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write_file("a.py", "x = 'é'\n");
    sandbox.write_file("long.py", "x".repeat(2000));
    sandbox.write_file("notes.txt", "");
    for (arguments, expected) in [
        ("complete b.py:1:1", "cannot open b.py"),
        ("complete a.py:3:1", "a.py has no line 3: its last is 2"),
        ("complete a.py:1:9", "has no column 9: its end is column 8"),
        ("complete long.py:1:1", "longer than 1000 bytes"),
        ("complete notes.txt:1:1", "neither Python nor C++"),
        ("complete a.py:1:1 --set threads=0", "`threads` must be an integer from 1 to 64, not 0"),
        ("complete a.py:1:1 --set runtime_library=/no/such.so", "cannot load ONNX Runtime from /no/such.so"),
        ("index a.py", "a.py is not a directory"),
        ("index /", "your home directory"),
        ("eval .", "not enough Python or C++"),
    ] {
        let message = run_expecting_error(sandbox.create_command(BINARY).args(arguments.split(' ')));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn index_updates_only_changed_files_and_lists_skipped_ones() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    for excluded_path in ["built/a.py", "notes/a.py", "old/a.py", ".hidden/a.py", "env/lib/a.py", "env/pyvenv.cfg"] {
        sandbox.write_file(excluded_path, "x = 1\n");
    }
    sandbox.write_file(".gitignore", "built/\n");
    sandbox.write_file(".retrographignore", "notes\n");
    sandbox.write_file(".retrograph.toml", "exclude = ['old/']\n");
    sandbox.write_file("table.h", "{7}, {9},\n".repeat(9000));
    fs::write(sandbox.get_home_directory().join("outside.py"), "x = 1\n").unwrap();
    symlink(sandbox.get_home_directory().join("outside.py"), sandbox.project.join("link.py")).unwrap();
    symlink("..", sandbox.project.join("ship/loop")).unwrap();
    run_successfully(Command::new("mkfifo").arg(sandbox.project.join("pipe.py")));

    let run_index = || run_successfully(sandbox.create_command(BINARY).arg("index"));
    let first_output = run_index();
    let lines: Vec<&str> = first_output.lines().collect();
    let format_special_file = |name| format!("skipped {name}: not a regular file");
    assert_eq!(
        lines[..3],
        [
            &format_special_file("link.py"),
            &format_special_file("pipe.py"),
            "skipped table.h: data: less than 10% of the characters are alphabetic"
        ]
    );
    assert!(lines[3].starts_with("indexed: 3 files") && lines[3].contains("updated: 4 files"), "{first_output}");
    assert!(run_index().contains("updated: 0 files"));
    assert_eq!(run_successfully(Command::new("find").arg(&sandbox.cache).args(["-type", "f", "-perm", "/077"])), "");
    sandbox.write_file("ship/air.py", "pass\n");
    assert!(run_index().contains("updated: 1 file,"));
}

#[test]
fn eval_scores_each_ablation_under_both_masks() {
    let sandbox = Sandbox::new();
    for (name, code) in [("air", 58213), ("rail", 90467), ("sea", 17359), ("road", 64028)] {
        let unique_line = format!("route.log_sender({code})");
        let body = [SAMPLE_CALL, &unique_line, "route.seal_manifest(parcel)", "route.notify_carrier()"].join("\n    ");
        sandbox.write_file(&format!("{name}.py"), make_python_source(name, &body));
    }
    let report: Value = serde_json::from_str(&run_successfully(
        sandbox.create_command(BINARY).args(["eval", ".", "--lines", "14", "--json"]),
    ))
    .unwrap();
    let get_exact_match = |name: &str, mask: &str| {
        let variant = report["variants"].as_array().unwrap().iter().find(|variant| variant["name"] == name).unwrap();
        variant[mask]["exact"].as_f64().unwrap()
    };
    assert_eq!(report["lines"], 14);
    for mask in ["line_missing", "function_unwritten"] {
        // The lines with a numeric literal are unique, so they can only be matched if the masked line leaks.
        assert!((50.0..100.0).contains(&get_exact_match("all parts", mask)), "{report}");
        assert!(get_exact_match("all parts", mask) >= get_exact_match("no RETROcode layers", mask), "{report}");
    }
    assert!(report["drafts"]["with"]["mean_passes"].as_f64() < report["drafts"]["without"]["mean_passes"].as_f64());
}

#[test]
fn graph_prints_each_format() {
    let sandbox = Sandbox::new();
    sandbox.write_file("a.cpp", "struct Tank { int level(int x) { return x + 1; } };\nvoid drain() {}\n");
    let run_graph = |flags: &str| {
        run_successfully(sandbox.create_command(BINARY).args(["graph", "a.cpp"]).args(flags.split_whitespace()))
    };
    assert_eq!(run_graph("").matches("Graph(num_nodes=").count(), 2);
    assert!(run_graph("--function drain --format dot").starts_with("digraph \"drain\""));
    let level: Value = serde_json::from_str(&run_graph("--function level --format json")).unwrap();
    assert_eq!(level["name"], "Tank::level");
    let message = run_expecting_error(sandbox.create_command(BINARY).args(["graph", "a.cpp", "--function", "fill"]));
    assert!(message.contains("no function `fill`; it has Tank::level, drain"), "{message}");
}

#[test]
fn eval_scores_members_comments_and_bodies() {
    let sandbox = Sandbox::new();
    sandbox.write_file("crane.py", "class Crane:\n    def hoist_pallet(self, tonnage):\n        pass\n");
    sandbox.write_file(
        "yard.py",
        "from crane import Crane\n\n\ndef unload(tonnage):\n    crane = Crane()\n    crane.hoist_pallet(tonnage)\n",
    );
    for name in ["air", "rail", "sea", "road"] {
        let code = make_python_source(name, &format!("# put the parcel away\n    {SAMPLE_CALL}"));
        sandbox
            .write_file(&format!("{name}.py"), code.replace("route):", "route):\n    \"\"\"Ships one parcel.\"\"\""));
    }
    let evaluate_subject = |subject| -> Value {
        serde_json::from_str(&run_successfully(
            sandbox.create_command(BINARY).args(["eval", ".", "--json", "--lines", "2", "--only", subject]),
        ))
        .unwrap()
    };
    let members = &evaluate_subject("members")["uncalled_members"];
    assert_eq!(
        (&members["lines"], &members["variants"][0]["at_the_member"]["exact"]),
        (&1.into(), &100.0.into()),
        "{members}"
    );
    assert_eq!(evaluate_subject("comments")["after_comments"]["variants"][0]["line_missing"]["exact"], 100.0);
    let bodies = &evaluate_subject("bodies")["bodies"];
    assert!(bodies["functions"] == 2 && bodies["variants"][0]["bleu"].as_f64() > Some(50.0), "{bodies}");
}

#[test]
fn bash_completion_script_completes_command_names() {
    let script = run_successfully(Command::new(BINARY).args(["completions", "bash"]));
    let test_script = format!(
        "{script}\nCOMP_WORDS=(retrograph s); COMP_CWORD=1; _retrograph retrograph s retrograph; echo ${{COMPREPLY[@]}}"
    );
    assert_eq!(run_successfully(Command::new("bash").args(["-c", &test_script])), "setup search\n");
}
