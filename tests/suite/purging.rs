//! Removed text is purged from the cache on disk, and unchanged files are not embedded again.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use retrograph::index::{EmbeddingProgress, PassageEmbedder, Project, Searcher};
use retrograph::model::{EmbeddingModels, Vocabulary};
use retrograph::progress::NoProgress;
use serde_json::Value;

use crate::server::start_indexed_client;
use crate::support::cache::{VOCABULARY, list_files, read_cached_text};
use crate::support::{ASSETS, BINARY, SAMPLE_CALL, Sandbox, TestClient, run_successfully};

/// Sends no request, because the server must update the cache while idle.
#[track_caller]
pub fn wait_until_cached(client: &mut TestClient, sandbox: &Sandbox, word: &str, expected: bool) {
    let is_cached = || read_cached_text(&sandbox.cache).contains(word);
    client.wait_until(|_| (is_cached() == expected).ok_or(format!("{word}: expected cached = {expected}")));
}

fn create_embedder() -> PassageEmbedder {
    PassageEmbedder::new(
        Arc::new(EmbeddingModels::load(&ASSETS).unwrap()),
        Arc::new(Vocabulary::load(&ASSETS).unwrap()),
    )
}

/// `name` appears in the tokens and in the passages.
fn format_function(name: &str) -> String {
    format!("def {name}(bay):\n    # count the parcels in `{name}`\n    return bay.count()\n\n\n")
}

/// Returns how many passages had to be embedded.
fn synchronize(project: &mut Project, embedder: &mut PassageEmbedder, should_purge: bool) -> usize {
    project.rescan().unwrap();
    project.load_embeddings(embedder);
    project.update(&VOCABULARY, &NoProgress, |_| ()).unwrap();
    if should_purge {
        project.purge(&VOCABULARY).unwrap();
    }
    let pending_count = project.count_pending_passages(embedder, usize::MAX).unwrap();
    while project.embed_passages(embedder, &NoProgress, || false).unwrap() == EmbeddingProgress::SegmentFinished {}
    pending_count
}

fn open_project(sandbox: &Sandbox, cache: &Path) -> Project {
    Project::open(&sandbox.project, &[], cache, &VOCABULARY).unwrap()
}

/// Formats every file, and every passage with its tokens and embeddings, in an order independent of the segments.
fn dump_index(project: &Project, query: &[f32]) -> Vec<String> {
    let snapshot = project.snapshot();
    let hits = Searcher::for_all_languages(&snapshot, &VOCABULARY).find_by_sentence(query, 10_000).unwrap();
    let passages = hits.iter().map(|hit| {
        let (position, embeddings) = (hit.position, (hit.get_graph_embedding(), hit.get_sentence_embedding()));
        format!(
            "{:?}",
            (&position.file.path, position.token_index, &hit.passage.name, &hit.tokens, position.tokens, embeddings)
        )
    });
    let files = snapshot.files().map(|file| format!("{:?}", (&file.path, file.digest)));
    let mut entries: Vec<String> = files.chain(passages).collect();
    entries.sort();
    entries
}

#[test]
fn after_random_changes_the_index_equals_a_fresh_one_and_the_cache_has_no_removed_text() {
    let (mut embedder, mut fresh_embedder) = (create_embedder(), create_embedder());
    let query = embedder.models.sentence_encoder.embed_text("count the parcels", 16).unwrap();
    for seed in 0..3 {
        let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(seed));
        let (mut project, mut words) = (open_project(&sandbox, &sandbox.cache), Vec::new());
        for step in 0..40 {
            let [directory, other_directory] = [(); 2].map(|()| format!("dir{}", rng.usize(..3)));
            let [file, other_file] = [&directory, &other_directory].map(|name| format!("{name}/{}.py", rng.usize(..4)));
            let resolve = |path: &str| sandbox.project.join(path);
            let mut write_file = |path: &str| {
                words.extend([format!("word_{}_end", words.len()), path.to_owned()]);
                // Vary the size, because two writes can have the same timestamp.
                sandbox.write_file(path, format_function(&words[words.len() - 2]) + &"\n".repeat(words.len()));
            };
            match rng.usize(..12) {
                0 => _ = fs::remove_file(resolve(&file)),
                1 => _ = fs::rename(resolve(&file), resolve(&other_file)),
                2 => {
                    _ = fs::remove_dir_all(resolve(&other_directory));
                    _ = fs::rename(resolve(&directory), resolve(&other_directory));
                }
                3 => sandbox.write_file(".gitignore", &file),
                4 => sandbox.write_file(".retrograph.toml", format!("exclude = ['{directory}']")),
                5 => {
                    let old_root = sandbox.get_home_directory().join(step.to_string());
                    fs::rename(&sandbox.project, &old_root).unwrap();
                    write_file("dir3/0.py");
                    _ = fs::rename(old_root.join(&directory), resolve(&directory));
                }
                6 => project = open_project(&sandbox, &sandbox.cache),
                _ => [&file, &other_file].into_iter().for_each(|path| write_file(path)),
            }
            let should_purge = rng.bool();
            synchronize(&mut project, &mut embedder, should_purge);
            let fresh_cache = tempfile::tempdir().unwrap();
            let mut fresh = open_project(&sandbox, fresh_cache.path());
            synchronize(&mut fresh, &mut fresh_embedder, true);
            assert!(dump_index(&project, &query) == dump_index(&fresh, &query), "seed {seed}, step {step}");
            if should_purge {
                let [actual, expected] = [&sandbox.cache, fresh_cache.path()].map(read_cached_text);
                for word in &words {
                    assert_eq!(actual.contains(word), expected.contains(word), "seed {seed}, step {step}: {word}");
                }
            }
        }
    }
}

