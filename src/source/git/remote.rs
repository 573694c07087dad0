//! Talks to one remote, and keeps a shallow bare clone of it.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use git2::{
    AutotagOption, CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, FetchOptions, Oid,
    ProxyOptions, Remote, RemoteCallbacks, RemoteRedirect, Repository,
};
use sha2::{Digest, Sha256};

use super::known_hosts::KnownHosts;
use super::reference::{Advertised, Wanted};
use super::{Address, Credentials, Error, Tip};

/// Each fetch adds a pack and libgit2 never repacks, so a clone with more than this is started afresh.
const MOST_PACK_FILES: usize = 200;
/// Where the last fetched commit is kept, so that the next fetch sends only what changed since.
const CURRENT: &str = "refs/moorline/current";
const FULL_HISTORY: i32 = 0;
/// libgit2 keeps only the code of a callback's error.
const REVOKED: ErrorCode = ErrorCode::User;

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        let said = error.message().to_owned();
        match (error.code(), error.class()) {
            _ if said.ends_with("' authentication is not supported") => Self::UnsupportedScheme(said),
            (REVOKED, ErrorClass::Ssh) => Self::Authentication("the server's key is revoked in known_hosts".into()),
            (ErrorCode::Certificate, ErrorClass::Ssh) => {
                Self::Authentication(format!("{said}; known_hosts must hold the server's key"))
            }
            (ErrorCode::Certificate, _) => {
                Self::Authentication(format!("{said}; for a private authority, put ca.crt in the Secret"))
            }
            (ErrorCode::Auth, _) => Self::Authentication(said),
            _ => Self::Failed(said),
        }
    }
}

pub struct Origin<'a> {
    pub address: &'a Address,
    pub credentials: &'a Credentials,
    /// The directory for bare clones.
    pub clones: &'a Path,
    /// How many commits to fetch.
    pub depth: usize,
}

