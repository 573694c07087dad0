//! Real Git servers on loopback: `git http-backend` behind a minimal CGI front, and OpenSSH's sshd.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

use super::{
    command,
    http::{free_port, listen, read_body, read_head, self_signed},
    run, until,
};

#[derive(Default)]
pub struct HttpState {
    pub down: AtomicBool,
    /// Bytes of all replies.
    pub sent: AtomicUsize,
    /// If there are any, a request needs one of these `Authorization` headers.
    pub accepted: Mutex<Vec<String>>,
    /// Headers that are known, and give no access.
    pub forbidden: Mutex<Vec<String>>,
}

pub struct HttpGit {
    pub base: String,
    /// The PEM that a client must trust, for HTTPS.
    pub authority: String,
    pub state: Arc<HttpState>,
}

impl HttpGit {
    /// Serves the repositories below `root`. If any `authorizations` are given, a request needs one of those headers.
    pub fn start(root: &Path, tls: bool, authorizations: &[&str]) -> Self {
        let (acceptor, authority) = tls.then(|| self_signed(root)).unzip();
        let state = Arc::new(HttpState::default());
        state.accepted.lock().unwrap().extend(authorizations.iter().map(|a| (*a).into()));
        let site = Site { root: root.into(), state: state.clone() };
        let port = listen(move |stream| match &acceptor {
            Some(acceptor) => site.serve(acceptor.accept(stream).map_err(io::Error::other)?),
            None => site.serve(stream),
        });
        let base = format!("http{}://127.0.0.1:{port}", if tls { "s" } else { "" });
        Self { base, authority: authority.unwrap_or_default(), state }
    }
}

struct Site {
    root: PathBuf,
    state: Arc<HttpState>,
}

impl Site {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let (request, headers) = read_head(&mut stream)?;
            let body = read_body(&mut stream, &headers)?;
            let [accepted, forbidden] =
                [&self.state.accepted, &self.state.forbidden].map(|all| all.lock().unwrap().clone());
            let shown = headers.get("authorization");
            let (status, head, body) = if self.state.down.load(Ordering::SeqCst) {
                ("503 Service Unavailable".into(), "Retry-After: 1".into(), Vec::new())
            } else if shown.is_some_and(|a| forbidden.contains(a)) {
                ("403 Forbidden".into(), "Content-Type: text/plain".into(), Vec::new())
            } else if !accepted.is_empty() && shown.is_none_or(|a| !accepted.contains(a)) {
                ("401 Unauthorized".into(), "WWW-Authenticate: Basic realm=\"git\"".into(), Vec::new())
            } else {
                self.backend(&request, &headers, &body)?
            };
            self.state.sent.fetch_add(body.len(), Ordering::SeqCst);
            let head = format!("HTTP/1.1 {status}\r\n{head}\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
        }
    }

    fn backend(
        &self,
        request: &[String],
        headers: &HashMap<String, String>,
        body: &[u8],
    ) -> io::Result<(String, String, Vec<u8>)> {
        let (path, query) = request[1].split_once('?').unwrap_or((&request[1], ""));
        let mut git = command("git");
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).env("GIT_HTTP_EXPORT_ALL", "1");
        git.env("REQUEST_METHOD", &request[0]).env("PATH_INFO", path).env("QUERY_STRING", query);
        git.envs(headers.get("content-type").map(|kind| ("CONTENT_TYPE", kind)));
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        child.stdin.take().unwrap().write_all(body)?;
        let output = child.wait_with_output()?.stdout;
        let split = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&output[..split]).into_owned();
        let status = head.lines().find_map(|line| line.strip_prefix("Status: ")).unwrap_or("200 OK").to_owned();
        Ok((status, head, output[split + 4..].to_vec()))
    }
}

