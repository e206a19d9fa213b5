//! A provider's schema: asking for it, keeping it in a file, and cutting it down.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use crate::grpc::{Call, Code};
use crate::messages::{IdentitySchemas, SchemaHead, SchemaMaps, has_error};
use crate::process::Process;

/// All that a provider says of its schema. The same schema always has the same encoding.
#[derive(Message)]
pub(crate) struct Schema {
    /// The version of the plugin protocol.
    #[prost(uint32, tag = "1")]
    pub protocol: u32,
    #[prost(message, required, tag = "2")]
    pub maps: SchemaMaps,
    /// The rest of the reply as it came, with any fields that are newer than this code.
    #[prost(bytes = "vec", tag = "3")]
    rest: Vec<u8>,
    /// `None` if the provider is older than identities.
    #[prost(message, optional, tag = "4")]
    pub identities: Option<IdentitySchemas>,
    /// Whether the provider works without having been asked for its schema.
    #[prost(bool, tag = "5")]
    pub is_optional: bool,
}

/// The message without the fields of these numbers.
fn without(mut message: &[u8], tags: &[u32]) -> Result<Vec<u8>, prost::DecodeError> {
    let mut kept = Vec::new();
    while !message.is_empty() {
        let start = message;
        let (tag, wire_type) = decode_key(&mut message)?;
        skip_field(wire_type, tag, &mut message, DecodeContext::default())?;
        if !tags.contains(&tag) {
            kept.extend(&start[..start.len() - message.len()]);
        }
    }
    Ok(kept)
}

fn keep_only(map: &mut BTreeMap<String, Vec<u8>>, types: &BTreeSet<String>) {
    map.retain(|name, _| types.contains(name));
}

impl Schema {
    pub async fn ask(process: &Process) -> io::Result<Self> {
        let refused = || io::Error::other("it does not give its schema");
        let identities = Call::empty(process.path("GetResourceIdentitySchemas"));
        let reply = process.client.call(process.schema_call()).await?;
        let mut schema = Self::parse(process.protocol, reply.message().ok_or_else(refused)?)?;
        let reply = process.client.call(identities).await?;
        if !reply.has_code(Code::Unimplemented) {
            schema.identities = Some(reply.decode().ok_or_else(refused)?);
        }
        Ok(schema)
    }

    fn parse(protocol: u32, reply: Bytes) -> io::Result<Self> {
        let rest = without(&reply, &SchemaMaps::TAGS)?;
        let head = SchemaHead::decode(&rest[..])?;
        if has_error(&head.diagnostics) {
            return Err(io::Error::other("its schema has an error"));
        }
        let is_optional = head.capabilities.get_provider_schema_optional;
        Ok(Self { protocol, maps: SchemaMaps::decode(reply)?, rest, identities: None, is_optional })
    }

    /// `None` if the file is missing or damaged.
    pub fn read(file: &Path) -> Option<Self> {
        let schema = Self::decode(&std::fs::read(file).ok()?[..]).ok()?;
        // A file that is cut short between two fields lacks the later ones.
        (!schema.rest.is_empty()).then_some(schema)
    }

    /// Writes the file all at once, since other proxies may be reading it.
    pub fn write(&self, file: &Path) -> io::Result<()> {
        let mut written = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        written.write_all(&self.encode_to_vec())?;
        written.persist(file).map(drop).map_err(io::Error::from)
    }

    /// Leaves only these types. Functions all stay, since they are few.
    pub fn cut(&mut self, types: &BTreeSet<String>) {
        let SchemaMaps {
            resources,
            data_sources,
            ephemeral_resources,
            list_resources,
            actions,
            functions: _,
        } = &mut self.maps;
        for map in [resources, data_sources, ephemeral_resources, list_resources, actions] {
            keep_only(map, types);
        }
        self.identities.iter_mut().for_each(|all| keep_only(&mut all.schemas, types));
    }

    /// The reply of `GetProviderSchema`.
    pub fn reply(&self) -> Vec<u8> {
        [self.rest.clone(), self.maps.encode_to_vec()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_schema_has_the_named_types_every_function_and_any_field_that_is_unknown_here() {
        let map =
            |names: &[&str]| names.iter().map(|name| (name.to_string(), vec![8, 1])).collect();
        let maps = SchemaMaps {
            resources: map(&["a", "b"]),
            data_sources: map(&["b", "c"]),
            functions: map(&["f"]),
            ..SchemaMaps::default()
        };
        // Field 15, which no version of the protocol has yet, with the number 7.
        let newer = [15 << 3, 7];
        let reply = [&maps.encode_to_vec()[..], &newer].concat();
        let mut schema = Schema::parse(5, reply.into()).unwrap();
        schema.cut(&["a".into(), "c".into()].into());
        let cut = SchemaMaps::decode(&schema.reply()[..]).unwrap();
        let names = [cut.resources, cut.data_sources, cut.functions]
            .map(|map| String::from_iter(map.into_keys()));
        assert_eq!(names, ["a", "c", "f"]);
        assert!(schema.reply().starts_with(&newer) && !schema.is_optional);
    }
}
