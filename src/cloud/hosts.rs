//! Which hosts are a cloud's own. A tenant chooses the URL, and a token goes to no other host.

use regex::Regex;

use crate::api::Cloud;

/// Strict, since `NAME.s3.amazonaws.com` and `NAME.s3-us-west-2.amazonaws.com` are anyone's buckets.
pub const REGION: &str = r"[a-z]{2,4}(?:-[a-z]+)+-\d+";
pub const PUBLIC_ECR: &str = "public.ecr.aws";
const AWS: &str = r"amazonaws\.(?:com|com\.cn|eu)";
const LABEL: &str = "[a-z0-9-]+";

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Registry,
    Git,
    Cluster,
}

/// The groups of `pattern`, if it matches all of `text`.
pub fn parts(pattern: &str, text: &str) -> Option<Vec<String>> {
    let found = Regex::new(&format!("(?-u)^(?:{pattern})$")).ok()?.captures(text)?;
    Some(found.iter().skip(1).flatten().map(|group| group.as_str().to_owned()).collect())
}

/// Returns the host's region, which only AWS's have.
pub fn check(cloud: Cloud, purpose: Use, host: &str) -> Result<String, String> {
    let (pattern, example) = match (cloud, purpose) {
        (Cloud::Aws, Use::Registry) if host == PUBLIC_ECR => return Ok("us-east-1".into()),
        (Cloud::Aws, Use::Registry) => (
            format!(r"\d{{12}}\.dkr[.-]ecr(?:-fips)?\.({REGION})\.(?:{AWS}|on\.aws)"),
            "ACCOUNT.dkr.ecr.REGION.amazonaws.com",
        ),
        (Cloud::Aws, Use::Git) => {
            (format!(r"git-codecommit(?:-fips)?\.({REGION})\.{AWS}"), "git-codecommit.REGION.amazonaws.com")
        }
        // Other services have hosts in `api.aws` too, so there the name must be a cluster's id.
        (Cloud::Aws, Use::Cluster) => (
            format!(r"(?:{LABEL}\.)+{REGION}\.eks\.{AWS}|[0-9a-f]{{32}}(?:\.[a-z]{{2}}\d)?\.{REGION}\.api\.aws"),
            "ID.gr7.REGION.eks.amazonaws.com",
        ),
        (Cloud::Azure, Use::Registry) => (format!(r"(?:{LABEL}\.)+azurecr\.(?:io|cn|us)"), "NAME.azurecr.io"),
        (Cloud::Azure, Use::Git) => (format!(r"dev\.azure\.com|{LABEL}\.visualstudio\.com"), "dev.azure.com"),
        (Cloud::Azure, Use::Cluster) => (format!(r"(?:{LABEL}\.)+azmk8s\.io"), "NAME.hcp.REGION.azmk8s.io"),
        (Cloud::Gcp, Use::Registry) => {
            (format!(r"(?:{LABEL}\.)?gcr\.io|{LABEL}-docker\.pkg\.dev"), "REGION-docker.pkg.dev")
        }
        (Cloud::Gcp, Use::Git) => return Err("the provider gcp has no Git hosts".into()),
        (Cloud::Gcp, Use::Cluster) => {
            (format!(r"(?:{LABEL}\.)+gke\.goog|(?:{LABEL}-)?connectgateway\.googleapis\.com"), "ID.REGION.gke.goog")
        }
    };
    let found = parts(&pattern, &host.to_ascii_lowercase());
    let refusal =
        || format!("the provider {cloud} signs in only to its own hosts, such as {example}, and not to {host}");
    Ok(found.ok_or_else(refusal)?.pop().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use Cloud::{Aws, Azure, Gcp};
    use Use::{Cluster, Git, Registry};

    #[test]
    fn only_the_whole_name_of_a_providers_host_gets_a_token() {
        for (cloud, purpose, host, region) in [
            (Aws, Registry, "123456789012.dkr.ecr.eu-west-1.amazonaws.com", "eu-west-1"),
            (Aws, Registry, "123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
            (Aws, Registry, "123456789012.dkr-ecr.us-west-2.on.aws", "us-west-2"),
            (Aws, Registry, "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            (Aws, Registry, "public.ecr.aws", "us-east-1"),
            (Aws, Git, "git-codecommit.eu-central-1.amazonaws.com", "eu-central-1"),
            (Aws, Cluster, "A1B2.gr7.eu-west-1.eks.amazonaws.com", ""),
            (Aws, Cluster, "0123456789ABCDEF0123456789ABCDEF.gr7.eu-west-1.api.aws", ""),
            (Azure, Registry, "Shop.azurecr.io", ""),
            (Azure, Git, "dev.azure.com", ""),
            (Azure, Cluster, "shop-1.hcp.westeurope.azmk8s.io", ""),
            (Gcp, Registry, "eu.gcr.io", ""),
            (Gcp, Registry, "europe-west1-docker.pkg.dev", ""),
            (Gcp, Cluster, "gke-1a2b.europe-west1.gke.goog", ""),
        ] {
            assert_eq!(check(cloud, purpose, host).as_deref(), Ok(region), "{host}");
            for other in [format!("{host}.example.com"), format!("{host}:8443"), format!("example.com/{host}")] {
                assert!(check(cloud, purpose, &other).is_err(), "{other}");
            }
        }
        for (cloud, purpose, host) in [
            (Aws, Git, "git-codecommit.s3.amazonaws.com"),
            (Aws, Git, "git-codecommit.s3-us-west-2.amazonaws.com"),
            (Aws, Cluster, "shop.execute-api.eu-west-1.api.aws"),
            (Aws, Cluster, "0123456789abcdef0123456789abcdef.s3.eu-west-1.api.aws"),
            (Aws, Registry, "shop.azurecr.io"),
            (Azure, Registry, "notazurecr.io"),
            (Azure, Git, "shop.azurecr.io"),
            (Gcp, Registry, "notgcr.io"),
            (Gcp, Cluster, "203.0.113.7"),
        ] {
            assert!(check(cloud, purpose, host).is_err(), "{host}");
        }
    }
}
