//! Gets AWS's keys, for a service account or for the daemon.

use std::env;

use aws_credential_types::Credentials;
use jiff::Timestamp;
use serde_json::Value;

use crate::cloud::account::Account;
use crate::cloud::api::{Api, ask, ask_for_json, element, field, token_file};
use crate::cloud::endpoints::Service;

pub const AUDIENCE: &str = "sts.amazonaws.com";
const ROLE: &str = "eks.amazonaws.com/role-arn";
const LONGEST_SESSION_NAME: usize = 64;

pub fn role_of(account: &Account) -> Result<Option<String>, String> {
    account.annotation(ROLE, r"arn:aws[\w-]*:iam::\d+:role/[\w+=,.@/-]+")
}

/// CloudTrail shows it.
pub fn session_name(account: &Account) -> String {
    format!("moorline.{}.{}", account.namespace, account.name).chars().take(LONGEST_SESSION_NAME).collect()
}

pub async fn get(api: &Api, account: Option<&Account>, region: &str) -> Result<Credentials, String> {
    let Some(account) = account else { return own(api, region).await };
    let role = role_of(account)?.ok_or_else(|| account.lacks(ROLE))?;
    assume(api, region, &role, &session_name(account), &account.token(&[AUDIENCE]).await?.value).await
}

/// In the order of AWS's SDKs.
async fn own(api: &Api, region: &str) -> Result<Credentials, String> {
    if let (Ok(id), Ok(secret)) = (env::var("AWS_ACCESS_KEY_ID"), env::var("AWS_SECRET_ACCESS_KEY")) {
        return Ok(Credentials::new(id, secret, env::var("AWS_SESSION_TOKEN").ok(), None, "variables"));
    }
    if let (Ok(role), Some(token)) = (env::var("AWS_ROLE_ARN"), token_file("AWS_WEB_IDENTITY_TOKEN_FILE").await?) {
        return assume(api, region, &role, "moorline", &token).await;
    }
    if let Ok(url) = env::var("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
        let token = token_file("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").await?.unwrap_or_default();
        let request = api.direct().await?.get(url).header("authorization", &token);
        return from_json(&ask_for_json("the EKS Pod Identity Agent", request, &[&token]).await?);
    }
    let none = "the daemon has no AWS identity from IRSA or Pod Identity";
    if env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(none.into());
    }
    of_node(api).await.map_err(|why| format!("{none}, and {why}"))
}

async fn of_node(api: &Api) -> Result<Credentials, String> {
    const NAME: &str = "EC2's metadata service";
    let (client, base) = (api.direct().await?, api.settings.url(Service::AwsMetadata));
    let session = client.put(format!("{base}/latest/api/token")).header("x-aws-ec2-metadata-token-ttl-seconds", "60");
    let session = ask(NAME, session, &[]).await?;
    let get = |role: &str| {
        let url = format!("{base}/latest/meta-data/iam/security-credentials/{role}");
        client.get(url).header("x-aws-ec2-metadata-token", &session)
    };
    let role = ask(NAME, get(""), &[&session]).await?;
    from_json(&ask_for_json(NAME, get(role.trim()), &[&session]).await?)
}

fn from_json(reply: &Value) -> Result<Credentials, String> {
    temporary(|name| field(reply, &format!("/{name}")), "Token")
}

fn temporary(read: impl Fn(&str) -> Result<String, String>, token: &str) -> Result<Credentials, String> {
    let expires: Timestamp = read("Expiration")?.parse().map_err(|_| "the cloud's reply has no valid Expiration")?;
    Ok(Credentials::new(
        read("AccessKeyId")?,
        read("SecretAccessKey")?,
        Some(read(token)?),
        Some(expires.into()),
        "role",
    ))
}

async fn assume(api: &Api, region: &str, role: &str, session: &str, token: &str) -> Result<Credentials, String> {
    let form = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role),
        ("RoleSessionName", session),
        ("WebIdentityToken", token),
    ];
    let request = api.http().await?.post(api.settings.url_in(Service::AwsSts, region)).form(&form);
    let reply = ask("AWS STS", request, &[token]).await.map_err(|why| format!("could not assume {role}: {why}"))?;
    temporary(|name| element(&reply, name).ok_or_else(|| format!("the reply of AWS STS has no {name}")), "SessionToken")
}
