//! Connections, and the limits on them.

use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_openssl::SslStream;
use tracing::warn;

use super::tls::Tls;

/// Half of the usual limit on open files, so that callers cannot starve the daemon of them.
const MOST_CONNECTIONS: usize = 512;
/// Also how long an idle connection is kept.
const HEAD_DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_HEAD: usize = 64 << 10;
/// After this a connection takes no new request, and after as long again it is cut.
const LIFETIME: Duration = Duration::from_mins(1);
const LINGER: Duration = Duration::from_secs(2);

/// The address that a request came from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

impl Peer {
    pub fn of(request: &Request) -> IpAddr {
        request.extensions().get::<Self>().map_or([0; 4].into(), |peer| peer.0)
    }
}

pub async fn serve(listener: TcpListener, routes: Router, tls: Option<Arc<Tls>>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let routes = routes.clone().layer(Extension(Peer(peer.ip())));
                let _ = stream.set_nodelay(true);
                let tls = tls.clone();
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => {
                            if let Some(stream) = handshake(&tls, stream).await {
                                converse(stream, routes).await;
                            }
                        }
                        None => converse(stream, routes).await,
                    }
                    drop(place);
                });
            }
            Err(error) => {
                warn!(%error, "could not accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn handshake(tls: &Tls, stream: TcpStream) -> Option<SslStream<TcpStream>> {
    let mut stream = SslStream::new(tls.session().await?, stream).ok()?;
    timeout(HEAD_DEADLINE, Pin::new(&mut stream).accept()).await.ok()?.ok()?;
    Some(stream)
}

async fn converse(mut stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_DEADLINE).max_buf_size(LONGEST_HEAD);
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(routes)));
        if timeout(LIFETIME, connection.as_mut()).await.is_err() {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(LIFETIME, connection).await;
        }
    }
    // Closing with a refused body unread would reset the connection, and the caller would never see why.
    let _ = timeout(LINGER, stream.shutdown()).await;
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
