//! Fetches files of one revision of a Hugging Face repository, from the shared cache or else from the hub.
//!
//! Nothing is written to the shared cache, because the unconverted files are not needed after the conversion.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::http::Method;
use url::Url;

use super::download::{RemoteFile, get_version_path};
use super::environment;
use super::http::{FileMetadata, is_hex, send_request};
use super::retry::{TransientError, retry_transient};
use crate::model::assets::CONFIG_FILE;
use crate::progress::{Progress, ProgressTask};
use crate::setup::manifest::{ModelManifest, PinnedFile};

const DEFAULT_BRANCH: &str = "main";

pub struct Repository<'a> {
    name: &'a str,
    /// `None` if a mirror does not report it. Files then come from the default branch, validated by their ETags.
    commit: Option<String>,
    is_offline: bool,
}

/// Returns the advice for a model that is missing in offline mode.
pub fn describe_offline_mode() -> String {
    let directory = environment::get_shared_cache_directory().unwrap_or_default();
    format!(
        "HF_HUB_OFFLINE is set, so models come only from {}. Unset it, or use `retrograph setup --from DIR`",
        directory.display()
    )
}

impl<'a> Repository<'a> {
    pub fn from_manifest(manifest: &ModelManifest) -> Self {
        let commit = Some(manifest.revision.to_owned());
        Self { name: manifest.repository, commit, is_offline: environment::is_offline() }
    }

    /// Resolves the default branch to a commit, so that all files come from the same one. If the hub is unreachable,
    /// uses the commit in the shared cache.
    pub fn resolve_default_branch(name: &'a str) -> Result<Self> {
        let branch = Self { name, commit: None, is_offline: environment::is_offline() };
        let cached_commit = branch.read_cached_commit();
        if branch.is_offline {
            return Ok(Self { commit: cached_commit, ..branch });
        }
        match branch.request_metadata(CONFIG_FILE) {
            Err(error) if error.is::<TransientError>() && cached_commit.is_some() => {
                log::warn!("using {name} from the shared Hugging Face cache: {error:#}");
                Ok(Self { commit: cached_commit, is_offline: true, name })
            }
            result => {
                let metadata = result.and_then(|metadata| metadata.context("HTTP status 404 Not Found"));
                Ok(Self {
                    commit: metadata.map_err(|cause| branch.describe_lookup_error(CONFIG_FILE, &cause))?.commit,
                    ..branch
                })
            }
        }
    }

    pub fn fetch_pinned(&self, file: &PinnedFile, directory: &Path, progress: &dyn Progress) -> Result<()> {
        let (url, commit, sha256) = (self.get_url(file.name)?, self.commit.clone(), Some(file.sha256.to_owned()));
        let remote = RemoteFile { url, size: file.size, commit, etag: None, sha256 };
        self.fetch_verified(file.name, &remote, &directory.join(file.file_name()), progress)
    }

    pub fn fetch_required(&self, file_name: &str, directory: &Path, progress: &dyn Progress) -> Result<()> {
        match self.fetch_optional(file_name, directory, progress)? {
            true => Ok(()),
            false if self.is_offline => Err(self.describe_cache_miss(file_name)),
            false => Err(self.describe_lookup_error(file_name, &anyhow!("HTTP status 404 Not Found"))),
        }
    }

    /// Returns whether the repository has `file_name`. Any failure other than its absence is an error.
    pub fn fetch_optional(&self, file_name: &str, directory: &Path, progress: &dyn Progress) -> Result<bool> {
        let path = directory.join(file_name);
        if self.is_offline {
            if let Some(cached) = self.find_cached_file(file_name) {
                return copy_file(&cached, &path).map(|()| true);
            }
        } else if let Some(metadata) =
            self.request_metadata(file_name).map_err(|cause| self.describe_lookup_error(file_name, &cause))?
        {
            let FileMetadata { etag, sha256, size, .. } = metadata;
            let size = size.with_context(|| format!("the hub reports no size for {file_name} of {}", self.name))?;
            let remote = RemoteFile { url: self.get_url(file_name)?, size, commit: self.commit.clone(), etag, sha256 };
            return self.fetch_verified(file_name, &remote, &path, progress).map(|()| true);
        }
        // An interrupted download of another revision may have left a file at `path`.
        if path.exists() {
            fs::remove_file(path)?;
        }
        Ok(false)
    }

