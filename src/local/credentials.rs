//! The local control plane's keys, certificates and tokens. They are made once, and only their owner can read them.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName, SubjectKeyIdentifier,
};
use openssl::x509::{X509, X509Name};
use serde_json::json;

use super::Error;

const FORMAT: &str = "1";
const VALID_DAYS: u32 = 100 * 365;
const NAME: &str = "moorline-local";
pub const CONTROLLER_KUBECONFIG: &str = "controller-manager.kubeconfig";

pub struct Credentials {
    directory: PathBuf,
}

impl Credentials {
    pub fn open(directory: PathBuf) -> Result<Self, Error> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let credentials = Self { directory };
        match credentials.read("format") {
            Ok(format) if format.trim() == FORMAT => {}
            Ok(_) => return Err(Error::Newer(credentials.directory)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => credentials.generate()?,
            Err(error) => return Err(error.into()),
        }
        Ok(credentials)
    }

    pub fn flag(&self, flag: &str, file: &str) -> String {
        format!("--{flag}={}", self.directory.join(file).display())
    }

    pub fn last_port(&self) -> Option<u16> {
        self.read("port").ok()?.parse().ok()
    }

    pub fn write_kubeconfigs(&self, port: u16, admin: &Path) -> io::Result<()> {
        self.write("port", port.to_string())?;
        let authority = BASE64_STANDARD.encode(self.read("apiserver-ca.crt")?);
        let tokens = self.read("tokens.csv")?;
        for (line, path) in tokens.lines().zip([admin, &self.directory.join(CONTROLLER_KUBECONFIG)]) {
            let cluster =
                json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": authority});
            let config = json!({
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": NAME, "cluster": cluster}],
                "users": [{"name": NAME, "user": {"token": line.split(',').next()}}],
                "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
                "current-context": NAME,
            });
            write_private(path, format!("{config:#}\n").as_bytes())?;
        }
        Ok(())
    }

    fn generate(&self) -> io::Result<()> {
        // Each has an authority of its own, whose key is thrown away: no other certificate can ever open etcd.
        for name in ["etcd", "apiserver"] {
            let (authority_key, key) = (new_key()?, new_key()?);
            let authority = certificate(&format!("{NAME} {name} authority"), &authority_key, None)?;
            let leaf = certificate(name, &key, Some((&authority, &authority_key)))?;
            self.write(&format!("{name}-ca.crt"), authority.to_pem()?)?;
            self.write(&format!("{name}.crt"), leaf.to_pem()?)?;
            self.write(&format!("{name}.key"), key.private_key_to_pem_pkcs8()?)?;
        }
        self.write("service-account.key", new_key()?.ec_key()?.private_key_to_pem()?)?;
        let token = |user| format!("{},{user},{user},system:masters\n", hex::encode(rand::random::<[u8; 32]>()));
        self.write("tokens.csv", token("admin") + &token("controller-manager"))?;
        // Last, so that a start that was cut short is done over.
        self.write("format", FORMAT)
    }

    fn read(&self, file: &str) -> io::Result<String> {
        fs::read_to_string(self.directory.join(file))
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) -> io::Result<()> {
        write_private(&self.directory.join(file), content.as_ref())
    }
}

/// Atomically, and with mode 0600.
fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn new_key() -> Result<PKey<Private>, ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    PKey::from_ec_key(EcKey::generate(&curve)?)
}

/// Without an issuer, an authority.
fn certificate(name: &str, key: &PKey<Private>, issuer: Option<(&X509, &PKey<Private>)>) -> Result<X509, ErrorStack> {
    let mut subject = X509Name::builder()?;
    subject.append_entry_by_nid(Nid::COMMONNAME, name)?;
    let subject = subject.build();
    let mut builder = X509::builder()?;
    builder.set_version(2)?;
    builder.set_serial_number(&*BigNum::from_slice(&rand::random::<[u8; 16]>())?.to_asn1_integer()?)?;
    builder.set_subject_name(&subject)?;
    builder.set_issuer_name(issuer.map_or(&subject, |(authority, _)| authority.subject_name()))?;
    builder.set_pubkey(key)?;
    builder.set_not_before(&*Asn1Time::from_unix(0)?)?;
    builder.set_not_after(&*Asn1Time::days_from_now(VALID_DAYS)?)?;
    let context = builder.x509v3_context(issuer.map(|(authority, _)| &**authority), None);
    let extensions = match issuer {
        None => vec![
            BasicConstraints::new().critical().ca().build()?,
            KeyUsage::new().critical().key_cert_sign().build()?,
            SubjectKeyIdentifier::new().build(&context)?,
        ],
        Some(_) => vec![
            SubjectAlternativeName::new().ip("127.0.0.1").dns("localhost").build(&context)?,
            ExtendedKeyUsage::new().server_auth().client_auth().build()?,
            AuthorityKeyIdentifier::new().keyid(true).build(&context)?,
        ],
    };
    extensions.into_iter().try_for_each(|extension| builder.append_extension(extension))?;
    builder.sign(issuer.map_or(key, |(_, key)| key), MessageDigest::sha256())?;
    Ok(builder.build())
}
