//! The daemon's and the commands' own kubeconfig: credential plug-ins, OpenID Connect and SOCKS.

use std::{
    fs,
    io::{self, Read, Write},
    net::TcpStream,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};

use crate::support::{
    far::Far,
    front::{self, Response},
    http::{listen, self_signed},
    manifests::*,
    *,
};

/// `moorline`, with the kubeconfig at `from` changed in this way.
fn moorline_with(w: &World, from: &std::path::Path, edit: impl Fn(&mut Value)) -> Command {
    let view = run(command("kubectl").args(["config", "view", "--flatten", "-ojson"]).env("KUBECONFIG", from));
    let mut config: Value = serde_json::from_str(&view.ok()).unwrap();
    edit(&mut config);
    fs::write(w.file("edited"), config.to_string()).unwrap();
    let mut moorline = w.command(MOORLINE);
    moorline.env("KUBECONFIG", w.file("edited"));
    moorline
}

/// A plug-in that counts its runs, and prints what [`give`] has given it.
fn plugin(w: &World) -> Value {
    let script = format!("echo >>{}; cat {}", w.file("runs").display(), w.file("credential").display());
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}})
}

fn give(w: &World, status: Value) {
    fs::write(w.file("next"), json!({"kind": "ExecCredential", "status": status}).to_string()).unwrap();
    fs::rename(w.file("next"), w.file("credential")).unwrap();
}

fn administrator_token(w: &World, name: &str) -> String {
    w.kubectl(&format!("create serviceaccount {name}")).ok();
    let bind =
        format!("create clusterrolebinding {0}-{name} --clusterrole=cluster-admin --serviceaccount={0}:{name}", w.ns);
    w.kubectl(&bind).ok();
    let account = w.sign_in(name);
    account.wait_until_it_can("get secrets");
    account.token
}

#[test]
fn a_plug_in_runs_once_for_a_command_and_again_when_its_token_is_refused() {
    let w = World::without_daemon();
    let moorline = || moorline_with(&w, &w.kubeconfig(), |config| config["users"][0]["user"] = plugin(&w));
    give(&w, json!({"token": administrator_token(&w, "first")}));
    w.start_as(moorline().args(["run", "--allow-local-repos"]));
    w.add_source();
    assert_has(run(moorline().args(["get", "-n", &w.ns])).ok(), "repo");
    assert_eq!(fs::read(w.file("runs")).unwrap().len(), 2);

    give(&w, json!({"token": administrator_token(&w, "second")}));
    w.delete("serviceaccounts/first");
    eventually(|| fs::read(w.file("runs")).unwrap().len() > 2);
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
}

#[test]
fn a_plug_ins_certificate_is_replaced_when_it_expires() {
    let w = World::without_daemon();
    let openssl = |name: &str, more: &str| {
        let new = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -out {name}.crt -keyout {name}.key {more}"
        );
        run(command("openssl").args(new.split(' ')).current_dir(w.file(""))).ok();
    };
    openssl("ca", "-subj /CN=ca");
    let far = Far::start_with(&w, "far", &[&format!("--client-ca-file={}", w.file("ca.crt").display())]);
    let give_certificate = |name: &str| {
        openssl(name, &format!("-subj /O=system:masters/CN={name} -CA ca.crt -CAkey ca.key"));
        let [chain, key] =
            ["crt", "key"].map(|extension| fs::read_to_string(w.file(&format!("{name}.{extension}"))).unwrap());
        let end = Timestamp::now() + SignedDuration::from_secs(1);
        give(&w, json!({"clientCertificateData": chain, "clientKeyData": key, "expirationTimestamp": end}));
    };
    give_certificate("first");
    w.start_as(moorline_with(&w, &far.kubeconfig, |config| config["users"][0]["user"] = plugin(&w)).arg("run"));
    let lease = || far.api.get(&w.path(&format!("lease/{HOME}/moorline")))["spec"]["renewTime"].clone();
    until(lease, Value::is_string);

    // From now on, only the second may write a Lease.
    give_certificate("second");
    let rule = json!({"apiGroups": ["coordination.k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["leases"]});
    let only_second = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "request.userInfo.username == 'second'"}]});
    let binding = json!({"policyName": "second", "validationActions": ["Deny"]});
    for (kind, plural, spec) in [("Policy", "policies", only_second), ("PolicyBinding", "policybindings", binding)] {
        let policy = object(
            "admissionregistration.k8s.io/v1",
            &format!("ValidatingAdmission{kind}"),
            "second",
            json!({"spec": spec}),
        );
        far.api
            .send("POST", &format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{plural}"), &policy)
            .unwrap();
    }
    let touch = format!("{}?dryRun=All", w.path(&format!("lease/{HOME}/moorline")));
    eventually(|| far.api.send("PATCH", &touch, &json!({"metadata": {"labels": {"a": "b"}}})).is_err());
    let before = lease();
    until(lease, |now| *now != before);
}

#[test]
fn an_id_token_is_refreshed_and_a_socks_proxy_is_used() {
    let w = World::new();
    // The API server takes a service account's token, so that stands in for an ID token.
    let (token, (acceptor, _)) = (administrator_token(&w, "person"), self_signed(&w.file("")));
    let issuer = listen(move |stream| {
        front::serve(acceptor.accept(stream).map_err(io::Error::other)?, |request| match &*request.path {
            "/token" if request.parameter("refresh_token") == "refresh" => {
                Response::json(200, &json!({"id_token": token}))
            }
            _ => Response::json(200, &json!({"token_endpoint": format!("https://{}/token", request.header("host"))})),
        })
    });
    let is_used = Arc::new(AtomicBool::new(false));
    let used = is_used.clone();
    let socks = listen(move |mut client| {
        let (mut greeting, mut request) = ([0; 3], [0; 10]);
        client.read_exact(&mut greeting)?;
        client.write_all(&[5, 0])?;
        client.read_exact(&mut request)?;
        assert_eq!(request[3..8], [1, 127, 0, 0, 1]);
        let mut server = TcpStream::connect(("127.0.0.1", u16::from_be_bytes([request[8], request[9]])))?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        used.store(true, Ordering::SeqCst);
        let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from_client, &mut to_server));
        io::copy(&mut server, &mut client).map(drop)
    });
    let mut moorline = moorline_with(&w, &w.kubeconfig(), |config| {
        let oidc = json!({
            "idp-issuer-url": format!("https://127.0.0.1:{issuer}"), "client-id": "id", "client-secret": "secret",
            "refresh-token": "refresh", "id-token": format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#)),
        });
        config["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": oidc}});
        config["clusters"][0]["cluster"]["proxy-url"] = format!("socks5://127.0.0.1:{socks}").into();
    });
    assert_has(run(moorline.args(["get", "-n", &w.ns]).env("SSL_CERT_FILE", w.file("tls.crt"))).ok(), "repo");
    assert!(is_used.load(Ordering::SeqCst));
}
