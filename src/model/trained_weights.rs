//! The weights trained for one backbone: its adapter and the RETROcode layers.
//!
//! Those of the default backbone are built into the binary. The `layers` setting replaces them with a directory.

use std::borrow::Cow;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use half::f16;
use safetensors::{Dtype, SafeTensors};

use crate::settings::Settings;

type Bytes = Cow<'static, [u8]>;

#[derive(Default)]
pub struct TrainedWeights {
    pub adapter: Option<Adapter>,
    pub layers: Option<LayerFiles>,
}

/// The LoRA matrices and the soft prompt's projection, as defined in `models/architectures/adapter.py`.
pub struct Adapter {
    pub bytes: Bytes,
}

/// The ONNX models of the RETROcode layers.
pub struct LayerFiles {
    pub neighbour_encoder: Bytes,
    pub decoder: Bytes,
    pub source: WeightSource,
}

#[derive(Clone)]
pub enum WeightSource {
    BuiltIn,
    /// The values of the `layers` and `backbone` settings.
    Directory {
        path: PathBuf,
        backbone: Option<String>,
    },
}

struct WeightFile {
    name: &'static str,
    built_in: &'static [u8],
}

macro_rules! weight_file {
    ($name:literal) => {
        WeightFile { name: $name, built_in: include_bytes!(concat!("../../models/trained/", $name)) }
    };
}

static ADAPTER: WeightFile = weight_file!("adapter.safetensors");
static NEIGHBOUR_ENCODER: WeightFile = weight_file!("neighbour_encoder.onnx");
static DECODER: WeightFile = weight_file!("decoder.onnx");
static SUFFIX_GATE: WeightFile = weight_file!("suffix_gate.onnx");

impl TrainedWeights {
    /// A `layers` directory may lack the adapter, the layers, or both. Incomplete layers are an error.
    pub fn load(settings: &Settings) -> Result<Self> {
        let source = match &settings.layers {
            Some(path) => {
                ensure!(path.is_dir(), "`layers` is set to {}, which is not a directory", path.display());
                WeightSource::Directory { path: path.clone(), backbone: settings.backbone.clone() }
            }
            None if settings.backbone.is_some() => return Ok(Self::default()),
            None => WeightSource::BuiltIn,
        };
        let adapter = source.read_optional(&ADAPTER)?.map(|bytes| Adapter { bytes });
        if !source.has_layers() {
            return Ok(Self { adapter, layers: None });
        }
        let (neighbour_encoder, decoder) = (source.read_required(&NEIGHBOUR_ENCODER)?, source.read_required(&DECODER)?);
        Ok(Self { adapter, layers: Some(LayerFiles { neighbour_encoder, decoder, source }) })
    }
}

impl WeightSource {
    /// Only evaluation uses the suffix gate, so it is not part of [`LayerFiles`].
    pub(super) fn read_suffix_gate(&self) -> Result<Bytes> {
        self.read_required(&SUFFIX_GATE)
    }

    /// Returns an error message for layers that have `problem`, with the command that retrains them.
    pub(super) fn format_retraining_error(&self, problem: &str) -> String {
        let Self::Directory { path, backbone } = self else {
            return format!("the built-in layers {problem}. Retrain them with `scripts/train`");
        };
        let path = path.display();
        let backbone_option = backbone.as_ref().map_or_default(|name| format!(" --backbone '{name}'"));
        format!(
            "the layers in {path} {problem}. Retrain them in a source checkout with \
             `scripts/train{backbone_option} --output '{path}'`"
        )
    }

    fn has_layers(&self) -> bool {
        let Self::Directory { path, .. } = self else { return true };
        [&NEIGHBOUR_ENCODER, &DECODER, &SUFFIX_GATE].iter().any(|file| path.join(file.name).exists())
    }

    fn read_required(&self, file: &WeightFile) -> Result<Bytes> {
        self.read_optional(file)?.with_context(|| self.format_retraining_error(&format!("are missing {}", file.name)))
    }

    fn read_optional(&self, file: &WeightFile) -> Result<Option<Bytes>> {
        let Self::Directory { path, .. } = self else { return Ok(Some(Cow::Borrowed(file.built_in))) };
        let path = path.join(file.name);
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {} (setting `layers`)", path.display())),
        }
    }
}

