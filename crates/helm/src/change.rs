//! What happens to one object, before and after its secrets are taken out.

use furrow_api::{ChangeAction, FieldPath, Summary};
use furrow_core::diff::{Comparison, Diff, Entry, Value as Side, label};
use furrow_core::secrecy::{Secrecy, Sides};
use furrow_core::{Hasher, Json, Masker};
use serde_json::{Value, json};

use crate::fields::{self, Delta, Fields};
use crate::object::is_secret;
use crate::review::Reviewed;
use crate::unstable::UnstableText;

/// What happens to one object. The type can't be printed.
pub(crate) struct Change {
    pub address: String,
    /// The object's address with the name that it has in this render, if its name is random in each render.
    pub id: String,
    pub action: ChangeAction,
    pub notes: Vec<String>,
    pub deltas: Vec<Delta>,
    /// All the fields that the object has now. A reader needs them to tell the items of a list apart.
    pub found: Fields,
    /// All the fields that it will have.
    pub result: Fields,
    pub is_secret: bool,
    pub is_hook: bool,
    /// Whether it is a hook that the apply runs.
    pub runs: bool,
    pub unstable: Vec<FieldPath>,
    pub texts: Vec<(FieldPath, UnstableText)>,
}

impl Change {
    /// A change with no fields.
    pub fn plain(address: impl ToString, action: ChangeAction) -> Self {
        Self {
            address: address.to_string(),
            id: address.to_string(),
            action,
            notes: Vec::new(),
            deltas: Vec::new(),
            found: Fields::new(),
            result: Fields::new(),
            is_secret: false,
            is_hook: false,
            runs: false,
            unstable: Vec::new(),
            texts: Vec::new(),
        }
    }

    /// Replaces the fields under these top-level keys with `before` and `after`, and computes the deltas again.
    pub fn replace_fields_under(&mut self, keys: &[&str], before: Fields, after: Fields) {
        for (own, given) in [(&mut self.found, before), (&mut self.result, after)] {
            own.retain(|path, _| !keys.iter().any(|key| path.starts_with(&[key])));
            own.extend(given);
        }
        self.deltas = fields::compare(&self.found, &self.result);
    }

    /// The update of an object from `before` to `after`.
    pub fn update(target: &Reviewed, before: &Fields, after: &Fields) -> Self {
        let (object, mut address) = (&target.object, target.object.id.to_string());
        if !target.has_stable_name() {
            address.truncate(address.rfind(['-', '/']).map_or(0, |end| end + 1));
            address.push('*');
        }
        Self {
            id: object.id.to_string(),
            deltas: fields::compare(before, after),
            found: before.clone(),
            result: after.clone(),
            texts: target.texts.clone(),
            is_secret: is_secret(&object.value),
            unstable: target.unstable.clone(),
            ..Self::plain(address, ChangeAction::Update)
        }
    }

