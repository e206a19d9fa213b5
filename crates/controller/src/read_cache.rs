//! A cache of the objects that the controller has read or written, which its watches keep current.
//!
//! It sits under the Kubernetes client and sees every request. It answers only the reads that are marked by
//! [`cached_reads`], of the kinds that a working watch covers in full. A watch tells it of a change before
//! it wakes any Stack, so a reconcile never sees an object older than the change that woke it.

mod entries;
mod place;

use std::sync::Arc;

use bytes::Bytes;
use furrow_store::cached_reads;
use http::{Method, Request, Response, StatusCode, header};
use kube::Client;
use kube::api::ObjectMeta;
use kube::client::Body;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::entries::{Answer, Entries};
pub(crate) use self::place::Place;

#[derive(Clone, Default)]
pub(crate) struct ReadCache(Arc<Mutex<Entries>>);

/// As much of an object or a list as the cache reads.
#[derive(Deserialize)]
struct Outline {
    metadata: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: Option<String>,
    resource_version: Option<String>,
}

fn identity(json: &[u8]) -> Option<Identity> {
    serde_json::from_slice::<Outline>(json).ok().map(|outline| outline.metadata)
}

/// A request that is on its way. If it is dropped with no answer, the object is forgotten.
struct Flight<'a> {
    cache: &'a ReadCache,
    place: Place,
    answer: Option<Answer>,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.cache.0.lock().land(&self.place, self.answer.take());
    }
}

impl ReadCache {
    /// A client whose requests pass through the cache on their way to `inner`.
    pub fn around(&self, inner: Client) -> Client {
        let (cache, namespace) = (self.clone(), inner.default_namespace().to_owned());
        let service = tower::service_fn(move |request| {
            let (cache, inner) = (cache.clone(), inner.clone());
            // The client polls this in the caller's task, where the mark on a read can be seen.
            async move { cache.send(&inner, request).await }
        });
        Client::new(service, namespace)
    }

    async fn send(&self, inner: &Client, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (method, uri) = (request.method().clone(), request.uri());
        let place = Place::of(uri.path()).filter(|place| self.0.lock().is_watched(place));
        let Some(mut place) = place else { return inner.send(request).await };
        let query = uri.query().unwrap_or_default();
        let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
        let is_whole = !accepted.is_some_and(|accepted| accepted.contains(";as="))
            && !query.contains("dryRun");
        if method == Method::GET {
            if !is_whole || !query.is_empty() {
                return inner.send(request).await;
            }
            let known = cached_reads::are_allowed().then(|| self.0.lock().get(&place)).flatten();
            if let Some(answer) = known {
                let mut response = Response::new(Body::from(answer.body));
                *response.status_mut() = answer.status;
                return Ok(response);
            }
        }
        if method == Method::POST && place.name.is_empty() {
            let Some(body) = request.body().try_clone() else { return inner.send(request).await };
            let name = identity(&body.collect_bytes().await?).and_then(|identity| identity.name);
            let Some(name) = name else { return inner.send(request).await };
            place.name = name;
        }
        self.0.lock().take_off(&place, method != Method::GET);
        let mut flight = Flight { cache: self, place, answer: None };
        let (head, body) = inner.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        if method == Method::GET && head.status == StatusCode::NOT_FOUND {
            flight.answer = Some(Answer { status: head.status, body: body.clone(), version: 0 });
        } else if is_whole && method != Method::DELETE && head.status.is_success() {
            let version =
                identity(&body).and_then(|identity| identity.resource_version?.parse().ok());
            flight.answer = version.map(|version| Answer {
                status: StatusCode::OK,
                body: body.clone(),
                version,
            });
        }
        Ok(Response::from_parts(head, Body::from(body)))
    }

    /// Records that the collection's watch has finished listing, and will report every change from now on.
    pub fn note_watched(&self, collection: &Place) {
        self.0.lock().watch(collection);
    }

    /// Records that the collection's watch has failed or is restarting.
    pub fn note_broken(&self, collection: &Place) {
        self.0.lock().distrust(collection);
    }

    /// Notes that an object in the collection has changed or is gone.
    pub fn note_change(&self, collection: &Place, object: &ObjectMeta) {
        let (place, version) = collection.with(object);
        self.0.lock().change(&place, version, || None);
    }

    /// Like `note_change`, for a watch that delivers whole objects. The object replaces an older cached version.
    pub fn note_object(&self, collection: &Place, metadata: &ObjectMeta, object: &impl Serialize) {
        let (place, version) = collection.with(metadata);
        self.0.lock().change(&place, version, || serde_json::to_vec(object).ok().map(Bytes::from));
    }
}
