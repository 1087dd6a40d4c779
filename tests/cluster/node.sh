#!/usr/bin/env bash
# Runs a one-node Kubernetes until it gets SIGTERM, and then removes all of it. It needs root and cgroup v1.
#
# The node has its own network, mount, pid, uts, ipc and cgroup namespaces, and no link to the machine's network.
# Its programs must be on PATH. It imports FOLDER/images/*.tar, and writes FOLDER/kubeconfig and at last FOLDER/ready.
# Usage: node.sh FOLDER
set -euo pipefail

script=$(realpath "$0")
cd "$1"
folder=$PWD
address=10.200.0.1
export KUBECONFIG=$folder/kubeconfig KUBECACHEDIR=$folder/kubectl

wait_for() { until "$@" &>/dev/null; do sleep 0.25; done; }
start() { "$@" &>"logs/$1.log" & }

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

remove_node() {
  # Every pod ends with the first process of its pid namespace, and the mounts and links go with the last process.
  if [[ -n ${node:-} ]]; then
    kill -KILL "$node" 2>/dev/null || true
    wait "$node" 2>/dev/null || true
  fi
  while read -r cgroup; do wait_for remove_cgroup "$cgroup"; done <cgroups
}

# The node's cgroups are below the caller's, so the caller's limits still hold.
supervise() {
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    echo "/sys/fs/cgroup/${controller:-unified}${path%/}/automat-node-$$"
  done </proc/self/cgroup >cgroups
  trap remove_node EXIT
  trap 'exit 0' TERM INT
  while read -r cgroup; do
    mkdir "$cgroup"
    [[ $cgroup != */cpuset/* ]] || cp "$cgroup"/../cpuset.{cpus,mems} "$cgroup"
    # The whole node would otherwise get the share of one process, and its pods would starve on a busy machine.
    [[ ! -e $cgroup/cpu.shares ]] || echo 16384 >"$cgroup/cpu.shares"
  done <cgroups
  (
    while read -r cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <cgroups
    exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc catatonit -- "$script" . inside
  ) &
  node=$!
  echo "$node" >pid
  wait "$node"
}

isolate() {
  hostname node
  # The kubelet and containerd use fixed paths. Private ones also hide the socket of any other container engine.
  for path in /run /var/log /opt; do mount -t tmpfs tmpfs "$path"; done
  mkdir -p var-lib/{upper,work}
  mount -t overlay overlay -o "lowerdir=/var/lib,upperdir=$folder/var-lib/upper,workdir=$folder/var-lib/work" /var/lib

  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    path=/sys/fs/cgroup/${controller#name=}
    case $controller in
      '') mount --mkdir -t cgroup2 cgroup2 "${path}unified" ;;
      name=*) mount --mkdir -t cgroup -o "none,$controller" cgroup "$path" ;;
      *) mount --mkdir -t cgroup -o "$controller" cgroup "$path" ;;
    esac
  done </proc/self/cgroup

  # The kubelet insists on these machine-wide settings, so it gets files that already have its values.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp --tmpdir=/run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /

  ip link set lo up
  ip link add node type bridge
  ip address add "$address/24" dev node
  ip link set node up
  ip route add default dev node
  # Each network namespace has its own copy of these two.
  echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/bridge/bridge-nf-call-iptables
}

# One certificate serves every server on the node, and is also the admin's.
create_credentials() {
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2)
  openssl req -x509 "${key[@]}" -subj /CN=node-ca -keyout ca.key -out ca.crt
  openssl req -x509 "${key[@]}" -CA ca.crt -CAkey ca.key -subj /O=system:masters/CN=admin -keyout tls.key -out tls.crt \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$address,IP:10.96.0.1"
  openssl genrsa -out signing.key 2048
  openssl rsa -in signing.key -pubout -out signing.pub
  kubectl config set-cluster node --server="https://$address:6443" --certificate-authority=ca.crt --embed-certs
  kubectl config set-credentials admin --client-certificate=tls.crt --client-key=tls.key --embed-certs
  kubectl config set-context node --cluster=node --user=admin
  kubectl config use-context node
}

configure() {
  mkdir cni logs
  touch resolv.conf
  cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$folder/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
# Root in a sandbox may lack the capabilities that these three need.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$folder/cni"}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
tlsCertFile: tls.crt
tlsPrivateKeyFile: tls.key
authentication: {x509: {clientCAFile: ca.crt}}
cgroupsPerQOS: false
enforceNodeAllocatable: []
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
evictionHard: {memory.available: "0%", nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
resolvConf: $folder/resolv.conf
# No DNS server runs. Naming one avoids a warning event on every pod.
clusterDNS: [$address]
volumePluginDir: $folder/volume-plugins
END
  cat >kube-proxy.yaml <<END
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $KUBECONFIG}
mode: nftables
clusterCIDR: 10.244.0.0/24
oomScoreAdj: 0
# Zeros keep it from changing the machine-wide conntrack settings.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
}

run_kubernetes() {
  start etcd --data-dir=etcd --logger=zap --log-level=warn
  start containerd --config containerd.toml
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$address" --cert-dir=. \
    --tls-cert-file=tls.crt --tls-private-key-file=tls.key --client-ca-file=ca.crt --authorization-mode=RBAC \
    --kubelet-client-certificate=tls.crt --kubelet-client-key=tls.key --kubelet-preferred-address-types=InternalIP \
    --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=signing.pub --service-account-signing-key-file=signing.key
  wait_for ctr version
  for image in images/*.tar; do ctr --namespace k8s.io images import "$image"; done
  wait_for kubectl get --raw /readyz

  local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  start kube-controller-manager "${common[@]}" --root-ca-file=ca.crt --service-account-private-key-file=signing.key \
    --flex-volume-plugin-dir=volume-plugins
  start kube-scheduler "${common[@]}"
  start kubelet --config="$folder/kubelet.yaml" --kubeconfig="$KUBECONFIG" --root-dir="$folder/kubelet" \
    --cert-dir=kubelet --node-ip="$address"
  wait_for kubectl wait --for=condition=Ready node/node --timeout=1s
  start kube-proxy --config=kube-proxy.yaml
  wait_for kubectl get serviceaccount default
}

if [[ ${2:-} == inside ]]; then
  isolate
  create_credentials
  configure
  run_kubernetes
  touch ready
  wait
else
  supervise
fi
