//! The retrieval results that all keystrokes in a line share.

use anyhow::Result;

use super::local_buffer::LocalBufferIndex;
use super::semantic::SemanticContext;
use crate::completion::request::CompletionRequest;
use crate::model::Models;

/// It depends on the indentation of the cursor's line, and on no other text in that line.
pub struct LineContext {
    pub local: LocalBufferIndex,
    pub semantic: SemanticContext,
}

impl LineContext {
    /// With `anonymizes_intent`, the names that a comment quotes are masked before it is embedded.
    pub(in crate::completion) fn new(
        request: &CompletionRequest,
        anonymizes_intent: bool,
        models: &Models,
    ) -> Result<Self> {
        let local = LocalBufferIndex::new(request.position, request.index, &models.vocabulary)?;
        let semantic = SemanticContext::new(request, &local.above, anonymizes_intent, models)?;
        Ok(Self { local, semantic })
    }
}
