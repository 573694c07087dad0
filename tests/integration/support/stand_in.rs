//! A stand-in for a hosted service: Slack, Teams, Discord, GitHub, GitLab, or someone's own endpoint.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, BufReader, Read, Write},
    path::Path,
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{
    Value,
    http::{listen, read_body, read_head, self_signed},
    until,
};

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub text: String,
    pub body: Value,
    pub at: Instant,
}

#[derive(Clone)]
pub enum Answer {
    /// The status with any headers on further lines, and the body.
    Reply(&'static str, &'static str),
    Silence,
}

pub const OK: Answer = Answer::Reply("200 OK", "{}");

#[derive(Default)]
struct State {
    received: Vec<Received>,
    answers: VecDeque<Answer>,
    judge: Option<Box<Judge>>,
}

/// From the method and the request to the status and the body.
type Judge = dyn FnMut(&str, &Received) -> (&'static str, Value) + Send;

pub struct StandIn {
    pub url: String,
    /// The PEM that a client must trust, for HTTPS.
    pub authority: String,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self {
            url: format!("http://127.0.0.1:{}", listen(move |s| serve(&shared, s))),
            authority: String::new(),
            state,
        }
    }

    pub fn start_with_tls(directory: &Path) -> Self {
        let (state, (acceptor, authority)) = (Arc::<Mutex<State>>::default(), self_signed(directory));
        let shared = state.clone();
        let port = listen(move |stream| serve(&shared, acceptor.accept(stream).map_err(io::Error::other)?));
        Self { url: format!("https://127.0.0.1:{port}"), authority, state }
    }

    /// One for each request from now on. The last is kept up.
    pub fn answer(&self, answers: &[Answer]) {
        self.state.lock().unwrap().answers = answers.iter().cloned().collect();
    }

    /// For answers that depend on the request. Those of [`Self::answer`] come first, while there are any.
    pub fn answer_with(&self, judge: impl FnMut(&str, &Received) -> (&'static str, Value) + Send + 'static) {
        self.state.lock().unwrap().judge = Some(Box::new(judge));
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.lock().unwrap().received.clone()
    }

    /// The first request to a path that begins with `path`, and whose body has `part`.
    #[track_caller]
    pub fn wait(&self, path: &str, part: &str) -> Received {
        let is_it = |request: &Received| request.path.starts_with(path) && request.text.contains(part);
        until(|| self.received(), |all| all.iter().any(is_it)).into_iter().find(is_it).unwrap()
    }
}

fn serve(state: &Mutex<State>, stream: impl Read + Write) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let (line, headers) = read_head(&mut stream)?;
        let text = String::from_utf8(read_body(&mut stream, &headers)?).unwrap();
        let body = serde_json::from_str(&text).unwrap_or_default();
        let mut state = state.lock().unwrap();
        let request = Received { path: line[1].clone(), headers, text, body, at: Instant::now() };
        state.received.push(request.clone());
        let answer = if state.answers.len() > 1 { state.answers.pop_front() } else { state.answers.front().cloned() };
        let mut reply = |head: &str, body: &str| {
            let head = head.replace('\n', "\r\n");
            write!(stream.get_mut(), "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        };
        if let (None, Some(judge)) = (&answer, &mut state.judge) {
            let (head, body) = judge(&line[0], &request);
            reply(head, &if head.starts_with("304") { String::new() } else { body.to_string() })?;
        } else if let Answer::Reply(head, body) = answer.unwrap_or(OK) {
            reply(head, body)?;
        }
    }
}
