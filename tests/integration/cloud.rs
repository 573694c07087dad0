//! Cloud identities, against moto and a stand-in for the clouds.

use std::fs;

use crate::support::{
    charts::release, clouds::*, far::Far, git_servers::HttpGit, http::request, manifests::*, modules::shell,
    registry::Registry, *,
};

struct Sources {
    w: World,
    clouds: CloudStandIn,
    registry: Registry,
}

impl Sources {
    fn start() -> Option<Self> {
        let w = World::without_daemon();
        let clouds = CloudStandIn::start(&w)?;
        let Some(registry) = Registry::open_to_all(&w) else {
            missing("docker-registry");
            return None;
        };
        registry
            .push_directory("team/app:1.0.0", &w.repo.write("bundle/a.yaml", config_map("a", "1")).0.join("bundle"));
        clouds.state().registry = format!("https://{}", registry.address());
        clouds.state().git = HttpGit::start(w.directory.path(), false, &[]).base;
        Some(Self { w, clouds, registry })
    }

    /// Returns how to name it.
    fn create(&self, name: &str, provider: &str, host: &str, spec: Value) -> String {
        let spec = with(json!({"provider": provider, "interval": "1h", "retryInterval": "1h"}), spec);
        let source = if [CODECOMMIT, DEVOPS].contains(&host) {
            git_repository(name, &format!("https://{host}/repo"), spec)
        } else {
            let place = json!({"url": format!("oci://{host}/team/app"), "ref": {"semver": "1.x"}});
            object("moorline.dev/v1", "OCIRepository", name, json!({"spec": with(place, spec)}))
        };
        format!("{}/{name}", self.w.create(source)["kind"].as_str().unwrap())
    }

    /// Has it fetch, and returns who has signed in to the host.
    #[track_caller]
    fn fetched_by(&self, source: &str) -> String {
        self.w.until(source, |source| !["", "Progressing"].contains(&source.reason()));
        let source = self.w.reconcile(source);
        assert_eq!(source.reason(), "Succeeded", "{}", source.message());
        let (state, url) = (self.clouds.state(), source["spec"]["url"].as_str().unwrap());
        let host = format!("{} by ", url.split('/').nth(2).unwrap());
        state.uses.iter().rev().find_map(|used| used.strip_prefix(&host)).unwrap().to_owned()
    }
}

