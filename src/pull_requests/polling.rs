//! The task that lists one source's pull requests after each of its fetches, and has each followed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::desk::{Desk, Error};
use super::follower::Follower;
use super::merged::Merged;
use super::open::Open;
use super::record;
use crate::api::{GitRepositorySpec, ObjectId};
use crate::git_host::{self, Address, Repository, State};
use crate::kinds::{Listing, Subscription};
use crate::outbound;
use crate::source::git;

/// Between two listings, and between two looks at whether the source is still to be followed.
const LEAST_GAP: Duration = Duration::from_millis(250);

/// By the source's UID: the resources that its next listing wakes.
pub type Readers = Mutex<HashMap<String, BTreeSet<ObjectId>>>;

/// A connection, and the keys that it was made with.
type Connection = (Arc<Repository>, BTreeMap<String, String>);

/// Returns once the source's requests are no longer this daemon's to follow.
pub async fn run(desk: &Arc<Desk>, readers: &Readers) {
    tokio::select! {
        () = poll(desk, readers) => {}
        () = until_unwanted(desk) => {}
        () = desk.engine.stopping().cancelled() => return,
    }
    let _alone = desk.clone.lock().await;
    desk.workshop.clones.remove(&desk.latest().source.uid).await;
}

async fn until_unwanted(desk: &Desk) {
    let (engine, source, mut changes) = (&desk.engine, desk.latest().source.clone(), desk.engine.changes());
    let is_wanted = || {
        engine.resource(&source.id).is_some_and(|now| {
            now.uid == source.uid
                && now.deleted_at.is_none()
                && engine.serves(&now)
                && !now.is_suspended(Timestamp::now())
                && now.spec().is_ok_and(|spec: GitRepositorySpec| spec.pull_requests.is_some())
        })
    };
    while is_wanted() && changes.changed().await.is_ok() {
        sleep(LEAST_GAP).await;
    }
}

async fn poll(desk: &Arc<Desk>, readers: &Readers) {
    let (mut subscriptions, mut connection) = (desk.subscription.subscribe(), None);
    let (mut listings, mut tasks) = (None::<watch::Sender<Arc<Listing>>>, JoinSet::new());
    let mut followed = HashMap::<u64, AbortHandle>::new();
    loop {
        let subscription = subscriptions.borrow_and_update().clone();
        let result = list(subscription, &mut connection).await.map(Arc::new);
        let pause = desk.note_result(0, result.as_ref().err());
        *desk.listing.lock() = Some(result.as_ref().cloned().map_err(Error::to_string));
        let waiting = readers.lock().remove(&desk.latest().source.uid);
        waiting.into_iter().flatten().for_each(|reader| desk.engine.wake(&reader));
        if let Ok(listing) = &result {
            let listings = listings.get_or_insert_with(|| watch::Sender::new(listing.clone()));
            listings.send_replace(listing.clone());
            while tasks.try_join_next().is_some() {}
            followed.retain(|_, task| !task.is_finished());
            let stored = desk.engine.documents_of(&listing.subscription.source.uid);
            let stored = stored.iter().filter_map(|document| record::number_of(document));
            for number in BTreeSet::from_iter(stored.chain(listing.open.keys().copied())) {
                followed
                    .entry(number)
                    .or_insert_with(|| tasks.spawn(follow(desk.clone(), number, listings.subscribe())));
            }
        }
        sleep(LEAST_GAP).await;
        tokio::select! {
            _ = subscriptions.changed() => {}
            () = sleep(pause), if result.is_err() => {}
        }
    }
}

fn address(subscription: &Subscription) -> Result<Address, git_host::Error> {
    let settings = &subscription.settings;
    let page = settings.address.clone().or_else(|| git::Address::parse(subscription.url()).ok()?.page());
    let address = page.and_then(|page| Address::parse(settings.provider, &outbound::parse_url(&page).ok()?));
    address.ok_or_else(|| {
        git_host::Error::Failed("spec.pullRequests.address must be the repository's address in a browser".into())
    })
}

async fn list(subscription: Arc<Subscription>, connection: &mut Option<Connection>) -> Result<Listing, Error> {
    let address = address(&subscription)?;
    let repository =
        match connection.as_ref().filter(|(old, keys)| old.address == address && *keys == subscription.keys) {
            Some((repository, _)) => repository.clone(),
            None => {
                let repository = Arc::new(Repository::open(address, &subscription.keys).await?);
                connection.insert((repository, subscription.keys.clone())).0.clone()
            }
        };
    let listed = repository.open_requests(&subscription.branch).await?;
    let open = listed.items.into_iter().map(|request| (request.number, request)).collect();
    Ok(Listing { repository, subscription, open, at: listed.at })
}

/// If it fails to begin or to end, the next listing starts it again.
async fn follow(desk: Arc<Desk>, number: u64, mut listings: watch::Receiver<Arc<Listing>>) {
    let life = async {
        let listing = listings.borrow().clone();
        let mut follower = Follower::load(desk.clone(), number, listing).await?;
        let mut open = Open::default();
        if follower.record.merge.is_none() {
            follower.run(&mut open, &mut listings).await;
        }
        let merged = open.ended.take().filter(|request| matches!(request.state, State::Merged { .. }));
        drop(open);
        if !follower.record.resources.is_empty() {
            follower.run(&mut Merged::new(merged), &mut listings).await;
        }
        follower.forget().await
    };
    desk.note_result(number, life.await.err().as_ref());
}
