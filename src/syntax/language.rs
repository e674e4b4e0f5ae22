//! The supported languages.

use std::path::Path;

use super::spec::LanguageSpec;
use super::{cpp, python};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Language {
    Python,
    Cpp,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::Python, Self::Cpp];

    pub fn from_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        Self::ALL.into_iter().find(|language| language.spec().extensions.contains(&extension.as_str()))
    }

    pub fn from_editor_id(id: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|language| language.spec().editor_ids.contains(&id))
    }

    pub fn spec(self) -> &'static LanguageSpec {
        match self {
            Self::Python => &python::SPEC,
            Self::Cpp => &cpp::SPEC,
        }
    }
}
