//! What a plan took a live object to be, and whether that still holds.

use furrow_api::{FieldPath, Ignored, StackKey, Step};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::object::owner;
use crate::shared::{Shared, dropped_keys};
use crate::{Cluster, Id, Object, fields};

/// What a plan found of an object that its apply writes or deletes. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assumption {
    /// The object as the chart has it, or had it if it goes.
    pub(crate) object: Object,
    pub(crate) fate: Fate,
    /// The live object, if there was one.
    found: Option<Value>,
    /// The fields that the chart drops.
    dropped: Vec<FieldPath>,
    /// The fields that a write leaves as they are.
    #[serde(default)]
    pub(crate) shared: Shared,
    /// The keys of a Secret that are removed once it is written.
    #[serde(default)]
    pub(crate) dropped_keys: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fate {
    Written,
    Deleted,
    /// The object leaves the release, but the plan says that it stays in the cluster.
    Spared,
}

impl Assumption {
    pub(crate) fn new(
        object: &Object,
        fate: Fate,
        live: Option<&Value>,
        recorded: Option<&Object>,
    ) -> Self {
        let mut found = live.cloned();
        if let Some(found) = &mut found {
            found["metadata"]["managedFields"].take();
            found["status"].take();
        }
        let now = fields::of(&object.value);
        let had = recorded.into_iter().flat_map(|old| fields::of(&old.value).into_keys());
        let dropped = had.filter(|path| !now.contains_key(path)).collect();
        let dropped_keys = match recorded.zip(live) {
            Some((recorded, live)) => dropped_keys(&recorded.value, &object.value, live),
            None => Vec::new(),
        };
        Self {
            object: object.clone(),
            fate,
            found,
            dropped,
            shared: Shared::default(),
            dropped_keys,
        }
    }

    /// Which object it is of.
    pub fn id(&self) -> &Id {
        &self.object.id
    }

    /// Whether the object leaves this release and already belongs to another. Helm would delete it regardless.
    pub fn is_anothers(&self, release: &StackKey) -> bool {
        self.fate == Fate::Spared
            && self.found.as_ref().and_then(owner).is_some_and(|other| other != *release)
    }

    /// Says what has changed since the plan, if the apply would then do something that the diff does not show.
    pub async fn check(
        &self,
        cluster: &Cluster,
        release: &StackKey,
        ignore: &[Ignored],
    ) -> Result<(), String> {
        let live = cluster.live(&self.object).await?;
        let id = &self.object.id;
        match (self.fate, &self.found, &live) {
            (Fate::Written, Some(_), None) if !self.object.expires() => {
                Err(format!("{id} has been deleted since the plan"))
            }
            (Fate::Written, found, Some(live)) => {
                self.check_owner(live, release, false)?;
                match self.changed_field(found.as_ref().unwrap_or(&Value::Null), live, ignore) {
                    Some(path) => Err(format!("{id} has changed since the plan, in {path}")),
                    None => Ok(()),
                }
            }
            (_, _, Some(live)) => self.check_owner(live, release, false),
            (_, _, None) => Ok(()),
        }
    }

    /// Checks the object's ownership. This part of the check is repeated as Helm writes. By then the chart's own
    /// hooks may have changed its objects, and created objects that belong to no release.
    pub(crate) fn check_owner(
        &self,
        live: &Value,
        release: &StackKey,
        after_hooks: bool,
    ) -> Result<(), String> {
        let (id, whose) = (&self.object.id, owner(live));
        let is_kept = |object: &Value| Object::new(object.clone(), "").is_kept();
        let uid = |object: &Value| object["metadata"]["uid"].clone();
        let how = match (&self.found, self.fate) {
            // Helm deletes it in an upgrade unless the live object says to keep it.
            (Some(found), Fate::Spared) if is_kept(found) && !is_kept(live) => {
                "is no longer to be kept".into()
            }
            (_, Fate::Spared) => return Ok(()),
            (Some(found), Fate::Deleted) if is_kept(live) && !is_kept(found) => {
                "is now to be kept".into()
            }
            (Some(found), Fate::Deleted) if uid(found) != uid(live) => "has been made anew".into(),
            (None, Fate::Deleted) => "has been made".into(),
            _ if whose.as_ref() == Some(release) => return Ok(()),
            (Some(found), _) if owner(found) == whose => return Ok(()),
            _ => match whose {
                Some(other) => format!("has become the release {other}'s"),
                None if after_hooks => return Ok(()),
                None => "has been made or taken by someone else".into(),
            },
        };
        Err(format!("{id} {how} since the plan"))
    }

    /// A field that the apply would set or drop, and that is neither as the plan found it nor as the chart has it.
    fn changed_field(&self, found: &Value, live: &Value, ignore: &[Ignored]) -> Option<FieldPath> {
        let mut wanted = self.object.yielding_to(live, ignore).value;
        self.shared.keep(&mut wanted, live);
        let wanted = fields::of(&wanted);
        // A list whose items have no names is written whole.
        let is_in_list = |path: &FieldPath| {
            let end = path.0.iter().position(|step| matches!(step, Step::Index(_)));
            end.is_some_and(|end| {
                wanted.keys().any(|own| own.0.len() > end && own.0[..end] == path.0[..end])
            })
        };
        let changes = fields::compare(&fields::of(found), &fields::of(live)).into_iter();
        let mut changes = changes.filter(|delta| delta.after.as_ref() != wanted.get(&delta.path));
        let is_touched = |path: &FieldPath| {
            wanted.contains_key(path) || self.dropped.contains(path) || is_in_list(path)
        };
        changes.find(|delta| is_touched(&delta.path)).map(|delta| delta.path)
    }
}
