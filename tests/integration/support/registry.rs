//! A real OCI registry, with TLS and a password.

use std::{fs, path::Path};

use oci_client::{
    Client,
    client::{Certificate, CertificateEncoding, ClientConfig, Config, ImageLayer},
    secrets::RegistryAuth,
};

use super::{Value, World, command, http::self_signed, json, manifests::secret, run, services::Service};

pub const PASSWORD: &str = "test-only-1";
const HTPASSWD: &str = "team:$2b$04$MfOWF2k1D6NzALyDPpqulexLyKkHm/QeIV6KVptqdK1x4o5cmP2uK\n";

pub struct Registry {
    service: Service,
    authority: String,
}

impl Registry {
    /// Also creates the Secrets `login` and `authority`. `None` if it is not installed.
    pub fn start(world: &World) -> Option<Self> {
        Self::start_with(world, json!({"htpasswd": {"realm": "test", "path": "htpasswd"}}))
    }

    pub fn open_to_all(world: &World) -> Option<Self> {
        Self::start_with(world, json!({}))
    }

    fn start_with(world: &World, auth: Value) -> Option<Self> {
        command("docker-registry").arg("--version").output().ok()?;
        let directory = world.directory.path();
        let (_, authority) = self_signed(directory);
        fs::write(directory.join("htpasswd"), HTPASSWD).unwrap();
        let service = Service::start(&directory.join("registry.log"), "", |port| {
            let settings = json!({
                "version": 0.1,
                "storage": {"filesystem": {"rootdirectory": directory.join("registry")}},
                "http": {"addr": format!("127.0.0.1:{port}"), "tls": {"certificate": "tls.crt", "key": "tls.key"}},
                "auth": auth,
            });
            fs::write(directory.join("registry.yaml"), settings.to_string()).unwrap();
            let mut start = command("docker-registry");
            start.args(["serve", "registry.yaml"]).current_dir(directory);
            start
        });
        let config = json!({"auths": {&service.address: {"username": "team", "password": PASSWORD}}});
        world.create(secret("login", json!({".dockerconfigjson": config.to_string()})));
        world.create(secret("authority", json!({"ca.crt": authority})));
        Some(Self { service, authority })
    }

    pub fn address(&self) -> &str {
        &self.service.address
    }

    /// For a source.
    pub fn spec(&self, path: &str) -> Value {
        let url = format!("oci://{}/{path}", self.service.address);
        json!({"url": url, "secretRef": {"name": "login"}, "certSecretRef": {"name": "authority"}, "interval": "1h", "retryInterval": "1h"})
    }

    /// Returns the digest of the manifest.
    pub fn push_directory(&self, reference: &str, directory: &Path) -> String {
        let archive = command("tar").arg("-czC").arg(directory).arg(".").output().unwrap().stdout;
        let extra_root_certificates =
            vec![Certificate { encoding: CertificateEncoding::Pem, data: self.authority.clone().into() }];
        let client =
            Client::new(ClientConfig { extra_root_certificates, use_monolithic_push: true, ..ClientConfig::default() });
        let reference = format!("{}/{reference}", self.service.address).parse().unwrap();
        let auth = RegistryAuth::Basic("team".into(), PASSWORD.into());
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let layers = [ImageLayer::oci_v1_gzip(archive, None)];
            client.push(&reference, &layers, Config::oci_v1(b"{}".to_vec(), None), &auth, None).await.unwrap();
            client.fetch_manifest_digest(&reference, &auth).await.unwrap()
        })
    }

    pub fn push_chart(&self, world: &World, archive: &Path) {
        let mut push = command("helm");
        push.env("HOME", world.file("helm"))
            .arg("push")
            .arg(archive)
            .arg(format!("oci://{}/charts", self.service.address));
        run(push.args(["--username=team", "--password", PASSWORD, "--ca-file"]).arg(world.file("tls.crt"))).ok();
    }
}
