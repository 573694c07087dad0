//! From `KIND/NAME` and kubectl's flags to resources in a cluster.

use clap::Args;
use serde_json::Value;

use super::Result;
use super::output::Format;
use crate::api::ObjectId;
use crate::api::crd::{KINDS, KindInfo};
use crate::api::names::{GROUP, HOME_NAMESPACE, manager};
use crate::cluster::{Client, Route, text};
use crate::daemon::Target;
use crate::engine::Resource;
use crate::plan::list;

#[derive(Args)]
pub struct Place {
    /// The namespace [default: the context's, then moorline-system]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

#[derive(Args)]
pub struct Scope {
    #[command(flatten)]
    pub place: Place,
    /// Print data in place of text
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Args)]
pub struct Named {
    /// Such as kustomization/root or ks/root
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    #[command(flatten)]
    pub scope: Scope,
}

pub struct Finder {
    pub client: Client,
    /// In order of preference. An empty one stands for all.
    pub namespaces: Vec<String>,
}

pub fn parse_kind(word: &str) -> Result<&'static KindInfo> {
    let word = word.strip_suffix(&format!(".{GROUP}")).unwrap_or(word);
    let names_it =
        |info: &&KindInfo| [info.kind, info.plural, info.short_name].iter().any(|n| n.eq_ignore_ascii_case(word));
    let known = || KINDS.map(|info| format!("{} ({})", info.kind.to_lowercase(), info.short_name)).join(", ");
    Ok(KINDS.into_iter().find(names_it).ok_or_else(|| format!("{word:?} is not a kind; the kinds are {}", known()))?)
}

pub fn path_of(id: &ObjectId) -> Result<String> {
    Ok(Route::of_resource(id).ok_or_else(|| format!("{} is not a kind", id.kind))?)
}

impl Place {
    pub async fn connect(&self) -> Result<Finder> {
        let target = Target::from_environment(self.context.as_deref()).await?;
        let mut namespaces = match &self.namespace {
            _ if self.all_namespaces => vec![String::new()],
            Some(namespace) => vec![namespace.clone()],
            None => vec![target.namespace().to_owned(), HOME_NAMESPACE.to_owned()],
        };
        namespaces.dedup();
        Ok(Finder { client: target.client(manager::CLI, 4)?, namespaces })
    }
}

impl Named {
    /// For a command that knows the kind.
    pub fn of_kind(kind: &KindInfo, name: String, scope: Scope) -> Self {
        Self { resource: if name.contains('/') { name } else { format!("{}/{name}", kind.short_name) }, scope }
    }
    pub async fn find(&self) -> Result<(Client, Resource)> {
        let finder = self.scope.place.connect().await?;
        let resource = Resource::read(&finder.one(&self.resource).await?);
        Ok((finder.client, resource))
    }
}

impl Finder {
    pub async fn all(&self, kind: &KindInfo) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        for (index, namespace) in self.namespaces.iter().enumerate() {
            match self.client.list(&Route::moorline(kind).collection(namespace)).await {
                Ok(items) => found.extend(items),
                // A tenant need not be able to read the daemon's namespace.
                Err(error) if index > 0 && error.code() == Some(403) => {}
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(found)
    }

    pub async fn one(&self, kind_and_name: &str) -> Result<Value> {
        let parts = kind_and_name.split_once('/').filter(|(_, name)| !name.is_empty());
        let (kind, name) = parts.ok_or_else(|| format!("write {kind_and_name:?} as KIND/NAME, such as ks/root"))?;
        let kind = parse_kind(kind)?;
        if self.namespaces == [""] {
            let mut found = self.all(kind).await?;
            found.retain(|object| object["metadata"]["name"] == name);
            if found.len() > 1 {
                let namespaces = list(found.iter().map(|object| text(object, "/metadata/namespace")), ", ");
                return Err(format!("{}/{name} exists in {namespaces}; choose one with -n", kind.kind).into());
            }
            return Ok(found.pop().ok_or_else(|| format!("no namespace has {}/{name}", kind.kind))?);
        }
        for namespace in &self.namespaces {
            if let Some(object) =
                self.client.get(&Route::moorline(kind).object(namespace, name)).await.map_err(explain)?
            {
                return Ok(object);
            }
        }
        let searched = self.namespaces.join(" or ");
        Err(format!("there is no {}/{name} in namespace {searched}; see `moorline get -A`", kind.kind).into())
    }

    pub fn describe_scope(&self) -> String {
        if self.namespaces == [""] {
            "any namespace".into()
        } else {
            format!("namespace {}", self.namespaces.join(" or "))
        }
    }
}

pub fn explain(error: crate::cluster::ApiError) -> super::Error {
    match error.code() {
        Some(404) => "this cluster does not have moorline's CRDs; `moorline run` installs them".into(),
        Some(401) => {
            "the cluster does not accept your credentials; sign in to it again, or choose another --context".into()
        }
        Some(403) => format!("{error}; choose another namespace with -n, or ask for that right").into(),
        None => format!("{error}; check that the cluster is up, and KUBECONFIG or --context").into(),
        _ => error.into(),
    }
}
