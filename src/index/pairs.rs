//! JSON files of intent and snippet pairs. Each is indexed as source code in which a snippet follows its intent as a
//! comment.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::file::{FileStamp, IndexedFile, SkipReason, TokenizedFile, compute_digest};
use super::normalize::encode_document;
use crate::model::Vocabulary;
use crate::syntax::{Document, Language, lines};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Pair {
    intent: String,
    /// CoNaLa's revised intent, which takes precedence.
    rewritten_intent: Option<String>,
    snippet: String,
}

/// Returns C++ for `NAME.cpp.jsonl`, and Python by default.
pub(super) fn detect_language(path: &Path) -> Language {
    Language::from_path(&path.with_extension("")).unwrap_or(Language::Python)
}

/// The equivalent of [`IndexedFile::read`] for a pairs file.
pub(super) fn read_file(path: &Path, language: Language, stamp: FileStamp, vocabulary: &Vocabulary) -> TokenizedFile {
    let file = IndexedFile { stamp, ..IndexedFile::new(path, language) };
    match read_document(path, language, stamp) {
        Ok(document) => {
            (IndexedFile { digest: compute_digest(&document), ..file }, encode_document(&document, vocabulary))
        }
        Err(reason) => (IndexedFile { skip_reason: Some(reason), ..file }, Vec::new()),
    }
}

/// Accepts JSON Lines or a single JSON array.
fn read_document(path: &Path, language: Language, stamp: FileStamp) -> Result<Document, SkipReason> {
    if stamp.size > MAX_FILE_BYTES {
        return Err(SkipReason::PairsFileTooLarge);
    }
    let bytes = fs::read(path).map_err(|_| SkipReason::Unreadable)?;
    let (json, ..) = encoding_rs::UTF_8.decode(&bytes);
    let pairs: Result<Vec<Pair>, _> = if json.trim_start().starts_with('[') {
        serde_json::from_str(&json)
    } else {
        serde_json::Deserializer::from_str(&json).into_iter().collect()
    };
    let pairs = pairs.map_err(|error| SkipReason::InvalidPairs { line: error.line() })?;
    let text = pairs.into_iter().map(|pair| format_pair(pair, language)).collect();
    Ok(Document::new(path.to_owned(), language, text))
}

fn format_pair(Pair { intent, rewritten_intent, snippet }: Pair, language: Language) -> String {
    let intent = rewritten_intent.unwrap_or(intent).split_whitespace().collect::<Vec<_>>().join(" ");
    let code_lines: Vec<&str> = lines::iter_lines(&snippet).filter(|line| !line.trim().is_empty()).collect();
    format!("{} {intent}\n{}\n\n", language.spec().line_comment, code_lines.join("\n"))
}
