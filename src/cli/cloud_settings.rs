//! How the clouds are reached, for `run` and for `preview`.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use serde::Deserialize;

use super::Result;
use crate::api::GoDuration;
use crate::cloud::{Clouds, DEFAULT_MAX_AGE, Settings};

#[derive(Args, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "Cloud identity")]
pub struct CloudFlags {
    /// Reach a cloud's service at another address, such as aws-sts=https://sts-fips.{region}.amazonaws.com; may be repeated
    #[arg(long = "cloud-endpoint", env = "MOORLINE_CLOUD_ENDPOINTS", value_delimiter = ',', value_name = "NAME=URL")]
    endpoints: Option<Vec<String>>,
    /// The longest that a cloud's token is used before it is renewed, from 1s to 1h [default: 1h]
    #[arg(long = "cloud-token-max-age", env = "MOORLINE_CLOUD_TOKEN_MAX_AGE", value_name = "DURATION")]
    token_max_age: Option<GoDuration>,
}

impl CloudFlags {
    pub fn or(self, other: Self) -> Self {
        Self {
            endpoints: self.endpoints.or(other.endpoints),
            token_max_age: self.token_max_age.or(other.token_max_age),
        }
    }

    pub fn into_clouds(self) -> Result<Arc<Clouds>> {
        let max_age = self.token_max_age.map_or(DEFAULT_MAX_AGE, Duration::from);
        if !(Duration::from_secs(1)..=DEFAULT_MAX_AGE).contains(&max_age) {
            return Err("--cloud-token-max-age must be from 1s to 1h".into());
        }
        let settings = Settings::new(&self.endpoints.unwrap_or_default(), max_age);
        Ok(Clouds::new(settings.map_err(|why| format!("--cloud-endpoint {why}"))?))
    }
}
