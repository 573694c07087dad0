//! Lets reconciles that wait for their turn together share what they all have to read, such as discovery for Helm.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use http::{HeaderValue, StatusCode};
use kube::core::{ObjectList, ObjectMeta};
use parking_lot::Mutex;

use super::client::{METADATA_LIST, decode};
use super::{ApiError, Client, Metadata};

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
pub(super) struct Replies(Mutex<HashMap<Question, (Instant, Reply)>>);

/// The replies to requests that began after `since`, and so have all that was there by then.
#[derive(Clone)]
pub struct Recent {
    pub(super) replies: Arc<Replies>,
    pub(super) since: Instant,
}

impl Recent {
    /// Asks the server if there is none.
    pub async fn get(&self, client: &Client, path: &str, accept: &str) -> Result<Reply, ApiError> {
        let question = Question { account: client.account().cloned(), path: path.into(), accept: accept.into() };
        if let Some((_, reply)) = self.replies.0.lock().get(&question).filter(|(began, _)| *began > self.since) {
            return Ok(reply.clone());
        }
        let began = Instant::now();
        let reply = client.relay(path, accept).await?;
        if reply.0.is_success() {
            self.replies.0.lock().insert(question, (began, reply.clone()));
        }
        Ok(reply)
    }

    /// The metadata of all that a list has. `path` includes its query.
    pub async fn list_metadata(&self, client: &Client, path: &str) -> Result<Vec<ObjectMeta>, ApiError> {
        let (code, _, body) = self.get(client, path, METADATA_LIST).await?;
        let list: ObjectList<Metadata> = decode(code, &body)?;
        Ok(list.items.into_iter().map(|item| item.metadata).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_reply_serves_only_the_same_account_and_only_for_what_came_before_its_request() {
        static COUNT: AtomicU8 = AtomicU8::new(0);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.proxy_url = None;
        let counting = axum::Router::new().fallback(async || vec![COUNT.fetch_add(1, Ordering::SeqCst)]);
        tokio::spawn(axum::serve(listener, counting).into_future());
        let (daemon, replies) = (Client::new(config, "test", 1).unwrap(), Arc::<Replies>::default());
        let tenant = daemon.acting_as("shop", "default");
        let ask = async |client: &Client, since| {
            Recent { replies: replies.clone(), since }.get(client, "/apis", "*/*").await.unwrap().2[0]
        };

        let woken = Instant::now();
        assert_eq!([ask(&daemon, woken).await, ask(&daemon, woken).await], [0, 0]);
        assert_eq!(ask(&tenant, woken).await, 1);
        assert_eq!(ask(&daemon, Instant::now()).await, 2);
    }
}
