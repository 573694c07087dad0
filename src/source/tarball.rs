//! Reads a gzipped tar archive. Nothing is unpacked onto the disk, so no name or link can lead anywhere.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

const MOST_BYTES: u64 = 256 << 20;
const MOST_ENTRIES: usize = 100_000;

pub struct Member {
    /// For a link, its target.
    pub content: Vec<u8>,
    pub link: bool,
    pub executable: bool,
}

/// The files and symbolic links, by path.
pub fn unpack(packed: &[u8]) -> Result<BTreeMap<String, Member>, String> {
    if !packed.starts_with(&[0x1f, 0x8b]) {
        return Err("it is not a gzipped tar archive".into());
    }
    let mut stream = MultiGzDecoder::new(packed).take(MOST_BYTES);
    let members = read(&mut stream).and_then(|members| io::copy(&mut stream, &mut io::sink()).map(|_| members));
    if stream.limit() == 0 {
        return Err("it unpacks to more than the limit of 256 MiB".into());
    }
    members.map_err(|error| format!("it cannot be unpacked: {error}"))
}

fn read(stream: impl Read) -> io::Result<BTreeMap<String, Member>> {
    let mut members = BTreeMap::<String, Member>::new();
    for (index, entry) in Archive::new(stream).entries()?.enumerate() {
        let mut entry = entry?;
        let written = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let refuse = |why: &str| Err(io::Error::other(format!("{written:?} {why}")));
        let parts: Vec<_> = written.split('/').filter(|part| !["", "."].contains(part)).collect();
        let link = match entry.header().entry_type() {
            _ if index == MOST_ENTRIES => return refuse("is beyond the limit of 100,000 entries"),
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            _ if parts.is_empty() || parts.contains(&"..") => return refuse("leads outside the archive"),
            EntryType::Regular => false,
            EntryType::Symlink => true,
            // Left out, it would be a manifest that is pruned.
            _ => return refuse("is neither a plain file nor a symbolic link"),
        };
        let mut content = entry.link_name_bytes().filter(|_| link).unwrap_or_default().into_owned();
        entry.read_to_end(&mut content)?;
        let executable = !link && entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
        members.insert(parts.join("/"), Member { content, link, executable });
    }
    let is_below_a_file = |path: &&String| path.match_indices('/').any(|(end, _)| members.contains_key(&path[..end]));
    match members.keys().find(is_below_a_file) {
        Some(path) => Err(io::Error::other(format!("{path:?} is below a file or a link"))),
        None => Ok(members),
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;
    use tar::{Builder, Header};

    use super::*;

    fn packed(entries: &[(&str, EntryType)]) -> Vec<u8> {
        let mut builder = Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, kind) in entries {
            let mut header = Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn names_are_made_plain_and_none_leads_out() {
        let members = unpack(&packed(&[("./", EntryType::Directory), ("./a//b", EntryType::Regular)])).unwrap();
        assert_eq!(members.keys().collect::<Vec<_>>(), ["a/b"]);
        for (entries, why) in [
            (&[("a/../../b", EntryType::Regular)][..], "leads outside"),
            (&[("a", EntryType::Symlink), ("a/b", EntryType::Regular)], "below a file or a link"),
            (&[("a", EntryType::Fifo)], "neither"),
        ] {
            assert!(unpack(&packed(entries)).err().unwrap().contains(why), "{why}");
        }
    }

    #[test]
    fn an_archive_that_is_cut_short_is_refused() {
        let whole = packed(&[("a", EntryType::Regular), ("b", EntryType::Regular)]);
        assert!((0..whole.len()).all(|length| unpack(&whole[..length]).is_err()));
    }
}
