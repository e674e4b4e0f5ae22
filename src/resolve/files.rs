//! Resolves imports and includes to files, and caches their outlines.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::symbol::OutlinedFile;
use crate::syntax::{Document, Language, repair};

/// A query stops parsing new files after this many bytes. The next query continues with the remaining files.
const MAX_PARSED_BYTES_PER_QUERY: usize = 512 << 10;
const MAX_FILES_PER_LINE: usize = 200;
/// System files are skipped once this many files are loaded, so that a large library cannot displace project files.
const SYSTEM_FILE_THRESHOLD: usize = 64;
/// Counts every probed path, including those that do not exist.
const MAX_PATHS_PER_LINE: usize = 20_000;
/// The cache is cleared when its outlines exceed this many items. An item takes a few hundred bytes.
const MAX_CACHED_ITEMS: usize = 250_000;
const DEPENDENCY_DIRECTORIES_TTL: Duration = Duration::from_secs(60);

pub trait SourceProvider {
    /// Returns the absolute paths of the project's source files that end with the components of `suffix`.
    fn find_paths_with_suffix(&self, suffix: &Path) -> Vec<PathBuf>;

    /// Returns the file's current text, preferring an open buffer, or `None` if the file is missing or excluded.
    ///
    /// The resolver detects changes by pointer comparison, so an unchanged file must return the same `Arc`.
    fn open_document(&self, path: &Path) -> Option<Arc<Document>>;
}

/// An outline and the document version that it was built from.
#[derive(Clone)]
struct VersionedFile {
    /// Weak, so that the cache retains neither the text nor the syntax tree.
    document: Weak<Document>,
    file: Arc<OutlinedFile>,
}

impl VersionedFile {
    fn is_built_from(&self, document: &Arc<Document>) -> bool {
        self.document.as_ptr() == Arc::as_ptr(document)
    }
}

/// Outlines and dependency directories, shared by the queries for all lines.
pub struct OutlineCache {
    project_root: PathBuf,
    outlines: FxHashMap<PathBuf, VersionedFile>,
    item_count: usize,
    dependency_directories: FxHashMap<Language, (Instant, Arc<[PathBuf]>)>,
}

impl OutlineCache {
    pub fn new(project_root: &Path) -> Self {
        Self {
            project_root: project_root.to_owned(),
            outlines: FxHashMap::default(),
            item_count: 0,
            dependency_directories: FxHashMap::default(),
        }
    }

    fn is_in_project(&self, directory: &Path) -> bool {
        self.project_root.is_absolute() && directory.starts_with(&self.project_root)
    }

    fn get_dependency_directories(&mut self, language: Language) -> Arc<[PathBuf]> {
        self.dependency_directories.retain(|_, (created_at, _)| created_at.elapsed() < DEPENDENCY_DIRECTORIES_TTL);
        let (_, directories) = self.dependency_directories.entry(language).or_insert_with(|| {
            (Instant::now(), (language.spec().resolution.find_dependency_directories)(&self.project_root).into())
        });
        directories.clone()
    }

    fn insert_outline(&mut self, path: &Path, document: &Arc<Document>) -> VersionedFile {
        // Parse a copy, so that the provider's document does not retain a syntax tree.
        let copy = Document::new(PathBuf::new(), document.language, document.text.clone());
        let outline = repair::blank_ignored_macros(&copy).unwrap_or(copy).build_outline(None);
        if self.item_count > MAX_CACHED_ITEMS {
            self.outlines.clear();
            self.item_count = 0;
        }
        self.item_count += outline.items.len();
        let file = Arc::new(OutlinedFile { path: path.to_owned(), language: document.language, outline });
        let entry = VersionedFile { document: Arc::downgrade(document), file };
        if let Some(replaced) = self.outlines.insert(path.to_owned(), entry.clone()) {
            self.item_count -= replaced.file.outline.items.len();
        }
        entry
    }
}

/// The files that the cached results for one line depend on.
#[derive(Default)]
pub struct FileDependencies {
    probed_paths: FxHashMap<PathBuf, Option<Arc<OutlinedFile>>>,
    loaded_files: Vec<VersionedFile>,
    /// Whether a file was skipped because of [`MAX_PARSED_BYTES_PER_QUERY`].
    pub is_partial: bool,
}

impl FileDependencies {
    pub fn is_current(&self, sources: &dyn SourceProvider) -> bool {
        let is_unchanged = |entry: &VersionedFile| {
            sources.open_document(&entry.file.path).is_some_and(|document| entry.is_built_from(&document))
        };
        !self.is_partial && self.loaded_files.iter().all(is_unchanged)
    }
}

/// Loads files for the duration of one query.
pub struct FileLoader<'a> {
    cache: &'a mut OutlineCache,
    sources: &'a dyn SourceProvider,
    pub dependencies: &'a mut FileDependencies,
    parsed_bytes: usize,
}

