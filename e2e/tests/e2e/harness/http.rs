//! Git's own HTTP server, `git http-backend`, on loopback. What stands before it adds TLS, checks
//! one `Authorization`, and notes each that it is sent.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Repository, command};

pub struct HttpServer {
    /// The address under which the repository has every name.
    pub url: String,
    /// The certificate, which no system trusts.
    pub certificate: String,
    site: Arc<Site>,
}

struct Site {
    repository: PathBuf,
    authorization: String,
    seen: Mutex<Vec<String>>,
}

impl HttpServer {
    /// Serves the repository as `/NAME`, for any name, and redirects `/to/PORT/NAME` to that port.
    /// It answers as a proxy too. An empty `authorization` lets anyone in.
    pub fn start(repository: &Repository, tls: bool, authorization: &str) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "ring is the provider that this workspace builds")]
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key);
        let (config, listener) =
            (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let url =
            format!("{}://{}", if tls { "https" } else { "http" }, listener.local_addr().unwrap());
        let site = Arc::new(Site {
            repository: repository.folder.clone(),
            authorization: authorization.into(),
            seen: Mutex::default(),
        });
        let serving = site.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client that refuses the certificate hangs up.
                let _ = match tls {
                    true => serving.answer(StreamOwned::new(
                        ServerConnection::new(config.clone()).unwrap(),
                        stream,
                    )),
                    false => serving.answer(stream),
                };
            }
        });
        Self { url, certificate: made.cert.pem(), site }
    }

    /// The credentials of each request so far; empty for one that had none.
    pub fn seen(&self) -> Vec<String> {
        self.site.seen.lock().unwrap().clone()
    }
}

impl Site {
    fn answer(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head: Vec<String> = stream
            .by_ref()
            .lines()
            .take_while(|line| line.as_ref().is_ok_and(|line| !line.is_empty()))
            .collect::<Result<_, _>>()?;
        let [method, target, _] =
            head.first().map_or("", String::as_str).split(' ').collect::<Vec<_>>()[..]
        else {
            return Ok(());
        };
        let headers: HashMap<_, _> = head
            .iter()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.to_lowercase(), value))
            .collect();
        let header = |name: &str| headers.get(name).copied().unwrap_or_default();
        let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
        stream.read_exact(&mut body)?;

        let given = format!("{}{}", header("authorization"), header("proxy-authorization"));
        self.seen.lock().unwrap().push(given.clone());
        let (status, rest) = if let Some((port, path)) =
            target.strip_prefix("/to/").and_then(|rest| rest.split_once('/'))
        {
            ("302 Found", format!("Location: http://127.0.0.1:{port}/{path}\r\n\r\n").into_bytes())
        } else if !self.authorization.is_empty() && given != self.authorization {
            let (status, challenge) = if target.starts_with('/') {
                ("401 Unauthorized", "WWW")
            } else {
                ("407 Proxy", "Proxy")
            };
            (status, format!("{challenge}-Authenticate: Basic realm=\"git\"\r\n\r\n").into_bytes())
        } else {
            let (path, query) = if method == "GET" {
                ("/info/refs", "service=git-upload-pack")
            } else {
                ("/git-upload-pack", "")
            };
            let mut backend = command("git");
            backend.arg("http-backend").env("GIT_PROJECT_ROOT", self.repository.join(".git")).envs(
                [
                    ("GIT_HTTP_EXPORT_ALL", "1"),
                    ("REQUEST_METHOD", method),
                    ("PATH_INFO", path),
                    ("QUERY_STRING", query),
                    ("CONTENT_TYPE", header("content-type")),
                    ("HTTP_CONTENT_ENCODING", header("content-encoding")),
                    ("GIT_PROTOCOL", header("git-protocol")),
                ],
            );
            let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            backend.stdin.take().unwrap().write_all(&body)?;
            ("200 OK", backend.wait_with_output()?.stdout)
        };
        let length =
            rest.len() - rest.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() - 4;
        write!(
            stream.get_mut(),
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n"
        )?;
        stream.get_mut().write_all(&rest)?;
        stream.get_mut().flush()
    }
}
