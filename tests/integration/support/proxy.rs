//! Stands between a daemon and the real API server, to see each of its requests and to spoil some.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use openssl::ssl::{SslConnector, SslMethod, SslStream, SslVerifyMode};
use parking_lot::Mutex;

use super::{
    Value,
    http::{listen, read_body, read_head},
    json,
};

const WATCH_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub uri: String,
    pub body: Value,
}

impl Call {
    /// Leases and Events are no part of a resource's work.
    pub fn is_work(&self) -> bool {
        !["/leases", "/events", "watch=true"].iter().any(|part| self.uri.contains(part))
    }

    pub fn writes(&self) -> bool {
        self.method != "GET" && !self.uri.contains("dryRun=All")
    }
}

#[derive(Clone, Copy)]
pub enum Fate {
    Pass,
    /// The server never sees it.
    Refuse(u16),
    /// The server carries it out, and the daemon is told this.
    Belie(u16),
}

/// Is asked before a call goes to the server, and told before the reply goes back. It may take its time.
pub trait Saboteur: Send + Sync {
    fn before(&self, call: &Call) -> Fate;

    fn after(&self, _call: &Call) {}
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Watches {
    #[default]
    Pass,
    /// Events are lost.
    Mute,
    /// The connection breaks.
    Cut,
    /// The server's answer to a resource version that it has forgotten.
    Expire,
}

#[derive(Default)]
pub struct Proxy {
    pub kubeconfig: PathBuf,
    pub saboteur: Mutex<Option<Arc<dyn Saboteur>>>,
    /// The writes that the server has accepted.
    pub accepted: Mutex<Vec<Call>>,
    real: PathBuf,
    /// What becomes of the watches that began before the count was last raised.
    watches: Mutex<Watches>,
    era: AtomicUsize,
}

type Upstream = BufReader<SslStream<TcpStream>>;

fn server_in(kubeconfig: &str) -> &str {
    kubeconfig.split("https://").nth(1).unwrap().split(|c: char| c == '"' || c.is_whitespace()).next().unwrap()
}

impl Proxy {
    /// Writes a copy of the kubeconfig `real` to `kubeconfig` that leads here.
    pub fn start(real: &Path, kubeconfig: PathBuf) -> Arc<Self> {
        let proxy = Arc::new(Self { real: real.to_owned(), kubeconfig, ..Self::default() });
        let (served, text) = (proxy.clone(), fs::read_to_string(real).unwrap());
        let port = listen(move |stream| served.serve(stream));
        let here = text.replace(&format!("https://{}", server_in(&text)), &format!("http://127.0.0.1:{port}"));
        fs::write(&proxy.kubeconfig, here).unwrap();
        proxy
    }

    /// For those that are open now.
    pub fn spoil_watches(&self, how: Watches) {
        *self.watches.lock() = how;
        self.era.fetch_add(1, Ordering::SeqCst);
    }

    fn connect(&self) -> io::Result<Upstream> {
        let stream = TcpStream::connect(server_in(&fs::read_to_string(&self.real)?))?;
        stream.set_nodelay(true)?;
        static TLS: std::sync::LazyLock<SslConnector> = std::sync::LazyLock::new(|| {
            let mut tls = SslConnector::builder(SslMethod::tls()).unwrap();
            tls.set_verify(SslVerifyMode::NONE);
            tls.build()
        });
        Ok(BufReader::new(TLS.connect("localhost", stream).map_err(io::Error::other)?))
    }

    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (mut daemon, mut server) = (BufReader::new(stream), self.connect()?);
        loop {
            let (line, headers) = read_head(&mut daemon)?;
            let body = read_body(&mut daemon, &headers)?;
            let parsed = serde_json::from_slice(&body).unwrap_or_default();
            let call = Call { method: line[0].clone(), uri: line[1].clone(), body: parsed };
            let (saboteur, era) = (self.saboteur.lock().clone(), self.era.load(Ordering::SeqCst));
            let fate = saboteur.as_ref().map_or(Fate::Pass, |saboteur| saboteur.before(&call));
            if let Fate::Refuse(code) = fate {
                daemon.get_mut().write_all(&failure(code))?;
                continue;
            }
            server.get_mut().write_all(&message(&line, &headers, &body))?;
            let (status, headers) = read_head(&mut server)?;
            if call.uri.contains("watch=true") && status[1] == "200" {
                return self.stream(server, daemon.into_inner(), era);
            }
            let body = read_body(&mut server, &headers)?;
            if call.writes() && status[1].starts_with('2') {
                self.accepted.lock().push(call.clone());
            }
            saboteur.inspect(|saboteur| saboteur.after(&call));
            daemon.get_mut().write_all(&match fate {
                Fate::Belie(code) => failure(code),
                _ => message(&status, &headers, &body),
            })?;
        }
    }

    fn stream(&self, mut server: Upstream, mut daemon: TcpStream, era: usize) -> io::Result<()> {
        daemon.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n")?;
        let mut pending = Vec::new();
        loop {
            let socket = server.get_ref().get_ref().try_clone()?;
            socket.set_read_timeout(Some(WATCH_POLL))?;
            let has_news = match server.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
                read => read.map(|_| true)?,
            };
            socket.set_read_timeout(None)?;
            if has_news && !read_chunk(&mut server, &mut pending)? {
                return Ok(());
            }
            let whole = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let events: Vec<_> = pending.drain(..whole).collect();
            let how = if era == self.era.load(Ordering::SeqCst) { Watches::Pass } else { *self.watches.lock() };
            match how {
                Watches::Pass => daemon.write_all(&events)?,
                Watches::Mute => {}
                Watches::Cut => return Ok(()),
                Watches::Expire => return writeln!(daemon, "{}", json!({"type": "ERROR", "object": status(410)})),
            }
        }
    }
}

/// Returns whether more follow.
fn read_chunk(server: &mut Upstream, into: &mut Vec<u8>) -> io::Result<bool> {
    let size = server.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let size = u64::from_str_radix(&size, 16).map_err(io::Error::other)?;
    server.take(size).read_to_end(into)?;
    server.read_exact(&mut [0; 2])?;
    Ok(size > 0)
}

fn message(line: &[String], headers: &HashMap<String, String>, body: &[u8]) -> Vec<u8> {
    let headers = headers.iter().filter(|(name, _)| !["content-length", "transfer-encoding"].contains(&name.as_str()));
    let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    [format!("{}\r\n{headers}Content-Length: {}\r\n\r\n", line.join(" "), body.len()).as_bytes(), body].concat()
}

fn status(code: u16) -> Value {
    let reason = if code == 410 { "Expired" } else { "" };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": "injected fault"})
}

fn failure(code: u16) -> Vec<u8> {
    let line = ["HTTP/1.1".to_owned(), code.to_string(), "Fault".to_owned()];
    let headers = [("content-type", "application/json"), ("retry-after", "1")];
    message(
        &line,
        &headers.map(|(name, value)| (name.into(), value.into())).into(),
        status(code).to_string().as_bytes(),
    )
}
