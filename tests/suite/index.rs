//! Building, updating, caching and searching the index through its API.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use retrograph::index::{
    EmbeddingProgress, MAX_MATCH_TOKENS, PassageEmbedder, Project, Searcher, SuffixMatch, normalize,
};
use retrograph::model::{EmbeddingModels, Vocabulary};
use retrograph::progress::NoProgress;
use retrograph::syntax::{Document, Language};

use crate::support::cache::{list_files, read_cached_text};
use crate::support::{ASSETS, SAMPLE_CALL, Sandbox};

fn generate_code(rng: &mut Rng, line_count: usize) -> String {
    let words = ["parcel", "route", "depot", "weight", "label", "bay", "crate", "dock"];
    let mut choose_word = || rng.choice(words).unwrap();
    (0..line_count)
        .map(|_| {
            format!("{}_{} = {}.{}({})\n", choose_word(), choose_word(), choose_word(), choose_word(), choose_word())
        })
        .collect()
}

/// Also returns the index of files that had to be read.
fn index_project(sandbox: &Sandbox, cache: &Path, vocabulary: &Vocabulary) -> (Project, usize) {
    let mut project = Project::open(&sandbox.project, &[], cache, vocabulary).unwrap();
    let read_count = project.update(vocabulary, &NoProgress, |_| ()).unwrap();
    project.purge(vocabulary).unwrap();
    (project, read_count)
}

/// Returns all exact matches and the best chunk similarities for `context`, in an order independent of the segments.
fn query_index(
    project: &Project,
    context: &[u32],
    vocabulary: &Vocabulary,
) -> impl PartialEq + std::fmt::Debug + use<> {
    let snapshot = project.snapshot();
    let searcher = Searcher::new(&snapshot, Language::Python, vocabulary);
    let mut matches: Vec<_> = searcher
        .find_longest_matches(context, 100_000, |_| true)
        .iter()
        .map(|SuffixMatch { length, position }| (*length, position.file.path.clone(), position.token_index))
        .collect();
    matches.sort();
    let nearest: Vec<f32> =
        searcher.find_nearest_chunks(context, 3).unwrap().iter().map(|&(_, similarity)| similarity).collect();
    (matches, nearest)
}

#[test]
fn incremental_updates_give_the_same_results_as_a_fresh_index() {
    let vocabulary = Vocabulary::load(&ASSETS).unwrap();
    for seed in 0..4 {
        let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(seed));
        let (mut project, _) = index_project(&sandbox, &sandbox.cache, &vocabulary);
        for step in 0..40 {
            let [name, other] = [(); 2].map(|()| format!("{}/{}.py", rng.usize(..2), rng.usize(..8)));
            let (path, other_path) = (sandbox.project.join(&name), sandbox.project.join(&other));
            match rng.usize(..8) {
                0 => _ = fs::remove_file(&path),
                1 => _ = fs::rename(&path, &other_path),
                2 => project = index_project(&sandbox, &sandbox.cache, &vocabulary).0,
                // Vary the size, because two writes can have the same timestamp.
                _ => sandbox.write_file(&name, generate_code(&mut rng, 3 + step)),
            }
            project.refresh_paths([path.as_path(), other_path.as_path()]).unwrap();
            project.update(&vocabulary, &NoProgress, |_| ()).unwrap();
            let fresh = index_project(&sandbox, tempfile::tempdir().unwrap().path(), &vocabulary).0;
            let context = vocabulary.encode(&generate_code(&mut rng, 2));
            assert_eq!(
                query_index(&project, &context, &vocabulary),
                query_index(&fresh, &context, &vocabulary),
                "seed {seed}, step {step}"
            );
        }
    }
}

