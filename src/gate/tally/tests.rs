use serde_json::{Value, json};

use super::*;
use crate::api::Channel;
use crate::gate::TokenHolder;

/// Words such as `+ann`, `-bob/sre` or `!cy`. After a name, `?` makes it claimed, `=token` makes it a Receiver's, and `^`
/// lifts the rejections before it. A name with `gitea:` makes it a review.
fn decisions(words: &str) -> Vec<Decision> {
    let mut all: Vec<Decision> = Vec::new();
    for word in words.split_whitespace() {
        let verb = match &word[..1] {
            "+" => Verb::Approve,
            "-" => Verb::Reject,
            _ => Verb::Override,
        };
        let who = word[1..].trim_end_matches(['^', '?']);
        let (who, groups) = who.split_once('/').map_or((who, Vec::new()), |(who, group)| (who, vec![group.into()]));
        let receiver = who.split_once('=').map(|(name, token)| TokenHolder { name: name.into(), token: token.into() });
        let (verified, identity) = (!word.contains(['?', '=']), Some(who.to_owned()));
        let channel = if who.starts_with("gitea:") { Channel::PullRequest } else { Channel::Api };
        let by = Decider { identity, verified, groups, receiver, ..Decider::unnamed(channel, "test") };
        let lifted = all.iter().filter(|one| one.verb == Verb::Reject && word.contains('^'));
        let lifts = lifted.map(Decision::id).collect();
        all.push(Decision { lifts, ..Decision::new(verb, "plan", by, &all.len().to_string()) });
    }
    all
}

fn tally(rule: &Value, authors: &str, words: &str) -> Tally {
    let rule: Option<Approval> = serde_json::from_value(rule.clone()).unwrap();
    let emails = authors.split_whitespace().filter(|email| *email != "?").map(str::to_owned).collect();
    let authors = Authors { emails, has_unknown: authors.contains('?') };
    Tally::of(&decisions(words), "plan", &Vec::from_iter(&rule), &authors)
}

#[test]
fn only_different_verified_and_admitted_voters_count() {
    let (none, two) = (Value::Null, json!({"count": 2}));
    let named =
        json!({"count": 2, "approvers": [{"group": "sre"}, {"user": "ann"}, {"receiver": "a"}, {"receiver": "b"}]});
    let aliased = json!({"count": 2, "people": [{"user": "ann", "aliases": ["ann@x.example"]}]});
    for (rule, words, is_approved) in [
        (&none, "", false),
        (&none, "+ann?", true),
        (&two, "+ann +bob", true),
        (&two, "+ann +ann", false),
        (&two, "+ann +bob?", false),
        (&two, "+ann !bob", false),
        (&two, "+oidc:Ann@x.example +ann@x.example", false),
        (&aliased, "+ann +oidc:ann@x.example", false),
        (&two, "+ann +a=1", true),
        (&two, "+a=1 +b=2", false),
        (&named, "+a=1 +b=2", true),
        (&named, "+a=1 +b=1", false),
        (&named, "+ann +c=3", false),
        (&named, "+ann +bob/sre", true),
        (&named, "+ann +bob/dev", false),
        (&named, "+ann +bob/sre?", false),
        (&two, "+ann +bob -bob +cy^", true),
        (&two, "+ann +bob -bob +ann^", false),
    ] {
        assert_eq!(tally(rule, "", words).is_approved, is_approved, "{rule} {words}");
    }
}