    /// Describes the creation of an object. It omits the fields that the address already shows, and a CRD's long
    /// schema.
    pub fn create(target: &Reviewed) -> Self {
        let mut after = fields::of(&target.object.value);
        let said: [&[&str]; 4] =
            [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
        let is_schema = |path: &FieldPath| target.object.defines().is_some() && path.0.len() > 4;
        after.retain(|path, _| !said.iter().any(|keys| path.starts_with(keys)) && !is_schema(path));
        Self { action: ChangeAction::Create, ..Self::update(target, &Fields::new(), &after) }
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Whether it makes a workload start pods.
    pub fn moves(&self) -> bool {
        self.deltas.iter().any(|delta| delta.path.starts_with(&["spec"]))
    }

    fn unstable_above(&self, path: &FieldPath) -> Option<&FieldPath> {
        self.unstable.iter().find(|unstable| path.is_under(unstable))
    }

    /// Hashes the address, the action and the old values of the stable fields that change. The new values are left
    /// to the review, because a dry run generates random values of its own.
    pub fn hash_into(&self, hasher: &mut Hasher) {
        let stable = self.deltas.iter().filter(|delta| self.unstable_above(&delta.path).is_none());
        let found = Vec::from_iter(stable.map(|delta| (&delta.path, &delta.before)));
        hasher.part(json!([self.address, self.action, found]).to_string());
    }

    /// The change as rules see it. Its sides have only the fields that change, by their paths.
    pub fn for_rules(&self) -> Json {
        let side = |of: fn(&Delta) -> Option<&Value>| {
            let field = |delta: &Delta| Some((delta.path.to_string(), Json::from(of(delta)?)));
            Json::Object(self.deltas.iter().filter_map(field).collect())
        };
        let sides =
            [side(|one| one.before.as_ref()), side(|one| one.after.as_ref()), side(|_| None)];
        let kind = self.address.split(['/', ' ']).next().unwrap_or_default();
        furrow_core::diff::change_for_rules(&self.address, kind, self.action, sides)
    }

    /// The two sides of a field that changes, as far as they may be shown.
    fn sides(&self, Delta { path, before, after }: &Delta, masker: &Masker) -> [Option<Side>; 2] {
        let side = |value: &Value| Side::from(&Json::from(value));
        let hidden =
            |value: &Option<Value>| value.as_ref().map(|value| Side::Hidden(side(value).into()));
        let has_secret = |value: &Option<Value>| {
            value.as_ref().is_some_and(|value| masker.finds(&Json::from(value).to_text()))
        };
        let [old, new] = [before, after].map(|value| value.as_ref().and_then(Value::as_str));
        let text = self.texts.iter().find(|(known, _)| known == path).map(|(_, text)| text);
        // Hide an old value that a secret or a random value replaces: it may be a secret that the masker does not
        // know.
        match (text, self.unstable_above(path), old.zip(new)) {
            (Some(text), ..) if new.is_some() => {
                let earlier = old.map(|old| Side::Text(text.hide_replaced(old)));
                [earlier.or(hidden(before)), Some(Side::Text(text.shown()))]
            }
            (_, Some(_), _) => [hidden(before), after.as_ref().map(|_| Side::Unstable)],
            _ if self.is_secret && path.starts_with(&["data"]) => [hidden(before), hidden(after)],
            _ if !has_secret(after) || has_secret(before) => {
                [before, after].map(|value| value.as_ref().map(side))
            }
            (.., Some((old, new))) if old.trim_end().contains('\n') => {
                let line = |line| {
                    if new.split('\n').any(|kept| kept == line) { line } else { Masker::MASK }
                };
                let earlier = Vec::from_iter(old.split('\n').map(line)).join("\n");
                [Some(Side::Text(earlier)), after.as_ref().map(side)]
            }
            _ => [hidden(before), after.as_ref().map(side)],
        }
    }

    /// The whole object before and after, with its secrets hidden.
    fn concealed(&self, secrecy: &Secrecy) -> Sides {
        let masker = secrecy.masker();
        let [mut before, mut after] = [&self.found, &self.result].map(|fields| {
            let side = |(path, value): (&FieldPath, &Value)| {
                (path.clone(), Side::from(&Json::from(value)))
            };
            fields.iter().map(side).collect::<fields::Shown>()
        });
        for delta in self.deltas.iter().filter(|delta| !fields::is_order(&delta.path)) {
            for (fields, side) in
                [&mut before, &mut after].into_iter().zip(self.sides(delta, masker))
            {
                fields.extend(side.map(|side| (delta.path.clone(), side)));
            }
        }
        secrecy.sides([&self.id; 2], &fields::assemble(before), &fields::assemble(after))
    }

    fn entry(&self, sides: &Sides, masker: &Masker) -> Entry {
        let comparison = Comparison { by_name: true, ..Comparison::new(masker) };
        Entry {
            hook: self.is_hook,
            notes: self.notes.iter().map(|note| label(note, masker)).collect(),
            fields: comparison.of_sides(sides),
            ..Entry::new(&self.address, self.action, masker)
        }
    }
}

/// The changes as a viewer may see them.
pub(crate) fn diff(changes: &[Change], secrecy: &Secrecy) -> Diff {
    let count = |action| changes.iter().filter(|change| change.action == action).count() as i32;
    let summary = Summary {
        create: count(ChangeAction::Create),
        update: count(ChangeAction::Update),
        delete: count(ChangeAction::Delete),
        forget: count(ChangeAction::Forget),
        import: count(ChangeAction::Import),
        hooks: changes.iter().filter(|change| change.runs).count() as i32,
        ..Summary::default()
    };
    let sides = Vec::from_iter(changes.iter().map(|change| change.concealed(secrecy)));
    let notes =
        Vec::from_iter(sides.iter().any(|one| one.is_cautious).then(|| Sides::CAUTION.into()));
    let entries =
        changes.iter().zip(&sides).map(|(change, sides)| change.entry(sides, secrecy.masker()));
    Diff { summary, changes: entries.collect(), notes, ..Diff::default() }.bounded()
}
