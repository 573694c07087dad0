//! The tour of a pull request, on a local Gitea.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use reqwest::Method;
use serde_json::{Value, json};

use super::gitea::{Gitea, OWNER};
use super::{Demo, IMAGE, banner, is_active, scratch, shop, web};
use crate::api::crd::GIT_REPOSITORY;
use crate::api::names::HOME_NAMESPACE;
use crate::cli::Result;
use crate::cli::output::say;
use crate::cluster::{Patch, Route, text};

pub const AUTHOR: &str = "author";
pub const REVIEWER: &str = "reviewer";
const REPOSITORY: &str = "repos/moorline/infra";

/// Makes the repository, and returns its URL.
pub async fn prepare(gitea: &Gitea) -> Result<String> {
    let call = async |method, path: &str, body| gitea.call(OWNER, method, path, body).await;
    call(Method::POST, "user/repos", json!({"name": "infra", "default_branch": "main", "auto_init": true})).await?;
    let with_rule =
        |text: &str| text.replace("  approvePlan: safe\n", "  approvePlan: safe\n  approval: {pullRequests: true}\n");
    let file = |(path, text): &(&str, &str)| json!({"operation": "create", "path": path, "content": BASE64_STANDARD.encode(with_rule(text))});
    let commit = json!({"message": "Open the shop", "files": Value::from_iter(scratch::SHOP.iter().map(file))});
    call(Method::POST, &format!("{REPOSITORY}/contents"), commit).await?;
    for user in [AUTHOR, REVIEWER] {
        call(Method::PUT, &format!("{REPOSITORY}/collaborators/{user}"), json!({"permission": "write"})).await?;
    }
    let protection = json!({"rule_name": "main", "required_approvals": 1});
    call(Method::POST, &format!("{REPOSITORY}/branch_protections"), protection).await?;
    Ok(format!("{}/{OWNER}/infra.git", gitea.url))
}

async fn propose(gitea: &Gitea) -> Result<()> {
    let read =
        async |path: &str| gitea.call(AUTHOR, Method::GET, &format!("{REPOSITORY}/contents/{path}"), Value::Null).await;
    let (web, banner) = (read("shop/web.yaml").await?, read("shop/banner.yaml").await?);
    let raised =
        String::from_utf8(BASE64_STANDARD.decode(text(&web, "/content"))?)?.replace("nginx:1.27", "nginx:1.28");
    let files = json!([
        {"operation": "update", "path": web["path"], "sha": web["sha"], "content": BASE64_STANDARD.encode(raised)},
        {"operation": "delete", "path": banner["path"], "sha": banner["sha"]},
    ]);
    let title = "Raise nginx, and end the sale";
    let commit = json!({"message": title, "branch": "main", "new_branch": "raise", "files": files});
    gitea.call(AUTHOR, Method::POST, &format!("{REPOSITORY}/contents"), commit).await?;
    let request = json!({"title": title, "base": "main", "head": "raise"});
    gitea.until(AUTHOR, Method::POST, &format!("{REPOSITORY}/pulls"), request, |_| true).await.map(drop)
}

/// Waits until the comment has these words, and prints it.
async fn show_comment(gitea: &Gitea, words: &str, lines: usize) -> Result<()> {
    let path = format!("{REPOSITORY}/issues/1/comments");
    let all = gitea.until(OWNER, Method::GET, &path, Value::Null, |all| text(all, "/0/body").contains(words)).await?;
    say("");
    text(&all, "/0/body")
        .lines()
        .take_while(|line| !line.starts_with('<'))
        .take(lines)
        .for_each(|line| say(format!("   {line}").trim_end()));
    Ok(())
}

impl Demo {
    pub(super) async fn pull_request(
        &self,
        gitea: &Gitea,
        link: impl Fn() -> Result<String>,
        unattended: bool,
    ) -> Result<()> {
        say(
            "\n1. First sync, from a Gitea on loopback. Its branch main is protected, and `shop` has approval.pullRequests.",
        );
        self.until("the first sync", &shop(), is_active).await?;
        let secret = json!({"metadata": {"name": "host"}, "stringData": {"token": gitea.token().await?}});
        self.client.create(&Route::of::<Secret>().collection(HOME_NAMESPACE), &secret).await?;
        let settings = json!({"provider": "gitea", "secretRef": {"name": "host"}, "cluster": "demo"});
        let source = Route::moorline(&GIT_REPOSITORY).object(HOME_NAMESPACE, "root");
        self.client
            .patch(&source, Patch::Merge, &json!({"spec": {"interval": "1s", "pullRequests": settings}}))
            .await?;

        say("\n2. A pull request raises the image and removes a ConfigMap. The daemon comments with the plan.");
        propose(gitea).await?;
        show_comment(gitea, "1 to delete, 1 to update", usize::MAX).await?;

        say(format!(
            "\n3. Your turn. Sign in as {REVIEWER} with the password {}, approve it, and merge it:\n",
            gitea.password
        ));
        say(format!("   {}/{OWNER}/infra/pulls/1", gitea.url));
        say(format!("\n   To follow the comment's link to the whole plan, first open {}", link()?));
        if unattended {
            say("\nRunning those steps now.");
            // A review in the same second as the comment would not count.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let review = json!({"event": "APPROVED", "body": ""});
            gitea.call(REVIEWER, Method::POST, &format!("{REPOSITORY}/pulls/1/reviews"), review).await?;
            gitea
                .until(REVIEWER, Method::POST, &format!("{REPOSITORY}/pulls/1/merge"), json!({"Do": "squash"}), |_| {
                    true
                })
                .await?;
        } else {
            while self.client.get(&banner()).await?.is_some() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        say("\n4. The plan after the merge is the one that was shown, so the review has approved it.");
        self.until("the new image", &web(), |web| text(web, IMAGE) == "nginx:1.28").await?;
        show_comment(gitea, "applied and healthy", 5).await?;
        self.show(&["audit", "ks/shop"]).await?;
        if !unattended {
            say("\nOpen another request if you like. Ctrl-C ends the demo and removes all of it.");
            std::future::pending::<()>().await;
        }
        Ok(())
    }
}
