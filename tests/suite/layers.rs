//! Imports follow the layer order, and no source files import each other in a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

/// A module may import only from its own layer and from later ones.
const LAYERS: [&str; 15] = [
    "cli", "lsp", "eval", "completion", "index", "setup", "model", "resolve", "graph", "syntax", "settings", "cache",
    "progress", "escape", "platform",
];

type ModulePath = Vec<String>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct References {
    imports: BTreeMap<String, Vec<String>>,
    paths: Vec<Vec<String>>,
}

impl References {
    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let extend = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(parent) => return self.add_use_tree(&extend(&parent.ident), &parent.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.add_use_tree(prefix, item)),
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix.last().unwrap().clone(), prefix.to_vec()),
            UseTree::Name(leaf) => (leaf.ident.to_string(), extend(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), extend(&leaf.ident)),
        };
        self.paths.push(path.clone());
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for References {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use_tree(&[], &item.tree);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

fn read_modules(source_directory: &Path) -> BTreeMap<ModulePath, References> {
    let mut modules = BTreeMap::new();
    for entry in walkdir::WalkDir::new(source_directory).into_iter().flatten() {
        let relative_path = entry.path().strip_prefix(source_directory).unwrap().with_extension("");
        let names = relative_path.iter().map(|name| name.to_str().unwrap().to_owned());
        let module: ModulePath = names.filter(|name| !matches!(name.as_str(), "mod" | "lib")).collect();
        let is_source = entry.path().extension().is_some_and(|extension| extension == "rs");
        if is_source && module != ["main"] && !module.iter().any(|name| name == "tests") {
            let mut references = References::default();
            references.visit_file(&syn::parse_file(&fs::read_to_string(entry.path()).unwrap()).unwrap());
            modules.insert(module, references);
        }
    }
    modules
}

/// The module that defines what `path` names inside `origin`, following re-exports. External paths give `origin`.
fn find_definition(modules: &BTreeMap<ModulePath, References>, origin: &ModulePath, path: &[String]) -> ModulePath {
    let Some((name, rest)) = path.split_first() else { return origin.clone() };
    let child = [origin.as_slice(), std::slice::from_ref(name)].concat();
    match (name.as_str(), modules[origin].imports.get(name)) {
        ("crate", _) => find_definition(modules, &Vec::new(), rest),
        ("self", _) => find_definition(modules, origin, rest),
        ("super", _) => find_definition(modules, &origin[..origin.len() - 1].to_vec(), rest),
        // A function may be re-exported under its module's name.
        (_, import) if modules.contains_key(&child) && (import.is_none() || !rest.is_empty()) => {
            find_definition(modules, &child, rest)
        }
        (_, Some(import)) if import[0] != *name || modules.contains_key(&child) => {
            find_definition(modules, origin, &[import, rest].concat())
        }
        _ => origin.clone(),
    }
}

fn find_violations(source_directory: &Path) -> Vec<String> {
    let modules = read_modules(source_directory);
    let mut dependencies = BTreeMap::new();
    for (module, references) in &modules {
        let targets = references.paths.iter().map(|path| find_definition(&modules, module, path));
        dependencies.insert(module.clone(), targets.filter(|target| target != module).collect::<BTreeSet<_>>());
    }
    let get_layer =
        |module: &ModulePath| LAYERS.iter().position(|layer| module.first().is_some_and(|name| name == layer));
    let mut violations = Vec::new();
    for (module, targets) in dependencies.iter().filter(|(module, _)| !module.is_empty()) {
        let name = module.join("::");
        violations.extend(get_layer(module).is_none().then(|| format!("{name} is in no layer")));
        for target in targets {
            let target_name = target.join("::");
            if get_layer(target) < get_layer(module) {
                violations.push(format!("{name} imports {target_name} from a higher layer"));
            } else if is_reachable(&dependencies, target, module) {
                violations.push(format!("{name} imports {target_name} in a cycle"));
            }
        }
    }
    violations
}

fn is_reachable(dependencies: &BTreeMap<ModulePath, BTreeSet<ModulePath>>, from: &ModulePath, to: &ModulePath) -> bool {
    let (mut visited, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(module) = pending.pop() {
        if visited.insert(module) {
            pending.extend(&dependencies[module]);
        }
    }
    visited.contains(to)
}

#[test]
fn imports_follow_the_layer_order_without_cycles() {
    let violations = find_violations(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn cycles_through_re_exports_and_upward_imports_are_reported() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("index")).unwrap();
    for (path, source) in [
        ("lib.rs", "mod cli; mod index; mod syntax;"),
        ("cli.rs", "pub struct Command;"),
        ("syntax.rs", "fn run(_: crate::cli::Command) {}"),
        ("index/mod.rs", "mod a; mod b; pub use a::A; pub use b::B;"),
        ("index/a.rs", "use super::B; pub struct A;"),
        ("index/b.rs", "use crate::index::{A as First}; pub struct B;"),
    ] {
        fs::write(directory.path().join(path), source).unwrap();
    }
    let expected = [
        "index::a imports index::b in a cycle",
        "index::b imports index::a in a cycle",
        "syntax imports cli from a higher layer",
    ];
    assert_eq!(find_violations(directory.path()), expected);
}
