//! A stand-in for AWS, Azure and Google Cloud, under their real host names.
//!
//! The daemon reaches it as its proxy, which never dials out. Tokens of Kubernetes are checked by the real API server.
//! moto answers for AWS, and a real registry and real Git serve the files.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufReader, Write},
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::{SignedDuration, Timestamp};

use super::{
    Api, MOORLINE, Value, World,
    front::{self, Request, Response},
    http::{listen, read_head, self_signed_for},
    json,
    manifests::object,
    modules::cloud_tool,
    services::Service,
};

pub const ECR: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
pub const ACR: &str = "shop.azurecr.io";
pub const GAR: &str = "europe-docker.pkg.dev";
pub const CODECOMMIT: &str = "git-codecommit.eu-west-1.amazonaws.com";
pub const DEVOPS: &str = "dev.azure.com";
pub const EKS_CLUSTER: &str = "arn:aws:eks:eu-west-1:123456789012:cluster/far";
pub const AKS_CLUSTER: &str =
    "/subscriptions/0-1/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/far";
pub const GKE_CLUSTER: &str = "projects/shop/locations/europe-west1/clusters/far";
pub const POOL: &str = "projects/1/locations/global/workloadIdentityPools/clusters/providers/home";
const OTHER_HOSTS: &str = "*.eu-west-1.amazonaws.com api.ecr.eu-west-1.amazonaws.com api.ecr-public.us-east-1.amazonaws.com \
    sts.us-east-1.amazonaws.com public.ecr.aws login.microsoftonline.com management.azure.com *.googleapis.com";
const GKE_PROVIDER: &str = "identitynamespace:shop.svc.id.goog:https://container.googleapis.com/v1/projects/shop/locations/europe-west1/clusters/home";

#[derive(Clone)]
struct Grant {
    /// What it is good for.
    audience: String,
    identity: String,
}

#[derive(Default)]
pub struct State {
    /// The real servers' URLs.
    pub registry: String,
    pub git: String,
    pub cluster: String,
    /// Of the cluster, in base64.
    pub cluster_authority: String,
    /// By the secret.
    grants: HashMap<String, Grant>,
    /// All secrets that it has been shown or has made.
    pub secrets: Vec<String>,
    /// Each exchange of a token from Kubernetes, as `IDENTITY for ACCOUNT`.
    pub exchanges: Vec<String>,
    /// Each use of a registry, a Git host or the cluster, as `HOST by IDENTITY`.
    pub uses: Vec<String>,
    pub hosts: Vec<String>,
}

struct Site {
    home: Api,
    moto: String,
    state: Mutex<State>,
}

pub struct CloudStandIn {
    site: Arc<Site>,
    proxy: String,
    /// Of the metadata services, and of the cluster's webhook for tokens.
    pub plain: String,
    pub moto: Service,
}

fn in_an_hour() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(1)
}

fn refusal(why: &str) -> Response {
    Response::json(401, &json!({"error_description": why})).with("www-authenticate", "Basic realm=\"cloud\"")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.split_once(start)?.1.split(end).next()
}

impl Site {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn grant(&self, secret: &str, audience: &str, identity: &str) {
        let mut state = self.state();
        state.grants.insert(secret.into(), Grant { audience: audience.into(), identity: identity.into() });
        state.secrets.push(secret.into());
    }

    fn issue(&self, audience: &str, identity: &str) -> String {
        let secret = format!("test-only-{}", hex::encode(rand::random::<[u8; 12]>()));
        self.grant(&secret, audience, identity);
        secret
    }

    fn holder(&self, secret: &str, audience: &str) -> Option<String> {
        self.state().grants.get(secret).filter(|grant| grant.audience == audience).map(|grant| grant.identity.clone())
    }

    fn bearer(&self, request: &Request, audience: &str) -> Option<String> {
        self.holder(request.header("authorization").strip_prefix("Bearer ")?, audience)
    }