#[test]
fn renaming_deleting_or_excluding_a_file_embeds_nothing_again() {
    let sandbox = Sandbox::new();
    for name in ["renamed", "deleted", "excluded", "edited", "moved"] {
        sandbox.write_file(&format!("src/{name}.py"), format_function(name));
    }
    // A new embedder each time, as in a new process.
    let count_embedded = || synchronize(&mut open_project(&sandbox, &sandbox.cache), &mut create_embedder(), true);
    let resolve = |path: &str| sandbox.project.join(path);
    assert_eq!(count_embedded(), 10);
    fs::rename(resolve("src/renamed.py"), resolve("src/other.py")).unwrap();
    fs::remove_file(resolve("src/deleted.py")).unwrap();
    sandbox.write_file(".gitignore", "excluded.py");
    assert_eq!(count_embedded(), 0);
    fs::rename(resolve("src"), resolve("lib")).unwrap();
    assert_eq!(count_embedded(), 0);
    sandbox.write_file("lib/edited.py", format_function("edited_again"));
    assert_eq!(count_embedded(), 2);
}

#[test]
fn idle_servers_purge_deleted_and_newly_excluded_text() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    ["deleted", "excluded"].iter().for_each(|name| sandbox.write_file(&format!("{name}.py"), format_function(name)));
    sandbox.write_file("edited.py", format_function("removed_name"));
    let (mut client, _second_client) = (start_indexed_client(&sandbox), start_indexed_client(&sandbox));
    wait_until_cached(&mut client, &sandbox, "removed_name", true);
    sandbox.write_file("edited.py", format_function("current"));
    fs::remove_file(sandbox.project.join("deleted.py")).unwrap();
    sandbox.write_file("../home/retrograph/config.toml", "exclude = ['excluded.py']");
    for (word, expected) in [("removed_name", false), ("deleted", false), ("excluded", false), (SAMPLE_CALL, true)] {
        wait_until_cached(&mut client, &sandbox, word, expected);
    }
}

#[test]
fn the_server_purges_at_start_and_at_shutdown() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    ["first", "second"].iter().for_each(|name| sandbox.write_file(&format!("{name}.py"), format!("{name}_name = 1\n")));
    run_successfully(sandbox.create_command(BINARY).arg("index"));
    fs::remove_file(sandbox.project.join("first.py")).unwrap();
    let mut client = start_indexed_client(&sandbox);
    wait_until_cached(&mut client, &sandbox, "first_name", false);
    sandbox.write_file("second.py", "replacement = 1\n");
    wait_until_cached(&mut client, &sandbox, "replacement", true);
    client.request("shutdown", Value::Null);
    assert!(!read_cached_text(&sandbox.cache).contains("second_name"));
}

#[test]
fn command_purges_staging_directories_and_indexes_of_other_tokenizers_formats_and_subdirectories() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    sandbox.write_file("ship/edited.py", format_function("removed_name"));
    let run_index = |directory| run_successfully(sandbox.create_command(BINARY).args(["index", directory]));
    run_index(".");
    let token_file = list_files(&sandbox.cache).into_iter().find(|file| file.ends_with("tokens")).unwrap();
    let [segment, index, tokenizer] = [1, 2, 3].map(|level| token_file.ancestors().nth(level).unwrap());
    run_index("ship");
    for (source, copy) in [
        (tokenizer, tokenizer.with_file_name("0123456789abcdef")),
        (segment, index.join(".draft-killed")),
        (segment, sandbox.cache.join("index-1")),
    ] {
        run_successfully(std::process::Command::new("cp").arg("-R").args([source, &copy]));
    }
    sandbox.write_file("ship/edited.py", "pass\n");
    run_index(".");
    let text = read_cached_text(&sandbox.cache);
    assert!(text.contains(SAMPLE_CALL) && !text.contains("removed_name"));
}

#[test]
fn complete_does_not_wait_for_the_embeddings_of_thousands_of_short_functions() {
    let sandbox = Sandbox::new();
    sandbox.write_file("short.py", (0..2000).map(|index| format!("def f{index}():\n    pass\n")).collect::<String>());
    let has_embeddings_after_complete = || {
        run_successfully(sandbox.create_command(BINARY).args(["complete", "short.py:2:5"]));
        list_files(&sandbox.cache).iter().any(|file| file.ends_with("passages.json"))
    };
    assert!(!has_embeddings_after_complete());
    sandbox.write_file("short.py", format_function("only"));
    assert!(has_embeddings_after_complete());
}