#[test]
fn a_source_signs_in_as_its_account_keeps_the_token_and_sends_it_nowhere_else() {
    let Some(sources) = Sources::start() else { return };
    let Sources { w, clouds, registry } = &sources;
    w.start_as(clouds.daemon(w).arg("--trust-all-namespaces=false"));
    w.create(cloud_account("pull", "reader"));
    let as_pull = || json!({"serviceAccountName": "pull"});
    let places =
        [("aws", ECR), ("aws", "public.ecr.aws"), ("azure", ACR), ("gcp", GAR), ("aws", CODECOMMIT), ("azure", DEVOPS)];
    for (index, (provider, host)) in places.into_iter().enumerate() {
        assert_eq!(sources.fetched_by(&sources.create(&format!("s{index}"), provider, host, as_pull())), "reader");
    }
    // Each has fetched twice. A chart and its dependencies use the same sign-in.
    registry.push_chart(w, &w.package("1.0.0"));
    let charts = json!({"url": format!("oci://{ECR}/charts"), "provider": "aws", "serviceAccountName": "pull"});
    w.create(object("moorline.dev/v1", "HelmRepository", "charts", json!({"spec": charts})));
    w.kubectl(&format!("create rolebinding default --clusterrole=cluster-admin --serviceaccount={}:default", w.ns))
        .ok();
    let chart = json!({"chart": "app", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    w.create(release("app", json!({"chart": {"spec": chart}, "retryInterval": "1s"})));
    w.wait_value("app", "1.0.0");
    assert_eq!(clouds.state().exchanges.len(), places.len());
    assert!(clouds.state().exchanges.iter().all(|exchange| exchange.ends_with(" for pull")));

    // Another role counts at once. Outside GKE, an annotation names the pool.
    let annotations = json!({
        "eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/other",
        "iam.gke.io/gcp-service-account": null,
        "gcp.auth.fluxcd.io/workload-identity-provider": POOL,
    });
    w.patch("serviceaccounts/pull", json!({"metadata": {"annotations": annotations}}));
    assert_eq!([sources.fetched_by("ocirepo/s0"), sources.fetched_by("ocirepo/s3")], ["other", "pool"]);

    w.create(cloud_account("unknown", "stranger"));
    w.kubectl(&format!("create rolebinding pull --clusterrole=cluster-admin --serviceaccount={}:pull", w.ns)).ok();
    w.sign_in("pull").wait_until_it_can("get secrets");
    let elsewhere = format!("{ECR}.example.com");
    for (index, (provider, host, spec, reason, cause)) in [
        ("aws", &*elsewhere, as_pull(), "InvalidSpec", "signs in only to its own hosts"),
        ("gcp", ACR, as_pull(), "InvalidSpec", "signs in only to its own hosts"),
        ("azure", CODECOMMIT, as_pull(), "InvalidSpec", "signs in only to its own hosts"),
        ("gcp", GAR, with(as_pull(), json!({"insecure": true})), "InvalidSpec", "cannot go with insecure"),
        (
            "gcp",
            GAR,
            with(as_pull(), json!({"certSecretRef": {"name": "authority"}})),
            "InvalidSpec",
            "or certSecretRef",
        ),
        // A tenant does not get the daemon's identity.
        ("aws", ECR, json!({}), "AuthenticationFailed", "/default has no annotation eks.amazonaws.com/role-arn"),
        (
            "azure",
            ACR,
            json!({"serviceAccountName": "unknown"}),
            "AuthenticationFailed",
            "Entra answers 401 Unauthorized: not trusted: ***",
        ),
        ("azure", ACR, json!({"serviceAccountName": "gone"}), "AuthenticationFailed", "/gone does not exist"),
    ]
    .into_iter()
    .enumerate()
    {
        assert_has(w.wait(&sources.create(&format!("refused-{index}"), provider, host, spec), reason).message(), cause);
    }
    assert!(!clouds.state().hosts.iter().any(|host| host.contains("example.com")));
    clouds.assert_nothing_leaked(w);
}

#[test]
fn the_daemon_finds_its_own_identity_as_each_platform_gives_it() {
    let Some(sources) = Sources::start() else { return };
    let Sources { w, clouds, .. } = &sources;
    w.kubectl("create serviceaccount daemon").ok();
    let projected = |audience: &str| {
        let file = w.file(&hex::encode(audience));
        fs::write(&file, w.kubectl(&format!("create token daemon --audience={audience}")).ok()).unwrap();
        file
    };
    w.start_as(&mut clouds.daemon(w));
    let [aws, azure, gcp] =
        [("aws", ECR), ("azure", ACR), ("gcp", GAR)].map(|(cloud, host)| sources.create(cloud, cloud, host, json!({})));
    assert_eq!([&aws, &azure, &gcp].map(|source| sources.fetched_by(source)), ["node"; 3]);

    let mut daemon = clouds.daemon(w);
    daemon
        .env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/own")
        .env("AWS_WEB_IDENTITY_TOKEN_FILE", projected("sts.amazonaws.com"));
    daemon.env("AZURE_CLIENT_ID", "own").env("AZURE_TENANT_ID", "tenant-1");
    w.start_as(daemon.env("AZURE_FEDERATED_TOKEN_FILE", projected("api://AzureADTokenExchange")));
    assert_eq!([&aws, &azure].map(|source| sources.fetched_by(source)), ["own"; 2]);

    let mut daemon = clouds.daemon(w);
    daemon.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/pod-identity", clouds.plain));
    w.start_as(daemon.env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", projected("pods.eks.amazonaws.com")));
    assert_eq!(sources.fetched_by(&aws), "pod-daemon");
    clouds.assert_nothing_leaked(w);
}

#[test]
fn another_cluster_is_reached_in_each_cloud_and_its_drift_is_repaired_after_the_tokens_have_expired() {
    let w = World::without_daemon();
    let Some(clouds) = CloudStandIn::start(&w) else { return };
    let webhook = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("{}/review", clouds.plain)}}],
    });
    fs::write(w.file("webhook"), webhook.to_string()).unwrap();
    let flag = format!("--authentication-token-webhook-config-file={}", w.file("webhook").display());
    let far = Far::start_with(&w, "far", &[&flag, "--authentication-token-webhook-cache-ttl=0s"]);
    let config =
        run(command("kubectl").args(["config", "view", "--flatten", "-ojson"]).env("KUBECONFIG", &far.kubeconfig));
    let cluster = serde_json::from_str::<Value>(&config.ok()).unwrap()["clusters"][0]["cluster"].take();
    let [address, authority] =
        ["server", "certificate-authority-data"].map(|key| cluster[key].as_str().unwrap().to_owned());
    (clouds.state().cluster, clouds.state().cluster_authority) = (address.clone(), authority.clone());
    let authority =
        String::from_utf8(base64::Engine::decode(&base64::prelude::BASE64_STANDARD, authority).unwrap()).unwrap();

    w.start_as(clouds.daemon(&w).arg("--cloud-token-max-age=2s"));
    w.add_source();
    let deploy = |name: &str, keys: Value, spec: Value| {
        w.create(object("v1", "ConfigMap", name, json!({"data": keys})));
        w.repo.write(&format!("{name}/a.yaml"), config_map(name, "1"));
        w.deploy(name, with(json!({"kubeConfig": {"configMapRef": {"name": name}}, "retryInterval": "1s"}), spec));
    };
    let providers = [
        ("aws", json!({"cluster": EKS_CLUSTER})),
        ("azure", json!({"cluster": AKS_CLUSTER})),
        ("gcp", json!({"cluster": GKE_CLUSTER, "address": address})),
        ("generic", json!({"address": address, "ca.crt": authority})),
    ];
    for (provider, keys) in providers.clone() {
        w.create(cloud_account(provider, provider));
        deploy(provider, with(keys, json!({"provider": provider, "serviceAccountName": provider})), json!({}));
        w.wait(&format!("ks/{provider}"), "Succeeded");
        assert!(clouds.state().uses.contains(&format!("cluster by {provider}")));
    }
    clouds.expire_all();
    for (provider, _) in providers {
        far.api.send("PATCH", &w.path(&format!("cm/{provider}")), &json!({"data": {"value": "drift"}})).unwrap();
        far.wait_value(&w, provider, "1");
    }

    // A tenant's account may read the ConfigMap, and has no right to another account's tokens.
    w.kubectl("create serviceaccount tenant").ok();
    w.kubectl("create role read --verb=get --resource=configmaps").ok();
    w.kubectl(&format!("create rolebinding read --role=read --serviceaccount={}:tenant", w.ns)).ok();
    let gke = json!({"provider": "gcp", "cluster": GKE_CLUSTER, "serviceAccountName": "gcp"});
    let at_home = json!({"provider": "generic", "address": address, "audiences": "https://kubernetes.default.svc", "serviceAccountName": "gcp"});
    for (name, keys, spec, cause) in [
        (
            "borrowed",
            gke.clone(),
            json!({"serviceAccountName": "tenant"}),
            r#"cannot create resource "serviceaccounts/token""#,
        ),
        (
            "misled",
            with(gke, json!({"address": "https://example.com", "ca.crt": authority})),
            json!({}),
            "not one that the cloud has",
        ),
        ("replayed", at_home, json!({}), "would also be valid in the daemon's cluster"),
    ] {
        deploy(name, keys, spec);
        w.until(&format!("ks/{name}"), |ks| ks.reason() == "AuthenticationFailed" && ks.message().contains(cause));
    }
    clouds.assert_nothing_leaked(&w);
}

