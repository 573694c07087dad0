//! What kustomize has made of the same bytes before, for the many renders of one working copy.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::render::RenderError;

type Built = Result<Vec<u8>, RenderError>;

#[derive(Default)]
pub struct Runs(Mutex<HashMap<[u8; 32], Arc<OnceLock<Built>>>>);

impl Runs {
    /// Blocks. It goes by the contents themselves, since a working copy's files have no hashes.
    pub(super) fn once(
        &self,
        directory: &str,
        contents: &[(String, Vec<u8>)],
        links: &[(String, String)],
        run: impl FnOnce() -> Built,
    ) -> Built {
        let outline = (directory, links, Vec::from_iter(contents.iter().map(|(path, bytes)| (path, bytes.len()))));
        let mut hash = Sha256::new_with_prefix(serde_json::to_vec(&outline).unwrap_or_default());
        contents.iter().for_each(|(_, bytes)| hash.update(bytes));
        let built = self.0.lock().entry(hash.finalize().into()).or_default().clone();
        built.get_or_init(run).clone()
    }
}
