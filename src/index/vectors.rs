//! Nearest-neighbour search with FAISS's binary indexes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use faiss::index::io::{read_index_binary_with_flags, write_index_binary};
use faiss::index::{BinaryIndexImpl, Index, UpcastIndex, index_binary_factory};
use parking_lot::Mutex;

use super::mapped_vec::MappedVec;
use crate::model::dot_product;

/// An exhaustive search of this many codes takes less than 1 ms. Larger indexes use inverted lists (IVF).
const MAX_FLAT_CODES: usize = 100_000;
const IVF_LIST_COUNT: usize = 256;
const IVF_PROBE_COUNT: u32 = 24;
/// FAISS requires at least 39 training samples per list.
const SAMPLES_PER_LIST: usize = 40;
/// Scales the components of a unit vector to `i8`. Few are large enough to saturate.
const QUANTIZATION_SCALE: f32 = 400.0;
/// The number of candidates that are reranked for each requested result.
const RERANK_FACTOR: usize = 8;
/// Makes FAISS memory-map an index. The `faiss` crate does not export this flag.
const IO_FLAG_MMAP_IFC: i32 = 1 << 9;

/// Binary codes, searched by Hamming distance.
pub(super) struct BinaryIndex {
    index: Mutex<BinaryIndexImpl>,
    /// `None` for an index that was built in memory.
    mapped_path: Option<PathBuf>,
}

impl BinaryIndex {
    /// `codes` is the concatenation of codes of `code_size` bytes each.
    pub(super) fn build(codes: &[u8], code_size: usize) -> Result<Self> {
        limit_faiss_threads();
        let (bit_count, code_count) = (8 * code_size as u32, codes.len() / code_size);
        let mut index = if code_count <= MAX_FLAT_CODES {
            index_binary_factory(bit_count, "BFlat")?
        } else {
            let mut ivf = index_binary_factory(bit_count, format!("BIVF{IVF_LIST_COUNT}"))?.into_binary_ivf()?;
            let samples = codes.chunks(code_size).step_by(code_count / (IVF_LIST_COUNT * SAMPLES_PER_LIST));
            ivf.train(&samples.collect::<Vec<_>>().concat())?;
            ivf.set_nprobe(IVF_PROBE_COUNT);
            UpcastIndex::upcast(ivf)
        };
        index.add(codes)?;
        Ok(Self { index: Mutex::new(index), mapped_path: None })
    }

    /// Returns the row and the Hamming distance of the `limit` codes nearest to `query`.
    pub(super) fn search(&self, query: &[u8], limit: usize) -> Result<Vec<(usize, i32)>> {
        limit_faiss_threads();
        let result = self.index.lock().search(query, limit)?;
        let neighbours = result.labels.iter().zip(result.distances);
        Ok(neighbours.filter_map(|(label, distance)| Some((label.get()? as usize, distance))).collect())
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        Ok(write_index_binary(&*self.index.lock(), path_to_str(path)?)?)
    }

    pub(super) fn map(path: &Path) -> Result<Self> {
        let index = read_index_binary_with_flags(path_to_str(path)?, IO_FLAG_MMAP_IFC.into())?;
        Ok(Self { index: Mutex::new(index), mapped_path: Some(path.to_owned()) })
    }

    /// Releases the resident pages by mapping the file again, because FAISS does not expose its mapping. Does nothing
    /// if another process has removed the file.
    pub(super) fn release_memory(&self) {
        if let Some(Ok(remapped)) = self.mapped_path.as_deref().map(Self::map) {
            *self.index.lock() = remapped.index.into_inner();
        }
    }
}

/// Unit vectors quantized to `i8`. Candidates are retrieved by their sign bits and scored by cosine similarity.
pub(super) struct QuantizedVectorIndex {
    signs: BinaryIndex,
    /// Row-major, with `dimension` values per row.
    pub(super) codes: MappedVec<i8>,
    dimension: usize,
}

impl QuantizedVectorIndex {
    pub(super) fn build(codes: MappedVec<i8>, dimension: usize) -> Result<Self> {
        Ok(Self { signs: BinaryIndex::build(&pack_signs(&codes), dimension / 8)?, codes, dimension })
    }

    pub(super) fn row_count(&self) -> usize {
        self.codes.len() / self.dimension
    }

    /// Returns the row and the cosine similarity of each candidate. The caller selects the best `limit` of them.
    pub(super) fn search(&self, query: &[f32], limit: usize) -> Result<Vec<(usize, f32)>> {
        let candidate_count = limit.saturating_mul(RERANK_FACTOR).min(self.row_count()).max(1);
        let candidates = self.signs.search(&pack_signs(&quantize(query)), candidate_count)?;
        Ok(candidates.into_iter().map(|(row, _)| (row, dot_product(&self.get_vector(row), query))).collect())
    }

    pub(super) fn get_code(&self, row: usize) -> &[i8] {
        &self.codes[row * self.dimension..][..self.dimension]
    }

    pub(super) fn get_vector(&self, row: usize) -> Vec<f32> {
        self.get_code(row).iter().map(|&value| f32::from(value) / QUANTIZATION_SCALE).collect()
    }
}

pub(super) fn quantize(vector: &[f32]) -> Vec<i8> {
    vector.iter().map(|value| (value * QUANTIZATION_SCALE).round() as i8).collect()
}

fn pack_signs(codes: &[i8]) -> Vec<u8> {
    codes.chunks(8).map(|values| values.iter().fold(0, |byte, &value| byte << 1 | u8::from(value > 0))).collect()
}

fn path_to_str(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the cache path {} is not valid UTF-8", path.display()))
}

/// Prevents OpenMP and OpenBLAS from competing with ONNX Runtime for cores. OpenMP's limit is per thread, so it is set
/// on every call.
fn limit_faiss_threads() {
    #[link(name = "openblas")]
    unsafe extern "C" {
        safe fn omp_set_num_threads(thread_count: i32);
        safe fn openblas_set_num_threads(thread_count: i32);
    }
    static CONFIGURE_BLAS: std::sync::Once = std::sync::Once::new();
    CONFIGURE_BLAS.call_once(|| openblas_set_num_threads(1));
    omp_set_num_threads(1);
}
