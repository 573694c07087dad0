//! The `ManagedWorkload` kind. Pods are started by the node simulator, and their metrics are written by the tests.

mod crashes;
mod destroy;
mod forecast;
mod git;
mod idle;
mod policy;
mod savings;
mod scale;

use crate::support::{manifests::*, workloads::*, *};

/// With a Deployment `web` of three replicas that Git does not have, and a ManagedWorkload for it.
fn managing(spec: Value) -> World {
    let world = World::without_daemon();
    world.start(&[]);
    world.create(web("app:1", 3));
    world.create(managed("web", spec));
    world
}

/// It is asleep at any time at which a test runs, but for one minute in four years.
fn always() -> Value {
    json!({"sleep": "* * * * *", "wake": "0 0 29 2 *"})
}

fn scale_by_hand(world: &World, replicas: u32) {
    world.kubectl(&format!("scale deploy/web --replicas={replicas}")).ok();
}
