//! Reads and tokenizes one source file, unless it is unsuitable for the index.

use std::fmt;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::normalize::encode_document;
use super::secret_files::has_secret_file_name;
use crate::model::{Token, Vocabulary};
use crate::platform::files::get_change_time;
use crate::syntax::{Document, Language, lines};

pub const MAX_FILE_BYTES: u64 = 2 << 20;
/// Files up to this size are never classified as minified code or as data.
const SMALL_FILE_BYTES: usize = 16 << 10;
const MAX_MEAN_LINE_BYTES: usize = 500;
/// The number of leading lines that are searched for a generated-code marker.
const HEADER_LINES: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexedFile {
    pub path: PathBuf,
    pub language: Language,
    pub stamp: FileStamp,
    /// The result of [`compute_digest`].
    pub digest: u64,
    /// If set, the file has no tokens.
    pub skip_reason: Option<SkipReason>,
    /// The number of lines that precede the tokens, if they cover only a part of the file.
    pub line_offset: usize,
    /// The range of the file's tokens in its segment.
    pub tokens: Range<usize>,
}

/// A file and its tokens, before they are added to a segment.
pub type TokenizedFile = (IndexedFile, Vec<Token>);

impl IndexedFile {
    pub fn new(path: &Path, language: Language) -> Self {
        Self {
            path: path.to_owned(),
            language,
            stamp: FileStamp::default(),
            digest: 0,
            skip_reason: None,
            line_offset: 0,
            tokens: 0..0,
        }
    }

    pub fn read(path: &Path, language: Language, stamp: FileStamp, vocabulary: &Vocabulary) -> TokenizedFile {
        let (file, tokens) = match read_document(path, language, stamp) {
            Ok(document) => Self::tokenize(&document, vocabulary),
            Err(reason) => (Self { skip_reason: Some(reason), ..Self::new(path, language) }, Vec::new()),
        };
        (Self { stamp, ..file }, tokens)
    }

    pub fn tokenize(document: &Document, vocabulary: &Vocabulary) -> TokenizedFile {
        let skip_reason = find_skip_reason(document);
        let tokens = if skip_reason.is_some() { Vec::new() } else { encode_document(document, vocabulary) };
        (Self { digest: compute_digest(document), skip_reason, ..Self::new(&document.path, document.language) }, tokens)
    }

    /// `path` must be canonical: it is compared as bytes, which is much faster than comparing components.
    pub fn has_path(&self, path: &Path) -> bool {
        self.path.as_os_str() == path.as_os_str()
    }
}

fn read_document(path: &Path, language: Language, stamp: FileStamp) -> Result<Document, SkipReason> {
    if stamp.size > MAX_FILE_BYTES {
        return Err(SkipReason::TooLarge);
    }
    Document::read(path, language).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => SkipReason::UnsupportedEncoding,
        _ => SkipReason::Unreadable,
    })
}

/// Hashes the text and the path of `document`.
pub fn compute_digest(document: &Document) -> u64 {
    xxh3_64(document.text.as_bytes()) ^ xxh3_64(document.path.as_os_str().as_encoded_bytes())
}

/// The metadata that detects a modification without reading the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub(super) size: u64,
    mtime: u64,
    /// Detects writes by tools that restore the modification time.
    ctime: i64,
}

impl FileStamp {
    pub(super) fn read(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from_metadata)
    }

    pub fn from_metadata(metadata: &Metadata) -> Self {
        let mtime = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Self { size: metadata.len(), mtime: mtime.as_nanos() as u64, ctime: get_change_time(metadata) }
    }
}

/// Why a file or directory is not indexed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SkipReason {
    Binary,
    Data,
    Excluded,
    ExcludedSymlink,
    ExternalSymlink,
    Generated,
    InvalidExclusions,
    InvalidPairs { line: usize },
    Minified,
    NotRegularFile,
    PairsFileTooLarge,
    Secrets,
    TooLarge,
    Unreadable,
    UnsupportedEncoding,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Binary => "binary: contains a NUL byte",
            Self::Data => "data: less than 10% of the characters are alphabetic",
            Self::Excluded => "excluded by an ignore file or the `exclude` setting",
            Self::ExcludedSymlink => "a symlink to an excluded directory",
            Self::ExternalSymlink => "a symlink to a directory outside the project",
            Self::Generated => "generated: the header has a generated-code marker",
            Self::InvalidExclusions => "an ignore file or a settings file that applies to it is invalid",
            Self::InvalidPairs { line } => {
                return write!(formatter, "line {line} is not JSON with an `intent` and a `snippet`");
            }
            Self::Minified => "minified: the mean line length exceeds 500 bytes",
            Self::NotRegularFile => "not a regular file",
            Self::PairsFileTooLarge => "larger than 64 MiB",
            Self::Secrets => "named like a file of secrets",
            Self::TooLarge => "larger than 2 MiB",
            Self::Unreadable => "unreadable",
            Self::UnsupportedEncoding => "its declared source encoding is unsupported: save it as UTF-8",
        })
    }
}

pub fn find_skip_reason(document: &Document) -> Option<SkipReason> {
    let text = &document.text;
    let is_large = text.len() > SMALL_FILE_BYTES;
    let count_bytes = |predicate: fn(&u8) -> bool| text.bytes().filter(predicate).count();
    if text.len() as u64 > MAX_FILE_BYTES {
        Some(SkipReason::TooLarge)
    } else if has_secret_file_name(&document.path) {
        Some(SkipReason::Secrets)
    } else if text.contains('\0') {
        Some(SkipReason::Binary)
    } else if is_large && text.len() > MAX_MEAN_LINE_BYTES * lines::iter_line_starts(text).count() {
        Some(SkipReason::Minified)
    } else if is_large && count_bytes(u8::is_ascii_alphabetic) * 10 < count_bytes(u8::is_ascii_graphic) {
        Some(SkipReason::Data)
    } else {
        lines::iter_lines(text).take(HEADER_LINES).any(is_generated_marker).then_some(SkipReason::Generated)
    }
}

fn is_generated_marker(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    line.contains("@generated") || (line.contains("generated") && line.contains("do not edit"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_minified_data_binary_and_oversized_files_are_skipped() {
        let check = |text: String, expected| {
            assert_eq!(find_skip_reason(&Document::new("a.py".into(), Language::Python, text)), expected);
        };
        check("total = add(1, 2)\n".repeat(20_000), None);
        check("# Generated by protoc.  DO NOT EDIT!\nx = 1\n".to_owned(), Some(SkipReason::Generated));
        check("total = add(1, 2);".repeat(2000), Some(SkipReason::Minified));
        check("{7}, {9},\n".repeat(2000), Some(SkipReason::Data));
        check("x = 1\0".to_owned(), Some(SkipReason::Binary));
        check("total = 1\n".repeat(300_000), Some(SkipReason::TooLarge));
    }
}
