//! The keys and certificates of a private control plane.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};

/// Generates credentials, as pairs of file name and PEM text. The CA's private key is not among them, so no other
/// certificate can ever be issued for this cluster or its etcd.
pub fn generate() -> Result<Vec<(String, String)>> {
    let mut authority = params("furrow up", &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let mut server = params("furrow servers", &["127.0.0.1", "localhost"])?;
    server.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    let mut admin = params("admin", &[])?;
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    admin.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];

    let accounts = new_key()?;
    let mut files = vec![
        ("ca.crt".into(), authority.pem()),
        ("accounts.key".into(), accounts.serialize_pem()),
        ("accounts.pub".into(), accounts.public_key_pem()),
    ];
    for (name, mut params) in [("server", server), ("admin", admin)] {
        let key = new_key()?;
        params.use_authority_key_identifier_extension = true;
        files.push((format!("{name}.crt"), params.signed_by(&key, &authority)?.pem()));
        files.push((format!("{name}.key"), key.serialize_pem()));
    }
    Ok(files)
}

/// The API server checks a client's certificate at every request, and Go is fast only on this curve.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn params(name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params =
        CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}
