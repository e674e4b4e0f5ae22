//! A libFuzzer target for all code that parses external text. The first byte selects the language and the check, and
//! the second the cursor offset.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use retrograph::cli::Location;
use retrograph::completion::{
    ContextProvider, CursorPosition, Prompt, TokenBudget, postprocess_line, postprocess_prefix,
};
use retrograph::eval::RequestFactory;
use retrograph::graph::{Function, FunctionFinder};
use retrograph::index::{Snapshot, file, normalize};
use retrograph::lsp::{PositionEncoding, read_messages};
use retrograph::model::Models;
use retrograph::progress::NoProgress;
use retrograph::resolve::{Resolver, SourceProvider};
use retrograph::settings::Settings;
use retrograph::setup::Assets;
use retrograph::syntax::{Document, Language, credentials, lines};
use tempfile::TempDir;

const CHECKS: [fn(&CursorPosition); 7] = [
    check_configuration, check_position_encodings, check_redaction, check_prompts, check_postprocessing, check_graphs,
    check_name_resolution,
];

static PROJECT_DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
thread_local! {
    static MODELS: Models = load_models();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let &[selector, cursor_fraction, ref payload @ ..] = bytes else { return };
    let framed = [format!("Content-Length: {}\r\n\r\n", payload.len()).as_bytes(), payload].concat();
    for stream in [payload, &framed] {
        assert!(read_messages(stream).count() <= stream.len());
    }
    let text = String::from_utf8_lossy(payload);
    let cursor = text.floor_char_boundary(text.len() * usize::from(cursor_fraction) / 255);
    let cursor = cursor - usize::from(text[..cursor].ends_with('\r') && text[cursor..].starts_with('\n'));
    let language = Language::ALL[usize::from(selector % 2)];
    let path = PROJECT_DIRECTORY.path().join("a").with_extension(language.spec().extensions[0]);
    let position = CursorPosition::new(Arc::new(Document::new(path, language, text.into_owned())), cursor);
    CHECKS[usize::from(selector / 2) % CHECKS.len()](&position);
});

fn load_models() -> Models {
    let settings = Settings::default();
    Models::load(&Assets::ensure_installed(&settings, &NoProgress).unwrap(), &settings).unwrap()
}

fn check_configuration(position: &CursorPosition) {
    let (text, root) = (&position.document.text, PROJECT_DIRECTORY.path());
    for name in [".retrograph.toml", "compile_commands.json"] {
        fs::write(root.join(name), text).unwrap();
    }
    assert!(Settings::resolve(Some(root), &serde_json::Value::Null).0.runtime_library.is_none());
    _ = Settings::for_command(None, std::slice::from_ref(text));
    _ = text.parse::<Location>();
    (Language::Cpp.spec().resolution.find_dependency_directories)(root);
}

fn check_position_encodings(position: &CursorPosition) {
    let text = &position.document.text;
    for encoding in PositionEncoding::ALL {
        assert_eq!(encoding.to_offset(text, encoding.to_position(text, position.cursor)), position.cursor);
    }
}

fn check_redaction(position: &CursorPosition) {
    let (text, language) = (&position.document.text, position.document.language);
    let count_line_feeds = |text: &str| text.matches('\n').count();
    assert_eq!(count_line_feeds(&credentials::redact_code(language, text)), count_line_feeds(text));
    assert_eq!(count_line_feeds(&normalize::normalize_snippet(language, text)), lines::iter_line_starts(text).count());
    file::find_skip_reason(&position.document);
}

fn check_prompts(position: &CursorPosition) {
    if !position.is_within_line_limit() {
        return;
    }
    let (request_factory, index) = (RequestFactory::default(), Snapshot::default());
    let (request, budget) =
        (request_factory.create_request(position, &index), TokenBudget { context: 448, window: 448 });
    MODELS.with(|models| {
        let full_prompt = ContextProvider::default().build_prompt(&request, budget, models).unwrap();
        for prompt in [full_prompt, Prompt::without_context(position, models)] {
            assert!(prompt.encode(position, &models.vocabulary).is_some());
        }
    });
}

fn check_postprocessing(position: &CursorPosition) {
    let generated = lines::iter_lines(&position.document.text).last().unwrap();
    assert!(generated.starts_with(postprocess_line(position, generated)));
    assert!(generated.starts_with(postprocess_prefix(position, generated, position.cursor, false)));
}

fn check_graphs(position: &CursorPosition) {
    let finder = FunctionFinder::new(&position.document);
    for graph in finder.find_all().iter().chain(&finder.find_before(position.cursor)).map(Function::build_graph) {
        assert!(graph.edges.iter().all(|edge| edge.from.max(edge.to) < graph.nodes.len()));
        assert!(!graph.to_meta_graph(usize::MAX).is_empty() && !graph.to_dot().is_empty());
    }
}

/// Resolves every import to one document.
struct SingleDocumentProvider<'a>(&'a Arc<Document>);

impl SourceProvider for SingleDocumentProvider<'_> {
    fn find_paths_with_suffix(&self, suffix: &Path) -> Vec<PathBuf> {
        vec![PROJECT_DIRECTORY.path().join(suffix)]
    }

    fn open_document(&self, _: &Path) -> Option<Arc<Document>> {
        Some(Arc::clone(self.0))
    }
}

fn check_name_resolution(position: &CursorPosition) {
    let (mut resolver, document) = (Resolver::new(PROJECT_DIRECTORY.path()), &position.document);
    let (provider, line_prefix) = (SingleDocumentProvider(document), position.line_prefix());
    resolver.find_definitions(&provider, document, position.cursor);
    let candidates = resolver.find_name_candidates(&provider, document, position.line.start, line_prefix);
    assert!(candidates.prefix_len <= line_prefix.len());
}
