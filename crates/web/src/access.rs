//! Who is let in, and what keeps another site from acting through their browser.

mod local;
mod provider;
mod sealing;
mod sessions;
mod sign_on;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

pub(crate) use self::local::LocalAccess;
pub(crate) use self::sign_on::SignOn;
pub use self::sign_on::SignOnConfig;
use crate::Shared;
use crate::layout::Trouble;

/// Nothing from elsewhere, nothing inline, and in no other site's frame.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// How long a page may take.
const PATIENCE: Duration = Duration::from_secs(30);

/// The path under which this process serves every page, with no slash at its end.
static ROOT: OnceLock<String> = OnceLock::new();

/// The address of one of the dashboard's paths.
pub(crate) fn at(path: &str) -> String {
    format!("{}{path}", ROOT.get().map_or("", String::as_str))
}

pub(crate) enum Access {
    Local(LocalAccess),
    SignOn(Box<SignOn>),
}

impl Access {
    pub fn address(&self) -> String {
        match self {
            Self::Local(local) => local.address(),
            Self::SignOn(sign_on) => sign_on.address(),
        }
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The values of the cookies of this name.
fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    let all = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
    all.flat_map(|all| all.split(';'))
        .filter_map(move |one| one.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Gives the request its viewer, or answers in its place.
pub(crate) async fn guard(State(dashboard): Shared, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let (admitted, origin) = match &dashboard.access {
        Access::Local(local) => {
            (local.admit(&head), format!("http://{}", text(&head.headers, header::HOST)))
        }
        Access::SignOn(sign_on) => (sign_on.admit(&head).await, sign_on.origin()),
    };
    match admitted {
        Ok(viewer) => head.extensions.insert::<Arc<crate::Viewer>>(viewer),
        Err(answer) => return *answer,
    };
    if head.method == Method::GET {
        let page = tokio::time::timeout(PATIENCE, next.run(Request::from_parts(head, body))).await;
        let late = || {
            Trouble(
                StatusCode::GATEWAY_TIMEOUT,
                format!("The cluster has not answered for {PATIENCE:?}"),
            )
        };
        return page.unwrap_or_else(|_| late().into_response());
    }
    // No form can send JSON, and no other site's script may.
    if text(&head.headers, header::ORIGIN) != origin
        || text(&head.headers, header::CONTENT_TYPE) != "application/json"
    {
        return (StatusCode::FORBIDDEN, "This did not come from the dashboard's own page.\n")
            .into_response();
    }
    next.run(Request::from_parts(head, body)).await
}

pub(crate) async fn harden(mut response: Response) -> Response {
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

fn sign_on(access: &Access) -> Result<&SignOn, Trouble> {
    match access {
        Access::SignOn(sign_on) => Ok(sign_on),
        Access::Local(_) => Err(Trouble::missing("There is no such page")),
    }
}

pub(crate) async fn callback(
    State(dashboard): Shared,
    request: Request,
) -> Result<Response, Trouble> {
    sign_on(&dashboard.access)?.finish(&request.into_parts().0).await
}

pub(crate) async fn sign_out(
    State(dashboard): Shared,
    headers: HeaderMap,
) -> Result<Response, Trouble> {
    sign_on(&dashboard.access)?.end(&headers).await
}
