//! What a resource leads to.

use std::collections::BTreeSet;

use furrow_api::{Driver, StackKey, SubjectKind};

use super::{Graph, Node};
use crate::Hasher;
use crate::resources::recipe::provision;
use crate::resources::{Identity, template};

impl<'a> Graph<'a> {
    /// `first`, and all that `next` leads to from there, the nearest first.
    pub(super) fn walk<'g, I: IntoIterator<Item = &'g Identity>>(
        &'g self,
        first: &'g Identity,
        next: impl Fn(&'g Identity, &'g Node<'a>) -> I,
    ) -> Vec<&'g Identity> {
        let (mut found, mut seen, mut index) = (vec![first], BTreeSet::from([first]), 0);
        while let Some(own) = found.get(index).copied() {
            found.extend(
                self.nodes
                    .get(own)
                    .into_iter()
                    .flat_map(|node| next(own, node))
                    .filter(|one| seen.insert(*one)),
            );
            index += 1;
        }
        found
    }

    /// Returns the resources that must exist as long as `root` is requested, starting with `root` itself.
    pub fn held_by<'g>(&'g self, root: &'g Identity) -> Vec<&'g Identity> {
        self.walk(root, |_, node| {
            node.needs.iter().filter(|(_, edge)| edge.holds).map(|(to, _)| to).chain(&node.brings)
        })
    }

    /// Whether the resource's definition applies a module, in a Stack, or objects, in a Release.
    pub fn has_stack(&self, resource: &Identity) -> bool {
        self.recipe(resource).is_some_and(|recipe| match recipe.definition.spec.driver {
            Driver::Template => template::has_objects(&recipe.inputs),
            driver => driver.applies(),
        })
    }

    /// The key of that Stack or Release.
    pub fn stack_key(&self, resource: &Identity) -> StackKey {
        let is_template = self
            .recipe(resource)
            .is_some_and(|recipe| recipe.definition.spec.driver == Driver::Template);
        let kind = if is_template { SubjectKind::Release } else { SubjectKind::Stack };
        kind.key(StackKey {
            namespace: self.context.platform.clone(),
            name: resource.stack(&self.context),
        })
    }

    /// The nearest resources with Stacks that this one depends on.
    pub(crate) fn stacks_above<'g>(
        &'g self,
        resource: &'g Identity,
    ) -> impl Iterator<Item = &'g Identity> {
        let found = self.walk(resource, |own, node| {
            node.needs().filter(move |_| own == resource || !self.has_stack(own))
        });
        found.into_iter().skip(1).filter(|one| self.has_stack(one))
    }

    /// Returns a digest that covers this resource and all that it depends on: which definition each has, and
    /// which request gives its parameters.
    pub fn lineage(&self, resource: &Identity) -> String {
        let mut hasher = Hasher::default();
        let above = self.walk(resource, |_, node| {
            node.needs().chain(node.sponsors.iter().map(|(sponsor, _)| sponsor))
        });
        hasher.part(self.context.env_type.as_deref().unwrap_or_default());
        for (one, node) in
            BTreeSet::from_iter(above).into_iter().filter_map(|one| self.nodes.get_key_value(one))
        {
            let giver = node.params.as_ref().map(|(request, _)| request.to_string());
            hasher
                .part(one.to_string())
                .part(node.definition().unwrap_or_default())
                .part(giver.unwrap_or_default());
        }
        format!("{:.16}", hasher.digest().as_str())
    }

    /// For a resource that no request names, returns the definition and the field that refer to it.
    pub fn named_by(&self, resource: &Identity) -> Option<String> {
        let named = |node: &Node| {
            let brought = node.brings.iter().position(|one| one == resource).zip(node.definition());
            let brought = brought.map(|(index, name)| {
                format!("ResourceDefinition {name}, {}", provision(index, "resource"))
            });
            brought.or(node
                .needs
                .get(resource)
                .filter(|edge| edge.holds)
                .map(|edge| edge.origin.clone()))
        };
        if !self.roots.iter().flatten().any(|root| root == resource) {
            self.nodes.values().find_map(named)
        } else {
            None
        }
    }
}
