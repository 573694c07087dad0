//! Turns the keys of a Secret, named as Flux names them, into the files and variables that sops reads.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde_json::Value;

use crate::armour;
use crate::process::{Network, SandboxDir};
use crate::render::secrets::leaves;
use crate::render::{ErrorKind, RenderError, read_document};
use crate::text;

const AWS: [(&str, &str); 3] = [
    ("aws_access_key_id", "AWS_ACCESS_KEY_ID"),
    ("aws_secret_access_key", "AWS_SECRET_ACCESS_KEY"),
    ("aws_session_token", "AWS_SESSION_TOKEN"),
];
const AZURE: [(&str, &str); 7] = [
    ("tenantId", "AZURE_TENANT_ID"),
    ("tenant", "AZURE_TENANT_ID"),
    ("clientId", "AZURE_CLIENT_ID"),
    ("appId", "AZURE_CLIENT_ID"),
    ("clientSecret", "AZURE_CLIENT_SECRET"),
    ("password", "AZURE_CLIENT_SECRET"),
    ("authorityHost", "AZURE_AUTHORITY_HOST"),
];

const VAULT_ALLOWLIST: &str = "SOPS_HC_VAULT_ALLOWLIST";

type Variables = Vec<(&'static str, OsString)>;

/// Only credentials for a service open the network to it. It is never left to find an identity of the machine's, but for
/// what the operator has `lent`; the Secret's keys come before those.
pub fn lay_out(
    keys: &BTreeMap<String, Vec<u8>>,
    lent: &[(OsString, OsString)],
    dir: &SandboxDir,
) -> Result<(Variables, Network), RenderError> {
    let (mut variables, mut age, mut pgp) = (Variables::new(), String::new(), Vec::new());
    for (name, content) in keys {
        let unusable = |why: &str| RenderError {
            error_kind: ErrorKind::Keys,
            cause: format!("the key {name} of spec.decryption {why}"),
        };
        // Decoded on use, as a key with another name may hold anything.
        let as_text = || text::decode(content).map_err(|error| unusable(&error.to_string()));
        let mut take = |names: &[(&str, &'static str)]| {
            let fields = read_document(content).ok().flatten().unwrap_or_default();
            let known = variables.len();
            variables
                .extend(names.iter().filter_map(|(field, variable)| Some((*variable, fields[field].as_str()?.into()))));
            if variables.len() < known + 2 { Err(unusable("lacks some of its credentials")) } else { Ok(()) }
        };
        match name.as_str() {
            "sops.aws-kms" => take(&AWS)?,
            "sops.azure-kv" => take(&AZURE)?,
            "sops.vault-token" => variables.push(("VAULT_TOKEN", as_text()?.trim().into())),
            "sops.vault-allowlist" => variables.push((VAULT_ALLOWLIST, as_text()?.trim().into())),
            "sops.gcp-kms" => variables.push(("GOOGLE_CREDENTIALS", as_text()?.trim().into())),
            _ if name.ends_with(".agekey") => {
                let text = as_text()?;
                let identities =
                    Vec::from_iter(text.lines().map(str::trim).filter(|line| line.starts_with("AGE-SECRET-KEY-")));
                if identities.is_empty() {
                    return Err(unusable("has no line that begins with AGE-SECRET-KEY-"));
                }
                age.extend(identities.iter().flat_map(|line| [line, "\n"]));
            }
            _ if name.ends_with(".asc") => {
                let found = armour::blocks(&as_text()?, "PGP PRIVATE KEY BLOCK").filter(|found| !found.is_empty());
                pgp.extend(found.ok_or_else(|| unusable("is not an armoured PGP private key"))?.concat());
            }
            _ => {}
        }
    }
    let network = if variables.is_empty() && lent.is_empty() { Network::Denied } else { Network::Allowed };
    if network == Network::Denied && age.is_empty() && pgp.is_empty() {
        let cause = "spec.decryption has no Secret with a key named *.agekey, *.asc or sops.*, nor a serviceAccountName, and the daemon lends it no variable (--sops-allow-env)".into();
        return Err(RenderError { error_kind: ErrorKind::Keys, cause });
    }
    // sops reads this ring by itself, so no gpg, and no agent that would outlive the run, is needed.
    dir.put("gnupg/secring.gpg", pgp)?;
    variables.extend([("GNUPGHOME", dir.path("gnupg").into()), ("SOPS_GPG_EXEC", dir.path("no-gpg").into())]);
    let is_lent = |name: &str| lent.iter().any(|(lent, _)| lent == name);
    if !age.is_empty() || !is_lent("SOPS_AGE_KEY_FILE") {
        dir.put("age.txt", age)?;
        variables.push(("SOPS_AGE_KEY_FILE", dir.path("age.txt").into()));
    }
    // The address is in the file, so without a list any commit could have the token sent anywhere.
    if !keys.contains_key("sops.vault-allowlist") && !is_lent(VAULT_ALLOWLIST) {
        let named = lent.iter().find(|(name, _)| name == "VAULT_ADDR").map(|(_, address)| address.clone());
        variables.push((VAULT_ALLOWLIST, named.unwrap_or_else(|| "none".into())));
    }
    let azure = if is_lent("AZURE_FEDERATED_TOKEN_FILE") && !keys.contains_key("sops.azure-kv") {
        "WorkloadIdentityCredential"
    } else {
        "EnvironmentCredential"
    };
    let bars: [(_, OsString); 3] = [
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ("AZURE_TOKEN_CREDENTIALS", azure.into()),
        ("GOOGLE_APPLICATION_CREDENTIALS", dir.path("no-identity").into()),
    ];
    variables.extend(bars.into_iter().filter(|(name, _)| !is_lent(name)));
    Ok((variables, network))
}

pub fn secrets_in(keys: &BTreeMap<String, Vec<u8>>) -> Vec<String> {
    let mut found = Vec::new();
    for content in keys.values() {
        found.push(text::decode_lossy(content).into_owned());
        leaves(&read_document(content).ok().flatten().unwrap_or(Value::Null), &mut found);
    }
    found
}
