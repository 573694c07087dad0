//! What Flux makes of awkward inputs, as `oracle` has found it.

use super::awkward::{self, GROUP, NAMESPACE};
use super::*;
use crate::support::git_servers::HttpGit;

#[test]
fn a_repository_gives_the_objects_that_it_gives_under_flux() {
    let w = World::pristine();
    let url = format!("{}/repo", HttpGit::start(w.directory.path(), false, &[]).base);
    let commit = |edition| {
        awkward::write(&w.repo, &url, edition);
        let revision = w.repo.commit();
        (edition > 1).then(|| w.reconcile("gitrepo/moorline-system/root"));
        revision
    };
    let first = commit(1);
    w.start(&["--flux", "--repo", &url, "--path", "cluster"]);
    w.has_applied_awkward(&first);
    let widget = |name: &str| w.get(&format!("/apis/{GROUP}/v1/namespaces/{NAMESPACE}/widgets/{name}"))["spec"].take();
    let map = |name: &str| w.get(&format!("cm/{NAMESPACE}/{name}"));

    assert_eq!(
        w.get("deploy/apps/web")["spec"]["template"]["spec"]["containers"][0]["image"],
        "mirror.example/app:1.2.3"
    );
    assert_eq!(widget("plain"), json!({"ssl": "off", "mode": 420, "edition": 1}));
    assert_eq!(
        (&map("port")["metadata"]["annotations"]["example.com/port"], map("dormant")),
        (&json!("8080"), Value::Null)
    );
    let hook = w.get("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/awkward");
    assert_eq!(hook["webhooks"][0]["clientConfig"]["service"]["namespace"], NAMESPACE);
    let filled = json!({
        "home": "$HOME ${v} $set", "hosts": ["a", "b"], "map": {"k": "v"}, "none": [], "lines": "onetwo",
        "plus": "set", "asked": "x", "position": "set",
    });
    assert_eq!((widget("filled"), map("example-com-tls").is_null()), (filled, false));
    let values = json!({
        "tag": "inline", "a": {"b": "from-map"}, "c": {"d": "inline"}, "l": [{"x": "from-map"}], "edition": 1,
        "escaped": "a,b", "list": ["a", "b"], "size": 1_048_576,
    });
    assert_eq!(
        widget("values"),
        json!({"version": "1.0.0", "word": "on", "template": 1, "size": "1048576", "values": values})
    );
    assert_eq!(widget("with-files")["version"], "1.0.0+1");

    let second = commit(2);
    w.has_applied_awkward(&second);
    assert_eq!(widget("by-revision")["version"], format!("1.0.0+{}", &second["main@sha1:".len()..][..12]));
    assert_eq!(
        [&widget("values")["values"]["edition"], &widget("values")["template"]],
        [2, 1],
        "no new version, so no new template"
    );
    assert_eq!(
        [&widget("ignoring")["size"], &widget("ignoring-all")["size"], &map("ignoring-marked")["data"]["value"]],
        ["2"; 3]
    );
    assert_has(
        w.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.operator.example").to_string(),
        "of version 2",
    );
}
