//! Lets runs of Helm that wait for their turn share what discovery says.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;

use super::{ApiError, Client};

/// Status, content type and body.
type Reply = (StatusCode, Option<HeaderValue>, Vec<u8>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    account: Option<Arc<str>>,
    path: String,
    accept: String,
}

/// Each with when its request began.
#[derive(Default)]
pub struct Replies(Mutex<HashMap<Question, (Instant, Reply)>>);

impl Replies {
    /// The reply to a request that began after `since`, so it has every kind that was served by then.
    pub async fn get(&self, client: &Client, path: &str, accept: &str, since: Instant) -> Result<Reply, ApiError> {
        let question = Question { account: client.account().cloned(), path: path.into(), accept: accept.into() };
        if let Some((_, reply)) = self.0.lock().get(&question).filter(|(began, _)| *began > since) {
            return Ok(reply.clone());
        }
        let began = Instant::now();
        let reply = client.relay(path, accept).await?;
        if reply.0.is_success() {
            self.0.lock().insert(question, (began, reply.clone()));
        }
        Ok(reply)
    }
}
