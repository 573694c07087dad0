//! SSH signatures. `ssh-keygen` is not used: it does not run under a user id that `/etc/passwd` lacks.

use ssh_key::encoding::{Decode, Decoder};
use ssh_key::{HashAlg, PublicKey, SshSig};

use super::Refusal;

/// Keeps a signature that was made for a file or a mail from passing as a commit's.
const NAMESPACE: &str = "git";

fn decode(signature: &[u8]) -> ssh_key::Result<SshSig> {
    let mut decoder = Decoder::from_bytes(signature)?;
    let signature = SshSig::decode(&mut decoder)?;
    Ok(decoder.finish(signature)?)
}

#[derive(Default)]
pub struct Keys(Vec<PublicKey>);

impl Keys {
    /// One key a line. A line with options, such as `valid-before`, is refused, since they would not be kept to.
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let lines = text.lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            let without_comment = Vec::from_iter(line.split_whitespace().take(2)).join(" ");
            let key = PublicKey::from_openssh(&without_comment);
            self.0.push(key.map_err(|_| format!("has no SSH public key, as in a .pub file, on line {number}"))?);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, payload: &[u8], signature: &[u8]) -> Result<(), Refusal> {
        let signature = decode(signature).map_err(|_| Refusal::Unreadable)?;
        let signer = format!("SSH key {}", signature.public_key().fingerprint(HashAlg::Sha256));
        let Some(key) = self.0.iter().find(|key| key.key_data() == signature.public_key()) else {
            return Err(Refusal::Stranger(signer));
        };
        key.verify(NAMESPACE, payload, &signature).map_err(|error| match error {
            ssh_key::Error::Namespace => Refusal::Namespace(signer),
            _ => Refusal::Mismatch(signer),
        })
    }
}
