//! The histories that were last read from the cache.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::History;
use crate::process::blocking;
use crate::source::Cache;

/// By the source's UID.
#[derive(Default)]
pub struct Histories(Mutex<HashMap<String, Arc<History>>>);

impl Histories {
    /// Empty unless the source is a Git repository.
    pub async fn up_to(&self, cache: &Cache, source_uid: &str, revision: &str) -> Arc<History> {
        let mut read = self.0.lock().await;
        if let Some(history) = read.get(source_uid).filter(|history| history.has(revision)) {
            return history.clone();
        }
        let directory = cache.directory(source_uid);
        let history = Arc::new(blocking(move || History::read(&directory)).await);
        read.insert(source_uid.to_owned(), history.clone());
        history
    }

    pub async fn forget(&self, source_uid: &str) {
        self.0.lock().await.remove(source_uid);
    }
}