#[test]
fn suffix_array_matches_equal_those_of_a_linear_scan() {
    let (vocabulary, sandbox, mut rng) = (Vocabulary::load(&ASSETS).unwrap(), Sandbox::new(), Rng::with_seed(1));
    let text = generate_code(&mut rng, 40).repeat(2) + &generate_code(&mut rng, 300);
    sandbox.write_file("all.py", &text);
    let snapshot = index_project(&sandbox, &sandbox.cache, &vocabulary).0.snapshot();
    let tokens = normalize::encode_document(&Document::new("all.py".into(), Language::Python, text), &vocabulary);
    for _ in 0..50 {
        let context = &tokens[..rng.usize(1..tokens.len())];
        let get_match_length = |offset: usize| {
            tokens[..offset]
                .iter()
                .rev()
                .zip(context.iter().rev())
                .take(MAX_MATCH_TOKENS)
                .take_while(|(a, b)| vocabulary.canonicalize(**a) == vocabulary.canonicalize(**b))
                .count()
        };
        let mut expected: Vec<usize> = (1..tokens.len()).map(get_match_length).collect();
        expected.sort_by(|a, b| b.cmp(a));
        let matches =
            Searcher::new(&snapshot, Language::Python, &vocabulary).find_longest_matches(context, 20, |_| true);
        assert!(matches.iter().all(|actual| actual.length == get_match_length(actual.position.token_index)));
        assert_eq!(matches.iter().map(|actual| actual.length).collect::<Vec<_>>(), expected[..20]);
    }
}

#[test]
fn ivf_chunk_index_is_searchable_after_loading_from_the_cache() {
    let (vocabulary, sandbox, mut rng) =
        (Vocabulary::load(&ASSETS).unwrap(), Sandbox::with_sample_files("ship", SAMPLE_CALL), Rng::with_seed(2));
    (0..6).for_each(|index| sandbox.write_file(&format!("{index}.py"), generate_code(&mut rng, 10_000)));
    index_project(&sandbox, &sandbox.cache, &vocabulary);
    let (project, read_count) = index_project(&sandbox, &sandbox.cache, &vocabulary);
    let snapshot = project.snapshot();
    let context = vocabulary.encode("\nimport depot\n\n\ndef ship_road(parcel, route):\n    parcel.weigh()\n   ");
    let nearest = Searcher::new(&snapshot, Language::Python, &vocabulary).find_nearest_chunks(&context, 1).unwrap();
    assert_eq!(read_count, 0);
    assert!(vocabulary.decode(nearest[0].0.tokens_after()).trim_start().starts_with(SAMPLE_CALL));
}

#[test]
fn pruning_keeps_the_segments_that_share_trigrams_with_the_context() {
    let (vocabulary, sandbox, mut rng) = (Vocabulary::load(&ASSETS).unwrap(), Sandbox::new(), Rng::with_seed(3));
    let (mut project, _) = index_project(&sandbox, &sandbox.cache, &vocabulary);
    let format_unique_line = |index| format!("quota_{index:02} = tariff.lookup_{index:02}(");
    // Enough segments that some are evicted from memory, and then searched again.
    for index in 0..48 {
        let name = format!("{index}.py");
        sandbox.write_file(
            &name,
            format!("import ledger\n{}{}bay)\n", generate_code(&mut rng, 7000), format_unique_line(index)),
        );
        project.refresh_paths([sandbox.project.join(name).as_path()]).unwrap();
        project.update(&vocabulary, &NoProgress, |_| ()).unwrap();
    }
    let snapshot = project.snapshot();
    for index in (0..48).chain(0..48) {
        let context = vocabulary.encode(&format_unique_line(index));
        let searcher = Searcher::new(&snapshot, Language::Python, &vocabulary).prune_segments(|| &context);
        assert!(
            searcher.find_longest_matches(&context, 1, |_| true)[0].position.file.path.ends_with(format!("{index}.py"))
        );
        assert_eq!(searcher.find_nearest_chunks(&context, 3).unwrap().len(), 3);
        assert_eq!(searcher.find_occurrences(&vocabulary.encode("import ledger"), 100).len(), 12);
    }
}

