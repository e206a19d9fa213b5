//! The fields of the plugin protocol that the proxy reads. They have the same numbers in versions 5 and 6.
//! Most messages have secrets, so none is printed.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

/// MessagePack's `nil`.
const NIL: [u8; 1] = [0xc0];
const SEVERITY_ERROR: i32 = 1;

/// A value, in one of two encodings.
#[derive(Message)]
pub(crate) struct DynamicValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub msgpack: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub json: Bytes,
}

#[derive(Message)]
pub(crate) struct Diagnostic {
    #[prost(int32, tag = "1")]
    severity: i32,
}

/// The start of the request of `PlanResourceChange`, and of `ApplyResourceChange`.
#[derive(Message)]
pub(crate) struct ChangeRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, required, tag = "2")]
    pub prior_state: DynamicValue,
    #[prost(message, required, tag = "3")]
    pub planned_state: DynamicValue,
}

#[derive(Message)]
pub(crate) struct PlanReply {
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(crate) struct ApplyReply {
    #[prost(message, required, tag = "1")]
    pub new_state: DynamicValue,
    #[prost(bytes = "bytes", tag = "2")]
    pub private: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, required, tag = "5")]
    pub new_identity: Identity,
}

#[derive(Message)]
pub(crate) struct Identity {
    #[prost(message, required, tag = "1")]
    pub data: DynamicValue,
}

/// The maps in the reply of `GetProviderSchema`, with each entry's value left encoded.
#[derive(Message)]
pub(crate) struct SchemaMaps {
    #[prost(btree_map = "string, bytes", tag = "2")]
    pub resources: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "3")]
    pub data_sources: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "7")]
    pub functions: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "8")]
    pub ephemeral_resources: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "9")]
    pub list_resources: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "11")]
    pub actions: BTreeMap<String, Vec<u8>>,
}

/// The other fields of that reply which the proxy reads.
#[derive(Message)]
pub(crate) struct SchemaHead {
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, required, tag = "6")]
    pub capabilities: Capabilities,
}

#[derive(Message)]
pub(crate) struct Capabilities {
    #[prost(bool, tag = "2")]
    pub get_provider_schema_optional: bool,
}

/// The reply of `GetResourceIdentitySchemas`.
#[derive(Message)]
pub(crate) struct IdentitySchemas {
    #[prost(btree_map = "string, bytes", tag = "1")]
    pub schemas: BTreeMap<String, Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub diagnostics: Vec<Vec<u8>>,
}

#[derive(Message)]
pub(crate) struct IdentitySchema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub attributes: Vec<Vec<u8>>,
}

#[derive(Message)]
pub(crate) struct TypeSchema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(message, required, tag = "2")]
    pub block: Block,
}

#[derive(Message)]
pub(crate) struct Block {
    /// Each is an [`Attribute`], and a [`NestedAttribute`] too if that has no type.
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub attributes: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
}

#[derive(Message)]
pub(crate) struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub block: Block,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

#[derive(Message)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    /// Its type, in JSON.
    #[prost(bytes = "vec", tag = "2")]
    pub kind: Vec<u8>,
}

/// Only version 6 has this. In version 5, the field's number is that of a flag.
#[derive(Message)]
pub(crate) struct NestedAttribute {
    #[prost(message, required, tag = "10")]
    pub object: NestedObject,
}

#[derive(Message)]
pub(crate) struct NestedObject {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub attributes: Vec<Vec<u8>>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

impl SchemaMaps {
    /// The numbers of its fields.
    pub const TAGS: [u32; 6] = [2, 3, 7, 8, 9, 11];
}

impl DynamicValue {
    pub fn is_null(&self) -> bool {
        match self.msgpack.is_empty() {
            true => self.json.is_empty() || self.json == "null",
            false => self.msgpack[..] == NIL,
        }
    }
}

pub(crate) fn has_error(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|diagnostic| diagnostic.severity == SEVERITY_ERROR)
}
