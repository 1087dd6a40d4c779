//! Reading a container's log.

use std::{collections::VecDeque, io, time::Duration};

use futures::{AsyncReadExt, StreamExt, stream, stream::BoxStream};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};

use super::{
    client::{Cluster, with_timeout},
    error::Result,
};

const CHUNK_BYTES: usize = 16 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// A log as it arrives. A chunk is read only when the last has been taken, so a slow reader costs no memory.
pub type LogStream = BoxStream<'static, io::Result<Vec<u8>>>;

impl Cluster {
    pub async fn log(&self, namespace: &str, pod: &str, params: &LogParams) -> Result<LogStream> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let reader = Box::pin(with_timeout(pods.log_stream(pod, params)).await?);
        let chunks = stream::try_unfold(reader, |mut reader| async move {
            let mut chunk = vec![0; CHUNK_BYTES];
            let length = reader.read(&mut chunk).await?;
            chunk.truncate(length);
            Ok((length > 0).then_some((chunk, reader)))
        });
        Ok(chunks.boxed())
    }
}

/// Reads a log to its end, and keeps the last `max_bytes`. A line in brackets marks where something is missing.
pub async fn end_of_log(mut log: LogStream, max_bytes: usize) -> Vec<u8> {
    let mut kept = VecDeque::new();
    let mut is_cut = false;
    let read = async {
        while let Some(chunk) = log.next().await {
            kept.extend(chunk?);
            let excess = kept.len().saturating_sub(max_bytes);
            is_cut |= excess > 0;
            kept.drain(..excess);
        }
        io::Result::Ok(())
    };
    let is_whole = matches!(tokio::time::timeout(READ_TIMEOUT, read).await, Ok(Ok(())));
    let start = if is_cut { "[The start is left out, because the log is long.]\n" } else { "" };
    let end = if is_whole { "" } else { "\n[The rest could not be read from the cluster.]\n" };
    [start.as_bytes(), kept.make_contiguous(), end.as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_end_is_kept_and_a_gap_is_marked() {
        let read = async |chunks: Vec<io::Result<Vec<u8>>>| {
            String::from_utf8(end_of_log(stream::iter(chunks).boxed(), 4).await).unwrap()
        };
        assert_eq!(read(vec![Ok("ab".into()), Ok("cd".into())]).await, "abcd");
        assert_eq!(
            read(vec![Ok("abc".into()), Ok("de".into())]).await,
            "[The start is left out, because the log is long.]\nbcde"
        );
        assert_eq!(
            read(vec![Ok("ab".into()), Err(io::Error::other("reset"))]).await,
            "ab\n[The rest could not be read from the cluster.]\n"
        );
    }
}
