//! `furrow ui`, in Chromium. Screenshots of each page stay in the browser's folder.

mod sign_on;
mod team;
mod work;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{
    Browser, ECHO, Gate, Process, Response, SETTINGS, Space, Tls, WebServer, assert_has, chart,
    inline, scratch, send, until, until_eq,
};

const MARKUP: &str = "<img src=x onerror=\"document.title='broken'\"><b id=intruder>";

pub struct Ui {
    /// The address that it has printed.
    entrance: String,
    pub base: String,
    _process: Process,
}

impl Ui {
    fn start(space: &Space, log: &Path) -> Self {
        let process = Process::start(&mut space.client("furrow", &["ui", "--port", "0"]), log);
        let entrance = until(|| {
            let text = fs::read_to_string(log).unwrap();
            text.split_once('\n').map(|(first, _)| first.to_owned()).ok_or(text)
        });
        let base = entrance.split_once("/?token=").expect(&entrance).0.into();
        Self { entrance, base, _process: process }
    }

    pub fn open(space: &Space, browser: &Browser, name: &str) -> Self {
        let ui = Self::start(space, &browser.folder.join(name));
        browser.open(&ui.entrance);
        ui
    }
}

fn approve(browser: &Browser, plan: &str) {
    browser.click("#confirm");
    browser.press(&plan[..4]);
    browser.click("#approve");
}

fn reads(name: &str) -> Value {
    json!([{"name": "v", "valueFrom": {"stackOutput": {"name": name, "output": "o"}}}])
}

#[test]
fn a_waiting_plan_is_found_read_approved_and_watched_with_no_reload_and_only_if_it_still_waits() {
    let browser = Browser::start("approval");
    let (space, gate) = (Space::new("on-call"), Gate::new("on-call"));
    let viewer = space.with_verbs("viewer", &["get", "list", "watch"]);
    let ui = Ui::open(&space, &browser, "admin");
    browser.sees("#rows", "No Stacks yet");
    browser.shoot("overview-empty");
    browser.open(&format!("{}/graph", ui.base));
    browser.sees("#graph", "No dependencies");
    browser.shoot("graph-empty");

    browser.click(".brand");
    space.stack("api", inline(&format!("{ECHO}{}", gate.module), json!({})));
    browser.click(".review");
    let first = space.pending("api");
    browser.sees("h1", &first);
    browser.sees(".change", "\"first\"");

    // As if the click came between two updates.
    browser.eval(
        "Object.defineProperty(document, 'hidden', {value: true, configurable: true}).hidden",
    );
    space.set_v("api", "second");
    let second = space.pending_but("api", &first);
    approve(&browser, &first);
    browser.sees(
        "#refusal",
        &format!("Nothing was done: plan {first} is superseded; plan {second} waits now"),
    );
    browser.sees("#newest", "See the newest plan");
    browser.shoot("run-superseded");
    browser.point_at("#newest");
    browser.click_again();
    browser.sees("h1", &second);
    // Neither the second half of a double click, nor any click by itself, decides anything.
    browser.point_at("#approve");
    browser.click_again();
    browser.click("#approve");
    let form = format!(
        "{{method: 'POST', headers: {{'content-type': 'application/json'}}, body: JSON.stringify({{plan: '{second}', verdict: 'Approve'}})}}"
    );
    assert_eq!(
        browser.eval(&format!("fetch(location.href, {form}).then(answer => answer.status)")),
        400
    );
    browser.click("#engine-view");
    browser.sees("#engine", "# terraform_data.echo will be created");
    browser.shoot("run-engine");
    let page =
        browser.eval("location.origin + location.pathname").as_str().unwrap().replace(&ui.base, "");

    // Another program on this machine learns neither the cookie nor the path that would fetch it.
    let neighbour = WebServer::start(Tls::Off, |_| Response::new(200, "hello"));
    browser.eval(&format!("location = '{}{page}'", neighbour.url));
    browser.sees("body", "hello");
    for request in neighbour.requests() {
        assert_eq!(request.header("cookie"), "");
        assert!(!request.header("referer").contains(&ui.base));
    }

    let theirs = Ui::open(&viewer, &browser, "viewer");
    browser.open(&format!("{}{page}", theirs.base));
    browser.sees(".change", "\"second\"");
    browser.sees("#progress", "you need the role furrow-approver in on-call");
    assert!(browser.texts("#approve, #reject").is_empty());
    let forced = form.replace("verdict:", &format!("confirm: '{second:.4}', verdict:"));
    assert_eq!(
        browser.eval(&format!("fetch(location.href, {forced}).then(answer => answer.status)")),
        403
    );
    assert_eq!(space.phases("api"), ["Superseded", "Waiting"]);
    assert!(space.runs("api").iter().all(|run| run["spec"]["decision"].is_null()));

    browser.open(&format!("{}{page}", ui.base));
    browser.eval("window.untouched = true");
    approve(&browser, &second);
    gate.entered();
    browser.sees("#progress", "Now: terraform_data.gated");
    browser.sees("#log", "terraform_data.first: Creation complete");
    browser.shoot("run-applying");
    gate.open();
    browser.sees("#progress", &format!("Applied plan {second}"));
    assert_eq!(browser.eval("window.untouched"), true);
    assert_eq!(space.runs("api")[1]["status"]["approval"], json!({"via": "Run", "by": "admin"}));
    space.ready_after("api", 1);

    space.set_v("api", "third");
    browser.click(".brand");
    browser.click(".review");
    browser.click("#reject");
    browser.sees("h1", "Rejected");
    space.wait_for("api", "Rejected");
    browser.click(".crumbs a");
    browser.sees("#history", "rejected by admin");
    drop(ui);
    browser.sees("#offline", "Not live");
}

