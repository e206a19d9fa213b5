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
        (self.0, page(title, None, Updates::Live, None, body)).into_response()
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

/// The key in a path. Anything but a name could lead the request to the API server elsewhere.
pub(crate) fn key((namespace, name): (String, String)) -> Result<StackKey, Trouble> {
    (is_name(&namespace) && is_name(&name))
        .then_some(StackKey { namespace, name })
        .ok_or_else(|| Trouble::missing("Nothing can have this name"))
}

/// Parses the page number in a query string. An invalid number means the first page, so that the query's other
/// filters still apply.
pub(crate) fn number<'a, D: serde::Deserializer<'a>>(text: D) -> Result<usize, D::Error> {
    Ok(<String as serde::Deserialize>::deserialize(text)?.parse().unwrap_or_default())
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

/// When a page is fetched again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Updates {
    /// Every second.
    Live,
    /// When its reader does something, since it is costly to make.
    OnDemand,
    Never,
}

const PAGES: [(&str, &str); 6] = [
    ("Overview", "/"),
    ("Inbox", "/inbox"),
    ("StackSets", "/sets"),
    ("Graph", "/graph"),
    ("Find", "/find"),
    ("Audit", "/audit"),
];

/// The part of every page that says why it may be out of date.
pub(crate) fn stale(silence: Option<&str>) -> Markup {
    html! { p #stale .notice.failing role="alert" { @if let Some(why) = silence { "This may be out of date: " (why) "." } } }
}

pub(crate) fn page(
    title: &str,
    user: Option<&str>,
    updates: Updates,
    silence: Option<&str>,
    body: Markup,
) -> Html<String> {
    let poll = match updates {
        Updates::Live => String::new(),
        Updates::OnDemand => at("/alive"),
        Updates::Never => "never".into(),
    };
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
            body data-poll=(poll) {
                a .skip href="#main" { "Skip to the content" }
                header {
                    a .brand href=(at("/")) { img src=(at("/icon.svg")) alt="" width="22" height="22"; "Furrow" }
                    nav aria-label="Pages" {
                        @for (name, path) in PAGES { a href=(at(path)) aria-current=[(name == title).then_some("page")] { (name) } }
                    }
                    span #offline role="status" {}
                    @if let Some(user) = user { a .user href=(at("/account")) { (user) } }
                    button #theme type="button" { "Light or dark" }
                }
                main #main { (stale(silence)) (body) }
            }
        }
    };
    Html(page.into_string())
}

/// Where the script says what came of a form.
pub(crate) fn outcome() -> Markup {
    html! { p #refusal .notice.failing role="alert" {} p #done .notice.working role="status" {} }
}

/// A filter's field.
pub(crate) fn search(text: &str, hint: &str) -> Markup {
    html! { input type="search" name="q" value=(text) aria-label="Search" placeholder={ (hint) "  ( / )" } autocomplete="off"; }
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
    let short = text
        .rsplit_once(':')
        .map_or(text.into(), |(name, hash)| format!("{name}:{hash:.8}").replace("@sha1:", "@"));
    html! { code title=(text) { (short) } }
}

/// A filter's list, with a first entry that chooses none. It shows what is chosen even if nothing has that.
pub(crate) fn choice<'a>(
    name: &str,
    options: impl IntoIterator<Item = &'a str>,
    chosen: &str,
) -> Markup {
    let mut options = Vec::<&str>::from_iter(options.into_iter().map(|option| -> &str { option }));
    options.extend((!chosen.is_empty() && !options.contains(&chosen)).then_some(chosen));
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