/// An HTTP proxy that tunnels to loopback only. Returns its URL and its count of tunnels.
pub fn proxy() -> (String, Arc<AtomicUsize>) {
    let tunnels = Arc::new(AtomicUsize::new(0));
    let counter = tunnels.clone();
    let port = listen(move |mut client| {
        let (request, _) = read_head(&mut BufReader::new(&client))?;
        assert!(request[0] == "CONNECT" && request[1].starts_with("127.0.0.1:"), "{request:?}");
        let mut server = TcpStream::connect(&request[1])?;
        counter.fetch_add(1, Ordering::SeqCst);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from_client, &mut to_server));
        let _ = io::copy(&mut server, &mut client);
        client.shutdown(std::net::Shutdown::Both)
    });
    (format!("http://127.0.0.1:{port}"), tunnels)
}

/// An injected fault: a remote that accepts connections and never answers. Returns its URL and its count of them.
pub fn hung() -> (String, Arc<AtomicUsize>) {
    let open = Arc::new(AtomicUsize::new(0));
    let counter = open.clone();
    let port = listen(move |mut stream| {
        counter.fetch_add(1, Ordering::SeqCst);
        let result = io::copy(&mut stream, &mut io::sink());
        counter.fetch_sub(1, Ordering::SeqCst);
        result.map(drop)
    });
    (format!("http://127.0.0.1:{port}/repo"), open)
}

/// Returns the private key.
pub fn ssh_key(path: &Path, passphrase: &str) -> String {
    run(command("ssh-keygen").args(["-q", "-t", "ed25519", "-C", "", "-N", passphrase, "-f"]).arg(path)).ok();
    fs::read_to_string(path).unwrap()
}

pub struct Sshd {
    /// Followed by an absolute path, a URL.
    pub base: String,
    pub known_hosts: String,
    process: Child,
}

impl Sshd {
    /// Admits the key at `user_key`. `None` if this machine will not let root run an sshd of its own.
    pub fn start(directory: &Path, user_key: &Path) -> Option<Self> {
        let host_key = directory.join("host-key");
        ssh_key(&host_key, "");
        let (config, log) = (directory.join("sshd_config"), directory.join("sshd.log"));
        let (host_key, user_key, path) = (host_key.display(), user_key.display(), std::env::var("PATH").unwrap());
        let settings = format!(
            "ListenAddress 127.0.0.1\nHostKey {host_key}\nAuthorizedKeysFile {user_key}.pub\nStrictModes no\n\
             PidFile none\nPasswordAuthentication no\nPerSourcePenalties no\nSetEnv \"PATH={path}\"\n"
        );
        fs::write(&config, settings).unwrap();

        // Run by root, sshd needs an account and a directory to drop into. They exist only in its mount namespace.
        let is_root = rustix::process::getuid().is_root();
        if is_root && run(command("unshare").args(["--mount", "true"])).code != Some(0) {
            return None;
        }
        let accounts =
            format!("root::0:0::{}:/bin/sh\nsshd:*:65534:65534::/var/empty:/bin/false\n", directory.display());
        fs::write(directory.join("passwd"), accounts).unwrap();
        let prepare = "mount --bind passwd /etc/passwd && mount -t tmpfs none /var && mkdir /var/empty && ";
        let script =
            format!(r#"{}exec "$(command -v sshd)" -D -e -f "$0" -p "$1""#, if is_root { prepare } else { "" });
        let launcher: &[&str] = if is_root { &["unshare", "--mount", "sh", "-c"] } else { &["sh", "-c"] };
        let user = run(command("id").arg("-un")).ok();
        // Another process may take the port between our finding it and sshd's binding it.
        for _ in 0..5 {
            let port = free_port();
            let mut sshd = command(launcher[0]);
            sshd.args(&launcher[1..]).arg(&script).arg(&config).arg(port.to_string()).current_dir(directory);
            let process = sshd.stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
            let public = fs::read_to_string(format!("{host_key}.pub")).unwrap();
            let base = format!("ssh://{}@127.0.0.1:{port}", user.trim());
            let mut sshd = Self { base, known_hosts: format!("[127.0.0.1]:{port} {public}"), process };
            let state = || (sshd.process.try_wait().unwrap(), fs::read_to_string(&log).unwrap());
            if until(state, |(exit, log)| exit.is_some() || log.contains("listening")).0.is_none() {
                return Some(sshd);
            }
        }
        panic!("sshd did not start: {}", fs::read_to_string(log).unwrap());
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
