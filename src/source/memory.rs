//! A tree whose files are all in memory.

use std::collections::BTreeMap;
use std::io;

use super::tarball::Member;
use super::{File, Tree};

pub struct Memory {
    files: Vec<File>,
    members: BTreeMap<String, Member>,
}

impl From<BTreeMap<String, Member>> for Memory {
    fn from(members: BTreeMap<String, Member>) -> Self {
        let file = |(path, Member { content, link, executable }): (&String, &Member)| File {
            path: path.clone(),
            size: content.len() as u64,
            hash: super::artifact::sha256(content),
            link: *link,
            executable: *executable,
            offset: 0,
        };
        Self { files: members.iter().map(file).collect(), members }
    }
}

impl Tree for Memory {
    fn files(&self) -> &[File] {
        &self.files
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        Ok(self.members.get(&file.path).ok_or(io::ErrorKind::NotFound)?.content.clone())
    }
}
