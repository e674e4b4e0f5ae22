//! Lists the source files of a project.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::Match;

use super::exclusions::{Exclusions, RuleStamps, Rules};
use super::file::{FileStamp, SkipReason};
use super::pairs;
use super::roots::{is_external_directory, is_in_external_directory};
use super::secret_files::is_secret_file;
use crate::platform::files::get_inode;
use crate::syntax::Language;

const MAX_DEPTH: usize = 64;

/// All paths are canonical, except that the last component of a skipped path may be a symlink.
#[derive(Default, PartialEq)]
pub(super) struct Listing {
    pub(super) files: BTreeMap<PathBuf, (Language, FileStamp)>,
    pub(super) directories: BTreeMap<PathBuf, DirectoryId>,
    pub(super) skipped: BTreeMap<PathBuf, SkipReason>,
    /// The symlinks to directories, followed or not.
    pub(super) symlinks: BTreeSet<PathBuf>,
    /// One message for each invalid rule file.
    pub(super) problems: BTreeSet<String>,
    rule_stamps: RuleStamps,
    root_id: Option<DirectoryId>,
}

/// Distinguishes a directory from one that is later created at the same path.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct DirectoryId {
    inode: u64,
    created: Option<SystemTime>,
}

struct Walker<'a> {
    exclusions: &'a Exclusions,
    listing: Listing,
    /// Symlinks to directories are followed last, so that a directory is listed by its direct path if it has one.
    symlinks: VecDeque<(PathBuf, Vec<Route>)>,
}

/// One path to a directory, with the rules of its parent. An entry must pass the rules on every route.
#[derive(Clone)]
struct Route {
    path: PathBuf,
    rules: Rules,
}

impl Listing {
    /// Lists `root`, a directory or a pairs file. If it does not exist, the listing is empty.
    pub(super) fn scan(root: &Path, exclusions: &Exclusions) -> Self {
        let listing = Self { root_id: DirectoryId::read(root), ..Self::default() };
        let mut walker = Walker { exclusions, listing, symlinks: VecDeque::new() };
        if let Some(metadata) = root.metadata().ok().filter(Metadata::is_file) {
            walker
                .listing
                .files
                .insert(root.to_owned(), (pairs::detect_language(root), FileStamp::from_metadata(&metadata)));
            if let Some(parent) = root.parent() {
                walker.add_directory(parent);
            }
        } else if let Some(rules) = exclusions.load_rules(root, &mut walker.listing.rule_stamps) {
            walker.visit_directory(&[Route { path: root.to_owned(), rules }], 0);
        } else {
            walker.listing.skipped.insert(root.to_owned(), SkipReason::Excluded);
        }
        while let Some((symlink, routes)) = walker.symlinks.pop_front() {
            if let Err(reason) = walker.follow_symlink(&symlink, routes) {
                walker.listing.skipped.insert(symlink.clone(), reason);
            }
            walker.listing.symlinks.insert(symlink);
        }
        walker.listing
    }

    /// Detects what a watcher misses: a replaced `root`, and changes to rule files outside the listed directories.
    pub(super) fn is_outdated(&self, root: &Path) -> bool {
        DirectoryId::read(root) != self.root_id
            || self.rule_stamps.iter().any(|(path, &stamp)| FileStamp::read(path) != stamp)
    }
}

