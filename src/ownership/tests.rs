//! The model's rules, one small estate each.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::api::{GatePolicy, ObjectId, WaitingFor, Why};
use crate::cluster::HOME;

pub(super) fn member(id: &ObjectId) -> Member {
    Member {
        id: id.clone(),
        uid: String::new(),
        generation: 1,
        shard: None,
        parent: None,
        source: None,
        depends_on: Vec::new(),
        gate: GatePolicy::default(),
        state: None,
        applies_objects: true,
        is_support: false,
        is_remote: false,
        has_only_spec: false,
        trust: Trust::Given,
        has_account: false,
        is_ready: true,
        is_deleted: false,
        has_finalizer: true,
        waiting_for: Vec::new(),
        artifact: None,
        upstreams: Vec::new(),
        is_shared: false,
        is_atomic: true,
    }
}

/// `ns:n` is a Namespace, `n/v` a volume in it, and any other word a resource.
fn id(word: &str) -> ObjectId {
    match (word.strip_prefix("ns:"), word.split_once('/')) {
        (Some(name), _) => ObjectId::new("", "Namespace", "", name),
        (_, Some((namespace, name))) => ObjectId::new("", "PersistentVolumeClaim", namespace, name),
        _ => ObjectId::resource("Kustomization", "home", word),
    }
}

fn ids<T: FromIterator<ObjectId>>(words: &str) -> T {
    words.split_whitespace().map(id).collect()
}

/// A resource on the source `git`, which has rendered.
struct Spec(Member, Option<Claims>);

fn resource(name: &str) -> Spec {
    Spec(Member { source: Some(id("git")), ..member(&id(name)) }, Some(Claims::default()))
}

impl Spec {
    fn with(mut self, edit: impl FnOnce(&mut Member)) -> Self {
        edit(&mut self.0);
        self
    }

    fn claiming(mut self, edit: impl FnOnce(&mut Claims)) -> Self {
        edit(self.1.as_mut().unwrap());
        self
    }

    /// It has these, and wants them unless it `drops` them.
    fn has(self, objects: &str) -> Self {
        let (children, data): (Vec<_>, _) = ids::<Vec<_>>(objects).into_iter().partition(ObjectId::is_resource);
        self.claiming(|claims| {
            (claims.wants, claims.takes_along, claims.data) =
                (Arc::new(ids(objects)), children.into_iter().collect(), data)
        })
    }

    fn drops(self, objects: &str) -> Self {
        self.claiming(|claims| {
            claims.retired = ids(objects);
            claims.wants = Arc::new(&*claims.wants - &claims.retired);
            claims.drops = &claims.retired & &claims.takes_along;
        })
    }

    fn under(self, parent: &str) -> Self {
        self.with(|member| member.parent = Some(id(parent)))
    }

    fn after(self, dependencies: &str) -> Self {
        self.with(|member| member.depends_on = ids(dependencies))
    }

    fn elsewhere(self) -> Self {
        self.with(|member| member.source = Some(id("other-git")))
    }

    fn broken(self) -> Self {
        self.claiming(|claims| claims.unrendered = Unrendered::Anything)
    }

    fn new_spec(self) -> Self {
        self.claiming(|claims| claims.is_new_spec = true)
    }

    fn stale(self) -> Self {
        self.with(|member| member.generation = 2)
    }

    fn unknown(self) -> Self {
        Self(self.0, None)
    }

    fn deleted(self) -> Self {
        self.with(|member| member.is_deleted = true).claiming(|claims| {
            claims.retired.extend(Arc::unwrap_or_clone(std::mem::take(&mut claims.wants)));
        })
    }

    fn tenant(self) -> Self {
        self.with(|member| member.trust = Trust::None)
    }

    fn adding(self, child: &str) -> Self {
        self.claiming(|claims| claims.pending.push(PendingChild { id: id(child), source: None }))
    }
}

fn estate(specs: impl IntoIterator<Item = Spec>) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for source in ["git", "other-git"] {
        snapshot.admit(Member { applies_objects: false, artifact: Some("1".into()), ..member(&id(source)) });
    }
    for Spec(member, claims) in specs {
        let id = member.id.clone();
        snapshot.admit(member);
        if let Some(claims) = claims {
            let basis = Basis::Artifact("1".into());
            snapshot.publish(
                &id,
                Arc::new(Published { uid: String::new(), generation: 1, basis, place: HOME.into(), claims }),
            );
        }
    }
    snapshot
}

