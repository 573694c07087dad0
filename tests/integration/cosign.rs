//! `verify` on OCI artifacts and charts, with the real cosign and a real registry.

use std::fs;

use crate::support::{
    charts::release,
    front::{self, Response},
    manifests::*,
    registry::{PASSWORD, Registry},
    *,
};

const NEW: &str = "--new-bundle-format=true";
const OLD: &str = "--new-bundle-format=false";

struct Signing {
    w: World,
    registry: Registry,
}

impl Signing {
    /// With the key pairs `team` and `other`, of which the Secret `keys` has the first.
    fn start() -> Option<Self> {
        let w = World::new();
        let Some(registry) = Registry::start(&w) else {
            missing("docker-registry");
            return None;
        };
        let signing = Self { w, registry };
        for name in ["team", "other"] {
            signing.run("cosign", &format!("generate-key-pair --output-key-prefix {name}"));
        }
        signing
            .w
            .create(secret("keys", json!({"team.pub": signing.read("team.pub").replace('\n', "\r\n"), "README": "-"})));
        Some(signing)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.w.file(name)).unwrap()
    }

    /// Arguments are separated by spaces.
    #[track_caller]
    fn run(&self, program: &str, args: &str) -> String {
        let mut tool = command(program);
        tool.env("HOME", self.w.file("home")).env("COSIGN_PASSWORD", "").env("SSL_CERT_FILE", self.w.file("tls.crt"));
        run(tool.current_dir(self.w.file("")).args(args.split(' '))).ok()
    }

    /// Uses none of Sigstore's services.
    #[track_caller]
    fn cosign(&self, args: &str, reference: &str) {
        let offline =
            "--yes --use-signing-config=false --tlog-upload=false --registry-username=team --registry-password";
        self.run("cosign", &format!("{args} {offline} {PASSWORD} {}/{reference}", self.registry.address()));
    }

    /// Makes it `latest`, and returns its reference.
    fn push(&self, value: &str) -> String {
        let directory = self.w.repo.write("bundle/app/a.yaml", config_map("a", value)).0.join("bundle");
        format!("team/app@{}", self.registry.push_directory("team/app:latest", &directory))
    }

    fn follow(&self, verify: Value) {
        let spec = with(self.registry.spec("team/app"), json!({"verify": verify}));
        self.w.create(object("moorline.dev/v1", "OCIRepository", "app", json!({"spec": spec})));
        self.w.create(kustomization("app", json!({"sourceRef": {"kind": "OCIRepository", "name": "app"}})));
    }

    #[track_caller]
    fn is_refused(&self, cause: &str) {
        self.w.reconcile("ocirepo/app");
        self.w
            .until("ocirepo/app", |source| source.reason() == "VerificationFailed" && source.message().contains(cause));
    }

    #[track_caller]
    fn is_applied(&self, value: &str) {
        self.w.reconcile("ocirepo/app");
        self.w.wait_value("a", value);
    }
}

#[test]
fn only_what_a_trusted_key_has_signed_is_applied_and_the_last_good_one_stays() {
    let Some(signing) = Signing::start() else { return };
    let w = &signing.w;
    let good = signing.push("old format");
    signing.cosign(&format!("sign --key team.key {OLD}"), &good);
    signing.follow(json!({"provider": "cosign", "secretRef": {"name": "keys"}}));
    signing.is_applied("old format");
    let runs = w.runs_of("cosign");
    w.reconcile("ocirepo/app");
    assert_eq!(w.runs_of("cosign"), runs);

    signing.push("unsigned");
    signing.is_refused("no signatures found");
    for format in [OLD, NEW] {
        signing.cosign(&format!("sign --key other.key {format}"), &signing.push(format));
        signing.is_refused("no matching");
    }
    // A real signature, but of other content.
    fs::write(
        w.file("payload"),
        signing.run(
            "cosign",
            &format!(
                "generate --registry-username=team --registry-password={PASSWORD} {}/{good}",
                signing.registry.address()
            ),
        ),
    )
    .unwrap();
    signing.cosign(&format!("sign --key team.key --payload payload {OLD}"), &signing.push("replayed"));
    signing.is_refused("invalid or missing digest in claim");
    fs::write(w.file("report.json"), "{}").unwrap();
    signing.cosign(
        "attest --key team.key --type https://example.com/scan --predicate report.json",
        &signing.push("scanned"),
    );
    signing.is_refused("an attestation for it, and no signature");

    w.restart_on_empty_disk();
    w.patch("cm/a", json!({"data": {"value": "drift"}}));
    w.wait_value("a", "old format");
    signing.cosign(&format!("sign --key team.key {NEW}"), &signing.push("new format"));
    signing.is_applied("new format");
    // Someone else's bundle does not hide a signature in the old format.
    let both = signing.push("both formats");
    signing.cosign("attest --key other.key --type https://example.com/scan --predicate report.json", &both);
    signing.cosign(&format!("sign --key team.key {OLD}"), &both);
    signing.is_applied("both formats");

    // Taking the key out withdraws what it has signed. Any one key will do.
    w.patch("secret/keys", json!({"data": {"team.pub": null}, "stringData": {"other.pub": signing.read("other.pub")}}));
    w.wait("ks/app", "ArtifactNotReady");
    w.patch("secret/keys", json!({"stringData": {"team.pub": signing.read("team.key")}}));
    signing.is_refused("team.pub in Secret keys is not a public key");
    w.patch("secret/keys", json!({"stringData": {"team.pub": signing.read("team.pub")}}));
    w.wait("ks/app", "Succeeded");
    assert!(!w.all_that_is_told("ks/app").contains(PASSWORD));
}

