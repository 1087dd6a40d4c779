//! Accepts TCP connections, and disconnects clients that stall.

use std::time::Duration;

use axum::{Extension, Router, extract::ConnectInfo};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Layer;

/// How long a client may take to send its headers, to send its body, or to accept more of a response.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns when `stop` is cancelled and all HTTP requests in progress have been answered.
pub async fn serve(mut listener: TcpListener, router: Router, stop: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some((socket, peer)) =
        stop.run_until_cancelled(axum::serve::Listener::accept(&mut listener)).await
    {
        _ = socket.set_nodelay(true);
        #[cfg(target_os = "linux")]
        {
            use nix::sys::socket::{setsockopt, sockopt::TcpUserTimeout};
            _ = setsockopt(&socket, TcpUserTimeout, &(CLIENT_TIMEOUT.as_millis() as u32));
        }
        let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(router.clone()));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(CLIENT_TIMEOUT)
            .serve_connection(TokioIo::new(socket), service);
        let stop = stop.clone();
        connections.spawn(async move {
            let mut connection = std::pin::pin!(connection);
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