fn fate(snapshot: &Snapshot, owner: &str, object: &str) -> Fate {
    let candidates = &[Candidate { id: id(object), defines: None }];
    snapshot
        .fates(&Prune { owner: &id(owner), place: HOME, candidates, kept: &[], awaits_own_children: true })
        .remove(0)
}

fn not_rendered(name: &str) -> Fate {
    Fate::Wait(Doubt::NotRendered(id(name)))
}

fn cannot_render(name: &str) -> Fate {
    Fate::Wait(Doubt::CannotRender(id(name)))
}

#[test]
fn a_delete_waits_for_exactly_those_that_may_want_the_object() {
    let b = || resource("b");
    let unread = |text: &str| b().claiming(|claims| claims.unrendered = Unrendered::Files(vec![text.into()]));
    let other_shard = |spec: Spec| spec.with(|member| member.shard = Some("other".into()));
    let later = |child: &str, namespace: Option<&str>| {
        b().claiming(|claims| claims.later = vec![LaterChild { id: id(child), namespace: namespace.map(Into::into) }])
    };
    let for_child = Fate::Wait(Doubt::NewChild { parent: id("b"), child: id("c") });
    let cases = [
        ("sound", b(), Fate::Delete),
        ("wants it", b().elsewhere().has("n/v"), Fate::HandOver(id("b"))),
        ("wanted it", b().elsewhere().has("n/v").stale(), not_rendered("b")),
        ("stale", b().stale(), not_rendered("b")),
        ("stale, unrelated", b().elsewhere().stale(), Fate::Delete),
        ("broken", b().broken(), cannot_render("b")),
        ("broken, unrelated", b().elsewhere().broken(), Fate::Delete),
        ("a new chart that is broken", b().elsewhere().under("a").new_spec().broken(), cannot_render("b")),
        ("an old chart that is broken", b().elsewhere().under("a").broken(), Fate::Delete),
        ("a file that names it", unread("kind: PersistentVolumeClaim\nname: v ]"), cannot_render("b")),
        ("a file that does not", unread("kind: PersistentVolumeClaim\nname: v-2 ]"), Fate::Delete),
        ("may not write it", b().claiming(|claims| claims.wishes = ids("n/v")), Fate::HandOver(id("b"))),
        (
            "wants it once it is promoted",
            b().claiming(|claims| claims.foreseen = ids("n/v")),
            Fate::Wait(Doubt::Later(id("b"))),
        ),
        ("will want another", b().claiming(|claims| claims.foreseen = ids("n/w")), Fate::Delete),
        ("will add or change a child", later("c", None), for_child.clone()),
        ("the same, in its namespace", later("c", Some("n")), for_child),
        ("the same, in another namespace", later("c", Some("m")), Fate::Delete),
        ("will change the owner", later("a", None), Fate::Delete),
        ("unknown after a restart", b().elsewhere().unknown(), not_rendered("b")),
        ("an unknown tenant", b().elsewhere().unknown().tenant(), Fate::Delete),
        ("on a silent shard", other_shard(b().unknown()), not_rendered("b")),
        ("on a silent shard, unrelated", other_shard(b().elsewhere().unknown()), Fate::Delete),
        ("in another cluster", b().unknown().with(|member| member.is_remote = true), Fate::Delete),
        ("being deleted", b().has("n/v").broken().deleted(), Fate::Delete),
        ("about to add a child", b().adding("c"), Fate::Wait(Doubt::NewChild { parent: id("b"), child: id("c") })),
    ];
    for (neighbour, spec, expected) in cases {
        assert_eq!(fate(&estate([resource("a").has("n/v b").drops("n/v"), spec]), "a", "n/v"), expected, "{neighbour}");
    }
    assert_eq!(fate(&estate([resource("a").stale()]), "a", "n/v"), not_rendered("a"));

    // A later version gives it back to its owner, which is on its way there or is rolled back.
    for (is_catching_up, expected) in [(true, Fate::Wait(Doubt::Later(id("a")))), (false, Fate::Delete)] {
        let owner = resource("a").has("n/v").drops("n/v");
        let owner = owner.claiming(|claims| (claims.foreseen, claims.is_catching_up) = (ids("n/v"), is_catching_up));
        assert_eq!(fate(&estate([owner]), "a", "n/v"), expected);
    }
}