impl Walker<'_> {
    /// Returns whether `path` exists and was not listed before.
    fn add_directory(&mut self, path: &Path) -> bool {
        DirectoryId::read(path).is_some_and(|id| self.listing.directories.insert(path.to_owned(), id).is_none())
    }

    /// The first route is the canonical one.
    fn visit_directory(&mut self, routes: &[Route], depth: usize) {
        let Route { path: directory, rules } = &routes[0];
        if !self.add_directory(directory) || depth == MAX_DEPTH {
            return;
        }
        self.listing.problems.extend(rules.get_problems().cloned());
        if rules.is_blocked() {
            self.listing.skipped.insert(directory.clone(), SkipReason::InvalidExclusions);
            return;
        }
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            self.visit_entry(&entry, routes, depth);
        }
    }

    fn visit_entry(&mut self, entry: &DirEntry, parent_routes: &[Route], depth: usize) {
        let (path, name) = (entry.path(), entry.file_name());
        let Some(file_type) = entry.file_type().ok().filter(|_| path.to_str().is_some()) else { return };
        let is_directory = file_type.is_dir() || (file_type.is_symlink() && path.is_dir());
        let language = Language::from_path(&path).filter(|_| !is_directory);
        let is_skipped_on = |route: &Route| is_skipped(&route.rules, &route.path.join(&name), is_directory);
        if (!is_directory && language.is_none()) || parent_routes.iter().any(is_skipped_on) {
            return;
        }
        if let Some(language) = language {
            let is_secret = |route: &Route| is_secret_file(&route.path.join(&name), &self.exclusions.project_root);
            match entry.metadata().ok().filter(Metadata::is_file) {
                None => _ = self.listing.skipped.insert(path, SkipReason::NotRegularFile),
                Some(_) if parent_routes.iter().any(is_secret) => {
                    _ = self.listing.skipped.insert(path, SkipReason::Secrets);
                }
                Some(metadata) => _ = self.listing.files.insert(path, (language, FileStamp::from_metadata(&metadata))),
            }
            return;
        }
        let extend_route = |route: &Route| Route { path: route.path.join(&name), rules: route.rules.clone() };
        let mut routes: Vec<Route> = parent_routes.iter().map(extend_route).collect();
        if file_type.is_symlink() {
            self.symlinks.push_back((path, routes));
        } else {
            let stamps = &mut self.listing.rule_stamps;
            routes[0].rules = self.exclusions.enter_directory(routes[0].rules.clone(), &path, stamps);
            self.visit_directory(&routes, depth + 1);
        }
    }

    /// A symlink can expose a hidden directory, but not an excluded one.
    fn follow_symlink(&mut self, symlink: &Path, mut routes: Vec<Route>) -> Result<(), SkipReason> {
        let project_root = &self.exclusions.project_root;
        let target = symlink.canonicalize().map_err(|_| SkipReason::Unreadable)?;
        let relative = target.strip_prefix(project_root).map_err(|_| SkipReason::ExternalSymlink)?;
        if self.listing.directories.contains_key(&target) || symlink.starts_with(&target) {
            return Ok(());
        }
        if relative.iter().any(|name| name == ".git") || is_in_external_directory(&target, project_root) {
            return Err(SkipReason::ExcludedSymlink);
        }
        let rules = self.exclusions.load_rules(&target, &mut self.listing.rule_stamps);
        routes.insert(0, Route { rules: rules.ok_or(SkipReason::ExcludedSymlink)?, path: target });
        self.visit_directory(&routes, 0);
        Ok(())
    }
}

impl DirectoryId {
    fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { inode: get_inode(&metadata), created: metadata.created().ok() })
    }
}

/// Whether a listing of `root` would omit `file`, which is below it and need not exist.
pub(super) fn omits_file(root: &Path, exclusions: &Exclusions, file: &Path) -> bool {
    let is_omitted =
        |path: &Path| exclusions.load_parent_rules(path).is_none_or(|rules| is_skipped(&rules, path, path != file));
    exclusions.excludes_file(file)
        || is_in_external_directory(file, root)
        || file.ancestors().take_while(|&path| path != root).filter(|path| is_hidden(path)).any(is_omitted)
}

fn is_skipped(rules: &Rules, path: &Path, is_directory: bool) -> bool {
    let is_excluded = match rules.match_path(path, is_directory) {
        Match::Ignore(()) => true,
        Match::Whitelist(()) => false,
        Match::None => is_hidden(path),
    };
    is_excluded || (is_directory && is_external_directory(path))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