    /// The name of the account that a token from Kubernetes is of.
    fn review(&self, token: &str, audience: &str) -> Option<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token, "audiences": [audience]}});
        let reply = self.home.send("POST", "/apis/authentication.k8s.io/v1/tokenreviews", &review).ok()?;
        self.state().secrets.push(token.into());
        Some(reply["status"]["user"]["username"].as_str()?.rsplit(':').next()?.to_owned())
    }

    /// An identity named `stranger` trusts no account.
    fn exchange(&self, token: &str, audience: &str, identity: &str) -> Option<()> {
        let account = self.review(token, audience).filter(|_| identity != "stranger")?;
        self.state().exchanges.push(format!("{identity} for {account}"));
        Some(())
    }

    fn oauth(&self, audience: &str, identity: &str) -> Response {
        Response::json(200, &json!({"access_token": self.issue(audience, identity), "expires_in": 3599}))
    }

    fn aws_keys(&self, identity: &str) -> Response {
        let id = self.issue("aws", identity);
        Response::json(
            200,
            &json!({"AccessKeyId": id, "SecretAccessKey": "x", "Token": "session", "Expiration": in_an_hour()}),
        )
    }

    fn answer(&self, request: &Request) -> Response {
        let host = request.header("host").trim_end_matches(":443");
        self.state().hosts.push(host.into());
        let answered = match host {
            _ if request.path.starts_with("/v2/") || [CODECOMMIT, DEVOPS].contains(&host) => self.files(host, request),
            _ if host.ends_with(".amazonaws.com") => self.aws(host, request),
            _ if host.ends_with(".googleapis.com") => self.google(host, request),
            _ if host.starts_with("127.0.0.1:") => self.metadata(request),
            _ => self.azure(host, request),
        };
        // A server may echo what it was sent.
        answered.unwrap_or_else(|| refusal(&format!("not trusted: {}", request.parameter("client_assertion"))))
    }

    fn files(&self, host: &str, request: &Request) -> Option<Response> {
        let basic = request.header("authorization").strip_prefix("Basic ").unwrap_or_default();
        let basic = String::from_utf8(BASE64_STANDARD.decode(basic).ok()?).ok()?;
        let identity = match (host, basic.split_once(':').unwrap_or_default()) {
            (DEVOPS, _) => self.bearer(request, "499b84ac-1321-427f-aa17-267ca6975798")?,
            (CODECOMMIT, (user, signature)) if signature.len() == 80 => self.holder(user.split_once('%')?.0, "aws")?,
            (ECR | "public.ecr.aws", ("AWS", password)) | (ACR, ("00000000-0000-0000-0000-000000000000", password)) => {
                self.holder(password, host)?
            }
            (GAR, ("oauth2accesstoken", token)) => self.holder(token, "gcp")?,
            _ => return None,
        };
        let mut state = self.state();
        state.uses.push(format!("{host} by {identity}"));
        let server = if request.path.starts_with("/v2/") { state.registry.clone() } else { state.git.clone() };
        drop(state);
        Some(request.forward(&server))
    }

    fn aws(&self, host: &str, request: &Request) -> Option<Response> {
        if host.starts_with("sts.") {
            let role = request.parameter("RoleArn").rsplit('/').next()?.to_owned();
            self.exchange(&request.parameter("WebIdentityToken"), "sts.amazonaws.com", &role)?;
            let reply = request.forward(&self.moto);
            self.grant(between(str::from_utf8(&reply.body).ok()?, "<AccessKeyId>", "<")?, "aws", &role);
            return Some(reply);
        }
        let scope = Vec::from_iter(between(request.header("authorization"), "Credential=", ",")?.split('/'));
        let (identity, region, service) = (self.holder(scope[0], "aws")?, scope[2], scope[3]);
        if !host.ends_with(&format!("{service}.{region}.amazonaws.com"))
            || request.header("x-amz-security-token").is_empty()
        {
            return None;
        }
        let login = |host| {
            let token = BASE64_STANDARD.encode(format!("AWS:{}", self.issue(host, &identity)));
            json!({"authorizationToken": token, "expiresAt": in_an_hour().as_second() as f64 + 0.5})
        };
        let reply = match (service, &*request.path) {
            // moto's own token has expired long ago.
            ("ecr", "/") if request.forward(&self.moto).code == 200 => json!({"authorizationData": [login(ECR)]}),
            ("ecr-public", "/") if request.header("x-amz-target") == "SpencerFrontendService.GetAuthorizationToken" => {
                json!({"authorizationData": login("public.ecr.aws")})
            }
            ("eks", "/clusters/far") => {
                let state = self.state();
                json!({"cluster": {"endpoint": state.cluster, "certificateAuthority": {"data": state.cluster_authority}}})
            }
            ("kms", _) => return Some(request.forward(&self.moto)),
            _ => return None,
        };
        Some(Response::json(200, &reply))
    }

    fn azure(&self, host: &str, request: &Request) -> Option<Response> {
        match (host, request.path.split('?').next()?) {
            ("login.microsoftonline.com", "/tenant-1/oauth2/v2.0/token") => {
                let client = request.parameter("client_id");
                let is_sound = request.parameter("grant_type") == "client_credentials"
                    && request.parameter("client_assertion_type")
                        == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
                self.exchange(&request.parameter("client_assertion"), "api://AzureADTokenExchange", &client)
                    .filter(|()| is_sound)?;
                Some(self.oauth(request.parameter("scope").strip_suffix("/.default")?, &client))
            }
            (ACR, "/oauth2/exchange") if request.parameter("service") == ACR => {
                let identity =
                    self.holder(&request.parameter("access_token"), "https://containerregistry.azure.net")?;
                let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": in_an_hour().as_second()}).to_string());
                let token = format!("{}.{claims}.x", self.issue("", ""));
                self.grant(&token, ACR, &identity);
                Some(Response::json(200, &json!({"refresh_token": token})))
            }
            ("management.azure.com", path) if path == format!("{AKS_CLUSTER}/listClusterUserCredential") => {
                self.bearer(request, "https://management.azure.com").filter(|_| request.method == "POST")?;
                let state = self.state();
                let file = format!(
                    "clusters:\n- cluster:\n    server: {}\n    certificate-authority-data: {}\n",
                    state.cluster, state.cluster_authority
                );
                Some(Response::json(
                    200,
                    &json!({"kubeconfigs": [{"name": "clusterUser", "value": BASE64_STANDARD.encode(file)}]}),
                ))
            }
            _ => None,
        }
    }

    fn google(&self, host: &str, request: &Request) -> Option<Response> {
        match host {
            "sts.googleapis.com" if request.path == "/v1/token" => {
                let audience = match request.parameter("audience") {
                    provider if provider == GKE_PROVIDER => "shop.svc.id.goog".to_owned(),
                    provider => {
                        Some(provider).filter(|provider| *provider == format!("//iam.googleapis.com/{POOL}"))?
                    }
                };
                self.exchange(&request.parameter("subject_token"), &audience, "pool")?;
                Some(self.oauth("gcp", "pool"))
            }
            "iamcredentials.googleapis.com" if request.path.ends_with(":generateAccessToken") => {
                self.bearer(request, "gcp").filter(|identity| identity == "pool")?;
                let token = self.issue("gcp", between(&request.path, "/v1/projects/-/serviceAccounts/", "@")?);
                Some(Response::json(200, &json!({"accessToken": token, "expireTime": in_an_hour()})))
            }
            "container.googleapis.com" if request.path == format!("/v1/{GKE_CLUSTER}") => {
                self.bearer(request, "gcp")?;
                let state = self.state();
                let cluster = json!({"endpoint": state.cluster.strip_prefix("https://"), "masterAuth": {"clusterCaCertificate": state.cluster_authority}});
                Some(Response::json(200, &cluster))
            }
            _ => None,
        }
    }

    fn metadata(&self, request: &Request) -> Option<Response> {
        let (path, text) = (request.path.split('?').next()?, |text: &str| Some(Response::new(200, text)));
        if let Some(path) =
            path.strip_prefix("/computeMetadata/v1/").filter(|_| request.header("metadata-flavor") == "Google")
        {
            return match path {
                "project/project-id" => text("shop"),
                "instance/attributes/cluster-location" => text("europe-west1"),
                "instance/attributes/cluster-name" => text("home"),
                "instance/service-accounts/default/token" => Some(self.oauth("gcp", "node")),
                _ => None,
            };
        }
        let has_session = request.header("x-aws-ec2-metadata-token") == "session";
        match path {
            "/latest/api/token" if request.method == "PUT" => text("session"),
            "/latest/meta-data/iam/security-credentials/" if has_session => text("node\n"),
            "/latest/meta-data/iam/security-credentials/node" if has_session => Some(self.aws_keys("node")),
            "/pod-identity" => {
                Some(self.aws_keys(&format!(
                    "pod-{}",
                    self.review(request.header("authorization"), "pods.eks.amazonaws.com")?
                )))
            }
            "/metadata/identity/oauth2/token" if request.header("metadata") == "true" => {
                let token = self.issue(&request.parameter("resource"), "node");
                Some(Response::json(200, &json!({"access_token": token, "expires_in": "3599"})))
            }
            "/review" => {
                let mut review: Value = serde_json::from_slice(&request.body).ok()?;
                let identity = self.cluster_user(review["spec"]["token"].as_str()?);
                self.state().uses.extend(identity.iter().map(|identity| format!("cluster by {identity}")));
                review["status"] = json!({"authenticated": identity.is_some(), "user": {"username": identity, "groups": ["system:masters"]}});
                Some(Response::json(200, &review))
            }
            _ => None,
        }
    }

    fn cluster_user(&self, token: &str) -> Option<String> {
        if let Some(url) = token.strip_prefix("k8s-aws-v1.") {
            let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(url).ok()?).ok()?;
            let query = url.strip_prefix("https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&")?;
            return self.holder(between(query, "X-Amz-Credential=", "%2F")?, "aws");
        }
        let address = self.state().cluster.clone();
        let of_cloud =
            ["6dae42f8-4368-4678-94ff-3960e28e3630", "gcp"].iter().find_map(|audience| self.holder(token, audience));
        of_cloud.or_else(|| self.review(token, &address))
    }
}

