//! One person on their own machine: a browser that has been given the token.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use furrow_core::Digest;

use super::{ROOT, at, cookies, text};
use crate::viewer::Viewer;

pub(crate) struct LocalAccess {
    viewer: Arc<Viewer>,
    port: u16,
    token: String,
}

impl LocalAccess {
    pub fn new(viewer: Viewer, port: u16) -> Self {
        // A browser sends a cookie to each port of a host, but only for that cookie's path. No other
        // server on this machine knows this one.
        ROOT.get_or_init(|| format!("/{}", hex::encode(rand::random::<[u8; 12]>())));
        Self { viewer: viewer.into(), port, token: hex::encode(rand::random::<[u8; 24]>()) }
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}{}?token={}", self.port, at("/"), self.token)
    }

    /// Digests are compared, so the time taken tells nothing of the token.
    fn is_token(&self, text: &str) -> bool {
        Digest::of(text) == Digest::of(&self.token)
    }

    pub fn admit(&self, request: &Parts) -> Result<Arc<Viewer>, Box<Response>> {
        let (given, name) = (
            request.uri.query().and_then(|query| query.strip_prefix("token=")),
            format!("furrow-{}", self.port),
        );
        let host = text(&request.headers, header::HOST);
        let answer = if given.is_some_and(|token| self.is_token(token)) {
            // The token leaves the address, and so the history and every link that is copied.
            let cookie = format!("{name}={}; Path={}; HttpOnly; SameSite=Lax", self.token, at(""));
            ([(header::SET_COOKIE, cookie)], Redirect::to(&at("/"))).into_response()
        } else if !["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host == format!("{name}:{}", self.port))
        {
            // Another site's name may have been pointed at this machine.
            (StatusCode::FORBIDDEN, "The dashboard answers only as 127.0.0.1 or localhost.\n")
                .into_response()
        } else if !cookies(&request.headers, &name).any(|token| self.is_token(token)) {
            (
                StatusCode::UNAUTHORIZED,
                "Open the address that furrow ui has printed, and then this one again.\n",
            )
                .into_response()
        } else {
            return Ok(self.viewer.clone());
        };
        Err(answer.into())
    }
}