#[test]
fn sops_and_a_module_get_their_accounts_identity_and_a_long_apply_gets_new_tokens() {
    let w = World::without_daemon();
    let Some(clouds) = CloudStandIn::start(&w) else { return };
    w.start_as(clouds.daemon(&w).arg("--cloud-token-max-age=1s"));
    w.add_source();
    w.create(cloud_account("deployer", "shop"));

    let scope =
        "AWS4-HMAC-SHA256 Credential=dummy/20260101/eu-west-1/kms/aws4_request, SignedHeaders=host, Signature=0";
    let headers = [
        ("Authorization", scope),
        ("X-Amz-Target", "TrentService.CreateKey"),
        ("Content-Type", "application/x-amz-json-1.1"),
    ];
    let key = request(&clouds.moto.address, "POST /", &headers, "{}").unwrap().json(200);
    let mut sops = command("sops");
    sops.envs([
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    sops.env("AWS_ENDPOINT_URL", format!("http://{}", clouds.moto.address));
    sops.current_dir(&w.repo.write("app/login.yaml", secret("login", json!({"password": "correct-horse"}))).0);
    run(sops.args(["encrypt", "--in-place", "--kms", key["KeyMetadata"]["Arn"].as_str().unwrap(), "app/login.yaml"]))
        .ok();
    w.synced("app", json!({"decryption": {"provider": "sops", "serviceAccountName": "deployer"}}));
    assert_eq!(w.key("login", "password"), "correct-horse");
    assert_eq!(clouds.state().exchanges, ["shop for deployer"]);
    w.kubectl("create serviceaccount plain").ok();
    w.patch("ks/app", json!({"spec": {"decryption": {"serviceAccountName": "plain"}}}));
    assert_has(w.wait("ks/app", "DecryptionFailed").message(), "/plain has no annotation that names a cloud identity");

    // The module prints its tokens, and waits for new ones.
    w.kubectl(&format!("create rolebinding deployer --clusterrole=cluster-admin --serviceaccount={}:deployer", w.ns))
        .ok();
    w.sign_in("deployer").wait_until_it_can("create secrets");
    let script = r#"first=$(cat "$AWS_WEB_IDENTITY_TOKEN_FILE"); echo "$first"
        for i in $(seq 600); do now=$(cat "$AWS_WEB_IDENTITY_TOKEN_FILE"); [ "$now" != "$first" ] && break; sleep 0.1; done
        [ "$now" != "$first" ] && ! echo x >"$AWS_WEB_IDENTITY_TOKEN_FILE" && echo "$now" && {
            echo "$AWS_ROLE_ARN $ARM_CLIENT_ID $AZURE_TENANT_ID"; echo "$first"; echo "$now"; cat "$AZURE_FEDERATED_TOKEN_FILE"; echo
            cat "$(dirname "$GOOGLE_APPLICATION_CREDENTIALS")/gcp-token"; echo; cat "$GOOGLE_APPLICATION_CREDENTIALS"; } >SEEN"#;
    w.start_as(clouds.daemon(&w).args(["--cloud-token-max-age=1s", "--trusted-namespace", &w.ns]));
    w.settled(
        "m",
        &shell("wait", "", &script.replace("SEEN", &w.outside("seen"))),
        json!({"serviceAccountName": "deployer"}),
    );
    let seen = w.read_outside("seen");
    let [names, first, renewed, azure, gcp, file] = Vec::from_iter(seen.lines())[..] else { panic!("{seen}") };
    assert_eq!(names, "arn:aws:iam::123456789012:role/shop shop tenant-1");
    for (token, audience) in
        [(renewed, "sts.amazonaws.com"), (azure, "api://AzureADTokenExchange"), (gcp, "shop.svc.id.goog")]
    {
        assert_eq!(clouds.account_of(token, audience).as_deref(), Some("deployer"));
    }
    assert_has(file, "/serviceAccounts/shop@shop.iam.gserviceaccount.com:generateAccessToken");
    let log = w.moorline("logs tf/m").ok();
    assert!(log.contains("***") && !log.contains(first) && !log.contains(renewed), "{log}");
    clouds.assert_nothing_leaked(&w);
}
