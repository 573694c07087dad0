//! The demo's Git repository, made from the examples that are built into the binary.

use std::fs;
use std::path::Path;

use git2::{IndexAddOption, Repository, RepositoryInitOptions, Signature};

use crate::cli::Result;

macro_rules! example {
    ($name:literal: $($path:literal),*) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/", $name, "/", $path)))),*]
    };
}

pub const SHOP: &[(&str, &str)] =
    example!("demo": "cluster/apps.yaml", "platform/namespace.yaml", "shop/banner.yaml", "shop/web.yaml");
pub const CHAIN: &[(&str, &str)] = example!(
    "terraform": "cluster/chain.yaml", "modules/database/main.tf", "modules/network/main.tf", "orders/connection.yaml"
);
const AUTHOR: (&str, &str) = ("moorline demo", "demo@moorline.invalid");

pub fn create(directory: &Path) -> Result<()> {
    let repository = Repository::init_opts(directory, RepositoryInitOptions::new().initial_head("main"))?;
    // So that `git commit` works here for a user who has set no identity.
    repository.config()?.set_str("user.name", AUTHOR.0)?;
    repository.config()?.set_str("user.email", AUTHOR.1)?;
    add(directory, SHOP, "Open the shop")
}

pub fn add(directory: &Path, files: &[(&str, &str)], message: &str) -> Result<()> {
    for (path, content) in files {
        let path = directory.join(path);
        fs::create_dir_all(path.parent().unwrap_or(directory))?;
        fs::write(path, content)?;
    }
    commit(directory, message)
}

pub fn replace_text(directory: &Path, file: &str, old: &str, new: &str) -> Result<()> {
    let path = directory.join(file);
    Ok(fs::write(&path, fs::read_to_string(&path)?.replace(old, new))?)
}

pub fn commit(directory: &Path, message: &str) -> Result<()> {
    let repository = Repository::open(directory)?;
    let mut index = repository.index()?;
    index.add_all(["*"], IndexAddOption::FORCE, None)?;
    index.update_all(["*"], None)?;
    index.write()?;
    let tree = repository.find_tree(index.write_tree()?)?;
    let parent = repository.head().and_then(|head| head.peel_to_commit()).ok();
    let author = Signature::now(AUTHOR.0, AUTHOR.1)?;
    repository.commit(Some("HEAD"), &author, &author, message, &tree, &Vec::from_iter(&parent))?;
    Ok(())
}
