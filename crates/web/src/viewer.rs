//! The person who looks at a page, and what Kubernetes lets them do.
//!
//! Every request for them is made as them. Only the index is read with other rights, and so each of its
//! rows is shown only after an access review.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode};
use furrow_api::StackKey;
use furrow_client::StackClient;
use furrow_client::queries::Queries;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::{Api, PostParams};
use kube::client::Body;
use maud::Markup;
use parking_lot::Mutex;

use crate::Dashboard;
use crate::index::{Kind, Row, Tables};
use crate::layout::{self, Page, Trouble, Updates};

/// How long an access review's answer is used.
const LIFE: Duration = Duration::from_secs(30);
/// At which age, in milliseconds, it is renewed in the background. Those of one page are spread out.
const RENEW: std::ops::Range<u64> = 15_000..27_000;
const AT_ONCE: usize = 32;

/// A verb on a resource.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Right(pub &'static str, pub &'static str);

impl Right {
    pub const APPROVE: Self = Self("patch", "runs");
    /// Rollbacks and recoveries are handed to the controller in Secrets.
    pub const HAND_OVER: Self = Self("create", "secrets");
    const ASK: Self = Self("create", "queries");
}

struct Answer {
    is_allowed: bool,
    asked: Instant,
    /// `None` once its renewal has begun.
    renewal: Option<Instant>,
}

pub(crate) struct Viewer {
    pub client: StackClient,
    pub name: String,
    pub groups: Vec<String>,
    /// Whether they have signed in. Otherwise the index was filled with their own rights.
    pub is_signed_in: bool,
    /// By namespace, of which the empty one is all.
    answers: Mutex<HashMap<(Right, String), Answer>>,
}

impl Viewer {
    pub async fn own(client: StackClient) -> Self {
        let identity = client.identity().await.unwrap_or_default();
        Self {
            client,
            name: identity.username,
            groups: identity.groups,
            is_signed_in: false,
            answers: Mutex::default(),
        }
    }

    /// Creates a viewer whose requests go through `client` with impersonation headers. No request is sent without
    /// them.
    pub fn impersonated(client: &kube::Client, name: &str, groups: &[String]) -> Self {
        let (base, names) = (
            client.clone(),
            Vec::from_iter(
                groups
                    .iter()
                    .map(|group| ("impersonate-group", group.clone()))
                    .chain([("impersonate-user", name.into())]),
            ),
        );
        let service = tower::service_fn(move |mut request: Request<Body>| {
            let (base, names) = (base.clone(), names.clone());
            async move {
                for (header, name) in names {
                    request.headers_mut().append(header, HeaderValue::try_from(name)?);
                }
                Ok::<_, tower::BoxError>(base.send(request).await?)
            }
        });
        let client = StackClient::new(kube::Client::new(service, client.default_namespace()));
        Self {
            client,
            name: name.into(),
            groups: groups.into(),
            is_signed_in: true,
            answers: Mutex::default(),
        }
    }

    async fn review(&self, right: Right, namespace: String) -> Result<bool, Trouble> {
        let (Right(verb, resource), asked) = (right, Instant::now());
        let attributes = ResourceAttributes {
            group: Some(if right == Right::HAND_OVER { "" } else { "furrow.dev" }.into()),
            verb: Some(verb.into()),
            resource: Some(resource.into()),
            namespace: Some(namespace.clone()),
            ..ResourceAttributes::default()
        };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let answered =
            Api::all(self.client.kube().clone()).create(&PostParams::default(), &review).await?;
        let is_allowed = answered.status.is_some_and(|status| status.allowed);
        let renewal = Some(asked + Duration::from_millis(rand::random_range(RENEW)));
        self.answers.lock().insert((right, namespace), Answer { is_allowed, asked, renewal });
        Ok(is_allowed)
    }

    /// Whether they have the right in this namespace, or with "" in all.
    pub async fn may(self: &Arc<Self>, right: Right, namespace: &str) -> Result<bool, Trouble> {
        if let Some(answer) = self
            .answers
            .lock()
            .get_mut(&(right, namespace.into()))
            .filter(|answer| answer.asked.elapsed() < LIFE)
        {
            if answer.renewal.take_if(|due| *due <= Instant::now()).is_some() {
                let (own, namespace) = (self.clone(), namespace.to_owned());
                tokio::spawn(async move { own.review(right, namespace).await.is_ok() });
            }
            return Ok(answer.is_allowed);
        }
        self.review(right, namespace.into()).await
    }

