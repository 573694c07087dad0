//! What a source's spec says of getting into a registry or a chart repository, and of whom to trust there.

use std::sync::Arc;
use std::time::Duration;

use crate::api::{InputKind, Login, OciVerification, Reason};
use crate::cloud::{self, Identities};
use crate::cluster::{InputError, Inputs, Route};
use crate::engine::{Context, Failure};
use crate::process::Sandbox;
use crate::source::Access;
use crate::source::oci::{self, Policy, Verifier};

const TRUSTED_ROOT: &str = "trusted_root.json";

/// Reads the Secrets of a resource in `namespace`.
pub struct SecretReader<'a> {
    pub identities: &'a Identities,
    /// With one, a change to them wakes its resource.
    pub cx: Option<&'a Context>,
    pub namespace: &'a str,
}

impl SecretReader<'_> {
    pub async fn read<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<Inputs, InputError> {
        let (client, namespace) = (&self.identities.standing.client, self.namespace);
        let wanted = names.map(|name| (InputKind::Secret, name.to_owned())).collect();
        let is_its_own =
            |cx: &&Context| cx.resource.id.namespace == namespace && cx.home.client.account() == client.account();
        if let Some(cx) = self.cx.filter(is_its_own) {
            return cx.read_own(wanted).await;
        }
        for (kind, name) in &wanted {
            self.cx.inspect(|cx| cx.follow_objects(&Route::of_input(*kind), namespace, Some(name)));
        }
        Inputs::read(client, namespace, wanted).await
    }

    pub async fn verifier(
        &self,
        verify: &OciVerification,
        sandbox: &Arc<Sandbox>,
        deadline: Duration,
    ) -> Result<Verifier, Failure> {
        verifier(verify, &self.read(verify.secrets()).await?, sandbox, deadline)
    }

    /// `account` is the source's `serviceAccountName`.
    pub async fn access(&self, login: &Login, url: &str, account: Option<&str>) -> Result<Access, Failure> {
        let mut access = self.access_by_secrets(login, url).await?;
        if let Some(provider) = login.cloud() {
            // With either, whoever writes the spec could pose as the registry, and get the token.
            if access.is_insecure || access.authority.is_some() {
                return Err(Failure::invalid_spec("a cloud's spec.provider cannot go with insecure or certSecretRef"));
            }
            let not_oci = |_| Failure::invalid_spec("a cloud's spec.provider needs a valid URL with oci://");
            let (host, _) = oci::split_url(url).map_err(not_oci)?;
            let cloud::Login { user, password } = self.identities.registry_login(provider, host, account).await?;
            access.login = Some((user, password));
        }
        Ok(access)
    }

    async fn access_by_secrets(&self, login: &Login, url: &str) -> Result<Access, Failure> {
        let namespace = self.namespace;
        let names = [&login.secret_ref, &login.cert_secret_ref]
            .map(|secret| secret.as_ref().map(|secret| secret.name.as_str()));
        let refused = |why: String| Failure::transient(Reason::AuthenticationFailed, why);
        let proxy = login.proxy_secret_ref.as_ref().map(|secret| secret.name.as_str());
        let found = self.read(names.into_iter().flatten().chain(proxy)).await;
        let found = found.map_err(|error| refused(error.to_string()))?;
        let mut access = Access { is_insecure: login.insecure, ..Access::default() };
        if let Some(name) = proxy {
            let keys = found.keys(InputKind::Secret, name, false).map_err(|error| refused(error.to_string()))?;
            let url = crate::text::decode_values(keys)
                .map_err(|error| error.to_string())
                .and_then(|keys| crate::outbound::proxy_in(&keys));
            access.proxy = Some(url.map_err(|why| refused(format!("Secret/{namespace}/{name} {why}")))?);
        }
        for (name, has_login) in names.into_iter().zip([true, false]).filter_map(|(name, is)| Some((name?, is))) {
            let keys = found.keys(InputKind::Secret, name, false).map_err(|error| refused(error.to_string()))?;
            let unusable = |why: &str| refused(format!("Secret/{namespace}/{name}: {why}"));
            let keys = crate::text::decode_values(keys.iter().filter(|(key, _)| has_login || *key == "ca.crt"));
            let keys = keys.map_err(|error| unusable(&format!("it {error}")))?;
            access.authority = keys.get("ca.crt").cloned().or(access.authority);
            if has_login {
                access.login = Access::login_in(&keys, url).map_err(|why| unusable(&why))?;
            } else if !keys.contains_key("ca.crt") {
                return Err(unusable("it needs ca.crt; client certificates are not supported"));
            }
        }
        Ok(access)
    }
}

/// `inputs` has the Secrets that `verify` names, as far as they exist.
pub fn verifier(
    verify: &OciVerification,
    inputs: &Inputs,
    sandbox: &Arc<Sandbox>,
    deadline: Duration,
) -> Result<Verifier, Failure> {
    verify.check().map_err(|why| Failure::invalid_spec(format!("verify {why}")))?;
    let failed = |why: String| Failure::transient(Reason::VerificationFailed, format!("verify: {why}"));
    let read = |name: &str, is_wanted: fn(&str) -> bool, what: &str| {
        let id = inputs.id(InputKind::Secret, name);
        let keys = inputs.keys(InputKind::Secret, name, false).map_err(|error| failed(error.to_string()))?;
        let texts = crate::text::decode_values(keys.iter().filter(|(key, _)| is_wanted(key)));
        let texts = texts.map_err(|error| failed(format!("{id} {error}")))?;
        if texts.is_empty() { Err(failed(format!("{id} has no key named {what}"))) } else { Ok(texts) }
    };
    let mut policy = Policy { keys: Vec::new(), signers: verify.match_oidc_identity.clone(), trusted_root: None };
    if let Some(secret) = &verify.secret_ref {
        for (name, text) in read(&secret.name, |key| key.ends_with(".pub"), "*.pub")? {
            let keys = pem::parse_many(text).unwrap_or_default();
            if keys.is_empty() || keys.iter().any(|key| key.tag() != "PUBLIC KEY") {
                return Err(failed(format!("{name} in Secret {} is not a public key in PEM", secret.name)));
            }
            policy.keys.extend(keys.iter().map(pem::encode));
        }
    }
    if let Some(secret) = &verify.trusted_root_secret_ref {
        let root = serde_json::from_str(&read(&secret.name, |key| key == TRUSTED_ROOT, TRUSTED_ROOT)?[TRUSTED_ROOT]);
        policy.trusted_root =
            Some(root.map_err(|_| failed(format!("{TRUSTED_ROOT} in Secret {} is not JSON", secret.name)))?);
    }
    Ok(Verifier { policy: policy.into(), sandbox: sandbox.clone(), deadline })
}
