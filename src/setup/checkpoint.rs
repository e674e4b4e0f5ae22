//! Reads a checkpoint from one or more safetensors files.
//!
//! Tensors are read one at a time, so that the conversion does not increase the server's peak memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::tensor::{Dtype, Metadata};

/// The only weights file of an unsharded checkpoint.
pub const WEIGHTS_FILE: &str = "model.safetensors";
pub const SHARD_INDEX_FILE: &str = "model.safetensors.index.json";

pub struct Checkpoint {
    shards: Vec<Shard>,
}

struct Shard {
    file: File,
    metadata: Metadata,
    data_offset: u64,
}

#[derive(serde::Deserialize)]
struct ShardIndex {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    pub fn open(directory: &Path) -> Result<Self> {
        let open_shard = |file_name: String| {
            let path = directory.join(file_name);
            Shard::open(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        Ok(Self { shards: list_shard_files(directory)?.into_iter().map(open_shard).collect::<Result<_>>()? })
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.shards.iter().any(|shard| shard.metadata.info(name).is_some())
    }

    pub fn read_tensor(&self, name: &str) -> Result<Vec<f32>> {
        self.read_tensor_chunks(name, usize::MAX)?.next().unwrap_or(Ok(Vec::new()))
    }

    /// Returns the values of a tensor in row-major order, in chunks of at most `chunk_len` values.
    pub fn read_tensor_chunks(&self, name: &str, chunk_len: usize) -> Result<impl Iterator<Item = Result<Vec<f32>>>> {
        let (shard, tensor) = (self.shards.iter().find_map(|shard| Some((shard, shard.metadata.info(name)?))))
            .with_context(|| format!("the checkpoint has no tensor `{name}`"))?;
        let (start, end) = tensor.data_offsets;
        let chunk_bytes = chunk_len.saturating_mul(tensor.dtype.bitsize().div_ceil(8));
        Ok((start..end).step_by(chunk_bytes).map(move |offset| {
            let values = shard.read_values(tensor.dtype, offset, chunk_bytes.min(end - offset));
            values.with_context(|| format!("cannot read tensor `{name}` of the checkpoint"))
        }))
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut length_prefix = [0; 8];
        file.read_exact(&mut length_prefix)?;
        let header_length = u64::from_le_bytes(length_prefix);
        let metadata = serde_json::from_reader(BufReader::new((&file).take(header_length)))?;
        Ok(Self { file, metadata, data_offset: 8 + header_length })
    }

    fn read_values(&self, dtype: Dtype, offset: usize, byte_count: usize) -> Result<Vec<f32>> {
        let mut file = &self.file;
        let mut bytes = vec![0; byte_count];
        file.seek(SeekFrom::Start(self.data_offset + offset as u64))?;
        file.read_exact(&mut bytes).context("the file is truncated")?;
        Ok(match dtype {
            Dtype::BF16 => bytemuck::pod_collect_to_vec(&bytes).into_iter().map(bf16::to_f32).collect(),
            Dtype::F16 => bytemuck::pod_collect_to_vec(&bytes).into_iter().map(f16::to_f32).collect(),
            Dtype::F32 => bytemuck::pod_collect_to_vec(&bytes),
            _ => bail!("unsupported dtype {dtype}: expected BF16, F16 or F32"),
        })
    }
}

/// Returns the file names in the shard index of `directory`, or [`WEIGHTS_FILE`] if there is no index.
pub fn list_shard_files(directory: &Path) -> Result<BTreeSet<String>> {
    let index_path = directory.join(SHARD_INDEX_FILE);
    if !index_path.exists() {
        return Ok([WEIGHTS_FILE.to_owned()].into());
    }
    let index: ShardIndex = serde_json::from_slice(&fs::read(index_path)?).context(SHARD_INDEX_FILE)?;
    let file_names: BTreeSet<String> = index.weight_map.into_values().collect();
    ensure!(
        file_names.iter().all(|name| !name.contains(['/', '\\'])),
        "{SHARD_INDEX_FILE} refers to a file in another directory"
    );
    Ok(file_names)
}
