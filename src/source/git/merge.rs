//! Merges a pull request's head into its base, in the clone.

use std::collections::BTreeSet;

use git2::{Repository, Tree};

use super::{Error, Tip};
use crate::plan::list;

pub fn tree<'a>(repository: &'a Repository, base: &Tip, head: &Tip) -> Result<Tree<'a>, Error> {
    let [base, head] = [base, head].map(|tip| repository.find_commit(tip.commit.parse()?));
    let mut index = repository.merge_commits(&base?, &head?, None)?;
    if index.has_conflicts() {
        let entries = index.conflicts()?.flatten().filter_map(|conflict| conflict.our.or(conflict.their));
        let paths = BTreeSet::from_iter(entries.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()));
        return Err(Error::Conflict(list(paths, ", ")));
    }
    Ok(repository.find_tree(index.write_tree_to(repository)?)?)
}
