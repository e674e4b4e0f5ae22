//! Inference with ONNX Runtime. The `setup` module downloads and converts the files that are loaded here.

pub(crate) mod assets;
mod backbone;
mod cancellation;
pub(crate) mod config;
pub mod embedding_models;
mod embeddings;
pub mod feature_schema;
pub mod graph_input;
mod math;
pub mod retrocode;
mod runtime;
pub mod sentence_encoder;
mod soft_prompt;
pub mod trained_weights;
mod vocabulary;

use std::sync::Arc;
use std::{panic, thread};

use anyhow::Result;

pub use assets::Assets;
pub use backbone::{Backbone, KvCache};
pub use cancellation::{CancellationToken, Cancelled};
pub use embedding_models::EmbeddingModels;
pub use embeddings::TokenEmbeddings;
pub use math::dot_product;
pub use retrocode::Retrocode;
pub(crate) use runtime::convert_builder_error;
pub use runtime::{Device, Runtime};
pub use soft_prompt::{SoftPrompt, SoftToken};
pub use trained_weights::{Adapter, TrainedWeights};
pub use vocabulary::{CanonicalToken, FimTokens, Token, Vocabulary};

use crate::platform::memory;
use crate::settings::Settings;

pub struct Models {
    pub vocabulary: Arc<Vocabulary>,
    pub backbone: Backbone,
    pub embedding_models: Arc<EmbeddingModels>,
    /// `None` if the backbone has no adapter.
    pub soft_prompt: Option<SoftPrompt>,
    /// `None` if no RETROcode layers were trained for the backbone.
    pub retrocode: Option<Retrocode>,
}

impl Models {
    pub fn load(assets: &Assets, settings: &Settings) -> Result<Self> {
        Self::load_with_callback(assets, settings, |_, _| ())
    }

    /// Calls `on_indexing_models_loaded` on a second thread, so that indexing can start while the backbone loads.
    pub fn load_with_callback(
        assets: &Assets,
        settings: &Settings,
        on_indexing_models_loaded: impl FnOnce(Arc<EmbeddingModels>, Arc<Vocabulary>) + Send,
    ) -> Result<Self> {
        let runtime = Runtime::start(&assets.runtime_library, assets.device)?;
        let load_indexing_models = || {
            let vocabulary = Arc::new(Vocabulary::load(assets)?);
            let embedding_models = Arc::new(EmbeddingModels::load(assets)?);
            on_indexing_models_loaded(Arc::clone(&embedding_models), Arc::clone(&vocabulary));
            anyhow::Ok((vocabulary, embedding_models))
        };
        let (backbone, indexing_models) = thread::scope(|scope| {
            let loader = scope.spawn(load_indexing_models);
            (Backbone::load(&runtime, &assets.backbone_directory, settings.threads), loader.join())
        });
        let backbone = backbone?;
        let (vocabulary, embedding_models) = indexing_models.unwrap_or_else(|payload| panic::resume_unwind(payload))?;

        let weights = &assets.trained_weights;
        let soft_prompt = weights.adapter.as_ref().map(SoftPrompt::from_adapter).transpose()?;
        let load_retrocode = |layers| Retrocode::load(&runtime, layers, Arc::clone(&backbone.embeddings));
        let retrocode = weights.layers.as_ref().map(load_retrocode).transpose()?;
        memory::trim_heap();
        Ok(Self { vocabulary, backbone, embedding_models, soft_prompt, retrocode })
    }

    pub fn device(&self) -> Device {
        self.backbone.device
    }
}
