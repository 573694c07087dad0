//! The child's side of a fetch: a job on standard input, the result on standard output.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::Oid;
use serde_json::json;

use super::export::Export;
use super::history::{DEPTH, History, describe};
use super::known_hosts::KnownHosts;
use super::reference::{choose, selects_tag};
use super::remote::Origin;
use super::signature::{Evidence, Verifier};
use super::{Address, CLONES, Credentials, Error, Fetched, Job, Request, Task, Tip};
use crate::api::GitRef;
use crate::source::artifact::{Base, Writer};
use crate::source::cache::remove_all_but;
use crate::source::filter::Filter;

/// Among the clones: the rules and the digest of the last artifact.
const LAST_WRITTEN: &str = "last-written-1";

/// Must run before any other thread starts: it sets libgit2's process-wide options.
pub fn serve() -> io::Result<()> {
    let job: Job = serde_json::from_reader(io::stdin().lock())?;
    crate::process::die_with(job.parent)?;
    Ok(serde_json::to_writer(io::stdout().lock(), &run(&job))?)
}

fn run(Job { task, directory, gpgv, .. }: &Job) -> Result<Fetched, Error> {
    let verifier = |verification| Verifier::new(verification, gpgv.as_deref(), directory);
    match task {
        Task::Fetch(request) => with_basic_if_need_be(request, |attempt| {
            fetch(attempt, request.verify.as_ref().map(verifier).transpose()?, directory)
        }),
        Task::Merge { request, base, head } => {
            with_basic_if_need_be(request, |request| merge(request, base, head, directory))
        }
        Task::Recheck(verification, evidence) => verifier(verification)?.check(evidence).map(|()| Fetched::Unchanged),
    }
}

/// Azure DevOps Server offers NTLM beside Basic.
fn with_basic_if_need_be(
    request: &Request,
    work: impl Fn(&Request) -> Result<Fetched, Error>,
) -> Result<Fetched, Error> {
    match (work(request), &request.credentials) {
        (Err(Error::UnsupportedScheme(_)), Credentials::Secret(keys)) if keys.contains_key("password") => {
            work(&Request { credentials: Credentials::Basic(keys.clone()), ..request.clone() })
        }
        (result, _) => result,
    }
}

/// Also returns the directory for clones.
fn prepare(request: &Request, directory: &Path) -> Result<(Address, Filter, PathBuf), Error> {
    let address = Address::parse(&request.url)?;
    let filter =
        Filter::new(&request.ignore).map_err(|error| Error::Invalid(error.to_string()))?.within(&request.directories);
    let clones = directory.join(CLONES);
    fs::create_dir_all(&clones)?;
    set_trust(&address, &request.credentials, &directory.join("home"))?;
    Ok((address, filter, clones))
}

fn merge(request: &Request, base: &Tip, head: &Tip, directory: &Path) -> Result<Fetched, Error> {
    let (address, filter, clones) = prepare(request, directory)?;
    let origin = Origin { address: &address, credentials: &request.credentials, clones: &clones, depth: 0 };
    let repository = origin.obtain_with_history([base, head])?;
    let merged = super::merge::tree(&repository, base, head)?;
    let mut export =
        Export { writer: Writer::create(directory)?, submodules: request.submodules, clones_used: HashSet::new() };
    export.tree(&origin, &repository, &merged, "", &filter)?;
    remove_all_but(&clones, &export.clones_used);
    let (digest, size) = export.writer.finish(format!("{} {}", base.commit, head.commit))?;
    let commit = describe(&repository.find_commit(head.commit.parse()?)?, &address);
    Ok(Fetched::Written { revision: format!("sha1:{}", head.commit), digest, size, commit })
}

