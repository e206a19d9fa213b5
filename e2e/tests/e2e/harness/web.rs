//! An HTTP server on loopback, with or without TLS, whose answers a test gives; and a client.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Tls<'a> {
    Off,
    On,
    /// Only for a client with this certificate.
    Mutual(&'a str),
}

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub body: Vec<u8>,
    headers: HashMap<String, String>,
}

impl Request {
    /// A header by its name in lower case; empty if it was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Response {
    pub status: u16,
    /// Each ends in CR LF.
    pub headers: String,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string()).with("Content-Type", "application/json")
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

pub struct WebServer {
    pub url: String,
    /// The certificate, which no system trusts.
    pub certificate: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl WebServer {
    #[expect(deprecated, reason = "ring is the provider that this workspace builds")]
    pub fn start(tls: Tls, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        // A tunnel may lead here in place of a public registry.
        let names = ["127.0.0.1"].into_iter().chain(furrow_programs::PUBLIC_REGISTRIES);
        let names = Vec::from_iter(names.map(String::from));
        let made = rcgen::generate_simple_self_signed(names).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        furrow_http::install_cryptography();
        let clients = match tls {
            Tls::Mutual(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add(CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()).unwrap();
                WebPkiClientVerifier::builder(roots.into()).build().unwrap()
            }
            _ => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder().with_client_cert_verifier(clients);
        let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
        let (plain, listener) =
            (matches!(tls, Tls::Off), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!(
            "{}://{}",
            if plain { "http" } else { "https" },
            listener.local_addr().unwrap()
        );
        let requests = Arc::new(Mutex::new(Vec::new()));
        let noted = requests.clone();
        let answer = Arc::new(move |request: &Request| {
            noted.lock().unwrap().push(request.clone());
            answer(request)
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, config) = (answer.clone(), config.clone());
                // A client that refuses the certificate hangs up.
                std::thread::spawn(move || match plain {
                    true => serve(stream, &*answer),
                    false => serve(
                        StreamOwned::new(ServerConnection::new(config).unwrap(), stream),
                        &*answer,
                    ),
                });
            }
        });
        Self { url, certificate: made.cert.pem(), requests }
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// How many requests have had a target that ends so.
    pub fn count(&self, ending: &str) -> usize {
        self.requests().iter().filter(|request| request.target.ends_with(ending)).count()
    }

    /// The credentials of each request so far; empty for one that had none.
    pub fn seen(&self) -> Vec<String> {
        self.requests().iter().map(super::http::credentials).collect()
    }

    /// The host and the port.
    pub fn host(&self) -> &str {
        self.url.rsplit('/').next().unwrap()
    }
}

fn serve(stream: impl Read + Write, answer: &impl Fn(&Request) -> Response) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let lines = stream.by_ref().lines();
    let head: Vec<String> = lines
        .take_while(|line| line.as_ref().is_ok_and(|line| !line.is_empty()))
        .collect::<Result<_, _>>()?;
    let [method, target, _] =
        head.first().map_or("", String::as_str).split(' ').collect::<Vec<_>>()[..]
    else {
        return Ok(());
    };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let mut request =
        Request { method: method.into(), target: target.into(), body: Vec::new(), headers };
    request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut request.body)?;
    let (Response { status, headers, body }, stream) = (answer(&request), stream.get_mut());
    write!(
        stream,
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    )?;
    stream.write_all(&body)?;
    stream.flush()
}

/// Makes a request, and returns the answer's status and text.
pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
    let client = furrow_http::client().no_proxy().build().unwrap();
    let request =
        client.request(method.parse().unwrap(), url).header("content-type", "application/json");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.body(body.to_owned()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}
