//! What a subject's metadata says and asks for.

use kube::ResourceExt;

use crate::{Action, OnDelete, Operation, StackKey, StackStatus, StateAddress, Subject, names};

impl Subject {
    /// Its namespace and name, which for a Release is `release/NAME`.
    pub fn key(&self) -> StackKey {
        self.subject_kind().key(StackKey::of(self))
    }

    /// The spec's generation.
    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    /// Whether the Stack has been asked to go.
    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether deleting the subject destroys its resources. A generated Stack destroys them only if its parent has
    /// dismissed it. Otherwise the parent recreates the Stack, which must find its resources intact.
    pub fn destroys(&self) -> bool {
        let is_generated = [names::SET, names::FRONT, names::RESOURCE]
            .iter()
            .any(|key| self.labels().contains_key(*key));
        let is_meant = !is_generated || self.annotations().contains_key(names::DISMISSED);
        self.spec.on_delete() == OnDelete::Destroy && is_meant
    }

    /// The command line that applies a verb of the CLI to it.
    pub fn command(&self, verb: &str) -> String {
        let key = self.key();
        format!("furrow {verb} {} -n {}", key.name, key.namespace)
    }

    /// Tells the user how to keep the resources when the subject is deleted. Edits to a Stack that was generated
    /// from a front would be undone, so there the advice names the front's own field.
    pub fn advice_on_keeping(&self) -> &str {
        self.annotations().get(names::FRONT_KEEP).map_or("set onDelete to Keep", String::as_str)
    }

    /// The ResourceRequests that it was made for.
    pub fn requests(&self) -> Vec<StackKey> {
        let listed = self.annotations().get(names::REQUESTS).map_or("", String::as_str);
        listed.split(',').filter_map(StackKey::parse).collect()
    }

    /// Its own namespace, and those of its requests.
    pub fn served_namespaces(&self) -> std::collections::BTreeSet<String> {
        self.requests().into_iter().chain([self.key()]).map(|key| key.namespace).collect()
    }

    /// Whether a plan for `action` leaves it nothing more to destroy.
    pub fn is_ended_by(&self, action: Action) -> bool {
        action == Action::Destroy && (self.spec.targets().is_empty() || self.is_deleting())
    }

    /// The token of a sync that was asked for and has not been handled.
    pub fn sync_request(&self) -> Option<&str> {
        self.request(names::SYNC, |status| &status.last_handled_sync)
    }

    /// The token of a cancel that was asked for and has not been handled.
    pub fn cancel_request(&self) -> Option<&str> {
        self.request(names::CANCEL, |status| &status.last_handled_cancel)
    }

    /// The id of each state operation that is asked of it, and who asks.
    pub fn state_operations(&self) -> impl Iterator<Item = (&str, &str)> {
        let annotations = self.annotations().iter();
        annotations
            .filter_map(|(key, by)| Some((key.strip_prefix(names::STATE_OPERATION)?, by.as_str())))
    }

    fn request(&self, key: &str, handled: fn(&StackStatus) -> &Option<String>) -> Option<&str> {
        let token = self.annotations().get(key)?;
        let handled = self.status.as_ref().and_then(|status| handled(status).as_ref());
        (handled != Some(token)).then_some(token)
    }

    /// The operation in the sync annotation, if it has one.
    pub fn requested_operation(&self) -> serde_json::Result<Option<Operation>> {
        let token = self.annotations().get(names::SYNC);
        let Some(json) = token.and_then(|token| Some(&token[token.find('{')?..])) else {
            return Ok(None);
        };
        // A misspelt field would turn a narrow plan into a whole one.
        let fields: serde_json::Map<_, _> = serde_json::from_str(json)?;
        if let Some(unknown) =
            fields.keys().find(|name| !Operation::FIELDS.contains(&name.as_str()))
        {
            return Err(serde::de::Error::unknown_field(unknown, Operation::FIELDS));
        }
        let operation: Operation = serde_json::from_str(json)?;
        if let Some(excess) = operation.excess() {
            return Err(serde::de::Error::custom(excess));
        }
        Ok(Some(operation).filter(|operation| *operation != Operation::default()))
    }

    /// The namespace and the name under which the Stack's state is kept.
    pub fn state_key(&self) -> StackKey {
        let own = self.key();
        StackKey { name: self.spec.state().map_or(own.name, |state| state.name.clone()), ..own }
    }

    /// That name, with the workspace.
    pub fn state_address(&self) -> StateAddress {
        StateAddress { name: self.state_key().name, workspace: self.spec.workspace().to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_operation_with_too_many_addresses_is_refused_with_the_limit() {
        let read = |field: &str, count: usize| {
            let request = format!("now {}", json!({field: vec!["a.b"; count]}));
            let stack = json!({"metadata": {"annotations": {names::SYNC: request}}, "spec": {"source": {}}});
            serde_json::from_value::<Subject>(stack).unwrap().requested_operation()
        };
        for field in ["target", "replace"] {
            assert!(read(field, 256).unwrap().is_some());
            let why = read(field, 257).unwrap_err().to_string();
            assert_eq!(why, format!("{field} has 257 addresses, and the limit is 256"));
        }
    }
}
