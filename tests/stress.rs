//! Long-running tests of crash recovery and memory growth. Run them with `scripts/stress`.

#[expect(dead_code, reason = "the main suite uses the other utilities")]
mod support;

use std::cell::Cell;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use retrograph::setup::manifest::{BACKBONE, SENTENCE_ENCODER};
use support::hub::{MockHub, send_file};
use support::{ASSETS, BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source, run_successfully, usage};

const WORDS: [&str; 10] = ["crate", "dock", "weight", "label", "total", "price", "index", "north", "é", "tariff"];
/// The start of `SAMPLE_CALL` that precedes the cursor.
const TYPED_PREFIX: &str = "depot.st";

fn generate_source(rng: &mut Rng, line_count: usize) -> String {
    let mut generate_line = || {
        let [a, b, c, d, e] = [(); 5].map(|()| rng.choice(WORDS).unwrap());
        format!("{a}_{b} = {c}.{d}({e})\n")
    };
    (0..line_count).map(|_| generate_line()).collect()
}

/// Times one complete run of `command`, and then kills it after a random fraction of that time, `kill_count` times.
///
/// After each run that finishes, and after every fifth kill, calls `check` and then `reset`, which must give `command`
/// new work.
fn kill_at_random_times(
    kill_count: usize,
    command: &mut Command,
    mut reset: impl FnMut(&mut Rng),
    mut check: impl FnMut(),
) {
    let mut rng = Rng::with_seed(1);
    command.stdout(Stdio::null());
    reset(&mut rng);
    let start = Instant::now();
    assert!(command.status().unwrap().success());
    let run_duration = start.elapsed();
    reset(&mut rng);
    let mut killed_count = 0;
    while killed_count < kill_count {
        let mut child = command.spawn().unwrap();
        thread::sleep(run_duration.mul_f64(rng.f64()));
        let exit_status = child.try_wait().unwrap();
        assert!(exit_status.is_none_or(|status| status.success()));
        _ = child.kill();
        child.wait().unwrap();
        killed_count += usize::from(exit_status.is_none());
        if exit_status.is_some() || killed_count % 5 == 0 {
            check();
            reset(&mut rng);
        }
    }
}

#[track_caller]
fn assert_completes_call(mut command: Command, expected_call: &str) {
    let output = run_successfully(command.args(["complete", "road.py:6:13", "--set", "context_tokens=0"]));
    assert_eq!(output.trim_end(), &expected_call[TYPED_PREFIX.len()..]);
}

/// Serves the default models from a directory written by `retrograph setup --save`.
fn start_hub(saved_directory: &Path) -> MockHub {
    let mut files = Vec::new();
    for (subdirectory, manifest) in [("backbone", BACKBONE), ("sentences", SENTENCE_ENCODER)] {
        for file in manifest.files {
            let content = fs::read(saved_directory.join(subdirectory).join(file.file_name())).unwrap();
            files.push((format!("{}/{}", manifest.revision, file.name), content));
        }
    }
    MockHub::start(move |request, stream| {
        if let Some((_, content)) = files.iter().find(|(url_path, _)| request.contains(url_path)) {
            send_file(request, stream, "", content, usize::MAX);
        }
    })
}

#[test]
fn setup_recovers_from_50_kills() {
    let saved_directory = tempfile::tempdir().unwrap();
    run_successfully(Command::new(BINARY).args(["setup", "--save"]).arg(saved_directory.path()));
    let hub = start_hub(saved_directory.path());
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    sandbox.write_file("road.py", make_python_source("road", TYPED_PREFIX));
    let create_command = || {
        let mut command = hub.create_command(&sandbox);
        command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", saved_directory.path().join("runtime"));
        command
    };
    let check_installation = || {
        assert_completes_call(create_command(), SAMPLE_CALL);
        let backbone_directory = sandbox.cache.join("models").join(ASSETS.backbone_directory.file_name().unwrap());
        assert_eq!(
            fs::read(backbone_directory.join("checksums.json")).unwrap(),
            fs::read(ASSETS.backbone_directory.join("checksums.json")).unwrap()
        );
    };
    let remove_cache = |_: &mut Rng| _ = fs::remove_dir_all(&sandbox.cache);
    kill_at_random_times(50, create_command().arg("setup"), remove_cache, check_installation);
}

#[test]
fn indexing_recovers_from_150_kills() {
    let sandbox = Sandbox::new();
    sandbox.write_file("road.py", make_python_source("road", TYPED_PREFIX));
    let revision = Cell::new(0);
    let get_current_call = || SAMPLE_CALL.replace("loading", WORDS[revision.get() % 8]);
    let rewrite_all_files = |rng: &mut Rng| {
        revision.set(revision.get() + 1);
        (0..60).for_each(|index| sandbox.write_file(&format!("bulk/{index}.py"), generate_source(rng, 1800)));
        sandbox.write_sample_files("ship", &get_current_call());
    };
    let check_index = || assert_completes_call(sandbox.create_command(BINARY), &get_current_call());
    kill_at_random_times(150, sandbox.create_command(BINARY).arg("index"), rewrite_all_files, check_index);
}

/// Applies one random edit to `line`, and sends the same edit to the server. A long line is also truncated.
fn apply_random_edit(client: &mut TestClient, path: &str, line_index: usize, line: &mut String, rng: &mut Rng) {
    let mut characters: Vec<char> = line.chars().collect();
    let start = rng.usize(..=characters.len());
    let end = if characters.len() > 40 { characters.len() } else { start };
    let insertions: Vec<&str> = [" ", ".", "_", ",", "=", "e", "o"].into_iter().chain(WORDS).collect();
    let inserted_text = rng.choice(insertions).unwrap();
    client.replace_range(path, [(line_index, start), (line_index, end)], inserted_text);
    characters.splice(start..end, inserted_text.chars());
    *line = String::from_iter(characters);
}

#[test]
fn documents_stay_in_sync_and_memory_is_stable_over_100_000_edits_and_5_000_requests() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let mut client = TestClient::start(&sandbox);
    let mut rng = Rng::with_seed(2);
    let mut resident_megabytes = Vec::new();
    for document_index in 0..50 {
        let path = format!("typed_{document_index}.py");
        let mut lines: Vec<String> = generate_source(&mut rng, 12).lines().map(str::to_owned).collect();
        client.open_document(&path, &(lines.join("\n") + "\n" + &make_python_source("road", TYPED_PREFIX)));
        for request_index in 0..100 {
            let line_index = if request_index % 10 == 0 { rng.usize(..lines.len()) } else { lines.len() - 1 };
            for _ in 0..20 {
                apply_random_edit(&mut client, &path, line_index, &mut lines[line_index], &mut rng);
            }
            client.request_ghost_text(&path, (line_index, lines[line_index].chars().count()), false);
        }
        // This position follows `TYPED_PREFIX` only if the server's copy of the document is still in sync.
        assert_eq!(client.request_ghost_text(&path, (lines.len() + 5, 12), true), SAMPLE_CALL[TYPED_PREFIX.len()..]);
        client.close_document(&path);
        thread::sleep(Duration::from_millis(100));
        resident_megabytes.push(usage::read_memory_megabytes(client.server.id(), usage::RESIDENT_MEMORY_FIELD));
    }
    println!("resident megabytes after each 2,000 edits: {resident_megabytes:?}");
    assert!(resident_megabytes[40..].iter().max().unwrap() - 3 <= *resident_megabytes[5..15].iter().max().unwrap());
}
