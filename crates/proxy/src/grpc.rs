//! gRPC calls as plain HTTP/2, so that a call which the proxy does not know passes through unchanged.

use std::convert::Infallible;
use std::io;
use std::path::Path;

use bytes::{BufMut, Bytes, BytesMut};
use http::{HeaderMap, HeaderValue, Request};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Empty, Full};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::UnixStream;

/// A message follows a byte that says whether it is compressed, and four with its length.
const PREFIX: usize = 5;
/// The flow-control window. Both ends are on one machine, and a schema has many megabytes.
pub(crate) const WINDOW: u32 = 16 << 20;
const STATUS: &str = "grpc-status";

pub(crate) type Response = http::Response<UnsyncBoxBody<Bytes, hyper::Error>>;

/// The status codes that the proxy gives or looks for.
#[derive(Clone, Copy)]
pub(crate) enum Code {
    Ok = 0,
    /// gRPC calls it `FAILED_PRECONDITION`.
    Refused = 9,
    Unimplemented = 12,
    Unavailable = 14,
}

/// A request that has come in whole.
#[derive(Clone)]
pub(crate) struct Call {
    /// Such as `/tfplugin6.Provider/ReadResource`.
    pub path: String,
    pub body: Bytes,
}

/// A reply that has come in whole.
pub(crate) struct Reply {
    body: Bytes,
    /// The headers that have its status.
    trailers: HeaderMap,
}

/// A connection to a provider.
#[derive(Clone)]
pub(crate) struct Client(SendRequest<Full<Bytes>>);

fn framed(message: &[u8]) -> Bytes {
    let mut body = BytesMut::with_capacity(PREFIX + message.len());
    body.put_u8(0);
    body.put_u32(message.len() as u32);
    body.put_slice(message);
    body.freeze()
}

fn unframed(body: &Bytes) -> Option<Bytes> {
    (body.len() >= PREFIX && body[0] == 0).then(|| body.slice(PREFIX..))
}

fn status(code: Code) -> HeaderMap {
    HeaderMap::from_iter([(http::HeaderName::from_static(STATUS), (code as u16).into())])
}

fn respond(
    body: impl hyper::body::Body<Data = Bytes, Error = Infallible> + Send + 'static,
) -> Response {
    let mut response = Response::new(body.map_err(|never| match never {}).boxed_unsync());
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/grpc"));
    response
}

/// A response that has only a status. `message` must be printable ASCII with no `%`.
pub(crate) fn refusal(code: Code, message: &'static str) -> Response {
    let mut response = respond(Empty::new());
    response.headers_mut().extend(status(code));
    response.headers_mut().insert("grpc-message", HeaderValue::from_static(message));
    response
}

impl Call {
    /// A call whose request has no fields.
    pub fn empty(path: String) -> Self {
        Self { path, body: framed(&[]) }
    }

    pub fn method(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn decode<M: prost::Message + Default>(&self) -> Option<M> {
        M::decode(unframed(&self.body)?).ok()
    }
}

impl Reply {
    pub fn new(message: &[u8]) -> Self {
        Self { body: framed(message), trailers: status(Code::Ok) }
    }

    pub fn has_code(&self, code: Code) -> bool {
        self.trailers.get(STATUS) == Some(&(code as u16).into())
    }

    /// Its message, if the call has succeeded.
    pub fn message(&self) -> Option<Bytes> {
        if self.has_code(Code::Ok) { unframed(&self.body) } else { None }
    }

    pub fn decode<M: prost::Message + Default>(&self) -> Option<M> {
        M::decode(self.message()?).ok()
    }

    pub fn into_response(self) -> Response {
        respond(Full::new(self.body).with_trailers(async { Some(Ok(self.trailers)) }))
    }
}

impl Client {
    pub async fn connect(socket: &Path) -> io::Result<Self> {
        let stream = TokioIo::new(UnixStream::connect(socket).await?);
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.initial_stream_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Makes the call, and returns its response as that streams in.
    pub async fn stream(&self, call: Call) -> io::Result<Response> {
        let request = Request::post(format!("http://provider{}", call.path))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(Full::new(call.body))
            .map_err(io::Error::other)?;
        let response = self.0.clone().send_request(request).await.map_err(io::Error::other)?;
        Ok(response.map(BodyExt::boxed_unsync))
    }

    /// Makes the call, and waits for all of its reply.
    pub async fn call(&self, call: Call) -> io::Result<Reply> {
        let (head, body) = self.stream(call).await?.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?;
        // A call that fails at once has its status among the headers.
        let trailers = body.trailers().cloned().unwrap_or(head.headers);
        Ok(Reply { body: body.to_bytes(), trailers })
    }
}
