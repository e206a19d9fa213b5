//! Another system's `Terraform` object.

use furrow_api::{Reason, StackKey, names};
use furrow_core::Problem;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::{Surroundings, System, Translation, View, flux, galleybytes};

/// An annotation: a native Stack manages the object's resources, and Furrow leaves the object alone. Its value is
/// JSON with the former values of the spec fields that detaching changed.
pub const DETACHED: &str = "furrow.dev/detached";
/// An annotation: the old controller had stopped when the object was taken over.
pub const SWITCHED: &str = "furrow.dev/switched";
/// An annotation: OpenTofu or Terraform, perhaps with a space and a version after it.
pub const ENGINE: &str = "furrow.dev/engine";
/// A label on a generated Stack: the name of the RunnerProfile that was made for it.
pub const PROFILE: &str = "furrow.dev/profile";

/// A `Terraform` object.
#[derive(Clone)]
pub struct Front {
    /// Whose kind it is.
    pub system: System,
    /// The object.
    pub object: DynamicObject,
}

impl Front {
    /// Its namespace and name, which are its Stack's too.
    pub fn key(&self) -> StackKey {
        StackKey::of(&self.object)
    }

    /// Whether it has been asked to go.
    pub fn is_deleting(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn field(&self, name: &str) -> &Value {
        &self.object.data["spec"][name]
    }

    /// Its status as it is.
    pub fn status(&self) -> &Value {
        &self.object.data["status"]
    }

    pub(crate) fn spec<T: DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.object.data["spec"])
            .map_err(|error| format!("spec can't be read: {error}"))
    }

    /// Returns the field that decides whether deleting the object destroys its resources, and the value that keeps
    /// them.
    pub fn keeping(&self) -> (&'static str, bool) {
        match self.system {
            System::Flux => ("destroyResourcesOnDeletion", false),
            System::GalleyBytes => ("ignoreDelete", true),
        }
    }

    /// Whether deleting it destroys its resources.
    pub fn destroys(&self) -> bool {
        let (field, keeps) = self.keeping();
        self.field(field).as_bool().unwrap_or_default() != keeps
    }

    /// Whether a destroy on deletion needs no approval, even if other plans need one.
    pub fn destroys_unasked(&self) -> bool {
        self.system == System::Flux
    }

    /// Whether it says to start nothing.
    pub fn is_suspended(&self) -> bool {
        self.system == System::Flux && (*self.field("suspend") == true || flux::breaks_glass(self))
    }

    /// Whether its status shows that an apply may have run.
    pub fn was_applied(&self) -> bool {
        match self.system {
            System::Flux => flux::was_applied(self.status()),
            System::GalleyBytes => galleybytes::was_applied(self.status()),
        }
    }

    /// Whether the old controller has applied it, and it has not been taken over yet.
    pub fn awaits_takeover(&self) -> bool {
        self.was_applied() && !self.object.annotations().contains_key(SWITCHED)
    }

    /// Whether it says which engine it runs on.
    pub fn names_engine(&self) -> bool {
        self.system != System::Flux || self.object.annotations().contains_key(ENGINE)
    }

    /// The fields of its spec, as they must be once it is detached.
    pub fn disarmed(&self) -> Vec<(&'static str, bool)> {
        [self.keeping()]
            .into_iter()
            .chain((self.system == System::Flux).then_some(("suspend", true)))
            .collect()
    }

    /// The value of its [`DETACHED`] annotation.
    pub fn armed(&self) -> String {
        let fields = self
            .disarmed()
            .into_iter()
            .map(|(field, _)| (field.to_owned(), json!(*self.field(field) == true)));
        self.object
            .annotations()
            .get(DETACHED)
            .cloned()
            .unwrap_or_else(|| Value::Object(fields.collect()).to_string())
    }

    /// The object with the spec that it had before it was detached.
    pub fn as_before(mut self) -> Self {
        let before: Value = serde_json::from_str(&self.armed()).unwrap_or_default();
        let fields = self
            .disarmed()
            .into_iter()
            .filter_map(|(field, _)| Some((field.to_owned(), json!(before[field].as_bool()?))));
        if let Some(spec) = self.object.data.get_mut("spec").and_then(Value::as_object_mut) {
            spec.extend(fields);
        }
        self
    }

    /// A reference to it as an owner.
    pub fn owner(&self) -> OwnerReference {
        let resource = self.system.resource();
        OwnerReference {
            api_version: resource.api_version,
            kind: resource.kind,
            name: self.object.name_any(),
            uid: self.object.uid().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        }
    }

    /// The Stack that does what it says, or which of its fields is refused.
    pub fn translate(&self, surroundings: &Surroundings) -> Result<Translation, Problem> {
        let mut draft = Draft::new(self, surroundings);
        let filled = match self.system {
            System::Flux => flux::translate(&mut draft),
            System::GalleyBytes => galleybytes::translate(&mut draft),
        };
        filled.and_then(|()| draft.finish()).map_err(|why| Problem::new(Reason::InvalidSpec, why))
    }

    /// The status that it should have.
    pub fn project(&self, view: &View) -> Value {
        match self.system {
            System::Flux => json!(flux::project(self, view)),
            System::GalleyBytes => json!(galleybytes::project(self, view)),
        }
    }

    /// Returns each annotation or label on the object that asks for a plan now, with a token that changes on each
    /// new request.
    pub fn requests(&self) -> Vec<(&'static str, String)> {
        let (annotations, labels) = (self.object.annotations(), self.object.labels());
        let tokens = match self.system {
            System::Flux => vec![(flux::RECONCILE, annotations.get(flux::RECONCILE).cloned())],
            System::GalleyBytes => vec![
                (galleybytes::RERUN, labels.get(galleybytes::RERUN).cloned()),
                (galleybytes::SYNC, self.spent_request().and(self.object.resource_version())),
            ],
        };
        tokens
            .into_iter()
            .filter_map(|(key, token)| Some((key, names::short_hash(&[&token?], 16))))
            .collect()
    }

    /// An annotation that always has one value, and so must go once it has been passed on.
    pub fn spent_request(&self) -> Option<&'static str> {
        let is_set = self.object.annotations().contains_key(galleybytes::SYNC);
        (self.system == System::GalleyBytes && is_set).then_some(galleybytes::SYNC)
    }

    /// Whether this finalizer is one that the old controller set, and that Furrow has no use for.
    pub fn is_leftover(&self, finalizer: &str) -> bool {
        self.system == System::Flux && finalizer.starts_with("tf.dependency.of.")
    }

    /// The Secrets that the old controller keeps from being deleted, and its finalizer on them.
    pub fn locked_secrets(&self) -> (Vec<StackKey>, String) {
        let secrets = if self.system == System::GalleyBytes {
            galleybytes::locked_secrets(self)
        } else {
            Vec::new()
        };
        (secrets, format!("{}/{:.53}", self.system.finalizer(), self.object.name_any()))
    }

    /// The field and label selectors of a service account that its runners use if it exists.
    pub fn usual_account(&self) -> (String, String) {
        match self.system {
            System::Flux => (format!("metadata.name={}", flux::ACCOUNT), String::new()),
            System::GalleyBytes => (String::new(), galleybytes::account_selector(self)),
        }
    }

    /// The id of the lock that its spec asks to be freed.
    pub fn lock_to_free(&self) -> Option<&str> {
        let state = self.field("tfstate");
        if state["forceUnlock"] == "yes" { state["lockIdentifier"].as_str() } else { None }
    }
}
