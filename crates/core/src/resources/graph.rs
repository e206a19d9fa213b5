//! The resources of one application's environment, and which needs which.

mod edges;
mod reach;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use furrow_api::{
    Candidate, FieldPath, Reason, RequestContext, ResourceDefinition, ResourceRequest, StackKey,
};
use kube::ResourceExt;

use super::descriptor::WORKLOAD;
use super::placeholder::{Placeholder, Selector};
use super::recipe::{input, provision};
use super::value::is_too_deep;
use super::{Identity, Recipe, matching};
use crate::{Json, Problem};

/// The most resources that one environment may have.
const MOST: usize = 1000;

/// Why one resource comes after another.
#[derive(Clone)]
pub(super) struct Edge {
    /// The definition and the place that say so.
    origin: String,
    /// Whether this edge causes the other resource to exist. A selector's edge does not: it only finds existing
    /// resources.
    holds: bool,
}

/// One resource.
pub struct Node<'a> {
    /// The definitions of its type, the best first.
    pub candidates: Vec<Candidate>,
    /// Its definition, or why it can't be made. A workload has none.
    pub recipe: Result<Option<Arc<Recipe<'a>>>, Problem>,
    pub(super) needs: BTreeMap<Identity, Edge>,
    /// The resources that its definition's `spec.provision` creates along with it.
    brings: Vec<Identity>,
    /// What each of its selectors finds.
    pub(super) selected: Vec<(Selector, Vec<Identity>)>,
    /// The resources whose `spec.provision` creates this one and gives it parameters, each with the index of
    /// that entry.
    pub(super) sponsors: Vec<(Identity, usize)>,
    /// The oldest request that gives parameters for this resource, and those parameters.
    pub(super) params: Option<(StackKey, BTreeMap<String, Json>)>,
}

/// All the resources that a set of requests needs, directly or through their definitions.
pub struct Graph<'a> {
    /// Whose they are.
    pub context: RequestContext,
    /// The resources.
    pub nodes: BTreeMap<Identity, Node<'a>>,
    /// Each after all that it needs, but for those in a cycle.
    pub order: Vec<Identity>,
    /// For each request, its resource or why it has none.
    pub roots: Vec<Result<Identity, Problem>>,
    definitions: &'a [ResourceDefinition],
}

impl Node<'_> {
    /// The resources that it depends on.
    pub fn needs(&self) -> impl Iterator<Item = &Identity> {
        self.needs.keys()
    }

    /// The name of the definition that matches best, even if that has a mistake.
    pub fn definition(&self) -> Option<&str> {
        matching::choose(&self.candidates, &RequestContext::default()).ok()
    }
}

impl<'a> Graph<'a> {
    /// `requests` are the oldest first, since that one wins where two disagree.
    pub fn new(
        context: RequestContext,
        definitions: &'a [ResourceDefinition],
        requests: &[&'a ResourceRequest],
    ) -> Self {
        let mut graph = Self {
            context,
            nodes: BTreeMap::new(),
            order: Vec::new(),
            roots: Vec::new(),
            definitions,
        };
        graph.roots = requests.iter().map(|request| graph.admit(request)).collect();
        graph.follow_params();
        graph.match_dependents();
        graph.select();
        graph.sort();
        // If a request that was served with parameters is now refused, its resource stays as it is until the
        // request is fixed. It must not fall back to other parameters meanwhile.
        for (request, root) in requests.iter().zip(&graph.roots) {
            let has_had = request.spec.params.is_some()
                && request.status.as_ref().is_some_and(|status| status.secret.is_some());
            if root.is_err()
                && has_had
                && let Some(node) = graph.nodes.get_mut(&Identity::of(request))
            {
                let message = format!(
                    "it stays as it is while the request {}, which shares it, is refused",
                    StackKey::of(*request)
                );
                node.recipe = Err(Problem::new(Reason::InvalidSpec, message));
            }
        }
        graph
    }

    /// A request that is refused adds nothing, and changes nothing for the others.
    fn admit(&mut self, request: &'a ResourceRequest) -> Result<Identity, Problem> {
        let (resource, refuse) =
            (Identity::of(request), |why: String| Err(Problem::new(Reason::InvalidSpec, why)));
        if resource.kind == WORKLOAD {
            return refuse(format!("The type {WORKLOAD} can't be requested. Set spec.workload"));
        }
        if self.nodes.len() >= MOST && !self.nodes.contains_key(&resource) {
            return refuse(format!("The environment has {MOST} resources, the limit"));
        }
        let params = match request.spec.params.as_ref().map(Json::from) {
            Some(params) if is_too_deep(&params) => {
                return refuse("spec.params has over 32 levels, the limit".into());
            }
            Some(Json::Object(params)) if !params.is_empty() => Some(params),
            _ => None,
        };
        let candidates = matching::candidates(self.definitions, &resource, &self.context);
        if let Ok(definition) = self.best(&candidates) {
            let (name, spec) = (definition.name_any(), &definition.spec);
            if !spec.is_requestable() {
                let message = format!(
                    "{resource}: the ResourceDefinition {name} is only for other definitions, unless it sets spec.requestable"
                );
                return Err(Problem::new(Reason::ReferenceRefused, message));
            }
            let known = Vec::from_iter(spec.params.iter().map(|param| param.name.as_str()));
            let mut given = params.iter().flat_map(BTreeMap::keys);
            if let Some(key) = given.find(|key| !known.contains(&key.as_str())) {
                let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                return refuse(format!(
                    "spec.params has {key:?}, which the ResourceDefinition {name} does not take. It takes: {known}"
                ));
            }
        }
        let first = self.nodes.get(&resource).and_then(|node| node.params.clone());
        if first.as_ref().zip(params.as_ref()).is_some_and(|((_, first), own)| first != own) {
            return refuse(format!(
                "An older request shares {resource}, and gives it other parameters. Give the same or none, or use another spec.id"
            ));
        }
        self.grow(&resource);
        self.nodes.entry(resource.clone()).and_modify(|node| {
            node.params = first.or(params.map(|params| (StackKey::of(request), params)))
        });
        if let Some(workload) = request.spec.workload.as_deref().map(Identity::workload) {
            self.grow(&workload);
            self.link(&workload, &resource, Edge { origin: "spec.workload".into(), holds: false });
        }
        Ok(resource)
    }

    fn best(&self, candidates: &[Candidate]) -> Result<&'a ResourceDefinition, Problem> {
        let name = matching::choose(candidates, &self.context)?;
        let found = self.definitions.iter().find(|one| one.name_any() == name);
        found.ok_or_else(|| {
            Problem::new(Reason::NoDefinition, format!("the ResourceDefinition {name} is gone"))
        })
    }

