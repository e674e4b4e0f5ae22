//! Connects name resolution to the project index, within the exclusion rules and a read deadline.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::completion::position::CursorPosition;
use crate::completion::request::{CompletionRequest, ReadDeadline};
use crate::index::{Snapshot, file};
use crate::resolve::{Definition, NameCandidates, Resolver, SourceProvider};
use crate::syntax::{Document, Language, lines};

/// The buffer is outlined again for each line, which is too slow if elision has left more text than this.
const MAX_BUFFER_BYTES: usize = 256 << 10;
/// The document cache is cleared when its texts exceed this size.
const MAX_CACHED_BYTES: usize = 16 << 20;

/// The state of name resolution that persists between requests.
#[derive(Default)]
pub struct ScopeCache {
    /// The project root, and the resolver for it.
    resolver: Option<(PathBuf, RefCell<Resolver>)>,
    /// The index fingerprint for which the resolver's cached queries are valid.
    index_fingerprint: Option<u64>,
    documents: RefCell<FxHashMap<PathBuf, CachedDocument>>,
    /// Whether the read deadline made the resolver skip a file, so that its cached queries are incomplete.
    has_skipped_files: Cell<bool>,
}

struct CachedDocument {
    /// The digest in the index, or `None` for a dependency.
    digest: Option<u64>,
    document: Arc<Document>,
}

/// Name resolution at one cursor position.
#[derive(Clone, Copy)]
pub struct CursorScope<'a> {
    cache: &'a ScopeCache,
    index: &'a Snapshot,
    position: &'a CursorPosition,
    read_deadline: &'a ReadDeadline<'a>,
}

impl ScopeCache {
    pub fn get_scope<'a>(
        &'a mut self,
        request: &CompletionRequest<'a>,
        read_deadline: &'a ReadDeadline,
    ) -> CursorScope<'a> {
        let CompletionRequest { position, index, .. } = *request;
        let root = index.find_root(&position.document.path).unwrap_or(Path::new(""));
        let resolver = match &mut self.resolver {
            Some((cached_root, resolver)) if cached_root == root => resolver,
            stale => &mut stale.insert((root.to_owned(), RefCell::new(Resolver::new(root)))).1,
        };
        let index_fingerprint = Some(request.compute_index_fingerprint());
        if self.has_skipped_files.take() || self.index_fingerprint != index_fingerprint {
            self.index_fingerprint = index_fingerprint;
            resolver.get_mut().invalidate_queries();
        }
        let documents = self.documents.get_mut();
        if documents.values().map(|cached| cached.document.text.len()).sum::<usize>() > MAX_CACHED_BYTES {
            documents.clear();
        }
        CursorScope { cache: self, index, position, read_deadline }
    }
}

impl CursorScope<'_> {
    /// The definitions that the code at the cursor uses, most relevant first.
    pub fn find_definitions(&self) -> Vec<Definition> {
        let CursorPosition { document, cursor, .. } = self.position;
        self.get_resolver().map_or_default(|resolver| resolver.borrow_mut().find_definitions(self, document, *cursor))
    }

    /// The names that may follow if the cursor's line is `line`. The indentation of `line` is ignored.
    pub fn find_name_candidates(&self, line: &str) -> NameCandidates {
        let Some(resolver) = self.get_resolver() else { return NameCandidates::default() };
        let (document, line_start) = (&self.position.document, self.position.line.start);
        let line = [lines::get_indentation(self.position.line_prefix()), line.trim_start()].concat();
        let candidates = resolver.borrow_mut().find_name_candidates(self, document, line_start, &line);
        NameCandidates { is_exhaustive: candidates.is_exhaustive && !document.is_elided, ..candidates }
    }

    pub fn language(&self) -> Language {
        self.position.document.language
    }

    fn get_resolver(&self) -> Option<&RefCell<Resolver>> {
        let (_, resolver) = self.cache.resolver.as_ref()?;
        (self.position.document.text.len() <= MAX_BUFFER_BYTES).then_some(resolver)
    }
}

impl SourceProvider for CursorScope<'_> {
    fn find_paths_with_suffix(&self, suffix: &Path) -> Vec<PathBuf> {
        let files = self.index.find_files_with_suffix(suffix).filter(|file| file.skip_reason.is_none());
        files.map(|file| file.path.clone()).collect()
    }

    fn open_document(&self, path: &Path) -> Option<Arc<Document>> {
        // The resolver already has the buffer, and the saved copy may contain the line being completed.
        if path == self.position.document.path {
            return None;
        }
        let digest = self.index.find_file(path).filter(|file| file.skip_reason.is_none()).map(|file| file.digest);
        if let Some(cached) = self.cache.documents.borrow().get(path).filter(|cached| cached.digest == digest) {
            return Some(Arc::clone(&cached.document));
        }
        if self.read_deadline.is_exceeded() {
            self.cache.has_skipped_files.set(true);
            return None;
        }
        let document = match self.index.find_unsaved_document(path) {
            Some(unsaved) => Arc::clone(unsaved),
            None if digest.is_some() || self.index.is_dependency(&path.canonicalize().ok()?) => {
                Arc::new(read_document(path)?)
            }
            None => return None,
        };
        let cached = CachedDocument { digest, document: Arc::clone(&document) };
        self.cache.documents.borrow_mut().insert(path.to_owned(), cached);
        Some(document)
    }
}

/// Returns `None` for a file that the index would skip.
fn read_document(path: &Path) -> Option<Document> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= file::MAX_FILE_BYTES)?;
    Document::read(path, Language::from_path(path)?).ok().filter(|document| file::find_skip_reason(document).is_none())
}
