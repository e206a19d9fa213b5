//! Headless Chromium, through WebDriver.

use std::fs;
use std::path::PathBuf;

use fantoccini::actions::{
    InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction,
};
use fantoccini::elements::Element;
use fantoccini::error::CmdError;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};

use super::api::RUNTIME;
use super::servers::await_port;
use super::{Process, command, free_port, need, scratch, until};

pub struct Browser {
    /// Where its log and its screenshots are.
    pub folder: PathBuf,
    client: Client,
    driver: String,
    _process: Process,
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
        let capabilities = [("goog:chromeOptions".to_owned(), json!({"args": args}))];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities.into_iter().collect());
        let client =
            RUNTIME.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Self { folder, client, driver: format!("http://127.0.0.1:{port}"), _process: driver }
    }

    pub fn open(&self, url: &str) {
        wait(self.client.goto(url)).unwrap();
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        until(|| wait(self.client.execute(&format!("return {expression}"), Vec::new())))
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

    fn find(&self, selector: &str) -> Result<Element, String> {
        wait(self.client.find(Locator::Css(selector)))
    }

    /// Clicks with the mouse, once there is such an element.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        until(|| wait(self.find(selector)?.click()));
    }

    /// Clicks once more where the mouse is, as the second half of a double click does.
    pub fn click_again(&self) {
        let button = MOUSE_BUTTON_LEFT;
        let mouse = MouseActions::new("mouse".into())
            .then(PointerAction::Down { button })
            .then(PointerAction::Up { button });
        wait(self.client.perform_actions(mouse)).unwrap();
    }

    /// Moves the mouse to the middle of an element.
    pub fn point_at(&self, selector: &str) {
        let element = until(|| self.find(selector));
        let way = PointerAction::MoveToElement { element, duration: None, x: 0.0, y: 0.0 };
        wait(self.client.perform_actions(MouseActions::new("mouse".into()).then(way))).unwrap();
    }

    /// Presses each key. A newline is Enter, and `↓` that arrow.
    pub fn press(&self, keys: &str) {
        let mut keyboard = KeyActions::new("keyboard".into());
        for value in keys.replace('\n', &Key::Enter).replace('↓', &Key::Down).chars() {
            keyboard = keyboard.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        }
        wait(self.client.perform_actions(keyboard)).unwrap();
    }

    /// Says yes to the question that the page asks.
    pub fn agree(&self) {
        until(|| wait(self.client.accept_alert()));
    }

    /// A cookie, as a request's header has it.
    pub fn cookie(&self, name: &str) -> String {
        format!("{name}={}", wait(self.client.get_named_cookie(name)).unwrap().value())
    }

    fn emulate(&self, command: &str, params: Value) {
        let url = format!(
            "{}/session/{}/goog/cdp/execute",
            self.driver,
            wait(self.client.session_id()).unwrap().unwrap()
        );
        assert_eq!(
            super::send(
                "POST",
                &url,
                &[],
                &json!({"cmd": format!("Emulation.{command}"), "params": params}).to_string()
            )
            .0,
            200
        );
    }

    /// Asserts that axe-core finds nothing serious in either theme, and that nothing is cut off on a phone.
    /// It saves a screenshot of each.
    #[track_caller]
    pub fn inspect(&self, name: &str) {
        let axe =
            fs::read_to_string(super::tools().node_modules().join("axe-core/axe.min.js")).unwrap();
        wait(self.client.execute(&axe, Vec::new())).unwrap();
        let serious = "axe.run({resultTypes: ['violations']}).then(found => found.violations.filter(one => ['serious', 'critical'].includes(one.impact))\
                       .map(one => `${one.id}: ${one.nodes[0].html}`))";
        for theme in ["dark", "light"] {
            self.eval(&format!("document.documentElement.dataset.theme = '{theme}'"));
            self.shoot(&format!("{name}-{theme}"));
            assert_eq!(self.eval(serious), json!([]), "{name}, {theme}");
        }
        self.emulate(
            "setDeviceMetricsOverride",
            json!({"width": 375, "height": 812, "deviceScaleFactor": 1, "mobile": false}),
        );
        self.shoot(&format!("{name}-phone"));
        let cut = "[...document.querySelectorAll('a, button, input, .badge, .message, td')].filter(one => !one.closest('svg') && one.getBoundingClientRect().right > 375)";
        assert_eq!(self.eval(&format!("{cut}.map(one => one.outerHTML)")), json!([]), "{name}");
        self.emulate("clearDeviceMetricsOverride", json!({}));
    }

    /// Saves a screenshot, for a person to look at.
    pub fn shoot(&self, name: &str) {
        fs::write(self.folder.join(format!("{name}.png")), wait(self.client.screenshot()).unwrap())
            .unwrap();
    }
}

fn wait<T>(command: impl Future<Output = Result<T, CmdError>>) -> Result<T, String> {
    RUNTIME.block_on(command).map_err(|error| error.to_string())
}

impl Drop for Browser {
    /// The driver's own end would leave Chromium running.
    fn drop(&mut self) {
        let _ = wait(self.client.clone().close());
    }
}
