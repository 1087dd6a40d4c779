//! Installs the engines' CRDs and copies of the shipped offerings, and plays the operators' part.

use automat::catalog::yaml::{documents, print_all};

use crate::support::*;

pub fn offering_file(name: &str) -> String {
    std::fs::read_to_string(format!("{}/deploy/offerings/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A world whose cluster has the CRDs of every engine.
pub async fn world_with_engines() -> World {
    static INSTALLED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let world = World::new().await;
    crate::corpus::definitions(&world).await;
    let install = async || {
        world
            .kubectl
            .run(&format!("apply --server-side --filename {}", corpus("crds-extra").display()))
            .await;
    };
    INSTALLED.get_or_init(install).await;
    world
}

/// Applies an offering and its roles under names of this world's own, since tests share the cluster. Crossplane's
/// example kinds move to this world's group too. Gives the offering's name.
pub async fn offer_copy(world: &World, manifests: &str) -> String {
    let mut manifests = documents(&manifests.replace("platform.example.com", "WORLD.example.com")).unwrap();
    for manifest in &mut manifests {
        manifest["metadata"]["name"] = json!(format!("{}-{}", text(&manifest["metadata"]["name"]), world.id));
    }
    world.apply(&print_all(&manifests)).await;
    let name = text(&manifests[0]["metadata"]["name"]);
    world.condition(&format!("offering {name}"), "Ready").await;
    name.into()
}

pub async fn offer_shipped(world: &World, name: &str) -> String {
    offer_copy(world, &offering_file(name)).await
}

/// Offers what release 1 rendered, under the name that `offer_shipped` then upgrades.
pub async fn offer_earlier(world: &World, name: &str) -> String {
    let mut manifests = documents(&offering_file(name)).unwrap();
    manifests[0]["spec"] = yaml(include_str!("earlier.yaml"))[name].take();
    offer_copy(world, &print_all(&manifests)).await
}

pub async fn plan(world: &World, offering: &str, name: &str, inputs: Value) -> Value {
    world.member.post("/requests?dry_run=true", world.order(offering, name, inputs)).await.expect(200)
}

/// The manifest of this kind in a plan or a request.
#[track_caller]
pub fn manifest<'a>(request: &'a Value, kind: &str) -> &'a Value {
    let found = request["manifests"].as_array().unwrap().iter().find(|manifest| manifest["kind"] == kind);
    found.unwrap_or_else(|| panic!("there is no {kind} in {}", request["manifests"]))
}

/// The CRDs that Crossplane would generate from an XRD.
pub fn generated(xrd: &Value) -> Vec<Value> {
    let (spec, open) =
        (&xrd["spec"], json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let references = json!({"type": "array", "items": open});
    let five = json!({"compositionRef": open, "compositionSelector": open, "compositionRevisionRef": open, "compositionRevisionSelector": open, "compositionUpdatePolicy": {"type": "string"}});
    let with = |more: Value| {
        five.as_object()
            .unwrap()
            .clone()
            .into_iter()
            .chain(more.as_object().unwrap().clone())
            .collect::<Value>()
    };
    let kinds = match &spec["claimNames"] {
        Value::Null => vec![(
            &spec["names"],
            text(&spec["scope"]),
            json!({"crossplane": {"type": "object", "properties": with(json!({"resourceRefs": references}))}}),
        )],
        claim => vec![
            (
                &spec["names"],
                "Cluster",
                with(
                    json!({"resourceRefs": references, "claimRef": open, "writeConnectionSecretToRef": open}),
                ),
            ),
            (
                claim,
                "Namespaced",
                with(
                    json!({"resourceRef": open, "compositeDeletePolicy": {"type": "string"}, "writeConnectionSecretToRef": open}),
                ),
            ),
        ],
    };
    let definitions = kinds.into_iter().map(|(names, scope, machinery)| {
        let mut schema = spec["versions"][0]["schema"].clone();
        let added = json!({"required": ["spec"], "properties": {"metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 63}}}, "spec": {"properties": machinery}, "status": {"properties": {"conditions": references}}}});
        json_patch::merge(&mut schema["openAPIV3Schema"], &added);
        let version = json!({"name": "v1alpha1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
        let metadata = json!({"name": format!("{}.{}", text(&names["plural"]), text(&spec["group"]))});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": {"group": spec["group"], "scope": scope, "names": names, "versions": [version]}})
    });
    definitions.collect()
}

fn spell_out_conditions(value: &mut Value) {
    match value {
        Value::String(short) if short.contains('=') => {
            let [kind, status, reason] = short
                .replacen('=', " ", 1)
                .rsplitn(2, '/')
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .flat_map(|part| part.split(' '))
                .map(String::from)
                .collect::<Vec<_>>()
                .try_into()
                .unwrap();
            *value = json!({"type": kind, "status": status, "reason": reason, "message": reason, "lastTransitionTime": "2030-01-01T00:00:00Z"});
        }
        Value::Array(items) => items.iter_mut().for_each(spell_out_conditions),
        Value::Object(fields) => fields.values_mut().for_each(spell_out_conditions),
        _ => {}
    }
}

pub struct Subject<'a> {
    world: &'a World,
    pub resource: String,
    pub object: String,
}

impl<'a> Subject<'a> {
    pub async fn create(world: &'a World, offering: &str, name: &str, inputs: Value) -> Self {
        carry_through(world, world.try_request(offering, name, inputs).await).await;
        Self::of(world, name).await
    }

    pub async fn of(world: &'a World, name: &str) -> Self {
        let resource = world.member.get(&format!("/resources?name={name}")).await.json["items"][0].clone();
        let offering = world.admin.get(&format!("/offerings/{}", text(&resource["offering"]))).await.json;
        let group = text(&offering["api_version"]).split('/').next().unwrap();
        let kind = format!("{}.{group}", text(&offering["kind"]));
        // A cluster-scoped object has another name than its resource.
        let selector = format!("automat.internal/resource={}", text(&resource["id"]));
        let objects =
            world.kubectl.get(&format!("{kind} -n {} --selector={selector}", world.namespace)).await;
        let name = text(&objects["items"][0]["metadata"]["name"]);
        Self {
            world,
            resource: format!("/resources/{}", text(&resource["id"])),
            object: format!("{kind} {name} -n {}", world.namespace),
        }
    }

    pub async fn live(&self) -> Value {
        self.world.kubectl.get(&self.object).await
    }

    /// Changes these inputs, and gives the delivered request.
    pub async fn change(&self, inputs: Value) -> Value {
        carry_through(self.world, self.try_change(inputs).await).await
    }

    pub async fn try_change(&self, inputs: Value) -> Reply {
        self.world.member.patch(&self.resource, json!({"inputs": inputs})).await
    }

    pub async fn act(&self, action: &str, inputs: Value) -> Value {
        carry_through(self.world, self.world.act(&self.resource, action, inputs).await).await
    }

    /// Deletes the resource while a finalizer holds its object, and gives the object as the operator would find it.
    pub async fn as_deleted(&self) -> Value {
        let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
        self.world.kubectl.patch(&self.object, finalizers(json!(["example.com/operator"]))).await;
        carry_through(self.world, self.world.member.delete(&self.resource).await).await;
        let live = self.live().await;
        assert!(live["metadata"]["deletionTimestamp"].is_string());
        self.world.kubectl.patch(&self.object, finalizers(Value::Null)).await;
        self.world.health(&self.resource, "deleted").await;
        live
    }

    /// Replaces the status, as the operator would.
    pub async fn report(&self, status: &Value) {
        let mut status = status.clone();
        spell_out_conditions(&mut status);
        status.as_object_mut().unwrap().remove("object");
        let part = if self.object.contains("argoproj.io") { "" } else { "--subresource=status" };
        if !part.is_empty() && status["observedGeneration"].is_null() {
            status["observedGeneration"] =
                self.world.kubectl.get(&self.object).await["metadata"]["generation"].clone();
        }
        let (line, patch) = (
            format!("patch {} {part} --type=json --patch", self.object),
            json!([{"op": "add", "path": "/status", "value": status}]).to_string(),
        );
        self.world
            .kubectl
            .attempt(&[line.split_whitespace().collect(), vec![patch.as_str()]].concat(), "")
            .await
            .unwrap();
    }

    pub async fn health_in(&self, state: &Value) -> Value {
        let (world, id) = (self.world, self.resource.rsplit('/').next().unwrap());
        let mut undo = json!({});
        for (path, _) in automat::values::leaves(&state["object"]) {
            path.set(&mut undo, json!(null));
        }
        if state["object"].is_object() {
            world.kubectl.patch(&self.object, state["object"].clone()).await;
        }
        self.report(state).await;
        // A fresh look, so that the verdict on the state before cannot pass for this one's.
        world.sql(&format!("update objects set reason = 'stale', look_at = now() where resource_id = '{id}' and role = 'target'")).await;
        world
            .kubectl
            .patch(&self.object, json!({"metadata": {"labels": {"look": rand::random::<u32>().to_string()}}}))
            .await;
        until!(
            world
                .sql(&format!("select reason from objects where resource_id = '{id}' and role = 'target'"))
                .await
                != "stale"
        );
        let health = world.member.get(&self.resource).await.json;
        if state["object"].is_object() {
            world.kubectl.patch(&self.object, undo).await;
        }
        health
    }

    pub async fn make_child(&self, child: &Value) {
        let owner = self.world.kubectl.get(&self.object).await;
        let mut child = child.clone();
        let owners = json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}]);
        json_patch::merge(
            &mut child,
            &json!({"metadata": {"namespace": self.world.namespace, "ownerReferences": owners}}),
        );
        self.world.apply(&child.to_string()).await;
    }
}

pub async fn carry_through(world: &World, reply: Reply) -> Value {
    let request = reply.expect(202);
    if request["state"] == "awaiting_approval" {
        world.admin.post(&at(&request, "approve"), json!({})).await.expect(200);
    }
    let ended = world.admin.wait_for(&at(&request, ""), |request| request["final"] == true).await;
    assert_eq!(ended["state"], "delivered", "{ended}");
    ended
}
