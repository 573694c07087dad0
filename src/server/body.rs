//! Reads a request's body, within limits on size and time.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::text;

pub const MEBIBYTE: usize = 1 << 20;
/// GitHub and GitLab give up on a delivery after as long.
const DEADLINE: Duration = Duration::from_secs(10);

/// Hands the body to `take`, piece by piece. `limit` is in MiB.
pub async fn stream(body: Body, limit: usize, mut take: impl FnMut(&[u8])) -> Result<(), Problem> {
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is above the limit of {limit} MiB"));
    let mut room = limit * MEBIBYTE;
    if body.size_hint().lower() > room as u64 {
        return Err(too_large());
    }
    let read = async {
        let mut pieces = body.into_data_stream();
        while let Some(piece) = pieces.try_next().await.map_err(|_| Problem::bad_request("the body is cut short"))? {
            room = room.checked_sub(piece.len()).ok_or_else(too_large)?;
            take(&piece);
        }
        Ok(())
    };
    let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {DEADLINE:?}"));
    tokio::time::timeout(DEADLINE, read).await.map_err(late)?
}

pub async fn read<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let mut bytes = Vec::new();
    stream(body, 1, |piece| bytes.extend_from_slice(piece)).await?;
    parse(&bytes)
}

pub async fn read_form(body: Body) -> Result<HashMap<String, String>, Problem> {
    let mut bytes = Vec::new();
    stream(body, 1, |piece| bytes.extend_from_slice(piece)).await?;
    Ok(url::form_urlencoded::parse(&bytes).into_owned().collect())
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let malformed =
        |error: &dyn std::fmt::Display| Problem::bad_request(format!("the body is not as expected: {error}"));
    let json = text::decode(bytes).map_err(|error| Problem::bad_request(format!("the body {error}")))?;
    // serde would also take a struct's fields from a list.
    if !json.trim_ascii_start().starts_with('{') {
        return Err(malformed(&"it must be a JSON object"));
    }
    let mut reader = serde_json::Deserializer::from_str(&json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| malformed(&error))?;
    reader.end().map(|()| value).map_err(|error| malformed(&error))
}
