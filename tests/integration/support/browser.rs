//! A real headless Chromium, and just enough WebDriver to use it.

use std::fs;

use super::{Account, Value, World, command, http::request, json, services::Service, until};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

/// With the pipe, the browser ends when chromedriver does, however that ends.
const FLAGS: &str = "--headless --remote-debugging-pipe --window-size=1200,900 --disable-gpu --disable-quic \
                     --no-first-run --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser<'a> {
    world: &'a World,
    driver: Service,
    session: String,
}

fn post(driver: &Service, path: &str, body: Value) -> Result<Value, String> {
    let headers = [("Content-Type", "application/json")];
    let reply = request(&driver.address, &format!("POST {path}"), &headers, &body.to_string()).unwrap();
    if reply.code == 200 { Ok(reply.json(200)["value"].take()) } else { Err(reply.text) }
}

impl<'a> Browser<'a> {
    /// `None` if chromedriver is not installed.
    pub fn start(world: &'a World) -> Option<Self> {
        command("chromedriver").arg("--version").output().ok()?;
        let home = world.file("browser");
        fs::create_dir_all(&home).unwrap();
        let driver = Service::start(&world.file("chromedriver.log"), "/status", |port| {
            let mut start = command("chromedriver");
            start.arg(format!("--port={port}")).env("HOME", &home).env("TMPDIR", &home);
            start
        });
        let mut flags: Vec<&str> = FLAGS.split(' ').collect();
        // Chromium refuses to start its sandbox as root.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = post(&driver, "/session", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        Some(Self { world, driver, session: format!("/session/{}", created["sessionId"].as_str().unwrap()) })
    }

    fn send(&self, path: &str, body: Value) -> Result<Value, String> {
        post(&self.driver, &format!("{}/{path}", self.session), body)
    }

    #[track_caller]
    pub fn open(&self, path: &str) {
        self.send("url", json!({"url": format!("http://{}{path}", self.world.address())})).unwrap();
    }

    /// Signs out everywhere.
    pub fn forget_cookies(&self) {
        self.send("goog/cdp/execute", json!({"cmd": "Network.clearBrowserCookies", "params": {}})).unwrap();
    }

    /// Through the form that stands in for `path`, and on to that page.
    #[track_caller]
    pub fn sign_in(&self, account: &Account<'_>, path: &str) {
        self.open(path);
        self.fill("#token", &format!("{}{ENTER}", account.token));
        self.wait_text(".who", &account.user);
    }

    /// Runs the body of a function in the page.
    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        self.send("execute/sync", json!({"script": script, "args": []})).unwrap()
    }

    /// What a reader sees of the first match. Empty if there is none, and while one page gives way to another.
    pub fn text(&self, selector: &str) -> String {
        let script = "const one = document.querySelector(arguments[0]); \
                      return document.readyState === 'complete' && one?.checkVisibility() ? one.innerText : ''";
        let text = self.send("execute/sync", json!({"script": script, "args": [selector]})).unwrap_or_default();
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_text(&self, selector: &str, part: &str) -> String {
        until(|| self.text(selector), |text| text.contains(part))
    }

    /// A live update may replace an element between finding and using it, so it tries until both succeed.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let attempt = || -> Result<Value, String> {
            let found = self.send("element", json!({"using": "css selector", "value": selector}))?;
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str().unwrap();
            self.send(&format!("element/{id}/{action}"), body.clone())
        };
        until(attempt, |outcome| outcome.is_ok()).unwrap();
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text}));
    }

    /// Types wherever the focus is.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key.to_string()}));
        let strokes: Vec<Value> = keys.chars().flat_map(stroke).collect();
        self.send("actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]})).unwrap();
    }

    #[track_caller]
    pub fn tab_to(&self, id: &str) {
        for _ in 0..50 {
            self.press(TAB);
            if self.run("return document.activeElement.id") == id {
                return;
            }
        }
        panic!("the keyboard does not reach #{id}");
    }

    /// A window cannot be made as narrow as a phone, so the page is told that it is.
    #[track_caller]
    pub fn set_width(&self, width: u32) {
        let screen = json!({"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        self.send("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen})).unwrap();
    }

    /// The console also lists each page that came with an error's status; those in `statuses` are meant to.
    #[track_caller]
    pub fn assert_no_errors(&self, statuses: &[u16]) {
        let log = self.send("se/log", json!({"type": "browser"})).unwrap();
        for entry in log.as_array().unwrap() {
            let message = entry["message"].as_str().unwrap();
            assert!(statuses.iter().any(|status| message.contains(&format!("a status of {status} "))), "{message}");
        }
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        let _ = request(&self.driver.address, &format!("DELETE {}", self.session), &[], "");
    }
}
