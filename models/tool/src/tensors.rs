//! Writes safetensors files atomically.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use bytemuck::Pod;
use half::f16;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// Each tensor is passed as flat `values` and a `row_shape`, from which the number of rows is derived.
#[derive(Default)]
pub struct TensorFile<'a> {
    tensors: Vec<(&'static str, TensorView<'a>)>,
    metadata: HashMap<String, String>,
}

impl<'a> TensorFile<'a> {
    pub fn add_f32(self, name: &'static str, values: &'a [f32], row_shape: &[usize]) -> Result<Self> {
        self.add(name, Dtype::F32, values, row_shape)
    }

    pub fn add_f16(self, name: &'static str, values: &'a [f16], row_shape: &[usize]) -> Result<Self> {
        self.add(name, Dtype::F16, values, row_shape)
    }

    /// Reinterprets `values` as signed integers.
    pub fn add_i32(self, name: &'static str, values: &'a [u32], row_shape: &[usize]) -> Result<Self> {
        self.add(name, Dtype::I32, values, row_shape)
    }

    pub fn add_metadata(mut self, key: &str, value: impl ToString) -> Self {
        self.metadata.insert(key.to_owned(), value.to_string());
        self
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let metadata = (!self.metadata.is_empty()).then_some(self.metadata);
        write_atomically(path, &safetensors::serialize(self.tensors, metadata)?)
    }

    fn add<T: Pod>(mut self, name: &'static str, dtype: Dtype, values: &'a [T], row_shape: &[usize]) -> Result<Self> {
        let row_count = values.len() / row_shape.iter().product::<usize>();
        let shape = [&[row_count], row_shape].concat();
        self.tensors.push((name, TensorView::new(dtype, shape, bytemuck::cast_slice(values))?));
        Ok(self)
    }
}

pub fn convert_to_f16(values: &[f32]) -> impl Iterator<Item = f16> {
    values.iter().copied().map(f16::from_f32)
}

pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let directory = path.parent().with_context(|| format!("{} has no parent directory", path.display()))?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
