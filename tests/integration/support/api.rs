//! A blocking client for the API server.

use std::{path::Path, sync::LazyLock};

use futures::{AsyncBufReadExt, TryStreamExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            (config.proxy_url, config.default_retry) = (None, false);
            Self(config.try_into().unwrap())
        })
    }

    /// The error is the code and message of the server's refusal.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value, (u16, String)> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        RUNTIME.block_on(self.0.request(request.body(body).unwrap())).map_err(|error| match error {
            kube::Error::Api(status) => (status.code, status.message),
            other => (0, other.to_string()),
        })
    }

    /// Null if it does not exist.
    pub fn get(&self, path: &str) -> Value {
        match self.send("GET", path, &Value::Null) {
            Err((404, _)) => Value::Null,
            other => other.unwrap(),
        }
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().cloned().unwrap_or_default()
    }

    /// Every change to a collection after `version`, up to the first for which `is_last`.
    pub fn replay(&self, path: &str, version: &str, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let uri = format!("{path}?watch=true&resourceVersion={version}&timeoutSeconds=60");
        RUNTIME.block_on(async {
            let stream = self.0.request_stream(http::Request::get(uri).body(Vec::new()).unwrap()).await.unwrap();
            let (mut lines, mut events) = (std::pin::pin!(stream.lines()), Vec::new());
            loop {
                let event: Value = serde_json::from_str(&lines.try_next().await.unwrap().unwrap()).unwrap();
                if is_last(&event) {
                    return events;
                }
                events.push(event);
            }
        })
    }
}
