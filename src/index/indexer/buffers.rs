//! Overlays the editor's open buffers on the index. Their text is never written to the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::index::embedder::{EmbeddingProgress, PassageEmbedder};
use crate::index::exclusions::Exclusions;
use crate::index::file::{IndexedFile, TokenizedFile, compute_digest};
use crate::index::normalize::encode_lines;
use crate::index::project::Project;
use crate::index::roots::find_enclosing_project;
use crate::index::segment::Segment;
use crate::index::segment_reader::SegmentReader;
use crate::index::snapshot::Snapshot;
use crate::model::Vocabulary;
use crate::syntax::{Document, lines};

/// The number of buffers whose last edit is recorded.
const MAX_RECENT_EDITS: usize = 3;
const LINES_BEFORE_EDIT: usize = 6;
/// Includes the edited line.
const LINES_FROM_EDIT: usize = 3;
const MAX_EDIT_BYTES: usize = 2 << 10;
/// A larger buffer is embedded only when it is saved, because parsing it after every pause in typing is too slow.
const MAX_EMBEDDED_TOKENS: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Buffers {
    open: BTreeMap<PathBuf, Buffer>,
    /// Most recent first.
    recent_edits: Vec<TokenizedFile>,
    external_exclusions: ExternalExclusions,
}

struct Buffer {
    document: Arc<Document>,
    digest: u64,
    /// A one-file segment. `None` if the text equals the file on disk, or if the file is excluded.
    overlay: Option<SegmentReader>,
}

impl Buffers {
    pub(super) fn set(&mut self, document: Arc<Document>, edit_offset: Option<usize>, vocabulary: &Vocabulary) {
        self.close(&document.path);
        if let Some(edit) = edit_offset.and_then(|offset| tokenize_edit(&document, offset, vocabulary)) {
            self.recent_edits.insert(0, edit);
            self.recent_edits.truncate(MAX_RECENT_EDITS);
        }
        self.open.insert(document.path.clone(), Buffer { digest: compute_digest(&document), document, overlay: None });
    }

    pub(super) fn close(&mut self, path: &Path) {
        self.open.remove(path);
        self.recent_edits.retain(|(file, _)| !file.has_path(path));
    }

    pub(super) fn set_exclude(&mut self, exclude: Vec<String>) {
        self.external_exclusions.exclude = exclude;
    }

    /// Indexes the buffers that differ from the disk and are not excluded. Returns the problems with the exclusions of
    /// buffers outside the workspace.
    pub(super) fn update(
        &mut self,
        on_disk: &Snapshot,
        projects: &[Project],
        vocabulary: &Vocabulary,
    ) -> Result<BTreeSet<String>> {
        let mut problems = BTreeSet::new();
        for (path, buffer) in &mut self.open {
            let is_saved = on_disk.find_file(path).is_some_and(|file| file.digest == buffer.digest);
            let is_excluded = match projects.iter().find(|project| path.starts_with(&project.root)) {
                Some(project) => project.omits_file(path),
                None => self.external_exclusions.excludes_file(path, &mut problems)?,
            };
            if is_saved || is_excluded {
                buffer.overlay = None;
            } else if buffer.overlay.is_none() {
                let segment = Segment::build(vec![IndexedFile::tokenize(&buffer.document, vocabulary)], vocabulary)?;
                buffer.overlay = Some(SegmentReader::new(Arc::new(segment)));
            }
        }
        Ok(problems)
    }

    /// Embeds one overlay that has no embeddings, until it is finished or `should_yield` returns true.
    pub(super) fn embed_passages(
        &mut self,
        embedder: &mut PassageEmbedder,
        should_yield: impl Fn() -> bool,
    ) -> Result<EmbeddingProgress> {
        let mut overlays = self.open.values_mut().filter_map(|buffer| buffer.overlay.as_mut());
        let pending =
            overlays.find(|reader| reader.passages.is_none() && reader.segment.tokens.len() <= MAX_EMBEDDED_TOKENS);
        let Some(reader) = pending else { return Ok(EmbeddingProgress::Complete) };
        reader.passages = embedder.embed_segment(&reader.segment, |_| should_yield())?.map(Arc::new);
        Ok(if reader.passages.is_some() { EmbeddingProgress::SegmentFinished } else { EmbeddingProgress::Yielded })
    }

    /// Replaces the files in `snapshot` with their unsaved buffers, and adds the recent edits.
    pub(super) fn apply_overlays(&self, mut snapshot: Snapshot) -> Snapshot {
        for (path, buffer) in &self.open {
            let Some(overlay) = &buffer.overlay else { continue };
            snapshot.hide_file(path);
            snapshot.readers.push(overlay.clone());
            if overlay.segment.files[0].skip_reason.is_none() {
                snapshot.unsaved_documents.push(Arc::clone(&buffer.document));
            }
        }
        let is_indexed =
            |(edit, _): &&TokenizedFile| snapshot.find_file(&edit.path).is_some_and(|file| file.skip_reason.is_none());
        snapshot.recent_edits = self.recent_edits.iter().filter(is_indexed).cloned().collect();
        snapshot
    }
}

/// The exclusions for buffers outside the workspace, which follow the rules of their own projects.
#[derive(Default)]
struct ExternalExclusions {
    exclude: Vec<String>,
    by_project_root: BTreeMap<PathBuf, Exclusions>,
}

impl ExternalExclusions {
    /// Adds a message to `problems` for each invalid rule file that applies to `path`.
    fn excludes_file(&mut self, path: &Path, problems: &mut BTreeSet<String>) -> Result<bool> {
        // An untitled buffer has a relative path.
        let Some(directory) = path.parent().filter(|_| path.is_absolute()) else { return Ok(false) };
        let root = find_enclosing_project(directory);
        let exclusions = match self.by_project_root.get(root) {
            Some(previous) => previous.with_setting(&self.exclude)?,
            None => Exclusions::new(root, &self.exclude)?,
        };
        if let Some(rules) = exclusions.load_parent_rules(path) {
            problems.extend(rules.get_problems().cloned());
        }
        let is_excluded = exclusions.excludes_file(path);
        self.by_project_root.insert(root.to_owned(), exclusions);
        Ok(is_excluded)
    }
}

/// Tokenizes the lines around the byte `offset`. Returns `None` if they exceed [`MAX_EDIT_BYTES`].
fn tokenize_edit(document: &Document, offset: usize, vocabulary: &Vocabulary) -> Option<TokenizedFile> {
    let (text, line_start) = (&document.text, document.get_line_range(offset).start);
    let start = lines::find_start_of_last_lines(&text[..line_start], LINES_BEFORE_EDIT);
    let length = lines::iter_line_starts(&text[line_start..]).nth(LINES_FROM_EDIT);
    let end = length.map_or(text.len(), |length| line_start + length);
    let line_offset = lines::get_line_number(text, start);
    let file = IndexedFile { line_offset, ..IndexedFile::new(&document.path, document.language) };
    (end - start <= MAX_EDIT_BYTES).then(|| (file, encode_lines(document, start..end, vocabulary)))
}
