//! `cargo xtask deps`: what each crate must not know. docs/architecture.md gives the reasons.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::process::ExitCode;

use serde_json::Value;

use crate::Result;
use crate::workspace::{files, items, metadata, read, root};

/// Lowest first. Each may use, of our crates, only those before it.
const API_CRATES: [&str; 4] = ["rdd-storage-api", "rdd-shuffle-api", "rdd-scheduler", "rdd-core"];

/// What an API crate must not pull in. Each list includes the crates that most others build on.
const HEAVY: [(&str, &[&str]); 4] = [
    ("a network stack", &["hyper", "reqwest", "tonic", "quinn", "rustls", "socket2", "mio"]),
    ("a runtime", &["tokio", "async-std", "smol", "async-executor", "rayon-core"]),
    ("an allocator", &["mimalloc", "libmimalloc-sys", "snmalloc-sys", "tikv-jemalloc-sys"]),
    ("a terminal library", &["indicatif", "console", "crossterm", "termion", "anstream"]),
];

/// The scheduler's threads, locks, I/O and clock would come from `std`, which no manifest shows.
const IMPURE: [&str; 9] =
    ["thread::", "Mutex", "RwLock", "fs::", "net::", "io::", "process::", "Instant", "SystemTime"];

pub fn run(arguments: &[String]) -> Result {
    if let [argument, ..] = arguments {
        return Err(format!("`deps` takes no arguments, but was given `{argument}`").into());
    }
    // Without the filter, edges that exist only on WebAssembly would count.
    let graph = Graph::new(&metadata(root(), &["--all-features", "--filter-platform=host-tuple"])?);
    let mut faults = graph.faults();
    for path in files(&root().join("scheduler/src"))? {
        faults.extend(impurities(&path, &read(&path)?));
    }
    if !faults.is_empty() {
        return Err(format!("the dependency rules are broken:\n{}", faults.join("\n")).into());
    }
    println!("{} crates keep the dependency rules", graph.members().count());
    Ok(ExitCode::SUCCESS)
}

#[derive(Default)]
struct Package {
    name: String,
    ours: bool,
    plugin: bool,
    published: bool,
    /// The ids of its normal dependencies.
    needs: Vec<String>,
}

/// Every package in the lock file, by id.
struct Graph(BTreeMap<String, Package>);

impl Graph {
    fn new(metadata: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let plugins = Path::new(&text(&metadata["workspace_root"])).join("plugins");
        let mut packages = BTreeMap::new();
        for package in items(&metadata["packages"]) {
            let id = &package["id"];
            let node = items(&metadata["resolve"]["nodes"]).filter(|node| node["id"] == *id);
            let needs = node
                .flat_map(|node| items(&node["deps"]))
                .filter(|edge| items(&edge["dep_kinds"]).any(|kind| kind["kind"].is_null()));
            let package = Package {
                name: text(&package["name"]),
                ours: items(&metadata["workspace_members"]).any(|member| member == id),
                plugin: Path::new(&text(&package["manifest_path"])).starts_with(&plugins),
                published: package["publish"].as_array().is_none_or(|to| !to.is_empty()),
                needs: needs.map(|edge| text(&edge["pkg"])).collect(),
            };
            packages.insert(text(id), package);
        }
        Self(packages)
    }

    fn members(&self) -> impl Iterator<Item = &Package> {
        self.0.values().filter(|package| package.ours)
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for name in API_CRATES {
            if !self.members().any(|member| member.name == name) {
                faults.push(format!("{name} is not in the workspace, so its rules check nothing"));
            }
        }
        if self.0.values().any(|package| package.name.starts_with("renoir")) {
            faults.push("renoir is under the LGPL, and belongs in yardstick/ only".to_owned());
        }
        for member in self.members() {
            let mut seen = BTreeSet::new();
            let mut queue = VecDeque::from([(member, member.name.clone())]);
            while let Some((package, route)) = queue.pop_front() {
                for id in package.needs.iter().filter(|id| seen.insert(*id)) {
                    let next = &self.0[id];
                    let route = format!("{route} -> {}", next.name);
                    match objection(member, next) {
                        Some(what) => faults.push(format!("{route}: it must not know {what}")),
                        None => queue.push_back((next, route)),
                    }
                }
            }
        }
        faults
    }
}

