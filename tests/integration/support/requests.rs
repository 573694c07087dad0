//! Refuses requests to the API server, and counts them.

use std::{
    fs,
    io::{Read, Seek, SeekFrom},
};

use super::{Value, World, eventually, json, manifests::object, until, world::token};

impl World {
    /// Makes the API server refuse requests in the test's namespace for which `when`, in CEL, is true. Dry runs pass.
    pub fn refuse(&self, operation: &str, resource: &str, when: &str) -> impl FnOnce() + '_ {
        self.refuse_in(&self.ns, operation, resource, when)
    }

    pub fn refuse_in(&self, namespace: &str, operation: &str, resource: &str, when: &str) -> impl FnOnce() + use<'_> {
        self.admit_only(namespace, operation, resource, &format!("request.dryRun || !({when})"))
    }

    pub fn refuse_even_dry_runs(&self, operation: &str, resource: &str) -> impl FnOnce() + use<'_> {
        self.admit_only(&self.ns, operation, resource, "request.resource.resource == 'serviceaccounts'")
    }

    fn admit_only(&self, namespace: &str, operation: &str, resource: &str, when: &str) -> impl FnOnce() + use<'_> {
        let name = format!("{}-{}", self.ns, token());
        let probe = format!("(object != null && object.metadata.name == '{name}')");
        let rule = |operation, resource| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let policy = json!({"spec": {
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "resourceRules": [rule(operation, resource), rule("CREATE", "serviceaccounts")],
            },
            "validations": [{"expression": format!("!{probe} && ({when})"), "message": "injected fault"}],
        }});
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        let (version, base) =
            ("admissionregistration.k8s.io/v1", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic");
        self.api
            .send("POST", &format!("{base}ies"), &object(version, "ValidatingAdmissionPolicy", &name, policy))
            .unwrap();
        self.api
            .send(
                "POST",
                &format!("{base}ybindings"),
                &object(version, "ValidatingAdmissionPolicyBinding", &name, binding),
            )
            .unwrap();
        let account = object("v1", "ServiceAccount", &name, json!({}));
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts?dryRun=All");
        let in_force = move || self.api.send("POST", &accounts, &account).is_err();
        eventually(&in_force);
        move || {
            self.delete(&format!("{base}ies/{name}"));
            eventually(|| !in_force());
        }
    }

    /// The requests that the daemon makes while `work` runs, by the API server's audit log, without watches and the renewals of its Lease.
    pub fn requests_during(&self, work: impl FnOnce()) -> Vec<Request> {
        let mut log = fs::File::open(&self.plane().audit_log).unwrap();
        let start = log.seek(SeekFrom::End(0)).unwrap();
        work();
        let marker = format!("cm/end-{}", token());
        self.get(&marker);
        let read = || {
            let mut bytes = Vec::new();
            log.seek(SeekFrom::Start(start)).unwrap();
            log.read_to_end(&mut bytes).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let text = until(read, |text| text.contains(&marker[3..]));
        let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let ours =
            events.filter(|event| event["userAgent"].as_str().is_some_and(|agent| agent.starts_with("moorline/")));
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let requests = ours.map(|event| Request { verb: text(&event["verb"]), uri: text(&event["requestURI"]) });
        let is_background =
            |uri: &str| uri.contains("node-simulator") || uri.contains("/moorline-system/leases/moorline");
        requests.filter(|request| request.verb != "watch" && !is_background(&request.uri)).collect()
    }
}

#[derive(Debug)]
pub struct Request {
    pub verb: String,
    pub uri: String,
}

impl Request {
    pub fn writes(&self) -> bool {
        !["get", "list"].contains(&&*self.verb) && !self.uri.contains("dryRun=All")
    }
}
