//! Has the real `cosign` verify the signatures of a manifest.

use std::collections::BTreeSet;
use std::env;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Found, Registry};
use crate::api::OidcIdentity;
use crate::process::{self, Network, Output, Program, Sandbox, SandboxDir, blocking};
use crate::source::{Access, FetchError};

const COSIGN: Program = Program { name: "cosign", package: "cosign" };
/// In the old format and the new. cosign 3.0 also passes an attestation of any kind, such as a scan's report.
const SIGNATURE_TYPES: [&str; 2] = ["cosign container image signature", "https://sigstore.dev/cosign/sign/v1"];
/// Keeps cosign from fetching the public Sigstore's root, which a key does not need.
const NO_ROOT: &str = r#"{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#;
/// cosign's exit code when it finds nothing to verify.
const NO_SIGNATURES: i32 = 10;
const MOST_REMEMBERED: usize = 10_000;

/// A poll must not run cosign again. Each entry covers the repository, the digest and the whole policy.
static PASSED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Who is trusted. Any one of the keys or signers will do.
#[derive(Serialize)]
pub struct Policy {
    /// PEM.
    pub keys: Vec<String>,
    pub signers: Vec<OidcIdentity>,
    /// Of a private Sigstore.
    pub trusted_root: Option<Value>,
}

#[derive(Clone)]
pub struct Verifier {
    pub policy: Arc<Policy>,
    pub sandbox: Arc<Sandbox>,
    pub deadline: Duration,
}

/// What to verify, and how to reach it.
struct Subject {
    name: String,
    digest: String,
    access: Access,
    is_plain: bool,
}

impl Verifier {
    fn entry(&self, name: &str, digest: &str) -> String {
        super::digest(json!([name, digest, &*self.policy]).to_string().as_bytes())
    }

    /// Makes no request.
    pub fn has_passed(&self, url: &str, digest: &str) -> bool {
        super::split_url(url)
            .is_ok_and(|(host, path)| PASSED.lock().contains(&self.entry(&format!("{host}/{path}"), digest)))
    }

    pub async fn verify(&self, registry: &Registry, found: &Found) -> Result<(), FetchError> {
        let entry = self.entry(&registry.name, &found.digest);
        if PASSED.lock().contains(&entry) {
            return Ok(());
        }
        let (verifier, access) = (self.clone(), &registry.transport.access);
        let subject = Subject {
            name: registry.name.clone(),
            digest: found.digest.clone(),
            access: access.clone(),
            is_plain: registry.transport.is_plain(),
        };
        let what = format!("{} of oci://{} has no trusted signature", found.revision(), registry.name);
        let refusals = blocking(move || verifier.refusals(&subject)).await;
        if let Some(why) = refusals.unwrap_or_else(|error| Some(error.to_string())) {
            return Err(access.explain(&what, FetchError::Unverified(why)));
        }
        let mut passed = PASSED.lock();
        if passed.len() >= MOST_REMEMBERED {
            passed.pop_first();
        }
        passed.insert(entry);
        Ok(())
    }

    /// Blocks. `None` if it passes.
    fn refusals(&self, subject: &Subject) -> Result<Option<String>, process::Error> {
        let dir = self.sandbox.directory(self.deadline)?;
        let mut refusals = BTreeSet::new();
        let attempts = self.attempts(&dir)?;
        // Left to itself, cosign reads the old format only if it finds no bundle at all, of any kind and by anyone.
        for format in ["--new-bundle-format=true", "--new-bundle-format=false"] {
            for arguments in &attempts {
                let output = run(&dir, subject, &[arguments.as_slice(), &[format.to_owned()]].concat())?;
                let Err(why) = judge(&output, &subject.digest) else { return Ok(None) };
                let is_unsigned = output.status.code() == Some(NO_SIGNATURES);
                if !is_unsigned || refusals.is_empty() {
                    refusals.insert(why);
                }
                if is_unsigned {
                    return Ok(Some(self.explain(refusals)));
                }
            }
        }
        Ok(Some(self.explain(refusals)))
    }

