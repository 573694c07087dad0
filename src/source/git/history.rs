//! A repository's recent commits, and the paths that each changes. It is a file in the cache, beside the clone.

use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ObjectType, Oid, Repository, Tree};
use serde::{Deserialize, Serialize};

use super::{Address, CLONES, Error};
use crate::api::Commit;
use crate::plan::{Commits, truncate};

/// How many commits are fetched and looked at. Twice as many are kept, so that one outlasts a force-push.
pub(super) const DEPTH: usize = 50;
/// Of one commit. Beyond this, directories stand for the files in them.
const MOST_PATHS: usize = 1000;
const MOST_FOR_A_FILE: usize = 3;
const MOST_EMAILS: usize = 20;
const DEEPEST: usize = 100;

#[derive(Default, Deserialize, Serialize)]
pub struct History(Vec<Arc<Known>>);

#[derive(Deserialize, Serialize)]
struct Known {
    commit: Arc<Commit>,
    parents: Vec<String>,
    /// A directory ends with a slash. `None` if a parent was not fetched.
    paths: Option<BTreeSet<String>>,
}

/// The files that a resource reads, or has read.
#[derive(Default)]
pub struct Inputs<'a> {
    pub files: BTreeSet<&'a str>,
    /// Each stands for all that is in it, and is empty or ends with a slash.
    pub directories: Vec<String>,
}

impl Inputs<'_> {
    fn has(&self, path: &str) -> bool {
        let is_directory = path.ends_with('/');
        let is_below = |directory: &String| path.starts_with(directory) || is_directory && directory.starts_with(path);
        let next = self.files.range(path..).next();
        next.is_some_and(|file| *file == path || is_directory && file.starts_with(path))
            || !path.ends_with(".md") && self.directories.iter().any(is_below)
    }
}

/// The commits that have changed a resource since it was last applied.
#[derive(Default)]
pub struct Authorship {
    /// Newest first.
    of_files: Vec<Arc<Known>>,
    /// Those by which its parent has changed its spec or its inputs.
    pub of_spec: Vec<Arc<Commit>>,
    pub is_partial: bool,
}

impl Authorship {
    fn all(&self) -> impl Iterator<Item = &Arc<Commit>> {
        let is_new = |commit: &&Arc<Commit>| self.of_files.iter().all(|known| known.commit.id != commit.id);
        self.of_files.iter().map(|known| &known.commit).chain(self.of_spec.iter().filter(is_new))
    }

    pub fn commits(&self) -> Commits {
        let mut listed: Vec<_> = self.all().map(|commit| Commit::clone(commit)).collect();
        listed.sort_by_key(|commit| std::cmp::Reverse(commit.time));
        Commits { listed, is_partial: self.is_partial }
    }

    /// Those that touch the file. If none does, a patch or a value has changed what it gives, and any may have done that.
    pub fn of_file(&self, file: &str) -> Vec<Arc<Commit>> {
        let touching =
            self.of_files.iter().filter(|known| known.paths.as_ref().is_some_and(|paths| paths.contains(file)));
        let touching: Vec<_> = touching.take(MOST_FOR_A_FILE).map(|known| known.commit.clone()).collect();
        if touching.is_empty() { self.all().take(MOST_FOR_A_FILE).cloned().collect() } else { touching }
    }
}

impl History {
    pub(super) fn path(directory: &Path) -> PathBuf {
        directory.join(CLONES).join("history-1.json")
    }

    /// Blocks. Empty if there is none.
    pub(super) fn read(directory: &Path) -> Self {
        serde_json::from_slice(&fs::read(Self::path(directory)).unwrap_or_default()).unwrap_or_default()
    }

    pub(super) fn has(&self, revision: &str) -> bool {
        self.0.iter().any(|known| known.commit.id == id_of(revision))
    }

