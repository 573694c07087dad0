//! `verify`, on commits and tags that the real git, gpg and ssh-keygen have signed.

use std::{fs, path::PathBuf};

use crate::support::{git_servers::HttpGit, manifests::*, *};

/// Has git sign with a key.
struct Signer {
    settings: String,
    /// As a message names it.
    id: String,
    public: String,
}

impl Signer {
    fn ssh(w: &World, name: &str, kind: &str) -> Self {
        let path = w.file(name);
        run(command("ssh-keygen").args(["-q", "-N", "", "-t"]).args(kind.split(' ')).arg("-f").arg(&path)).ok();
        let listing = run(command("ssh-keygen").arg("-lf").arg(&path)).ok();
        Self {
            settings: format!("-c gpg.format=ssh -c user.signingKey={}", path.display()),
            id: format!("SSH key {}", listing.split(' ').nth(1).unwrap()),
            public: fs::read_to_string(path.with_extension("pub")).unwrap(),
        }
    }

    /// Returns the commit's id.
    fn commit(&self, repo: &Repo) -> String {
        repo.git("add --all");
        repo.git(&format!("{} commit --quiet --allow-empty --gpg-sign --message=change", self.settings));
        repo.git("rev-parse HEAD")
    }

    fn tag(&self, repo: &Repo, name: &str) {
        repo.git(&format!("{} tag --force --sign --message=release {name}", self.settings));
    }
}

/// A home directory for gpg.
struct Gpg(PathBuf);

impl Gpg {
    fn new(w: &World) -> Self {
        fs::create_dir(w.file("gnupg")).unwrap();
        Self(w.file("gnupg"))
    }

    fn run(&self, args: &str) -> String {
        run(command("gpg").arg("--homedir").arg(&self.0).args(["--batch", "--passphrase="]).args(args.split(' '))).ok()
    }

    /// Of the key and its subkeys.
    fn fingerprints(&self, name: &str) -> Vec<String> {
        let listing = self.run(&format!("--list-keys --with-colons ={name}"));
        listing.lines().filter_map(|line| Some(line.strip_prefix("fpr")?.trim_matches(':').to_owned())).collect()
    }

    fn export(&self, name: &str) -> String {
        self.run(&format!("--armor --export ={name}"))
    }

    /// Signs with the newest subkey, and gives gpg `flags`. A script carries them, as git has no setting for that.
    fn signer(&self, name: &str, flags: &str) -> Signer {
        let (key, script) = (self.fingerprints(name).pop().unwrap(), self.0.join(format!("as-{name}")));
        let text = format!("#!/bin/sh\nexec gpg --homedir {} {flags} \"$@\"\n", self.0.display());
        // A file that this process had open for writing may be busy when it is run.
        fs::write(self.0.join("draft"), text).unwrap();
        run(command("install").arg(self.0.join("draft")).arg(&script)).ok();
        Signer {
            settings: format!("-c gpg.program={} -c user.signingKey={key}!", script.display()),
            id: format!("PGP key {}", &key[24..]),
            public: self.export(name),
        }
    }

    fn generate(&self, name: &str, algorithm: &str) -> Signer {
        self.run(&format!("--quick-generate-key {name} {algorithm} sign never"));
        self.signer(name, "")
    }

    /// Answers the questions of `--edit-key`, one a word.
    fn edit(&self, name: &str, answers: &str) {
        fs::write(self.0.join("answers"), answers.replace(' ', "\n").replace('_', " ") + "\n").unwrap();
        self.run(&format!("--command-file {} --edit-key ={name}", self.0.join("answers").display()));
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        run(command("gpgconf").env("GNUPGHOME", &self.0).args(["--kill", "all"]));
    }
}

fn verifying(mode: Option<&str>) -> Value {
    json!({"verify": with(json!({"secretRef": {"name": "signers"}}), json!({"mode": mode}))})
}

/// The source `repo` reads the test's repository from the disk, and verifies it with an empty Secret.
fn world() -> World {
    let w = World::without_daemon();
    w.start(&[]);
    w.create(secret("signers", json!({})));
    w.create(git_repository("repo", w.repo.url(), verifying(None)));
    w
}

fn serve_over_http(w: &World) -> HttpGit {
    let server = HttpGit::start(w.directory.path(), false, &[]);
    w.patch("gitrepo/repo", json!({"spec": {"url": format!("{}/repo", server.base)}}));
    server
}

fn trust(w: &World, keys: Value) {
    w.patch("secret/signers", json!({"data": null, "stringData": keys}));
}

