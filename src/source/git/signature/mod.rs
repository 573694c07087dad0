//! Checks the signatures of a commit and its tag against the keys of a Secret.

mod object;
mod pgp;
mod ssh;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use git2::Repository;
use serde::{Deserialize, Serialize};

use self::object::Signed;
use super::reference::Wanted;
use super::{CLONES, Error};
use crate::api::VerificationMode;
use crate::armour;
use crate::text::BOM;

/// What must be signed, and by whom.
#[derive(Clone, Deserialize, Serialize)]
pub struct Verification {
    pub mode: VerificationMode,
    /// The Secret, as messages name it.
    pub secret: String,
    pub keys: BTreeMap<String, String>,
}

impl Verification {
    /// Whether a Secret's key of this name holds public keys.
    pub fn reads(name: &str) -> bool {
        name.ends_with(".asc") || name.ends_with(".sshpub")
    }
}

/// Why a signature is not accepted. Each reads on from the name of what was signed.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("is not signed")]
    Unsigned,
    #[error("has a signature that is neither PGP nor SSH")]
    UnknownKind,
    #[error("has a signature that cannot be read")]
    Unreadable,
    #[error("has more than one signature")]
    Several,
    #[error("is signed by {0}, which is not among the keys")]
    Stranger(String),
    #[error("is signed by {0}, which is revoked")]
    Revoked(String),
    #[error("is signed by {0}, which has expired")]
    KeyExpired(String),
    #[error("has a signature by {0} that has expired")]
    SignatureExpired(String),
    #[error("has a signature by {0} that does not match its content")]
    Mismatch(String),
    #[error("has a signature by {0} that was not made for Git: its namespace is not \"git\"")]
    Namespace(String),
    #[error("has a signature by {0} that is not acceptable: {1}")]
    Unacceptable(String, String),
    #[error("is a lightweight tag, which cannot be signed; make it with `git tag --sign`")]
    Lightweight,
    #[error("was signed under another name")]
    Renamed,
    #[error("was signed for another object")]
    Redirected,
    #[error("was fetched without its tag")]
    NoTag,
    #[error("has a PGP signature, and gpgv is not on PATH; install the package gpgv, or gnupg")]
    NoGpgv,
    #[error("could not be checked: {0}")]
    NotChecked(#[from] std::io::Error),
}

/// The objects of a revision that carry its signatures. Those of the last to pass are kept, so that it can be judged
/// again when the keys change, wherever the remote has got to by then.
#[derive(Deserialize, Serialize)]
pub(super) struct Evidence {
    pub revision: String,
    commit_id: String,
    commit: Vec<u8>,
    /// The name that the remote lists it under, and the object unless it is lightweight.
    tag: Option<(String, Option<Vec<u8>>)>,
}

impl Evidence {
    pub fn path(directory: &Path) -> PathBuf {
        directory.join(CLONES).join("verified")
    }

    pub fn gather(repository: &Repository, wanted: &Wanted, with_tag: bool) -> Result<Self, Error> {
        let objects = repository.odb()?;
        let read = |id| objects.read(id).map(|object| object.data().to_vec());
        let name = wanted.ref_name.as_deref().and_then(|name| name.strip_prefix("refs/tags/"));
        let tag = wanted.tag.map(read).transpose()?;
        Ok(Self {
            revision: wanted.revision.clone(),
            commit_id: wanted.commit.to_string(),
            commit: read(wanted.commit)?,
            tag: name.filter(|_| with_tag).map(|name| (name.to_owned(), tag)),
        })
    }

    pub fn keep(&self, directory: &Path) -> std::io::Result<()> {
        let (path, content) = (Self::path(directory), serde_json::to_vec(self)?);
        if fs::read(&path).is_ok_and(|kept| kept == content) {
            return Ok(());
        }
        let draft = path.with_extension("new");
        fs::write(&draft, content).and_then(|()| fs::rename(draft, path))
    }
}

pub(super) struct Verifier<'a> {
    verification: &'a Verification,
    pgp: pgp::Keys<'a>,
    ssh: ssh::Keys,
}

impl<'a> Verifier<'a> {
    /// A key that cannot be read fails all of them: it may be the one that revokes another.
    pub fn new(verification: &'a Verification, gpgv: Option<&'a Path>, scratch: &'a Path) -> Result<Self, Error> {
        let Verification { secret, keys, .. } = verification;
        let (mut pgp, mut ssh) = (pgp::Keys::new(gpgv, scratch), ssh::Keys::default());
        for (name, text) in keys {
            // Files that were joined with `cat` have a byte-order mark each.
            let text = text.replace(BOM, "");
            let added = match name.rsplit_once('.') {
                Some((_, "asc")) => pgp.add(&text),
                Some((_, "sshpub")) => ssh.add(&text),
                _ => Ok(()),
            };
            added.map_err(|why| Error::Verification(format!("the key {name} of {secret} {why}")))?;
        }
        if pgp.is_empty() && ssh.is_empty() {
            return Err(Error::Verification(format!("{secret} has no public key named *.asc or *.sshpub")));
        }
        Ok(Self { verification, pgp, ssh })
    }

    pub fn check(&self, evidence: &Evidence) -> Result<(), Error> {
        let (mode, commit) = (self.verification.mode, format!("commit {}", evidence.commit_id));
        if mode.covers_tag() {
            let (name, tag) = evidence.tag.as_ref().ok_or_else(|| self.refused(&commit, Refusal::NoTag))?;
            self.tag(name, tag.as_deref(), &evidence.commit_id)
                .map_err(|refusal| self.refused(&format!("tag {name:?} of {commit}"), refusal))?;
        }
        if mode.covers_commit() {
            Signed::commit(&evidence.commit)
                .and_then(|signed| self.signature(&signed))
                .map_err(|refusal| self.refused(&commit, refusal))?;
        }
        Ok(())
    }

    /// Whoever may push can give any ref to a signed tag, such as `v9.0.0` to an old one. Only what it says is signed.
    fn tag(&self, name: &str, tag: Option<&[u8]>, commit_id: &str) -> Result<(), Refusal> {
        let signed = Signed::tag(tag.ok_or(Refusal::Lightweight)?)?;
        self.signature(&signed)?;
        if signed.header("tag") != Some(name.as_bytes()) {
            return Err(Refusal::Renamed);
        }
        if signed.header("object") != Some(commit_id.as_bytes()) {
            return Err(Refusal::Redirected);
        }
        Ok(())
    }

    fn signature(&self, Signed { payload, signature }: &Signed) -> Result<(), Refusal> {
        let text = String::from_utf8_lossy(signature);
        let only = |label| match armour::blocks(&text, label).ok_or(Refusal::Unreadable)?.as_slice() {
            [] => Ok(None),
            [block] => Ok(Some(block.clone())),
            _ => Err(Refusal::Several),
        };
        match (only("PGP SIGNATURE")?, only("SSH SIGNATURE")?) {
            (Some(signature), None) => self.pgp.check(payload, &signature),
            (None, Some(signature)) => self.ssh.check(payload, &signature),
            (Some(_), Some(_)) => Err(Refusal::Several),
            (None, None) => Err(Refusal::UnknownKind),
        }
    }

    fn refused(&self, what: &str, refusal: Refusal) -> Error {
        let message = format!("{what} {refusal} (the trusted keys are in {})", self.verification.secret);
        if matches!(refusal, Refusal::NotChecked(_)) { Error::Failed(message) } else { Error::Verification(message) }
    }
}
