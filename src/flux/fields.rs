//! The fields of Flux's kinds that are carried. With those in [`rules`], they are all that Flux 2.9 has. A field that a later
//! Flux adds is refused, even if moorline has one of that name.

use serde_json::Value;

use super::rules;
use super::translation::Translation;

/// moorline's own, which may be written into Flux's resources once Flux is gone.
const OWN: [&str; 5] = ["approval", "approvePlan", "compatibility", "pruneGuard", "windows"];

/// By kind, with spaces between them. A path goes through lists, and stands for all below it.
const CARRIED: [(&str, &str); 8] = [
    (
        "GitRepository",
        "accessFrom ignore include.fromPath include.repository.name include.toPath interval provider \
         proxySecretRef.name recurseSubmodules ref.branch ref.commit ref.name ref.semver ref.tag secretRef.name \
         serviceAccountName sparseCheckout suspend timeout url verify.mode verify.secretRef.name",
    ),
    (
        "OCIRepository",
        "certSecretRef.name ignore insecure interval layerSelector.mediaType layerSelector.operation provider \
         proxySecretRef.name ref.digest ref.semver ref.semverFilter ref.tag secretRef.name serviceAccountName \
         suspend timeout url verify.matchOIDCIdentity.issuer verify.matchOIDCIdentity.subject verify.provider \
         verify.secretRef.name verify.trustedRootSecretRef.name",
    ),
    (
        "HelmRepository",
        "accessFrom certSecretRef.name insecure interval passCredentials provider secretRef.name suspend timeout \
         type url",
    ),
    (
        "Kustomization",
        "buildMetadata commonMetadata components decryption.provider decryption.secretRef.name deletionPolicy \
         decryption.serviceAccountName kubeConfig.configMapRef.name \
         dependsOn.name dependsOn.namespace dependsOn.readyExpr force healthCheckExprs.apiVersion \
         healthCheckExprs.current healthCheckExprs.failed healthCheckExprs.inProgress healthCheckExprs.kind \
         healthChecks.apiVersion healthChecks.kind healthChecks.name healthChecks.namespace ignore.paths \
         ignore.target ignoreMissingComponents images interval kubeConfig.secretRef.key kubeConfig.secretRef.name \
         namePrefix nameSuffix patches.patch patches.target patchesJson6902 patchesStrategicMerge path \
         postBuild.substitute postBuild.substituteFrom.kind postBuild.substituteFrom.name \
         postBuild.substituteFrom.optional postBuild.substituteStrategy prune retryInterval serviceAccountName \
         sourceRef.kind sourceRef.name sourceRef.namespace suspend targetNamespace timeout wait",
    ),
    (
        "HelmRelease",
        "chart.spec.chart chart.spec.ignoreMissingValuesFiles chart.spec.interval chart.spec.reconcileStrategy \
         chart.spec.sourceRef.kind chart.spec.sourceRef.name chart.spec.sourceRef.namespace chart.spec.valuesFile \
         chart.spec.valuesFiles chart.spec.version chartRef.kind chartRef.name chartRef.namespace commonMetadata \
         chart.spec.verify.matchOIDCIdentity.issuer chart.spec.verify.matchOIDCIdentity.subject \
         chart.spec.verify.provider chart.spec.verify.secretRef.name kubeConfig.configMapRef.name \
         dependsOn.name dependsOn.namespace dependsOn.readyExpr driftDetection.ignore.paths \
         driftDetection.ignore.target driftDetection.mode healthCheckExprs.apiVersion healthCheckExprs.current \
         healthCheckExprs.failed healthCheckExprs.inProgress healthCheckExprs.kind install.crds \
         install.createNamespace install.disableHooks install.disableSchemaValidation install.disableTakeOwnership \
         install.disableWait install.disableWaitForJobs install.remediation.ignoreTestFailures \
         install.remediation.remediateLastFailure install.remediation.retries install.skipCRDs \
         install.strategy.name install.strategy.retryInterval install.timeout interval kubeConfig.secretRef.key \
         kubeConfig.secretRef.name postRenderers.kustomize.images postRenderers.kustomize.patches.patch \
         postRenderers.kustomize.patches.target postRenderers.kustomize.patchesJson6902 \
         postRenderers.kustomize.patchesStrategicMerge releaseName rollback.disableHooks rollback.disableWait \
         rollback.disableWaitForJobs rollback.timeout serviceAccountName storageNamespace suspend targetNamespace \
         test.enable test.filters.exclude test.filters.name test.ignoreFailures test.timeout timeout \
         uninstall.disableHooks uninstall.timeout upgrade.crds upgrade.disableHooks upgrade.disableSchemaValidation \
         upgrade.disableTakeOwnership upgrade.disableWait upgrade.disableWaitForJobs \
         upgrade.remediation.ignoreTestFailures upgrade.remediation.remediateLastFailure \
         upgrade.remediation.retries upgrade.remediation.strategy upgrade.strategy.name \
         upgrade.strategy.retryInterval upgrade.timeout values valuesFrom.kind valuesFrom.literal valuesFrom.name \
         valuesFrom.optional valuesFrom.targetPath valuesFrom.valuesKey",
    ),
    (
        "Receiver",
        "events interval resources.kind resources.matchLabels resources.name resources.namespace secretRef.name \
         suspend type",
    ),
    (
        "Alert",
        "eventSeverity eventSources.kind eventSources.matchLabels eventSources.name eventSources.namespace \
         exclusionList providerRef.name suspend",
    ),
    ("Provider", "address channel proxySecretRef.name secretRef.name suspend timeout type"),
];

pub fn refuse_unknown(kind: &str, spec: &Value, translation: &mut Translation) {
    let Some((_, carried)) = CARRIED.iter().find(|(listed, _)| *listed == kind) else { return };
    let carried: Vec<_> = carried.split(' ').chain(OWN).collect();
    // Each with its path, and the same with the positions in lists.
    let mut ahead = vec![(spec, String::new(), "spec".to_owned())];
    while let Some((value, path, place)) = ahead.pop() {
        if let Value::Array(items) = value {
            ahead.extend(
                items.iter().enumerate().map(|(index, item)| (item, path.clone(), format!("{place}[{index}]"))),
            );
        }
        for (name, inner) in value.as_object().into_iter().flatten() {
            let (field, place) = (format!("{path}{name}"), format!("{place}.{name}"));
            let below = format!("{field}.");
            if carried.contains(&field.as_str()) || rules::covers(kind, &field) || inner.is_null() {
                continue;
            }
            if carried.iter().any(|known| known.starts_with(&below)) {
                ahead.push((inner, below, place));
            } else if !translation.gaps.iter().any(|gap| gap.field == place) {
                translation.refuse(place, "it is not a field of Flux 2.9; correct or remove it");
            }
        }
    }
}
