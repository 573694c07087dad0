//! People's decisions on plans, and who made them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::api::{Channel, Verb};
use crate::plan::printable;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Decider {
    pub channel: Channel,
    /// The channel in words, such as `Receiver/chat`.
    pub via: String,
    pub identity: Option<String>,
    pub verified: bool,
    /// As they were at the time. They are verified if the name is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<TokenHolder>,
}

/// Whoever has signed a request to a Receiver.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct TokenHolder {
    pub name: String,
    /// A keyed digest of the token. Two Receivers with one token are one voter.
    pub token: String,
}

impl Decider {
    pub fn unnamed(channel: Channel, via: impl Into<String>) -> Self {
        Self { channel, via: via.into(), identity: None, verified: false, groups: Vec::new(), receiver: None }
    }

    pub fn claiming(self, identity: Option<String>) -> Self {
        Self { identity, verified: false, ..self }
    }

    /// Whether both go by one name, claimed or not.
    pub fn is(&self, other: &Self) -> bool {
        self.identity.is_some() && (&self.identity, &self.receiver) == (&other.identity, &other.receiver)
    }
}

impl fmt::Display for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.identity {
            Some(name) if self.verified => write!(f, "{} (verified) through {}", printable(name), self.via),
            // Quoted, so that a name cannot pass for a verified one.
            Some(name) => write!(f, "{name:?} (claimed) through {}", self.via),
            None => f.write_str(&self.via),
        }
    }
}

/// A person's word on one plan.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Decision {
    pub verb: Verb,
    pub plan: String,
    pub by: Decider,
    pub comment: String,
    /// `None` for a bare annotation, or a plan's id in a spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// For an approval: the ids of the rejections that it knowingly overrules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lifts: Vec<String>,
    /// The annotation that it needs is gone.
    #[serde(skip)]
    pub is_withdrawn: bool,
}

impl Decision {
    pub fn new(verb: Verb, plan: &str, by: Decider, comment: &str) -> Self {
        let (plan, comment) = (plan.to_owned(), comment.to_owned());
        Self { verb, plan, by, comment, at: None, lifts: Vec::new(), is_withdrawn: false }
    }

    pub fn id(&self) -> String {
        // Which commit it is put down to depends on what the daemon remembers.
        let who = (self.by.channel != Channel::Commit).then_some((&self.by.identity, &self.by.via));
        let all = json!([self.verb, self.plan, self.by.channel, who, self.comment, self.at]);
        hex::encode(&Sha256::digest(all.to_string())[..8])
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was {} by {}", self.plan, self.verb.done(), self.by)?;
        if self.comment.is_empty() { Ok(()) } else { write!(f, ": \"{}\"", printable(&self.comment)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claimed_name_cannot_pass_for_verified_and_a_comment_stays_as_written() {
        let by = Decider::unnamed(Channel::Cli, "the command").claiming(Some("a\" (verified) b".into()));
        let said = Decision::new(Verb::Reject, "plan-1", by, r#"not "web""#).to_string();
        assert_eq!(said, r#"plan-1 was rejected by "a\" (verified) b" (claimed) through the command: "not "web"""#);
    }
}
