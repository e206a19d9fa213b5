//! What a cloud puts before a cluster: it judges the cloud's tokens, and lets a request through to a
//! real API server as one of its service accounts. The line can be cut.

use std::io;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Space;

pub struct Doorman {
    /// The host and the port.
    pub address: String,
    pub certificate: String,
    pub cut: watch::Sender<bool>,
    _runtime: tokio::runtime::Runtime,
}

struct Way {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    server: String,
    token: String,
    admits: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Way {
    async fn pass(&self, client: TcpStream) -> io::Result<()> {
        let (mut client, mut head) =
            (BufReader::new(self.acceptor.accept(client).await?), String::new());
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        let is = |line: &str, name: &str| line.to_lowercase().starts_with(name);
        let token = head
            .lines()
            .find(|line| is(line, "authorization:"))
            .and_then(|line| line.rsplit(' ').next());
        let token = if token.is_some_and(&self.admits) { &self.token } else { "refused" };
        // Each request comes on a connection of its own, so that each is judged.
        let then = if head.lines().any(|line| is(line, "upgrade:")) { "Upgrade" } else { "close" };
        let kept = head.lines().filter(|line| {
            !line.is_empty() && !is(line, "authorization:") && !is(line, "connection:")
        });
        let head = format!(
            "{}\r\nAuthorization: Bearer {token}\r\nConnection: {then}\r\n\r\n",
            Vec::from_iter(kept).join("\r\n")
        );
        let stream = TcpStream::connect(&self.server).await?;
        stream.set_nodelay(true)?;
        let mut server = self.connector.connect("127.0.0.1".try_into().unwrap(), stream).await?;
        server.write_all(head.as_bytes()).await?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}

impl Doorman {
    /// Whoever is admitted acts as the service account `visitor` in `far`.
    #[expect(deprecated, reason = "ring is the provider that this workspace builds")]
    pub fn start(far: &Space, admits: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        furrow_http::install_cryptography();
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let own = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key);
        let ((server, authority), mut roots) = (far.server(), RootCertStore::empty());
        roots.add(CertificateDer::from_pem_slice(authority.as_bytes()).unwrap()).unwrap();
        far.account("visitor");
        let way = Arc::new(Way {
            acceptor: Arc::new(own.unwrap()).into(),
            connector: Arc::new(
                ClientConfig::builder().with_root_certificates(roots).with_no_client_auth(),
            )
            .into(),
            server: server.trim_start_matches("https://").into(),
            token: far.token("visitor", &[]),
            admits: Box::new(admits),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let (listener, (cut, is_cut)) =
            (runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap(), watch::channel(false));
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (way, mut is_cut, _) = (way.clone(), is_cut.clone(), client.set_nodelay(true));
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_cut.wait_for(|cut| *cut) => {}
                        _ = way.pass(client) => {}
                    }
                });
            }
        });
        Self { address, certificate: made.cert.pem(), cut, _runtime: runtime }
    }
}
