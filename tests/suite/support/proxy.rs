use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

/// A TCP link on loopback that a test can cut.
pub struct Proxy {
    pub address: String,
    connected: watch::Sender<bool>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(upstream: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, upstream) = (listener.local_addr().unwrap().to_string(), upstream.to_owned());
        let (connected, state) = watch::channel(true);
        let accepting = tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let (mut state, upstream) = (state.clone(), upstream.clone());
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|connected| !connected) => {}
                        _ = async { copy_bidirectional(&mut near, &mut TcpStream::connect(upstream).await?).await } => {}
                    }
                });
            }
        });
        Self { address, connected, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn cut(&self) {
        self.connected.send_replace(false);
    }

    pub fn mend(&self) {
        self.connected.send_replace(true);
    }
}