#[test]
fn a_release_stays_at_its_last_signed_chart() {
    let Some(signing) = Signing::start() else { return };
    let w = &signing.w;
    signing.registry.push_chart(w, &w.package("1.0.0"));
    signing.cosign("sign --key team.key", "charts/app:1.0.0");
    w.create(object("moorline.dev/v1", "HelmRepository", "charts", json!({"spec": signing.registry.spec("charts")})));
    let source = json!({"kind": "HelmRepository", "name": "charts"});
    let chart =
        json!({"chart": "app", "version": "1.x", "sourceRef": source, "verify": {"secretRef": {"name": "keys"}}});
    w.create(release("app", json!({"chart": {"spec": chart}})));
    w.wait("hr/app", "Succeeded");

    signing.registry.push_chart(w, &w.package("1.1.0"));
    w.reconcile("helmrepo/charts");
    assert_has(w.wait("hr/app", "VerificationFailed").message(), "1.1.0@sha256:");
    w.patch("cm/app", json!({"data": {"value": "drift"}}));
    w.wait_value("app", "1.0.0");
    signing.cosign("sign --key team.key", "charts/app:1.1.0");
    w.reconcile("helmrepo/charts");
    w.wait_value("app", "1.1.0");
    w.wait("hr/app", "Succeeded");
    w.patch("secret/keys", json!({"stringData": {"team.pub": signing.read("other.pub")}}));
    w.wait("hr/app", "VerificationFailed");

    w.chart("1.0.0").push();
    w.create(release("git", json!({"chart": {"spec": {"verify": {"secretRef": {"name": "keys"}}}}})));
    assert_has(w.wait("hr/git", "InvalidSpec").message(), "verify needs a HelmRepository");
}

