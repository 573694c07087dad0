//! Reads the text form of keys and signatures.

/// The content of each `-----BEGIN <label>-----` block. `None` if one is damaged.
pub fn blocks(text: &str, label: &str) -> Option<Vec<Vec<u8>>> {
    // PGP's armour is PEM with a checksum line, and with headers that may be indented or have no blank line after them.
    let is_pem = |line: &&str| !(line.is_empty() || line.contains(':') || line.starts_with('=') && line.len() == 5);
    let lines: Vec<_> = text.lines().map(str::trim).filter(is_pem).collect();
    let found = pem::parse_many(lines.join("\n")).ok()?.into_iter().filter(|block| block.tag() == label);
    let found: Vec<_> = found.map(pem::Pem::into_contents).collect();
    // A block without an end is passed over by the parser.
    (found.len() == text.matches(&format!("-----BEGIN {label}-----")).count()).then_some(found)
}
