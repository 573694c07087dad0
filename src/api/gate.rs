//! The fields of a spec that say who must agree before a resource writes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::{POLICY_KIND, TERRAFORM_KIND};
use super::{Allowance, Approval, Promotion, Rollout};

/// What `spec.approvePlan` asks for, from the least oversight to the most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ApprovalMode {
    #[default]
    Auto,
    Safe,
    Manual,
    Disable,
}

impl ApprovalMode {
    /// The mode in force. The API server fills in each kind's default; a manifest may leave it out.
    pub fn of(kind: &str, spec: &Value) -> Self {
        let written = spec["approvePlan"].as_str().map(Self::from);
        if kind != TERRAFORM_KIND {
            return written.unwrap_or(Self::Auto);
        }
        if written == Some(Self::Disable) || spec["planOnly"] == true {
            Self::Disable
        } else if spec["force"] == true {
            Self::Auto
        } else {
            written.unwrap_or(Self::Manual)
        }
    }
}

impl From<&str> for ApprovalMode {
    fn from(approve_plan: &str) -> Self {
        match approve_plan {
            "auto" => Self::Auto,
            "safe" => Self::Safe,
            "disable" => Self::Disable,
            // Also a plan's id, which approves that plan alone.
            _ => Self::Manual,
        }
    }
}

/// All the oversight that a resource's spec asks for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatePolicy {
    /// Which plans wait.
    #[serde(rename = "approvePlan")]
    pub mode: ApprovalMode,
    /// Not set where the kind has no guard, or the manifest leaves it to the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune_guard: Option<bool>,
    /// Each as JSON. Windows are compared as they are written, so an edit to one counts as loosening even if it narrows it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    allow_windows: Vec<String>,
    /// Each as JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    deny_windows: Vec<String>,
    /// Who must approve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Where a version must have been healthy first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Box<Promotion>>,
    /// How a change goes through a ResourceSet's inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<Rollout>>,
    /// For a module with a rule: the Secret of the state that the rule guards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// What a pull request may do before it is merged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_in_pull_requests: Vec<Allowance>,
    /// The repositories whose reviews count: those that it followed when `approval.pullRequests` came into force.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviews_from: Vec<String>,
}

impl GatePolicy {
    pub fn of(kind: &str, spec: &Value) -> Self {
        let spec = if kind == POLICY_KIND { &spec["template"] } else { spec };
        let windows = |wanted: &str| {
            let all = spec["windows"].as_array().into_iter().flatten();
            all.filter(|window| window["kind"] == wanted).map(Value::to_string).collect()
        };
        Self {
            mode: ApprovalMode::of(kind, spec),
            prune_guard: spec["pruneGuard"].as_bool(),
            allow_windows: windows("allow"),
            deny_windows: windows("deny"),
            approval: Approval::deserialize(&spec["approval"]).ok(),
            promotion: Box::deserialize(&spec["promotion"]).ok(),
            rollout: Box::deserialize(&spec["rollout"]).ok(),
            state: None,
            allow_in_pull_requests: Vec::deserialize(&spec["allowInPullRequests"]).unwrap_or_default(),
            reviews_from: Vec::new(),
        }
    }

    pub fn counts_reviews(&self) -> bool {
        self.approval.as_ref().is_some_and(|rule| rule.pull_requests)
    }

    pub fn of_manifest(resource: &Value) -> Self {
        Self::of(resource["kind"].as_str().unwrap_or_default(), &resource["spec"])
    }

    /// Whether it gives up the state that `other` guards, which any resource could then write.
    pub fn leaves_state_of(&self, other: &Self) -> bool {
        other.state.is_some() && self.state != other.state
    }

    /// Whether this lets a resource write something with less oversight than `other` does.
    pub fn is_looser_than(&self, other: &Self) -> bool {
        let drops_guard = other.prune_guard == Some(true) && self.prune_guard == Some(false);
        let drops_deny_window = other.deny_windows.iter().any(|window| !self.deny_windows.contains(window));
        // With no allow window at all, every moment is allowed.
        let allows_more = !other.allow_windows.is_empty()
            && (self.allow_windows.is_empty()
                || self.allow_windows.iter().any(|window| !other.allow_windows.contains(window)));
        let relaxes_rule = match (&self.approval, &other.approval) {
            (Some(own), Some(theirs)) => own.is_looser_than(theirs),
            (Some(own), None) => (own.repair_drift || own.pull_requests) && other.mode >= ApprovalMode::Manual,
            (None, theirs) => theirs.is_some(),
        };
        // Code that no one has reviewed, or a Git host of one's own, would be a way around a rule.
        let trusts_more = self.allow_in_pull_requests.iter().any(|one| !other.allow_in_pull_requests.contains(one))
            || self.reviews_from.iter().any(|one| !other.reviews_from.contains(one));
        let evades_rule = other.approval.is_some() && trusts_more;
        let skips_stage = other
            .promotion
            .as_ref()
            .is_some_and(|theirs| self.promotion.as_ref().is_none_or(|own| own.is_looser_than(theirs)));
        let skips_waves = other
            .rollout
            .as_ref()
            .is_some_and(|theirs| self.rollout.as_ref().is_none_or(|own| own.is_looser_than(theirs)));
        self.mode < other.mode
            || skips_waves
            || skips_stage
            || drops_guard
            || drops_deny_window
            || allows_more
            || relaxes_rule
            || evades_rule
    }
}

