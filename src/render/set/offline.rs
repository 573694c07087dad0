//! What a ResourceSet makes, as far as a working copy tells.

use std::cell::Cell;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Blueprint, Input, inputs, list, objects};
use crate::api::{InputsFrom, ResourceSetSpec};
use crate::git_host::{PullRequest, State, User};
use crate::render::{Manifest, Problem, Rendered, line_of};
use crate::source::Tree;
use crate::source::paths::find;

/// Blocks. The objects are said to be from the set's own place in its file. `tree` is taken for its source.
pub fn see_through(set: &Manifest, tree: &dyn Tree) -> Rendered {
    let (mut rendered, is_partial) = (Rendered::default(), Cell::new(false));
    // Checking it against its schema says why.
    let Ok(spec) = &serde_json::from_value::<ResourceSetSpec>(set.value()["spec"].take()) else { return rendered };
    let live = |provider: &InputsFrom| {
        is_partial.set(true);
        // A sample shows whether a request's text goes where it may not.
        Ok(Vec::from_iter(provider.pull_requests.as_ref().map(|_| Input::of_request(&sample_request()))))
    };
    let made = list(spec, spec.source_ref.as_ref().map(|_| tree), &live)
        .and_then(|inputs| Blueprint::compile(spec)?.expand(&inputs));
    let made = made.unwrap_or_else(|why| {
        rendered.problems.push(at_field(set, tree, why));
        Vec::new()
    });
    for made in &made {
        let Err(why) = &made.objects else { continue };
        rendered
            .problems
            .push(Problem { cause: format!("input {}: {why}", made.key), ..at_field(set, tree, why.clone()) });
    }
    for provider in spec.providers().filter(|_| spec.source_ref.is_some()) {
        let found = (provider.directories.iter().map(|wanted| (wanted, inputs::directories(tree, wanted))))
            .chain(provider.files.iter().map(|wanted| (wanted, inputs::files(tree, wanted))));
        for (wanted, found) in found.filter_map(|(wanted, found)| Some((wanted, found.ok()?))) {
            rendered.warnings.extend(found.is_empty().then(|| set.problem(format!("{} matches nothing", wanted.path))));
            rendered.inputs.extend(found.into_iter().map(|input| input.key));
        }
    }
    let place =
        |object: &Arc<Manifest>| Arc::new(Manifest::new(&object.value(), Vec::new(), "".into(), 0).at(set.origin()));
    rendered.manifests.extend(objects(made.iter().filter(|made| made.request.is_none())).iter().map(place));
    if is_partial.get() {
        rendered.skipped.push(set.problem("its inputs from the cluster or the Git host".into()));
    }
    rendered
}

/// `why` begins with the field that it is about.
fn at_field(set: &Manifest, tree: &dyn Tree, why: String) -> Problem {
    let (field, (file, start)) = (why.split([' ', ':']).next().unwrap_or_default(), set.origin());
    let bytes = find(tree, &file).and_then(|file| tree.read(file).ok());
    let line = bytes.and_then(|bytes| line_of(&bytes, start, field));
    let problem = set.problem(why);
    Problem { line: line.or(problem.line), ..problem }
}

fn sample_request() -> PullRequest {
    PullRequest {
        number: 1,
        title: "A change".into(),
        author: User { id: 1, name: "someone".into() },
        head: "0".repeat(40),
        branch: "topic".into(),
        labels: Vec::new(),
        base_branch: String::new(),
        is_fork: false,
        updated_at: Timestamp::UNIX_EPOCH,
        state: State::Open,
    }
}