impl CloudStandIn {
    /// `None` if moto is not installed.
    pub fn start(w: &World) -> Option<Self> {
        let (moto, directory) = (Service::moto(&cloud_tool("bin/moto_server")?, &w.file("")), w.file("clouds"));
        fs::create_dir(&directory).unwrap();
        let hosts = [ECR, ACR, GAR, DEVOPS].into_iter().chain(OTHER_HOSTS.split(' '));
        let (acceptor, _) =
            self_signed_for(&directory, &Vec::from_iter(hosts.map(|host| format!("DNS:{host}"))).join(","));
        let site =
            Arc::new(Site { home: w.api.clone(), moto: format!("http://{}", moto.address), state: Mutex::default() });
        let (for_proxy, for_plain) = (site.clone(), site.clone());
        let proxy = listen(move |mut stream| {
            let (line, _) = read_head(&mut BufReader::new(&stream))?;
            for_proxy.state().hosts.push(line[1].clone());
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            front::serve(acceptor.accept(stream).map_err(io::Error::other)?, |request| for_proxy.answer(request))
        });
        let plain = format!("http://{}", front::start(move |request| for_plain.answer(request)));
        Some(Self { site, proxy: format!("http://127.0.0.1:{proxy}"), plain, moto })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.site.state()
    }

