//! Lists in which an object that can't be read hides no other.
//!
//! The API server takes some values that Furrow's types don't, such as a time on 9999-12-31. Each
//! caller decides what such an object means, since to pass over one is not always safe.

use std::fmt;

use furrow_api::StackKey;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::apis;

/// An object that does not fit its type.
#[derive(Debug)]
pub struct Unreadable {
    /// As the API server has it.
    pub object: Box<DynamicObject>,
    pub(crate) kind: String,
    pub(crate) why: String,
}

impl Unreadable {
    /// Its namespace and name.
    pub fn key(&self) -> StackKey {
        StackKey::of(&*self.object)
    }

    /// The object with no status, which is where the times are.
    pub fn without_status(&self) -> DynamicObject {
        let mut object = (*self.object).clone();
        if let Some(fields) = object.data.as_object_mut() {
            fields.remove("status");
        }
        object
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The {} {} can't be read: {}", self.kind, self.key(), self.why)
    }
}

impl From<Unreadable> for kube::Error {
    fn from(one: Unreadable) -> Self {
        let words = format!("{} {}: {}", one.kind, one.key(), one.why);
        Self::SerdeError(serde::de::Error::custom(words))
    }
}

/// What a list has found.
pub struct Found<K> {
    /// Those that can be read.
    pub items: Vec<K>,
    /// The others.
    pub unreadable: Vec<Unreadable>,
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned> Found<K> {
    fn of(objects: Vec<DynamicObject>) -> Self {
        let mut found = Self { items: Vec::new(), unreadable: Vec::new() };
        objects.into_iter().for_each(|object| found.add(object));
        found
    }

    fn add(&mut self, object: DynamicObject) {
        match serde_json::from_value::<K>(json!(object)) {
            Ok(item) => self.items.push(item),
            Err(why) => self.unreadable.push(Unreadable {
                object: Box::new(object),
                kind: K::kind(&()).into_owned(),
                why: why.to_string(),
            }),
        }
    }

    /// Returns all the objects, or an error that names the first unreadable one. Use this when no object may be
    /// missed.
    pub fn whole(self) -> kube::Result<Vec<K>> {
        match self.unreadable.into_iter().next() {
            Some(first) => Err(first.into()),
            None => Ok(self.items),
        }
    }

    /// Parses each unreadable object again without its status, which recovers those whose status was the only
    /// problem.
    pub fn or_without_status(mut self) -> Self {
        for one in std::mem::take(&mut self.unreadable) {
            self.add(one.without_status());
        }
        self
    }
}

/// The objects of a kind in one namespace, or in all.
pub async fn list<K: Resource<DynamicType = ()> + DeserializeOwned>(
    client: &Client,
    namespace: Option<&str>,
    params: &ListParams,
) -> kube::Result<Found<K>> {
    let api = apis::within_with::<DynamicObject>(client, namespace, &ApiResource::erase::<K>(&()));
    Ok(Found::of(api.list(params).await?.items))
}

#[cfg(test)]
mod tests {

    use k8s_openapi::api::coordination::v1::Lease;
    use serde_json::Value;

    use super::*;

    const LATE: &str = "9999-12-31T23:59:59Z";

    fn object(name: &str, mut rest: Value) -> DynamicObject {
        rest["metadata"] = json!({"namespace": "a", "name": name});
        serde_json::from_value(rest).unwrap()
    }

    #[test]
    fn an_object_that_cannot_be_read_hides_no_other_and_is_named() {
        let lease = |name: &str, at: &str| object(name, json!({"spec": {"renewTime": at}}));
        let objects = vec![lease("late", LATE), lease("sound", "2020-01-02T03:04:05.000000Z")];
        let found = Found::<Lease>::of(objects).or_without_status();
        assert_eq!((found.items.len(), found.unreadable.len()), (1, 1));
        let error = found.whole().unwrap_err().to_string();
        assert!(error.contains("Lease a/late: "), "{error}");
    }

    #[test]
    fn a_spec_can_be_read_without_its_status() {
        let stack = json!({"spec": {"source": {}}, "status": {"record": {"rotated": LATE}}});
        let found = Found::<furrow_api::Stack>::of(vec![object("late", stack)]);
        assert!(found.items.is_empty());
        assert!(found.or_without_status().whole().unwrap()[0].status.is_none());
    }
}
