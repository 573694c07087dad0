//! Where the clouds' services are.

use std::collections::HashMap;
use std::env;
use std::time::Duration;

use strum::{Display, EnumString, VariantNames};

use crate::outbound;

pub const DEFAULT_MAX_AGE: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Service {
    AwsSts,
    AwsEcr,
    AwsEcrPublic,
    AwsEks,
    AwsMetadata,
    AzureAuthority,
    AzureManagement,
    AzureMetadata,
    GcpSts,
    GcpIam,
    GcpContainer,
    GcpMetadata,
}

pub struct Settings {
    endpoints: HashMap<Service, String>,
    /// The longest that a token is kept.
    pub max_age: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { endpoints: HashMap::new(), max_age: DEFAULT_MAX_AGE }
    }
}

impl Settings {
    /// Each of `endpoints` is `NAME=URL`.
    pub fn new(endpoints: &[String], max_age: Duration) -> Result<Self, String> {
        let mut settings = Self { max_age, ..Self::default() };
        for endpoint in endpoints {
            let named = endpoint.split_once('=').and_then(|(name, url)| Some((name.trim().parse().ok()?, url.trim())));
            let (service, url) =
                named.ok_or_else(|| format!("must be NAME=URL, with a name from {}", Service::VARIANTS.join(", ")))?;
            outbound::parse_url(&url.replace("{region}", "region")).map_err(|why| format!("{service} {why}"))?;
            settings.endpoints.insert(service, url.trim_end_matches('/').to_owned());
        }
        Ok(settings)
    }

    pub fn chosen(&self, service: Service) -> Option<&str> {
        self.endpoints.get(&service).map(String::as_str)
    }

    /// Without a closing slash.
    pub fn url(&self, service: Service) -> String {
        self.url_in(service, "")
    }

    pub fn url_in(&self, service: Service, region: &str) -> String {
        if let Some(chosen) = self.chosen(service) {
            return chosen.replace("{region}", region);
        }
        let aws = match region.split('-').next() {
            Some("cn") => "amazonaws.com.cn",
            Some("eusc") => "amazonaws.eu",
            _ => "amazonaws.com",
        };
        match service {
            Service::AwsSts => format!("https://sts.{region}.{aws}"),
            Service::AwsEcr => format!("https://api.ecr.{region}.{aws}"),
            Service::AwsEcrPublic => format!("https://api.ecr-public.{region}.{aws}"),
            Service::AwsEks => format!("https://eks.{region}.{aws}"),
            Service::AwsMetadata | Service::AzureMetadata => "http://169.254.169.254".into(),
            Service::AzureAuthority => match env::var("AZURE_AUTHORITY_HOST") {
                Ok(host) => host.trim_end_matches('/').into(),
                Err(_) => "https://login.microsoftonline.com".into(),
            },
            Service::AzureManagement => match self.url(Service::AzureAuthority) {
                authority if authority.ends_with(".cn") => "https://management.chinacloudapi.cn".into(),
                authority if authority.ends_with(".us") => "https://management.usgovcloudapi.net".into(),
                _ => "https://management.azure.com".into(),
            },
            Service::GcpSts => "https://sts.googleapis.com".into(),
            Service::GcpIam => "https://iamcredentials.googleapis.com".into(),
            Service::GcpContainer => "https://container.googleapis.com".into(),
            Service::GcpMetadata => "http://metadata.google.internal".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_follows_the_region_unless_it_is_set() {
        let set = |endpoint: &str| Settings::new(&[endpoint.into()], DEFAULT_MAX_AGE);
        let settings = set("aws-sts=https://sts-fips.{region}.amazonaws.com/").unwrap();
        assert_eq!(settings.url_in(Service::AwsSts, "us-east-2"), "https://sts-fips.us-east-2.amazonaws.com");
        assert_eq!(settings.url_in(Service::AwsEcr, "cn-north-1"), "https://api.ecr.cn-north-1.amazonaws.com.cn");
        assert!(["sts=https://a.example", "aws-sts", "aws-sts=a.example"].iter().all(|wrong| set(wrong).is_err()));
    }
}
