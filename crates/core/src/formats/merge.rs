//! Kubernetes' strategic merge patch, for pod templates and for a StackSet's environments.
//!
//! It works on JSON, since the typed merge of `k8s-openapi` can remove nothing, and would drop a
//! misspelt field that the API server should refuse.

use serde_json::Value;

const DIRECTIVE: &str = "$patch";

/// What is merged, which decides how its lists are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A pod template.
    Pod,
    /// A Stack's or a Release's spec. An item takes the place of the one that it matches.
    Stack,
    /// A chart's values, in which every list is replaced.
    Values,
}

impl Shape {
    /// The field by which the items of a list are matched. Any other list is replaced.
    fn key(self, list: &str) -> Option<&'static str> {
        Some(match (self, list) {
            (
                Self::Pod,
                "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
                | "resourceClaims" | "schedulingGates",
            )
            | (Self::Stack, "vars" | "env" | "config") => "name",
            (Self::Pod, "volumeMounts") => "mountPath",
            (Self::Pod, "volumeDevices") => "devicePath",
            (Self::Pod, "ports") => "containerPort",
            (Self::Pod, "hostAliases") => "ip",
            (Self::Pod, "topologySpreadConstraints") => "topologyKey",
            (Self::Stack, "files" | "set") => "path",
            (Self::Stack, "credentials") => "url",
            _ => return None,
        })
    }
}

/// Merges `patch` into `base`. A null, or `$patch: delete`, removes; `$patch: replace` replaces.
pub fn merge(base: &mut Value, patch: &Value, shape: Shape) {
    let Some(fields) = patch.as_object() else { return base.clone_from(patch) };
    if !base.is_object() || patch[DIRECTIVE] == "replace" {
        *base = Value::Object(Default::default());
    }
    for (name, value) in fields.iter().filter(|(name, _)| *name != DIRECTIVE) {
        match (value, shape.key(name)) {
            // To Helm a null is a value, which takes away the chart's default.
            _ if (value.is_null() && shape != Shape::Values) || value[DIRECTIVE] == "delete" => {
                base.as_object_mut().map(|fields| fields.remove(name));
            }
            (Value::Array(items), Some(key)) => {
                let list = base[name].take().as_array().cloned().unwrap_or_default();
                base[name] = merged(list, items, key, shape).into();
            }
            _ if shape == Shape::Stack && name == "values" => {
                merge(&mut base[name], value, Shape::Values)
            }
            _ => merge(&mut base[name], value, shape),
        }
    }
}

fn merged(mut list: Vec<Value>, items: &[Value], key: &str, shape: Shape) -> Vec<Value> {
    let replaces = |item: &Value| item[DIRECTIVE] == "replace" && item[key].is_null();
    if items.iter().any(replaces) {
        list.clear();
    }
    for item in items.iter().filter(|item| !replaces(item)) {
        let index = list.iter().position(|old| old[key] == item[key]).unwrap_or_else(|| {
            list.push(Value::Null);
            list.len() - 1
        });
        match item[DIRECTIVE] == "delete" {
            true => drop(list.remove(index)),
            false if shape == Shape::Stack => list[index] = item.clone(),
            false => merge(&mut list[index], item, shape),
        }
    }
    list
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_merged_by_their_keys_or_replaced_and_anything_can_be_removed() {
        let mut pod = json!({
            "containers": [{"name": "a", "image": "i", "env": [{"name": "X", "value": "1"}, {"name": "Y"}]}],
            "tolerations": [{"key": "old"}],
            "volumes": [{"name": "v", "emptyDir": {}}],
            "hostAliases": [{"ip": "1"}],
            "securityContext": {"runAsUser": 1, "fsGroup": 1},
        });
        merge(
            &mut pod,
            &json!({
                "containers": [{"name": "a", "env": [{"name": "X", "value": "2"}, {"name": "Y", "$patch": "delete"}]}, {"name": "b"}],
                "tolerations": [{"key": "new"}],
                "volumes": [{"name": "v", "$patch": "replace", "ephemeral": {}}],
                "hostAliases": [{"$patch": "replace"}, {"ip": "2"}],
                "securityContext": {"runAsUser": null},
            }),
            Shape::Pod,
        );
        let expected = json!({
            "containers": [{"name": "a", "image": "i", "env": [{"name": "X", "value": "2"}]}, {"name": "b"}],
            "tolerations": [{"key": "new"}],
            "volumes": [{"name": "v", "ephemeral": {}}],
            "hostAliases": [{"ip": "2"}],
            "securityContext": {"fsGroup": 1},
        });
        assert_eq!(pod, expected);
    }
}
