//! The comment that tells a pull request how its preview stands.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::expansion::{Expansion, Member};
use super::listing::{Announcement, Lists, request_of};
use super::rollout::{children, of_child, worst};
use crate::api::Reason;
use crate::engine::{Context, Failure};
use crate::gate::waves::Progress;
use crate::git_host::{self, Repository};
use crate::kinds::objects::sync::Inventory;
use crate::outbound;
use crate::plan::Masker;

/// Errors stay out of it: whoever can read the request may not be allowed to read the cluster.
fn line(cx: &Context, member: &Member, inventory: &Inventory) -> String {
    let is_applied = member.objects.iter().all(|desired| inventory.records(desired));
    let progress = worst(children(member).map(|id| of_child(cx, id, None, None, Duration::ZERO))).progress;
    let words = match progress {
        _ if member.error.is_some() => "**failed**",
        _ if !is_applied => "waiting to be applied",
        Progress::Soaked | Progress::Soaking => "ready",
        Progress::Failed => "**failed**",
        _ => "on its way",
    };
    let masker = Masker::new(cx.resource.secrets().into_iter().map(String::into_bytes));
    let url = member.url.as_ref().filter(|url| masker.as_ref().is_ok_and(|masker| masker.scrub(url) == **url));
    let url = url.and_then(|url| outbound::parse_url(url).ok());
    format!("- {words}{}\n", url.map(|url| format!(": <{url}>")).unwrap_or_default())
}

pub async fn announce(
    cx: &Context,
    lists: &mut Lists,
    expansion: &Expansion,
    inventory: &Inventory,
) -> Result<(), Failure> {
    let Some(listing) = lists.listing.clone() else { return Ok(()) };
    let (id, mut record) = (&cx.resource.id, lists.record.clone());
    let mut texts = BTreeMap::<u64, String>::new();
    for member in &expansion.members {
        let Some(request) = member.request.and_then(|number| listing.open.get(&number)) else { continue };
        let heading = || format!("**Preview** of {} by `{id}`:\n\n", request.head.get(..8).unwrap_or_default());
        *texts.entry(request.number).or_insert_with(heading) += &line(cx, member, inventory);
    }
    let present: HashSet<_> =
        inventory.files().filter_map(request_of).chain(expansion.members.iter().filter_map(|it| it.request)).collect();
    let gone = Vec::from_iter(record.comments.keys().copied().filter(|number| !present.contains(number)));
    texts.extend(gone.iter().map(|number| (*number, format!("**Preview** by `{id}`: removed.\n"))));

    let marker = format!("<!-- moorline preview {} -->", &cx.key().digest([id.to_string().as_bytes()])[..16]);
    for (number, text) in texts {
        let known = record.comments.get(&number);
        if known.is_some_and(|known| known.text == text) {
            continue;
        }
        match post(&listing.repository, number, known.map(|known| known.id), &text, &marker).await {
            Ok(_) if gone.contains(&number) => _ = record.comments.remove(&number),
            Ok(id) => _ = record.comments.insert(number, Announcement { id, text }),
            Err(error) => {
                let name = listing.repository.name_of(number);
                cx.warn(Reason::PullRequestsFailed, &format!("could not comment on {name}: {error}"));
                cx.has_work_in(cx.resource.common.retry_interval);
                break;
            }
        }
    }
    lists.save(cx, record).await
}

/// Returns the comment's id.
async fn post(
    host: &Repository,
    number: u64,
    mut id: Option<u64>,
    text: &str,
    marker: &str,
) -> Result<u64, git_host::Error> {
    if id.is_none() {
        // A kill may have come between the comment and its record. Anyone can copy the marker.
        for comment in host.comments(number).await?.iter().filter(|comment| comment.body.trim_end().ends_with(marker)) {
            id = id.or(host.is_own(comment).await?.then_some(comment.id));
        }
    }
    let text = format!("{text}\n{marker}");
    match host.comment(number, id, &text).await {
        Err(error) if error.is_status(404) && id.is_some() => host.comment(number, None, &text).await,
        other => other,
    }
    .map(|comment| comment.id)
}
