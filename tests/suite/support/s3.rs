use tempfile::TempDir;

use super::*;

/// SeaweedFS on loopback with one bucket. It is installed when first needed.
pub struct S3 {
    pub endpoint: String,
    filer: String,
    _running: (Process, TempDir),
}

impl S3 {
    pub const BUCKET: &str = "backups";
    pub const KEY: (&str, &str) = ("automat", "a-secret-for-tests");

    pub async fn start() -> Self {
        let weed = installed(&["seaweedfs=4"]).await.program("weed");
        let folder = scratch();
        let credentials = json!([{"accessKey": Self::KEY.0, "secretKey": Self::KEY.1}]);
        let identities = json!({"identities": [{"name": "automat", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}]});
        std::fs::write(folder.path().join("s3.json"), identities.to_string()).unwrap();
        let (path, [master, volume, filer, s3]) = (folder.path().display(), [(); 4].map(|()| free_port()));
        let mut flags = format!(
            "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir={path} -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=20 \
             -volume.minFreeSpace=0 -volume.preStopSeconds=0 -filer -s3 -s3.config={path}/s3.json -s3.port.iceberg=0 \
             -filer.localSocket={path}/filer.sock -s3.localSocket={path}/s3.sock"
        );
        for (part, port) in [("master", master), ("volume", volume), ("filer", filer), ("s3", s3)] {
            flags += &format!(" -{part}.port={port} -{part}.port.grpc={}", free_port());
        }
        let mut process =
            Process::start(&mut tied(weed.to_str().unwrap(), &flags.split_whitespace().collect::<Vec<_>>()));
        let (endpoint, filer) =
            (format!("http://127.0.0.1:{s3}"), format!("http://127.0.0.1:{filer}/buckets/{}", Self::BUCKET));
        until!({
            process.assert_running();
            reqwest::get(&endpoint).await.is_ok()
        });
        // To SeaweedFS a bucket is a folder.
        until!(
            reqwest::Client::new()
                .post(format!("{filer}/"))
                .send()
                .await
                .is_ok_and(|made| made.status().is_success())
        );
        Self { endpoint, filer, _running: (process, folder) }
    }

    pub async fn has(&self, path: &str) -> bool {
        reqwest::Client::new()
            .head(format!("{}/{path}", self.filer))
            .send()
            .await
            .unwrap()
            .status()
            .is_success()
    }
}