    /// Adds `tip` and the commits before it to the file.
    pub(super) fn extend(directory: &Path, repository: &Repository, tip: Oid, address: &Address) -> Result<(), Error> {
        let old = Self::read(directory).0;
        let (mut new, mut seen) = (Vec::new(), HashSet::from([tip]));
        let mut ahead = BinaryHeap::from([(0, tip)]);
        while let Some((_, id)) = ahead.pop().filter(|_| new.len() < DEPTH) {
            let commit = repository.find_commit(id)?;
            // In a shallow clone, libgit2 hides the parents of the oldest commits.
            let header = String::from_utf8_lossy(commit.raw_header_bytes()).into_owned();
            let parents: Vec<_> =
                header.lines().filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect();
            let fetched: Vec<_> =
                parents.iter().filter_map(|id| repository.find_commit(id.parse().ok()?).ok()).collect();
            ahead
                .extend(fetched.iter().filter(|one| seen.insert(one.id())).map(|one| (one.time().seconds(), one.id())));
            new.push(match old.iter().find(|known| known.commit.id == id.to_string() && known.paths.is_some()) {
                Some(known) => known.clone(),
                None => {
                    let paths = if fetched.len() == parents.len() {
                        changed_paths(repository, &commit, &fetched).ok()
                    } else {
                        None
                    };
                    Arc::new(Known { commit: describe(&commit, address).into(), parents, paths })
                }
            });
        }
        let earlier =
            Vec::from_iter(old.into_iter().filter(|known| new.iter().all(|one| one.commit.id != known.commit.id)));
        new.extend(earlier);
        new.truncate(2 * DEPTH);
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        serde_json::to_writer(std::io::BufWriter::new(&mut file), &new).map_err(std::io::Error::from)?;
        file.persist(Self::path(directory)).map_err(std::io::Error::from)?;
        Ok(())
    }

    /// The commit of `revision` and all before it, as far as they are known.
    fn lineage<'a>(&'a self, revision: &'a str) -> HashSet<&'a str> {
        let by_id: HashMap<_, _> = self.0.iter().map(|known| (known.commit.id.as_str(), known)).collect();
        let (mut ahead, mut found) = (vec![id_of(revision)], HashSet::new());
        while let Some(id) = ahead.pop() {
            if found.insert(id) {
                ahead.extend(by_id.get(id).into_iter().flat_map(|known| &known.parents).map(String::as_str));
            }
        }
        found
    }

    /// The commits after `applied`, up to `revision`, that touch the inputs.
    pub fn between(&self, applied: Option<&str>, revision: &str, inputs: &Inputs) -> Authorship {
        let before = applied.map(|applied| self.lineage(applied)).unwrap_or_default();
        let new = &self.lineage(revision) - &before;
        let known: Vec<_> =
            self.0.iter().filter(|known| known.paths.is_some() && new.contains(&*known.commit.id)).collect();
        let touching = known.iter().filter(|known| known.paths.iter().flatten().any(|path| inputs.has(path)));
        let of_files = touching.map(|known| Arc::clone(known)).collect();
        Authorship { of_files, of_spec: Vec::new(), is_partial: known.len() < new.len() }
    }
}

fn id_of(revision: &str) -> &str {
    revision.rsplit(':').next().unwrap_or_default()
}

pub(super) fn describe(commit: &git2::Commit, address: &Address) -> Commit {
    let short = |bytes: &[u8]| truncate(&String::from_utf8_lossy(bytes), 200);
    Commit {
        id: commit.id().to_string(),
        url: address.commit_page(&commit.id().to_string()),
        author: short(commit.author().name_bytes()),
        emails: emails(commit),
        subject: short(commit.summary_bytes().unwrap_or_default()),
        time: jiff::Timestamp::from_second(commit.time().seconds()).ok(),
    }
}

fn emails(commit: &git2::Commit) -> Vec<String> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).to_lowercase();
    let mut all = vec![text(commit.author().email_bytes())];
    // A Git host commits what is merged or edited on its pages.
    all.extend(Some(text(commit.committer().email_bytes())).filter(|email| !email.starts_with("noreply@")));
    for line in text(commit.message_bytes()).lines().filter(|line| line.starts_with("co-authored-by:")) {
        all.push(line.rsplit('<').next().unwrap_or(line).trim_end().trim_end_matches('>').to_owned());
    }
    all.sort();
    all.dedup();
    if all.len() > MOST_EMAILS {
        // No one is known by an empty address.
        all.splice(MOST_EMAILS.., [String::new()]);
    }
    all.iter().map(|email| truncate(email, 200)).collect()
}