#[test]
fn what_needs_a_person_comes_first_and_every_page_shows_a_modules_words_as_text() {
    let browser = Browser::start("pages");
    let (space, platform) = (Space::new("storefront"), Space::new("storefront-platform"));
    let database = r#"
variable "v" {}
variable "size" { default = "small" }
resource "terraform_data" "alarm" { input = "connections > ${var.size == "small" ? 100 : 400}" }
resource "terraform_data" "server" { triggers_replace = var.size }
resource "terraform_data" "tuning" { input = "work_mem = 4MB\nmax_connections = ${var.size == "small" ? 120 : 500}\nssl = on\n" }
output "o" { value = "orders.internal" }
output "password" {
  value     = "correct-horse-battery"
  sensitive = true
}"#;
    let hostile =
        format!("{ECHO}\nresource \"terraform_data\" \"t\" {{ for_each = toset([var.v]) }}");
    space.stack("network", inline(ECHO, json!({"approval": "Auto"})));
    space.stack(
        "database",
        inline(
            database,
            json!({"approval": "AutoUnlessDeleting", "inventory": true, "vars": reads("network")}),
        ),
    );
    space.stack(
        "cdn",
        inline("resource \"terraform_data\" \"t\" { input = var.origin }", json!({})),
    );
    space.stack("dns", inline(ECHO, json!({"approval": "Never", "vars": reads("network")})));
    space
        .release(chart(SETTINGS, json!({"approval": "Auto", "dependsOn": [{"name": "database"}]})));
    space.serve_from(&platform, ["shop", "live", "production"]);
    platform.define("queue", json!({"type": "queue", "driver": "Echo", "criteria": [{}], "inputs": {"host": "queue.internal"}}));
    space.request("orders", json!({"type": "queue"}));
    space.ready_after("release/app", 1);
    let vars = json!([reads("network")[0], {"name": "size", "value": "large"}]);
    space.edit("database", json!({"vars": vars, "policy": {"rules": [{"name": "small", "expression": "size(changes) <= 20"}]}}));
    space.pending("database");
    space.wait_for("cdn", "PlanFailed");
    space.wait_for("dns", "PlanOnly");

    let ui = Ui::open(&space, &browser, "ui");
    let visit = |path: &str, selector, part, name| {
        browser.open(&format!("{}{path}", ui.base));
        browser.sees(selector, part);
        browser.inspect(name);
    };
    until_eq(
        || browser.texts("#rows .row"),
        ["cdn", "database", "dns", "app", "network", "orders"],
    );
    browser.inspect("overview");
    browser.click(".count.drifted");
    until_eq(|| browser.texts("#rows .row"), ["dns"]);
    visit("/graph", ".node.waiting", "database", "graph");
    assert_eq!(browser.texts(".edge").len(), 3);
    visit("/stacks/storefront/cdn", "#log", "undeclared input variable", "stack-failing");
    visit("/releases/storefront/app", "#resources", "ConfigMap", "release");
    visit("/requests/storefront/orders", "#outputs", "queue.internal", "request");
    visit("/inbox", "#plans", "database", "inbox");
    visit("/find?q=server", "#resources", "storefront/database", "find");
    visit("/find", "#versions", "storefront/network", "versions");
    visit("/audit?event=Applied", "#entries", "network", "audit");
    visit("/stacks/storefront/dns", "#title .primary", "See the plan", "stack-drifted");
    visit("/stacks/storefront/none", "#why", "There is no Stack", "missing");

    browser.open(&ui.base);
    browser.press("/storefront/datab");
    until_eq(|| browser.texts("#rows .row"), ["database"]);
    browser.press("↓\n");
    browser.sees("#resources", "terraform_data.server");
    assert_eq!(browser.texts("#outputs td"), ["orders.internal", "Only in the Secret"]);
    browser.inspect("stack");
    browser.click("#title .primary");
    browser.sees("#verdicts", "The rule small passes");
    assert_has(
        &browser.texts(".change summary")[0],
        "Replaceterraform_data.serverforced by triggers_replace",
    );
    browser.inspect("run");
    browser.click("#fold");
    assert!(browser.texts("details.change[open]").is_empty());
    browser.click("#fold");
    browser.click(".permalink a");
    browser.sees("#changes", "Only terraform_data.server is shown");
    assert_eq!(browser.texts("#changes .change").len(), 1);
    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.click("#theme");
    assert_ne!(background(), light);

    let denial = json!({"rules": [{"name": "never", "expression": "false", "message": MARKUP}]});
    space.stack(
        "markup",
        inline(&hostile, json!({"approval": "Auto", "vars": [{"name": "v", "value": MARKUP}]})),
    );
    space.ready_after("markup", 1);
    space.edit("markup", json!({"vars": [], "policy": denial}));
    let run = space.wait_for("markup", "PolicyDenied")["status"]["lastRun"].take();
    let (run, quoted) =
        (format!("/runs/storefront/{}", run.as_str().unwrap()), json!(MARKUP).to_string());
    for (path, selector, text, name) in [
        ("/".into(), ".message", MARKUP, "overview-dark"),
        ("/stacks/storefront/markup".into(), "#outputs", MARKUP, "stack-held"),
        (format!("{run}?engine=true"), "#engine", &quoted, "run-engine"),
        (run, "#changes", &quoted, "run-denied"),
    ] {
        browser.open(&format!("{}{path}", ui.base));
        browser.sees(selector, text);
        browser.shoot(name);
        assert!(browser.texts("main img, #intruder, #approve").is_empty());
    }
}

