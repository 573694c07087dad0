//! The listener's certificate. It is read again when its files change.

use std::path::PathBuf;
use std::time::Duration;

use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslAcceptor, SslMethod};
use openssl::x509::X509;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};

/// Between two looks at the files.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Tls {
    files: Files,
    current: Mutex<Current>,
}

struct Current {
    acceptor: SslAcceptor,
    /// What the files held at the last look.
    seen: [Vec<u8>; 2],
    looked: Instant,
}

impl Files {
    async fn read(&self) -> Result<[Vec<u8>; 2], String> {
        let read =
            async |path: &PathBuf| tokio::fs::read(path).await.map_err(|error| format!("{}: {error}", path.display()));
        Ok([read(&self.certificate).await?, read(&self.key).await?])
    }

    fn acceptor(&self, [certificate, key]: &[Vec<u8>; 2]) -> Result<SslAcceptor, String> {
        let mut chain = X509::stack_from_pem(certificate).unwrap_or_default().into_iter();
        let own = chain.next().ok_or_else(|| format!("{} holds no certificate in PEM", self.certificate.display()))?;
        // With a passphrase given, OpenSSL asks no terminal for one.
        let key = PKey::private_key_from_pem_passphrase(key, b"");
        let key = key.map_err(|_| format!("{} holds no unencrypted key in PEM", self.key.display()))?;
        let mut build = || {
            let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
            builder.set_certificate(&own)?;
            chain.try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?;
            builder.set_private_key(&key)?;
            builder.check_private_key().map(|()| builder.build())
        };
        build()
            .map_err(|error| format!("{} does not go with {}: {error}", self.key.display(), self.certificate.display()))
    }
}

impl Tls {
    pub async fn open(files: Files) -> Result<Self, String> {
        let seen = files.read().await?;
        let current = Current { acceptor: files.acceptor(&seen)?, seen, looked: Instant::now() };
        Ok(Self { files, current: current.into() })
    }

    /// For one connection. While the files are half replaced, the last good pair stays in use.
    pub async fn session(&self) -> Option<Ssl> {
        let mut current = self.current.lock().await;
        if current.looked.elapsed() > PAUSE {
            current.looked = Instant::now();
            if let Some(now) = self.files.read().await.ok().filter(|now| *now != current.seen) {
                match self.files.acceptor(&now) {
                    Ok(acceptor) => {
                        info!("serving a new certificate");
                        current.acceptor = acceptor;
                    }
                    Err(why) => warn!("keeping the earlier certificate: {why}"),
                }
                current.seen = now;
            }
        }
        Ssl::new(current.acceptor.context()).ok()
    }
}