fn fetch(request: &Request, verifier: Option<Verifier>, directory: &Path) -> Result<Fetched, Error> {
    let with_tag = request.verify.as_ref().is_some_and(|verification| verification.mode.covers_tag());
    if with_tag && !selects_tag(&request.reference) {
        return Err(Error::Invalid("spec.verify.mode asks for a signed tag, and spec.ref selects no tag".into()));
    }
    let (address, filter, clones) = prepare(request, directory)?;
    let origin = Origin { address: &address, credentials: &request.credentials, clones: &clones, depth: DEPTH };
    let mut reference = request.reference.clone();
    if let Some(prefix) = &request.ancestor {
        reference.commit = Some(find_ancestor(&origin, &reference, prefix)?.to_string());
    }
    let (repository, wanted) = origin.obtain(|advertised| choose(&reference, with_tag, advertised))?;
    // A known revision is checked too: since it was, a key may have been removed or have expired.
    let check = |verifier: Verifier| {
        let evidence = Evidence::gather(&repository, &wanted, with_tag)?;
        verifier.check(&evidence).map(|()| evidence)
    };
    let evidence = verifier.map(check).transpose()?;
    let keep_evidence = || evidence.as_ref().map_or(Ok(()), |evidence| evidence.keep(directory));
    if request.known_revision.as_ref() == Some(&wanted.revision) {
        keep_evidence()?;
        return Ok(Fetched::Unchanged);
    }

    let raw = String::from_utf8_lossy(repository.odb()?.read(wanted.commit)?.data()).into_owned();
    let start = || {
        let writer = Writer::create(directory)?;
        Ok::<_, Error>(Export { writer, submodules: request.submodules, clones_used: HashSet::new() })
    };
    // A layer needs a base that the same rules have chosen the files of.
    let rules = json!([env!("CARGO_PKG_VERSION"), request.ignore, request.directories, request.submodules]).to_string();
    let last_written = clones.join(LAST_WRITTEN);
    let as_layer = || {
        let last = fs::read_to_string(&last_written).ok().filter(|_| !request.submodules)?;
        let base = Base::after(directory, last.strip_prefix(&rules)?)?;
        let old = repository.find_tree(base.commit().lines().next()?.strip_prefix("tree ")?.parse().ok()?).ok()?;
        let (new, mut export) = (repository.find_commit(wanted.commit).ok()?.tree().ok()?, start().ok()?);
        export.changes(&origin, &repository, [&old, &new], &filter).ok()?;
        Some((export.writer.finish_over(base, raw.clone()).ok()?, export.clones_used))
    };
    let whole = || {
        let mut export = start()?;
        if let Err(error) = export.commit(&origin, &repository, wanted.commit, "", &filter) {
            // If the clone is damaged, the next try must not meet it again.
            let _ = fs::remove_dir_all(origin.clone_path());
            return Err(error);
        }
        Ok((export.writer.finish(raw.clone())?, export.clones_used))
    };
    let ((digest, size), mut used) = as_layer().map_or_else(whole, Ok)?;
    History::extend(directory, &repository, wanted.commit, &address)?;
    fs::write(&last_written, format!("{rules}{digest}"))?;
    used.extend([Evidence::path(directory), History::path(directory), last_written]);
    remove_all_but(&clones, &used);
    let commit = describe(&repository.find_commit(wanted.commit)?, &address);
    keep_evidence()?;
    Ok(Fetched::Written { revision: wanted.revision, digest, size, commit })
}

/// A commit on any other branch may never have been reviewed.
fn find_ancestor(origin: &Origin, reference: &GitRef, prefix: &str) -> Result<Oid, Error> {
    // The usual clone is shallow.
    let clones = tempfile::tempdir_in(origin.clones)?;
    let whole = Origin { clones: clones.path(), depth: 0, ..*origin };
    let (repository, tip) = whole.obtain(|advertised| choose(reference, false, advertised))?;
    let found = repository.find_commit_by_prefix(prefix).ok().map(|commit| commit.id());
    found
        .filter(|id| *id == tip.commit || repository.graph_descendant_of(tip.commit, *id).unwrap_or(false))
        .ok_or_else(|| Error::RefNotFound(format!("{prefix} names no one commit in the history of {}", tip.revision)))
}

/// Lays out the Secret's `known_hosts` and `ca.crt` where libgit2 looks. Private keys stay in memory.
fn set_trust(address: &Address, credentials: &Credentials, home: &Path) -> Result<(), Error> {
    let _ = fs::remove_dir_all(home);
    let ssh = matches!(address, Address::Ssh { .. });
    let keys = match credentials {
        Credentials::Secret(keys) | Credentials::Basic(keys) => keys,
        Credentials::None if ssh => {
            return Err(Error::Authentication("SSH needs a Secret with identity and known_hosts".into()));
        }
        _ => return Ok(()),
    };
    if keys.contains_key("tls.key") {
        return Err(Error::Authentication("the Secret's key tls.key is not supported".into()));
    }
    if keys.get("bearerToken").is_some_and(|token| token.trim().contains(char::is_control)) {
        return Err(Error::Authentication("the Secret's bearerToken holds a control character".into()));
    }
    fs::create_dir_all(home.join(".ssh"))?;
    match keys.get("known_hosts") {
        Some(hosts) if ssh && KnownHosts::parse(hosts).has_only_authorities() => {
            return Err(Error::Authentication(
                "known_hosts needs the server's own key; @cert-authority is not supported".into(),
            ));
        }
        Some(hosts) => fs::write(home.join(".ssh/known_hosts"), KnownHosts::parse(hosts).plain(&address.known_host()))?,
        None if ssh => return Err(Error::Authentication("the Secret has no key named known_hosts".into())),
        None => {}
    }
    if let Some(authority) = keys.get("ca.crt").or(keys.get("caFile")) {
        let file = home.join("ca.crt");
        fs::write(&file, authority)?;
        #[expect(unsafe_code, reason = "libgit2's options are process-wide")]
        // SAFETY: the helper has one thread, and no connection is open.
        unsafe { git2::opts::set_ssl_cert_file(&file) }
            .map_err(|_| Error::Authentication("the Secret's ca.crt is not a PEM certificate".into()))?;
    }
    Ok(())
}
