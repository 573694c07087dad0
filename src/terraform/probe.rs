//! A module's health checks. No message holds an address, which may be made from a secret output.

use std::time::Duration;

use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Error;
use super::outputs::Outputs;
use super::template::fill_text;
use crate::api::{Probe, ProbeType};
use crate::outbound;

/// Why it is not healthy, if it is not.
pub async fn check(probe: &Probe, outputs: &Outputs) -> Result<Option<String>, Error> {
    let invalid = |why: &str| Error::Spec(format!("the health check {:?}: {why}", probe.name));
    let (field, target) = match probe.kind {
        ProbeType::Tcp => ("address", &probe.address),
        ProbeType::Http => ("url", &probe.url),
    };
    if target.is_empty() {
        return Err(invalid(&format!("its type needs {field}")));
    }
    let scope: Value = outputs.iter().map(|(name, output)| (name, output.value.clone())).collect();
    let target = fill_text(target, &scope).map_err(|why| invalid(&why))?;
    let attempt = async {
        match probe.kind {
            ProbeType::Tcp => TcpStream::connect(&target).await.map(drop).map_err(|error| error.to_string()),
            ProbeType::Http => get(&target, probe.timeout.into()).await,
        }
    };
    let result = timeout(Duration::from(probe.timeout), attempt).await;
    let why = result.unwrap_or_else(|_| Err(format!("no answer within {}", probe.timeout))).err();
    Ok(why.map(|why| format!("{} ({why})", probe.name)))
}

async fn get(url: &str, patience: Duration) -> Result<(), String> {
    let status = outbound::client(None, patience).await?.get(url).send().await.map_err(outbound::cause)?.status();
    if status.is_success() || status.is_redirection() { Ok(()) } else { Err(format!("status {status}")) }
}