#[test]
fn a_stranger_cannot_hold_up_a_prune_by_naming_a_source_or_a_parent() {
    let stranger = ObjectId::resource("Kustomization", "tenant", "x");
    let spec = resource("x").under("a").new_spec().broken().tenant().with(|member| member.id = stranger);
    assert_eq!(fate(&estate([resource("a"), spec]), "a", "n/v"), Fate::Delete);
}

#[test]
fn a_dropped_child_counts_only_while_it_may_be_moving_to_another_parent() {
    let family =
        || [resource("a"), resource("top").has("old").drops("old"), resource("old").under("top").has("n/v").broken()];
    assert_eq!(fate(&estate(family()), "top", "old"), Fate::Delete);
    assert_eq!(fate(&estate(family()), "a", "n/v"), Fate::Delete);
    let in_doubt = estate(family().into_iter().chain([resource("new").broken()]));
    assert_eq!(fate(&in_doubt, "top", "old"), cannot_render("new"));
    assert_eq!(fate(&in_doubt, "a", "n/v"), cannot_render("new"));
    assert_eq!(in_doubt.owner(&id("a"), HOME, &id("n/v"), None), Some(Owner::Yields(id("old"))));
    let moved = estate(family().into_iter().chain([resource("new").has("old")]));
    assert_eq!(moved.owner(&id("a"), HOME, &id("n/v"), None), Some(Owner::Other(id("old"))));
}

#[test]
fn a_namespace_goes_only_when_no_resource_has_or_wants_anything_in_it() {
    let b = || resource("b").elsewhere();
    let tenant = || b().tenant().unknown();
    let inside = ObjectId::resource("GitRepository", "n", "b");
    let cases = [
        ("empty", b().has("m/v"), Fate::Delete),
        ("wants something in it", b().has("n/v"), Fate::Stay(id("n/v"))),
        ("lives in it", b().with(|member| member.id = inside.clone()), Fate::Stay(inside.clone())),
        ("is pruning", b().has("n/v").drops("n/v"), Fate::DeleteAfter(id("b"))),
        ("is being deleted", b().has("n/v").deleted(), Fate::DeleteAfter(id("b"))),
        ("stale", b().stale(), not_rendered("b")),
        ("a stale tenant", b().stale().tenant(), Fate::Delete),
        ("an unknown tenant", tenant(), not_rendered("b")),
        ("a tenant that never ran", tenant().with(|member| member.has_finalizer = false), Fate::Delete),
    ];
    for (neighbour, spec, expected) in cases {
        let owner = resource("a").has("ns:n").deleted();
        assert_eq!(fate(&estate([owner, spec]), "a", "ns:n"), expected, "{neighbour}");
    }
    // The parent removes its volume only once the child is gone.
    let family = estate([resource("a").under("b").has("ns:n").deleted(), b().has("n/v a").deleted()]);
    assert_eq!(fate(&family, "a", "ns:n"), Fate::Stay(id("b")));
    assert_eq!(fate(&estate([resource("a").has("ns:n n/v").drops("ns:n")]), "a", "ns:n"), Fate::Stay(id("n/v")));
}

#[test]
fn only_a_resource_that_stays_rescues_a_volume() {
    let loss = |dropped: &str, b: Spec| {
        estate([resource("top").has("a b").drops(dropped), resource("a").under("top").has("n/v"), b.under("top")])
            .loss(&id("a"))
    };
    assert_eq!(loss("a", resource("b").has("n/v")), None);
    assert_eq!(loss("a b", resource("b").has("n/v")), Some(Loss::Data(ids("n/v"))));
    assert_eq!(loss("a", resource("b").has("n/v").stale()), Some(Loss::Data(ids("n/v"))));

    let manual = GatePolicy::of("Kustomization", &json!({"approvePlan": "manual"}));
    let gated = resource("a").has("n/v").with(|member| member.gate = manual);
    assert_eq!(estate([gated, resource("b").has("n/v")]).loss(&id("a")), Some(Loss::Oversight(id("b"))));
}

