//! How decisions are written on a resource.
//!
//! The annotation `moorline.dev/attestation` has a line for each, of one of two kinds:
//!
//! - `v1 SEAL JSON`, which the daemon has sealed with the cluster's key.
//! - `claim`, the user, each group and then JSON, with tabs between. The command line has no key and writes these. The
//!   approval policy makes sure that the user and the groups are the caller's.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{Decider, Decision};
use crate::api::names::annotation;
use crate::api::{Channel, Verb};
use crate::plan::DigestKey;

const SEALED: &str = "v1";
const CLAIM: &str = "claim";
pub const COMMAND: &str = "the moorline command";

/// What a claim says beside its names.
#[derive(Deserialize, Serialize)]
struct Claimed {
    verb: Verb,
    plan: String,
    comment: String,
    at: Timestamp,
    lifts: Vec<String>,
}

pub struct Line<'a> {
    pub text: &'a str,
    pub decision: Decision,
    /// Its seal, and what that is over. `None` for a claim.
    sealed: Option<(&'a str, &'a str)>,
}

fn seal(key: &DigestKey, uid: &str, statement: &str) -> String {
    key.digest([annotation::ATTESTATION, uid, statement].map(str::as_bytes))
}

pub fn sealed(decision: &Decision, key: &DigestKey, uid: &str) -> Option<String> {
    let statement = serde_json::to_string(decision).ok()?;
    Some(format!("{SEALED} {} {statement}", seal(key, uid, &statement)))
}

/// `None` if a name would not stay in its place.
pub fn claim(decision: &Decision) -> Option<String> {
    let Decision { verb, plan, by, comment, at, lifts, .. } = decision.clone();
    let rest = serde_json::to_string(&Claimed { verb, plan, comment, at: at?, lifts }).ok()?;
    let parts = [vec![CLAIM.to_owned(), by.identity.unwrap_or_default()], by.groups, vec![rest]].concat();
    parts.iter().all(|part| !part.contains(['\t', '\n'])).then(|| parts.join("\t"))
}

/// What cannot be read is left out. Seals are not checked.
pub fn lines(ledger: &str) -> impl Iterator<Item = Line<'_>> {
    // Not `lines`, which would drop a carriage return that the policy has seen.
    ledger.split('\n').filter_map(Line::read)
}

impl<'a> Line<'a> {
    fn read(text: &'a str) -> Option<Self> {
        if let [SEALED, seal, statement] = text.splitn(3, ' ').collect::<Vec<_>>()[..] {
            return Some(Self {
                text,
                decision: serde_json::from_str(statement).ok()?,
                sealed: Some((seal, statement)),
            });
        }
        let [CLAIM, user, ref groups @ .., rest] = text.split('\t').collect::<Vec<_>>()[..] else { return None };
        let Claimed { verb, plan, comment, at, lifts } = serde_json::from_str(rest).ok()?;
        let by = Decider::unnamed(Channel::Cli, COMMAND).claiming((!user.is_empty()).then(|| user.to_owned()));
        let by = Decider { groups: groups.iter().map(ToString::to_string).collect(), ..by };
        let decision = Decision { at: Some(at), lifts, ..Decision::new(verb, &plan, by, &comment) };
        Some(Self { text, decision, sealed: None })
    }

    pub fn is_claim(&self) -> bool {
        self.sealed.is_none()
    }

    pub fn is_forged(&self, key: &DigestKey, uid: &str) -> bool {
        self.sealed
            .is_some_and(|(given, statement)| given.as_bytes().ct_ne(seal(key, uid, statement).as_bytes()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decision(name: &str) -> Decision {
        let by = Decider { groups: vec!["a b".into()], ..Decider::unnamed(Channel::Cli, COMMAND) };
        let decision = Decision::new(Verb::Approve, "plan-1", by.claiming(Some(name.into())), "not\n\ttoday");
        Decision { at: Some(Timestamp::UNIX_EPOCH), lifts: vec!["1".into()], ..decision }
    }

    #[test]
    fn both_kinds_of_line_read_back_and_no_name_leaves_its_place() {
        let (key, all) = (DigestKey::new(&[1; 64]), ["ann", "b b"].map(decision));
        let ledger = format!("{}\nnoise\n{}", claim(&all[0]).unwrap(), sealed(&all[1], &key, "uid").unwrap());
        assert_eq!(Vec::from_iter(lines(&ledger).map(|line| line.decision)), all);
        assert_eq!([claim(&decision("a\tsre")), claim(&decision("a\nclaim"))], [None, None]);
    }

    #[test]
    fn a_seal_holds_only_unchanged_and_for_its_resource_and_key() {
        let [key, other] = [1, 2].map(|byte| DigestKey::new(&[byte; 64]));
        let text = sealed(&decision("ann"), &key, "uid").unwrap();
        let is_forged = |text: &str, key, uid| Line::read(text).unwrap().is_forged(key, uid);
        assert!(!is_forged(&text, &key, "uid"));
        assert!(is_forged(&text.replace("false", "true"), &key, "uid"));
        assert!(is_forged(&text, &key, "other") && is_forged(&text, &other, "uid"));
    }
}
