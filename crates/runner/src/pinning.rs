//! Mutual TLS in which each end accepts only the other's certificate. No CA certificate or host name is checked.
//!
//! Both keys are derived from the controller's seed and the runner's name. So each runner has a
//! pair of its own, and a new leader has the controller's half without its being stored.

use std::io;
use std::sync::Arc;

use furrow_http::cryptography;
use ring::hmac;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::Stream;

/// What comes before an Ed25519 key in PKCS #8, by RFC 8410.
const KEY_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// One end's certificate and key, and the other end's certificate, in PEM. It can't be printed.
#[derive(Clone)]
pub struct Credentials {
    /// Its certificate.
    pub certificate: String,
    /// Its key.
    pub key: String,
    /// The only certificate that it accepts.
    pub peer: String,
}

impl Credentials {
    /// The environment variables in which a runner gets its three parts.
    pub const VARIABLES: [&str; 3] =
        ["FURROW_RUNNER_CERTIFICATE", "FURROW_RUNNER_KEY", "FURROW_RUNNER_PEER"];

    /// The controller's and the runner's credentials for the runner with this name.
    pub fn pair(seed: &[u8], runner: &str) -> io::Result<(Self, Self)> {
        let end = |role: &str| {
            let seed = hmac::Key::new(hmac::HMAC_SHA256, seed);
            let secret = hmac::sign(&seed, format!("{role} {runner}").as_bytes());
            let der = PrivatePkcs8KeyDer::from([KEY_HEADER, secret.as_ref()].concat());
            let key = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&der, &rcgen::PKCS_ED25519)?;
            let certificate = rcgen::CertificateParams::new([role.into()])?.self_signed(&key)?;
            Ok::<_, rcgen::Error>((certificate.pem(), key.serialize_pem()))
        };
        let (controller, runner) = (
            end("controller").map_err(io::Error::other)?,
            end("runner").map_err(io::Error::other)?,
        );
        let of = |(certificate, key): &(String, String), (peer, _): &(String, String)| Self {
            certificate: certificate.clone(),
            key: key.clone(),
            peer: peer.clone(),
        };
        Ok((of(&controller, &runner), of(&runner, &controller)))
    }

    pub(crate) fn from_env() -> io::Result<Self> {
        let [certificate, key, peer] = Self::VARIABLES.map(|name| {
            std::env::var(name).map_err(|_| io::Error::other(format!("{name} is not set")))
        });
        Ok(Self { certificate: certificate?, key: key?, peer: peer? })
    }

    fn parts(
        &self,
    ) -> io::Result<(Arc<Pin>, Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let read =
            |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).map_err(io::Error::other);
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(io::Error::other)?;
        let pin = Pin {
            key: public_key(&read(&self.peer)?).map_err(io::Error::other)?,
            algorithms: cryptography().signature_verification_algorithms,
        };
        Ok((pin.into(), vec![read(&self.certificate)?], key))
    }

    pub(crate) fn acceptor(&self) -> io::Result<TlsAcceptor> {
        let (pin, chain, key) = self.parts()?;
        let mut config = ServerConfig::builder_with_provider(cryptography().into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(pin)
            .with_single_cert(chain, key)
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"h2".into()];
        Ok(Arc::new(config).into())
    }

    /// Secures a stream to the runner.
    pub async fn connect(&self, stream: impl Stream) -> io::Result<Box<dyn Stream>> {
        let (pin, chain, key) = self.parts()?;
        let mut config = ClientConfig::builder_with_provider(cryptography().into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(pin)
            .with_client_auth_cert(chain, key)
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"h2".into()];
        let name = ServerName::try_from("runner").map_err(io::Error::other)?;
        Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await?))
    }
}

fn public_key(certificate: &CertificateDer) -> Result<Vec<u8>, Error> {
    Ok(ParsedCertificate::try_from(certificate)?.subject_public_key_info().to_vec())
}

/// A verifier that compares only the certificate's key, since a later Furrow may encode the other fields differently.
#[derive(Debug)]
struct Pin {
    key: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pin {
    fn check(&self, certificate: &CertificateDer) -> Result<(), Error> {
        let fits = public_key(certificate)? == self.key;
        fits.then_some(()).ok_or(CertificateError::UnknownIssuer.into())
    }
}

/// The methods that the two verifiers' traits both have.
macro_rules! signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(Error::General("only TLS 1.3 is spoken".into()))
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }
    };
}

impl ServerCertVerifier for Pin {
    signatures!();

    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(certificate).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Pin {
    signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(certificate).map(|()| ClientCertVerified::assertion())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shake(client: &Credentials, server: &Credentials) -> bool {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (client, server) =
            tokio::join!(client.connect(near), server.acceptor().unwrap().accept(far));
        client.is_ok() && server.is_ok()
    }

    #[tokio::test]
    async fn each_end_accepts_only_the_other_half_of_its_own_pair() {
        let (controller, runner) = Credentials::pair(b"seed", "shop/one").unwrap();
        assert!(shake(&Credentials::pair(b"seed", "shop/one").unwrap().0, &runner).await);
        for (seed, name) in [(b"seed", "shop/two"), (b"else", "shop/one")] {
            let (client, server) = Credentials::pair(seed, name).unwrap();
            let trusting = |one, of: &Credentials| Credentials { peer: of.peer.clone(), ..one };
            assert!(!shake(&trusting(client, &controller), &runner).await);
            assert!(!shake(&controller, &trusting(server, &runner)).await);
        }
    }
}
