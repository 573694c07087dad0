//! Reads the text form of keys and signatures.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// The content of each `-----BEGIN <label>-----` block. `None` if one is damaged.
pub fn blocks(text: &str, label: &str) -> Option<Vec<Vec<u8>>> {
    let (begin, end) = (format!("-----BEGIN {label}-----"), format!("-----END {label}-----"));
    let decode = |block: &str| {
        let lines = block.split_once(&end)?.0.lines().map(str::trim);
        // Headers have a colon, and the checksum begins with a sign.
        let body: String =
            lines.filter(|line| !(line.contains(':') || line.starts_with('=') && line.len() == 5)).collect();
        BASE64_STANDARD.decode(body).ok()
    };
    text.split(&begin).skip(1).map(decode).collect()
}
