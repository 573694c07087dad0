//! The peers' fields that moorline does not have, and what becomes of each. `docs/flux-fields.md` lists the same.

use serde_json::Value;

use super::translation::Translation;

enum Fate {
    /// It says nothing that the rest does not.
    Redundant,
    /// The resource does the same job without it. The text says what differs.
    Dropped(&'static str),
    /// The resource is not carried. The text says what to do.
    Refused(&'static str),
    /// The same, unless it has one of these values, which ask for what happens anyway.
    Only(&'static [&'static str], &'static str),
    /// moorline has the field, and not these values.
    Not(&'static [&'static str], &'static str),
}

use Fate::{Dropped, Not, Only, Redundant, Refused};

const NO_RECORD: Fate = Dropped("moorline keeps no Helm history");
const NO_POD: Fate = Dropped("tofu runs in the daemon, and there is no runner Pod");
const NO_TOOLS: Fate = Refused("there is no runner Pod; use fileMappings, or the daemon's --terraform-allow-read");
const NOTATION: Fate = Not(&["notation"], "sign it with cosign, or remove verify and pin a digest or a version");
const SOURCE_KIND: Fate = Not(&["Bucket", "HelmChart"], "take the files from a GitRepository or an OCIRepository");

/// Kinds and fields, each with spaces between them. A path goes through lists.
const RULES: &[(&str, &str, Fate)] = &[
    ("Kustomization Terraform", "sourceRef.apiVersion", Redundant),
    ("Kustomization Terraform", "sourceRef.kind", SOURCE_KIND),
    ("Kustomization", "validation", Redundant),
    ("GitRepository", "gitImplementation", Redundant),
    ("Provider", "serviceAccountName", Refused("put credentials in a Secret, and name it in secretRef")),
    ("OCIRepository", "verify.provider", NOTATION),
    ("ArtifactGenerator", "artifacts.originRevision", Dropped("its readers report no commit; set revision for that")),
    ("ArtifactGenerator", "pathPattern", Refused("list each artifact")),
    (
        "ArtifactGenerator",
        "sources.kind",
        Not(&["Bucket", "HelmChart", "ExternalArtifact"], "copy from a GitRepository or an OCIRepository"),
    ),
    ("HelmRelease", "chart.spec.sourceRef.apiVersion chartRef.apiVersion persistentClient", Redundant),
    ("HelmRelease", "chart.spec.sourceRef.kind chartRef.kind", SOURCE_KIND),
    ("HelmRelease", "chart.spec.verify.provider", NOTATION),
    ("HelmRelease", "chart.metadata", Dropped("there is no HelmChart object")),
    ("HelmRelease", "maxHistory install.replace uninstall.keepHistory", NO_RECORD),
    (
        "HelmRelease",
        "upgrade.cleanupOnFail rollback.cleanupOnFail",
        Dropped("what a failed release made is pruned by the next release or rollback"),
    ),
    ("HelmRelease", "rollback.recreate", Dropped("Pods restart only if their template changes")),
    (
        "HelmRelease",
        "install.serverSideApply upgrade.serverSideApply rollback.serverSideApply",
        Dropped("every apply is server-side"),
    ),
    (
        "HelmRelease",
        "install.disableOpenAPIValidation upgrade.disableOpenAPIValidation",
        Dropped("the API server validates every object"),
    ),
    ("HelmRelease", "waitStrategy", Dropped("health is judged as for a Kustomization")),
    ("HelmRelease", "uninstall.disableWait", Dropped("a teardown waits until the objects are gone")),
    (
        "HelmRelease",
        "uninstall.deletionPropagation",
        Only(&["background", "foreground"], "remove it, and mark what must stay with helm.sh/resource-policy: keep"),
    ),
    (
        "HelmRelease",
        "postRenderStrategy",
        Only(&["combined", "separate"], "post-renderers see hooks too; remove it, and narrow their targets"),
    ),
    (
        "HelmRelease",
        "upgrade.force rollback.force",
        Dropped("as in Flux, a change to an immutable field fails, and nothing is replaced"),
    ),
    (
        "HelmRelease",
        "upgrade.chartNameChangeStrategy",
        Dropped("a chart with another name is an upgrade, and never a reinstall"),
    ),
    (
        "HelmRelease",
        "upgrade.preserveValues",
        Only(&["false"], "write all values into values or valuesFrom, and remove it"),
    ),
    ("Receiver", "resources.apiVersion", Redundant),
    ("Receiver", "resourceFilter", Refused("remove it; every resource that is listed is fetched")),
    ("Receiver", "oidcProviders", Refused("have the caller sign its requests, for type generic-hmac")),
    ("Alert", "eventSources.apiVersion", Redundant),
    (
        "Alert",
        "inclusionList",
        Refused("moorline words its messages differently; remove it, and choose by eventSeverity"),
    ),
    (
        "Alert",
        "summary eventMetadata",
        Dropped("messages name the cluster, from eventMetadata.cluster, and have no other text of yours"),
    ),
    ("Provider", "interval", Redundant),
    ("Provider", "username", Dropped("messages come under the name of the webhook or the token")),
    ("Provider", "proxy", Refused("put it into a Secret as address, and name that in proxySecretRef")),
    ("Provider", "certSecretRef", Refused("put ca.crt into the Secret that secretRef names, and remove it")),
    ("Provider", "commitStatusExpr", Dropped("a commit status is named after its resource and cluster")),
    ("Terraform", "enterprise", Redundant),
    (
        "Terraform",
        "alwaysCleanupRunnerPod runnerTerminationGracePeriodSeconds breakTheGlass runnerPodTemplate.metadata",
        NO_POD,
    ),
    (
        "Terraform",
        "runnerPodTemplate.spec.image runnerPodTemplate.spec.affinity runnerPodTemplate.spec.nodeSelector",
        NO_POD,
    ),
    ("Terraform", "runnerPodTemplate.spec.tolerations runnerPodTemplate.spec.priorityClassName", NO_POD),
    ("Terraform", "runnerPodTemplate.spec.resources runnerPodTemplate.spec.securityContext", NO_POD),
    ("Terraform", "runnerPodTemplate.spec.volumes runnerPodTemplate.spec.volumeMounts", NO_TOOLS),
    ("Terraform", "runnerPodTemplate.spec.initContainers runnerPodTemplate.spec.hostAliases", NO_TOOLS),
    ("Terraform", "storeReadablePlan", Dropped("moorline diff shows every plan")),
    ("Terraform", "refreshBeforeApply plan", Dropped("an apply follows its own new plan")),
    ("Terraform", "upgradeOnInit", Dropped("the module's lock file decides on providers")),
    ("Terraform", "branchPlanner", Dropped("set spec.pullRequests on the GitRepository")),
    (
        "Terraform",
        "cloud backendConfig.configPath",
        Refused("write the backend into the module or into backendConfig.customConfiguration"),
    ),
    ("Terraform", "webhooks", Refused("move the check behind the daemon's --policy-url, and remove it")),
];

/// Whether a rule takes this field out.
pub fn covers(kind: &str, path: &str) -> bool {
    let own =
        RULES.iter().filter(|(kinds, _, fate)| kinds.split(' ').any(|one| one == kind) && !matches!(fate, Not(..)));
    own.flat_map(|(_, fields, _)| fields.split(' ')).any(|field| field == path)
}

/// Takes out of `spec` what moorline does not have, and tells of it.
pub fn apply(kind: &str, spec: &mut Value, translation: &mut Translation) {
    for (_, fields, fate) in RULES.iter().filter(|(kinds, ..)| kinds.split(' ').any(|one| one == kind)) {
        fields.split(' ').for_each(|field| visit(spec, field, "spec", fate, translation));
    }
}

fn visit(parent: &mut Value, field: &str, at: &str, fate: &Fate, translation: &mut Translation) {
    if let Value::Array(items) = parent {
        let numbered = items.iter_mut().enumerate();
        return numbered.for_each(|(index, item)| visit(item, field, &format!("{at}[{index}]"), fate, translation));
    }
    let (name, rest) = field.split_once('.').unwrap_or((field, ""));
    let (Some(value), at) = (parent.get_mut(name), format!("{at}.{name}")) else { return };
    if !rest.is_empty() {
        return visit(value, rest, &at, fate, translation);
    }
    let is_one_of =
        |values: &[&str]| values.contains(&&*value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    match fate {
        Not(values, advice) if is_one_of(values) => return translation.refuse(at, *advice),
        Not(..) => return,
        Only(values, _) if is_one_of(values) => {}
        _ if value.is_null() || value.as_array().is_some_and(Vec::is_empty) => {}
        Redundant => {}
        Dropped(difference) => translation.note(at, *difference),
        Refused(advice) | Only(_, advice) => translation.refuse(at, *advice),
    }
    if let Some(fields) = parent.as_object_mut() {
        fields.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_field_under_its_kind() {
        let manual = include_str!("../../docs/flux-fields.md");
        for (kinds, fields, _) in RULES {
            for (kind, field) in kinds.split(' ').flat_map(|kind| fields.split(' ').map(move |field| (kind, field))) {
                let has_it = |row: &str| {
                    row.split('|').nth(1).is_some_and(|cell| cell.contains(kind)) && row.contains(&format!("`{field}`"))
                };
                assert!(manual.lines().any(has_it), "{kind} {field}");
            }
        }
    }
}