    /// Those of the namespaces in which they have the right.
    pub async fn where_may(
        self: &Arc<Self>,
        right: Right,
        namespaces: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Trouble> {
        if namespaces.is_empty() || self.may(right, "").await? {
            return Ok(namespaces);
        }
        let reviews = stream::iter(namespaces)
            .map(|one| async move { Ok(self.may(right, &one).await?.then_some(one)) });
        reviews.buffer_unordered(AT_ONCE).try_filter_map(async |one| Ok(one)).try_collect().await
    }
}

/// The namespaces whose rows a viewer may see, for each kind.
pub(crate) struct Scope([BTreeSet<String>; Kind::ALL.len()]);

impl Scope {
    pub fn has(&self, kind: Kind, namespace: &str) -> bool {
        self.0[kind as usize].contains(namespace)
    }

    pub fn namespaces(&self) -> BTreeSet<String> {
        self.0.iter().flatten().cloned().collect()
    }

    pub fn rows<'a>(&'a self, tables: &'a Tables) -> impl Iterator<Item = &'a Row> {
        tables.all_rows().filter(|row| self.has(row.kind, &row.key.namespace))
    }

    pub fn find<'a>(&self, tables: &'a Tables, kind: Kind, key: &StackKey) -> Option<&'a Row> {
        tables.row(kind, key).filter(|_| self.has(kind, &key.namespace))
    }
}

/// One request of one viewer's.
pub(crate) struct Visit {
    pub dashboard: Arc<Dashboard>,
    pub viewer: Arc<Viewer>,
}

impl FromRequestParts<Arc<Dashboard>> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(
        request: &mut Parts,
        dashboard: &Arc<Dashboard>,
    ) -> Result<Self, StatusCode> {
        let viewer = request.extensions.get().cloned().ok_or(StatusCode::UNAUTHORIZED)?;
        Ok(Self { dashboard: dashboard.clone(), viewer })
    }
}

impl Visit {
    pub fn client(&self) -> &StackClient {
        &self.viewer.client
    }

    pub async fn scope(&self) -> Result<Scope, Trouble> {
        let mut scope = Kind::ALL.map(|kind| self.dashboard.index.tables().namespaces(kind));
        if self.viewer.is_signed_in {
            for (kind, namespaces) in Kind::ALL.into_iter().zip(&mut scope) {
                *namespaces = self
                    .viewer
                    .where_may(Right("list", kind.plural()), std::mem::take(namespaces))
                    .await?;
            }
        }
        Ok(Scope(scope))
    }

    /// The namespace that a question is about, by a filter's choice. `None` is all.
    pub fn namespace(&self, chosen: &str) -> Option<String> {
        self.dashboard.only.clone().or((!chosen.is_empty()).then(|| chosen.into()))
    }

    /// Returns a client for the viewer's Queries, in the first namespace where the viewer may create them.
    pub async fn queries(&self, preferred: &str) -> Result<Queries, Trouble> {
        let own = self.client().kube().default_namespace().to_owned();
        let others = self.scope().await?.namespaces();
        for namespace in self
            .namespace(preferred)
            .into_iter()
            .chain(others)
            .chain([own])
            .filter(|one| layout::is_name(one))
        {
            if self.viewer.may(Right::ASK, &namespace).await? {
                return Ok(self.client().queries(&namespace).await?);
            }
        }
        Err(Trouble(
            StatusCode::FORBIDDEN,
            "This needs the role furrow-viewer in a namespace".into(),
        ))
    }

    /// A page that keeps itself up to date.
    pub fn page(&self, title: &str, body: Markup) -> Page {
        self.page_with(Updates::Live, title, body)
    }

    pub fn page_with(&self, updates: Updates, title: &str, body: Markup) -> Page {
        Ok(layout::page(
            title,
            Some(&self.viewer.name),
            updates,
            self.dashboard.index.silence().as_deref(),
            body,
        ))
    }
}
