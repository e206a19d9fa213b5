//! The right name that is nearest to a wrong one.

use serde_json::Value;

/// The words for a field that an object of this kind can't have.
pub fn unknown_field(kind: &Value, field: &str) -> String {
    const METADATA: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];
    let (around, name) = field.rsplit_once('.').unwrap_or(("", field));
    let crd = furrow_api::crds().into_iter().find(|crd| crd["spec"]["names"]["kind"] == *kind);
    let crd = crd.unwrap_or_default();
    let mut schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    for step in around.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let inner = schema["properties"].get(step).or(schema.get("items"));
        schema = inner.unwrap_or(&schema["additionalProperties"]);
    }
    let fields = || schema["properties"].as_object().into_iter().flatten();
    let known: Vec<_> = match around {
        "" => vec!["apiVersion", "kind", "metadata", "spec"],
        "metadata" => METADATA.into(),
        _ => fields().map(|(name, _)| name.as_str()).collect(),
    };
    let parent = fields().find(|(_, inner)| inner["properties"].get(name).is_some());
    match (nearest(name, known), parent.filter(|(parent, _)| *parent != "status")) {
        (Some(right), _) => format!("there is no such field; did you mean {right}?"),
        (None, Some((parent, _))) => {
            format!("there is no such field here; indent it under {parent}")
        }
        (None, None) => "there is no such field".into(),
    }
}

/// The words for a kind that Furrow does not have.
pub fn unknown_kind(kind: &str) -> String {
    let crds = furrow_api::crds();
    let known = crds.iter().filter_map(|crd| crd["spec"]["names"]["kind"].as_str());
    let right = nearest(kind, known).unwrap_or("Stack");
    format!("{kind:?} is not one of Furrow's kinds; did you mean {right}?")
}

/// Returns the known name closest to `wrong`, if any is within a few typos of it or one contains the other.
fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let wrong = plain(&String::from_iter(wrong.chars().take(64)));
    let distance = |right: &'a str| {
        let (own, slips) = (plain(right), strsim::osa_distance(&wrong, &plain(right)));
        let is_part = |part: &str, whole: &str| part.len() > 3 && whole.contains(part);
        let is_near = slips <= (own.len() / 3).max(1);
        (is_near || is_part(&wrong, &own) || is_part(&own, &wrong)).then_some((slips, right))
    };
    known.into_iter().filter_map(distance).min().map(|(_, right)| right)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_name_is_offered_and_a_far_one_is_not() {
        for (kind, field, end) in [
            ("Stack", "spec.drift_interval", "mean driftInterval?"),
            ("Stack", "spec.source.git.brnach", "mean branch?"),
            ("Stack", "spec.vars[1].valueFrom.secretRef", "mean secretKeyRef?"),
            ("Stack", "metadata.namspace", "mean namespace?"),
            ("Stack", "sepc", "mean spec?"),
            ("Stack", "approval", "indent it under spec"),
            ("Stack", "spec.source.url", "indent it under git"),
            ("Policy", "spec.rules[0].efect", "mean effect?"),
            ("Release", "spec.colour", "no such field"),
        ] {
            let words = unknown_field(&kind.into(), field);
            assert!(words.ends_with(end), "{field}: {words}");
        }
        assert!(unknown_kind("Stackset").ends_with("mean StackSet?"));
    }
}
