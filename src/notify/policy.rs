//! The policy check as a webhook, in the shape of Open Policy Agent's data API.

use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use url::Url;

use crate::engine::{Policy, Refusal, Review};
use crate::outbound;
use crate::plan::{printable, truncate};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct PolicySettings {
    pub url: String,
    /// The key to sign requests with.
    pub token: Option<String>,
}

pub struct PolicyHook {
    client: reqwest::Client,
    url: Url,
    token: Option<String>,
}

impl PolicyHook {
    pub async fn new(PolicySettings { url, token }: PolicySettings) -> Result<Self, String> {
        Ok(Self { url: outbound::parse_url(&url)?, client: outbound::client(None, TIMEOUT).await?, token })
    }
}

impl Policy for PolicyHook {
    fn review<'a>(&'a self, review: &'a Review<'a>) -> BoxFuture<'a, Result<(), Refusal>> {
        Box::pin(async move {
            let request =
                outbound::post(&self.client, self.url.clone(), &json!({"input": review}), self.token.as_deref());
            let reply = outbound::send(request).await.map_err(Refusal::NoAnswer)?;
            if !reply.status.is_success() {
                return Err(Refusal::NoAnswer(format!("it replied {}", reply.status)));
            }
            read_answer(&reply.body)
        })
    }
}

fn read_answer(body: &[u8]) -> Result<(), Refusal> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let answer = if body.get("allowed").is_some() { &body } else { &body["result"] };
    match answer["allowed"].as_bool() {
        Some(true) => Ok(()),
        Some(false) => {
            Err(Refusal::Refused(printable(&truncate(answer["reason"].as_str().unwrap_or("no reason given"), 500))))
        }
        None => Err(Refusal::NoAnswer("its reply is not JSON with \"allowed\" as true or false".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_allows() {
        for yes in [r#"{"allowed": true}"#, r#"{"result": {"allowed": true}}"#] {
            assert_eq!(read_answer(yes.as_bytes()), Ok(()));
        }
        for unclear in ["", "true", "{}", r#"{"allowed": "true"}"#, r#"{"allowed": 1}"#, r#"{"result": true}"#] {
            assert!(matches!(read_answer(unclear.as_bytes()), Err(Refusal::NoAnswer(_))), "{unclear}");
        }
        let no = br#"{"allowed": false, "reason": "a\nb", "result": {"allowed": true}}"#;
        assert_eq!(read_answer(no), Err(Refusal::Refused(r"a\nb".into())));
    }
}
