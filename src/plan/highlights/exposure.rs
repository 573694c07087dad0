//! New Services, and new ways in from outside the cluster.

use super::Part;
use crate::plan::{Action, Change};

fn is_route(kind: &str) -> bool {
    ["Ingress", "Gateway", "VirtualService", "HTTPProxy"].contains(&kind) || kind.contains("Route")
}

pub(super) fn grown(change: &Change, parts: &[Part]) -> Vec<String> {
    let (is_service, is_route) = (change.object.is("", "Service"), is_route(&change.object.kind));
    let is_update = change.action == Action::Update;
    let of_part = |part: &Part| {
        let gained = || Some(part.gained().join(", ")).filter(|gained| !gained.is_empty());
        match part.keys() {
            [.., "hostPort"] => Some(format!("opens port {} of the node", gained()?)),
            ["spec", "type"] if is_service && (part.after == "LoadBalancer" || part.after == "NodePort") => {
                Some(format!("is reached from outside, as a {}", gained()?))
            }
            ["spec", "externalIPs"] if is_service => Some(format!("is reached at {}", gained()?)),
            ["spec", "loadBalancerSourceRanges"] if is_service && part.before.is_array() && part.after.is_null() => {
                Some("admits every address".to_owned())
            }
            ["spec", "loadBalancerSourceRanges"] if is_service => Some(format!("admits {}", gained()?)),
            ["spec", "ports", _, "port"] if is_service && is_update => Some(format!("opens port {}", gained()?)),
            ["spec", .., "host" | "hostname" | "hostnames" | "hosts" | "fqdn" | "match"] if is_route => {
                Some(format!("serves {}", gained()?))
            }
            ["spec", .., "path"] | ["spec", .., "path", "value"] if is_route && is_update => {
                Some(format!("serves the path {}", gained()?))
            }
            _ => None,
        }
    };
    let mut grown: Vec<_> = parts.iter().filter_map(of_part).collect();
    if grown.is_empty() && change.action == Action::Create && (is_service || is_route) {
        grown.push("new".to_owned());
    }
    if is_update
        && change.object.is("networking.k8s.io", "NetworkPolicy")
        && parts.iter().any(|part| part.steps[0] == "spec")
    {
        grown.push("may admit other traffic".to_owned());
    }
    grown
}