#[test]
fn embeddings_do_not_depend_on_thread_count_or_interruptions() {
    let (vocabulary, sandbox) = (Arc::new(Vocabulary::load(&ASSETS).unwrap()), Sandbox::new());
    for index in 0..20 {
        let format_function =
            |name| format!("\ndef {name}(bay):\n    # count the parcels in a bay\n    return bay.{name}()\n");
        sandbox.write_file(&format!("{index}.py"), ["weigh", "seal", "route"].map(format_function).concat());
    }
    let [single_threaded, multi_threaded] = [1, 3].map(|thread_count| {
        let (mut project, _) = index_project(&sandbox, &sandbox.cache.join(thread_count.to_string()), &vocabulary);
        let mut embedder =
            PassageEmbedder::new(Arc::new(EmbeddingModels::load(&ASSETS).unwrap()), Arc::clone(&vocabulary));
        embedder.set_thread_count(thread_count).unwrap();
        let rng = std::cell::RefCell::new(Rng::with_seed(4));
        let should_yield = || thread_count > 1 && rng.borrow_mut().u8(..4) == 0;
        while project.embed_passages(&mut embedder, &NoProgress, should_yield).unwrap() != EmbeddingProgress::Complete {
        }
        let (snapshot, query) =
            (project.snapshot(), embedder.models.sentence_encoder.embed_text("seal a bay", 16).unwrap());
        let hits = Searcher::new(&snapshot, Language::Python, &vocabulary).find_by_sentence(&query, 200).unwrap();
        hits.iter()
            .map(|hit| (hit.position.file.path.clone(), hit.position.token_index, hit.get_graph_embedding()))
            .collect::<Vec<_>>()
    });
    assert_eq!(single_threaded.len(), 120);
    assert_eq!(single_threaded, multi_threaded);
}

#[test]
fn corrupt_cache_files_are_detected_and_rebuilt() {
    let (vocabulary, sandbox) = (Vocabulary::load(&ASSETS).unwrap(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
    let (cache, context) = (sandbox.get_home_directory(), vocabulary.encode("depot.stow"));
    let expected = query_index(&index_project(&sandbox, &cache, &vocabulary).0, &context, &vocabulary);
    let mut files = list_files(&cache);
    files.retain(|file| fs::metadata(file).unwrap().len() > 0);
    assert!(files.len() >= 6);
    let corruptions: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[9] ^= 1];
    for (file, corrupt) in files.iter().flat_map(|file| corruptions.map(|corrupt| (file, corrupt))) {
        let original = fs::read(file).unwrap();
        let mut bytes = original.clone();
        corrupt(&mut bytes);
        fs::write(file, bytes).unwrap();
        assert_eq!(
            query_index(&index_project(&sandbox, &cache, &vocabulary).0, &context, &vocabulary),
            expected,
            "{file:?}"
        );
        index_project(&sandbox, &cache, &vocabulary);
        assert_eq!(fs::read(file).unwrap(), original, "{file:?}");
    }
}

#[test]
fn index_stays_in_memory_when_the_cache_is_not_writable() {
    let (vocabulary, sandbox) = (Vocabulary::load(&ASSETS).unwrap(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
    let (mut project, _) = index_project(&sandbox, &sandbox.project.join("ship/air.py"), &vocabulary);
    assert!(project.take_write_error().is_some());
    assert_eq!(project.snapshot().files().count(), 3);
}

#[test]
fn cache_is_private_and_contains_no_credentials_or_ignored_or_deleted_files() {
    let (vocabulary, sandbox) = (Vocabulary::load(&ASSETS).unwrap(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
    let cache = sandbox.get_home_directory().join("cache");
    let read_cache = || read_cached_text(&cache);
    sandbox.write_file("deploy.py", "API_TOKEN = 'x4Tq9Lm2Vb7Rk1Zp8Wc3'\n");
    sandbox.write_file("app_secrets.py", "PIN = 4711\n");
    sandbox.write_file("draft.py", "merger = 1\n");
    index_project(&sandbox, &cache, &vocabulary);
    assert!(
        read_cache().contains("API_TOKEN = '\u{1a}'")
            && read_cache().contains("merger")
            && !read_cache().contains("4711")
    );
    assert_eq!(fs::metadata(&cache).unwrap().permissions().mode() & 0o077, 0);

    sandbox.write_file(".retrographignore", "draft.py\n");
    index_project(&sandbox, &cache, &vocabulary);
    assert!(read_cache().contains("stow_parcel") && !read_cache().contains("merger"));

    fs::remove_dir_all(&sandbox.project).unwrap();
    index_project(&Sandbox::new(), &cache, &vocabulary);
    assert_eq!(read_cache(), "");
}
