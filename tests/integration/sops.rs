//! `decryption`, with the real sops, age, gpg and Vault.

use std::fs;

use crate::support::{manifests::*, services::Service, *};

const ONLY_DATA: &str = "--encrypted-regex=^(data|stringData)$";

/// Returns the identity, and sops's flag for its recipient.
pub fn age_key() -> (String, String) {
    let identity = run(&mut command("age-keygen")).ok();
    let recipient = identity.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned();
    (identity, format!("--age={recipient}"))
}

pub fn encrypt(w: &World, path: &str, content: impl std::fmt::Display, flags: &[&str]) {
    let mut sops = command("sops");
    sops.env("GNUPGHOME", w.file("gnupg"))
        .env("VAULT_TOKEN", "test-only-token")
        .current_dir(&w.repo.write(path, content).0);
    run(sops.args(["encrypt", "--in-place"]).args(flags).arg(path)).ok();
}

pub fn decrypting(spec: Value) -> Value {
    with(json!({"decryption": {"provider": "sops", "secretRef": {"name": "keys"}}}), spec)
}

#[test]
fn a_file_is_refused_until_its_key_is_there_and_its_values_are_masked() {
    let (w, (identity, recipient)) = (World::new(), age_key());
    let two = format!(
        "{}\n---\n{}",
        secret("login", json!({"password": "correct-horse", "empty": ""})),
        config_map("url", "db://battery-staple")
    );
    encrypt(&w, "app/login.yaml", two, &[&recipient, ONLY_DATA]);
    encrypt(&w, "app/whole.json", secret("whole", json!({"key": "all-of-it"})), &[&recipient]);
    encrypt(&w, "app/values.yaml", "password: not-a-manifest", &[&recipient]);
    w.deploy("app", json!({"approvePlan": "manual"}));
    assert_has(
        w.wait("ks/app", "BuildFailed").message(),
        "app/login.yaml: the file is encrypted with SOPS, and there is no spec.decryption",
    );

    w.patch("ks/app", json!({"spec": decrypting(json!({}))}));
    w.wait("ks/app", "InputNotFound");
    w.create(secret("keys", json!({"other.agekey": age_key().0})));
    assert_has(w.wait("ks/app", "DecryptionFailed").message(), &recipient["--age=".len()..]);
    assert!(!w.exists("secret/login") && !w.exists("cm/url"));

    w.patch("secret/keys", json!({"stringData": {"own.agekey": identity.replace('\n', "\r\n")}}));
    w.wait("ks/app", "AwaitingApproval");
    let told = w.all_that_is_told("ks/app");
    assert_has(&told, "create Secret/");
    assert!(
        ["correct-horse", "battery-staple", "all-of-it", "AGE-SECRET"].iter().all(|secret| !told.contains(secret)),
        "{told}"
    );
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");
    assert_eq!(
        [w.key("login", "password"), w.key("whole", "key"), w.value("url")],
        ["correct-horse", "all-of-it", "db://battery-staple"]
    );

    let runs = w.runs_of("sops");
    w.repo.write("README.md", "changed");
    w.applied("ks/app", &w.push());
    assert_eq!((w.runs_of("sops"), fs::read_dir(w.file("data/cache/scratch")).unwrap().count()), (runs, 0));
}

