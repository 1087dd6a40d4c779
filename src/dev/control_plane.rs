//! etcd, kube-apiserver and kube-controller-manager. There are no nodes, so no pod ever runs.

use anyhow::Result;
use kube::{Config, config::Kubeconfig};
use nix::sys::signal::Signal;
use tokio::net::TcpStream;

use super::{
    certificates::{self, CA_CERTIFICATE, CERTIFICATE, KEY, TOKEN_KEY},
    child::{Children, Launch},
    folder::{DataFolder, Password, Port},
    tools::Tools,
};
use crate::cluster::kubeconfig;

pub const KUBECONFIG: &str = "kubeconfig";
const TOKENS: &str = "kubernetes/tokens.csv";
/// Without these controllers, namespaces never finish deleting, nothing is garbage-collected, and roles are
/// not aggregated.
const CONTROLLERS: &str = "namespace,garbagecollector,serviceaccount,serviceaccount-token,resourcequota,clusterrole-aggregation,root-ca-cert-publisher";

pub async fn start(folder: &DataFolder, tools: &Tools, children: &Children) -> Result<()> {
    certificates::ensure(folder)?;
    let [etcd_port, peer_port, api_port] =
        [Port::Etcd, Port::EtcdPeer, Port::ApiServer].map(|port| folder.state.port(port));
    let [etcd, peer, api] = [etcd_port, peer_port, api_port].map(|port| format!("https://127.0.0.1:{port}"));
    let token = folder.state.password(Password::ClusterAdmin);
    folder.write(TOKENS, &format!("{token},admin,admin,system:masters\n"))?;
    let kubeconfig = kubeconfig(
        "automat-dev",
        &api,
        &std::fs::read_to_string(folder.path.join(CA_CERTIFICATE))?,
        token,
        "default",
    );
    folder.write(KUBECONFIG, &kubeconfig)?;
    let client = crate::cluster::connect(
        Config::from_custom_kubeconfig(Kubeconfig::from_yaml(&kubeconfig)?, &Default::default()).await?,
    )?;

    // Splitting on whitespace is safe: paths are relative to the data folder, and contain no spaces.
    let launch = |program: &str, stop_with, flags: String| Launch {
        stop_with,
        user: None,
        folder: folder.path.clone(),
        program: tools.program(program),
        arguments: flags.split_whitespace().map(Into::into).collect(),
    };
    let flags = format!(
        "--data-dir=etcd --logger=zap --log-level=warn
         --listen-client-urls={etcd} --advertise-client-urls={etcd}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}
         --cert-file={CERTIFICATE} --key-file={KEY} --trusted-ca-file={CA_CERTIFICATE} --client-cert-auth
         --peer-cert-file={CERTIFICATE} --peer-key-file={KEY} --peer-trusted-ca-file={CA_CERTIFICATE} --peer-client-cert-auth"
    );
    children
        .serve(launch("etcd", Signal::SIGTERM, flags), async || {
            TcpStream::connect(("127.0.0.1", etcd_port)).await.is_ok()
        })
        .await?;

    // The next two are stopped with SIGKILL. They keep no state, and the API server would spend a minute
    // draining its watches.
    let flags = format!(
        "--etcd-servers={etcd} --etcd-cafile={CA_CERTIFICATE} --etcd-certfile={CERTIFICATE} --etcd-keyfile={KEY}
         --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api_port} --endpoint-reconciler-type=none
         --cert-dir=kubernetes --tls-cert-file={CERTIFICATE} --tls-private-key-file={KEY}
         --token-auth-file={TOKENS} --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16
         --service-account-issuer=https://kubernetes.default.svc
         --service-account-key-file={TOKEN_KEY} --service-account-signing-key-file={TOKEN_KEY}"
    );
    let is_ready = async || match http::Request::get("/readyz").body(Vec::new()) {
        Ok(request) => client.request_text(request).await.is_ok(),
        Err(_) => false,
    };
    children.serve(launch("kube-apiserver", Signal::SIGKILL, flags), is_ready).await?;
    let flags = format!(
        "--kubeconfig={KUBECONFIG} --leader-elect=false --secure-port=0 --controllers={CONTROLLERS}
         --root-ca-file={CA_CERTIFICATE} --service-account-private-key-file={TOKEN_KEY}"
    );
    children.serve(launch("kube-controller-manager", Signal::SIGKILL, flags), async || true).await
}
