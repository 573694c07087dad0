//! PGP signatures, by gpgv. It knows subkeys, expiry and revocation, and needs no home directory and no agent.

use std::path::Path;
use std::process::Stdio;
use std::{fs, io};

use super::Refusal;
use crate::armour;
use crate::plan::truncate;
use crate::process;

const PUBLIC_KEY_PACKET: u8 = 6;
/// gpgv's code for a key that it was not given.
const NO_PUBLIC_KEY: &str = "9";

pub struct Keys<'a> {
    gpgv: Option<&'a Path>,
    scratch: &'a Path,
    /// Each armoured block is a ring of its own.
    rings: Vec<Vec<u8>>,
}

impl<'a> Keys<'a> {
    pub fn new(gpgv: Option<&'a Path>, scratch: &'a Path) -> Self {
        Self { gpgv, scratch, rings: Vec::new() }
    }

    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let rings = armour::blocks(text, "PGP PUBLIC KEY BLOCK").filter(|rings| !rings.is_empty());
        let rings = rings.ok_or("is not a PGP public key, as `gpg --export --armor` writes it")?;
        // gpgv would pass over a revocation certificate, and go on trusting the key.
        if !rings.iter().all(|ring| first_packet(ring) == Some(PUBLIC_KEY_PACKET)) {
            return Err("holds no key; import a revocation certificate with gpg, and export the key again".into());
        }
        self.rings.extend(rings);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rings.is_empty()
    }

    /// gpgv goes by the first copy of a key that it finds, so each ring is asked alone, and an objection from any
    /// counts. That goes for expiry too, which gpgv reports in place of a revocation when a key has both.
    pub fn check(&self, payload: &[u8], signature: &[u8]) -> Result<(), Refusal> {
        let gpgv = self.gpgv.ok_or(Refusal::NoGpgv)?;
        let directory = tempfile::tempdir_in(self.scratch.canonicalize()?)?;
        fs::write(directory.path().join("payload"), payload)?;
        fs::write(directory.path().join("signature"), signature)?;
        // With no ring, gpgv still says whose signature it is.
        let rings = self.rings.iter().map(Vec::as_slice).chain(self.is_empty().then_some([].as_slice()));
        let verdicts = rings.map(|ring| ask(gpgv, directory.path(), ring)).collect::<io::Result<Vec<_>>>()?;
        let weight = |verdict: &Result<(), Refusal>| match verdict {
            Err(Refusal::Stranger(_)) => 0,
            Ok(()) => 1,
            Err(_) => 2,
        };
        verdicts.into_iter().max_by_key(weight).unwrap_or(Err(Refusal::Unreadable))
    }
}

fn first_packet(ring: &[u8]) -> Option<u8> {
    let is_new_format = ring.first()? & 0x40 != 0;
    ring.first().map(|header| if is_new_format { header & 0x3f } else { (header >> 2) & 0x0f })
}

fn ask(gpgv: &Path, directory: &Path, ring: &[u8]) -> io::Result<Result<(), Refusal>> {
    fs::write(directory.join("ring.gpg"), ring)?;
    let mut command = process::command(gpgv).into_std();
    command.current_dir(directory).arg("--homedir").arg(directory);
    command.args(["--keyring", "./ring.gpg", "--status-fd", "1", "signature", "payload"]);
    let output = command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()?;
    let Some(code @ 0..=2) = output.status.code() else {
        return Err(io::Error::other(format!("gpgv ended with {}", output.status)));
    };
    Ok(verdict(code == 0, &String::from_utf8_lossy(&output.stdout), &String::from_utf8_lossy(&output.stderr)))
}

/// Its exit code alone will not do: that is 0 for a revoked or expired key too.
fn verdict(succeeded: bool, status: &str, complaints: &str) -> Result<(), Refusal> {
    const RESULTS: [&str; 6] = ["GOODSIG", "BADSIG", "ERRSIG", "EXPSIG", "EXPKEYSIG", "REVKEYSIG"];
    let lines = status.lines().filter_map(|line| line.strip_prefix("[GNUPG:] "));
    let lines: Vec<Vec<_>> = lines.map(|line| line.split(' ').collect()).collect();
    let has = |word: &str| lines.iter().any(|line| line.first() == Some(&word));
    let mut results = lines.iter().filter(|line| line.first().is_some_and(|word| RESULTS.contains(word)));
    let Some([result, key, rest @ ..]) = results.next().map(Vec::as_slice) else { return Err(Refusal::Unreadable) };
    if results.next().is_some() {
        return Err(Refusal::Several);
    }
    let signer = format!("PGP key {key}");
    Err(match *result {
        "GOODSIG" if succeeded && has("VALIDSIG") => return Ok(()),
        "REVKEYSIG" => Refusal::Revoked(signer),
        "EXPKEYSIG" => Refusal::KeyExpired(signer),
        "EXPSIG" => Refusal::SignatureExpired(signer),
        "BADSIG" => Refusal::Mismatch(signer),
        "ERRSIG" if rest.get(4) == Some(&NO_PUBLIC_KEY) => Refusal::Stranger(signer),
        _ => Refusal::Unacceptable(signer, truncate(complaints.lines().last().unwrap_or_default(), 200)),
    })
}
