//! The manifests of the objects inside an environment. This module does no I/O.

use std::{collections::BTreeMap, net::IpAddr};

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    controllers::{
        children::{derived_name, secret_data},
        settings::Settings,
    },
    crd::{DevEnvironment, Size},
};

pub const ENVIRONMENT_LABEL: &str = "automat.internal/environment";
pub const DATABASE_SECRET: &str = "database";
pub const NAMESPACE_PREFIX: &str = "env-";
const SERVICE_ACCOUNT: &str = "developer";
/// Automat's own role is used because the built-in `edit` role can change network policies.
const TENANT_ROLE: &str = "automat-environment-tenant";
const PORTAL_ROLE: &str = "automat-portal-workloads";
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// The name of the environment's namespace. Its `Database` has the same name.
pub fn namespace_name(environment: &DevEnvironment) -> String {
    let name = environment.name_any();
    derived_name(&format!("{NAMESPACE_PREFIX}{name}"), &[&environment.namespace().unwrap_or_default(), &name])
}

/// Builds the manifests for one environment's namespace.
pub struct Manifests {
    pub namespace: String,
    /// The `DevEnvironment`'s UID.
    pub uid: String,
}

impl Manifests {
    pub fn namespace(&self) -> Value {
        let labels = json!({
            ENVIRONMENT_LABEL: self.uid,
            "pod-security.kubernetes.io/enforce": "baseline",
            "pod-security.kubernetes.io/warn": "restricted",
        });
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}})
    }

    /// The quota, limit range and network policy. They must be applied before anyone gets access.
    pub fn isolation(&self, size: Size) -> [Value; 3] {
        let cpus = match size {
            Size::Small => 2,
            Size::Medium => 4,
            Size::Large => 8,
        };
        let quota = json!({"hard": {
            "requests.cpu": cpus.to_string(),
            "requests.memory": format!("{}Gi", cpus * 2),
            "limits.memory": format!("{}Gi", cpus * 4),
            "requests.storage": format!("{}Gi", cpus * 10),
            "pods": (cpus * 10).to_string(),
            "services.loadbalancers": "0",
            "services.nodeports": "0",
        }});
        // Without these defaults, the quota would reject every pod that sets no resource requests or limits. A
        // container that sets only a request can ask for as much as the default limit.
        let limits = json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "128Mi"}, "default": {"memory": "1Gi"}, "max": {"memory": format!("{}Gi", cpus * 2)}}]});
        let peers = json!([{"podSelector": {}}, {"namespaceSelector": {"matchLabels": {"automat.internal/reaches-environments": "true"}}}]);
        let policy = json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": peers}]});
        [
            self.object("v1", "ResourceQuota", "automat", json!({"spec": quota})),
            self.object("v1", "LimitRange", "automat", json!({"spec": limits})),
            self.object("networking.k8s.io/v1", "NetworkPolicy", "automat", json!({"spec": policy})),
        ]
    }

    pub fn service_account(&self) -> Value {
        self.object("v1", "ServiceAccount", SERVICE_ACCOUNT, json!({}))
    }

    /// The second binding is to the built-in `view` role, to which operators add their kinds.
    pub fn tenant_bindings(&self, groups: &[String]) -> [Value; 2] {
        let account = json!({"kind": "ServiceAccount", "name": SERVICE_ACCOUNT, "namespace": self.namespace});
        let subjects: Vec<_> = groups
            .iter()
            .map(|group| json!({"apiGroup": RBAC_GROUP, "kind": "Group", "name": group}))
            .chain([account])
            .collect();
        [self.binding("automat", TENANT_ROLE, &subjects), self.binding("automat-view", "view", &subjects)]
    }

    /// Lets the portal show the workloads and their logs. It cannot read the environment's Secrets.
    pub fn portal_binding(&self, settings: &Settings) -> Value {
        let account = json!({"kind": "ServiceAccount", "name": settings.portal_service_account, "namespace": settings.namespace});
        self.binding(PORTAL_ROLE, PORTAL_ROLE, &[account])
    }

    fn binding(&self, name: &str, role: &str, subjects: &[Value]) -> Value {
        let role = json!({"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": role});
        self.object(
            &format!("{RBAC_GROUP}/v1"),
            "RoleBinding",
            name,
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
        body["apiVersion"] = json!(api_version);
        body["kind"] = json!(kind);
        body["metadata"] =
            json!({"name": name, "namespace": self.namespace, "labels": {ENVIRONMENT_LABEL: self.uid}});
        body
    }
}