    /// Nothing that it has made so far is valid any more.
    pub fn expire_all(&self) {
        self.state().grants.clear();
    }

    pub fn account_of(&self, token: &str, audience: &str) -> Option<String> {
        self.site.review(token, audience)
    }

    /// A daemon that can reach no cloud but this one.
    pub fn daemon(&self, w: &World) -> Command {
        let mut daemon = w.command(MOORLINE);
        daemon.args(["run", "--allow-local-repos"]);
        daemon.args(["aws", "azure", "gcp"].map(|cloud| format!("--cloud-endpoint={cloud}-metadata={}", self.plain)));
        daemon.env("HTTPS_PROXY", &self.proxy).env("SSL_CERT_FILE", w.file("clouds/tls.crt"));
        daemon
    }

    #[track_caller]
    pub fn assert_nothing_leaked(&self, w: &World) {
        let resources = ["ocirepo", "helmrepo", "gitrepo", "ks", "tf", "events"].map(|kind| w.get(kind).to_string());
        let told = resources.concat() + &w.log();
        let secrets = self.state().secrets.clone();
        assert!(!secrets.is_empty());
        assert_eq!(secrets.iter().find(|secret| !secret.is_empty() && told.contains(*secret)), None);
    }
}

/// A service account that is `identity` in each cloud.
pub fn cloud_account(name: &str, identity: &str) -> Value {
    let annotations = json!({
        "eks.amazonaws.com/role-arn": format!("arn:aws:iam::123456789012:role/{identity}"),
        "azure.workload.identity/client-id": identity,
        "azure.workload.identity/tenant-id": "tenant-1",
        "iam.gke.io/gcp-service-account": format!("{identity}@shop.iam.gserviceaccount.com"),
    });
    object("v1", "ServiceAccount", name, json!({"metadata": {"annotations": annotations}}))
}
