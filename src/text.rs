//! Bytes to text: UTF-8, or UTF-16 with a byte-order mark. No other encoding is guessed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8};

pub const BOM: char = '\u{feff}';

/// Reads on from the name of what was decoded. It never quotes the input, which may be a secret.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("is not valid UTF-8")]
    Utf8 { line: usize },
    #[error("is not valid UTF-16")]
    Utf16,
    /// Binary data, or UTF-16 without a byte-order mark.
    #[error("holds a NUL byte")]
    Nul { line: usize },
}

impl Error {
    pub fn line(self) -> usize {
        match self {
            Self::Utf8 { line } | Self::Nul { line } => line,
            Self::Utf16 => 1,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("has a key {key:?} that {cause}")]
pub struct KeyError {
    key: String,
    cause: Error,
}

/// The text, without its byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[bom_length..];
    let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) else {
        if encoding == UTF_8 {
            return Err(Error::Utf8 { line: line_at(bytes, Encoding::utf8_valid_up_to(bytes)) });
        }
        return Err(Error::Utf16);
    };
    // The YAML parser would take a NUL for the end of the file, and what follows would be pruned.
    match text.find('\0') {
        Some(offset) => Err(Error::Nul { line: line_at(text.as_bytes(), offset) }),
        None => Ok(text),
    }
}

/// Decodes the values of a Secret.
pub fn decode_values<'a>(
    entries: impl IntoIterator<Item = (&'a String, &'a Vec<u8>)>,
) -> Result<BTreeMap<String, String>, KeyError> {
    let mut values = BTreeMap::new();
    for (key, value) in entries {
        let value = decode(value).map_err(|cause| KeyError { key: key.clone(), cause })?;
        values.insert(key.clone(), value.into_owned());
    }
    Ok(values)
}

/// Replaces malformed sequences. Only for text that is inspected, never for a value that is applied or sent.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// For finding names in a file that could not be parsed, which may be UTF-16 without a byte-order mark.
pub fn searchable(bytes: &[u8]) -> String {
    decode_lossy(bytes).replace('\0', "")
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes[..offset].split(|byte| *byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_is_removed() {
        for bytes in [&b"a\xc3\xa9"[..], b"\xef\xbb\xbfa\xc3\xa9", b"\xff\xfea\0\xe9\0", b"\xfe\xff\0a\0\xe9"] {
            assert_eq!(decode(bytes).unwrap(), "aé");
            assert_eq!(searchable(bytes), "aé");
        }
        assert_eq!(searchable(b"a\0b\0"), "ab");
    }

    #[test]
    fn malformed_input_is_an_error_that_names_the_cause() {
        assert_eq!(decode(b"a\nb\xe9"), Err(Error::Utf8 { line: 2 }));
        assert_eq!(decode(b"\xff\xfea"), Err(Error::Utf16));
        assert_eq!(decode(b"\xff\xfe\0\xd8"), Err(Error::Utf16));
        assert_eq!(decode(b"a\0b\0"), Err(Error::Nul { line: 1 }));
        assert_eq!(decode(b"\xff\xfe\n\0\0\0"), Err(Error::Nul { line: 2 }));
    }

    #[test]
    fn an_error_names_the_key_and_not_the_value() {
        let secret = BTreeMap::from([("password".to_owned(), b"hunter2\xff".to_vec())]);
        assert_eq!(decode_values(&secret).unwrap_err().to_string(), r#"has a key "password" that is not valid UTF-8"#);
    }
}
