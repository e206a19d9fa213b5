//! What a person has seen of a chart's objects: all that is the same in two renders.

use furrow_api::FieldPath;
use furrow_core::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Object;
use crate::fields::{self, Delta, Fields};
use crate::unstable::{self, UnstableText};

/// The objects of a render, in Helm's order. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Review(pub(crate) Vec<Reviewed>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reviewed {
    pub object: Object,
    /// The fields that differ in each render, with all below them.
    pub unstable: Vec<FieldPath>,
    /// The unstable fields that hold text in which only some lines differ between renders.
    #[serde(default)]
    pub texts: Vec<(FieldPath, UnstableText)>,
}

impl Reviewed {
    /// An object that is the same each time.
    pub fn fixed(object: Object) -> Self {
        Self { object, unstable: Vec::new(), texts: Vec::new() }
    }

    pub fn has_stable_name(&self) -> bool {
        !self.unstable.iter().any(|path| path.starts_with(&["metadata", "name"]))
    }

    fn stable(&self, object: &Object) -> Fields {
        let mut fields = fields::of(&object.value);
        fields.retain(|path, _| !self.unstable.iter().any(|unstable| path.is_under(unstable)));
        fields
    }

    /// The stable fields in which another render of it differs from `own`.
    pub fn differences(&self, own: &Object, other: &Object) -> Vec<Delta> {
        let mut deltas = fields::compare(&self.stable(own), &self.stable(other));
        for (path, text) in &self.texts {
            let [before, after] = [own, other].map(|object| fields::of(&object.value).remove(path));
            if before != after
                && !after.as_ref().and_then(Value::as_str).is_some_and(|other| text.matches(other))
            {
                deltas.push(Delta { path: path.clone(), before, after });
            }
        }
        deltas
    }
}

impl Review {
    /// Compares two renders.
    pub fn new(first: Vec<Object>, second: &[Object]) -> Result<Self, String> {
        if !first
            .iter()
            .map(|object| &object.id.kind)
            .eq(second.iter().map(|object| &object.id.kind))
        {
            return Err(
                "The chart has other objects in each render, so no plan of it can be relied on"
                    .into(),
            );
        }
        let reviewed = |(object, again): (Object, &Object)| {
            let (one, other) = (fields::of(&object.value), fields::of(&again.value));
            // Where a key itself is random, so is all of its map.
            let shared = |mut path: FieldPath| {
                while !(fields::reaches(&one, &path) && fields::reaches(&other, &path))
                    && path.0.pop().is_some()
                {}
                path
            };
            let mut unstable = Vec::from_iter(
                fields::compare(&one, &other).into_iter().map(|delta| shared(delta.path)),
            );
            unstable.dedup();
            let text = |path: &FieldPath| {
                let text = UnstableText::new(one.get(path)?.as_str()?, other.get(path)?.as_str()?)?;
                Some((path.clone(), text))
            };
            Reviewed { object, texts: unstable.iter().filter_map(text).collect(), unstable }
        };
        Ok(Self(first.into_iter().zip(second).map(reviewed).collect()))
    }

    /// Says how another render is not what was reviewed, if it is not.
    pub fn verify(&self, again: &[Object]) -> Result<(), String> {
        if self.0.len() != again.len() {
            return Err(format!("it has {} objects, and had {}", again.len(), self.0.len()));
        }
        self.0.iter().zip(again).try_for_each(|(own, other)| {
            match own.differences(&own.object, other).first() {
                Some(delta) => Err(format!("{} differs in {}", own.object.id, delta.path)),
                None => Ok(()),
            }
        })
    }

    /// Whether every new value in `again` is also in `offline`, a render made at the same time without a cluster.
    /// If so, the differences come from the clock, and not from what the chart looks up in the cluster.
    pub fn differs_only_by_time(&self, again: &[Object], offline: &[Object]) -> bool {
        let is_by_time = |(own, other): (&Reviewed, &Object)| {
            let alone = offline.iter().find(|alone| alone.id == other.id);
            let alone = alone.map(|alone| fields::of(&alone.value)).unwrap_or_default();
            own.differences(&own.object, other).iter().all(|Delta { path, before, after }| {
                let lines =
                    |value: Option<&Value>| value.and_then(Value::as_str).map(unstable::lines);
                match (lines(before.as_ref()), lines(after.as_ref()), lines(alone.get(path))) {
                    (Some(old), Some(new), Some(alone)) if old.len() == new.len() => {
                        let text = own.texts.iter().find(|(known, _)| known == path);
                        let is_drawn =
                            |place| text.is_some_and(|(_, text)| text.is_unstable(place));
                        (0..new.len()).all(|place| {
                            is_drawn(place)
                                || old[place] == new[place]
                                || alone.contains(&new[place])
                        })
                    }
                    _ => after.is_some() && after.as_ref() == alone.get(path),
                }
            })
        };
        self.0.len() == again.len() && self.0.iter().zip(again).all(is_by_time)
    }

    /// Whether another render has objects of the same kinds, in the same order.
    pub fn has_kinds_of(&self, again: &[Object]) -> bool {
        self.0.iter().map(|one| &one.object.id.kind).eq(again.iter().map(|object| &object.id.kind))
    }

    /// The objects as they were reviewed.
    pub fn objects(&self) -> Vec<Object> {
        self.0.iter().map(|one| one.object.clone()).collect()
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.0.iter().all(|one| one.unstable.is_empty())
    }

    pub(crate) fn digest(&self) -> Digest {
        let stable = |one: &Reviewed| {
            let texts = one.texts.iter().map(|(path, text)| (path.clone(), text.shown().into()));
            Vec::from_iter(one.stable(&one.object).into_iter().chain(texts))
        };
        Digest::of(json!(Vec::from_iter(self.0.iter().map(stable))).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(random: &str, fixed: &str) -> Vec<Object> {
        let manifest = format!(
            "kind: Job\nmetadata: {{name: job-{random}}}\nkeys: {{{random}: 1}}\nspec: {{a: {random}, b: {fixed}}}\n"
        );
        Object::all(&manifest, "").unwrap()
    }

    #[test]
    fn only_what_was_the_same_in_two_renders_is_held_to() {
        let review = Review::new(render("a", "one"), &render("b", "one")).unwrap();
        let unstable = Vec::from_iter(review.0[0].unstable.iter().map(ToString::to_string));
        assert_eq!(unstable, ["keys", "metadata.name", "spec.a"]);
        assert_eq!(
            review.digest(),
            Review::new(render("c", "one"), &render("d", "one")).unwrap().digest()
        );
        assert_eq!(review.verify(&render("c", "one")), Ok(()));
        assert_eq!(review.verify(&render("c", "two")).unwrap_err(), "Job/job-a differs in spec.b");
        assert!(review.verify(&[]).is_err() && Review::new(render("a", "one"), &[]).is_err());
    }
}
