//! Applies the `exclude` setting and the ignore files. Exclusion fails closed: a rule file that has never been valid
//! excludes everything that it applies to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ignore::Match;
use ignore::gitignore::{Gitignore, gitconfig_excludes_path};

use super::file::FileStamp;
use super::roots::{contains_home_directory, find_enclosing_project};
use super::rule_files::{RULE_FILE_NAMES, RuleFile, RuleFileCache, RuleKind, find_git_exclude_file};
use super::secret_files::is_secret_file;
use crate::settings::compile_patterns;

/// The stamps of rule files, `None` for a missing one. They are polled, since many are outside the watched directories.
pub(super) type RuleStamps = BTreeMap<PathBuf, Option<FileStamp>>;

/// The exclusions for one indexed root.
#[derive(Clone)]
pub(super) struct Exclusions {
    root: PathBuf,
    /// `root`, or the project of which it is a subdirectory.
    pub(super) project_root: PathBuf,
    /// The `exclude` setting, relative to each of the two roots.
    setting: [Arc<Gitignore>; 2],
    cache: Arc<RuleFileCache>,
}

/// The rules that apply to the entries of one directory.
#[derive(Clone)]
pub(super) struct Rules {
    setting: [Arc<Gitignore>; 2],
    /// In ascending order of precedence.
    files: Vec<RuleFile>,
    is_in_repository: bool,
}

impl Exclusions {
    pub(super) fn new(root: &Path, exclude: &[String]) -> Result<Self> {
        let project_root = find_enclosing_project(root);
        let setting = [compile_patterns(project_root, exclude)?, compile_patterns(root, exclude)?].map(Arc::new);
        Ok(Self { root: root.to_owned(), project_root: project_root.to_owned(), setting, cache: Arc::default() })
    }

    /// Replaces the setting's patterns, and retains the last valid patterns of the rule files.
    pub(super) fn with_setting(&self, exclude: &[String]) -> Result<Self> {
        Ok(Self { cache: Arc::clone(&self.cache), ..Self::new(&self.root, exclude)? })
    }

    /// Whether `file`, which need not exist, is excluded or is named like a secrets file.
    pub(super) fn excludes_file(&self, file: &Path) -> bool {
        is_secret_file(file, &self.project_root)
            || self.load_parent_rules(file).is_none_or(|rules| rules.match_path(file, false).is_ignore())
    }

    pub(super) fn load_parent_rules(&self, path: &Path) -> Option<Rules> {
        self.load_rules(path.parent()?, &mut RuleStamps::new())
    }

    /// The rules inside `directory`. Returns `None` if it, or one of its ancestors within the project, is excluded.
    pub(super) fn load_rules(&self, directory: &Path, stamps: &mut RuleStamps) -> Option<Rules> {
        let mut rules = Rules { setting: self.setting.clone(), files: Vec::new(), is_in_repository: false };
        self.add_global_file(&mut rules, &self.project_root, stamps);
        for ancestor in directory.ancestors().collect::<Vec<_>>().into_iter().rev() {
            let is_inside_project = ancestor != self.project_root && ancestor.starts_with(&self.project_root);
            // Blocked rules are returned, so that the caller can report their problems.
            if is_inside_project && rules.is_blocked() {
                break;
            }
            if is_inside_project && rules.match_path(ancestor, true).is_ignore() {
                return None;
            }
            rules = self.enter_directory(rules, ancestor, stamps);
        }
        Some(rules)
    }

    /// Adds the rule files of `directory` to the `rules` of its parent.
    pub(super) fn enter_directory(&self, mut rules: Rules, directory: &Path, stamps: &mut RuleStamps) -> Rules {
        if directory.join(".git").exists() {
            // As in git, a repository does not inherit git ignore rules from its ancestors. The exception is a
            // workspace that is not in a repository, whose rules also apply to the repositories inside it.
            if rules.is_in_repository || self.root.starts_with(directory) {
                rules.files.retain(|file| file.kind > RuleKind::GitIgnore);
                rules.is_in_repository = true;
                self.add_global_file(&mut rules, directory, stamps);
            }
            self.add_file(&mut rules, RuleKind::GitExclude, find_git_exclude_file(directory), directory, stamps);
        }
        for (kind, name) in RULE_FILE_NAMES {
            let path = directory.join(name);
            // The watcher reports new files below the root, so their absence needs no stamp.
            let is_absent = directory.starts_with(&self.root) && path.symlink_metadata().is_err();
            if !is_absent && (kind != RuleKind::ProjectSettings || !contains_home_directory(directory)) {
                self.add_file(&mut rules, kind, path, directory, stamps);
            }
        }
        rules
    }

    fn add_global_file(&self, rules: &mut Rules, base: &Path, stamps: &mut RuleStamps) {
        if let Some(path) = gitconfig_excludes_path() {
            self.add_file(rules, RuleKind::GitGlobal, path, base, stamps);
        }
    }

    fn add_file(&self, rules: &mut Rules, kind: RuleKind, path: PathBuf, base: &Path, stamps: &mut RuleStamps) {
        let stamp = FileStamp::read(&path);
        if let Some(file) = self.cache.load(kind, &path, base) {
            rules.files.insert(rules.files.partition_point(|other| other.kind <= kind), file);
        }
        stamps.insert(path, stamp);
    }
}

impl Rules {
    /// Whether a rule file has never been valid, so that everything is excluded.
    pub(super) fn is_blocked(&self) -> bool {
        self.files.iter().any(|file| file.matcher.is_none())
    }

    pub(super) fn get_problems(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter_map(|file| file.problem.as_ref())
    }

    /// Matches an entry of the directory. Settings cannot re-include what an ignore file excludes, nor the reverse.
    pub(super) fn match_path(&self, path: &Path, is_directory: bool) -> Match<()> {
        let find_match = |matchers: &mut dyn DoubleEndedIterator<Item = &Arc<Gitignore>>| {
            let applicable = matchers.rev().filter(|matcher| path.starts_with(matcher.path()));
            let mut matches = applicable.map(|matcher| matcher.matched(path, is_directory).map(drop));
            matches.find(|result| !result.is_none()).unwrap_or(Match::None)
        };
        let (ignore_files, settings_files) =
            self.files.split_at(self.files.partition_point(|file| file.kind < RuleKind::ProjectSettings));
        let mut settings = settings_files.iter().flat_map(|file| &file.matcher).chain(&self.setting);
        if self.is_blocked() || find_match(&mut settings).is_ignore() {
            return Match::Ignore(());
        }
        find_match(&mut ignore_files.iter().flat_map(|file| &file.matcher))
    }
}
