//! A client that no object can make a list or a watch unreadable for.
//!
//! The API server takes JSON of any depth in a free-form field, and in `managedFields`. The parser
//! refuses 128 levels, and with them the whole page that the object is on. So what lies deeper than
//! [`MAX_LEVELS`] is left out as it arrives. A spec that has lost something is still past its own,
//! lower limit, and is refused.
//!
//! It also takes times in `managedFields` that are past the last that can be read, on 9999-12-30.
//! Even a watch of metadata has those, so each is made `null`. A time anywhere else is left as it is,
//! since it may be somebody's data.

use http::Response;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::{ClientBuilder, DynBody};
use kube::{Client, Config};
use tower::util::MapResponseLayer;

const MAX_LEVELS: usize = 100;
/// The level of an object's metadata in a list. Any deeper `metadata` is not an object's own.
const METADATA_LEVEL: usize = 4;
/// No time is longer, nor any key that is looked for.
const MAX_WORD: usize = 40;

/// A client of the cluster that has Furrow's objects.
pub fn connect(config: Config) -> kube::Result<Client> {
    let layer = MapResponseLayer::new(|response: Response<Box<DynBody>>| {
        let kind = response.headers().get(CONTENT_TYPE);
        let is_json = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let mut depth = is_json.then(Depth::default);
        response.map(|body| {
            body.map_frame(move |frame| {
                frame.map_data(|bytes| {
                    depth.as_mut().and_then(|depth| depth.cut(&bytes)).map_or(bytes, Into::into)
                })
            })
        })
    });
    Ok(ClientBuilder::try_from(config)?.with_layer(&layer).build())
}

/// Where in a stream of JSON the next byte is.
#[derive(Default)]
struct Depth {
    level: usize,
    in_string: bool,
    is_escaped: bool,
    /// The start of the string that is being read, or of the key whose value comes next.
    word: Vec<u8>,
    /// The levels of the `metadata`, and of its `managedFields`, that the byte is in.
    metadata: Option<usize>,
    fields: Option<usize>,
    /// Whether the string is a time in those, which is held back until it is whole.
    in_time: bool,
}

impl Depth {
    /// The next bytes with the deepest lists and maps emptied, and with no time in `managedFields`
    /// that can't be read; `None` if they are the same.
    fn cut(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let passes = self.level < MAX_LEVELS && !self.in_time;
        let (mut kept, mut from) = (None::<Vec<u8>>, passes.then_some(0));
        let mut at = 0;
        while at < bytes.len() {
            if std::mem::take(&mut self.is_escaped) {
                at += 1;
                continue;
            }
            if self.in_string {
                let rest = &bytes[at..];
                let plain = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                self.word.extend_from_slice(&rest[..plain.min(MAX_WORD - self.word.len())]);
                at += plain;
            }
            let Some(&byte) = bytes.get(at) else { break };
            match byte {
                b'"' if self.in_string => {
                    self.in_string = false;
                    if std::mem::take(&mut self.in_time) {
                        kept.get_or_insert_default().extend(self.time().bytes());
                        from = Some(at + 1);
                    }
                }
                b'"' => {
                    self.in_string = true;
                    self.in_time = self.word == b"time"
                        && self.fields.is_some_and(|fields| self.level == fields + 1);
                    self.word.clear();
                    if let Some(start) = from.take_if(|_| self.in_time) {
                        kept.get_or_insert_default().extend(&bytes[start..at]);
                    }
                }
                b'\\' => self.is_escaped = true,
                b',' => self.word.clear(),
                b'{' | b'[' => {
                    self.enter();
                    if let Some(start) = from.take_if(|_| self.level == MAX_LEVELS) {
                        kept.get_or_insert_default().extend(&bytes[start..=at]);
                    }
                }
                b'}' | b']' => {
                    if self.level == MAX_LEVELS {
                        from = Some(at);
                    }
                    self.leave();
                }
                _ => {}
            }
            at += 1;
        }
        if kept.is_none() && from == Some(0) {
            return None;
        }
        Some([&kept.unwrap_or_default(), &bytes[from.unwrap_or(bytes.len())..]].concat())
    }

    fn enter(&mut self) {
        self.level += 1;
        if self.word == b"metadata" && self.level <= METADATA_LEVEL && self.metadata.is_none() {
            self.metadata = Some(self.level);
        } else if self.word == b"managedFields" && self.metadata == Some(self.level - 1) {
            self.fields = Some(self.level);
        }
        self.word.clear();
    }

    fn leave(&mut self) {
        self.level = self.level.saturating_sub(1);
        self.metadata = self.metadata.filter(|level| *level <= self.level);
        self.fields = self.fields.filter(|level| *level <= self.level);
    }

    /// The time that was held back, as JSON.
    fn time(&self) -> String {
        let text = String::from_utf8_lossy(&self.word);
        if text.parse::<Timestamp>().is_ok() { format!("\"{text}\"") } else { "null".into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_too_deep_is_left_out_wherever_the_stream_is_split() {
        let nested =
            |levels, inner: &str| r#"{"a\"[\\":"#.repeat(levels) + inner + &"}".repeat(levels);
        let list = |deep: String| format!(r#"[{deep},"]}}",{},{deep}]"#, nested(98, "1"));
        let (given, left) = (list(nested(200, r#"["}"]"#)), list(nested(98, "{}")));
        assert_cut(&given, &left);
    }

    #[test]
    fn only_a_time_in_managed_fields_is_left_out_if_it_cannot_be_read() {
        let late = r#""9999-12-31T23:59:59Z""#;
        let object = |time: &str| {
            let sound = r#"{"manager":"time","operation":"Update","time":"2020-01-02T03:04:05Z"}"#;
            let own = format!(r#""managedFields":[{sound},{{"time": {time},"manager":"a"}}]"#);
            let data = format!(r#"{{"time":{late},"managedFields":[{{"time":{late}}}]}}"#);
            format!(r#"{{"metadata":{{{own},"annotations":{{"time":{late}}}}},"spec":{data}}}"#)
        };
        let list = |time: &str| format!(r#"{{"metadata":{{}},"items":[{0},{0}]}}"#, object(time));
        for time in [late, r#""10000-01-01T00:00:00Z""#] {
            assert_cut(&object(time), &object("null"));
            assert_cut(&list(time), &list("null"));
        }
    }

    #[track_caller]
    fn assert_cut(given: &str, left: &str) {
        for size in [1, 2, 7, 1000, given.len()] {
            let mut depth = Depth::default();
            let parts = given.as_bytes().chunks(size);
            let all = Vec::from_iter(parts.flat_map(|part| depth.cut(part).unwrap_or(part.into())));
            assert_eq!(String::from_utf8(all).unwrap(), left, "{size}");
        }
    }
}
