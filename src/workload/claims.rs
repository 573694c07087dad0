//! Which volume claims a workload uses: those that its volumes name, and those that its claim templates make.

use serde_json::Value;

use super::quantity::quantity;
use crate::api::workload::Claim;
use crate::cluster::{items, text};

/// Where a Pod, a workload and a CronJob have their volumes.
const POD_SPECS: [&str; 3] = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

fn named(user: &Value) -> impl Iterator<Item = &str> {
    let volumes = POD_SPECS.iter().filter_map(|at| user.pointer(at)).flat_map(|pod| items(&pod["volumes"]));
    volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
}

pub fn has_any(user: &Value) -> bool {
    named(user).next().is_some() || items(&user["spec"]["volumeClaimTemplates"]).next().is_some()
}

pub fn uses(user: &Value, claim: &str) -> bool {
    let makes_it = |template: &Value| {
        let prefix = format!("{}-{}-", text(template, "/metadata/name"), text(user, "/metadata/name"));
        claim
            .strip_prefix(&prefix)
            .is_some_and(|ordinal| ordinal.parse::<u32>().is_ok_and(|number| number.to_string() == ordinal))
    };
    named(user).any(|name| name == claim) || items(&user["spec"]["volumeClaimTemplates"]).any(makes_it)
}

pub fn size(claim: &Value) -> i64 {
    quantity(&claim["spec"]["resources"]["requests"]["storage"]).unwrap_or(0.0) as i64
}

pub fn record(claim: &Value) -> Claim {
    Claim {
        name: text(claim, "/metadata/name").to_owned(),
        uid: text(claim, "/metadata/uid").to_owned(),
        deleted: false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_makes_only_its_own_numbered_claims() {
        let set =
            json!({"metadata": {"name": "db"}, "spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}});
        let names =
            ["data-db-0", "data-db-12", "data-db-1-0", "data-db-backup", "data-db-007", "data-db2-0", "data-db-"];
        assert_eq!(names.map(|name| uses(&set, name)), [true, true, false, false, false, false, false]);
    }
}
