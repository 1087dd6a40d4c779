//! What is measured: a company on its own backends, and the ways to call them.

use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, WatchEvent, WatchParams},
    config::Kubeconfig,
};
use nix::sys::signal::Signal;
use reqwest::RequestBuilder;

use crate::{
    company::{Company, SPEC, Size},
    support::*,
};

pub const CONNECTIONS: usize = 16;
const OFFERING: &str = "{exposeSpec: true, outputs: [{name: address, expr: object.status.address}]}";

pub struct Stage {
    pub backends: Shared,
    pub world: World,
    pub controller: Process,
    /// How many live objects there will be.
    pub size: usize,
    pub company: Company,
    /// With the portal's own credentials, so that a floor pays for the same checks.
    cluster: kube::Client,
    http: reqwest::Client,
}

impl Stage {
    pub async fn set(size: Size) -> Self {
        let backends = Shared::start().await;
        backends.kill_controller().await;
        backends.kubectl.apply(include_str!("flows.yaml")).await;
        let mut world = World::unstarted_on(&backends).await;
        world.set("AUTOMAT_WRITES_PER_MINUTE", "0");
        match Need::Corpus.lacking() {
            Some(why) => println!("No other project's CRDs are installed, because {why}."),
            None => {
                let folder = corpus("crds");
                world.kubectl.attempt(&["create", "--filename", folder.to_str().unwrap()], "").await.unwrap();
            }
        }
        let company = Company::found(&world, size).await;
        // A gadget is a widget that is not on offer, for the floors.
        world.define("Gadget", SPEC).await;
        world.define_widget(SPEC).await;
        let kubeconfig = Kubeconfig::read_from(&backends.portal_kubeconfig).unwrap();
        Self {
            controller: backends.controller(&[]),
            size: std::env::var("BENCH_OBJECTS").map_or(10_000, |count| count.parse().unwrap()),
            cluster: kubeconfig.try_into().unwrap(),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            backends,
            world,
            company,
        }
    }

    /// Starts the portal, with widgets on offer.
    pub async fn open(&mut self) {
        let bindings = "get rolebindings --all-namespaces --field-selector=metadata.name=automat-portal-team --output=name";
        let mut patience = Patience::lasting(600);
        while self.world.kubectl.run(bindings).await.lines().count() < self.company.namespaces() {
            assert!(patience.wait().await, "the controller has not set up the namespaces");
        }
        self.world.start().await;
        let own_teams = format!("teams --selector=world={}", self.world.id);
        until!(
            each(&self.world.kubectl.get(&own_teams).await, "status")
                .iter()
                .all(|status| status["conditions"][0]["status"] == "True")
        );
        self.world.offer("widget", OFFERING).await;
        self.caught_up().await;
    }

    pub async fn strike(mut self) {
        self.controller.stop(Signal::SIGTERM).await;
        drop(self.world);
        self.backends.stop().await;
    }

    pub async fn caught_up(&self) {
        self.until_true(
            "not exists (select from stale_kinds) and exists (select from watches where kind = 'Widget')",
        )
        .await;
    }

    /// Asks seldom, so as not to take time from what is being measured.
    pub async fn until_true(&self, condition: &str) {
        let mut patience = Patience::lasting(1800);
        while self.world.sql(&format!("select ({condition})::text")).await != "true" {
            assert!(patience.wait().await, "never true: {condition}");
        }
    }

    pub fn objects(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk(&format!("{}.example.com", self.world.id), "v1", kind);
        let (client, kind) = (self.cluster.clone(), ApiResource::from_gvk(&kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        }
    }

    /// The name of each object of a kind that is made or changed from now on.
    pub async fn watch(&self, kind: &str) -> impl Stream<Item = String> + Unpin {
        let objects = self.objects(kind, None);
        let now =
            objects.list_metadata(&ListParams::default().limit(1)).await.unwrap().metadata.resource_version;
        let events = objects.watch(&WatchParams::default(), &now.unwrap()).await.unwrap();
        let names = events.try_filter_map(async |event| match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => Ok(object.metadata.name),
            _ => Ok(None),
        });
        Box::pin(names.map(Result::unwrap))
    }

    /// Over a connection that is kept. Anything but success ends the benchmark.
    pub async fn send(&self, call: RequestBuilder) -> Vec<u8> {
        let answer = self.http.execute(call.build().unwrap()).await.unwrap();
        assert!(answer.status().is_success(), "{}: {:?}", answer.url().clone(), answer.text().await);
        answer.bytes().await.unwrap().into()
    }
}

pub async fn at_once(numbers: std::ops::Range<usize>, work: impl AsyncFn(usize)) {
    stream::iter(numbers).for_each_concurrent(CONNECTIONS, |number| work(number)).await;
}

/// Keeps one sample's aftermath out of the next.
pub async fn rest() {
    tokio::time::sleep(Duration::from_millis(30)).await;
}