#[test]
fn neither_a_rollback_nor_an_outage_gets_around_verify() {
    let Some(signing) = Signing::start() else { return };
    let (w, verify) = (&signing.w, json!({"verify": {"secretRef": {"name": "keys"}}}));
    signing.push("unsigned");
    signing.follow(Value::Null);
    signing.registry.push_chart(w, &w.package("1.0.0"));
    w.create(object("moorline.dev/v1", "HelmRepository", "charts", json!({"spec": signing.registry.spec("charts")})));
    let chart = json!({"chart": "app", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    w.create(release("app", json!({"chart": {"spec": chart}})));
    ["ks/app", "hr/app"].into_iter().for_each(|reader| _ = w.wait(reader, "Succeeded"));
    w.patch("ocirepo/app", json!({"spec": verify}));
    w.patch("hr/app", json!({"spec": {"chart": {"spec": verify}}}));

    let publish = |version: &str| {
        let reference = signing.push(version);
        signing.registry.push_chart(w, &w.package(version));
        [&reference, &format!("charts/app:{version}")]
            .into_iter()
            .for_each(|one| signing.cosign("sign --key team.key", one));
        ["ocirepo/app", "helmrepo/charts"].into_iter().for_each(|source| _ = w.reconcile(source));
        w.applied("ks/app", &reference.replace("team/app", "latest"));
        w.applied("hr/app", version);
        ["ks/app", "hr/app"].into_iter().for_each(|reader| _ = w.moorline(&format!("rollback {reader}")).ok());
    };
    publish("1.1.0");
    let refusals = || w.api.list(&format!("{}?fieldSelector=reason=RollbackImpossible", w.path("events")));
    for refusal in until(refusals, |events| events.len() == 2) {
        assert_has(refusal["message"].as_str().unwrap(), "no signatures found");
    }
    assert_eq!([w.value("a"), w.value("app")], ["1.1.0"; 2]);
    publish("1.2.0");
    ["a", "app"].into_iter().for_each(|name| w.wait_value(name, "1.1.0"));
    w.moorline("rollback hr/app --cancel").ok();
    w.applied("hr/app", "1.2.0");

    // Its registry is gone, and then its key.
    let other = signing.read("other.pub");
    drop(signing.registry);
    w.patch("secret/keys", json!({"stringData": {"team.pub": other}}));
    assert_has(w.wait("hr/app", "VerificationFailed").message(), "its chart cannot be verified");
    w.wait("ks/app", "ArtifactNotReady");
}

/// OpenSSL stands in for a private Sigstore: its authority, and its time stamps.
#[test]
fn a_keyless_signature_counts_only_for_the_whole_name_of_a_signer_under_the_trusted_root() {
    let Some(signing) = Signing::start() else { return };
    let (w, issuer) = (&signing.w, "https://id.example");
    let certificate = |name: &str, extensions: &str| {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config /dev/null";
        signing
            .run("openssl", &format!("{new} -subj /O=test/CN={name} -out {name}.crt -keyout {name}.pem {extensions}"));
    };
    let below = |authority: &str| {
        format!("-CA {authority}.crt -CAkey {authority}.pem -addext keyUsage=critical,digitalSignature")
    };
    for authority in ["ca", "rogue"] {
        certificate(authority, "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign");
    }
    certificate("tsa", &format!("{} -addext extendedKeyUsage=critical,timeStamping", below("ca")));
    fs::write(w.file("tsa-chain.crt"), signing.read("tsa.crt") + &signing.read("ca.crt")).unwrap();
    let settings = "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_digest=sha256\ndefault_policy=1.2.3\ndigests=sha256\ness_cert_id_alg=sha256\n";
    fs::write(w.file("tsa.cnf"), settings).unwrap();
    let directory = w.file("");
    let tsa = front::start(move |request| {
        fs::write(directory.join("query"), &request.body).unwrap();
        let reply = "ts -reply -config tsa.cnf -queryfile query -signer tsa.crt -inkey tsa.pem";
        let stamp = command("openssl").args(reply.split(' ')).current_dir(&directory).output().unwrap().stdout;
        Response::new(200, stamp).with("content-type", "application/timestamp-reply")
    });
    let services = "--fulcio url=https://ca.example,certificate-chain=ca.crt --tsa url=https://tsa.example,certificate-chain=tsa-chain.crt";
    w.create(secret(
        "root",
        json!({"trusted_root.json": signing.run("cosign", &format!("trusted-root create {services}"))}),
    ));

    let sign = |value: &str, authority: &str, subject: &str, how: &str| {
        let identity =
            format!("-addext subjectAltName=URI:{subject} -addext 1.3.6.1.4.1.57264.1.1=DER:{}", hex::encode(issuer));
        certificate("signer", &format!("{} -addext extendedKeyUsage=codeSigning {identity}", below(authority)));
        signing.run("cosign", "import-key-pair --yes --key signer.pem --output-key-prefix signer");
        let proof = format!("--key signer.key --certificate signer.crt --certificate-chain {authority}.crt");
        signing.cosign(&format!("{how} {proof} --timestamp-server-url http://{tsa}/"), &signing.push(value));
    };
    // cosign 3.0 puts a time stamp into a bundle only by way of `attest`.
    fs::write(w.file("empty.json"), "{}").unwrap();
    let (old, new) =
        (format!("sign {OLD}"), "attest --type https://sigstore.dev/cosign/sign/v1 --predicate empty.json");
    sign("old format", "ca", "https://ci.example/release", &old);
    let signers = json!([{"issuer": "other", "subject": ".*"}, {"issuer": issuer, "subject": r"https://ci\.example/(release|hotfix)"}]);
    signing.follow(json!({"matchOIDCIdentity": signers, "trustedRootSecretRef": {"name": "root"}}));
    signing.is_applied("old format");
    sign("new format", "ca", "https://ci.example/hotfix", new);
    signing.is_applied("new format");

    sign("longer name", "ca", "https://ci.example/release-fork", new);
    signing.is_refused("https://ci.example/release-fork");
    sign("other authority", "rogue", "https://ci.example/release", &old);
    signing.is_refused("certificate verification failed");
    assert_eq!(w.value("a"), "new format");
    w.patch("ocirepo/app", json!({"spec": {"verify": {"matchOIDCIdentity": null}}}));
    signing.is_refused("anyone can sign without a key");
}
