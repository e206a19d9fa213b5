//! A backend that is given as HCL, and the ones among those whose state Furrow can hold.

use std::collections::BTreeMap;

use furrow_core::Json;
use furrow_core::formats::hcl::{constant, parse_body, with_stack};
use serde_json::json;

use crate::draft::Draft;
use crate::fields::push;

/// The name of the backend override file. It sorts after a module's own overrides, and before the runner's.
pub(crate) const OVERRIDE: &str = "zy_backend_override.tf";

/// A backend's type, and its settings. One that is no constant is null.
pub(crate) struct Declared {
    pub kind: String,
    pub settings: BTreeMap<String, Json>,
}

/// Parses the backend in a `terraform` block. Text that can't be parsed here is left for the engine to validate.
pub(crate) fn declared(text: &str) -> Option<Declared> {
    with_stack(|| {
        let body = parse_body(text).ok()?;
        let backend = body
            .get_blocks("terraform")
            .flat_map(|block| block.body.get_blocks("backend"))
            .next()?;
        let settings = backend
            .body
            .attributes()
            .map(|one| (one.key.as_str().to_owned(), constant(&one.value, 0).unwrap_or_default()));
        Some(Declared {
            kind: backend.labels.first()?.as_str().into(),
            settings: settings.collect(),
        })
    })
}

impl Draft<'_> {
    /// Has Furrow hold the state, in the Secret that the `kubernetes` backend has for this suffix.
    /// A runner then needs no rights.
    pub fn hold_state(&mut self, suffix: &str) {
        self.spec["backend"]["type"] = "local".into();
        self.spec["state"] = json!({"name": suffix, "exactSuffix": suffix.len() <= 63});
    }

    /// Overrides the module's backend with `text`, and returns the backend that it declares. If `may_be` is true
    /// and the backend keeps the state in a Secret in the object's namespace, Furrow holds that state itself.
    pub fn override_backend(&mut self, text: &str, may_be: bool) -> Option<Declared> {
        let text = &furrow_core::decode(text.as_bytes()).ok()?;
        push(&mut self.spec["files"], json!({"path": OVERRIDE, "value": text}));
        let (backend, own) = (declared(text)?, self.front.key().namespace);
        let setting = |name: &str| backend.settings.get(name).map(Json::to_text);
        let known = ["secret_suffix", "namespace", "in_cluster_config", "labels"];
        let is_beside = backend.kind == "kubernetes"
            && backend
                .settings
                .iter()
                .all(|(name, value)| known.contains(&name.as_str()) && *value != Json::Null)
            && setting("in_cluster_config").is_some_and(|word| word == "true")
            && setting("namespace").is_none_or(|namespace| namespace == own);
        if is_beside
            && may_be
            && let Some(suffix) = setting("secret_suffix")
        {
            self.hold_state(&suffix);
            self.differs(setting("namespace").is_none() && own != "default", "the kubernetes backend names no namespace, so the state is in the object's namespace and not in default");
            if let Some(Json::Object(labels)) = backend.settings.get("labels") {
                self.state_labels
                    .extend(labels.iter().map(|(key, value)| (key.clone(), value.to_text())));
            }
        }
        Some(backend)
    }
}
