//! ECR, CodeCommit and EKS.

pub mod keys;
mod signing;

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;
use url::Url;

use self::signing::{Request, Signer};
use super::account::Account;
use super::api::{Api, Endpoint, Login, ask_for_json, decode_text, field};
use super::endpoints::Service;
use super::hosts::{self, PUBLIC_ECR, REGION};
use crate::expiring::Expiring;

/// Of a signature for EKS or CodeCommit.
const SIGNATURE_LIFE: Duration = Duration::from_mins(15);

/// One identity in one region.
pub struct Session<'a> {
    api: &'a Api,
    signer: Signer,
}

pub struct ClusterName {
    pub region: String,
    name: String,
}

impl ClusterName {
    pub fn parse(arn: &str) -> Result<Self, String> {
        match hosts::parts(&format!(r"arn:aws[\w-]*:eks:({REGION}):\d+:cluster/([\w-]+)"), arn).as_deref() {
            Some([region, name]) => Ok(Self { region: region.clone(), name: name.clone() }),
            _ => Err("its cluster must be like arn:aws:eks:REGION:ACCOUNT:cluster/NAME".into()),
        }
    }
}

impl<'a> Session<'a> {
    pub async fn open(api: &'a Api, account: Option<&Account>, region: &str) -> Result<Self, String> {
        let keys = keys::get(api, account, region).await?;
        Ok(Self { api, signer: Signer { keys, region: region.to_owned(), now: Timestamp::now() } })
    }

    fn url(&self, service: Service) -> String {
        self.api.settings.url_in(service, &self.signer.region)
    }

    async fn call(&self, name: &str, request: Request<'_>) -> Result<Value, String> {
        let signed = self.signer.signed(self.api.http().await?, &request)?;
        ask_for_json(name, signed, self.signer.keys.session_token().as_slice()).await
    }

    /// A signature ends with the keys that made it.
    fn signature<T>(&self, value: T) -> Expiring<T> {
        let keys_end = self.signer.keys.expiry().and_then(|end| Timestamp::try_from(end).ok());
        Expiring { value, expires: keys_end.into_iter().chain([self.signer.now + SIGNATURE_LIFE]).min() }
    }

    pub async fn registry_login(&self, host: &str) -> Result<Expiring<Login>, String> {
        let (endpoint, service, api, place) = if host == PUBLIC_ECR {
            (Service::AwsEcrPublic, "ecr-public", "SpencerFrontendService", "/authorizationData")
        } else {
            (Service::AwsEcr, "ecr", "AmazonEC2ContainerRegistry_V20150921", "/authorizationData/0")
        };
        let (url, target) = (&format!("{}/", self.url(endpoint)), format!("{api}.GetAuthorizationToken"));
        let headers = &[("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)];
        let reply = self.call("ECR", Request { service, method: Method::POST, url, headers, body: "{}" }).await?;
        let token = decode_text(&field(&reply, &format!("{place}/authorizationToken"))?)?;
        let (user, password) = token.split_once(':').ok_or("ECR's token has no user")?;
        let end = reply.pointer(&format!("{place}/expiresAt")).and_then(Value::as_f64);
        Ok(Expiring {
            value: Login { user: user.into(), password: password.into() },
            expires: end.and_then(|second| Timestamp::from_second(second as i64).ok()),
        })
    }

    pub fn git_login(&self, url: &Url) -> Expiring<Login> {
        self.signature(self.signer.git_login(url))
    }

    pub fn cluster_token(&self, cluster: &ClusterName) -> Result<Expiring<String>, String> {
        Ok(self.signature(self.signer.cluster_token(&self.url(Service::AwsSts), &cluster.name)?))
    }

    pub async fn endpoints(&self, cluster: &ClusterName) -> Result<Vec<Endpoint>, String> {
        let url = &format!("{}/clusters/{}", self.url(Service::AwsEks), cluster.name);
        let reply =
            self.call("EKS", Request { service: "eks", method: Method::GET, url, headers: &[], body: "" }).await?;
        let authority = decode_text(&field(&reply, "/cluster/certificateAuthority/data")?)?;
        Ok(vec![Endpoint { address: field(&reply, "/cluster/endpoint")?, authority: Some(authority) }])
    }
}
