//! Who is let in: a browser that has been given the token, and no other site through that browser.

use std::sync::LazyLock;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use furrow_core::Digest;

use crate::Shared;

/// Nothing from elsewhere, nothing inline, and in no other site's frame.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The path under which this process serves every page. A browser sends a cookie to each port of a
/// host, but only for that cookie's path. No other server on this machine knows this one.
pub(crate) static ROOT: LazyLock<String> =
    LazyLock::new(|| format!("/{}", hex::encode(rand::random::<[u8; 12]>())));

/// The address of one of the dashboard's paths.
pub(crate) fn at(path: &str) -> String {
    format!("{}{path}", *ROOT)
}

pub(crate) struct AccessGuard {
    port: u16,
    token: String,
}

impl AccessGuard {
    pub fn new(port: u16) -> Self {
        Self { port, token: hex::encode(rand::random::<[u8; 24]>()) }
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}{}/?token={}", self.port, *ROOT, self.token)
    }

    /// Digests are compared, so the time taken tells nothing of the token.
    fn is_token(&self, text: &str) -> bool {
        Digest::of(text) == Digest::of(&self.token)
    }

    fn refusal(&self, method: &Method, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let text = |name| {
            headers
                .get(name)
                .and_then(|value: &HeaderValue| value.to_str().ok())
                .unwrap_or_default()
        };
        let (host, cookie) = (text(header::HOST), format!("furrow-{}=", self.port));
        let mut tokens =
            text(header::COOKIE).split(';').filter_map(|one| one.trim().strip_prefix(&cookie));
        // Another site's name may have been pointed at this machine.
        if !["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port)) {
            Some((StatusCode::FORBIDDEN, "The dashboard answers only as 127.0.0.1 or localhost.\n"))
        } else if !tokens.any(|token| self.is_token(token)) {
            Some((
                StatusCode::UNAUTHORIZED,
                "Open the address that furrow ui has printed, and then this one again.\n",
            ))
        } else if method != Method::GET && text(header::ORIGIN) != format!("http://{host}") {
            Some((StatusCode::FORBIDDEN, "This did not come from the dashboard's own page.\n"))
        } else {
            None
        }
    }
}

pub(crate) async fn guard(State(dashboard): Shared, request: Request, next: Next) -> Response {
    let (access, given) =
        (&dashboard.access, request.uri().query().and_then(|query| query.strip_prefix("token=")));
    let mut response = match access.refusal(request.method(), request.headers()) {
        // The token leaves the address, and so the history and every link that is copied.
        _ if given.is_some_and(|token| access.is_token(token)) => {
            let cookie = format!(
                "furrow-{}={}; Path={}; HttpOnly; SameSite=Lax",
                access.port, access.token, *ROOT
            );
            ([(header::SET_COOKIE, cookie)], Redirect::to(&at("/"))).into_response()
        }
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