#[test]
fn nobody_gets_in_without_the_token_under_another_name_or_from_another_site() {
    let space = Space::new("door");
    space.stack("s", inline(ECHO, json!({})));
    let (id, ui) = (space.pending("s"), Ui::start(&space, &scratch("door").join("log")));
    let (port, token) =
        (ui.base.split([':', '/']).nth(4).unwrap(), ui.entrance.rsplit('=').next().unwrap());
    let run = format!(
        "{}/runs/door/{}",
        ui.base,
        space.runs("s")[0]["metadata"]["name"].as_str().unwrap()
    );
    let (right, wrong) = (format!("furrow-{port}={token}"), format!("furrow-{port}=0"));
    let (cookie, form) = (
        ("cookie", &*right),
        json!({"plan": id, "verdict": "Approve", "confirm": id[..4]}).to_string(),
    );
    for (method, headers, expected) in [
        ("GET", &[cookie][..], 200),
        ("GET", &[], 401),
        ("GET", &[("cookie", &wrong)], 401),
        ("GET", &[cookie, ("host", &format!("example.com:{port}"))], 403),
        ("POST", &[("origin", &format!("http://127.0.0.1:{port}"))], 401),
        ("POST", &[cookie], 403),
        ("POST", &[cookie, ("origin", "http://127.0.0.1:1")], 403),
    ] {
        assert_eq!(send(method, &run, headers, &form).0, expected, "{method} {headers:?}");
    }
    assert_eq!(send("GET", &format!("{}/stacks/door/s%2F..", ui.base), &[cookie], "").0, 404);
    assert!(space.runs("s")[0]["spec"]["decision"].is_null());
}
