//! What can be worked out only once every resource is known: the remaining edges, and the order.

use std::collections::BTreeSet;

use furrow_api::Reason;

use super::{Graph, Node, edge};
use crate::Problem;
use crate::resources::Identity;
use crate::resources::placeholder::{Placeholder, Toward};
use crate::resources::recipe::provision;

impl Graph<'_> {
    /// Makes each resource depend on the resources whose outputs its parameters read. It also depends on those
    /// that are read by the parameters of its sponsors, which are the resources that give it parameters.
    pub(super) fn follow_params(&mut self) {
        let mut links = Vec::new();
        for own in self.nodes.keys() {
            let chain = self.walk(own, |_, node| node.sponsors.iter().map(|(sponsor, _)| sponsor));
            for (sponsor, index) in chain.into_iter().flat_map(|one| &self.nodes[one].sponsors) {
                let Some(recipe) = self.recipe(sponsor) else { continue };
                for (place, placeholder) in recipe.placeholders() {
                    if let (Placeholder::Output { of, .. }, true) =
                        (placeholder, place.is_under(&provision(*index, "params")))
                    {
                        let to = if of.steps.is_empty() {
                            of.start.seen_from(sponsor)
                        } else {
                            sponsor.clone()
                        };
                        links.push((own.clone(), to, edge(&recipe, &place, true)));
                    }
                }
            }
        }
        links.into_iter().for_each(|(from, to, edge)| self.link(&from, &to, edge));
    }

    fn dependants<'g>(&'g self, of: &'g Identity) -> impl Iterator<Item = &'g Identity> {
        self.nodes.iter().filter(move |(_, node)| node.needs.contains_key(of)).map(|(own, _)| own)
    }

    pub(super) fn match_dependents(&mut self) {
        let mut links = Vec::new();
        for (own, node) in &self.nodes {
            let Ok(Some(recipe)) = &node.recipe else { continue };
            let all = node.brings.iter().zip(&recipe.definition.spec.provision).enumerate();
            for (index, (other, _)) in all.filter(|(_, (_, how))| how.match_dependents) {
                let dependants =
                    self.dependants(own).filter(|dependant| !node.brings.contains(dependant));
                links.extend(dependants.map(|from| {
                    (
                        from.clone(),
                        other.clone(),
                        edge(recipe, &provision(index, "matchDependents"), false),
                    )
                }));
            }
        }
        links.into_iter().for_each(|(from, to, edge)| self.link(&from, &to, edge));
    }

    /// Selectors see the graph as it is without them.
    pub(super) fn select(&mut self) {
        let mut found = Vec::new();
        for (own, node) in &self.nodes {
            let Ok(Some(recipe)) = &node.recipe else { continue };
            for (place, placeholder) in recipe.placeholders() {
                let Placeholder::Output { of, .. } = placeholder else { continue };
                let reached = of.steps.iter().fold(
                    BTreeSet::from([of.start.seen_from(own)]),
                    |from, (toward, wanted)| {
                        let next = from.iter().flat_map(|one| match toward {
                            Toward::Dependencies => Vec::from_iter(
                                self.nodes.get(one).into_iter().flat_map(Node::needs),
                            ),
                            Toward::Dependants => self.dependants(one).collect(),
                        });
                        next.filter(|one| wanted.covers(one)).cloned().collect()
                    },
                );
                found.extend(
                    (!of.steps.is_empty())
                        .then(|| (own.clone(), of.clone(), reached, edge(recipe, &place, false))),
                );
            }
        }
        for (own, selector, reached, edge) in found {
            reached.iter().for_each(|to| self.link(&own, to, edge.clone()));
            self.nodes
                .entry(own)
                .and_modify(|node| node.selected.push((selector, reached.into_iter().collect())));
        }
    }

    /// Orders the resources, and gives each that is in a cycle that problem.
    pub(super) fn sort(&mut self) {
        let (mut left, mut done) =
            (BTreeSet::from_iter(self.nodes.keys().cloned()), BTreeSet::new());
        while let Some(first) = left.first().cloned() {
            let mut path = vec![first];
            while let Some(own) = path.last().cloned() {
                let node = &self.nodes[&own];
                let Some(next) = node
                    .needs()
                    .find(|to| !done.contains(*to))
                    .filter(|_| !done.contains(&own))
                    .cloned()
                else {
                    left.remove(&own);
                    self.order.extend(done.insert(own).then(|| path.last().cloned()).flatten());
                    path.pop();
                    continue;
                };
                let Some(start) = path.iter().position(|one| *one == next) else {
                    path.push(next);
                    continue;
                };
                let cycle = path.split_off(start);
                let step = |(from, to): (&Identity, &Identity)| {
                    format!("{from} needs {to} ({})", self.nodes[from].needs[to].origin)
                };
                let steps =
                    Vec::from_iter(cycle.iter().zip(cycle.iter().cycle().skip(1)).map(step));
                let problem = Problem::new(
                    Reason::DependencyCycle,
                    format!("it is in a cycle: {}", steps.join("; ")),
                );
                for one in cycle {
                    self.nodes
                        .entry(one.clone())
                        .and_modify(|node| node.recipe = Err(problem.clone()));
                    left.remove(&one);
                    done.insert(one.clone());
                    self.order.push(one);
                }
            }
        }
    }
}