/// Why `member` must not depend on `other`, directly or not.
fn objection(member: &Package, other: &Package) -> Option<&'static str> {
    let layer = |package: &Package| API_CRATES.iter().position(|name| *name == package.name);
    if !other.ours {
        let heavy = HEAVY.iter().find(|(_, names)| names.contains(&other.name.as_str()));
        return layer(member).and(heavy).map(|(what, _)| *what);
    }
    match (member.name.as_str(), layer(member), layer(other)) {
        (_, Some(own), theirs) if theirs.is_none_or(|theirs| theirs > own) => Some("a layer above"),
        ("rdd-conformance", _, None) => Some("an engine or a concrete plugin"),
        ("rdd-engine-local", ..) if other.plugin => Some("a plugin crate"),
        ("xtask", ..) => Some("our crates, which would slow its build; use a package in tools/"),
        _ if member.published && !other.published => Some("a private crate"),
        _ => None,
    }
}

fn impurities(path: &Path, source: &str) -> Vec<String> {
    let code = (1..).zip(source.lines().map(|line| line.split("//").next().unwrap_or(line)));
    let found = code.filter_map(|(number, line)| {
        let mut words = line
            .split_inclusive("::")
            .flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':'));
        let word =
            words.find(|word| IMPURE.iter().any(|i| [*i, &format!("{i}::")].contains(word)))?;
        let place = path.display();
        Some(format!(
            "{place}:{number}: `{word}`: the scheduler has no threads, locks, I/O or clock"
        ))
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The faults of a workspace with these `(from, to, kind)` edges.
    fn faults(edges: &[(&str, &str, Option<&str>)]) -> Vec<String> {
        let ours =
            [&API_CRATES[..], &["rdd-conformance", "rdd-engine-local", "s3", "xtask"]].concat();
        let names = Vec::from_iter(ours.iter().copied().chain(edges.iter().map(|edge| edge.1)));
        let package = |name: &&str| {
            let folder = if *name == "s3" { "/w/plugins/s3" } else { "/w/other" };
            let publish = (*name == "xtask").then_some([(); 0]);
            json!({"id": name, "name": name, "publish": publish, "manifest_path": folder})
        };
        let node = |(from, to, kind): &(&str, &str, Option<&str>)| json!({"id": from, "deps": [{"pkg": to, "dep_kinds": [{"kind": kind}]}]});
        Graph::new(&json!({
            "workspace_root": "/w",
            "workspace_members": ours,
            "packages": Vec::from_iter(names.iter().map(package)),
            "resolve": {"nodes": Vec::from_iter(edges.iter().map(node))},
        }))
        .faults()
    }

    #[test]
    fn lower_layers_and_test_dependencies_are_allowed() {
        let found = faults(&[
            ("rdd-core", "rdd-scheduler", None),
            ("rdd-core", "rdd-engine-local", Some("dev")),
            ("rdd-engine-local", "tokio", None),
            ("s3", "rdd-engine-local", None),
        ]);
        assert_eq!(found, [""; 0]);
    }

    #[test]
    fn each_forbidden_edge_is_a_fault() {
        for edge in [
            ("rdd-shuffle-api", "rdd-core", None),
            ("rdd-core", "rdd-engine-local", None),
            ("rdd-core", "mimalloc", None),
            ("rdd-scheduler", "indicatif", None),
            ("rdd-conformance", "rdd-engine-local", None),
            ("rdd-engine-local", "s3", None),
            ("s3", "xtask", None),
            ("xtask", "rdd-core", None),
            ("s3", "renoir", Some("dev")),
        ] {
            assert_eq!(faults(&[edge]).len(), 1, "{edge:?}");
        }
    }

    #[test]
    fn an_indirect_dependency_is_shown_with_its_route() {
        let found = faults(&[("rdd-core", "helper", None), ("helper", "tokio", None)]);
        assert_eq!(found, ["rdd-core -> helper -> tokio: it must not know a runtime"]);
    }

    #[test]
    fn the_scheduler_may_speak_of_a_clock_but_not_read_one() {
        let source =
            "// no Instant here\nlet ratio = Ratio::new();\nlet now = std::time::Instant::now();";
        let found = impurities(Path::new("lib.rs"), source);
        std::assert_matches!(&found[..], [only] if only.starts_with("lib.rs:3"), "{found:?}");
    }
}