#[test]
fn a_rejection_stands_until_its_author_or_an_approver_knowingly_lifts_it() {
    let (none, sre) = (Value::Null, json!({"approvers": [{"group": "sre"}]}));
    for (rule, words, stands) in [
        (&none, "-ann +bob", true),
        (&none, "+bob -ann", true),
        (&none, "-ann +bob?^", false),
        (&none, "-ann +bob^ -ann", true),
        (&sre, "-ann? +bob/sre", true),
        (&sre, "-ann/sre +bob/dev^", true),
        (&sre, "-ann/sre +ann/sre?^", true),
        (&sre, "-ann/sre +bob/sre^", false),
        (&sre, "-ann/dev +ann/dev^", false),
    ] {
        assert_eq!(tally(rule, "", words).rejection.is_some(), stands, "{rule} {words}");
    }
    let gives_up = |words| tally(&json!({"count": 2}), "", words).is_rejected_by_all;
    assert_eq!(["-ann -ann", "-ann -bob?", "-ann -bob"].map(gives_up), [false, false, true]);
}

#[test]
fn an_author_does_not_count_and_an_unknown_one_costs_one_more_approval() {
    let people = json!([{"user": "bob", "aliases": ["b@home.example"]}]);
    let rule = json!({"excludeAuthors": true, "emailDomains": ["x.example"], "people": people});
    for (authors, words, is_approved) in [
        ("", "+bob", true),
        ("ann@x.example", "+oidc:ann@x.example", false),
        ("ann@x.example", "+bob", true),
        ("ann@x.example b@home.example", "+bob", false),
        ("a@home.example", "+bob", false),
        ("a@home.example", "+bob +cy", true),
        ("a@home.example", "+bob +a@home.example", true),
        ("a@home.example", "+a@home.example", false),
        ("ann@x.example ?", "+bob", false),
    ] {
        assert_eq!(tally(&rule, authors, words).is_approved, is_approved, "{authors} {words}");
    }
}

#[test]
fn it_says_who_has_approved_who_still_could_and_why_a_vote_does_not_count() {
    let approvers = json!([{"group": "sre"}, {"user": "ann"}, {"user": "cy@x.example"}]);
    let tally =
        tally(&json!({"count": 2, "approvers": approvers, "excludeAuthors": true}), "cy@x.example", "+ann +bob !dee?");
    let expected = "1 of 2 approvals, by ann; group sre could still approve, but not cy@x.example";
    assert_eq!((tally.progress.as_deref(), tally.is_overridden), (Some(expected), false));
    let reasons = BTreeSet::from_iter(tally.not_counted.values().map(String::as_str));
    assert_eq!(reasons, ["not among the approvers", UNVERIFIED].into());
}

#[test]
fn a_review_counts_only_where_the_rule_can_tell_whose_it_is() {
    let rule = |more: Value| {
        let mut rule = json!({"count": 2, "pullRequests": true, "emailDomains": ["x.example"]});
        rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        rule
    };
    let people = json!([{"user": "ann@x.example", "aliases": ["gitea:Ann"]}]);
    let (plain, listed) = (rule(json!({})), rule(json!({"people": people})));
    let named = rule(json!({"people": people, "approvers": [{"user": "ann@x.example"}, {"user": "gitea:bob"}]}));
    let strict = rule(json!({"count": 1, "people": people, "excludeAuthors": true}));
    for (rule, author, words, is_approved) in [
        (&Value::Null, "", "+gitea:ann", false),
        (&json!({}), "", "+gitea:ann", false),
        (&plain, "", "+gitea:ann +gitea:bob", true),
        (&plain, "", "+gitea:ann +bob", false),
        (&plain, "", "+gitea:ann +gitea:cy +bob", true),
        (&plain, "", "+gitea:ann +a=1", true),
        (&listed, "", "+gitea:ann +bob", true),
        (&listed, "", "+gitea:bob +ann@x.example", true),
        (&listed, "", "+gitea:ann +ann@x.example", false),
        (&named, "", "+gitea:ann +gitea:bob", true),
        (&named, "", "+gitea:ann +gitea:cy", false),
        (&strict, "cy@x.example", "+gitea:ann", true),
        (&strict, "ann@x.example", "+gitea:ann", false),
        (&strict, "bob@x.example", "+gitea:bob", false),
    ] {
        assert_eq!(tally(rule, author, words).is_approved, is_approved, "{rule} {author} {words}");
    }
}
