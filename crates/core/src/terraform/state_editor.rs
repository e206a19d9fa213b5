//! Changing the objects in a state file, for recovery. All else in the file stays as it is.

use std::collections::BTreeMap;

use super::planned_change::Slot;
use super::state::{InvalidState, State, content_of};
use crate::{Digest, Json};

/// A JSON object.
pub type Fields = BTreeMap<String, Json>;

/// A resource's module, type and name.
type ResourceKey = (String, String, String);

/// A state, taken apart. The type can't be printed.
pub struct StateEditor {
    file: Fields,
    serial: i64,
    data_sources: Vec<Json>,
    resources: BTreeMap<ResourceKey, Resource>,
}

#[derive(Default)]
struct Resource {
    /// All but its instances.
    fields: Fields,
    /// The current and the deposed objects, by the text of their index.
    objects: BTreeMap<String, Vec<Fields>>,
}

/// The fields of a JSON object; none for any other value.
pub fn fields_of(json: Json) -> Fields {
    if let Json::Object(fields) = json { fields } else { Fields::new() }
}

/// Whether a replacement has left the object over.
pub fn is_deposed(object: &Fields) -> bool {
    object.contains_key("deposed")
}

/// The digest of the object's attributes.
pub fn content(object: &Fields) -> Digest {
    content_of(object.get("attributes").cloned().unwrap_or_default())
}

fn key_of(slot: &Slot) -> ResourceKey {
    (slot.module.clone(), slot.kind.clone(), slot.name.clone())
}

impl StateEditor {
    /// Takes the state apart.
    pub fn open(state: &State) -> Result<Self, InvalidState> {
        let mut file: Fields = serde_json::from_slice(state.bytes())?;
        let listed = file.remove("resources").unwrap_or_default();
        let (mut data_sources, mut resources) = (Vec::new(), BTreeMap::<_, Resource>::new());
        for listed in listed.items() {
            if listed.field("mode").as_str() != Some("managed") {
                data_sources.push(listed.clone());
                continue;
            }
            let [module, kind, name] = ["module", "type", "name"]
                .map(|field| listed.field(field).as_str().unwrap_or_default().to_owned());
            let resource = resources.entry((module, kind, name)).or_default();
            resource.fields = fields_of(listed.clone());
            for object in resource.fields.remove("instances").unwrap_or_default().items() {
                let index = object.field("index_key").to_string();
                resource.objects.entry(index).or_default().push(fields_of(object.clone()));
            }
        }
        Ok(Self { file, serial: state.serial, data_sources, resources })
    }

    /// Each slot that has an object.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for ((module, kind, name), resource) in &self.resources {
            for object in resource.objects.values().filter_map(|objects| objects.first()) {
                let index = object.get("index_key").cloned().unwrap_or_default();
                slots.push(Slot {
                    module: module.clone(),
                    kind: kind.clone(),
                    name: name.clone(),
                    index,
                });
            }
        }
        slots
    }

    /// Makes its next version newer than the state with this serial, too.
    pub fn supersede(&mut self, serial: i64) {
        self.serial = self.serial.max(serial);
    }

    /// The current and the deposed objects in the slot.
    pub fn objects(&self, slot: &Slot) -> &[Fields] {
        let resource = self.resources.get(&key_of(slot));
        let objects = resource.and_then(|resource| resource.objects.get(&slot.index.to_string()));
        objects.map_or(&[], Vec::as_slice)
    }

    /// The object in the slot that is not deposed.
    pub fn current(&self, slot: &Slot) -> Option<&Fields> {
        self.objects(slot).iter().find(|object| !is_deposed(object))
    }

    /// The same, to change it.
    pub fn current_mut(&mut self, slot: &Slot) -> Option<&mut Fields> {
        self.objects_mut(slot)?.iter_mut().find(|object| !is_deposed(object))
    }

    fn objects_mut(&mut self, slot: &Slot) -> Option<&mut Vec<Fields>> {
        self.resources.get_mut(&key_of(slot))?.objects.get_mut(&slot.index.to_string())
    }

    /// Removes the objects in the slot that pass the test, and returns them.
    pub fn take(&mut self, slot: &Slot, test: impl Fn(&Fields) -> bool) -> Vec<Fields> {
        let Some(objects) = self.objects_mut(slot) else { return Vec::new() };
        objects.extract_if(.., |object| test(object)).collect()
    }

    /// Adds an object to the slot. `provider` is the address of a provider's configuration.
    pub fn insert(&mut self, slot: &Slot, provider: &str, mut object: Fields) {
        let resource = self.resources.entry(key_of(slot)).or_default();
        let header = [
            ("module", slot.module.as_str()),
            ("mode", "managed"),
            ("type", &slot.kind),
            ("name", &slot.name),
        ];
        for (name, text) in header.into_iter().filter(|(_, text)| !text.is_empty()) {
            resource.fields.insert(name.into(), Json::String(text.into()));
        }
        // With `for_each` on a provider, OpenTofu names one for each object and none for the resource.
        let names_own = |object: &Fields| object.contains_key("provider");
        if !resource.fields.contains_key("provider") && !names_own(&object) {
            let named = Json::String(provider.into());
            match resource.objects.values().flatten().any(names_own) {
                true => object.insert("provider".into(), named),
                false => resource.fields.insert("provider".into(), named),
            };
        }
        match &slot.index {
            Json::Null => object.remove("index_key"),
            index => object.insert("index_key".into(), index.clone()),
        };
        resource.objects.entry(slot.index.to_string()).or_default().push(object);
    }

    /// The address of the provider's configuration that the slot's resource has for all its objects.
    pub fn provider(&self, slot: &Slot) -> Option<&str> {
        self.resources.get(&key_of(slot))?.fields.get("provider")?.as_str()
    }

    /// Gives the slot's resource the providers that it has in `other`, and returns whether they differed.
    pub fn adopt_providers(&mut self, slot: &Slot, other: &Self) -> bool {
        let key = key_of(slot);
        let Some((own, found)) = self.resources.get_mut(&key).zip(other.resources.get(&key)) else {
            return false;
        };
        let (old, new) = (own.fields.remove("provider"), found.fields.get("provider"));
        own.fields.extend(new.map(|named| ("provider".into(), named.clone())));
        let mut differs = old.as_ref() != new;
        for (index, objects) in &mut own.objects {
            let twin = found.objects.get(index).and_then(|twins| twins.first()?.get("provider"));
            for object in objects {
                let had = object.remove("provider");
                // Either the resource names one provider, or each of its objects names its own.
                let named =
                    if new.is_none() { twin.or(had.as_ref()).or(old.as_ref()) } else { None };
                differs |= named != had.as_ref();
                object.extend(named.map(|named| ("provider".into(), named.clone())));
            }
        }
        differs
    }

    /// The text of the state's next version.
    pub fn next_version(self) -> String {
        let Self { mut file, serial, data_sources: mut listed, resources } = self;
        for Resource { mut fields, objects } in resources.into_values() {
            let instances = Vec::from_iter(objects.into_values().flatten().map(Json::Object));
            if !instances.is_empty() {
                fields.insert("instances".into(), Json::Array(instances));
                listed.push(Json::Object(fields));
            }
        }
        file.insert("resources".into(), Json::Array(listed));
        file.insert("serial".into(), Json::Number((serial + 1).to_string()));
        Json::Object(file).to_string()
    }
}