impl<'a> FileLoader<'a> {
    pub fn new(
        cache: &'a mut OutlineCache,
        sources: &'a dyn SourceProvider,
        dependencies: &'a mut FileDependencies,
    ) -> Self {
        Self { cache, sources, dependencies, parsed_bytes: 0 }
    }

    /// Searches for `module` relative to `importer`, then in the project, its dependencies and the system directories.
    pub fn resolve_module(&mut self, importer: &OutlinedFile, module: &str) -> Option<Arc<OutlinedFile>> {
        let (language, directory) = (importer.language, importer.path.parent()?);
        let spec = &language.spec().resolution;
        let mut system_directories = (spec.get_system_directories)(module);
        if self.dependencies.loaded_files.len() >= SYSTEM_FILE_THRESHOLD {
            let is_under_system_directory = system_directories.iter().any(|root| directory.starts_with(root));
            if is_under_system_directory && !self.cache.is_in_project(directory) {
                return None;
            }
            system_directories = &[];
        }
        let (relative_paths, suffixes): (Vec<_>, Vec<_>) =
            (spec.get_module_paths)(module).into_iter().partition(|path| path.starts_with("."));
        if let Some(file) = relative_paths.iter().find_map(|path| self.load_file(&directory.join(path), language)) {
            return Some(file);
        }
        let project_paths = self.find_project_paths(&suffixes, directory, language);
        let dependency_directories = self.cache.get_dependency_directories(language);
        let search_roots = dependency_directories.iter().chain(system_directories);
        let installed_paths = search_roots.flat_map(|root| suffixes.iter().map(move |suffix| root.join(suffix)));
        project_paths.into_iter().chain(installed_paths).find_map(|path| self.load_file(&path, language))
    }

    /// The project files that end with one of `suffixes`, nearest to `directory` first.
    fn find_project_paths(&self, suffixes: &[PathBuf], directory: &Path, language: Language) -> Vec<PathBuf> {
        let package_marker = language.spec().resolution.package_marker;
        let mut paths = Vec::new();
        for suffix in suffixes.iter().filter(|suffix| Language::from_path(suffix) == Some(language)) {
            for path in self.sources.find_paths_with_suffix(suffix) {
                // An absolute import cannot start inside a package.
                let import_root = path.ancestors().nth(suffix.components().count());
                let marker_path = import_root.zip(package_marker).map(|(root, marker)| root.join(marker));
                if marker_path.is_none_or(|marker_path| self.open_source_file(&marker_path, language).is_none()) {
                    paths.push(path);
                }
            }
        }
        paths.sort_by_cached_key(|path| {
            let common_depth = path.components().zip(directory.components()).take_while(|(a, b)| a == b).count();
            (Reverse(common_depth), path.components().count())
        });
        paths
    }

    fn load_file(&mut self, path: &Path, language: Language) -> Option<Arc<OutlinedFile>> {
        let path = normalize_path(path);
        let FileDependencies { probed_paths, loaded_files, .. } = &*self.dependencies;
        if let Some(file) = probed_paths.get(&path) {
            return file.clone();
        }
        if loaded_files.len() >= MAX_FILES_PER_LINE || probed_paths.len() >= MAX_PATHS_PER_LINE {
            return None;
        }
        let file = self.load_outline(&path, language);
        self.dependencies.probed_paths.insert(path, file.clone());
        file
    }

    fn load_outline(&mut self, path: &Path, language: Language) -> Option<Arc<OutlinedFile>> {
        let document = self.open_source_file(path, language)?;
        let entry = match self.cache.outlines.get(path) {
            Some(entry) if entry.is_built_from(&document) => entry.clone(),
            _ if self.parsed_bytes >= MAX_PARSED_BYTES_PER_QUERY => {
                self.dependencies.is_partial = true;
                return None;
            }
            _ => {
                self.parsed_bytes += document.text.len();
                self.cache.insert_outline(path, &document)
            }
        };
        let file = entry.file.clone();
        self.dependencies.loaded_files.push(entry);
        Some(file)
    }

    /// Rejects devices, pipes and symbolic links whose target is not a source file.
    fn open_source_file(&self, path: &Path, language: Language) -> Option<Arc<Document>> {
        let has_source_extension = |path: &Path| Language::from_path(path) == Some(language);
        if !has_source_extension(path) {
            return None;
        }
        let is_allowed = match path.symlink_metadata() {
            Ok(metadata) if metadata.is_file() => true,
            Ok(_) => path.canonicalize().is_ok_and(|target| has_source_extension(&target) && target.is_file()),
            // The path may belong to an unsaved buffer.
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if is_allowed { self.sources.open_document(path) } else { None }
    }
}

/// Resolves `..` components without accessing the file system.
fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normalized.pop(),
            component => normalized.push(component),
        }
    }
    normalized
}