    fn fetch_verified(&self, file_name: &str, remote: &RemoteFile, path: &Path, progress: &dyn Progress) -> Result<()> {
        let is_intact = |cached: &PathBuf| {
            fs::metadata(cached).is_ok_and(|metadata| metadata.len() == remote.size)
                && remote.matches_checksum(cached).unwrap_or(false)
        };
        if let Some(cached) = self.find_cached_file(file_name).filter(is_intact) {
            return copy_file(&cached, path);
        }
        ensure!(!self.is_offline, self.describe_cache_miss(file_name));
        let title = format!("Downloading {file_name}");
        if let Err(cause) = remote.download(path, &ProgressTask::begin(progress, &title, remote.size)) {
            bail!(
                "could not download {file_name} of {}: {cause:#}. Check the network, or set HF_ENDPOINT to a mirror, \
                 and run `retrograph setup` to resume",
                self.name
            );
        }
        Ok(())
    }

    fn request_metadata(&self, file_name: &str) -> Result<Option<FileMetadata>> {
        let url = self.get_url(file_name)?;
        let response = retry_transient(|| send_request(&Method::HEAD, &url, 0))?;
        Ok(response.map(|response| FileMetadata::from_headers(response.headers())))
    }

    fn get_url(&self, file_name: &str) -> Result<Url> {
        let (mut url, revision) = (environment::get_endpoint()?, self.commit.as_deref().unwrap_or(DEFAULT_BRANCH));
        let path = format!("{}/resolve/{revision}/{file_name}", self.name);
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path.split('/'));
        Ok(url)
    }

    fn get_cache_directory(&self) -> Option<PathBuf> {
        Some(environment::get_shared_cache_directory()?.join(format!("models--{}", self.name.replace('/', "--"))))
    }

    fn read_cached_commit(&self) -> Option<String> {
        let commit = fs::read_to_string(self.get_cache_directory()?.join("refs").join(DEFAULT_BRANCH)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_hex(commit, 40))
    }

    fn find_cached_file(&self, file_name: &str) -> Option<PathBuf> {
        let path = self.get_cache_directory()?.join("snapshots").join(self.commit.as_ref()?).join(file_name);
        path.is_file().then_some(path)
    }

    fn describe_lookup_error(&self, file_name: &str, cause: &anyhow::Error) -> anyhow::Error {
        let advice = match cause.is::<TransientError>() {
            true => "Check the network, and run `retrograph setup`",
            false => "Check `backbone`; a gated model needs HF_TOKEN or `hf auth login`",
        };
        anyhow!("could not look up {file_name} of {}: {cause:#}. {advice}", self.name)
    }

    fn describe_cache_miss(&self, file_name: &str) -> anyhow::Error {
        let reason = if environment::is_offline() { &describe_offline_mode() } else { "The hub is unreachable" };
        anyhow!("the shared Hugging Face cache has no intact {file_name} of {}. {reason}", self.name)
    }
}

/// Unlike `fs::copy`, this does not carry over a read-only mode, which would block the next attempt.
fn copy_file(source: &Path, target: &Path) -> Result<()> {
    let copy = || {
        // Invalidate the version that an earlier download recorded for `target`.
        fs::write(get_version_path(target), "")?;
        io::copy(&mut File::open(source)?, &mut File::create(target)?)
    };
    copy().map(drop).with_context(|| format!("cannot copy {} to {}", source.display(), target.display()))
}
