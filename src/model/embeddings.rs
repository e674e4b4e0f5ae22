//! The backbone's token embedding matrix.
//!
//! Rows are read from the file on demand. With a memory map, all 56 MB of the default matrix would become resident.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use half::bf16;
use parking_lot::Mutex;

use super::vocabulary::Token;

pub struct TokenEmbeddings {
    file: Mutex<File>,
    pub hidden_size: usize,
}

impl TokenEmbeddings {
    pub(super) fn open(path: &Path, hidden_size: usize) -> Result<Self> {
        Ok(Self { file: Mutex::new(File::open(path)?), hidden_size })
    }

    /// Returns the embeddings of `tokens`: `[tokens.len(), hidden_size]`.
    pub fn read_rows(&self, tokens: &[Token]) -> Result<Vec<f32>> {
        let mut rows = vec![bf16::ZERO; tokens.len() * self.hidden_size];
        let mut file = self.file.lock();
        for (&token, row) in tokens.iter().zip(rows.chunks_mut(self.hidden_size)) {
            file.seek(SeekFrom::Start(u64::from(token) * size_of_val(row) as u64))?;
            file.read_exact(bytemuck::cast_slice_mut(row))?;
        }
        Ok(rows.into_iter().map(bf16::to_f32).collect())
    }
}