impl std::fmt::Display for GatePolicy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "approvePlan: {}", self.mode)?;
        if self.prune_guard == Some(false) {
            write!(f, ", pruneGuard: false")?;
        }
        if let Some(rule) = &self.approval {
            write!(f, ", approval: {}", serde_json::json!(rule))?;
        }
        if let Some(promotion) = &self.promotion {
            write!(f, ", promotion: {}", serde_json::json!(promotion))?;
        }
        if let Some(rollout) = &self.rollout {
            write!(f, ", rollout: {}", serde_json::json!(rollout))?;
        }
        self.allow_windows.iter().chain(&self.deny_windows).try_for_each(|window| write!(f, ", window: {window}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn loosens_gate(before: &Value, after: &Value) -> bool {
        GatePolicy::of_manifest(after).is_looser_than(&GatePolicy::of_manifest(before))
    }

    #[test]
    fn only_a_step_towards_less_oversight_loosens() {
        let loosens = |before, after| {
            loosens_gate(&json!({"spec": {"approvePlan": before}}), &json!({"spec": {"approvePlan": after}}))
        };
        for (before, after) in [("plan-0123456789ab", "auto"), ("", "safe"), ("safe", "auto"), ("disable", "manual")] {
            assert!(loosens(before, after) && !loosens(after, before), "{before} {after}");
        }
        assert!(!loosens("manual", "plan-0123456789ab"));
        let module = |spec| json!({"kind": "Terraform", "spec": spec});
        assert!(loosens_gate(&module(json!({})), &module(json!({"force": true}))));
        assert!(loosens_gate(&module(json!({"planOnly": true, "force": true})), &module(json!({}))));
        assert!(!loosens_gate(&module(json!({})), &module(json!({"planOnly": true, "force": true}))));
        assert!(loosens_gate(&json!({"spec": {"pruneGuard": true}}), &json!({"spec": {"pruneGuard": false}})));
    }

    #[test]
    fn only_a_change_that_may_lower_the_bar_loosens_a_rule() {
        let with = |rule: &Value| json!({"spec": {"approvePlan": "manual", "approval": rule}});
        let (sre, ann) = (json!({"group": "sre"}), json!({"user": "ann"}));
        for (tight, loose) in [
            (json!({}), Value::Null),
            (json!({"count": 2}), json!({"count": 1})),
            (json!({"approvers": [sre]}), json!({})),
            (json!({"approvers": [sre]}), json!({"approvers": [ann, sre]})),
            (json!({"excludeAuthors": true}), json!({})),
            (json!({}), json!({"repairDrift": true})),
            (json!({}), json!({"pullRequests": true})),
        ] {
            assert!(loosens_gate(&with(&tight), &with(&loose)), "{tight} {loose}");
            assert!(!loosens_gate(&with(&loose), &with(&tight)), "{loose} {tight}");
        }
        for other in
            [json!({"emailDomains": ["a"]}), json!({"people": [ann]}), json!({"approvers": [{"receiver": "a"}]})]
        {
            assert!(loosens_gate(&with(&json!({})), &with(&other)), "{other}");
        }
        assert!(loosens_gate(&with(&Value::Null), &with(&json!({"repairDrift": true}))));
    }

    #[test]
    fn fewer_stages_or_a_shorter_soak_loosen() {
        let with = |names: &[&str], soak: &str| {
            let after = Value::from_iter(names.iter().map(|name| json!({"name": name})));
            json!({"spec": {"promotion": {"after": after, "soak": soak}}})
        };
        for loose in [json!({}), with(&["a"], "2h"), with(&["a", "b"], "1h")] {
            let tight = with(&["b", "a"], "120m");
            assert!(loosens_gate(&tight, &loose) && !loosens_gate(&loose, &tight), "{loose}");
        }
    }

    #[test]
    fn a_faster_rollout_loosens() {
        let tight = json!({"spec": {"rollout": {"waves": [{"match": "true"}], "atOnce": 2, "soak": "1h"}}});
        for (key, value) in [
            ("waves", json!([])),
            ("atOnce", json!(3)),
            ("atOnce", Value::Null),
            ("soak", json!("59m")),
            ("maxUnreachable", json!(1)),
        ] {
            let mut loose = tight.clone();
            loose["spec"]["rollout"][key] = value;
            assert!(loosens_gate(&tight, &loose) && !loosens_gate(&loose, &tight), "{loose}");
        }
        assert!(loosens_gate(&tight, &json!({})) && !loosens_gate(&tight, &tight));
    }

    #[test]
    fn more_trust_in_pull_requests_loosens_a_rule() {
        let gate =
            |spec: Value, host: &str| GatePolicy { reviews_from: vec![host.into()], ..GatePolicy::of("", &spec) };
        let rule = json!({"pullRequests": true});
        let (plain, open) = (json!({"approval": rule}), json!({"approval": rule, "allowInPullRequests": ["sops"]}));
        assert!(gate(open.clone(), "a").is_looser_than(&gate(plain.clone(), "a")));
        assert!(!gate(plain.clone(), "a").is_looser_than(&gate(open, "a")));
        assert!(gate(plain.clone(), "b").is_looser_than(&gate(plain, "a")));
        assert!(!gate(json!({"allowInPullRequests": ["sops"]}), "a").is_looser_than(&gate(json!({}), "a")));
    }

    #[test]
    fn only_a_change_that_may_open_a_window_loosens() {
        let with = |names: &str| {
            let kind = |name: char| if name.is_uppercase() { "deny" } else { "allow" };
            json!({"spec": {"windows": names.chars().map(|n| json!({"kind": kind(n), "schedule": n})).collect::<Value>()}})
        };
        for (tight, loose) in [("D", ""), ("DE", "D"), ("a", ""), ("a", "ab"), ("aD", "a")] {
            assert!(loosens_gate(&with(tight), &with(loose)), "{tight} {loose}");
            assert!(!loosens_gate(&with(loose), &with(tight)), "{loose} {tight}");
        }
        assert!(loosens_gate(&with("a"), &with("b")));
    }
}