fn artifact(source: &Value) -> &str {
    source["status"]["artifact"]["revision"].as_str().unwrap_or_default()
}

#[track_caller]
fn accepted(w: &World, commit: &str) {
    let source = w.reconcile("gitrepo/repo");
    assert!(source.reason() == "Succeeded" && artifact(&source).ends_with(commit), "{}", source.message());
}

#[track_caller]
fn refused(w: &World, cause: &str) -> Value {
    let source = w.reconcile("gitrepo/repo");
    assert_has(source.message(), cause);
    assert_has(source.message(), &format!("Secret/{}/signers", w.ns));
    assert_eq!(source.reason(), "VerificationFailed");
    source
}

/// Writes `text` as an object, and points a ref at it.
fn put_object(w: &World, kind: &str, text: &str, reference: &str) {
    fs::write(w.file("object"), text).unwrap();
    let id = w.repo.git(&format!("hash-object -w -t {kind} {}", w.file("object").display()));
    w.repo.git(&format!("update-ref {reference} {id}"));
}

/// Replaces the last commit with one that has its signature, and other files.
fn change_files_under_the_signature(w: &World) {
    let (text, tree) = (w.repo.git("cat-file commit HEAD") + "\n", w.repo.git("rev-parse HEAD^{tree}"));
    w.repo.write("app/a.yaml", config_map("a", "changed")).git("add --all");
    put_object(w, "commit", &text.replace(&tree, &w.repo.git("write-tree")), "HEAD");
}

#[test]
fn a_commit_that_no_trusted_key_signed_is_never_applied_and_the_last_good_one_stays() {
    let w = world();
    let (_server, gpg) = (serve_over_http(&w), Gpg::new(&w));
    let (ssh, pgp) = (Signer::ssh(&w, "ada", "ed25519"), gpg.generate("bob", "ed25519"));
    trust(&w, json!({"ada.sshpub": ssh.public, "bob.asc": pgp.public}));
    w.create(kustomization("app", json!({})));
    assert_eq!(artifact(&refused(&w, "is not signed")), "");

    for (signer, stranger) in [(&ssh, Signer::ssh(&w, "eve", "ed25519")), (&pgp, gpg.generate("eve", "ed25519"))] {
        let good = signer.commit(w.repo.write("app/a.yaml", config_map("a", &signer.id)));
        accepted(&w, &good);
        w.wait_value("a", &signer.id);
        let stays = |cause: &str| {
            let source = refused(&w, &format!("commit {} {cause}", w.repo.git("rev-parse HEAD")));
            assert!(artifact(&source).ends_with(&good));
            assert_eq!((w.reconcile("ks/app").reason(), w.value("a")), ("Succeeded", signer.id.clone()));
        };
        // An empty disk is filled from the remote, which gives only what a ref leads to.
        w.repo.git("branch --force kept");
        change_files_under_the_signature(&w);
        stays(&format!("has a signature by {} that does not match", signer.id));
        stranger.commit(&w.repo);
        stays(&format!("is signed by {}, which is not among the keys", stranger.id));
        w.repo.commit();
        stays("is not signed");
        w.start(&[]);
        stays("is not signed");
        w.restart_on_empty_disk();
        stays("is not signed");
    }
    assert_has(w.moorline("why gitrepo/repo").stdout, "a trusted key has signed");

    // A pinned commit is judged alone, whatever came after it.
    let signed = ssh.commit(&w.repo);
    let unsigned = w.repo.commit().replace("main@sha1:", "");
    w.patch("gitrepo/repo", json!({"spec": {"ref": {"commit": signed}, "verify": {"mode": "head"}}}));
    accepted(&w, &signed);
    w.patch("gitrepo/repo", json!({"spec": {"ref": {"commit": unsigned}}}));
    refused(&w, "is not signed");
}

