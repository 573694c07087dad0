//! Faults in the middle of work. After each, the cluster must equal Git with no orphan, no unapproved write, no lost
//! approval, no wrongful delete and no write without its audit entry. `scripts/faults` runs more of them.

mod estate;
mod saboteurs;
mod soak;

use std::{collections::BTreeMap, fs, io::Write, sync::atomic::Ordering::SeqCst};

use rand::RngExt;
use rustix::process::Signal;

use self::{
    estate::{Estate, WORKS, Work},
    saboteurs::{BadReplies, Trap},
};
use crate::support::{
    proxy::{Fate, Watches},
    *,
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Says it where the test runner does not hide it.
fn report(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn seed() -> u64 {
    setting("MOORLINE_FAULT_SEED", 0)
}

/// Has `fault` begin each work, as often as `MOORLINE_FAULT_ROUNDS` says, and checks the result.
fn with_each(w: World, works: &[Work], mut fault: impl FnMut(&mut Estate, Work)) {
    let mut estate = Estate::new(w, seed());
    let works = if setting("MOORLINE_FAULT_ROUNDS", 0) > 0 { &WORKS } else { works };
    for work in works.repeat(setting("MOORLINE_FAULT_ROUNDS", 1).try_into().unwrap()) {
        eprintln!("{work:?}");
        estate.prepare(work);
        fault(&mut estate, work);
        estate.settle();
    }
}

/// About as many as the work has.
fn moment(estate: &mut Estate, work: Work) -> u32 {
    estate.random.random_range(0..if work == Work::Approval { 14 } else { 40 })
}

fn wipe(estate: &Estate, directory: &str) {
    // A helper may be writing there.
    eventually(|| fs::remove_dir_all(estate.w.file(directory)).is_ok() || !estate.w.file(directory).exists());
}

#[test]
fn sigkill_in_apply_prune_approval_and_teardown_with_the_disk_kept_or_wiped() {
    let (mut estate, mut kills, mut wipes) = (Estate::new(World::without_daemon(), seed()), BTreeMap::new(), 0);
    for work in WORKS.into_iter().cycle() {
        if kills.len() == WORKS.len() && kills.values().sum::<u64>() >= setting("MOORLINE_FAULT_KILLS", 10) {
            break;
        }
        eprintln!("{work:?}, after {kills:?}");
        estate.prepare(work);
        let first = moment(&mut estate, work);
        let mut trap = Trap::set(&estate, Some(Signal::KILL), first);
        estate.begin(work);
        // The recovery is killed too, until one gets through.
        while trap.wait(&estate) {
            *kills.entry(work).or_insert(0) += 1;
            estate.w.take_daemon();
            if estate.random.random_ratio(1, 3) {
                wipe(&estate, "data");
                wipes += 1;
            }
            estate.start(&[]);
            let next = moment(&mut estate, work);
            trap = Trap::set(&estate, Some(Signal::KILL), next);
        }
        estate.settle();
    }
    estate.w.moorline("audit --verify").ok();
    report(&format!("seed {}: kills {kills:?}, {wipes} of them with a wiped disk", seed()));
}

#[test]
fn the_cache_is_deleted_under_a_running_daemon() {
    with_each(World::without_daemon(), &[Work::Prune, Work::Approval], |estate, work| {
        let moment = estate.random.random_range(0..4);
        let trap = Trap::set(estate, None, moment);
        estate.begin(work);
        assert!(trap.wait(estate));
        wipe(estate, "data/cache");
    });
}

#[test]
fn the_api_server_restarts() {
    with_each(World::pristine(), &[Work::Approval], |estate, work| {
        let moment = estate.random.random_range(0..10);
        let trap = Trap::set(estate, None, moment);
        estate.begin(work);
        assert!(trap.wait(estate));
        estate.w.restart_plane();
        estate.drift();
    });
}

#[test]
fn watches_lose_events_and_are_dropped_or_expire() {
    let mut endings = [Watches::Cut, Watches::Expire].into_iter().cycle();
    with_each(World::without_daemon(), &[Work::Prune, Work::Approval], |estate, work| {
        estate.proxy.spoil_watches(Watches::Mute);
        estate.drift();
        estate.begin(work);
        estate.proxy.spoil_watches(endings.next().unwrap());
    });
}

#[test]
fn the_api_server_answers_429_or_500_even_to_writes_that_it_has_made() {
    const FATES: [Fate; 5] =
        [Fate::Refuse(429), Fate::Refuse(500), Fate::Refuse(500), Fate::Belie(500), Fate::Belie(500)];
    with_each(World::without_daemon(), &WORKS, |estate, work| {
        let replies = BadReplies::set(estate, &FATES);
        estate.begin(work);
        until(|| estate.unsettled(), Option::is_none);
        *estate.proxy.saboteur.lock() = None;
        assert!(replies.spoilt.load(SeqCst) > 0);
    });
}

#[test]
fn git_is_down_and_drift_is_repaired_all_the_same() {
    with_each(World::without_daemon(), &[Work::Teardown, Work::Approval], |estate, work| {
        estate.remote.state.down.store(true, SeqCst);
        estate.begin(work);
        assert_eq!(estate.w.reconcile("gitrepo/repo").reason(), "FetchFailed");
        if estate.random.random_bool(0.5) {
            estate.w.take_daemon();
            wipe(estate, "data");
            estate.start(&[]);
        }
        estate.drift();
        ["left", "right"].iter().for_each(|owner| estate.wait_for_anchor(owner));
        estate.remote.state.down.store(false, SeqCst);
    });
}

#[test]
fn the_disk_is_full() {
    const UNSHARE: [&str; 4] = ["--mount", "--map-root-user", "sh", "-c"];
    if run(command("unshare").args(UNSHARE).arg("mount -t tmpfs none /mnt")).code != Some(0) {
        return skip("a small disk needs `unshare --mount --map-root-user`");
    }
    with_each(World::without_daemon(), &[Work::Prune, Work::Approval], |estate, work| {
        let mut daemon = estate.w.command("unshare");
        daemon.args(UNSHARE).arg(r#"mount -t tmpfs -o size=4m none "$MOORLINE_DATA_DIR" && exec "$@""#);
        estate.w.start_as(daemon.args(["sh", MOORLINE, "run"]).env("KUBECONFIG", &estate.proxy.kubeconfig));
        estate.w.reconcile("gitrepo/repo");
        let filler = format!("/proc/{}/root{}", estate.w.daemon_id(), estate.w.file("data/filler").display());
        let fill =
            || assert_eq!(fs::write(&filler, vec![0; 8 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
        fill();
        estate.begin(work);
        // A fetch first removes what it no longer needs, and may get by with that room.
        eventually(|| {
            fill();
            estate.w.repo.commit();
            estate.w.reconcile("gitrepo/repo").message().contains("No space left on device")
        });
        estate.drift();
        // `right` may have a revision that kustomize has no room to build, and then repairs nothing.
        estate.wait_for_anchor("left");
        fs::remove_file(&filler).unwrap();
        estate.update_all();
    });
}

#[test]
fn a_leader_freezes_in_the_middle_of_a_write_and_wakes_after_its_successor_has_gone_on() {
    with_each(World::without_daemon(), &[Work::Prune], |estate, work| {
        estate.start(&["--lease-duration", "4s", "--data-dir", estate.w.file("frozen").to_str().unwrap()]);
        let moment = estate.random.random_range(0..if work == Work::Approval { 10 } else { 20 });
        let trap = Trap::set(estate, Some(Signal::STOP), moment);
        estate.begin(work);
        assert!(trap.wait(estate));
        let frozen = estate.w.take_daemon().unwrap();
        estate.start(&[]);
        estate.settle();
        estate.update_all();
        estate.settle();
        trap.release();
        frozen.signal(Signal::CONT);
        assert_eq!(frozen.exit_code(), Some(1));
    });
}
