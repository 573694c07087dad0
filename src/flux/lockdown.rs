//! The flags with which Flux's controllers bound their tenants. A daemon that took over without them would widen what tenants may do.

use serde_json::Value;

use super::Remark;
use super::references::OPERATOR;
use crate::api::peers::APPLIERS;
use crate::cluster::items;
use crate::render::Manifest;

/// One of those flags.
#[derive(Debug, PartialEq)]
pub struct Lock {
    theirs: String,
    /// The daemon's flag for the same, without its dashes.
    pub flag: &'static str,
    value: String,
}

impl Lock {
    pub fn remark(&self) -> Remark {
        let Self { theirs, flag, value } = self;
        Remark { field: "args".into(), text: format!("Flux runs with {theirs}; give moorline --{flag}={value}") }
    }
}

/// Those that an object in Git sets.
pub fn of_manifest(manifest: &Manifest) -> Vec<Lock> {
    if manifest.id.is("apps", "Deployment") && APPLIERS.contains(&&*manifest.id.name) {
        return locks(&manifest.value());
    }
    let cluster = manifest.id.is(OPERATOR, "FluxInstance").then(|| manifest.value()["spec"]["cluster"].take());
    let Some(cluster) = cluster.filter(|cluster| cluster["multitenant"] == true) else { return Vec::new() };
    let account =
        format!("--default-service-account={}", cluster["tenantDefaultServiceAccount"].as_str().unwrap_or("default"));
    of_args(&[&account, "--no-cross-namespace-refs", "--no-remote-bases"])
}

/// Those of a Deployment, if it is a controller that applies objects.
pub fn locks(deployment: &Value) -> Vec<Lock> {
    let applies = APPLIERS.iter().any(|name| deployment["metadata"]["name"] == *name);
    let containers = items(&deployment["spec"]["template"]["spec"]["containers"]).filter(|_| applies);
    let args: Vec<_> = containers.flat_map(|container| items(&container["args"])).filter_map(Value::as_str).collect();
    of_args(&args)
}

fn of_args(args: &[&str]) -> Vec<Lock> {
    // The last of a name counts. One that takes a value may have it as the next word.
    let last = |name: &str| {
        args.iter().enumerate().rev().find_map(|(at, arg)| match arg.strip_prefix(name)? {
            "" => Some((None, args.get(at + 1).copied())),
            rest => Some((Some(rest.strip_prefix('=')?), None)),
        })
    };
    let account = last("--default-service-account").and_then(|(value, next)| value.or(next));
    let account = account.filter(|name| !name.is_empty()).map(|name| Lock {
        theirs: format!("--default-service-account={name}"),
        flag: "default-service-account",
        value: name.into(),
    });
    let switch = |(theirs, flag): (&str, _)| {
        let is_on = last(theirs)?.0.is_none_or(|value| !value.starts_with(['f', 'F', '0']));
        is_on.then(|| Lock { theirs: theirs.into(), flag, value: "false".into() })
    };
    let switches =
        [("--no-cross-namespace-refs", "allow-cross-namespace-refs"), ("--no-remote-bases", "allow-remote-bases")];
    account.into_iter().chain(switches.into_iter().filter_map(switch)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn asked(name: &str, args: &str) -> String {
        let containers = json!([{"args": Vec::from_iter(args.split(' '))}]);
        let all =
            locks(&json!({"metadata": {"name": name}, "spec": {"template": {"spec": {"containers": containers}}}}));
        Vec::from_iter(all.iter().map(|lock| format!("{}={}", lock.flag, lock.value))).join(" ")
    }

    #[test]
    fn flags_are_read_as_go_reads_them() {
        for (args, expected) in [
            ("--log-level=info --default-service-account=", ""),
            ("--default-service-account a --default-service-account=b", "default-service-account=b"),
            ("--default-service-account a --no-remote-bases", "default-service-account=a allow-remote-bases=false"),
            ("--no-cross-namespace-refs=true --no-remote-bases=false", "allow-cross-namespace-refs=false"),
            ("--no-remote-bases=true --no-remote-bases=0 --default-service-accounts=a", ""),
        ] {
            assert_eq!(asked("helm-controller", args), expected, "{args}");
        }
    }

    #[test]
    fn a_cloud_identity_of_another_controller_is_no_bound_on_tenants() {
        assert_eq!(asked("source-controller", "--default-service-account=a"), "");
    }
}
