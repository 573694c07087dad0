//! How each caller proves that it knows a Receiver's token.

use axum::http::HeaderMap;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

use crate::api::ReceiverType;

const GIT_HOST_HEADERS: [&str; 6] = [
    "x-hub-signature-256",
    "x-hub-signature",
    "x-gitea-signature",
    "x-forgejo-signature",
    "x-gitlab-token",
    "webhook-signature",
];
/// How far the time in a signed GitLab request may be from ours, in seconds.
const GITLAB_TOLERANCE: u64 = 300;

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn is_from_git_host(headers: &HeaderMap) -> bool {
    GIT_HOST_HEADERS.iter().any(|name| headers.contains_key(*name))
}

pub fn event(kind: ReceiverType, headers: &HeaderMap) -> &str {
    let name = match kind {
        ReceiverType::Github => "x-github-event",
        ReceiverType::Gitlab => "x-gitlab-event",
        ReceiverType::Gitea if headers.contains_key("x-forgejo-event") => "x-forgejo-event",
        ReceiverType::Gitea => "x-gitea-event",
        ReceiverType::Bitbucket => "x-event-key",
        ReceiverType::GenericHmac | ReceiverType::Approval => return "",
    };
    header(headers, name)
}

enum Digester {
    Sha1(Hmac<Sha1>),
    Sha256(Hmac<Sha256>),
    Sha512(Box<Hmac<Sha512>>),
}

/// Takes in the body as it arrives. It does the same work whether or not it can succeed.
pub struct Proof {
    mac: Option<Digester>,
    signatures: Vec<Vec<u8>>,
    token_was_shown: bool,
}

impl Proof {
    fn keyed(key: &[u8], signatures: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self {
            mac: Hmac::new_from_slice(key).ok().map(Digester::Sha256),
            signatures: signatures.into_iter().collect(),
            token_was_shown: false,
        }
    }

    /// For a Receiver that does not exist.
    pub fn impossible() -> Self {
        Self::keyed(b"none", None)
    }

    pub fn begin(kind: ReceiverType, token: &str, headers: &HeaderMap, now: Timestamp) -> Self {
        let hex =
            |name, prefix| hex::decode(header(headers, name).strip_prefix(prefix)?).ok().filter(|mac| !mac.is_empty());
        let signature = match kind {
            ReceiverType::Github => hex("x-hub-signature-256", "sha256="),
            ReceiverType::Gitea => hex("x-gitea-signature", "").or_else(|| hex("x-forgejo-signature", "")),
            ReceiverType::Bitbucket => hex("x-hub-signature", "sha256="),
            // Flux takes these too.
            ReceiverType::GenericHmac if let Some(signature) = hex("x-signature", "sha1=") => {
                let mac = Hmac::new_from_slice(token.as_bytes()).ok().map(Digester::Sha1);
                return Self { mac, signatures: vec![signature], token_was_shown: false };
            }
            ReceiverType::GenericHmac if let Some(signature) = hex("x-signature", "sha512=") => {
                let mac = Hmac::new_from_slice(token.as_bytes()).ok().map(|mac| Digester::Sha512(Box::new(mac)));
                return Self { mac, signatures: vec![signature], token_was_shown: false };
            }
            ReceiverType::GenericHmac | ReceiverType::Approval => hex("x-signature", "sha256="),
            ReceiverType::Gitlab => return Self::gitlab(token, headers, now),
        };
        Self::keyed(token.as_bytes(), signature)
    }

    fn gitlab(token: &str, headers: &HeaderMap, now: Timestamp) -> Self {
        let Some(key) = token.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok()) else {
            // Hashed first, so that the time taken does not tell the token's length.
            let shown = Sha256::digest(headers.get("x-gitlab-token").map_or(&[][..], |shown| shown.as_bytes()));
            return Self { token_was_shown: shown[..].ct_eq(&Sha256::digest(token)[..]).into(), ..Self::impossible() };
        };
        let time = header(headers, "webhook-timestamp");
        let is_recent = time.parse().is_ok_and(|sent: i64| sent.abs_diff(now.as_second()) <= GITLAB_TOLERANCE);
        let signatures = header(headers, "webhook-signature").split(' ').filter(|_| is_recent);
        let mut proof =
            Self::keyed(&key, signatures.filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok()));
        proof.take(format!("{}.{time}.", header(headers, "webhook-id")).as_bytes());
        proof
    }

    pub fn take(&mut self, piece: &[u8]) {
        match &mut self.mac {
            Some(Digester::Sha1(mac)) => mac.update(piece),
            Some(Digester::Sha256(mac)) => mac.update(piece),
            Some(Digester::Sha512(mac)) => mac.update(piece),
            None => {}
        }
    }

    pub fn holds(self) -> bool {
        let expected = match self.mac {
            Some(Digester::Sha1(mac)) => mac.finalize().into_bytes().to_vec(),
            Some(Digester::Sha256(mac)) => mac.finalize().into_bytes().to_vec(),
            Some(Digester::Sha512(mac)) => mac.finalize().into_bytes().to_vec(),
            None => return false,
        };
        self.token_was_shown || self.signatures.iter().any(|given| given.ct_eq(&expected[..]).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(kind: ReceiverType, token: &str, headers: &[(&str, &str)], body: &str, now: i64) -> bool {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let mut proof = Proof::begin(kind, token, &headers, Timestamp::from_second(now).unwrap());
        body.as_bytes().chunks(3).for_each(|piece| proof.take(piece));
        proof.holds()
    }

    /// The test values in GitHub's documentation.
    #[test]
    fn only_the_whole_signature_in_the_provider_s_own_header_holds() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let github = |name, signature, body| {
            holds(ReceiverType::Github, "It's a Secret to Everybody", &[(name, signature)], body, 0)
        };
        assert!(github("x-hub-signature-256", signature, "Hello, World!"));
        assert!(!github("x-hub-signature-256", signature, "Hello, World?"));
        assert!(!github("x-hub-signature-256", &signature[..39], "Hello, World!"));
        assert!(!github("x-hub-signature-256", "sha256=", "Hello, World!"));
        assert!(!github("x-signature", signature, "Hello, World!"));
    }

    #[test]
    fn a_push_may_be_signed_as_for_flux_and_an_approval_may_not() {
        let sha1 = "sha1=a2282e7648e8caf7d224d6531dcd95c2808a5d89";
        let sha512 = "sha512=4d948b89a71133e81eb5922b7a2eff649adc1a068cd29c8dd9650946f0e79977\
                      511f52e06933619416f70be91b7568c258a037a5d22cd64b00cbc9cab1f981a6";
        for signature in [sha1, sha512] {
            let signed = |kind, body| holds(kind, "k", &[("x-signature", signature)], body, 0);
            let push = ReceiverType::GenericHmac;
            assert_eq!(
                [signed(push, "body"), signed(push, "other"), signed(ReceiverType::Approval, "body")],
                [true, false, false]
            );
        }
    }

    /// The test values of the Standard Webhooks libraries, whose scheme GitLab follows.
    #[test]
    fn a_gitlab_signature_holds_for_five_minutes() {
        let (token, sent) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1_614_265_330);
        let headers = [
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            ("webhook-signature", "v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
        ];
        let after =
            |seconds: i64| holds(ReceiverType::Gitlab, token, &headers, r#"{"test": 2432232314}"#, sent + seconds);
        assert_eq!([-301, 0, 300, 301].map(after), [false, true, true, false]);
        assert!(!holds(ReceiverType::Gitlab, token, &[("x-gitlab-token", token)], "", sent));
    }
}
