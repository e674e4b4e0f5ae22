//! The default models, pinned by revision, size and checksum.

use super::checkpoint::WEIGHTS_FILE;
use crate::model::Device;
use crate::model::assets::{CONFIG_FILE, TOKENIZER_FILE};

pub struct ModelManifest {
    pub repository: &'static str,
    pub revision: &'static str,
    pub files: &'static [PinnedFile],
}

pub struct PinnedFile {
    /// The path within the repository.
    pub name: &'static str,
    pub size: u64,
    pub sha256: &'static str,
}

impl PinnedFile {
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(self.name)
    }
}

pub const BACKBONE: ModelManifest = ModelManifest {
    repository: crate::settings::DEFAULT_BACKBONE,
    revision: "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    files: &[
        PinnedFile {
            name: CONFIG_FILE,
            size: 704,
            sha256: "1d556eab73b69c7f11f64c557a2f9c6f440bd4c6b89bb2584a6b498c92603843",
        },
        PinnedFile {
            name: TOKENIZER_FILE,
            size: 2_104_556,
            sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        },
        PinnedFile {
            name: WEIGHTS_FILE,
            size: 269_060_552,
            sha256: "80521b40281d6ce74e35c9282c22539e75aa0ac8578892b2a59955ef78d55da1",
        },
    ],
};

const SENTENCE_TOKENIZER: PinnedFile = PinnedFile {
    name: TOKENIZER_FILE,
    size: 711_661,
    sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
};

pub const SENTENCE_ENCODER: ModelManifest = ModelManifest {
    repository: "Xenova/all-MiniLM-L6-v2",
    revision: "751bff37182d3f1213fa05d7196b954e230abad9",
    files: &[
        SENTENCE_TOKENIZER,
        PinnedFile {
            name: "onnx/model_quantized.onnx",
            size: 22_972_370,
            sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        },
    ],
};

/// Unquantized, because the CUDA provider would run the quantized model's operators on the CPU.
pub const SENTENCE_ENCODER_CUDA: ModelManifest = ModelManifest {
    files: &[
        SENTENCE_TOKENIZER,
        PinnedFile {
            name: "onnx/model.onnx",
            size: 90_387_606,
            sha256: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        },
    ],
    ..SENTENCE_ENCODER
};

/// The manifest lists the tokenizer first, and then the model.
pub(super) fn get_sentence_encoder(device: Device) -> &'static ModelManifest {
    match device {
        Device::Cpu => &SENTENCE_ENCODER,
        Device::Cuda => &SENTENCE_ENCODER_CUDA,
    }
}
