//! Naming a resource: `TYPE.CLASS#ID`.

use std::fmt;

use furrow_api::{RequestContext, ResourceRequest, names};
use kube::ResourceExt;

/// The class of a resource that names none.
pub(super) const DEFAULT_CLASS: &str = "default";
/// The type of the resources that stand for workloads, and need no definition.
pub(super) const WORKLOAD: &str = "workload";

/// A resource, within one application's environment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// Its type.
    pub kind: String,
    /// Its class.
    pub class: String,
    /// Its id.
    pub id: String,
}

/// A reference from one resource to another. An omitted class or id defaults to that of the referring resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// Its type.
    pub kind: String,
    /// Its class.
    pub class: Option<String>,
    /// Its id.
    pub id: Option<String>,
}

impl Identity {
    /// The resource that is requested.
    pub fn of(request: &ResourceRequest) -> Self {
        let spec = &request.spec;
        Self {
            kind: spec.kind.clone(),
            class: spec.class.clone().unwrap_or(DEFAULT_CLASS.into()),
            id: spec.id.clone().unwrap_or_else(|| request.name_any()),
        }
    }

    pub(super) fn workload(name: &str) -> Self {
        Self { kind: WORKLOAD.into(), class: DEFAULT_CLASS.into(), id: format!("modules.{name}") }
    }

    /// Forty hex digits that no other resource of the platform has.
    pub fn guresid(&self, context: &RequestContext) -> String {
        names::short_hash(&[&context.app, &context.env, &self.kind, &self.class, &self.id], 40)
    }

    /// The name of its Stack, whichever definition it has.
    pub fn stack(&self, context: &RequestContext) -> String {
        let words = format!("{}-{}-{}", context.app, context.env, self.kind)
            .to_lowercase()
            .replace('_', "-");
        format!("{}-{:.12}", names::stem(&words, 36), self.guresid(context))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}#{}", self.kind, self.class, self.id)
    }
}

impl Descriptor {
    /// Parses `TYPE.CLASS#ID`, where the class and the id are optional. The error is a phrase with no subject,
    /// which the caller completes.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (head, id) = text.split_once('#').map_or((text, None), |(head, id)| (head, Some(id)));
        let (kind, class) =
            head.split_once('.').map_or((head, None), |(kind, class)| (kind, Some(class)));
        let is_word = |word: &str, others: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let [class, id] = [class, id].map(|part| part.filter(|part| *part != "@"));
        match is_word(kind, "-/")
            && class.is_none_or(|class| is_word(class, "-"))
            && id.is_none_or(|id| is_word(id, "-_."))
        {
            true => {
                Ok(Self { kind: kind.into(), class: class.map(Into::into), id: id.map(Into::into) })
            }
            false => Err(format!(
                "names {text:?}, which is not TYPE, TYPE.CLASS, TYPE#ID or TYPE.CLASS#ID"
            )),
        }
    }

    /// Resolves this reference as the resource `own` makes it. An omitted id is that of `own`, and so is an
    /// omitted class, except that a workload gets the default class.
    pub fn seen_from(&self, own: &Identity) -> Identity {
        let class = if self.kind == WORKLOAD { DEFAULT_CLASS } else { &own.class };
        Identity {
            kind: self.kind.clone(),
            class: self.class.as_deref().unwrap_or(class).into(),
            id: self.id.as_ref().unwrap_or(&own.id).clone(),
        }
    }

    /// Whether a resource has all that it states.
    pub(super) fn covers(&self, other: &Identity) -> bool {
        self.kind == other.kind
            && self.class.as_ref().is_none_or(|class| *class == other.class)
            && self.id.as_ref().is_none_or(|id| *id == other.id)
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.class.iter().try_for_each(|class| write!(f, ".{class}"))?;
        self.id.iter().try_for_each(|id| write!(f, "#{id}"))
    }
}
