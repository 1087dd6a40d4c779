use std::{path::Path, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use tokio_util::task::AbortOnDropHandle;

use super::shared;

/// A TCP link that a test can cut or stall.
pub struct Proxy {
    pub address: String,
    link: watch::Sender<Link>,
    upstream: watch::Sender<String>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Stalled,
    Cut,
}

impl Proxy {
    pub async fn to(upstream: &str) -> Self {
        Self::at("127.0.0.1", upstream, None).await
    }

    /// One that ends TLS, for HTTP or PostgreSQL, with a certificate from `Proxy::authority`.
    pub async fn with_tls(upstream: &str) -> Self {
        Self::at("127.0.0.1", upstream, Some(&shared().await.folder.path().join("kubernetes/server"))).await
    }

    fn acceptor(identity: &Path) -> TlsAcceptor {
        let certificate = CertificateDer::from_pem_file(identity.with_extension("crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(identity.with_extension("key")).unwrap();
        let config = ServerConfig::builder_with_provider(
            tokio_rustls::rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
        Arc::new(config).into()
    }

    pub async fn authority() -> String {
        shared().await.folder.path().join("kubernetes/ca.crt").to_str().unwrap().into()
    }

    /// `identity` is the path of a certificate and its key, without `.crt` and `.key`.
    pub async fn at(host: &str, upstream: &str, identity: Option<&Path>) -> Self {
        let tls = identity.map(Self::acceptor);
        let listener = TcpListener::bind((host, 0)).await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (upstream, mut current) = watch::channel(upstream.to_owned());
        let (link, state) = watch::channel(Link::Up);
        let accepting = tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let relayed = relay(near, current.borrow_and_update().clone(), tls.clone());
                let mut moved = current.clone();
                tokio::spawn(while_linked(state.clone(), async move {
                    let mut relayed = std::pin::pin!(relayed);
                    tokio::select! {
                        _ = &mut relayed => {}
                        _ = moved.changed() => std::future::pending().await,
                    }
                }));
            }
        });
        Self { address, link, upstream, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn cut(&self) {
        self.link.send_replace(Link::Cut);
    }

    /// Connections stay open, and nothing gets through.
    pub fn stall(&self) {
        self.link.send_replace(Link::Stalled);
    }

    /// As when a host vanishes and another takes its name: open connections stay silent for ever.
    pub fn move_to(&self, upstream: &str) {
        self.upstream.send_replace(upstream.into());
    }

    pub fn restore(&self) {
        self.link.send_replace(Link::Up);
    }
}

async fn while_linked(mut link: watch::Receiver<Link>, work: impl Future) {
    let mut work = std::pin::pin!(work);
    while link.wait_for(|link| *link != Link::Stalled).await.is_ok_and(|link| *link == Link::Up) {
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut work => return,
        }
    }
}

async fn relay(
    mut near: TcpStream,
    upstream: String,
    tls: Option<TlsAcceptor>,
) -> std::io::Result<(u64, u64)> {
    let mut far = TcpStream::connect(upstream).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let Some(tls) = tls else { return copy_bidirectional(&mut near, &mut far).await };
    // PostgreSQL asks for TLS in a message of eight bytes, which begins with a zero.
    let mut first = [1];
    near.peek(&mut first).await?;
    if first == [0] {
        near.read_u64().await?;
        near.write_u8(b'S').await?;
    }
    copy_bidirectional(&mut tls.accept(near).await?, &mut far).await
}
