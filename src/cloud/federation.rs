//! Gives a program the cloud identities of a service account: token files, and the variables that the clouds' SDKs read.

use std::convert::Infallible;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::account::Account;
use super::api::Api;
use super::endpoints::Service;
use super::{aws, azure, gcp};
use crate::process::blocking;

const RETRY: Duration = Duration::from_secs(10);

struct TokenFile {
    path: PathBuf,
    audience: String,
}

pub struct Federation {
    account: Account,
    files: Vec<TokenFile>,
    max_age: Duration,
    pub variables: Vec<(&'static str, String)>,
    /// All that were written, for masking.
    tokens: Mutex<Vec<String>>,
    renew_at: Mutex<Instant>,
}

impl Federation {
    /// `None` if the account's annotations name no cloud. The program must not be able to write to `directory`.
    pub(super) async fn lay_out(api: &Api, account: Account, directory: &Path) -> Result<Option<Self>, String> {
        let (mut files, mut variables) = (Vec::new(), Vec::new());
        let mut token_file = |name: &str, audience: &str| {
            files.push(TokenFile { path: directory.join(name), audience: audience.to_owned() });
            directory.join(name).to_string_lossy().into_owned()
        };
        if let Some(role) = aws::keys::role_of(&account)? {
            variables.extend([
                ("AWS_ROLE_ARN", role),
                ("AWS_ROLE_SESSION_NAME", aws::keys::session_name(&account)),
                ("AWS_WEB_IDENTITY_TOKEN_FILE", token_file("aws-token", aws::keys::AUDIENCE)),
            ]);
            // EKS gives a Pod its region along with its role.
            let region = env::var("AWS_REGION").ok();
            let sts = api.settings.chosen(Service::AwsSts).filter(|url| region.is_some() || !url.contains("{region}"));
            let sts = sts.map(|_| api.settings.url_in(Service::AwsSts, region.as_deref().unwrap_or_default()));
            variables.extend(sts.map(|url| ("AWS_ENDPOINT_URL_STS", url)));
            variables.extend(region.map(|region| ("AWS_REGION", region)));
        }
        if let Some(azure::Application { client, tenant }) = azure::Application::of(&account)? {
            let file = token_file("azure-token", azure::AUDIENCE);
            variables.extend([
                ("AZURE_CLIENT_ID", client.clone()),
                ("AZURE_TENANT_ID", tenant.clone()),
                ("AZURE_FEDERATED_TOKEN_FILE", file.clone()),
                ("AZURE_AUTHORITY_HOST", format!("{}/", api.settings.url(Service::AzureAuthority))),
                // Terraform's providers and backend have names of their own.
                ("ARM_CLIENT_ID", client),
                ("ARM_TENANT_ID", tenant),
                ("ARM_OIDC_TOKEN_FILE_PATH", file),
                ("ARM_USE_OIDC", "true".into()),
            ]);
        }
        if gcp::Pool::is_named_by(&account) {
            let (pool, path) = (gcp::Pool::of(api, &account).await?, directory.join("gcp-credentials.json"));
            write(&path, pool.credentials_file(&token_file("gcp-token", &pool.audience)).to_string()).await?;
            variables.push(("GOOGLE_APPLICATION_CREDENTIALS", path.to_string_lossy().into_owned()));
        }
        if files.is_empty() {
            return Ok(None);
        }
        let (tokens, renew_at) = (Mutex::default(), Mutex::new(Instant::now()));
        let federation = Self { account, files, max_age: api.settings.max_age, variables, tokens, renew_at };
        federation.renew().await?;
        Ok(Some(federation))
    }

    async fn renew(&self) -> Result<(), String> {
        let mut wait = self.max_age;
        for TokenFile { path, audience } in &self.files {
            let token = self.account.token(&[audience]).await?;
            wait = wait.min(token.renew_in(self.max_age));
            self.tokens.lock().push(token.value.clone());
            write(path, token.value).await?;
        }
        *self.renew_at.lock() = Instant::now() + wait;
        Ok(())
    }

    async fn keep_renewed(&self) -> Infallible {
        loop {
            let due = *self.renew_at.lock();
            sleep_until(due).await;
            if let Err(why) = self.renew().await {
                tracing::warn!("{why}");
                *self.renew_at.lock() = Instant::now() + RETRY;
            }
        }
    }

    pub async fn renewed_during<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            done = work => done,
            never = self.keep_renewed() => match never {},
        }
    }

    pub fn tokens(&self) -> Vec<String> {
        self.tokens.lock().clone()
    }
}

/// The program may read the file at any moment, so it is replaced whole.
async fn write(path: &Path, content: String) -> Result<(), String> {
    let path = path.to_owned();
    let replace = move || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(content.as_bytes())?;
        file.persist(&path)?;
        Ok(())
    };
    blocking(replace).await.map_err(|error: std::io::Error| format!("could not write a token's file: {error}"))
}
