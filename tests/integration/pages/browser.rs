//! Reviewing a plan, in a real browser.

use rustix::process::Signal;

use crate::support::{
    Status, World, assert_has,
    browser::{Browser, ENTER, TAB},
    json,
    manifests::{config_map, deployment, with},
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
    assert_has(browser.text("#commits q"), "<img/src=x><script>alert(1)</script>");
    assert_has(browser.text(".diff ins"), &markup);

    browser.set_width(360);
    for path in
        ["/", "/graph", resource.as_str(), plan.as_str(), "/plans", "/versions", "/savings", "/audit", "/sign-in"]
    {
        browser.open(path);
        assert_eq!(browser.run("return document.querySelectorAll('main img, main script').length"), 0, "{path}");
        let excess = browser.run("const page = document.documentElement; return page.scrollWidth - page.clientWidth");
        let wide = "return [...document.querySelectorAll('body *')].filter((one) => one.getBoundingClientRect().right > 360)\
                    .map((one) => one.outerHTML.slice(0, 80))";
        assert_eq!(excess, 0, "{path}: {}", browser.run(wide));
    }
    browser.assert_no_errors(&[401]);
}

#[test]
fn an_approver_is_never_left_to_guess() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let labelled = |name, version| with(config_map(name, "1"), json!({"metadata": {"labels": {"chart": version}}}));
    let write = |version, text: &str| {
        ["x", "y", "z"].iter().for_each(|name| _ = w.repo.write(&format!("app/{name}.yaml"), labelled(name, version)));
        w.repo
            .write("app/a.yaml", config_map("a", text))
            .write("app/web.yaml", deployment("storefront", &format!("app:{version}")));
        w.repo.commit_as("Ann");
        w.repo.write("README.md", version).commit_as("Eve");
        w.attempted("ks/app", &w.push(), "AwaitingApproval");
    };
    write("1", "line");
    w.approve("ks/app");
    write("2", "line\n");
    let plan = format!("{}/plan", page_of_app(&w));
    browser.sign_in(&w.account("approver", VERBS), &plan);
    assert_has(browser.text("#highlights"), "app:1 -> 2");
    assert!(browser.text("#commits").contains("Ann") && !browser.text("main").contains("Eve"));
    assert_eq!([browser.text(".diff del"), browser.text(".diff ins")], ["line (no newline at the end)", "line"]);
    assert_eq!(browser.text("main").matches("labels.chart").count(), 1);
    browser.click("#folded a");
    until(|| browser.text("main").matches("labels.chart").count(), |count| *count == 3);

    browser.open("/?q=storefront");
    assert_has(browser.text("tbody"), &format!("Applies Deployment/{}/storefront", w.ns));
    w.repo.write("app/web.yaml", with(deployment("storefront", "app:2"), json!({"spec": {"replicaz": 2}})));
    w.attempted("ks/app", &w.push(), "PlanFailed");
    browser.open("/?state=failed");
    assert_has(browser.text("tbody .details"), "replicaz");
    assert_has(browser.text("tbody .next"), "To do: commit a fix");
    browser.open(&plan);
    assert_has(browser.text("#unbuilt"), "does not build");

    browser.open("/audit?object=storefront");
    browser.click("#entries a");
    browser.wait_text("h1", "applied");
    assert_has(browser.text("#highlights"), "app:1 (new)");
    browser.open("/nowhere");
    assert_eq!(browser.text("h1"), "Not Found");

    w.patch("ks/app", json!({"spec": {"dependsOn": [{"name": "absent"}]}}));
    browser.open(&page_of_app(&w));
    browser.click("#reconcile");
    browser.wait_text("#asked", "has ended");
    assert_has(browser.text("main"), "absent not found");
    assert_eq!(browser.run("return document.querySelectorAll('a[href$=absent]').length"), 0);
    browser.assert_no_errors(&[401, 404]);

    let daemon = w.take_daemon().unwrap();
    daemon.signal(Signal::STOP);
    browser.wait_text("#offline", "does not answer");
}

#[test]
fn no_comment_or_rejection_is_lost_and_several_plans_are_approved_together() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let (plan, page) = (w.propose("2"), format!("{}/plan", page_of_app(&w)));
    browser.sign_in(&w.account("ann", VERBS), &page);
    browser.fill("#comment", r#"fine for "web""#);
    browser.open("/");
    browser.open(&page);
    assert_eq!(browser.run("return document.querySelector('#comment').value"), r#"fine for "web""#);

    w.moorline(&format!("reject ks/app {plan} --comment=wait")).ok();
    // As if it were pressed just before the page noticed.
    browser.run("const button = document.querySelector('#approve'); button.disabled = false; button.click()");
    assert_has(browser.wait_text("main", "Nothing was decided"), r#"through the moorline command: "wait""#);
    w.wait("ks/app", "PlanRejected");
    browser.open(&page);
    assert_has(browser.text("#decisions"), "rejected by");
    browser.fill("#comment", r#"fine for "web""#);
    browser.click("#overrule");
    browser.click("#approve");
    browser.wait_text(".timeline", r#": "fine for "web"""#);
    w.wait_value("a", "2");

    w.repo.write("other/b.yaml", config_map("b", "1"));
    w.deploy("other", json!({"approvePlan": "manual"}));
    w.propose("3");
    w.wait("ks/other", "AwaitingApproval");
    browser.open("/plans");
    assert_has(browser.text("main"), r#"data.value: "2" -> "3""#);
    browser.click("#all");
    w.propose("4");
    browser.click("#approve");
    browser.wait_text("h1", "approved 1 of 2 plans");
    w.wait_value("b", "1");
    assert_eq!(w.value("a"), "2");

    w.delete("ks/other");
    w.until("ks/other", |other| other.standing()[0] == "Deleting" && other.reason() == "AwaitingApproval");
    browser.open(&format!("/resources/{}/kustomizations/other/plan", w.ns));
    browser.click("#reject");
    browser.wait_text("main", "This cannot be undone");
    assert_eq!(w.reconcile("ks/other").reason(), "AwaitingApproval");
    browser.click("#confirm");
    browser.wait_text("#decided", "stay in place");
    w.wait_gone("ks/other");
    assert_eq!(w.value("b"), "1");
    browser.assert_no_errors(&[401, 409]);
}