#[test]
fn a_child_counts_for_all_below_it_that_no_one_takes_over() {
    let snapshot = estate([
        resource("top").has("a").drops("a"),
        resource("a").under("top").has("n/1 n/2 b"),
        resource("b").under("a").has("n/3 n/4"),
        resource("heir").has("n/4"),
    ]);
    assert_eq!(snapshot.extent(&id("a"), true), Extent { size: 6, removed: 5 });
}

#[test]
fn teardown_waits_for_dependents_unless_they_wait_for_it() {
    let family = estate([
        resource("base").under("top").after("loop").deleted(),
        resource("app").after("base"),
        resource("loop").after("base"),
        resource("child").under("base").after("base"),
        resource("top").under("top").after("base"),
    ]);
    assert_eq!(family.dependents(&id("base")), ids::<Vec<_>>("app"));

    let crosswise = |q: Spec| {
        estate([
            resource("p").has("a").deleted(),
            resource("a").under("p").after("q"),
            q,
            resource("b").under("q").after("p"),
        ])
    };
    assert_eq!(crosswise(resource("q").has("b")).dependents(&id("p")), ids::<Vec<_>>("b"));
    assert_eq!(crosswise(resource("q").has("b").deleted()).dependents(&id("p")), []);

    let source = resource("s").under("top").after("a").with(|member| member.is_support = true);
    let waves = estate([resource("top").has("a s").drops("a s"), resource("a").under("top").deleted(), source]);
    assert_eq!(waves.dependents(&id("a")), []);
    assert_eq!(fate(&estate([resource("a").under("b"), resource("b").under("a")]), "a", "b"), Fate::Stay(id("a")));
}

#[test]
fn a_teardown_does_not_wait_for_a_parent_that_waits_for_it() {
    let waiting = |spec: Spec, why, name| spec.with(|member| member.waiting_for.push(WaitingFor::new(why, &id(name))));
    let estate = |top: Spec| {
        estate([resource("a").deleted(), top, waiting(resource("apps").adding("new"), Why::Dependency, "top")])
    };
    assert!(matches!(fate(&estate(resource("top")), "a", "n/v"), Fate::Wait(Doubt::NewChild { .. })));
    assert_eq!(fate(&estate(waiting(resource("top"), Why::Recreate, "a")), "a", "n/v"), Fate::Delete);
}

#[test]
fn an_owner_yields_if_the_change_to_its_spec_waits_for_the_resource_that_wants_the_object() {
    let owner = |waits: Vec<WaitingFor>| {
        let apps = resource("apps").has("chart").adding("chart").with(|member| member.waiting_for = waits);
        estate([resource("infra"), apps, resource("chart").under("apps").has("n/v")]).owner(
            &id("infra"),
            HOME,
            &id("n/v"),
            None,
        )
    };
    assert_eq!(owner(Vec::new()), Some(Owner::Other(id("chart"))));
    assert_eq!(owner(vec![WaitingFor::new(Why::Dependency, &id("infra"))]), Some(Owner::Yields(id("chart"))));
}

#[test]
fn a_child_has_its_parent_s_rights_only_while_it_and_its_source_are_as_applied() {
    let is_vouched = |child: &str, source: Trust| {
        let vouchers = ["app", "git"].map(|name| (id(name), "applied".to_owned())).into();
        let root = resource("root").elsewhere().claiming(|claims| claims.vouchers = vouchers);
        let source = resource("git").under("root").with(|member| (member.source, member.trust) = (None, source));
        estate([root, source, resource("app").under("root")]).is_vouched(&id("app"), child)
    };
    let spec = |essence: &str| Trust::IfVouched(essence.into());
    assert!(is_vouched("applied", spec("applied")) && is_vouched("applied", Trust::Given));
    assert!(
        !is_vouched("edited", Trust::Given)
            && !is_vouched("applied", spec("edited"))
            && !is_vouched("applied", Trust::None)
    );
}

#[test]
fn a_cycle_is_found_only_by_its_members() {
    let snapshot = estate([resource("a").after("b"), resource("b").after("x c"), resource("c").after("b")]);
    let from = |name| cycle(&id(name), &snapshot.readiness_edges(&id(name)), &|id| snapshot.readiness_edges(id));
    assert_eq!((from("a"), from("b")), (None, Some(ids("b c b"))));
}
