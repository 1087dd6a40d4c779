//! The keys of the local control plane.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::folder::Folder;

pub const AUTHORITY: &str = "kubernetes/ca.crt";
/// For 127.0.0.1. etcd and the API server both serve with it, and know each other by it.
pub const CERTIFICATE: &str = "kubernetes/server.crt";
pub const KEY: &str = "kubernetes/server.key";
pub const TOKEN_KEY: &str = "kubernetes/service-accounts.key";

pub fn provide(folder: &Folder) -> Result<()> {
    folder.subfolder("kubernetes")?;
    if folder.path.join(AUTHORITY).exists() {
        return Ok(());
    }
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "automat dev");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let mut server = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
    server.distinguished_name.push(DnType::CommonName, "localhost");
    server.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    folder.write(CERTIFICATE, &server.signed_by(&key, &authority)?.pem())?;
    folder.write(KEY, &key.serialize_pem())?;
    let signer = KeyPair::generate()?;
    // The API server reads the private half to sign tokens, and the public half to check them.
    folder.write(TOKEN_KEY, &(signer.serialize_pem() + &signer.public_key_pem()))?;
    // Written last, since it stands for all of them.
    folder.write(AUTHORITY, &authority.pem()).map(drop)
}
