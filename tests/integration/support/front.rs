//! A server that a test puts before a real one, to stand in for what a hosted service does differently.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Write},
    net::TcpStream,
};

use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};

use super::{
    Value,
    http::{listen, read_body, read_head},
};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Response {
    pub code: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(code: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { code, headers: Vec::new(), body: body.into() }
    }

    pub fn json(code: u16, body: &Value) -> Self {
        Self::new(code, body.to_string()).with("content-type", "application/json")
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

impl Request {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Of its query or its form. Empty if there is none.
    pub fn parameter(&self, name: &str) -> String {
        let query = self.path.split_once('?').unwrap_or_default().1.as_bytes();
        let mut all = url::form_urlencoded::parse(query).chain(url::form_urlencoded::parse(&self.body));
        all.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
    }

    /// `server` is the URL of one on loopback.
    pub fn forward(&self, server: &str) -> Response {
        let (scheme, address) = server.split_once("://").unwrap();
        let stream = TcpStream::connect(address).unwrap();
        if scheme == "http" {
            return self.exchange(stream).unwrap();
        }
        let mut connector = SslConnector::builder(SslMethod::tls()).unwrap();
        connector.set_verify(SslVerifyMode::NONE);
        self.exchange(connector.build().connect("localhost", stream).unwrap()).unwrap()
    }

    fn exchange(&self, mut stream: impl Read + Write) -> io::Result<Response> {
        let headers = self.headers.iter().filter(|(name, _)| !is_about_length(name) && *name != "expect");
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head =
            format!("{} {} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n", self.method, self.path, self.body.len());
        stream.write_all(&[head.as_bytes(), &self.body].concat())?;
        let mut stream = BufReader::new(stream);
        let (status, headers) = read_head(&mut stream)?;
        let body = if self.method == "HEAD" { Vec::new() } else { read_body(&mut stream, &headers)? };
        let headers = headers.into_iter().filter(|(name, _)| !is_about_length(name)).collect();
        Ok(Response { code: status[1].parse().unwrap(), headers, body })
    }
}

fn is_about_length(header: &str) -> bool {
    ["content-length", "transfer-encoding", "connection"].contains(&header)
}

pub fn serve(stream: impl Read + Write, answer: impl Fn(&Request) -> Response) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let (line, headers) = read_head(&mut stream)?;
        let body = read_body(&mut stream, &headers)?;
        let Response { code, headers, body } =
            answer(&Request { method: line[0].clone(), path: line[1].clone(), headers, body });
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {code} -\r\n{headers}content-length: {}\r\n\r\n", body.len());
        stream.get_mut().write_all(&[head.as_bytes(), if line[0] == "HEAD" { &[] } else { &body }].concat())?;
    }
}

/// In plain HTTP. Returns its address.
pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> String {
    format!("127.0.0.1:{}", listen(move |stream| serve(stream, &answer)))
}
