//! Reads a kubeconfig that comes from a Secret. Only known fields are taken from it, so it can run no program and
//! read no file. No error quotes a value.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Config;
use kube::config::KubeConfigOptions;
use serde_json::{Map, Value, json};

use super::{Connection, InputError, Inputs, items, text};
use crate::api::{InputKind, KubeConfigSecret};
use crate::plan::truncate;
use crate::render::read_document;

const CLUSTER_FIELDS: [&str; 4] =
    ["server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"];
const USER_FIELDS: [&str; 5] = ["token", "client-certificate-data", "client-key-data", "username", "password"];
const WITHOUT_EFFECT: [&str; 2] = ["extensions", "disable-compression"];

/// The text of the kubeconfig that `named` refers to.
pub fn find<'a>(inputs: &'a Inputs, named: &KubeConfigSecret) -> Result<&'a [u8], InputError> {
    let name = &named.name;
    let keys = inputs.keys(InputKind::Secret, name, false)?;
    let usual = if !keys.contains_key("value") && keys.contains_key("value.yaml") { "value.yaml" } else { "value" };
    Ok(inputs.key(InputKind::Secret, name, named.key.as_deref().unwrap_or(usual), false)?.unwrap_or_default())
}

pub async fn load(bytes: &[u8]) -> Result<Connection, String> {
    let file = serde_json::from_value(sift(bytes)?).map_err(|_| "a field has the wrong type")?;
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|_| "its server or its certificates cannot be read")?;
    spare_loopback(&mut config);
    Ok(Connection::new(config, None, bytes))
}

/// `authority` is PEM.
pub async fn without_user(server: &str, authority: Option<&str>) -> Result<Config, String> {
    let cluster =
        json!({"server": server, "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem))});
    Ok(load(with_one_context(&cluster, &json!({})).to_string().as_bytes()).await?.config)
}

/// As in kubectl, the proxy variables do not apply to this machine.
pub fn spare_loopback(config: &mut Config) {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        config.proxy_url = None;
    }
}

/// A kubeconfig with nothing but the current context.
fn sift(bytes: &[u8]) -> Result<Value, String> {
    let file =
        read_document(bytes).ok().flatten().filter(Value::is_object).ok_or("it is not a YAML or JSON mapping")?;
    let entry = |what: &str, name: &str| {
        let all = items(&file[format!("{what}s")]);
        let is_only = what == "context" && name.is_empty() && all.len() == 1;
        let found = all.into_iter().find(|entry| is_only || entry["name"] == name);
        found.map(|entry| &entry[what]).ok_or_else(|| format!("it has no {what} named {:?}", truncate(name, 100)))
    };
    let context = entry("context", text(&file, "/current-context"))?;
    let cluster = only(entry("cluster", text(context, "/cluster"))?, "cluster", &CLUSTER_FIELDS)?;
    let user = only(entry("user", text(context, "/user"))?, "user", &USER_FIELDS)?;
    let server = url::Url::parse(text(&cluster, "/server")).ok();
    if !server.as_ref().is_some_and(is_plain_server) {
        return Err("its server must be an https:// URL without a password or a query".into());
    }
    Ok(with_one_context(&cluster, &user))
}

/// Whether it uses TLS, and has no place for a secret that a message could show.
pub fn is_plain_server(url: &url::Url) -> bool {
    url.scheme() == "https" && !url.authority().contains('@') && url.query().is_none()
}

fn with_one_context(cluster: &Value, user: &Value) -> Value {
    let name = "only";
    let context = json!({"cluster": name, "user": name});
    json!({
        "current-context": name,
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    })
}

fn only(entry: &Value, what: &str, known: &[&str]) -> Result<Value, String> {
    let mut kept = Map::new();
    for (field, value) in entry.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "")
    {
        let why = match field.as_str() {
            field if known.contains(&field) => {
                kept.insert(field.to_owned(), value.clone());
                continue;
            }
            field if WITHOUT_EFFECT.contains(&field) => continue,
            "exec" | "auth-provider" => "would run a program; give it a token or a client certificate",
            "tokenFile" | "client-certificate" | "client-key" | "certificate-authority" => {
                "would read a file of the daemon's; put the content in, as `kubectl config view --flatten` does"
            }
            "proxy-url" | "as" | "as-uid" | "as-groups" | "as-user-extra" => "is not supported",
            _ => return Err(format!("its {what} has a field other than {}", known.join(", "))),
        };
        return Err(format!("its {what} has {field}, which {why}"));
    }
    Ok(kept.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(cluster: &str, user: &str) -> Result<kube::config::Kubeconfig, String> {
        let text = format!(
            "contexts: [{{name: x, context: {{cluster: c, user: u}}}}]\nclusters: [{{name: c, cluster: {{{cluster}}}}}]\n\
             users: [{{name: other, user: {{exec: {{command: sh}}}}}}, {{name: u, user: {{{user}}}}}]"
        );
        sift(text.as_bytes()).map(|file| serde_json::from_value(file).unwrap())
    }

    #[test]
    fn nothing_that_runs_a_program_or_reads_a_file_is_taken() {
        let server = "server: 'https://a.example'";
        assert_eq!(with(server, "token: hush").unwrap().auth_infos.len(), 1);
        for user in
            ["exec: {command: hush}", "auth-provider: {name: hush}", "tokenFile: hush", "client-key: hush", "hush: 1"]
        {
            assert!(!with(server, user).unwrap_err().contains("hush"), "{user}");
        }
        for cluster in
            [&format!("{server}, certificate-authority: hush"), "server: 'http://hush'", "server: 'https://a:hush@b'"]
        {
            assert!(!with(cluster, "").unwrap_err().contains("hush"), "{cluster}");
        }
    }
}