#[test]
fn adding_verify_or_removing_a_key_withdraws_the_artifact() {
    let w = World::new();
    let (ada, bob) = (Signer::ssh(&w, "ada", "ed25519"), Signer::ssh(&w, "bob", "ed25519"));
    let says =
        |words: &str| w.until("gitrepo/repo", |s| s.reason() == "VerificationFailed" && s.message().contains(words));
    w.repo.write("app/a.yaml", config_map("a", "unsigned"));
    w.deploy("app", json!({"approvePlan": "manual"}));
    let plan = w.wait("ks/app", "AwaitingApproval").pending();

    // No step here has a timer or a request to wake the source.
    w.patch("gitrepo/repo", json!({"spec": verifying(None)}));
    says("signers does not exist");
    w.create(secret("signers", json!({"ada.sshpub": ada.public, "bob.sshpub": bob.public})));
    says("is not signed");
    w.annotate("ks/app", "approve", &plan);
    assert_eq!(w.reconcile("ks/app").reason(), "ArtifactNotReady");
    assert!(!w.exists("cm/a"));

    accepted(&w, &ada.commit(w.repo.write("app/a.yaml", config_map("a", "signed"))));
    w.patch("ks/app", json!({"spec": {"approvePlan": "auto"}}));
    w.wait_value("a", "signed");
    trust(&w, json!({"bob.sshpub": bob.public}));
    says(&ada.id);
    w.wait("ks/app", "ArtifactNotReady");
    w.delete("cm/a");
    w.wait_value("a", "signed");
    trust(&w, json!({"ada.sshpub": ada.public, "bob.sshpub": bob.public}));
    w.wait("ks/app", "Succeeded");

    // The artifact is judged too when the remote has moved on from it.
    w.repo.commit();
    trust(&w, json!({"ada.sshpub": ada.public}));
    refused(&w, "is not signed");
    assert_eq!(w.reconcile("ks/app").reason(), "Succeeded");
    trust(&w, json!({"bob.sshpub": bob.public}));
    refused(&w, "is not signed");
    assert_eq!(w.reconcile("ks/app").reason(), "ArtifactNotReady");
    eventually(|| w.get("events").to_string().contains("withdrew the artifact of main@sha1:"));
    w.restart_on_empty_disk();
    refused(&w, "is not signed");
    assert_eq!(w.reconcile("ks/app").reason(), "ArtifactNotReady");
    trust(&w, json!({"ada.sshpub": ada.public}));
    w.wait("ks/app", "Succeeded");
}

#[test]
fn another_shard_withdraws_the_artifact_too() {
    let w = world();
    let _shard = w.replica("b", &["--shard", "b"]);
    let (ada, bob) = (Signer::ssh(&w, "ada", "ed25519"), Signer::ssh(&w, "bob", "ed25519"));
    trust(&w, json!({"ada.sshpub": ada.public}));
    accepted(&w, &ada.commit(w.repo.write("app/a.yaml", config_map("a", "signed"))));
    let gated = kustomization("app", json!({"approvePlan": "manual"}));
    w.create(with(gated, json!({"metadata": {"labels": {"moorline.dev/shard": "b"}}})));
    w.wait("ks/app", "AwaitingApproval");
    trust(&w, json!({"bob.sshpub": bob.public}));
    refused(&w, &ada.id);
    w.patch("ks/app", json!({"spec": {"retryInterval": "1s"}}));
    w.wait("ks/app", "ArtifactNotReady");
    assert!(!w.exists("cm/a"));
}

#[test]
fn pgp_subkeys_count_and_revoked_or_expired_keys_do_not() {
    let w = world();
    let gpg = Gpg::new(&w);
    gpg.run("--quick-generate-key ada rsa2048 cert never");
    gpg.run(&format!("--quick-add-key {} ed25519 sign never", gpg.fingerprints("ada")[0]));
    let ada = gpg.signer("ada", "");
    trust(&w, json!({"ada.asc": ada.public}));
    accepted(&w, &ada.commit(&w.repo));
    gpg.edit("ada", "key_1 revkey y 0  y save");
    let revoked = gpg.export("ada");
    // An older copy of the key does not undo it, in either order.
    for keys in [
        json!({"a.asc": revoked}),
        json!({"a.asc": ada.public, "b.asc": revoked}),
        json!({"a.asc": revoked + &ada.public}),
    ] {
        trust(&w, keys);
        refused(&w, &format!("{}, which is revoked", ada.id));
    }
    gpg.run(&format!("--quick-add-key {} ed25519 sign never", gpg.fingerprints("ada")[0]));
    let successor = gpg.signer("ada", "");
    trust(&w, json!({"ada.asc": successor.public}));
    accepted(&w, &successor.commit(&w.repo));

    gpg.generate("bob", "ed25519");
    gpg.run(&format!("--quick-add-key {} rsa2048 sign never", gpg.fingerprints("bob")[0]));
    let bob = gpg.signer("bob", "");
    trust(&w, json!({"bob.asc": bob.public}));
    accepted(&w, &bob.commit(&w.repo));
    let certificate = gpg.0.join(format!("openpgp-revocs.d/{}.rev", gpg.fingerprints("bob")[0]));
    let text = fs::read_to_string(&certificate).unwrap().replace(":-----BEGIN", "-----BEGIN");
    trust(&w, json!({"bob.asc": bob.public, "revocation.asc": text}));
    refused(&w, "import a revocation certificate");
    fs::write(&certificate, text).unwrap();
    gpg.run(&format!("--import {}", certificate.display()));
    trust(&w, json!({"bob.asc": gpg.export("bob")}));
    refused(&w, "which is revoked");

    // It was valid when it signed.
    gpg.run("--faked-system-time=20200101T000000 --quick-generate-key cy ed25519 sign 1y");
    let cy = gpg.signer("cy", "--faked-system-time=20200601T000000");
    let commit = cy.commit(&w.repo);
    trust(&w, json!({"cy.asc": cy.public}));
    refused(&w, &format!("{}, which has expired", cy.id));
    gpg.run(&format!("--quick-set-expire {} never", gpg.fingerprints("cy")[0]));
    trust(&w, json!({"cy.asc": cy.public, "extended.asc": gpg.export("cy")}));
    refused(&w, "which has expired");
    trust(&w, json!({"cy.asc": gpg.export("cy")}));
    accepted(&w, &commit);
    gpg.signer("cy", "--faked-system-time=20200601T000000 --default-sig-expire=1d").commit(&w.repo);
    refused(&w, "that has expired");
}

