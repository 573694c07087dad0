//! A ResourceSet's environments for pull requests, against the stand-in and its faults.

use super::stand_in::{Request, poll};
use super::*;

#[test]
fn only_a_request_that_is_known_to_have_ended_loses_its_preview_and_the_guard_stays_on_for_the_rest() {
    for provider in ["github", "gitlab"] {
        let w = World::new();
        let host = HostStandIn::start(&w, provider, json!({}));
        let spec = json!({
            "sourceRef": {"kind": "GitRepository", "name": "repo"},
            "inputsFrom": [{"pullRequests": {"labels": ["preview"]}}],
            "resources": [config_map("${{ inputs.name }}", "${{ inputs.title }}"), claim("${{ inputs.name }}"), claim("postgres-5")],
        });
        w.create(resource_set("previews", spec));
        w.wait("rset/previews", "Succeeded");
        let title = "x\"\nkind: Secret ${{ inputs.sha }}";
        let open = |shape: &dyn Fn(&mut Request)| {
            let labelled = |request: &mut Request| {
                (request.labels, request.title) = (vec!["preview"], title.into());
                shape(request);
            };
            host.open_as(&w, labelled, set("a", "1"))
        };
        open(&|request| request.is_fork = true);
        open(&|request| request.author = "eve");
        open(&|request| request.labels.clear());
        let [fourth, fifth] = [(); 2].map(|()| open(&|_| {}));
        w.wait_value("pr-5", title);
        assert_eq!([1, 2, 3, 4].map(|number| w.exists(&format!("cm/pr-{number}"))), [false, false, false, true]);

        host.state().faults.push(("state=open", "503 Service Unavailable"));
        poll(&w);
        assert_has(w.wait("rset/previews", "InputsFailed").message(), "the last good inputs stay");
        host.state().requests.get_mut(&fourth).unwrap().is_unlisted = true;
        poll(&w);
        w.wait("rset/previews", "Succeeded");
        assert_eq!(w.get("pvc/pr-4")["metadata"]["deletionTimestamp"], Value::Null);
        assert!(w.exists("cm/pr-4"));

        w.take_daemon();
        host.state().requests.get_mut(&fourth).unwrap().labels.clear();
        w.start(&[]);
        w.wait_gone("pvc/pr-4");
        until(|| host.comments(fourth), |all| all.len() == 1 && all[0].contains("removed"));

        // The volume that all have shared is not the last request's, though it has its number.
        host.close(&w, fifth);
        w.wait_gone("pvc/pr-5");
        assert_has(w.wait("rset/previews", "AwaitingApproval").message(), "/postgres-5 takes its data");
    }
}