impl Origin<'_> {
    pub fn clone_path(&self) -> PathBuf {
        self.clones.join(hex::encode(&Sha256::digest(self.address.written())[..12]))
    }

    /// Returns a repository that holds the commit which `choose` picks.
    pub fn obtain(&self, choose: impl Fn(&Advertised) -> Result<Wanted, Error>) -> Result<(Repository, Wanted), Error> {
        if let Address::Local(path) = self.address {
            let repository = Repository::open(path)?;
            let wanted = choose(&local_refs(&repository)?)?;
            return holding(repository, wanted);
        }
        let repository = self.open_clone()?;
        let wanted = {
            let mut remote = repository.remote_anonymous(&self.address.written())?;
            let wanted = choose(&self.advertised(&mut remote)?)?;
            if missing(&repository, &wanted).is_some() {
                // A failure here shows below, as a missing commit.
                let _ = self.download(&mut remote, &wanted, self.depth as i32);
            }
            wanted
        };
        if missing(&repository, &wanted).is_none() {
            return self.keep(repository, wanted);
        }
        // The clone may be damaged, or the server may refuse a shallow fetch or a commit that is no ref's tip.
        let repository = self.fresh_clone()?;
        let wanted = {
            let mut remote = repository.remote_anonymous(&self.address.written())?;
            let wanted = choose(&self.advertised(&mut remote)?)?;
            self.download(&mut remote, &wanted, FULL_HISTORY)?;
            wanted
        };
        self.keep(repository, wanted)
    }

    /// Returns a clone that holds these commits and all before them, as finding where two branches part takes.
    pub fn obtain_with_history(&self, tips: [&Tip; 2]) -> Result<Repository, Error> {
        let repository = self.open_clone()?;
        let lacks = |tip: &&Tip| tip.commit.parse().and_then(|id| repository.find_commit(id)).is_err();
        if tips.iter().any(lacks) {
            let refspecs = [0, 1].map(|index| format!("+{}:refs/moorline/tip-{index}", tips[index].reference));
            let mut remote = repository.remote_anonymous(&self.address.written())?;
            remote.fetch(&refspecs, Some(&mut self.options()), None).inspect_err(|error| {
                use ErrorClass::{Callback, Http, Net, Ssh, Ssl};
                // The clone may be damaged, or a killed fetch may have left a lock.
                if ![Callback, Http, Net, Ssh, Ssl].contains(&error.class()) {
                    let _ = fs::remove_dir_all(self.clone_path());
                }
            })?;
        }
        match tips.into_iter().find(lacks) {
            Some(Tip { reference, commit }) => {
                Err(Error::RefNotFound(format!("{reference} does not lead to {commit}")))
            }
            None => Ok(repository),
        }
    }

    fn keep(&self, repository: Repository, wanted: Wanted) -> Result<(Repository, Wanted), Error> {
        let (repository, wanted) = holding(repository, wanted)?;
        if repository.refname_to_id(CURRENT).ok() != Some(wanted.commit)
            && repository.reference(CURRENT, wanted.commit, true, "").is_err()
        {
            // A killed fetch left a lock. This clone serves once more; the next fetch finds it broken and starts anew.
            fs::remove_file(self.clone_path().join("HEAD"))?;
        }
        Ok((repository, wanted))
    }

    fn open_clone(&self) -> Result<Repository, Error> {
        let packs = fs::read_dir(self.clone_path().join("objects/pack")).map_or(0, Iterator::count);
        match Repository::open_bare(self.clone_path()) {
            Ok(repository) if packs <= MOST_PACK_FILES => Ok(repository),
            _ => self.fresh_clone(),
        }
    }

    fn fresh_clone(&self) -> Result<Repository, Error> {
        let _ = fs::remove_dir_all(self.clone_path());
        Ok(Repository::init_bare(self.clone_path())?)
    }

    fn advertised(&self, remote: &mut Remote) -> Result<Advertised, Error> {
        // Downloading nothing is the one way to connect with custom headers. The connection stays open.
        remote.download(&["refs/moorline/nothing"], Some(&mut self.options()))?;
        let mut advertised = Advertised::default();
        for head in remote.list()? {
            // `name^{}` follows `name`, and replaces a tag's id with its commit's.
            let name = head.name().trim_end_matches("^{}");
            if let Some(tag) = advertised.refs.insert(name.to_owned(), head.oid()) {
                advertised.tags.insert(name.to_owned(), tag);
            }
        }
        advertised.default_branch = remote.default_branch().ok().map(|name| String::from_utf8_lossy(&name).into());
        Ok(advertised)
    }

    fn download(&self, remote: &mut Remote, wanted: &Wanted, depth: i32) -> Result<(), git2::Error> {
        let refspecs = match &wanted.ref_name {
            Some(name) => vec![name.clone()],
            None if depth == FULL_HISTORY => {
                ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:refs/moorline/{kind}/*")).into()
            }
            None => vec![wanted.commit.to_string()],
        };
        remote.download(&refspecs, Some(self.options().depth(depth)))
    }

    fn options(&self) -> FetchOptions<'_> {
        let mut callbacks = RemoteCallbacks::new();
        let mut attempts = 0;
        callbacks.credentials(move |url, user, allowed| {
            let user = user.unwrap_or("git");
            if allowed.contains(CredentialType::USERNAME) {
                return Cred::username(user);
            }
            attempts += 1;
            credential(self.credentials, url, user, allowed, attempts)
        });
        // With a callback, libgit2 loses the code that says a TLS certificate was refused.
        if matches!(self.address, Address::Ssh { .. }) {
            callbacks.certificate_check(|certificate, _| {
                let key = certificate.as_hostkey().and_then(|key| key.hostkey());
                if key.is_some_and(|key| KnownHosts::parse(&self.known_hosts()).has_revoked(key)) {
                    return Err(git2::Error::new(REVOKED, ErrorClass::Ssh, ""));
                }
                Ok(CertificateCheckStatus::CertificatePassthrough)
            });
        }
        let mut proxy = ProxyOptions::new();
        proxy.auto();
        let mut options = FetchOptions::new();
        options.remote_callbacks(callbacks).proxy_options(proxy).download_tags(AutotagOption::None);
        if !matches!(self.credentials, Credentials::None) {
            // libgit2 would show the credentials to whichever host it is sent on to.
            options.follow_redirects(RemoteRedirect::None);
        }
        if let Credentials::Secret(keys) = self.credentials
            && let Some(token) = keys.get("bearerToken")
        {
            options.custom_headers(&[&format!("Authorization: Bearer {}", token.trim())]);
        }
        if let Credentials::Basic(keys) = self.credentials {
            let line = |name: &str| keys.get(name).map_or("", |value| value.trim_end_matches(['\r', '\n']));
            let login = BASE64_STANDARD.encode(format!("{}:{}", line("username"), line("password")));
            options.custom_headers(&[&format!("Authorization: Basic {login}")]);
        }
        options
    }

    fn known_hosts(&self) -> String {
        match self.credentials {
            Credentials::Secret(keys) => keys.get("known_hosts").cloned().unwrap_or_default(),
            Credentials::User => {
                let file = fs::read(std::env::home_dir().unwrap_or_default().join(".ssh/known_hosts"));
                String::from_utf8_lossy(&file.unwrap_or_default()).into_owned()
            }
            Credentials::None | Credentials::Basic(_) => String::new(),
        }
    }
}

/// libgit2 asks again for as long as it is given something, so each credential is offered once.
fn credential(from: &Credentials, url: &str, user: &str, allowed: CredentialType, attempt: usize) -> CredResult {
    let refuse = |why: &str| Err(git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why));
    let ssh = allowed.intersects(CredentialType::SSH_KEY | CredentialType::SSH_MEMORY);
    match from {
        Credentials::None => refuse("the remote asks for credentials, and no Secret is named"),
        Credentials::Basic(_) => refuse("the remote refused the Secret's credentials"),
        Credentials::Secret(keys) => {
            let key = |name: &str| keys.get(name).map(String::as_str);
            // A trailing newline comes from `echo` or an editor, and is never meant.
            let line = |name: &str| key(name).map(|value| value.trim_end_matches(['\r', '\n']));
            match (ssh, key("identity"), line("password")) {
                _ if attempt > 1 => refuse("the remote refused the Secret's credentials"),
                (true, Some(identity), passphrase) => Cred::ssh_key_from_memory(user, None, identity, passphrase),
                (true, None, _) => refuse("the Secret has no key named identity"),
                (false, _, Some(password)) => Cred::userpass_plaintext(line("username").unwrap_or(user), password),
                (false, _, None) if key("bearerToken").is_some() => refuse("the remote refused the Secret's token"),
                (false, _, None) => refuse("the Secret has neither password nor bearerToken"),
            }
        }
        Credentials::User if ssh && attempt == 1 => Cred::ssh_key_from_agent(user),
        Credentials::User if ssh => {
            let directory = std::env::home_dir().unwrap_or_default().join(".ssh");
            let keys = ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| directory.join(name));
            match keys.iter().filter(|key| key.exists()).nth(attempt - 2) {
                Some(key) => Cred::ssh_key(user, None, key, None),
                None => refuse("the remote took no key from the SSH agent or ~/.ssh; try ssh-add, or --secret"),
            }
        }
        Credentials::User if attempt > 1 => refuse("the remote refused what Git's credential helper gave"),
        Credentials::User => match ask_git(url) {
            Some((name, password)) => Cred::userpass_plaintext(&name, &password),
            None => refuse("the remote asks for credentials, and Git's credential helper has none; try --secret"),
        },
    }
}

type CredResult = Result<Cred, git2::Error>;

/// Git itself knows all the ways to configure a helper; libgit2 knows a few.
fn ask_git(url: &str) -> Option<(String, String)> {
    use std::io::Write;
    use std::process::{Command, Stdio};
    let mut git = Command::new("git");
    git.args(["credential", "fill"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = git.spawn().ok()?;
    writeln!(child.stdin.take()?, "url={url}\n").ok()?;
    let answer = String::from_utf8(child.wait_with_output().ok()?.stdout).ok()?;
    let field = |prefix| answer.lines().find_map(|line| line.strip_prefix(prefix)).map(str::to_owned);
    Some((field("username=")?, field("password=")?))
}

fn local_refs(repository: &Repository) -> Result<Advertised, Error> {
    let mut advertised = Advertised::default();
    for reference in repository.references()? {
        let reference = reference?;
        if let (Ok(name), Ok(commit)) = (reference.name(), reference.peel_to_commit()) {
            advertised.refs.insert(name.to_owned(), commit.id());
            advertised.tags.extend(reference.target().filter(|id| *id != commit.id()).map(|id| (name.to_owned(), id)));
        }
    }
    advertised.default_branch = repository.head().ok().and_then(|head| head.name().ok().map(str::to_owned));
    Ok(advertised)
}

/// The first of the wanted objects that the repository lacks.
fn missing(repository: &Repository, wanted: &Wanted) -> Option<String> {
    if repository.find_commit(wanted.commit).is_err() {
        return Some(format!("commit {}", wanted.commit));
    }
    wanted.tag.filter(|tag| repository.find_tag(*tag).is_err()).map(|tag| format!("tag {tag}"))
}

fn holding(repository: Repository, wanted: Wanted) -> Result<(Repository, Wanted), Error> {
    if let Some(object) = missing(&repository, &wanted) {
        return Err(Error::RefNotFound(format!("the remote has no {object}")));
    }
    Ok((repository, wanted))
}

pub fn pinned(commit: Oid) -> Wanted {
    Wanted { commit, ref_name: None, tag: None, revision: format!("sha1:{commit}") }
}
