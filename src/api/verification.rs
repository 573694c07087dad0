//! Who must have signed an OCI artifact or a chart.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LocalRef;

/// Who must have signed it: one of the keys in `secretRef`, or one of the signers in `matchOIDCIdentity`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OciVerification {
    /// What it was signed with.
    #[serde(default = "cosign")]
    #[schemars(extend("enum" = ["cosign"]))]
    pub provider: String,
    /// A Secret with the trusted public keys, in keys named `*.pub`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// The trusted signers of keyless signatures.
    #[serde(default, rename = "matchOIDCIdentity", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub match_oidc_identity: Vec<OidcIdentity>,
    /// For a private Sigstore: a Secret with its `trusted_root.json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_root_secret_ref: Option<LocalRef>,
}

/// A keyless signer. Each regular expression must match the whole value.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OidcIdentity {
    /// The OIDC issuer in the signer's certificate.
    #[schemars(length(min = 1, max = 2048))]
    pub issuer: String,
    /// The subject in that certificate, such as an email address or a workflow's URL.
    #[schemars(length(min = 1, max = 2048))]
    pub subject: String,
}

fn cosign() -> String {
    "cosign".to_owned()
}

impl OciVerification {
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secret_ref.iter().chain(&self.trusted_root_secret_ref).map(|secret| secret.name.as_str())
    }

    /// What the schema cannot say.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.secret_ref.is_some() != self.match_oidc_identity.is_empty() {
            return Err(
                "needs exactly one of secretRef and matchOIDCIdentity, since anyone can sign without a key".into()
            );
        }
        for pattern in self.match_oidc_identity.iter().flat_map(|signer| [&signer.issuer, &signer.subject]) {
            regex::Regex::new(pattern).map_err(|_| format!("has {pattern:?}, which is not a regular expression"))?;
        }
        Ok(())
    }
}
