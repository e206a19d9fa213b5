//! Headless Chromium, through WebDriver.

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::servers::await_port;
use super::{Process, command, free_port, need, scratch, send, until};

pub struct Browser {
    /// Where its log and its screenshots are.
    pub folder: PathBuf,
    session: String,
    _driver: Process,
}

impl Browser {
    pub fn start(name: &str) -> Self {
        need("chromedriver");
        let (folder, port) = (scratch(&format!("browser-{name}")), free_port());
        let mut driver = command("chromedriver");
        let driver = Process::start(driver.arg(format!("--port={port}")), &folder.join("log"));
        await_port(port);
        let profile = format!("--user-data-dir={}", folder.join("profile").display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
            &profile,
        ];
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { folder, session, _driver: driver };
        let wanted =
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}});
        let made = browser.call("POST", "", wanted).unwrap();
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Result<Value, String> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        match send(method, &format!("{}{path}", self.session), &[], &body) {
            (200, text) => Ok(serde_json::from_str::<Value>(&text).unwrap()["value"].take()),
            (_, text) => Err(text),
        }
    }

    pub fn open(&self, url: &str) {
        self.call("POST", "/url", json!({"url": url})).unwrap();
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        until(|| self.call("POST", "/execute/sync", script.clone()))
    }

    /// The text of each element that matches.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all =
            format!("[...document.querySelectorAll({selector:?})].map(one => one.textContent)");
        serde_json::from_value(self.eval(&all)).unwrap()
    }

    /// Waits until an element that matches has this in its text.
    #[track_caller]
    pub fn sees(&self, selector: &str, part: &str) {
        until(|| match self.texts(selector).iter().any(|text| text.contains(part)) {
            true => Ok(()),
            false => Err(format!("no {selector} has {part:?} in {:?}", self.texts("main"))),
        });
    }

    /// Clicks with the mouse, once there is such an element.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        until(|| {
            let found =
                self.call("POST", "/element", json!({"using": "css selector", "value": selector}))?;
            let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            self.call("POST", &format!("/element/{id}/click"), json!({}))
        });
    }

    /// Clicks once more where the mouse is, as the second half of a double click does.
    pub fn click_again(&self) {
        let strokes = ["pointerDown", "pointerUp"].map(|way| json!({"type": way, "button": 0}));
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": strokes});
        self.call("POST", "/actions", json!({"actions": [mouse]})).unwrap();
    }

    /// Moves the mouse to the middle of an element.
    pub fn point_at(&self, selector: &str) {
        let found = until(|| {
            self.call("POST", "/element", json!({"using": "css selector", "value": selector}))
        });
        let way = json!({"type": "pointerMove", "origin": found, "x": 0, "y": 0});
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": [way]});
        self.call("POST", "/actions", json!({"actions": [mouse]})).unwrap();
    }

    /// Presses each key. A newline is Enter, and `↓` that arrow.
    pub fn press(&self, keys: &str) {
        let keys = keys.replace('\n', "\u{e007}").replace('↓', "\u{e015}");
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.call("POST", "/actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Saves a screenshot, for a person to look at.
    pub fn shoot(&self, name: &str) {
        let png = self.call("GET", "/screenshot", Value::Null).unwrap();
        let png = STANDARD.decode(png.as_str().unwrap()).unwrap();
        fs::write(self.folder.join(format!("{name}.png")), png).unwrap();
    }
}

impl Drop for Browser {
    /// The driver's own end would leave Chromium running.
    fn drop(&mut self) {
        let _ = self.call("DELETE", "", Value::Null);
    }
}
