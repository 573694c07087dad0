//! The part of the tour with OpenTofu.

use std::fs;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;
use tokio::process::Command;

use super::{Demo, is_active, scratch};
use crate::api::InputKind;
use crate::api::crd::TERRAFORM;
use crate::api::names::HOME_NAMESPACE;
use crate::cli::Result;
use crate::cli::output::say;
use crate::cluster::{Route, keys_of, text};

/// Gives the daemon its tofu. Returns the directory that the modules may write to.
pub fn equip(daemon: &mut Command, tofu: &Path, within: &Path) -> Result<PathBuf> {
    let files = within.join("files");
    fs::create_dir(&files)?;
    daemon.arg("--terraform-program").arg(tofu).arg("--terraform-allow-write").arg(&files);
    daemon.args(["--terraform-allow-env", "TF_VAR_directory"]).env("TF_VAR_directory", &files);
    // Where `scripts/demo` has put the providers. Without them, tofu fetches its own.
    let mirror = tofu.ancestors().nth(2).map(|prefix| prefix.join("plugins"));
    if let Some(mirror) = mirror.filter(|mirror| mirror.join("registry.opentofu.org").is_dir()) {
        daemon.arg("--terraform-mirror").arg(mirror);
    }
    Ok(files)
}

fn module(name: &str) -> String {
    Route::moorline(&TERRAFORM).object(HOME_NAMESPACE, name)
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Demo {
    pub(super) async fn modules(&self, files: &Path) -> Result<()> {
        let (file, database) = (files.join("database.conf"), module("database"));
        let connection = Route::of::<Secret>().object("default", "orders-database");
        say(
            "\n3. OpenTofu. A commit adds the modules `network` and `database`, and `orders`, a Kustomization. Each is fed",
        );
        say("   the outputs of the one before. `database` has a manual gate; what comes from a Secret is masked.");
        self.edit(|repository| scratch::add(repository, scratch::CHAIN, "Add a database for orders")).await?;
        let plan = self.review().await?;
        ensure(!file.exists(), "the module was applied without approval")?;
        self.show(&["approve", "tf/database", &plan]).await?;
        let secret = self.until("the outputs to reach `orders`", &connection, Value::is_object).await?;
        let host = fs::read_to_string(&file)?.replace("listen = ", "");
        let url = keys_of(InputKind::Secret, &secret).remove("url").unwrap_or_default();
        ensure(
            url.ends_with(format!("@{}/orders", host.trim()).as_bytes()),
            "`orders` has other values than the outputs",
        )?;
        self.until("the module", &database, is_active).await?;
        self.show(&["get", "tf"]).await?;

        say("\n4. Drift in a module. Someone deletes the file that `database` made. The next check finds that.");
        fs::remove_file(&file)?;
        let plan = self.review().await?;
        self.show(&["approve", "tf/database", &plan]).await?;
        self.until("the repair", &database, |tf| is_active(tf) && text(tf, "/status/plan/lastApplied") == plan).await?;
        ensure(file.exists(), "the file was not made again")?;

        say("\n5. Teardown. A commit removes all three. They go in reverse order, and the gate holds here too.");
        self.edit(|repository| {
            scratch::CHAIN.iter().try_for_each(|(path, _)| fs::remove_file(repository.join(path)))?;
            scratch::commit(repository, "Close orders")
        })
        .await?;
        let plan = self.review().await?;
        let outputs = Route::of::<Secret>().object(HOME_NAMESPACE, "network-outputs");
        let is_in_order = self.client.get(&connection).await?.is_none() && self.client.get(&outputs).await?.is_some();
        ensure(is_in_order && file.exists(), "the teardown is out of order")?;
        self.show(&["get", "tf"]).await?;
        self.show(&["approve", "tf/database", &plan]).await?;
        self.until("the teardown", &module("network"), Value::is_null).await?;
        ensure(!file.exists() && self.client.get(&outputs).await?.is_none(), "the teardown left something behind")
    }

    /// Waits for a plan of `database`, shows it, and returns its id.
    async fn review(&self) -> Result<String> {
        let waiting =
            self.until("a plan", &module("database"), |tf| tf["status"]["plan"]["pending"].is_string()).await?;
        self.show(&["diff", "tf/database"]).await?;
        Ok(text(&waiting, "/status/plan/pending").to_owned())
    }
}
