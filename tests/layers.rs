//! Holds the imports in `src/` to two rules: they point down [`LAYERS`], and they form no circle.
//!
//! A module and the modules inside it may use each other. Between two modules side by side, at any depth, imports go one
//! way only.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// From the top down. Modules of one layer may use each other.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["daemon", "local"],
    &["server", "notify", "pull_requests"],
    &["insight", "check", "migrate"],
    &["kinds"],
    &["engine"],
    &["gate", "ownership"],
    &["repository"],
    &["audit", "source", "render", "cluster", "cloud", "terraform", "workload", "flux", "git_host"],
    &["plan", "process", "outbound"],
    &["api", "armour", "cron", "expiring", "expression", "metrics", "os", "term", "text"],
];

/// The path of a module or an item, from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// What each name that a `use` brings in stands for, as written.
    aliases: BTreeMap<String, Name>,
    /// Every path in it, as written.
    paths: BTreeSet<Name>,
}

struct Import {
    file: PathBuf,
    from: Name,
    /// The module that defines the item, even if the import goes through a re-export.
    to: Name,
    written: String,
}

impl Import {
    fn describe(&self) -> String {
        format!("{} uses {}", self.file.display(), self.written)
    }
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let joined = |ident: &syn::Ident| {
            if ident == "self" && !prefix.is_empty() {
                prefix.to_vec()
            } else {
                [prefix, &[ident.to_string()]].concat()
            }
        };
        let (alias, path) = match tree {
            UseTree::Path(path) => return self.add_use(&joined(&path.ident), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Name(name) => (joined(&name.ident).pop(), joined(&name.ident)),
            UseTree::Rename(rename) => (Some(rename.rename.to_string()), joined(&rename.ident)),
            UseTree::Glob(_) => (None, prefix.to_vec()),
        };
        if let Some(alias) = alias {
            self.aliases.insert(alias, path.clone());
        }
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// The arguments of a macro are not parsed, so the paths in them are found as text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
        self.paths
            .extend(words.filter(|word| word.contains("::")).map(|word| word.split("::").map(Into::into).collect()));
    }

    /// [`Crate::add`] makes a module of its own of it.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

#[derive(Default)]
struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn imports_of(source: &str) -> Vec<Import> {
        let mut all = Self::default();
        all.add(Vec::new(), Path::new("src/lib.rs"), &syn::parse_file(source).unwrap().items);
        all.imports()
    }

    fn add(&mut self, name: Name, file: &Path, items: &[Item]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            module.visit_item(item);
            let Item::Mod(child) = item else { continue };
            // Unit tests may use whatever they need.
            if child.ident == "tests" {
                continue;
            }
            let child_name = [&name[..], &[child.ident.to_string()]].concat();
            if let Some((_, items)) = &child.content {
                self.add(child_name, file, items);
            } else {
                let stem = Path::new("src").join(child_name.join("/"));
                let file =
                    if stem.with_extension("rs").exists() { stem.with_extension("rs") } else { stem.join("mod.rs") };
                self.add(child_name, &file, &syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap().items);
            }
        }
        self.0.insert(name, module);
    }

    /// The module that defines what `path` means in the module `from`. For another crate's item, the one that names it.
    fn resolve(&self, from: &[String], path: &[String]) -> Name {
        let Some((first, rest)) = path.split_first() else { return from.to_vec() };
        let child = [from, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(from, rest),
            "super" => self.resolve(&from[..from.len() - 1], rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ => match self.0[from].aliases.get(first) {
                Some(target) if target[0] != *first => self.resolve(from, &[target, rest].concat()),
                _ => from.to_vec(),
            },
        }
    }

    fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        for (from, module) in &self.0 {
            for path in &module.paths {
                let to = self.resolve(from, path);
                // The `use` that brought the first name in says the same more clearly.
                if module.aliases.contains_key(&path[0]) && to == self.resolve(from, &path[..1]) {
                    continue;
                }
                imports.push(Import { file: module.file.clone(), from: from.clone(), to, written: path.join("::") });
            }
        }
        imports
    }
}

fn upward(imports: &[Import]) -> BTreeSet<String> {
    let layer = |module: &String| {
        let found = LAYERS.iter().position(|layer| layer.contains(&module.as_str()));
        found.unwrap_or_else(|| panic!("add `{module}` to LAYERS"))
    };
    let mut found = BTreeSet::new();
    for import in imports {
        if let (Some(from), Some(to)) = (import.from.first(), import.to.first())
            && layer(to) < layer(from)
        {
            found.insert(format!("{}, but `{to}` is above `{from}`", import.describe()));
        }
    }
    found
}

/// For each module, the modules beside it that it or its children use, each with one such import.
type Graph<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], &'a Import>>;

/// The shortest circle through each module that is on one.
fn circles(imports: &[Import]) -> BTreeSet<String> {
    let mut graph = Graph::new();
    for import in imports {
        if let Some(fork) = import.from.iter().zip(&import.to).position(|(from, to)| from != to) {
            graph.entry(&import.from[..=fork]).or_default().entry(&import.to[..=fork]).or_insert(import);
        }
    }
    let mut found = BTreeSet::new();
    for mut circle in graph.keys().filter_map(|start| circle_through(&graph, start)) {
        // The same circle reads the same from each of its modules.
        let first = (0..circle.len()).min_by_key(|index| &circle[*index].from).unwrap();
        circle.rotate_left(first);
        found.insert(circle.iter().map(|import| import.describe()).collect::<Vec<_>>().join("\n  -> "));
    }
    found
}

fn circle_through<'a>(graph: &Graph<'a>, start: &'a [String]) -> Option<Vec<&'a Import>> {
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([(start, Vec::new())]);
    while let Some((module, way)) = queue.pop_front() {
        for (next, import) in graph.get(module).into_iter().flatten() {
            let way = [&way[..], &[*import]].concat();
            if *next == start {
                return Some(way);
            }
            if seen.insert(*next) {
                queue.push_back((*next, way));
            }
        }
    }
    None
}

fn assert_none(violations: BTreeSet<String>) {
    assert!(violations.is_empty(), "\n{}\n", Vec::from_iter(violations).join("\n"));
}

#[test]
fn imports_point_down() {
    assert_none(upward(&Crate::imports_of(include_str!("../src/lib.rs"))));
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    assert_none(circles(&Crate::imports_of(include_str!("../src/lib.rs"))));
}

#[test]
fn violations_are_found_through_re_exports_and_in_macros() {
    let imports = Crate::imports_of(
        "mod cli { pub struct Top; }
         mod api {
             pub use b::B;
             pub struct Parent;
             mod a { use super::{B, Parent}; }
             mod b { fn f() { format!(\"{}\", super::a::A); crate::cli::Top; } }
         }",
    );
    assert_eq!(Vec::from_iter(upward(&imports)), ["src/lib.rs uses crate::cli::Top, but `cli` is above `api`"]);
    assert_eq!(Vec::from_iter(circles(&imports)), ["src/lib.rs uses super::B\n  -> src/lib.rs uses super::a::A"]);
}