/// As in `git log`, a merge changes only what it has from none of its parents.
fn changed_paths(
    repository: &Repository,
    commit: &git2::Commit,
    parents: &[git2::Commit],
) -> Result<BTreeSet<String>, git2::Error> {
    let against = |parent: Option<&git2::Commit>| {
        let mut paths = BTreeSet::new();
        compare(repository, [parent.map(git2::Commit::tree).transpose()?, Some(commit.tree()?)], "", &mut paths)?;
        Ok::<_, git2::Error>(paths)
    };
    let mut paths = against(parents.first())?;
    for parent in parents.iter().skip(1) {
        paths = &paths & &against(Some(parent))?;
    }
    while paths.len() > MOST_PATHS {
        let above = |path: &String| path.trim_end_matches('/').rfind('/').map(|at| path[..=at].to_owned());
        let fewer: BTreeSet<_> = paths.iter().map(|path| above(path).unwrap_or_else(|| path.clone())).collect();
        if fewer == paths {
            break;
        }
        paths = fewer;
    }
    Ok(paths)
}

/// libgit2's own diff reads the directories that are the same too.
fn compare(
    repository: &Repository,
    trees: [Option<Tree>; 2],
    directory: &str,
    paths: &mut BTreeSet<String>,
) -> Result<(), git2::Error> {
    let names: BTreeSet<_> = trees.iter().flatten().flatten().map(|entry| entry.name_bytes().to_vec()).collect();
    for name in names {
        let [old, new] = trees.each_ref().map(|tree| tree.as_ref()?.get_name_bytes(&name));
        if old.as_ref().map(git2::TreeEntry::id) == new.as_ref().map(git2::TreeEntry::id) {
            continue;
        }
        let (path, mut below) = (format!("{directory}{}", String::from_utf8_lossy(&name)), [None, None]);
        for (entry, below) in [old, new].into_iter().zip(&mut below) {
            match entry.map(|entry| (entry.kind(), entry.id())) {
                Some((Some(ObjectType::Tree), id)) if path.matches('/').count() < DEEPEST => {
                    *below = Some(repository.find_tree(id)?)
                }
                Some((Some(ObjectType::Tree | ObjectType::Commit), _)) => _ = paths.insert(format!("{path}/")),
                Some(_) => _ = paths.insert(path.clone()),
                None => {}
            }
        }
        compare(repository, below, &format!("{path}/"), paths)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_commits_since_the_applied_one_that_touch_an_input_are_listed() {
        let known = |id: &str, parents: &[&str], paths: Option<&[&str]>| {
            let commit = Commit { id: id.into(), ..Commit::default() };
            let paths = paths.map(|paths| paths.iter().map(ToString::to_string).collect());
            Arc::new(Known { commit: commit.into(), parents: parents.iter().map(ToString::to_string).collect(), paths })
        };
        let history = History(vec![
            known("merge", &["readme", "side"], Some(&[])),
            known("readme", &["main"], Some(&["app/README.md", "chart/README.md", "app/a.yaml.bak"])),
            known("side", &["base"], Some(&["chart/values.yaml"])),
            known("main", &["base"], Some(&["app/"])),
            known("base", &["oldest"], Some(&["app/a.yaml"])),
            known("oldest", &["unfetched"], None),
        ]);
        let inputs = Inputs { files: ["app/a.yaml"].into(), directories: vec!["chart/".into()] };
        for (applied, expected, is_partial) in [
            (Some("main@sha1:base"), "side main", false),
            (Some("sha1:main"), "side", false),
            (Some("sha1:merge"), "", false),
            (Some("sha1:forgotten"), "side main base", true),
            (None, "side main base", true),
        ] {
            let commits = history.between(applied, "main@sha1:merge", &inputs).commits();
            let ids = Vec::from_iter(commits.listed.iter().map(|commit| &*commit.id)).join(" ");
            assert_eq!((&*ids, commits.is_partial), (expected, is_partial), "{applied:?}");
        }
    }
}
