//! Durations as Go writes them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const SHORTEST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_hours(10 * 365 * 24);

/// A duration such as `90s`, `1.5h` or `1h30m`, from 100 ms to ten years.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct GoDuration(pub(crate) Duration);

/// The text is not a duration, or is out of range.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration from 100ms to 87600h; write it like 30s, 10m or 1h30m")]
pub struct InvalidDuration(String);

impl GoDuration {
    pub(crate) const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<GoDuration> for Duration {
    fn from(duration: GoDuration) -> Self {
        duration.0
    }
}

impl FromStr for GoDuration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        parse_unsigned(text)
            .filter(|total| (SHORTEST..=LONGEST).contains(total))
            .map(Self)
            .ok_or_else(|| InvalidDuration(text.to_owned()))
    }
}

fn parse_unsigned(text: &str) -> Option<Duration> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    text.parse::<kube::core::Duration>().ok().map(Duration::from)
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.0.as_millis();
        if left == 0 {
            return f.write_str("0s");
        }
        for (unit, size) in [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
            if left >= size {
                write!(f, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for GoDuration {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, InvalidDuration> {
        text.parse()
    }
}

impl From<GoDuration> for String {
    fn from(duration: GoDuration) -> Self {
        duration.to_string()
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"})
    }
}

/// As a [`GoDuration`], but it may be `0s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "GoDuration")]
pub struct Delay(pub(crate) Duration);

impl TryFrom<String> for Delay {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, InvalidDuration> {
        let is_zero = parse_unsigned(&text) == Some(Duration::ZERO);
        if is_zero { Ok(Self::default()) } else { text.parse().map(|GoDuration(duration)| Self(duration)) }
    }
}

impl From<Delay> for String {
    fn from(delay: Delay) -> Self {
        GoDuration(delay.0).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_compounds_and_decimals() {
        for (text, canonical) in [("90s", "1m30s"), ("1.5h", "1h30m"), ("1h0m5s", "1h5s"), ("250ms", "250ms")] {
            assert_eq!(text.parse::<GoDuration>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn refuses_days_signs_zero_and_overflow() {
        for text in ["", "5", "1d", "-1s", "1h-5m", "0s", "s", "1 s", "1e3s", "99999999999999999999999h"] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }
}