#[test]
fn a_tag_must_be_signed_under_its_own_name() {
    let w = world();
    let gpg = Gpg::new(&w);
    let (ssh, pgp) = (Signer::ssh(&w, "ada", "ed25519"), gpg.generate("bob", "ed25519"));
    trust(&w, json!({"ada.sshpub": ssh.public, "bob.asc": pgp.public}));
    w.patch("gitrepo/repo", json!({"spec": verifying(Some("Tag"))}));
    assert_has(w.wait("gitrepo/repo", "InvalidSpec").message(), "selects no tag");
    let follow = |mode: &str, reference: Value| {
        let [tag, semver, name] = ["tag", "semver", "name"].map(|field| &reference[field]);
        w.patch(
            "gitrepo/repo",
            json!({"spec": {"ref": {"tag": tag, "semver": semver, "name": name}, "verify": {"mode": mode}}}),
        );
    };

    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.create(kustomization("app", json!({})));

    // First from the disk, then from a server.
    for (major, signer) in [(1, &ssh), (2, &pgp)] {
        let _server = (major == 2).then(|| serve_over_http(&w));
        let (tag, next) = (format!("v{major}.0.0"), format!("v{major}.1.0"));
        let commit = w.repo.commit().replace("main@sha1:", "");
        w.repo.git(&format!("tag {tag}"));
        follow("Tag", json!({"semver": format!("{major}.x")}));
        refused(&w, &format!("tag {tag:?} of commit {commit} is a lightweight tag"));
        signer.tag(&w.repo, &tag);
        accepted(&w, &commit);
        // The revision stays the same, and only the tag changes.
        w.repo.git(&format!("tag --force --annotate --message=release {tag}"));
        refused(&w, &format!("tag {tag:?} of commit {commit} is not signed"));
        signer.tag(&w.repo, &tag);
        accepted(&w, &commit);

        w.repo.git(&format!("update-ref refs/tags/{next} refs/tags/{tag}"));
        assert!(artifact(&refused(&w, "was signed under another name")).starts_with(&tag));
        w.restart_on_empty_disk();
        refused(&w, "was signed under another name");
        assert_eq!(w.reconcile("ks/app").reason(), "Succeeded");
        let other = signer.commit(&w.repo);
        signer.tag(&w.repo, &next);
        let text = w.repo.git(&format!("cat-file tag {next}")) + "\n";
        put_object(&w, "tag", &text.replace(&other, &commit), &format!("refs/tags/{next}"));
        refused(&w, "does not match its content");
        w.repo.git(&format!("{} tag --force --sign --message=nested {next} {tag}", signer.settings));
        refused(&w, "was signed for another object");

        follow("TagAndHEAD", json!({"tag": tag}));
        assert!(refused(&w, "is not signed").message().starts_with(&format!("commit {commit}")));
        w.repo.git(&format!("tag --force {tag}"));
        refused(&w, "lightweight");
        follow("HEAD", json!({"tag": tag}));
        accepted(&w, &other);
        signer.tag(&w.repo, &tag);
        follow("TagAndHEAD", json!({"name": format!("refs/tags/{tag}")}));
        accepted(&w, &other);
    }
}

