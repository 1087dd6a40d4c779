//! Servers on loopback that keep what they are sent.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

pub struct Receiver<T> {
    pub address: String,
    received: Arc<Mutex<Vec<T>>>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl<T: Clone> Receiver<T> {
    pub fn all(&self) -> Vec<T> {
        self.received.lock().unwrap().clone()
    }

    async fn serving<F: Future<Output = ()> + Send + 'static>(
        serve: impl FnOnce(TcpListener, Arc<Mutex<Vec<T>>>) -> F,
    ) -> Self {
        let (listener, received) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::default());
        Self {
            address: listener.local_addr().unwrap().to_string(),
            _serving: AbortOnDropHandle::new(tokio::spawn(serve(listener, Arc::clone(&received)))),
            received,
        }
    }
}

impl Receiver<Call> {
    /// `/dead` never answers, `/moved` redirects, and `/flaky` fails its first call.
    pub async fn webhooks() -> Self {
        Self::serving(async |listener, received| {
            let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
                received.lock().unwrap().push(Call { path: uri.path().into(), headers, body });
                let count = received.lock().unwrap().iter().filter(|call| call.path == uri.path()).count();
                let status = match uri.path() {
                    "/dead" => std::future::pending().await,
                    "/moved" => StatusCode::TEMPORARY_REDIRECT,
                    "/flaky" if count == 1 => StatusCode::INTERNAL_SERVER_ERROR,
                    _ => StatusCode::OK,
                };
                (status, [("location", "/elsewhere")])
            };
            axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
        })
        .await
    }

    pub fn at(&self, path: &str) -> Vec<Call> {
        self.all().into_iter().filter(|call| call.path == path).collect()
    }
}

impl Receiver<Call> {
    /// Answers every call with the same text.
    pub async fn answering(answer: String) -> Self {
        Self::serving(async |listener, received| {
            let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
                received.lock().unwrap().push(Call { path: uri.to_string(), headers, body });
                answer
            };
            axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
        })
        .await
    }
}

impl Receiver<String> {
    /// Passes connections on to `upstream`, and keeps what is sent to it.
    pub async fn tap(upstream: String) -> Self {
        Self::serving(async move |listener, received| {
            while let Ok((near, _)) = listener.accept().await {
                let (mut near_in, mut near_out) = near.into_split();
                let (mut far_in, mut far_out) = TcpStream::connect(&upstream).await.unwrap().into_split();
                tokio::spawn(async move { tokio::io::copy(&mut far_in, &mut near_out).await });
                let received = Arc::clone(&received);
                tokio::spawn(async move {
                    let mut buffer = vec![0; 1 << 16];
                    while let Ok(length @ 1..) = near_in.read(&mut buffer).await {
                        received.lock().unwrap().push(String::from_utf8_lossy(&buffer[..length]).into());
                        _ = far_out.write_all(&buffer[..length]).await;
                    }
                });
            }
        })
        .await
    }

    /// An HTTP proxy that connects every tunnel to `upstream`, and keeps each request's first line.
    pub async fn tunnel(upstream: String) -> Self {
        Self::serving(async move |listener, received| {
            while let Ok((near, _)) = listener.accept().await {
                let (mut near, mut head) = (BufReader::new(near), String::new());
                while !head.ends_with("\r\n\r\n") && near.read_line(&mut head).await.unwrap() > 0 {}
                received.lock().unwrap().extend(head.lines().next().map(Into::into));
                near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let mut far = TcpStream::connect(&upstream).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
            }
        })
        .await
    }

    /// Keeps each conversation from its first line to the end of the mail. It refuses the login `automat:wrong`, and the
    /// recipient `gone@example.com`.
    pub async fn mail() -> Self {
        Self::serving(async |listener, received| {
            while let Ok((mut stream, _)) = listener.accept().await {
                let (reader, mut writer) = stream.split();
                let (mut lines, mut said, mut is_in_data) =
                    (BufReader::new(reader).lines(), String::new(), false);
                _ = writer.write_all(b"220 ready\r\n").await;
                while let Ok(Some(line)) = lines.next_line().await {
                    said += &format!("{line}\n");
                    let answer = match (is_in_data, line.as_str()) {
                        (true, ".") => {
                            received.lock().unwrap().push(std::mem::take(&mut said));
                            "250 taken\r\n"
                        }
                        (true, _) => continue,
                        (_, line) if line.starts_with("EHLO") => "250-hello\r\n250 AUTH PLAIN\r\n",
                        (_, "AUTH PLAIN AGF1dG9tYXQAd3Jvbmc=") => "535 5.7.8 bad credentials\r\n",
                        (_, line) if line.starts_with("AUTH") => "235 welcome\r\n",
                        (_, "RCPT TO:<gone@example.com>") => "550 no such user\r\n",
                        (_, "DATA") => "354 go on\r\n",
                        _ => "250 ok\r\n",
                    };
                    is_in_data = answer.starts_with("354");
                    _ = writer.write_all(answer.as_bytes()).await;
                }
            }
        })
        .await
    }
}