#[test]
fn generators_read_files_that_a_pgp_key_opens() {
    let w = World::new();
    fs::create_dir(w.file("gnupg")).unwrap();
    let gpg = |args: &str| {
        run(command("gpg").env("GNUPGHOME", w.file("gnupg")).args(["--batch", "--passphrase="]).args(args.split(' ')))
            .ok()
    };
    gpg("--quick-generate-key test@moorline.invalid future-default default never");
    let (listing, key) = (gpg("--list-keys --with-colons"), gpg("--armor --export-secret-keys"));
    let recipient =
        format!("--pgp={}", listing.lines().find(|line| line.starts_with("fpr")).unwrap().split(':').nth(9).unwrap());
    for (path, content) in [
        ("login.env", "PASSWORD=correct-horse"),
        ("key.pem", "two\nlines"),
        ("values.yaml", "# why\ntoken: battery-staple"),
        ("a.ini", "[a]\nb = in-ini"),
    ] {
        encrypt(&w, &format!("app/{path}"), content, &[&recipient]);
    }
    run(command("gpgconf").env("GNUPGHOME", w.file("gnupg")).args(["--kill", "all"])).ok();
    w.repo.write(
        "app/kustomization.yaml",
        json!({
            "generatorOptions": {"disableNameSuffixHash": true},
            "secretGenerator": [{"name": "login", "envs": ["login.env"], "files": ["key.pem", "a.ini"]}],
            "configMapGenerator": [{"name": "values", "files": ["value=values.yaml"]}],
        }),
    );
    assert_has(w.repo.moorline("render app").error(), "app/login.env: the file is encrypted");
    w.create(secret("keys", json!({"own.asc": key})));
    w.deploy("app", decrypting(json!({"approvePlan": "manual"})));
    w.wait("ks/app", "AwaitingApproval");
    assert!(!w.all_that_is_told("ks/app").contains("battery-staple"));
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");
    assert_eq!(
        [w.key("login", "PASSWORD"), w.key("login", "key.pem"), w.value("values")],
        ["correct-horse", "two\nlines\n", "# why\ntoken: battery-staple\n"]
    );
    assert_has(w.key("login", "a.ini"), "b = in-ini");
}

#[test]
fn a_file_that_was_edited_without_sops_is_never_applied() {
    let (w, (identity, recipient)) = (World::new(), age_key());
    w.create(secret("keys", json!({"own.agekey": identity})));
    encrypt(&w, "app/login.yaml", secret("login", json!({"password": "correct-horse"})), &[&recipient, ONLY_DATA]);
    let sealed = fs::read_to_string(w.repo.0.join("app/login.yaml")).unwrap();
    w.repo.write("app/login.yaml", format!("\u{feff}{}", sealed.replace('\n', "\r\n")));
    w.synced("app", decrypting(json!({})));
    for (edited, cause) in [
        (sealed.replace("name: login", "name: other"), "changed after it was encrypted"),
        (sealed[..sealed.find("sops:").unwrap()].to_owned(), "holds a value that SOPS encrypted"),
    ] {
        w.repo.write("app/login.yaml", edited);
        assert_has(w.attempted("ks/app", &w.push(), "BuildFailed").message(), cause);
        assert_eq!(w.key("login", "password"), "correct-horse");
    }
    // The same, where a generator hides it in base64.
    w.repo.write("app/kustomization.yaml", json!({"secretGenerator": [{"name": "made", "files": ["login.yaml"]}]}));
    assert_has(w.attempted("ks/app", &w.push(), "BuildFailed").message(), "holds a value that SOPS encrypted");
}

#[test]
fn a_vault_token_opens_a_file_but_only_at_an_allowed_address() {
    let w = World::new();
    let vault = Service::vault(w.directory.path(), "test-only-token");
    let key = format!("--hc-vault-transit=http://{}/v1/sops/keys/app", vault.address);
    encrypt(&w, "app/login.yaml", secret("login", json!({"password": "correct-horse"})), &[&key, ONLY_DATA]);
    w.create(secret("keys", json!({"sops.vault-token": "test-only-token\n"})));
    w.deploy("app", decrypting(json!({})));
    assert_has(w.wait("ks/app", "DecryptionFailed").message(), "llowlist");
    // The beginning of the port's number is not the address.
    let address = vault.address.to_string();
    let almost = format!("http://{}", &address[..address.len() - 1]);
    w.patch("secret/keys", json!({"stringData": {"sops.vault-allowlist": almost}}));
    assert_has(w.reconcile("ks/app").message(), "llowlist");
    w.patch("secret/keys", json!({"stringData": {"sops.vault-allowlist": format!("http://{}", vault.address)}}));
    w.wait("ks/app", "Succeeded");
    assert_eq!(w.key("login", "password"), "correct-horse");
}
