//! A Git repository, driven by the real git.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};

use super::{MOORLINE, Ran, command, run};

pub struct Repo(pub PathBuf);

impl Repo {
    pub fn init(path: PathBuf) -> Self {
        fs::create_dir_all(&path).unwrap();
        let repo = Self(path.canonicalize().unwrap());
        repo.git("init --quiet --initial-branch=main");
        repo
    }

    /// In a directory that goes with the first value.
    pub fn scratch() -> (tempfile::TempDir, Self) {
        let directory = tempfile::tempdir().unwrap();
        let repo = Self::init(directory.path().join("repo"));
        (directory, repo)
    }

    /// Arguments are separated by spaces.
    pub fn git(&self, args: &str) -> String {
        let settings =
            ["user.name=test", "user.email=test@moorline.invalid", "protocol.file.allow=always", "gc.auto=0"];
        let mut git = command("git");
        git.current_dir(&self.0).args(settings.iter().flat_map(|setting| ["-c", setting]));
        run(git.args(args.split(' '))).ok().trim().to_owned()
    }

    pub fn write(&self, path: &str, content: impl Display) -> &Self {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{content}\n")).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        fs::create_dir_all(self.0.join(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.0.join(path)).unwrap();
        self
    }

    /// Runs a command of moorline's that needs no cluster, at the top. Arguments are separated by spaces.
    pub fn moorline(&self, args: &str) -> Ran {
        run(command(MOORLINE).current_dir(&self.0).args(args.split(' ')))
    }

    pub fn remove(&self, path: &str) -> &Self {
        let path = self.0.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
        self
    }

    pub fn copy_in(&self, directory: &Path) -> &Self {
        run(command("cp").arg("-R").arg(directory.join(".")).arg(&self.0)).ok();
        run(command("chmod").args(["-R", "u+w"]).arg(&self.0)).ok();
        self
    }

    /// Returns the revision.
    pub fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message=change");
        format!("{}@sha1:{}", self.git("branch --show-current"), self.git("rev-parse HEAD"))
    }

    /// Its subject is `By-AUTHOR`. Returns its id.
    pub fn commit_as(&self, author: &str) -> String {
        self.git("add --all");
        self.git(&format!("-c author.name={author} commit --quiet --message=By-{author}"));
        self.git("rev-parse HEAD")
    }

    pub fn url(&self) -> &str {
        self.0.to_str().unwrap()
    }
}
