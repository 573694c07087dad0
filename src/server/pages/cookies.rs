//! Values that a browser keeps for the daemon. They are encrypted under the cluster's key, so the daemon stores nothing.

use std::collections::HashMap;

use axum::http::{HeaderMap, HeaderValue, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cookie::time::Duration;
use cookie::{Cookie, CookieJar, Key, SameSite};
use flate2::Compression;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha512};

use crate::cluster::parts::{gunzip, gzip};
use crate::plan::DigestKey;

/// A browser drops a cookie of more than 4,096 bytes in silence, so a long value is spread over several.
const LONGEST_PART: usize = 3800;
const MOST_PARTS: usize = 10;
const LARGEST_VALUE: u64 = 1 << 20;

pub struct Slot {
    pub name: &'static str,
    pub lifetime: Duration,
}

fn cookie_key(key: &DigestKey) -> Key {
    Key::from(&Sha512::digest(key.digest([b"session".as_slice()])))
}

fn sent(headers: &HeaderMap) -> HashMap<String, String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(Cookie::split_parse).flatten().map(|cookie| (cookie.name().into(), cookie.value().into())).collect()
}

impl Slot {
    fn names(&self) -> impl Iterator<Item = String> {
        (0..MOST_PARTS).map(|index| if index == 0 { self.name.to_owned() } else { format!("{}-{index}", self.name) })
    }

    /// The values of its cookies; `None` if that takes too many. The expiry is inside, as a client can ignore `Max-Age`.
    pub fn seal(&self, key: &DigestKey, value: &impl Serialize, now: Timestamp) -> Option<Vec<String>> {
        let json = serde_json::to_vec(&(value, now.as_second() + self.lifetime.whole_seconds())).ok()?;
        let (packed, mut jar) = (BASE64_STANDARD.encode(gzip(&json, Compression::best()).ok()?), CookieJar::new());
        jar.private_mut(&cookie_key(key)).add(Cookie::new(self.name, packed));
        let parts = jar.get(self.name)?.value().as_bytes().chunks(LONGEST_PART);
        (parts.len() <= MOST_PARTS).then(|| parts.map(|part| String::from_utf8_lossy(part).into_owned()).collect())
    }

    pub fn open<T: DeserializeOwned>(&self, key: &DigestKey, headers: &HeaderMap, now: Timestamp) -> Option<T> {
        let mut sent = sent(headers);
        let whole: String = self.names().map_while(|name| sent.remove(&name)).collect();
        let packed = CookieJar::new().private(&cookie_key(key)).decrypt(Cookie::new(self.name, whole))?;
        let json = gunzip(&BASE64_STANDARD.decode(packed.value()).ok()?, LARGEST_VALUE).ok()?;
        let (value, until): (T, i64) = serde_json::from_slice(&json).ok()?;
        (now.as_second() < until).then_some(value)
    }

    /// The values of `Set-Cookie` that store `parts`, and remove what else the browser has in this slot.
    pub fn set(&self, parts: &[String], request: &HeaderMap, is_https: bool) -> Vec<HeaderValue> {
        let sent = sent(request);
        let cookie = |(index, name): (usize, String)| {
            let cookie = match parts.get(index) {
                Some(part) => Cookie::build((name, part.clone())).max_age(self.lifetime),
                None if index == 0 || sent.contains_key(&name) => Cookie::build(name).removal(),
                None => return None,
            };
            // Not Strict, or a link in a chat message would lead to the form.
            cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(is_https).to_string().parse().ok()
        };
        self.names().enumerate().filter_map(cookie).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOT: Slot = Slot { name: "test", lifetime: Duration::hours(1) };

    fn request(parts: &[String]) -> HeaderMap {
        let pairs = Vec::from_iter(SLOT.names().zip(parts).map(|(name, part)| format!("{name}={part}")));
        [(header::COOKIE, pairs.join("; ").parse().unwrap())].into_iter().collect()
    }

    #[test]
    fn a_value_opens_only_whole_in_time_and_under_its_key() {
        let (key, now) = (DigestKey::new(&[1; 64]), Timestamp::UNIX_EPOCH);
        let parts = SLOT.seal(&key, &"abc", now).unwrap();
        let open = |key, parts: &[String], now| SLOT.open::<String>(key, &request(parts), now);
        assert_eq!(open(&key, &parts, now).as_deref(), Some("abc"));
        assert_eq!(open(&key, &parts, now + SLOT.lifetime.unsigned_abs()), None);
        assert!((0..parts[0].len()).all(|length| open(&key, &[parts[0][..length].to_owned()], now).is_none()));
        assert_eq!(SLOT.open::<String>(&DigestKey::new(&[2; 64]), &request(&parts), now), None);
    }

    #[test]
    fn eight_hundred_random_group_ids_fit_and_a_smaller_session_removes_the_rest() {
        let (key, now) = (DigestKey::new(&[1; 64]), Timestamp::UNIX_EPOCH);
        let groups =
            |count| Vec::from_iter((0..count).map(|_| format!("oidc:{}", hex::encode(rand::random::<[u8; 16]>()))));
        let many = groups(800);
        let parts = SLOT.seal(&key, &many, now).unwrap();
        assert_eq!(SLOT.open(&key, &request(&parts), now), Some(many));
        let set = SLOT.set(&parts[..1], &request(&parts), true);
        assert_eq!(set.iter().filter(|one| one.to_str().unwrap().contains("Max-Age=0")).count(), parts.len() - 1);
        assert_eq!(SLOT.seal(&key, &groups(2000), now), None);
    }
}
