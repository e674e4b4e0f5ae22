mod cpp;
mod formats;
mod listing;
mod properties;
mod python;

use std::path::PathBuf;

use super::{FunctionFinder, Graph};
use crate::syntax::{Document, Language};

/// Realistic files that use most constructs of each language.
pub const FIXTURES: [(Language, &str); 2] =
    [(Language::Python, include_str!("fixtures/scheduler.py")), (Language::Cpp, include_str!("fixtures/cache.cpp"))];

fn build_graphs(language: Language, source: &str) -> Vec<Graph> {
    let document = Document::new(PathBuf::new(), language, source.to_owned());
    FunctionFinder::new(&document).find_all().iter().map(|function| function.build_graph()).collect()
}

/// Declares one snapshot test for each `name: source` pair.
macro_rules! snapshot_tests {
    ($language:ident: $($name:ident: $source:expr,)*) => {$(
        #[test]
        fn $name() {
            let graph = &super::build_graphs(crate::syntax::Language::$language, $source)[0];
            super::properties::assert_invariants(graph, $source);
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                let name = format!("{}_{}", stringify!($language).to_lowercase(), stringify!($name));
                insta::assert_snapshot!(name, format!("{}\n\n{}", $source, super::listing::format_listing(graph)));
            });
        }
    )*};
}
use snapshot_tests;
