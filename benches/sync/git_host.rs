//! A stand-in for GitHub that has at most one pull request, and answers at once.

use std::sync::Arc;

use axum::{Router, extract::Request, http::Method};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};

#[derive(Default)]
pub struct GitHost {
    /// Of the request.
    pub head: Mutex<Option<String>>,
    pub commented: Notify,
    comment: Mutex<Option<Value>>,
}

impl GitHost {
    /// Also returns the repository's address.
    pub async fn start() -> (Arc<Self>, String) {
        let (host, listener) = (Arc::new(Self::default()), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (address, shared) = (format!("http://{}/bench/repo", listener.local_addr().unwrap()), host.clone());
        let routes = Router::new().fallback(move |request| async move { shared.answer(request).await.to_string() });
        tokio::spawn(axum::serve(listener, routes).into_future());
        (host, address)
    }

    async fn answer(&self, request: Request) -> Value {
        let (now, user) = (jiff::Timestamp::now(), json!({"id": 1, "login": "bench"}));
        let (path, is_read) = (request.uri().path().to_owned(), request.method() == Method::GET);
        if path.ends_with("/pulls") {
            let branch = |name: &str, commit: &str| json!({"ref": name, "sha": commit, "repo": {"id": 1}});
            let request = |head: &String| {
                let (head, base) = (branch("topic", head), branch("master", ""));
                json!({"number": 1, "title": "", "user": user, "head": head, "base": base, "state": "open", "updated_at": now})
            };
            return Value::from_iter(self.head.lock().iter().map(request));
        }
        if !path.contains("/comments") {
            return json!({"permission": "write"});
        }
        if is_read {
            return Value::from_iter(self.comment.lock().clone());
        }
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap();
        let text = serde_json::from_slice::<Value>(&body).unwrap()["body"].take();
        assert!(text.as_str().unwrap().contains("1 to update in 1 resource"), "{text}");
        self.commented.notify_one();
        self.comment.lock().insert(json!({"id": 1, "user": user, "body": text, "updated_at": now})).clone()
    }
}
