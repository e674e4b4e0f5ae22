//! The report's tables and the ablation in each row. The first row of a table is the full system.

use crate::completion::{AblationConfig, TokenScorer};

/// The kind of code that is evaluated.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Subject {
    /// Arbitrary lines
    Lines,
    /// Lines with the only use of a member that another file defines
    Members,
    /// Lines directly below a comment
    Comments,
    /// Function bodies, generated from their docstrings
    Bodies,
}

impl Subject {
    pub(super) fn variants(self) -> &'static [Variant] {
        match self {
            Self::Lines => LINE_VARIANTS,
            Self::Members => MEMBER_VARIANTS,
            Self::Comments => COMMENT_VARIANTS,
            Self::Bodies => BODY_VARIANTS,
        }
    }
}

pub struct Variant {
    /// The row's name in the JSON output, which is stable.
    pub name: &'static str,
    pub ablation: AblationConfig,
    pub has_retrieved_context: bool,
}

impl Variant {
    const fn new(name: &'static str, ablation: AblationConfig) -> Self {
        Self { name, ablation, has_retrieved_context: true }
    }
}

/// Without drafts, decoding follows the reference until its first mismatch, so all variants reuse one prefill of it.
const BASELINE: AblationConfig = AblationConfig { drafts: false, ..AblationConfig::FULL };
const NO_NEIGHBOURS_OR_FALLBACK: AblationConfig = AblationConfig { neighbours: false, fallback: false, ..BASELINE };
const NO_INTENT_OR_HYBRID: AblationConfig = AblationConfig { intent: false, hybrid: false, ..BASELINE };

/// Variants with the same prompt are adjacent, so that each prompt is prefilled once.
const LINE_VARIANTS: &[Variant] = &[
    Variant::new("all parts", BASELINE),
    Variant::new("no cross-attention", AblationConfig { cross_attention: false, ..BASELINE }),
    Variant::new("no FAISS neighbours", AblationConfig { neighbours: false, ..BASELINE }),
    Variant::new("no count of arguments", AblationConfig { arity: false, ..BASELINE }),
    Variant::new("no substitution", AblationConfig { substitution: false, ..BASELINE }),
    Variant::new("suffix gate alone", AblationConfig { scorer: TokenScorer::SuffixGate, ..NO_NEIGHBOURS_OR_FALLBACK }),
    Variant::new("no RETROcode layers", AblationConfig { scorer: TokenScorer::Backbone, ..NO_NEIGHBOURS_OR_FALLBACK }),
    Variant::new("no GNN expert", AblationConfig { expert: false, ..BASELINE }),
    Variant::new("no graph", AblationConfig { graph: false, ..BASELINE }),
    Variant { has_retrieved_context: false, ..Variant::new("no slow context", BASELINE) },
];

const MEMBER_VARIANTS: &[Variant] = &[
    Variant::new("all parts", BASELINE),
    Variant::new("no count of arguments", AblationConfig { arity: false, ..BASELINE }),
    Variant::new("no guesses at members", AblationConfig { member_lists: false, ..BASELINE }),
    Variant::new("definitions alone", AblationConfig { names: false, ..BASELINE }),
    Variant::new("no graph", AblationConfig { graph: false, ..BASELINE }),
];

const COMMENT_VARIANTS: &[Variant] = &[
    Variant::new("all parts", BASELINE),
    Variant::new("no fallback", AblationConfig { fallback: false, ..BASELINE }),
    Variant::new("no intent", AblationConfig { intent: false, ..BASELINE }),
    Variant::new("no hybrid database", AblationConfig { hybrid: false, ..BASELINE }),
    Variant::new("neither", NO_INTENT_OR_HYBRID),
];

const BODY_VARIANTS: &[Variant] = &[
    Variant::new("all parts", AblationConfig::FULL),
    Variant::new("no intent or database", AblationConfig { drafts: true, ..NO_INTENT_OR_HYBRID }),
];
