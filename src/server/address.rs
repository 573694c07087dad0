//! The resource that a path names.

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;

use super::problem::Problem;
use crate::api::ObjectId;
use crate::api::crd::{KINDS, KindInfo};
use crate::cluster::Route;

/// For a collection, the name is empty.
pub struct Address {
    pub kind: &'static KindInfo,
    pub id: ObjectId,
}

impl Address {
    pub fn collection(&self) -> String {
        Route::moorline(self.kind).collection(&self.id.namespace)
    }

    pub fn path(&self) -> String {
        Route::moorline(self.kind).object(&self.id.namespace, &self.id.name)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Address {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Segments {
            namespace: String,
            plural: String,
            name: Option<String>,
        }
        let Path(Segments { namespace, plural, name }) =
            Path::from_request_parts(parts, state).await.map_err(Problem::bad_request)?;
        let kind = KINDS.into_iter().find(|info| info.plural == plural).ok_or_else(|| {
            let plurals = KINDS.map(|info| info.plural).join(", ");
            Problem::new(StatusCode::NOT_FOUND, format!("{plural:?} is not one of {plurals}"))
        })?;
        let is_name = |name: &String| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
        };
        match name.iter().chain([&namespace]).find(|name| !is_name(name)) {
            Some(bad) => Err(Problem::bad_request(format!("{bad:?} is not a Kubernetes name"))),
            None => {
                Ok(Self { kind, id: ObjectId::resource(kind.kind, &namespace, name.as_deref().unwrap_or_default()) })
            }
        }
    }
}
