//! From `KIND/NAME` and kubectl's flags to resources in a cluster.

use clap::Args;
use kube::api::ListParams;
use serde_json::Value;

use super::Result;
use super::output::Format;
use crate::api::ObjectId;
use crate::api::crd::{KINDS, KindInfo, Role};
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

/// One resource, or many.
#[derive(Args)]
pub struct Targets {
    /// Such as ks/root. With --all or -l, a kind or nothing
    #[arg(value_name = "KIND[/NAME]", required_unless_present_any = ["all", "selector"])]
    resource: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Args)]
pub struct Selection {
    /// All resources in the namespace that have a gate
    #[arg(long)]
    pub all: bool,
    /// Those of them that this label selector picks
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<String>,
}

impl Selection {
    pub fn is_given(&self) -> bool {
        self.all || self.selector.is_some()
    }
}

impl Targets {
    pub fn is_one(&self) -> bool {
        !self.selection.is_given()
    }

    pub async fn find(&self) -> Result<(Client, Vec<Resource>)> {
        let finder = self.scope.place.connect().await?;
        let found = match &self.resource {
            Some(named) if self.is_one() => vec![Resource::read(&finder.one(named).await?)],
            kind => finder.selected(kind.as_deref(), &self.selection).await?,
        };
        if found.is_empty() {
            return Err(format!("no such resource is in {}", finder.describe_scope()).into());
        }
        Ok((finder.client, found))
    }
}

pub struct Finder {
    pub client: Client,
    pub target: Target,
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
    /// As they were given, each after a space.
    pub fn flags(&self) -> String {
        let named = [(" -n ", &self.namespace), (" --context ", &self.context)];
        let named = named.into_iter().filter_map(|(flag, value)| Some(format!("{flag}{}", value.as_ref()?)));
        named.chain(self.all_namespaces.then(|| " -A".to_owned())).collect()
    }

    /// The one that was named, if any.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn is_everywhere(&self) -> bool {
        self.all_namespaces
    }

    pub async fn connect(&self) -> Result<Finder> {
        let target = Target::from_environment(self.context.as_deref()).await?;
        let mut namespaces = match &self.namespace {
            _ if self.all_namespaces => vec![String::new()],
            Some(namespace) => vec![namespace.clone()],
            None => vec![target.namespace().to_owned(), HOME_NAMESPACE.to_owned()],
        };
        namespaces.dedup();
        Ok(Finder { client: target.client(manager::CLI, 4)?, target, namespaces })
    }
}

impl Named {
    pub async fn locate(&self) -> Result<(Finder, Resource)> {
        let finder = self.scope.place.connect().await?;
        let resource = Resource::read(&finder.one(&self.resource).await?);
        Ok((finder, resource))
    }

    pub async fn find(&self) -> Result<(Client, Resource)> {
        self.locate().await.map(|(finder, resource)| (finder.client, resource))
    }
}

impl Finder {
    /// Of one kind, or of all that have a gate.
    pub async fn selected(&self, kind: Option<&str>, selection: &Selection) -> Result<Vec<Resource>> {
        if kind.is_some_and(|kind| kind.contains('/')) {
            return Err("--all and -l go with a kind or with nothing, and not with a name".into());
        }
        let (wanted, mut found) = (kind.map(parse_kind).transpose()?, Vec::new());
        let params = ListParams { label_selector: selection.selector.clone(), ..ListParams::default() };
        for kind in
            KINDS.into_iter().filter(|one| wanted.map_or(one.role == Role::Gated, |wanted| wanted.kind == one.kind))
        {
            found.extend(self.list(kind, &params).await?.iter().map(Resource::read));
        }
        Ok(found)
    }

    pub async fn all(&self, kind: &KindInfo) -> Result<Vec<Value>> {
        self.list(kind, &ListParams::default()).await
    }

    pub async fn list(&self, kind: &KindInfo, params: &ListParams) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        for (index, namespace) in self.namespaces.iter().enumerate() {
            match self.client.list_with(&Route::moorline(kind).collection(namespace), params).await {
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
