//! Pure: the objects inside an environment.

use std::{collections::BTreeMap, net::IpAddr};

use serde_json::{Value, json};

use crate::{controllers::reconcile::secret_data, crd::Size};

pub const ENVIRONMENT_LABEL: &str = "automat.internal/environment";
pub const DATABASE_SECRET: &str = "database";
const ACCOUNT: &str = "developer";
/// Our own role, since the built-in `edit` may change network policies.
const TENANT_ROLE: &str = "automat-environment-tenant";
const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Site {
    pub namespace: String,
    /// The `DevEnvironment`'s.
    pub uid: String,
}

impl Site {
    pub fn namespace(&self) -> Value {
        let labels = json!({
            ENVIRONMENT_LABEL: self.uid,
            "pod-security.kubernetes.io/enforce": "baseline",
            "pod-security.kubernetes.io/warn": "restricted",
        });
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}})
    }

    /// What holds the tenant in. It is applied before anyone gets access.
    pub fn fences(&self, size: Size) -> [Value; 3] {
        let cpus = match size {
            Size::Small => 2,
            Size::Medium => 4,
            Size::Large => 8,
        };
        let quota = json!({"hard": {
            "requests.cpu": cpus.to_string(),
            "limits.memory": format!("{}Gi", cpus * 2),
            "requests.storage": format!("{}Gi", cpus * 10),
            "pods": (cpus * 10).to_string(),
            "services.loadbalancers": "0",
            "services.nodeports": "0",
        }});
        // Without these, the quota would refuse every pod that names no resources.
        let limits = json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "128Mi"}, "default": {"memory": "512Mi"}}]});
        let callers = json!([{"podSelector": {}}, {"namespaceSelector": {"matchLabels": {"automat.internal/reaches-environments": "true"}}}]);
        let policy = json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": callers}]});
        [
            self.object("v1", "ResourceQuota", "automat", json!({"spec": quota})),
            self.object("v1", "LimitRange", "automat", json!({"spec": limits})),
            self.object("networking.k8s.io/v1", "NetworkPolicy", "automat", json!({"spec": policy})),
        ]
    }

    pub fn service_account(&self) -> Value {
        self.object("v1", "ServiceAccount", ACCOUNT, json!({}))
    }

    pub fn role_binding(&self, groups: &[String]) -> Value {
        let account = json!({"kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.namespace});
        let subjects: Vec<_> = groups
            .iter()
            .map(|group| json!({"apiGroup": RBAC, "kind": "Group", "name": group}))
            .chain([account])
            .collect();
        let role = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": TENANT_ROLE});
        self.object(
            &format!("{RBAC}/v1"),
            "RoleBinding",
            "automat",
            json!({"roleRef": role, "subjects": subjects}),
        )
    }

    pub fn database_secret(&self, details: &BTreeMap<String, String>) -> Value {
        self.object("v1", "Secret", DATABASE_SECRET, json!({"data": secret_data(details)}))
    }

    pub fn pod_monitor(&self) -> Value {
        let spec = json!({"selector": {}, "podMetricsEndpoints": [{"port": "metrics"}]});
        self.object("monitoring.coreos.com/v1", "PodMonitor", "automat", json!({"spec": spec}))
    }

    pub fn dns_endpoint(&self, hostname: &str, target: &str) -> Value {
        let record = match target.parse() {
            Ok(IpAddr::V4(_)) => "A",
            Ok(IpAddr::V6(_)) => "AAAA",
            Err(_) => "CNAME",
        };
        let spec = json!({"endpoints": [{"dnsName": hostname, "recordType": record, "targets": [target]}]});
        self.object("externaldns.k8s.io/v1alpha1", "DNSEndpoint", "automat", json!({"spec": spec}))
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
        (body["apiVersion"], body["kind"]) = (json!(api_version), json!(kind));
        body["metadata"] =
            json!({"name": name, "namespace": self.namespace, "labels": {ENVIRONMENT_LABEL: self.uid}});
        body
    }
}
