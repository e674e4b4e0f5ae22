//! Downloads one file, with resumption, retries and a timeout for stalls.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::{RecvTimeoutError, Sender};
use sha2::{Digest, Sha256};
use ureq::http::{Method, StatusCode};
use url::Url;

use super::environment;
use super::http::{FileMetadata, get_header, send_request};
use super::retry::{TransientError, retry_transient};
use crate::progress::ProgressTask;

const BLOCK_SIZE: usize = 1 << 16;

#[derive(Clone)]
pub struct RemoteFile {
    pub url: Url,
    pub size: u64,
    pub commit: Option<String>,
    pub etag: Option<String>,
    pub sha256: Option<String>,
}

impl RemoteFile {
    /// Downloads the file to `path`. Existing content is resumed only if it comes from the same version.
    pub fn download(&self, path: &Path, task: &ProgressTask) -> Result<()> {
        let mut output = self.open_output(path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut offset = output.metadata()?.len();
        while offset < self.size {
            // An attempt that made progress resets the retry count, so a large file survives an unstable connection.
            retry_transient(|| {
                let start = offset;
                if self.get_version().is_none() {
                    output.set_len(0)?;
                    offset = 0;
                }
                match self.append_remainder(&mut output, &mut offset, task) {
                    Err(error) if error.is::<TransientError>() && offset > start && self.get_version().is_some() => {
                        log::info!("resuming a download at byte {offset}: {error}");
                        Ok(())
                    }
                    result => result,
                }
            })?;
        }
        if !self.matches_checksum(path)? {
            fs::remove_file(path)?;
            bail!("{} has the wrong checksum and was deleted", path.display());
        }
        Ok(())
    }

    pub fn matches_checksum(&self, path: &Path) -> io::Result<bool> {
        self.sha256.as_ref().map_or(Ok(true), |expected| Ok(compute_sha256(File::open(path)?)? == *expected))
    }

    /// Returns `None` without a commit or an ETag, in which case a partial download cannot be resumed safely.
    fn get_version(&self) -> Option<String> {
        let Self { commit, etag, size, .. } = self;
        (commit.is_some() || etag.is_some()).then(|| format!("{commit:?} {etag:?} {size}"))
    }

    fn open_output(&self, path: &Path) -> io::Result<File> {
        let output = OpenOptions::new().create(true).append(true).open(path)?;
        let (version, version_path) = (self.get_version(), get_version_path(path));
        if version.is_none() || fs::read_to_string(&version_path).ok() != version {
            output.set_len(0)?;
            fs::write(version_path, version.unwrap_or_default())?;
        }
        Ok(output)
    }

    fn append_remainder(&self, output: &mut File, offset: &mut u64, task: &ProgressTask) -> Result<()> {
        // ureq has no timeout for a stalled body, so a second thread reads it and this one applies the timeout.
        let (sender, blocks) = crossbeam_channel::bounded(16);
        let (file, start, timeout) = (self.clone(), *offset, environment::get_timeout());
        thread::spawn(move || file.stream_blocks(start, &sender).or_else(|error| sender.send(Err(error))));
        while *offset < self.size {
            let block = blocks.recv_timeout(timeout).map_err(|error| {
                TransientError::new(match error {
                    RecvTimeoutError::Timeout => {
                        format!("no data received for {} s (HF_HUB_DOWNLOAD_TIMEOUT)", timeout.as_secs())
                    }
                    RecvTimeoutError::Disconnected => {
                        format!("the response ended after {offset} of {} bytes", self.size)
                    }
                })
            })??;
            output.write_all(&block).context("cannot write the file")?;
            *offset += block.len() as u64;
            task.set_position(*offset);
        }
        Ok(())
    }

    fn stream_blocks(&self, offset: u64, blocks: &Sender<Result<Vec<u8>>>) -> Result<()> {
        let response = send_request(&Method::GET, &self.url, offset)?.context("HTTP status 404 Not Found")?;
        if let (Some(expected), Some(actual)) = (&self.etag, FileMetadata::from_headers(response.headers()).etag) {
            ensure!(actual == *expected, "the file changed on the server during the download");
        }
        let body_offset = match response.status() {
            StatusCode::PARTIAL_CONTENT => get_header(response.headers(), "content-range")
                .and_then(|range| range.strip_prefix("bytes ")?.split_once('-')?.0.parse::<u64>().ok())
                .filter(|&start| start <= offset)
                .with_context(|| format!("the response's Content-Range does not include byte {offset}"))?,
            _ => 0,
        };
        let mut body = response.into_body().into_reader().take(self.size - body_offset);
        // Each skipped block is reported as an empty one, so that skipping does not count as a stall.
        let mut skip_count = offset - body_offset;
        while let Some(mut block) = read_block(&mut body).map_err(TransientError::new)? {
            skip_count -= block.drain(..skip_count.min(block.len() as u64) as usize).len() as u64;
            ensure!(blocks.send(Ok(block)).is_ok(), "the download was cancelled");
        }
        Ok(())
    }
}

/// Returns the path of the file that records the remote version of the content at `path`.
pub fn get_version_path(path: &Path) -> PathBuf {
    path.with_added_extension("version")
}

pub fn compute_sha256(mut reader: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    while let Some(block) = read_block(&mut reader)? {
        hasher.update(block);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn read_block(reader: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut block = vec![0; BLOCK_SIZE];
    let byte_count = reader.read(&mut block)?;
    block.truncate(byte_count);
    Ok((byte_count > 0).then_some(block))
}
