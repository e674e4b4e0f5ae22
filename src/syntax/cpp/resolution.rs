//! C++'s rules for name resolution.

use std::path::Path;

use super::include_paths::{find_project_include_directories, get_system_include_directories};
use super::macros::find_ignored_macros;
use crate::syntax::outline::{ContainerMethodResult, ContainerMethods, GenericKind, ResolutionSpec};

#[rustfmt::skip]
pub const RESOLUTION: ResolutionSpec = ResolutionSpec {
    build_outline: super::outline::build_outline,
    find_ignored_macros,
    get_module_paths: |header| vec![Path::new(".").join(header), header.into()],
    package_marker: None,
    find_dependency_directories: find_project_include_directories,
    get_system_directories: get_system_include_directories,
    is_statically_typed: true,
    has_implicit_member_access: true,
    self_type_name: "",
    this_keyword: "this",
    super_name: "",
    receiver_names: &[],
    constructor_name: None,
    index_method: "operator[]",
    dereference_method: "operator*",
    arrow_method: "operator->",
    enter_methods: &[],
    generics: &[
        (GenericKind::Identity, &["static_cast", "dynamic_cast", "reinterpret_cast", "const_cast"]),
        (GenericKind::Pointer, &[
            "unique_ptr", "shared_ptr", "weak_ptr", "optional", "make_unique", "make_shared", "static_pointer_cast",
            "dynamic_pointer_cast",
        ]),
        (GenericKind::Sequence, &["vector", "array", "deque", "list", "span", "set", "unordered_set", "queue", "stack"]),
        (GenericKind::Map, &["map", "unordered_map"]),
    ],
    container_methods: &[
        ContainerMethods {
            receiver: None,
            names: &["at", "front", "back", "top", "get", "value"],
            result: ContainerMethodResult::Element,
        },
        ContainerMethods {
            receiver: Some(GenericKind::Sequence),
            names: &["begin", "cbegin", "rbegin", "data"],
            result: ContainerMethodResult::Container(GenericKind::Pointer),
        },
        ContainerMethods {
            receiver: Some(GenericKind::Pointer),
            names: &["lock"],
            result: ContainerMethodResult::Container(GenericKind::Pointer),
        },
    ],
    inferred_type_marker: "auto",
    transparent_words: &["const", "volatile", "struct", "class", "enum", "typename", "new", "std", "co_await"],
    narrowing_words: &[],
    universal_members: &["operator", "template"],
    builtins: &[
        "cin", "cout", "cerr", "endl", "errno", "stdin", "stdout", "stderr", "enum", "explicit", "namespace",
        "noexcept", "operator", "override", "private", "protected", "public", "sizeof", "static_cast", "virtual",
    ],
    format_prefixes: &[],
    class_terminator: Some("};"),
};