impl Adapter {
    /// Adds the LoRA update of `module`, if there is one, to the row-major matrix `weights`.
    pub fn merge_into(&self, module: &str, weights: &mut [f32], column_count: usize) -> Result<()> {
        let (up, down) = (self.read_tensor(&format!("{module}.up"))?, self.read_tensor(&format!("{module}.down"))?);
        let (Some(up), Some(down)) = (up, down) else { return Ok(()) };
        let rank = down.len() / column_count;
        ensure!(
            rank > 0 && up.len() * column_count == weights.len() * rank,
            "the adapter was trained for another backbone: the shape of {module} differs"
        );
        for (weight_row, up_row) in weights.chunks_mut(column_count).zip(up.chunks(rank)) {
            for (scale, down_row) in up_row.iter().zip(down.chunks(column_count)) {
                weight_row.iter_mut().zip(down_row).for_each(|(weight, value)| *weight += scale * value);
            }
        }
        Ok(())
    }

    pub fn read_tensor(&self, name: &str) -> Result<Option<Vec<f32>>> {
        let tensors = SafeTensors::deserialize(&self.bytes).context("adapter.safetensors is corrupt")?;
        let Ok(tensor) = tensors.tensor(name) else { return Ok(None) };
        ensure!(tensor.dtype() == Dtype::F16, "the adapter's tensor {name} is {:?}, expected F16", tensor.dtype());
        Ok(Some(bytemuck::pod_collect_to_vec::<u8, f16>(tensor.data()).into_iter().map(f16::to_f32).collect()))
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Loads a `layers` directory in which each of `file_names` contains its own name.
    fn load_directory(file_names: &[&str]) -> (TempDir, Result<TrainedWeights>) {
        let directory = TempDir::new().unwrap();
        for name in file_names {
            fs::write(directory.path().join(name), name).unwrap();
        }
        let (layers, backbone) = (Some(directory.path().to_owned()), Some("owner/model".to_owned()));
        let weights = TrainedWeights::load(&Settings { layers, backbone, ..Settings::default() });
        (directory, weights)
    }

    #[test]
    fn built_in_weights_apply_only_to_the_default_backbone() {
        let weights = TrainedWeights::load(&Settings::default()).unwrap();
        assert!(weights.adapter.is_some() && weights.layers.unwrap().source.read_suffix_gate().is_ok());
        let settings = Settings { backbone: Some("owner/model".to_owned()), ..Settings::default() };
        let weights = TrainedWeights::load(&settings).unwrap();
        assert!(weights.adapter.is_none() && weights.layers.is_none());
    }

    #[test]
    fn adapter_and_layers_are_optional() {
        let weights = load_directory(&[]).1.unwrap();
        assert!(weights.adapter.is_none() && weights.layers.is_none());
        let weights = load_directory(&["adapter.safetensors"]).1.unwrap();
        assert!(weights.adapter.is_some() && weights.layers.is_none());
    }

    #[test]
    fn layers_load_without_the_suffix_gate() {
        let (_directory, weights) = load_directory(&["neighbour_encoder.onnx", "decoder.onnx"]);
        let layers = weights.unwrap().layers.unwrap();
        assert_eq!(*layers.neighbour_encoder, *b"neighbour_encoder.onnx");
        assert_eq!(*layers.decoder, *b"decoder.onnx");
        assert!(layers.source.read_suffix_gate().unwrap_err().to_string().contains("missing suffix_gate.onnx"));
    }

    #[test]
    fn incomplete_layers_report_the_missing_file_and_the_training_command() {
        for (present, missing) in [
            ("decoder.onnx", "neighbour_encoder.onnx"),
            ("neighbour_encoder.onnx", "decoder.onnx"),
            ("suffix_gate.onnx", "neighbour_encoder.onnx"),
        ] {
            let (directory, weights) = load_directory(&[present]);
            let message = weights.err().unwrap().to_string();
            let command = format!("scripts/train --backbone 'owner/model' --output '{}'", directory.path().display());
            assert!(message.contains(&format!("missing {missing}")) && message.contains(&command), "{message}");
        }
    }
}
