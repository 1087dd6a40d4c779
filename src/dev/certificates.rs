//! The certificates and keys of the local control plane.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::folder::DataFolder;

pub const CA_CERTIFICATE: &str = "kubernetes/ca.crt";
/// The certificate for 127.0.0.1. etcd and the API server both serve with it, and authenticate to each other
/// with it.
pub const CERTIFICATE: &str = "kubernetes/server.crt";
pub const KEY: &str = "kubernetes/server.key";
pub const TOKEN_KEY: &str = "kubernetes/service-accounts.key";

/// Generates the files, unless they exist.
pub fn ensure(folder: &DataFolder) -> Result<()> {
    folder.subfolder("kubernetes")?;
    if folder.path.join(CA_CERTIFICATE).exists() {
        return Ok(());
    }
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "automat dev");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
    let mut server = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
    server.distinguished_name.push(DnType::CommonName, "localhost");
    server.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    folder.write(CERTIFICATE, &server.signed_by(&key, &ca)?.pem())?;
    folder.write(KEY, &key.serialize_pem())?;
    let signer = KeyPair::generate()?;
    // The API server signs tokens with the private key, and verifies them with the public key.
    folder.write(TOKEN_KEY, &(signer.serialize_pem() + &signer.public_key_pem()))?;
    // The CA certificate is written last, because its presence means that all the files exist.
    folder.write(CA_CERTIFICATE, &ca.pem()).map(drop)
}
