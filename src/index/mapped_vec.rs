//! A read-only array that is either owned or memory-mapped from the cache.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::Path;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use memmap2::Mmap;

use crate::platform::memory::release_mapped_pages;

pub(super) enum MappedVec<T> {
    Owned(Vec<T>),
    /// Processes share the pages, and only the pages that are accessed become resident.
    Mapped(Mmap),
}

impl<T: Pod> MappedVec<T> {
    pub(super) fn map(path: &Path) -> Result<Self> {
        // SAFETY: files in the cache are never modified after they are written, only unlinked.
        let mapping = unsafe { Mmap::map(&File::open(path)?)? };
        ensure!(mapping.len().is_multiple_of(size_of::<T>()), "{} is truncated", path.display());
        Ok(if mapping.is_empty() { Self::Owned(Vec::new()) } else { Self::Mapped(mapping) })
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        Ok(fs::write(path, bytemuck::cast_slice::<T, u8>(self))?)
    }

    pub(super) fn release_memory(&self) {
        if let Self::Mapped(mapping) = self {
            // SAFETY: the mapping is backed by a file that is never modified.
            unsafe { release_mapped_pages(mapping) };
        }
    }
}

impl<T: Pod> Deref for MappedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Owned(values) => values,
            Self::Mapped(mapping) => bytemuck::cast_slice(mapping),
        }
    }
}

impl<T> From<Vec<T>> for MappedVec<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Owned(values)
    }
}
