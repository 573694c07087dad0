//! Conditions and history from Prometheus. No error holds its URL, which may have a password in it.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Signal;
use super::promql::{self, Condition};
use crate::cluster::{items, text};
use crate::outbound::{self, Reply};
use crate::plan::truncate;

const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Settings {
    pub url: Url,
    /// Read for each request, since such tokens are rotated.
    pub token_file: Option<PathBuf>,
}

pub struct Prometheus {
    settings: Settings,
    client: reqwest::Client,
}

impl Prometheus {
    pub async fn new(settings: Settings) -> Result<Self, String> {
        Ok(Self { settings, client: outbound::client(None, TIMEOUT).await? })
    }

    pub async fn holds(&self, query: &str) -> Signal {
        let answers = futures::future::join_all(promql::conditions(query).into_iter().map(|one| self.meets(one))).await;
        match (answers.contains(&Ok(false)), answers.into_iter().find_map(Result::err)) {
            (true, _) => Signal::Fails(format!("{} does not hold", truncate(query, 200))),
            (false, Some(why)) => Signal::Missing(format!("{}: {why}", truncate(query, 200))),
            (false, None) => Signal::Holds,
        }
    }

    async fn meets(&self, condition: Condition) -> Result<bool, String> {
        let (Condition::AllTrue(query) | Condition::AnySample { query, .. }) = &condition;
        let samples = self.instant(query).await?;
        match condition {
            _ if samples.iter().any(|sample| sample.is_nan()) => Err("it gives NaN".to_owned()),
            Condition::AllTrue(_) if !samples.is_empty() => Ok(samples.iter().all(|sample| *sample != 0.0)),
            Condition::AnySample { .. } if !samples.is_empty() => Ok(true),
            Condition::AnySample { probe, .. } if !self.instant(&probe).await?.is_empty() => Ok(false),
            _ => Err("it gives no data".to_owned()),
        }
    }

    async fn instant(&self, query: &str) -> Result<Vec<f64>, String> {
        let data = self.ask("query", &[("query", query)]).await?;
        match text(&data, "/resultType") {
            "vector" => Ok(items(&data["result"]).map(|series| value_of(&series["value"])).collect()),
            "scalar" => Ok(vec![value_of(&data["result"])]),
            other => Err(format!("it gives a {other}, not an instant vector")),
        }
    }

    /// One value for each hour from `start` to `end`.
    pub async fn hourly(&self, query: &str, start: Timestamp, end: Timestamp) -> Result<Vec<(Timestamp, f64)>, String> {
        let [start, end] = [start, end].map(|time| time.as_second().to_string());
        let data =
            self.ask("query_range", &[("query", query), ("start", &start), ("end", &end), ("step", "3600")]).await?;
        let point = |point: &Value| Some((Timestamp::from_second(point[0].as_f64()? as i64).ok()?, value_of(point)));
        match items(&data["result"]).as_slice() {
            [] => Ok(Vec::new()),
            [series] => Ok(items(&series["values"]).filter_map(point).collect()),
            several => Err(format!("it gives {} series, not one; put it in sum()", several.len())),
        }
    }

    async fn ask(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Value, String> {
        let url = outbound::below(&self.settings.url, ["api", "v1", endpoint]);
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let mut request = self.client.post(url).header("content-type", "application/x-www-form-urlencoded").body(body);
        if let Some(file) = &self.settings.token_file {
            let token =
                tokio::fs::read_to_string(file).await.map_err(|error| format!("--prometheus-token-file: {error}"))?;
            request = request.bearer_auth(token.trim());
        }
        let Reply { status, body, .. } =
            outbound::send(request).await.map_err(|why| format!("no answer from Prometheus: {why}"))?;
        let mut reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (text(&reply, "/status"), text(&reply, "/errorType")) {
            ("success", _) => Ok(reply["data"].take()),
            // Other errors may quote labels of series that are not this resource's to see.
            (_, "bad_data") => Err(format!("Prometheus refuses it: {}", truncate(text(&reply, "/error"), 300))),
            _ if status.is_success() => Err("the answer is not Prometheus's, or is above 1 MiB".into()),
            _ => Err(format!("Prometheus answers {status}")),
        }
    }
}

fn value_of(point: &Value) -> f64 {
    text(point, "/1").parse().unwrap_or(f64::NAN)
}
