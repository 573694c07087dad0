//! Reads `known_hosts` as OpenSSH does. libssh2 knows no markers or wildcards, and stops at a line that it cannot read.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use globset::Glob;

struct Entry<'a> {
    marker: Option<&'a str>,
    hosts: &'a str,
    algorithm: &'a str,
    key: &'a str,
    decoded: Vec<u8>,
}

pub struct KnownHosts<'a>(Vec<Entry<'a>>);

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@'));
        let (hosts, algorithm, key) =
            (words.next().filter(|word| !word.starts_with('#'))?, words.next()?, words.next()?);
        let decoded = BASE64_STANDARD.decode(key).ok()?;
        // A key begins with the length and the name of its algorithm.
        decoded.get(4..)?.starts_with(algorithm.as_bytes()).then_some(Self { marker, hosts, algorithm, key, decoded })
    }

    fn has_patterns(&self) -> bool {
        !self.hosts.starts_with('|') && self.hosts.contains(['*', '?', '!'])
    }

    fn covers(&self, host: &str) -> bool {
        let matches = |pattern: &str| {
            let literal_brackets = pattern.to_lowercase().replace('[', r"\[").replace(']', r"\]");
            Glob::new(&literal_brackets).is_ok_and(|glob| glob.compile_matcher().is_match(host.to_lowercase()))
        };
        let mut patterns = self.hosts.split(',');
        !patterns.clone().filter_map(|pattern| pattern.strip_prefix('!')).any(matches) && patterns.any(matches)
    }
}

impl<'a> KnownHosts<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self(text.lines().filter_map(Entry::parse).collect())
    }

    /// A key that is revoked for one host is trusted for none.
    pub fn has_revoked(&self, key: &[u8]) -> bool {
        self.0.iter().any(|entry| entry.marker == Some("@revoked") && entry.decoded == key)
    }

    /// The file in the form that libssh2 reads. `host` is `name`, or `[name]:port`.
    pub fn plain(&self, host: &str) -> String {
        let line = |entry: &Entry| {
            let hosts = if entry.has_patterns() { entry.covers(host).then_some(host)? } else { entry.hosts };
            Some(format!("{hosts} {} {}\n", entry.algorithm, entry.key))
        };
        self.0.iter().filter(|entry| entry.marker.is_none()).filter_map(line).collect()
    }

    /// Whether an authority is all that vouches for any host. libssh2 cannot check a host's certificate.
    pub fn has_only_authorities(&self) -> bool {
        self.0.iter().any(|entry| entry.marker == Some("@cert-authority"))
            && self.0.iter().all(|entry| entry.marker.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_resolved_and_what_cannot_be_read_is_left_out() {
        let key = format!("ssh-ed25519 {}", BASE64_STANDARD.encode(b"\0\0\0\x0bssh-ed25519 key"));
        let plain = |lines: &str, host| KnownHosts::parse(&lines.replace("KEY", &key)).plain(host).replace(&key, "KEY");
        for (lines, host, expected) in [
            ("# a KEY\r\nbroken\r\nb ssh-rsa !!\r\n  a,c\tKEY a comment\r\n", "a", "a,c KEY\n"),
            ("|1|c2FsdA==|aGFzaA== KEY", "a", "|1|c2FsdA==|aGFzaA== KEY\n"),
            ("*.Example.com KEY", "git.example.com", "git.example.com KEY\n"),
            ("*.example.com KEY", "[git.example.com]:2222", ""),
            ("[*.example.com]:22?? KEY", "[git.example.com]:2222", "[git.example.com]:2222 KEY\n"),
            ("*.example.com,!git.* KEY", "git.example.com", ""),
            ("@cert-authority * KEY\n@revoked a KEY", "a", ""),
        ] {
            assert_eq!(plain(lines, host), expected, "{lines}");
        }
    }
}
