use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::resolve::{NameCandidates, NameRole, Resolver, SourceProvider};
use crate::syntax::{Document, Language};

/// Files in a temporary directory. The first has a `$0` cursor, and those under `outside/` are not project files.
pub struct Fixture {
    pub root: tempfile::TempDir,
    pub project_paths: Vec<PathBuf>,
    pub opened_documents: Mutex<FxHashMap<PathBuf, Arc<Document>>>,
    document: Arc<Document>,
    cursor: usize,
}

impl Fixture {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut project_paths = Vec::new();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text.replace("$0", "")).unwrap();
            if !name.starts_with("outside/") {
                project_paths.push(path);
            }
        }
        let language = Language::from_path(&project_paths[0]).unwrap();
        let document = Arc::new(Document::read(&project_paths[0], language).unwrap());
        Self {
            root,
            project_paths,
            opened_documents: Mutex::default(),
            document,
            cursor: files[0].1.find("$0").unwrap(),
        }
    }

    pub fn create_resolver(&self) -> Resolver {
        Resolver::new(self.root.path())
    }

    pub fn find_candidates(&self, resolver: &mut Resolver) -> NameCandidates {
        let line_start = self.document.get_line_range(self.cursor).start;
        resolver.find_name_candidates(self, &self.document, line_start, &self.document.text[line_start..self.cursor])
    }

    /// Groups the candidates by role, as in `Member: a b() | Inherited: c | exhaustive`. Omits universal members.
    pub fn format_candidates(&self, resolver: &mut Resolver) -> String {
        let candidates = self.find_candidates(resolver);
        let mut sections = Vec::new();
        for group in candidates.names.chunk_by(|left, right| left.role == right.role) {
            if group[0].role != NameRole::Universal {
                let names =
                    group.iter().map(|name| format!(" {}{}", name.text, if name.is_callable { "()" } else { "" }));
                sections.push(format!("{:?}:{}", group[0].role, names.collect::<String>()));
            }
        }
        if candidates.is_exhaustive {
            sections.push("exhaustive".to_owned());
        }
        sections.join(" | ")
    }

    pub fn format_definitions(&self) -> String {
        let definitions = self.create_resolver().find_definitions(self, &self.document, self.cursor);
        let sections = definitions.iter().map(|definition| {
            format!("{}:{}\n{}", definition.path.file_name().unwrap().display(), definition.line, definition.outline)
        });
        sections.collect::<Vec<_>>().join("\n")
    }
}

impl SourceProvider for Fixture {
    fn find_paths_with_suffix(&self, suffix: &Path) -> Vec<PathBuf> {
        self.project_paths.iter().filter(|path| path.ends_with(suffix)).cloned().collect()
    }

    fn open_document(&self, path: &Path) -> Option<Arc<Document>> {
        let document = Document::read(path, self.document.language).ok()?;
        Some(self.opened_documents.lock().entry(path.to_owned()).or_insert(Arc::new(document)).clone())
    }
}

#[track_caller]
pub fn check(files: &[(&str, &str)], expected: &str) {
    let fixture = Fixture::new(files);
    assert_eq!(fixture.format_candidates(&mut fixture.create_resolver()), expected, "{}", files[0].1);
}
