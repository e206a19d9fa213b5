//! What all pages share. Each child of `main` with an id is replaced on its own when it changes.

use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use furrow_api::StackKey;
use furrow_client::Error;
use furrow_core::{Health, Log};
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::access::at;

/// How many rows a page has.
const PAGE: usize = 100;

pub(crate) type Page = Result<Html<String>, Trouble>;

/// What keeps a page from being shown.
pub(crate) struct Trouble(pub StatusCode, pub String);

impl Trouble {
    pub fn missing(words: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, words.into())
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Api(cause) if let kube::Error::Api(status) = &**cause => {
                StatusCode::from_u16(status.code).ok()
            }
            Error::Refused(_) => Some(StatusCode::CONFLICT),
            _ => None,
        };
        Self(code.unwrap_or(StatusCode::BAD_GATEWAY), error.to_string())
    }
}

impl From<kube::Error> for Trouble {
    fn from(error: kube::Error) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let title = self.0.canonical_reason().unwrap_or("Error");
        let body = html! { section #trouble .empty { h1 { (title) } p #why { (self.1) } a href=(at("/")) { "Back to the overview" } } };
        (self.0, page(title, "", body)).into_response()
    }
}

/// The key in a path. Anything but a name could lead the request to the API server elsewhere.
pub(crate) fn key((namespace, name): (String, String)) -> Result<StackKey, Trouble> {
    let is_name = |text: &String| {
        text.starts_with(char::is_alphanumeric)
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    (is_name(&namespace) && is_name(&name))
        .then_some(StackKey { namespace, name })
        .ok_or_else(|| Trouble::missing("Nothing can have this name"))
}

pub(crate) fn query<T: DeserializeOwned + Default>(uri: &Uri) -> T {
    serde_urlencoded::from_str(uri.query().unwrap_or_default()).unwrap_or_default()
}

/// A link to this page with another query.
pub(crate) fn link(query: &impl Serialize) -> String {
    let all = serde_urlencoded::to_string(query).unwrap_or_default();
    let set = all.split('&').filter(|pair| !pair.ends_with('=') && *pair != "page=0");
    format!("?{}", Vec::from_iter(set).join("&"))
}

pub(crate) fn page(title: &str, user: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Furrow" }
                link rel="icon" href=(at("/icon.svg"));
                link rel="stylesheet" href=(at("/style.css"));
                script src=(at("/live.js")) {}
            }
            body {
                a .skip href="#main" { "Skip to the content" }
                header {
                    a .brand href=(at("/")) { img src=(at("/icon.svg")) alt="" width="22" height="22"; "Furrow" }
                    nav aria-label="Pages" {
                        @for (name, path) in [("Overview", "/"), ("Graph", "/graph")] {
                            a href=(at(path)) aria-current=[(name == title).then_some("page")] { (name) }
                        }
                    }
                    span #offline role="status" {}
                    span .user { (user) }
                    button #theme type="button" { "Light or dark" }
                }
                main #main { (body) }
            }
        }
    };
    Html(page.into_string())
}

pub(crate) fn badge(class: &str, words: &str) -> Markup {
    html! { span class={ "badge " (class) } { (words) } }
}

pub(crate) fn health(health: Health) -> Markup {
    badge(health.name(), health.name())
}

/// The script writes how long ago it was, so the page itself does not change with the time.
pub(crate) fn time(at: Option<Timestamp>) -> Markup {
    html! { @if let Some(at) = at { time datetime=(format!("{at:.0}")) title=(format!("{at:.0}")) { (at.strftime("%F %R UTC")) } } }
}

pub(crate) fn revision(text: &str) -> Markup {
    let short =
        text.rsplit_once(':').map_or(text.into(), |(name, hash)| format!("{name}:{hash:.8}"));
    html! { code title=(text) { (short) } }
}

/// A filter's list, with a first entry that chooses none.
pub(crate) fn choice<'a>(
    name: &str,
    options: impl IntoIterator<Item = &'a str>,
    chosen: &str,
) -> Markup {
    html! {
        select name=(name) aria-label=(name) {
            option value="" { "Any " (name) }
            @for option in options { option selected[option == chosen] { (option) } }
        }
    }
}

/// One page of the items, and the links to the others.
pub(crate) fn paged<T>(items: &[T], page: usize, to: impl Fn(usize) -> String) -> (&[T], Markup) {
    let page = page.min(items.len().saturating_sub(1) / PAGE);
    let (from, until) = (page * PAGE, items.len().min((page + 1) * PAGE));
    let links = html! {
        @if items.len() > PAGE {
            nav .pager aria-label="More" {
                @if page > 0 { a rel="prev" href=(to(page - 1)) { "Previous" } }
                span { (from + 1) " to " (until) " of " (items.len()) }
                @if until < items.len() { a rel="next" href=(to(page + 1)) { "Next" } }
            }
        }
    };
    (&items[from..until], links)
}

pub(crate) fn outputs(
    shown: &std::collections::BTreeMap<String, serde_json::Value>,
    withheld: &[String],
) -> Markup {
    html! {
        section #outputs {
            h2 { "Outputs" }
            @if shown.is_empty() && withheld.is_empty() { p .none { "None." } } @else {
                table { tbody {
                    @for (name, value) in shown {
                        tr { th scope="row" { (name) } td { code { (value.as_str().map_or(value.to_string(), Into::into)) } } }
                    }
                    @for name in withheld { tr { th scope="row" { (name) } td .none { "Only in the Secret" } } }
                } }
            }
        }
    }
}

pub(crate) fn log(title: &str, log: &Log) -> Markup {
    html! {
        section #log {
            h2 { (title) }
            pre .log tabindex="0" aria-label=(title) {
                @if log.dropped > 0 { (log.dropped) " earlier lines are not kept\n" }
                @for line in &log.lines { (line) "\n" }
            }
        }
    }
}
