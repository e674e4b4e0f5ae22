//! Python's rules for name resolution.

use std::path::PathBuf;

use super::environments::find_site_packages;
use crate::syntax::outline::{ContainerMethodResult, ContainerMethods, GenericKind, ResolutionSpec};

#[rustfmt::skip]
pub const RESOLUTION: ResolutionSpec = ResolutionSpec {
    build_outline: super::outline::build_outline,
    find_ignored_macros: |_| Vec::new(),
    get_module_paths,
    package_marker: Some("__init__.py"),
    find_dependency_directories: find_site_packages,
    get_system_directories: |_| &[],
    is_statically_typed: false,
    has_implicit_member_access: false,
    self_type_name: "Self",
    this_keyword: "",
    super_name: "super",
    receiver_names: &["self", "cls"],
    constructor_name: Some("__init__"),
    index_method: "__getitem__",
    dereference_method: "",
    arrow_method: "",
    enter_methods: &["__enter__", "__aenter__"],
    generics: &[
        (GenericKind::Identity, &["Optional", "Union", "Final", "ClassVar", "Annotated", "Awaitable"]),
        (GenericKind::Class, &["type", "Type"]),
        (GenericKind::Sequence, &[
            "list", "List", "set", "Set", "frozenset", "tuple", "Tuple", "deque", "Sequence", "Collection", "Iterable",
            "Iterator", "Generator", "AsyncIterator", "AsyncGenerator",
        ]),
        (GenericKind::Map, &["dict", "Dict", "defaultdict", "OrderedDict", "Mapping", "MutableMapping"]),
    ],
    container_methods: &[
        ContainerMethods {
            receiver: None,
            names: &["get", "pop", "popleft", "setdefault"],
            result: ContainerMethodResult::Element,
        },
        ContainerMethods {
            receiver: Some(GenericKind::Map),
            names: &["values"],
            result: ContainerMethodResult::Container(GenericKind::Sequence),
        },
    ],
    inferred_type_marker: "auto",
    transparent_words: &["await", "typing", "t"],
    narrowing_words: &["isinstance", "hasattr", "setattr", "match", "lambda", "__dict__"],
    universal_members: &[
        "__class__", "__dict__", "__doc__", "__eq__", "__hash__", "__init__", "__module__", "__mro__", "__name__",
        "__new__", "__qualname__", "__repr__", "__setattr__", "__str__", "__subclasses__", "__annotations__",
    ],
    builtins: &[
        "bool", "bytes", "dict", "float", "frozenset", "int", "len", "list", "max", "min", "object", "print", "repr",
        "set", "str", "sum", "tuple", "type", "abs", "all", "any", "callable", "classmethod", "enumerate", "getattr",
        "hasattr", "isinstance", "issubclass", "open", "property", "range", "reversed", "round", "setattr", "sorted",
        "staticmethod", "super", "zip", "__name__", "AttributeError", "Exception", "ImportError", "KeyError",
        "NotImplementedError", "RuntimeError", "TypeError", "ValueError",
    ],
    format_prefixes: &["f", "rf", "fr", "F"],
    class_terminator: None,
};

fn get_module_paths(module: &str) -> Vec<PathBuf> {
    let dotted_name = module.trim_start_matches('.');
    let relative_prefix = (0..module.len() - dotted_name.len()).map(|index| if index == 0 { "." } else { ".." });
    let path: PathBuf = relative_prefix.chain(dotted_name.split('.').filter(|part| !part.is_empty())).collect();
    let files = ["pyi", "py"].map(|extension| (!dotted_name.is_empty()).then(|| path.with_extension(extension)));
    [path.join("__init__.pyi"), path.join("__init__.py")].into_iter().chain(files.into_iter().flatten()).collect()
}