#[test]
fn ssh_keys_of_each_kind_count_in_gits_namespace_only() {
    let w = world();
    let kinds = ["ed25519", "rsa -b 2048", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521"];
    let signers = Vec::from_iter(kinds.iter().zip(0..).map(|(kind, n)| Signer::ssh(&w, &format!("key-{n}"), kind)));
    let all: String = signers.iter().map(|signer| format!("\u{feff}{}\n# A comment.\n", signer.public)).collect();
    trust(&w, json!({"team.sshpub": all.replace('\n', "\r\n"), "README": "Not a key."}));
    for signer in &signers {
        accepted(&w, &signer.commit(&w.repo));
    }

    w.repo.commit();
    let text = w.repo.git("cat-file commit HEAD") + "\n";
    let sign_for = |namespace: &str| {
        let (payload, signature) = (w.file(namespace), w.file(&format!("{namespace}.sig")));
        fs::write(&payload, &text).unwrap();
        run(command("ssh-keygen").args(["-Y", "sign", "-n", namespace, "-f"]).arg(w.file("key-0")).arg(payload)).ok();
        let header = fs::read_to_string(signature).unwrap().trim().replace('\n', "\n ");
        put_object(&w, "commit", &text.replacen("\n\n", &format!("\ngpgsig {header}\n\n"), 1), "HEAD");
    };
    sign_for("file");
    refused(&w, "was not made for Git");
    sign_for("git");
    accepted(&w, &w.repo.git("rev-parse HEAD"));
}

#[test]
fn a_key_file_is_read_as_people_save_it_or_refused_by_name() {
    let w = world();
    let gpg = Gpg::new(&w);
    let (ssh, other, pgp) =
        (Signer::ssh(&w, "ada", "ed25519"), gpg.generate("al", "ed25519"), gpg.generate("bob", "nistp256"));
    let commit = pgp.commit(&w.repo);
    let private = fs::read_to_string(w.file("ada")).unwrap();
    for (keys, cause) in [
        (json!({"bob.gpg": pgp.public}), "has no public key named *.asc or *.sshpub".to_owned()),
        (json!({"ada.sshpub": ssh.public}), format!("{}, which is not among the keys", pgp.id)),
        (json!({"bob.asc": pgp.public, "ada.sshpub": private}), "the key ada.sshpub of".into()),
        (json!({"ada.sshpub": format!("\nvalid-before=\"20200101\" {}", ssh.public)}), "on line 2".into()),
        (json!({"bob.asc": gpg.run("--armor --export-secret-keys =bob")}), "is not a PGP public key".into()),
        (json!({"bob.asc": pgp.public[..200]}), "the key bob.asc of".into()),
    ] {
        trust(&w, keys);
        refused(&w, &cause);
    }
    assert!(!w.all_that_is_told("gitrepo/repo").contains(private.lines().nth(3).unwrap()));
    for text in [format!("\u{feff}{}{}", other.public, pgp.public).replace('\n', "\r\n"), gpg.run("--armor --export")] {
        trust(&w, json!({"team.asc": text}));
        accepted(&w, &commit);
    }
    let unknown = git_repository("other", w.repo.url(), verifying(Some("tag")));
    assert_has(w.api.send("POST", &w.path("gitrepo"), &unknown).unwrap_err().1, "spec.verify.mode");

    // SSH signatures need no program.
    w.start_as(w.command(MOORLINE).args(["run", "--allow-local-repos"]).env("PATH", w.file("outside")));
    refused(&w, "gpgv is not on PATH");
    trust(&w, json!({"ada.sshpub": ssh.public, "bob.asc": pgp.public}));
    accepted(&w, &ssh.commit(&w.repo));
}

#[test]
fn a_signed_commit_vouches_for_the_submodules_that_it_pins() {
    let w = world();
    let (ada, library) = (Signer::ssh(&w, "ada", "ed25519"), Repo::init(w.file("library")));
    library.write("a.yaml", config_map("a", "pinned")).commit();
    w.repo.git(&format!("submodule --quiet add {} app", library.url()));
    library.write("a.yaml", config_map("a", "later")).commit();
    trust(&w, json!({"ada.sshpub": ada.public}));
    w.patch("gitrepo/repo", json!({"spec": {"recurseSubmodules": true}}));
    accepted(&w, &ada.commit(&w.repo));
    w.create(kustomization("app", json!({})));
    w.wait_value("a", "pinned");
}
