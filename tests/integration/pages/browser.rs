//! Reviewing a plan, in a real browser.

use crate::support::{
    Status, World, assert_has,
    browser::{Browser, ENTER, TAB},
    json,
    manifests::config_map,
    missing, until,
};

const VERBS: &str = "get,list,patch";

fn page_of_app(w: &World) -> String {
    format!("/resources/{}/kustomizations/app", w.ns)
}

#[test]
fn a_waiting_plan_is_found_read_and_approved() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    w.repo.write("alpha/b.yaml", config_map("b", "1"));
    w.synced("alpha", json!({}));
    let approver = w.account("approver", VERBS);
    browser.sign_in(&approver, "/");
    browser.wait_text("tbody tr", "alpha");

    browser.run("window.isSamePage = true");
    let plan = w.propose("2");
    assert_has(browser.wait_text("tbody tr", "Needs approval"), "1 to update");
    browser.press("/alpha");
    until(|| browser.text("tbody"), |rows| rows.contains("alpha") && !rows.contains("Needs approval"));
    assert_eq!(browser.run("return window.isSamePage"), true);

    browser.open("/");
    browser.click("tbody .button");
    browser.wait_text(".meta", &plan);
    assert_eq!([browser.text(".diff del"), browser.text(".diff ins")], ["\"1\"", "\"2\""]);
    browser.click("#fold");
    browser.wait_text("#fold", "Unfold all");
    assert_eq!(browser.text(".diff"), "");
    browser.click("summary");
    browser.wait_text(".diff", "data.value");

    browser.fill("#comment", "checked on staging");
    browser.click("#approve");
    w.wait_value("a", "2");
    browser.wait_text(".timeline", "checked on staging");
    browser.wait_text("h1", "Ready");
    let decision = w.last_decision().to_string();
    for part in ["PlanApproved", plan.as_str(), approver.user.as_str(), "checked on staging"] {
        assert_has(&decision, part);
    }
    browser.assert_no_errors(&[401]);
}

#[test]
fn a_changed_plan_is_not_approved_and_the_keyboard_rejects_the_new_one() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let old = w.propose("2");
    browser.sign_in(&w.account("approver", VERBS), &format!("{}/plan", page_of_app(&w)));
    assert_eq!(browser.text("#stale"), "");

    let new = w.propose("3");
    browser.wait_text("#stale", "out of date");
    assert_has(browser.text(".meta"), &old);
    assert_eq!(browser.run("return document.querySelector('#approve').disabled"), true);
    // As if it were pressed just before the page noticed.
    browser.run("const button = document.querySelector('#approve'); button.disabled = false; button.click()");
    browser.wait_text("h1", "Nothing was decided");
    w.reconcile("ks/app");
    assert_eq!(w.wait("ks/app", "AwaitingApproval").pending(), new);

    browser.click("main .button");
    browser.wait_text(".meta", &new);
    browser.tab_to("comment");
    browser.press(&format!("not today{TAB}{ENTER}"));
    browser.wait_text(".why", "not today");
    assert_has(w.wait("ks/app", "PlanRejected").message(), &new);
    assert_eq!(w.value("a"), "1");
    browser.assert_no_errors(&[401, 409]);
}

#[test]
fn markup_stays_text_and_every_page_fits_a_phone() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let markup = format!("<img/src=x><script>alert(1)</script>{}", "w".repeat(60));
    w.repo.write("app/a.yaml", config_map("a", &markup));
    w.repo.git(&format!("commit --quiet --all --message={markup}"));
    w.reconcile("gitrepo/repo");
    w.wait("ks/app", "AwaitingApproval");

    let resource = page_of_app(&w);
    let plan = format!("{resource}/plan");
    browser.sign_in(&w.account("approver", VERBS), &plan);
    assert_has(browser.text(".meta q"), "<img/src=x><script>alert(1)</script>");
    assert_has(browser.text(".diff ins"), &markup);

    browser.set_width(360);
    for path in ["/", "/graph", resource.as_str(), plan.as_str(), "/sign-in"] {
        browser.open(path);
        assert_eq!(browser.run("return document.querySelectorAll('main img, main script').length"), 0, "{path}");
        let excess = browser.run("const page = document.documentElement; return page.scrollWidth - page.clientWidth");
        assert_eq!(excess, 0, "{path}");
    }
    browser.assert_no_errors(&[401]);
}
