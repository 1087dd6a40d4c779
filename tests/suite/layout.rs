//! The source's layout, as `docs/contributors/architecture.md` describes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

tests![imports_point_down, folders_have_no_import_cycles];

/// Each may import only those after it.
const LAYERS: [&str; 16] = [
    "cli",
    "dev",
    "web",
    "workers",
    "portal",
    "controllers",
    "notify",
    "store",
    "cluster",
    "git",
    "model",
    "catalog",
    "health",
    "crd",
    "values",
    "supervise",
];

/// A module's path, without `crate`.
type Module = Vec<String>;

/// The source of every module but the unit tests.
fn modules() -> BTreeMap<Module, String> {
    fn files(folder: &Path) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for file in files(&root).iter().filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
    {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Module =
            path.iter().map(|step| step.to_str().unwrap().into()).filter(|step| step != "mod").collect();
        let source = std::fs::read_to_string(file).unwrap();
        if !module.contains(&"tests".into()) {
            modules.insert(module, source.split("#[cfg(test)]\nmod tests {").next().unwrap().into());
        }
    }
    modules
}

static IMPORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^use ([^;]*);").unwrap());
static EXPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^pub(?:\([a-z: ]+\))? use ([^;]*);").unwrap());
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"as \w+|\w+|[{},]").unwrap());

/// The absolute paths in the module's imports or re-exports.
fn paths(module: &Module, source: &str, statements: &Regex) -> Vec<Module> {
    let mut found = Vec::new();
    for statement in statements.captures_iter(source) {
        let mut prefixes = vec![Module::new()];
        let mut path = Module::new();
        for token in TOKEN.find_iter(&statement[1]).map(|token| token.as_str()).chain([","]) {
            match token {
                "{" => prefixes.push(path.clone()),
                "," | "}" => {
                    if path.len() > prefixes.last().unwrap().len() {
                        found.push(path.clone());
                    }
                    if token == "}" {
                        prefixes.pop();
                    }
                    path = prefixes.last().unwrap().clone();
                }
                name => path.push(name.into()),
            }
        }
    }
    let absolute = |path: Module| match path[0].as_str() {
        "crate" => Some(path[1..].to_vec()),
        "self" => Some([module, &path[1..]].concat()),
        "super" => Some([&module[..module.len() - 1], &path[1..]].concat()),
        _ => None,
    };
    found.into_iter().filter_map(absolute).collect()
}

/// The module that defines what `path` names, following re-exports.
fn definition(modules: &BTreeMap<Module, String>, path: &[String]) -> Module {
    let depth = (1..=path.len()).rfind(|depth| modules.contains_key(&path[..*depth])).unwrap();
    let module = path[..depth].to_vec();
    let exports = paths(&module, &modules[&module], &EXPORT);
    match exports.iter().find(|export| export.last() == path.get(depth)) {
        Some(export) if export != path => definition(modules, export),
        _ => module,
    }
}

/// Pairs of an importing module and the module that defines the import.
fn imports() -> BTreeSet<(Module, Module)> {
    let modules = modules();
    let mut imports = BTreeSet::new();
    for (module, source) in &modules {
        imports.extend(
            paths(module, source, &IMPORT).iter().map(|path| (module.clone(), definition(&modules, path))),
        );
    }
    assert!(imports.len() > 500, "only {} imports were found", imports.len());
    imports
}

async fn imports_point_down() {
    let layer = |module: &Module| LAYERS.iter().position(|layer| *layer == module[0]).unwrap();
    let upward: Vec<_> = imports().into_iter().filter(|(from, to)| layer(to) < layer(from)).collect();
    assert_eq!(upward, []);
}

async fn folders_have_no_import_cycles() {
    // An import between two subfolders counts as an edge between those subfolders.
    let mut edges = BTreeSet::new();
    for (from, to) in imports() {
        let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
        let side = |module: &Module| module[..module.len().min(shared + 1)].join("/");
        if shared > 0
            && from != to
            && ["portal", "controllers", "model", "workers"].contains(&from[0].as_str())
        {
            edges.insert((side(&from), side(&to)));
        }
    }
    // Removing the edges into modules that import nothing, until none is left, leaves only the cycles.
    loop {
        let importers: BTreeSet<_> = edges.iter().map(|(from, _)| from.clone()).collect();
        if edges.extract_if(.., |(_, to)| !importers.contains(to)).count() == 0 {
            break;
        }
    }
    assert_eq!(edges, BTreeSet::new());
}
