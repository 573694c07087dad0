//! Runs the credential plug-in of the user's own kubeconfig. kube would run it for each client, and not after a refusal.

use std::io::IsTerminal;
use std::process::Stdio;

use futures::future::BoxFuture;
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::credentials::{Certificate, Credential, Issuer};
use crate::expiring::Expiring;
use crate::plan::truncate;

pub struct ExecPlugin(pub ExecConfig);

#[derive(Deserialize)]
struct Reply {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl ExecPlugin {
    async fn run(&self) -> Result<Expiring<Credential>, String> {
        let exec = &self.0;
        let program = exec.command.as_deref().ok_or("the kubeconfig's exec has no command")?;
        let is_interactive =
            exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
        let mut spec = json!({"interactive": is_interactive});
        if exec.provide_cluster_info {
            spec["cluster"] = json!(exec.cluster);
        }
        // It is the user's own, so it has the user's variables and terminal.
        let mut command = Command::new(program);
        command.args(exec.args.iter().flatten()).kill_on_drop(true);
        command.envs(exec.env.iter().flatten().filter_map(|pair| Some((pair.get("name")?, pair.get("value")?))));
        command.env(
            "KUBERNETES_EXEC_INFO",
            json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec}).to_string(),
        );
        command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
        let running =
            async { command.stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn()?.wait_with_output().await };
        let hint =
            exec.install_hint.as_deref().map(|hint| format!(". {}", truncate(hint.trim(), 400))).unwrap_or_default();
        let output =
            running.await.map_err(|error| format!("could not start the kubeconfig's {program}: {error}{hint}"))?;
        if !output.status.success() {
            return Err(format!("the kubeconfig's {program} ended with {}", output.status));
        }
        // The parser's own words could quote a token.
        let Reply { status } = serde_json::from_slice(&output.stdout)
            .map_err(|_| format!("the kubeconfig's {program} did not print an ExecCredential"))?;
        let certificate =
            status.client_certificate_data.zip(status.client_key_data).filter(|(chain, _)| !chain.is_empty());
        let value = Credential {
            token: status.token.filter(|token| !token.is_empty()),
            certificate: certificate.map(|(chain, key)| Certificate { chain, key }),
        };
        Ok(Expiring { value, expires: status.expiration_timestamp })
    }
}

impl Issuer for ExecPlugin {
    fn issue(&self) -> BoxFuture<'_, Result<Expiring<Credential>, String>> {
        Box::pin(self.run())
    }
}
