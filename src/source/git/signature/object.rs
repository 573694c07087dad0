//! Splits a Git object into its signature and what that covers.
//!
//! libgit2 can do it for a commit, but also finds a signature in the message, and leaves out what follows a NUL.

use super::Refusal;

const SIGNATURE_STARTS: [&[u8]; 3] =
    [b"-----BEGIN PGP SIGNATURE-----", b"-----BEGIN SSH SIGNATURE-----", b"-----BEGIN SIGNED MESSAGE-----"];

#[derive(Default)]
pub struct Signed {
    pub payload: Vec<u8>,
    pub signature: Vec<u8>,
}

fn lines(object: &[u8]) -> impl Iterator<Item = &[u8]> {
    object.split_inclusive(|byte| *byte == b'\n')
}

impl Signed {
    /// The signature is the header `gpgsig`, whose further lines begin with a space.
    pub fn commit(object: &[u8]) -> Result<Self, Refusal> {
        let (mut signed, mut in_headers, mut in_signature) = (Self::default(), true, false);
        for line in lines(object) {
            in_headers &= line != b"\n";
            let part = line.strip_prefix(b"gpgsig ").or(line.strip_prefix(b" ").filter(|_| in_signature));
            let part = part.filter(|_| in_headers);
            in_signature = part.is_some();
            match part {
                Some(part) => signed.signature.extend(part),
                None => signed.payload.extend(line),
            }
        }
        if signed.signature.is_empty() { Err(Refusal::Unsigned) } else { Ok(signed) }
    }

    /// The signature is the last in the message, which may quote others.
    pub fn tag(object: &[u8]) -> Result<Self, Refusal> {
        let lines: Vec<_> = lines(object).collect();
        let start = lines.iter().rposition(|line| SIGNATURE_STARTS.iter().any(|start| line.starts_with(start)));
        let (payload, signature) = lines.split_at(start.ok_or(Refusal::Unsigned)?);
        Ok(Self { payload: payload.concat(), signature: signature.concat() })
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let mut headers = lines(&self.payload).take_while(|line| *line != b"\n");
        headers.find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b" ")?.strip_suffix(b"\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_of_a_commit_but_its_own_signature_is_covered() {
        let signed = Signed::commit(b"tree t\ngpgsig a\n \n b\nmergetag m\n c\n\ngpgsig d\n e\0f").unwrap();
        assert_eq!(signed.signature, b"a\n\nb\n");
        assert_eq!(signed.payload, b"tree t\nmergetag m\n c\n\ngpgsig d\n e\0f");
        assert!(matches!(Signed::commit(b"tree t\n\ngpgsig a\n b\n"), Err(Refusal::Unsigned)));
    }

    #[test]
    fn a_tags_message_may_quote_a_signature_and_sets_no_header() {
        let payload = "object o\n\ntag v2\n-----BEGIN PGP SIGNATURE-----\nquoted\n";
        let signed = Signed::tag(format!("{payload}-----BEGIN SSH SIGNATURE-----\nown\n").as_bytes()).unwrap();
        assert_eq!(signed.payload, payload.as_bytes());
        assert_eq!((signed.header("object"), signed.header("tag")), (Some(b"o".as_slice()), None));
    }
}