    fn explain(&self, refusals: BTreeSet<String>) -> String {
        let trusted =
            if self.policy.keys.is_empty() { "the signers in matchOIDCIdentity" } else { "the Secret's keys" };
        format!("checked against {trusted}: {}", Vec::from_iter(refusals).join("; "))
    }

    /// The arguments of one run for each key or signer.
    fn attempts(&self, dir: &SandboxDir) -> Result<Vec<Vec<String>>, process::Error> {
        let Policy { keys, signers, trusted_root } = &*self.policy;
        let mut attempts = Vec::new();
        dir.put("no-root.json", NO_ROOT)?;
        for (index, key) in keys.iter().enumerate() {
            dir.put(&format!("{index}.pub"), key)?;
            // As in Flux, a key's signature need not be in a transparency log.
            let key = format!("--key={index}.pub");
            attempts.push(vec![key, "--insecure-ignore-tlog".into(), "--trusted-root=no-root.json".into()]);
        }
        let mut private = Vec::new();
        if let Some(root) = trusted_root {
            dir.put("root.json", root.to_string())?;
            // All the services that it has must vouch for the signature.
            let has = |services: &str| root[services].as_array().is_some_and(|listed| !listed.is_empty());
            private.extend([
                "--trusted-root=root.json".to_owned(),
                format!("--insecure-ignore-tlog={}", !has("tlogs")),
                format!("--insecure-ignore-sct={}", !has("ctlogs")),
                format!("--use-signed-timestamps={}", has("timestampAuthorities") && !has("tlogs")),
            ]);
        }
        for OidcIdentity { issuer, subject } in signers {
            let issuer = format!("--certificate-oidc-issuer-regexp=^(?:{issuer})$");
            let subject = format!("--certificate-identity-regexp=^(?:{subject})$");
            attempts.push([vec![issuer, subject], private.clone()].concat());
        }
        Ok(attempts)
    }
}

fn run(dir: &SandboxDir, subject: &Subject, arguments: &[String]) -> Result<Output, process::Error> {
    let Subject { name, digest, access, is_plain } = subject;
    let host = match name.split('/').next().unwrap_or_default() {
        "docker.io" | "index.docker.io" => "https://index.docker.io/v1/",
        host => host,
    };
    let login = |(user, password)| json!({host: {"auth": BASE64_STANDARD.encode(format!("{user}:{password}"))}});
    dir.put("docker/config.json", json!({"auths": access.login.clone().map_or(json!({}), login)}).to_string())?;
    dir.put("authorities/ca.crt", access.authority.as_deref().unwrap_or_default())?;
    let mut authorities = dir.path("authorities").into_os_string();
    if let Some(own) = env::var_os("SSL_CERT_DIR") {
        authorities.extend([":".as_ref(), own.as_os_str()]);
    }
    dir.run(COSIGN, Network::Allowed, b"", |command| {
        command.arg("verify").args(arguments);
        command.arg(format!("--allow-http-registry={is_plain}"));
        command.arg(format!("--allow-insecure-registry={}", access.takes_any_certificate()));
        command.args(["--", &format!("{name}@{digest}")]);
        command.env("DOCKER_CONFIG", dir.path("docker")).env("SSL_CERT_DIR", authorities);
        if let Some(proxy) = &access.proxy {
            command.envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, proxy.as_str())));
            command.env_remove("NO_PROXY").env_remove("no_proxy");
        }
    })
}

fn judge(output: &Output, digest: &str) -> Result<(), String> {
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let error = said.lines().find_map(|line| line.strip_prefix("Error: "));
        return Err(error.map_or_else(|| format!("cosign ended with {}", output.status), str::to_owned));
    }
    let verified: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let is_signature = |claim: &Value| {
        SIGNATURE_TYPES.iter().any(|kind| claim["type"] == *kind) && claim["image"]["docker-manifest-digest"] == digest
    };
    if verified.iter().any(|one| is_signature(&one["critical"])) {
        Ok(())
    } else {
        Err("the signer has made an attestation for it, and no signature".into())
    }
}
