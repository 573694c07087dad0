//! The manual: its examples, its links, and the tutorial as a reader would follow it.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::support::{manifests::with, *};

struct Page {
    path: PathBuf,
    text: String,
}

fn pages() -> Vec<Page> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_dir(top.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let examples = fs::read_dir(top.join("examples")).unwrap().map(|entry| entry.unwrap().path().join("README.md"));
    let all = manual.chain(examples).chain(["README.md", "CHANGELOG.md"].map(|name| top.join(name)));
    let all = all.filter(|path| path.exists() && path.extension().is_some_and(|extension| extension == "md"));
    all.map(|path| Page { text: fs::read_to_string(&path).unwrap(), path }).collect()
}

impl Page {
    /// Without the indentation of a list that they stand in.
    fn blocks(&self, language: &str) -> Vec<String> {
        let fenced = self
            .text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        let flush = |block: &str| {
            let indent = block.len() - block.trim_start_matches(' ').len();
            block.lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or_default())).collect()
        };
        fenced.map(flush).collect()
    }

    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let is_kept = |c: &char| c.is_alphanumeric() || "-_ ".contains(*c);
        let slug =
            |heading: &str| heading.trim().to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-");
        self.prose().lines().any(|line| line.starts_with('#') && slug(line.trim_start_matches('#')) == anchor)
    }
}

/// An example without `apiVersion` shows only some fields of its kind.
#[test]
fn every_yaml_example_fits_its_schema() {
    let (_directory, repo) = Repo::scratch();
    let mut faults = Vec::new();
    let mut count = 0;
    for page in pages() {
        for block in page.blocks("yaml") {
            let name = page.path.file_stem().unwrap().to_str().unwrap();
            if block.starts_with("# settings.yaml") {
                // It checks the whole file before it refuses what is not for a Pod.
                let read = repo.write("settings", &block).moorline("install --config settings");
                assert!(read.code == Some(0) || read.stderr.contains("as a flag"), "{name}: {}", read.stderr);
                continue;
            }
            for object in serde_saphyr::from_multiple::<Value>(&block).unwrap_or_else(|error| panic!("{name}: {error}"))
            {
                assert!(object["kind"].is_string(), "{name} has an example without a kind:\n{block}");
                let form = if object["apiVersion"].is_string() { "whole" } else { "part" };
                let defaults = json!({"apiVersion": "moorline.dev/v1", "metadata": {"name": "example"}});
                count += 1;
                repo.write(&format!("{name}-{count}/{form}.yaml"), with(defaults, object));
                let checked = repo.moorline(&format!("check {name}-{count}"));
                let is_fault = |line: &&str| {
                    let is_about_others = ["skipped ", "is not defined here", "the path does not exist"]
                        .iter()
                        .any(|words| line.contains(words));
                    line.contains(".yaml:") && !is_about_others && !(form == "part" && line.ends_with(" is missing"))
                };
                faults.extend(
                    checked
                        .stdout
                        .lines()
                        .chain(checked.stderr.lines())
                        .filter(is_fault)
                        .map(|line| format!("{name}: {line}")),
                );
            }
        }
    }
    assert!(count > 40 && faults.is_empty(), "{count} examples:\n{}", faults.join("\n"));
}

#[test]
fn every_link_leads_somewhere() {
    let (pages, mut broken) = (pages(), Vec::new());
    for page in &pages {
        for link in page
            .prose()
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = |target| {
                pages.iter().any(|page| page.path.canonicalize().unwrap() == target && page.has_anchor(anchor))
            };
            if !target.canonicalize().is_ok_and(|target| anchor.is_empty() || has_anchor(target)) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn troubleshooting_has_every_reason_that_why_gives_advice_for() {
    let (advice, page) = (include_str!("../../src/insight/advice.rs"), include_str!("../../docs/troubleshooting.md"));
    let reasons = advice.split("Reason::").skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next());
    let (known, missing): (Vec<_>, Vec<_>) = reasons.partition(|reason| page.contains(&format!("`{reason}`")));
    assert!(known.len() > 20 && missing.is_empty(), "{missing:?}");
}

/// Its `sh` blocks run as they are, in one shell. What it shows as their output must come, in that order.
#[test]
fn the_tutorial_works_word_for_word() {
    let page = pages().into_iter().find(|page| page.path.ends_with("tutorial.md")).unwrap();
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("bin")).unwrap();
    symlink(MOORLINE, home.path().join("bin/moorline")).unwrap();
    let stop_daemon = "trap 'jobs -p | xargs -r kill; wait' EXIT\n";
    fs::write(home.path().join("tutorial.sh"), format!("{stop_daemon}{}", page.blocks("sh").concat())).unwrap();
    let mut shell = command("bash");
    shell.args(["-e", "tutorial.sh"]).current_dir(home.path()).env("HOME", home.path());
    shell.env("PATH", format!("{}/bin:{}", home.path().display(), std::env::var("PATH").unwrap()));
    shell.envs(
        ["GIT_AUTHOR", "GIT_COMMITTER"]
            .iter()
            .flat_map(|role| [(format!("{role}_NAME"), "test"), (format!("{role}_EMAIL"), "test@moorline.invalid")]),
    );
    let output = run(shell.env("MOORLINE_LISTEN", "127.0.0.1:0")).ok();

    let mut rest = output.as_str();
    for shown in page.blocks("text").iter().flat_map(|block| block.lines()).flat_map(|line| line.split('…')) {
        rest = rest.split_once(shown.trim()).unwrap_or_else(|| panic!("{shown:?} is not in its place in:\n{output}")).1;
    }
}
