//! Bounds what an API server may send. A tenant's kubeconfig can name any server, and all tenants share the daemon's memory.

use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt};
use http::{Request, Response, Uri};
use http_body_util::{BodyStream, StreamBody};
use kube::client::{Body, ClientBuilder, DynBody};
use tower::{BoxError, Service};

/// The server stores no object above 3 MiB, and JSON takes more room than that does.
const LARGEST_OBJECT: usize = 8 << 20;
const LARGEST_LIST: usize = 64 << 20;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the API server's reply is larger than the limit of {} MiB", .0 >> 20)]
pub struct TooLarge(usize);

/// What is left of one reply's allowance. A watch has no end, so there it is for each event.
struct Allowance {
    limit: usize,
    used: usize,
    is_watch: bool,
}

impl Allowance {
    fn for_request(uri: &Uri) -> Self {
        let is_watch = uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        let limit = if is_list(uri.path()) && !is_watch { LARGEST_LIST } else { LARGEST_OBJECT };
        Self { limit, used: 0, is_watch }
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), TooLarge> {
        self.used = match bytes.iter().rposition(|byte| self.is_watch && *byte == b'\n') {
            Some(end_of_event) => bytes.len() - end_of_event,
            None => self.used + bytes.len(),
        };
        if self.used > self.limit { Err(TooLarge(self.limit)) } else { Ok(()) }
    }
}

/// Whether the path is that of a collection, or of the discovery of all kinds. A proxy may put its own path before it.
fn is_list(path: &str) -> bool {
    let mut steps = path.split('/').skip_while(|step| !["api", "apis"].contains(step));
    let before_resource = if steps.next() == Some("apis") { 2 } else { 1 };
    matches!(steps.skip(before_resource).count(), 0 | 1 | 3)
}

/// kube's own watcher and lists go through this too.
pub fn client(config: kube::Config) -> Result<kube::Client, kube::Error> {
    let layer = tower::layer::layer_fn(Limited);
    Ok(ClientBuilder::try_from(config)?.with_layer(&layer).build())
}

type GenericService = tower::util::BoxService<Request<Body>, Response<Box<DynBody>>, BoxError>;

struct Limited(GenericService);

impl Service<Request<Body>> for Limited {
    type Response = Response<Box<DynBody>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let mut allowance = Allowance::for_request(request.uri());
        let limit = move |body: Box<DynBody>| -> Box<DynBody> {
            Box::new(StreamBody::new(BodyStream::new(body).map(move |frame| {
                let frame = frame?;
                frame.data_ref().map_or(Ok(()), |bytes| allowance.take(bytes))?;
                Ok::<_, BoxError>(frame)
            })))
        };
        self.0.call(request).map_ok(|response| response.map(limit)).boxed()
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::super::{ApiError, Client};
    use super::*;

    #[tokio::test]
    async fn a_reply_without_end_is_cut_off() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for _ in 0..2 {
                let (mut stream, _) = listener.accept().await.unwrap();
                let mut buffer = vec![0; 1 << 20];
                assert!(stream.read(&mut buffer).await.unwrap() > 0);
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                while stream.write_all(&buffer).await.is_ok() {}
            }
        });
        let client = Client::new(kube::Config::new(url.parse().unwrap()), "test", 1).unwrap();
        let error = client.read("/api/v1/namespaces/a/secrets/b").await.unwrap_err();
        assert_eq!(error.to_string(), "the API server's reply is larger than the limit of 8 MiB");
        let list = client.kube().request_text(Request::get("/api/v1/secrets").body(Vec::new()).unwrap()).await;
        assert!(matches!(ApiError::from(list.unwrap_err()), ApiError::TooLarge(TooLarge(LARGEST_LIST))));
    }

    #[test]
    fn a_watch_is_limited_by_the_event() {
        let mut allowance = Allowance::for_request(&"/api/v1/secrets?&watch=true".parse().unwrap());
        let half = vec![b' '; LARGEST_OBJECT / 2];
        let taken = [&half, b"\n".as_slice(), &half, &half].map(|bytes| allowance.take(bytes).is_ok());
        assert_eq!(taken, [true, true, true, false]);
    }
}