    fn link(&mut self, from: &Identity, to: &Identity, edge: Edge) {
        if let Some(node) = self.nodes.get_mut(from) {
            let holds = edge.holds;
            node.needs.entry(to.clone()).or_insert(edge).holds |= holds;
        }
    }

    /// Adds a resource, and all that its definition names. That ends, since no name is computed.
    fn grow(&mut self, first: &Identity) {
        let (mut unread, mut links, mut sponsors) =
            (VecDeque::from([first.clone()]), Vec::new(), Vec::new());
        while let Some(own) = unread.pop_front() {
            if self.nodes.contains_key(&own) {
                continue;
            }
            let candidates = matching::candidates(self.definitions, &own, &self.context);
            let read = |definition| {
                Recipe::read(definition)
                    .map(|recipe| Some(Arc::new(recipe)))
                    .map_err(|mistake| mistake.of(definition))
            };
            let recipe =
                if own.kind == WORKLOAD { Ok(None) } else { self.best(&candidates).and_then(read) };
            let mut brings = Vec::new();
            if let Ok(Some(recipe)) = &recipe {
                let references =
                    recipe.placeholders().into_iter().filter_map(|(place, placeholder)| {
                        match placeholder {
                            Placeholder::Output { of, .. } if of.steps.is_empty() => {
                                Some((place, &of.start))
                            }
                            _ => None,
                        }
                    });
                for (place, to) in references
                    .chain(recipe.cluster.iter().map(|to| (input(&["runner", "cluster"]), to)))
                {
                    unread.push_back(to.seen_from(&own));
                    links.extend(
                        place
                            .is_under(&input(&[]))
                            .then(|| (own.clone(), to.seen_from(&own), edge(recipe, &place, true))),
                    );
                }
                for (index, ((to, _), how)) in
                    recipe.provisions.iter().zip(&recipe.definition.spec.provision).enumerate()
                {
                    let other = to.seen_from(&own);
                    links.extend(how.is_dependent.then(|| {
                        (
                            other.clone(),
                            own.clone(),
                            edge(recipe, &provision(index, "isDependent"), true),
                        )
                    }));
                    sponsors
                        .extend(how.params.is_some().then(|| (other.clone(), own.clone(), index)));
                    unread.push_back(other.clone());
                    brings.push(other);
                }
            }
            let (needs, selected, sponsors) = Default::default();
            self.nodes.insert(
                own,
                Node { candidates, recipe, needs, brings, selected, sponsors, params: None },
            );
        }
        links.into_iter().for_each(|(from, to, edge)| self.link(&from, &to, edge));
        for (other, own, index) in sponsors {
            self.nodes.entry(other).and_modify(|node| node.sponsors.push((own, index)));
        }
    }

    pub(super) fn recipe(&self, resource: &Identity) -> Option<Arc<Recipe<'a>>> {
        self.nodes.get(resource)?.recipe.clone().ok()?
    }
}

fn edge(recipe: &Recipe, place: &FieldPath, holds: bool) -> Edge {
    Edge { origin: format!("ResourceDefinition {}, {place}", recipe.definition.name_any()), holds }
}
