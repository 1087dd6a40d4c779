//! The URLs under which an Ingress or an HTTPRoute publishes a workload.

use indexmap::IndexSet;
use serde_json::Value;

const MAX_URLS: usize = 10;

/// There are none for any other kind.
pub fn urls_of(object: &Value) -> Vec<String> {
    let group = object["apiVersion"].as_str().and_then(|version| version.split('/').next());
    let urls: IndexSet<_> = match (group, object["kind"].as_str()) {
        (Some("networking.k8s.io"), Some("Ingress")) => ingress_urls(object).collect(),
        (Some("gateway.networking.k8s.io"), Some("HTTPRoute")) => route_urls(&object["spec"]).collect(),
        _ => IndexSet::new(),
    };
    urls.into_iter().take(MAX_URLS).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// A wildcard host has no URL. A path that is a pattern gives the host's root.
fn url(is_secure: bool, host: &str, path: &Value) -> Option<String> {
    let is_plain =
        |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    let path = path.as_str().filter(|path| path.starts_with('/') && is_plain(path, "/-._~%")).unwrap_or("/");
    let scheme = if is_secure { "https" } else { "http" };
    is_plain(host, "-.").then(|| format!("{scheme}://{host}{path}"))
}

fn ingress_urls(ingress: &Value) -> impl Iterator<Item = String> {
    let address = &ingress["status"]["loadBalancer"]["ingress"][0];
    items(&ingress["spec"]["rules"]).flat_map(move |rule| {
        let host = [&rule["host"], &address["hostname"], &address["ip"]].into_iter().find_map(Value::as_str);
        let wildcard = host.and_then(|host| Some(format!("*.{}", host.split_once('.')?.1)));
        let covers_host = |name: &Value| name.as_str() == host || name.as_str() == wildcard.as_deref();
        let is_secure = items(&ingress["spec"]["tls"])
            .any(|tls| tls["hosts"].is_null() || items(&tls["hosts"]).any(covers_host));
        items(&rule["http"]["paths"]).filter_map(move |path| url(is_secure, host?, &path["path"]))
    })
}

/// The scheme is a part of the Gateway, which the portal does not read. It is https unless the route names only HTTP listeners.
fn route_urls(spec: &Value) -> impl Iterator<Item = String> {
    let is_secure =
        !items(&spec["parentRefs"]).all(|parent| parent["port"] == 80 || parent["sectionName"] == "http");
    let paths = items(&spec["rules"]).map(|rule| &rule["matches"][0]["path"]["value"]);
    items(&spec["hostnames"])
        .flat_map(move |host| paths.clone().filter_map(move |path| url(is_secure, host.as_str()?, path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_paths_become_urls() {
        let ingress = "apiVersion: networking.k8s.io/v1, kind: Ingress";
        let route = "apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute";
        let cases = [
            (
                ingress,
                "spec: {rules: [{host: a.test, http: {paths: [{path: /}, {path: /api}, {path: '/x(/|$)'}]}}]}",
                "http://a.test/ http://a.test/api",
            ),
            (
                ingress,
                "spec: {tls: [{hosts: ['*.test']}], rules: [{host: a.test, http: {paths: [{}]}}, {host: b.other, http: {paths: [{}]}}]}",
                "https://a.test/ http://b.other/",
            ),
            (ingress, "spec: {rules: [{host: '*.test', http: {paths: [{}]}}, {http: {paths: [{}]}}]}", ""),
            (
                ingress,
                "spec: {rules: [{http: {paths: [{}]}}]}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}",
                "http://192.0.2.1/",
            ),
            (
                route,
                "spec: {parentRefs: [{name: edge}], hostnames: [a.test, '*.test'], rules: [{matches: [{path: {value: /v1}}]}]}",
                "https://a.test/v1",
            ),
            (
                route,
                "spec: {parentRefs: [{name: edge, sectionName: http}], hostnames: [a.test], rules: [{}]}",
                "http://a.test/",
            ),
            (
                "apiVersion: example.com/v1, kind: Ingress",
                "spec: {rules: [{host: a.test, http: {paths: [{}]}}]}",
                "",
            ),
        ];
        for (kind, rest, expected) in cases {
            let object = serde_saphyr::from_str(&format!("{{{kind}, {rest}}}")).unwrap();
            assert_eq!(urls_of(&object).join(" "), expected, "{rest}");
        }
    }
}
