//! Some of a tree's files, in a form that can be stored.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{File, Tree};

#[derive(Deserialize, Serialize)]
pub struct Bundle {
    /// Each one's offset is its place in `contents`.
    files: Vec<File>,
    /// In base64.
    contents: Vec<String>,
}

impl Bundle {
    /// `files` must be sorted by path.
    pub fn of(tree: &dyn Tree, files: &[File]) -> io::Result<Self> {
        let contents = files.iter().map(|file| tree.read(file).map(|bytes| BASE64_STANDARD.encode(bytes)));
        Ok(Self {
            files: files.iter().zip(0..).map(|(file, offset)| File { offset, ..file.clone() }).collect(),
            contents: contents.collect::<io::Result<_>>()?,
        })
    }

    /// A content that begins with `->` makes a link.
    #[cfg(test)]
    pub fn from_texts(texts: &[(&str, &str)]) -> Self {
        let mut texts = texts.to_vec();
        texts.sort_unstable();
        let file = |((path, text), offset): (&(&str, &str), u64)| File {
            path: (*path).to_owned(),
            hash: (*text).to_owned(),
            link: text.starts_with("->"),
            offset,
            ..File::default()
        };
        Self {
            files: texts.iter().zip(0..).map(file).collect(),
            contents: texts.iter().map(|(_, text)| BASE64_STANDARD.encode(text.trim_start_matches("->"))).collect(),
        }
    }
}

impl Tree for Bundle {
    fn files(&self) -> &[File] {
        &self.files
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let content = usize::try_from(file.offset).ok().and_then(|index| self.contents.get(index));
        BASE64_STANDARD.decode(content.ok_or(io::ErrorKind::NotFound)?).map_err(io::Error::other)
    }
}
