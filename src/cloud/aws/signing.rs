//! Signature Version 4, for requests, EKS and CodeCommit.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    self, SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings,
};
use aws_sigv4::sign::v4;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use reqwest::{Client, Method, RequestBuilder};
use sha2::{Digest, Sha256};
use url::Url;

use crate::cloud::api::Login;

/// Signs for one region, at one time.
pub struct Signer {
    pub keys: Credentials,
    pub region: String,
    pub now: Timestamp,
}

pub struct Request<'a> {
    pub service: &'a str,
    pub method: Method,
    pub url: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'static str,
}

impl Signer {
    fn sign(&self, request: &Request, settings: SigningSettings) -> Result<SigningInstructions, String> {
        let identity = self.keys.clone().into();
        let params = v4::SigningParams::builder().identity(&identity).region(&self.region).name(request.service);
        let params = params.time(self.now.into()).settings(settings).build().map_err(|error| error.to_string())?;
        let (headers, body) = (request.headers.iter().copied(), SignableBody::Bytes(request.body.as_bytes()));
        let signable = SignableRequest::new(request.method.as_str(), request.url, headers, body);
        let signed = signable.and_then(|signable| http_request::sign(signable, &params.into()));
        Ok(signed.map_err(|error| format!("could not sign a request: {error}"))?.into_parts().0)
    }

    pub fn signed(&self, client: &Client, request: &Request) -> Result<RequestBuilder, String> {
        let signature = self.sign(request, SigningSettings::default())?;
        let mut builder = client.request(request.method.clone(), request.url).body(request.body);
        for (name, value) in request.headers.iter().copied().chain(signature.headers()) {
            builder = builder.header(name, value);
        }
        Ok(builder)
    }

    /// The cluster learns who calls by making this request to STS.
    pub fn cluster_token(&self, sts: &str, cluster: &str) -> Result<String, String> {
        let url = format!("{sts}/?Action=GetCallerIdentity&Version=2011-06-15");
        let headers = &[("x-k8s-aws-id", cluster)];
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        // EKS takes it for 15 minutes, whatever this says.
        settings.expires_in = Some(Duration::from_secs(60));
        let signature =
            self.sign(&Request { service: "sts", method: Method::GET, url: &url, headers, body: "" }, settings)?;
        let mut url = Url::parse(&url).map_err(|error| error.to_string())?;
        url.query_pairs_mut().extend_pairs(signature.params());
        Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url.as_str())))
    }

    /// CodeCommit's own variant: the method is `GIT`, the time has no zone, and there is no hash of a body.
    pub fn git_login(&self, url: &Url) -> Login {
        let (region, time) = (&self.region, self.now.strftime("%Y%m%dT%H%M%S").to_string());
        let request = format!("GIT\n{}\n\nhost:{}\n\nhost\n", url.path(), url.host_str().unwrap_or_default());
        let scope = format!("{}/{region}/codecommit/aws4_request", self.now.strftime("%Y%m%d"));
        let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(Sha256::digest(request)));
        let key =
            v4::generate_signing_key(self.keys.secret_access_key(), SystemTime::from(self.now), region, "codecommit");
        let session = self.keys.session_token().map(|token| format!("%{token}")).unwrap_or_default();
        Login {
            user: format!("{}{session}", self.keys.access_key_id()),
            password: format!("{time}Z{}", v4::calculate_signature(key, text.as_bytes())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are what botocore's signer makes of the same input.
    #[test]
    fn signatures_are_those_of_the_aws_sdk() {
        let keys = Credentials::new("AKIDEXAMPLE", "test-only", Some("session/+=".into()), None, "test");
        let signer = Signer { keys, region: "eu-west-1".into(), now: "2026-01-02T03:04:05Z".parse().unwrap() };
        let login = signer.git_login(&"https://git-codecommit.eu-west-1.amazonaws.com/v1/repos/infra".parse().unwrap());
        assert_eq!(login.user, "AKIDEXAMPLE%session/+=");
        assert_eq!(login.password, "20260102T030405Z6df56571d92abd40b4aa033ef286beca3ac06d50c66e42ad0dd5ef093314ff52");

        let token = signer.cluster_token("https://sts.eu-west-1.amazonaws.com", "prod").unwrap();
        let url = BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.").unwrap()).unwrap();
        let url = Url::parse(str::from_utf8(&url).unwrap()).unwrap();
        let value = |name: &str| url.query_pairs().find(|(key, _)| key == name).unwrap().1;
        assert_eq!([value("X-Amz-SignedHeaders"), value("X-Amz-Security-Token")], ["host;x-k8s-aws-id", "session/+="]);
        assert_eq!(value("X-Amz-Signature"), "12fb0b9e9f5f2137c27b8a6c6402a00744938db532ff67db3cf06d0684c26410");
    }
}
