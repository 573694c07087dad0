//! Just enough HTTP/1.1, for both sides. It is done by hand so that a test can send what no library would.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::Arc,
    thread,
};

use hmac::{Hmac, KeyInit, Mac};
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};

use super::{DEADLINE, Value, command, run};

/// Serves each connection on a thread, and returns the port.
pub fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, serve) = (listener.local_addr().unwrap().port(), Arc::new(serve));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    port
}

/// The request line's words, and the headers by lower-case name.
pub fn read_head(stream: &mut impl BufRead) -> io::Result<(Vec<String>, HashMap<String, String>)> {
    let mut lines = stream.lines();
    let request = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let headers = lines.map_while(Result::ok).take_while(|line| !line.is_empty());
    let headers =
        headers.filter_map(|line| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into())));
    Ok((request.split(' ').map(str::to_owned).collect(), headers.collect()))
}

pub(super) fn read_body(stream: &mut impl BufRead, headers: &HashMap<String, String>) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    if !headers.contains_key("transfer-encoding") {
        stream
            .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
            .read_to_end(&mut body)?;
        return Ok(body);
    }
    loop {
        let size = u64::from_str_radix(&stream.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??, 16).unwrap();
        stream.take(size).read_to_end(&mut body)?;
        stream.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(body);
        }
    }
}

/// Another process may take it before it is bound, so whoever uses it must be ready to try again.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// For 127.0.0.1. Also returns the PEM that a client must trust.
pub fn self_signed(directory: &Path) -> (SslAcceptor, String) {
    self_signed_for(directory, "IP:127.0.0.1")
}

pub fn self_signed_for(directory: &Path, names: &str) -> (SslAcceptor, String) {
    let (certificate, key) = (directory.join("tls.crt"), directory.join("tls.key"));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost";
    let mut openssl = command("openssl");
    openssl.args(request.split(' ')).args(["-addext", &format!("subjectAltName={names}")]);
    run(openssl.arg("-out").arg(&certificate).arg("-keyout").arg(&key)).ok();
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    acceptor.set_certificate_chain_file(&certificate).unwrap();
    acceptor.set_private_key_file(&key, SslFiletype::PEM).unwrap();
    (acceptor.build(), fs::read_to_string(certificate).unwrap())
}

pub fn mac(key: impl AsRef<[u8]>, body: impl AsRef<[u8]>) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key.as_ref()).unwrap().chain_update(body).finalize().into_bytes().to_vec()
}

pub fn signature(key: &str, body: &str) -> String {
    format!("sha256={}", hex::encode(mac(key, body)))
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub code: u16,
    pub headers: HashMap<String, String>,
    pub text: String,
}

impl Reply {
    pub fn read(stream: &TcpStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(DEADLINE))?;
        let mut stream = BufReader::new(stream);
        let (status, headers) = read_head(&mut stream)?;
        let text = String::from_utf8(read_body(&mut stream, &headers)?).unwrap();
        Ok(Self { code: status[1].parse().unwrap(), headers, text })
    }

    #[track_caller]
    pub fn json(&self, code: u16) -> Value {
        assert_eq!(self.code, code, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// Checks that it is a problem document, and returns its detail.
    #[track_caller]
    pub fn problem(&self, code: u16) -> String {
        let document = self.json(code);
        assert_eq!((&*self.headers["content-type"], &document["status"]), ("application/problem+json", &code.into()));
        assert!(document["title"].is_string() && document["type"].is_string());
        document["detail"].as_str().unwrap().to_owned()
    }
}

/// `line` is the method and the path.
pub fn request(address: &str, line: &str, headers: &[(&str, &str)], body: &str) -> io::Result<Reply> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("{line} HTTP/1.1\r\nHost: {address}\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(&[head.as_bytes(), body.as_bytes()].concat())?;
    Reply::read(&stream)
}
