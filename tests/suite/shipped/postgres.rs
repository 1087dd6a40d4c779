//! The images and backups of `postgres-cluster`, for new clusters and for those that release 1 created.

use super::engines::*;
use crate::support::*;

tests![
    a_new_cluster_backs_up_through_the_plugin_and_is_restored_from_it[Corpus],
    a_reused_name_gets_another_archive[Corpus],
    an_earlier_cluster_keeps_its_image_and_backups_until_it_is_moved[Corpus],
];

const PLUGIN: &str = "barman-cloud.cloudnative-pg.io";
const IMAGES: &str = "ghcr.io/cloudnative-pg/postgresql";

fn archive(cluster: &Value) -> &str {
    text(&cluster["spec"]["plugins"][0]["parameters"]["serverName"])
}

/// Runs the action `back-up`, completes the backup with this status, and gives its manifest.
async fn back_up(world: &World, cluster: &Subject<'_>, mut status: Value) -> Value {
    cluster.report(&json!({"phase": "Cluster in healthy state"})).await;
    let backup = manifest(&cluster.act("back-up", json!({})).await, "Backup").clone();
    let name = text(&backup["metadata"]["name"]);
    status["phase"] = json!("completed");
    let object = format!("backups.postgresql.cnpg.io {name} -n {} --subresource=status", world.namespace);
    world.kubectl.patch(&object, json!({"status": status})).await;
    backup
}

/// Follows the button beside the cluster's only backup, and gives the request.
async fn restore_on_the_page(world: &World, cluster: &Subject<'_>, name: &str) -> Value {
    let mut link;
    until!({
        let links = world.member.page(&cluster.resource).await.attributes("a", "href");
        link = links.into_iter().find(|link| link.contains("from_backup"));
        link.is_some()
    });
    let form = world.member.page(&link.unwrap()).await.form().with("name", name);
    let review = world.member.press(&form, "review").await;
    assert_eq!(review.status, 200, "{}", review.shown("#summary"));
    let sent = world.member.press(&review.form(), "submit").await;
    world.state(&world.member.get(sent.header("location")).await.expect(200), "delivered").await
}

async fn a_new_cluster_backs_up_through_the_plugin_and_is_restored_from_it() {
    let world = world_with_engines().await;
    let offering = offer_shipped(&world, "postgres-cluster").await;
    let inputs = json!({"version": "15", "replicas": 3, "retention": "8w", "monitoring": true});
    let created = world.done(world.try_request(&offering, "orders", inputs).await).await;
    assert_eq!(created["cautions"], json!([]));
    assert_eq!(
        each(&created["manifests"], "kind"),
        ["Cluster", "ObjectStore", "ScheduledBackup", "PodMonitor"]
    );
    let cluster = manifest(&created, "Cluster");
    let first = archive(cluster);
    assert_eq!(
        cluster["spec"],
        json!({
            "instances": 3, "storage": {"size": "10Gi"}, "enableSuperuserAccess": false, "imageName": format!("{IMAGES}:15-standard-trixie"),
            "plugins": [{"name": PLUGIN, "enabled": true, "isWALArchiver": true, "parameters": {"barmanObjectName": "orders-store", "serverName": first}}],
        })
    );
    let store = manifest(&created, "ObjectStore");
    assert_eq!(store["metadata"]["name"], "orders-store");
    assert_eq!(store["spec"]["retentionPolicy"], "8w");
    assert_eq!(
        store["spec"]["configuration"]["destinationPath"],
        format!("s3://postgres-backups/{}", world.namespace)
    );
    let plugin = json!({"name": PLUGIN, "parameters": {"serverName": first}});
    assert_eq!(
        manifest(&created, "ScheduledBackup")["spec"],
        json!({"cluster": {"name": "orders"}, "schedule": "0 0 2 * * *", "immediate": true, "method": "plugin", "pluginConfiguration": plugin})
    );

    let orders = Subject::of(&world, "orders").await;
    let backup = back_up(&world, &orders, json!({})).await;
    assert_eq!(
        backup["spec"],
        json!({"cluster": {"name": "orders"}, "method": "plugin", "pluginConfiguration": plugin})
    );
    let backup = &backup["metadata"]["name"];
    let time = "2030-01-31T14:00:00Z";
    let by_action =
        orders.act("restore", json!({"new_name": "by-action", "backup": backup, "time": time})).await;
    assert_eq!(
        manifest(&by_action, "Cluster")["spec"]["bootstrap"],
        json!({"recovery": {"source": "source", "recoveryTarget": {"targetTime": time}}})
    );
    for (name, request) in
        [("by-action", by_action), ("by-page", restore_on_the_page(&world, &orders, "by-page").await)]
    {
        let copy = manifest(&request, "Cluster");
        assert_eq!(
            copy["spec"]["externalClusters"][0]["plugin"]["parameters"],
            json!({"barmanObjectName": format!("{name}-store"), "serverName": first})
        );
        assert_eq!(copy["spec"]["imageName"], cluster["spec"]["imageName"]);
        assert_ne!(archive(copy), first);
    }
    for source in [json!(null), json!({"archive": "other"}), json!({"archive": "../team-search/orders"})] {
        let refusal =
            world.try_request(&offering, "copy", json!({"from_backup": backup, "source": source})).await;
        assert!(refusal.errors()["source.archive"].is_string(), "{source}");
    }

    let pinned = orders.change(json!({"image_tag": "15.14"})).await;
    assert_eq!(each(&pinned["live_changes"], "proposed"), [json!(format!("{IMAGES}:15.14-standard-trixie"))]);
    assert!(orders.try_change(json!({"backup_plugin": false})).await.errors()["backup_plugin"].is_string());
    let upgraded = orders.act("upgrade", json!({"to": "18"})).await;
    let cluster = manifest(&upgraded, "Cluster");
    assert_eq!(cluster["spec"]["imageName"], format!("{IMAGES}:18-standard-trixie"));
    assert_ne!(archive(cluster), first);
    assert_eq!(
        manifest(&upgraded, "ScheduledBackup")["spec"]["pluginConfiguration"]["parameters"]["serverName"],
        archive(cluster)
    );
    let stale = world.act(&orders.resource, "restore", json!({"new_name": "stale", "backup": backup})).await;
    assert!(stale.errors()["backup"].is_string());

    // A copy stays changeable after its backup has expired.
    world
        .kubectl
        .run(&format!("delete backups.postgresql.cnpg.io {} -n {}", text(backup), world.namespace))
        .await;
    let grown = Subject::of(&world, "by-action").await.change(json!({"storage": "20Gi"})).await;
    assert_eq!(each(&grown["live_changes"], "path"), ["spec.storage.size"]);
    let settled = "select count(*)::text from resources where observed_revision is distinct from revision or drift <> '[]' or behind is not null";
    until!(world.sql(settled).await == "0");
}

async fn a_reused_name_gets_another_archive() {
    let world = world_with_engines().await;
    let offering = offer_shipped(&world, "postgres-cluster").await;
    let orders = Subject::create(&world, &offering, "orders", json!({})).await;
    let first = orders.live().await;
    // Release 1 left the archive's name to the operator, which takes the cluster's.
    assert_ne!(archive(&first), "orders");
    let backup = back_up(&world, &orders, json!({})).await;
    orders.as_deleted().await;

    // It waits for approval, so the rules are checked again from what is stored.
    let inputs = json!({"replicas": 4, "from_backup": backup["metadata"]["name"], "source": {"archive": archive(&first)}});
    let again = world.try_request(&offering, "orders", inputs).await.expect(202);
    world.approver.post(&at(&again, "approve"), json!({})).await.expect(200);
    world.state(&again, "delivered").await;
    let second = archive(manifest(&again, "Cluster"));
    assert_eq!(second, archive(&first).replace("_pg", "_no-2_pg"));
    assert_eq!(
        manifest(&again, "ScheduledBackup")["spec"]["pluginConfiguration"]["parameters"]["serverName"],
        second
    );

    let resource = resource_of(&again);
    let change = async |inputs| {
        world.member.patch(&format!("{resource}?dry_run=true"), json!({"inputs": inputs})).await.expect(200)
    };
    assert_eq!(archive(manifest(&change(json!({"retention": "9d"})).await, "Cluster")), second);
    assert_eq!(
        archive(manifest(&change(json!({"archive_id": "b"})).await, "Cluster")),
        second.replace("no-2", "b")
    );
}

async fn an_earlier_cluster_keeps_its_image_and_backups_until_it_is_moved() {
    let world = world_with_engines().await;
    let offering = offer_earlier(&world, "postgres-cluster").await;
    let orders = Subject::create(&world, &offering, "orders", json!({"version": "16"})).await;
    let mut expected = orders.live().await["spec"].take();
    // Not even another bucket for new clusters moves it.
    let today = offering_file("postgres-cluster");
    offer_copy(&world, &today.replace("s3://postgres-backups", "s3://new")).await;

    let grown = orders.change(json!({"storage": "20Gi"})).await;
    assert_eq!(each(&grown["manifests"], "kind"), ["Cluster", "ScheduledBackup"]);
    assert_eq!(each(&grown["live_changes"], "path"), ["spec.storage.size"]);
    assert_eq!(grown["cautions"], json!([]));
    expected["storage"]["size"] = json!("20Gi");
    assert_eq!(orders.live().await["spec"], expected);
    assert_eq!(expected["imageName"], format!("{IMAGES}:16"));
    assert_has(world.member.page(&orders.resource).await.text, "16-standard-trixie");

    let backup = back_up(&world, &orders, json!({"serverName": "orders"})).await;
    assert_eq!(backup["spec"], json!({"cluster": {"name": "orders"}}));
    let name = &backup["metadata"]["name"];
    let restored = orders.act("restore", json!({"new_name": "copy", "backup": name})).await;
    let copy = &manifest(&restored, "Cluster")["spec"];
    assert_eq!(copy["bootstrap"], json!({"recovery": {"backup": {"name": name}}}));
    assert_eq!((&copy["imageName"], &copy["plugins"]), (&expected["imageName"], &Value::Null));
    let by_page = restore_on_the_page(&world, &orders, "by-page").await;
    assert_eq!(manifest(&by_page, "Cluster")["spec"], *copy);
    // With the plugin, restoring a built-in backup still needs an image with the Barman programs.
    let direct = plan(&world, &offering, "direct", json!({"version": "16", "from_backup": name})).await;
    let direct = &manifest(&direct, "Cluster")["spec"];
    assert_eq!(direct["bootstrap"], copy["bootstrap"]);
    assert_eq!(direct["imageName"], format!("{IMAGES}:16-system-trixie"));

    let upgraded = orders.act("upgrade", json!({"to": "17"})).await;
    assert_eq!(each(&upgraded["live_changes"], "proposed"), [json!(format!("{IMAGES}:17"))]);
    let image = "17-standard-trixie";
    assert!(orders.try_change(json!({"image_tag": image})).await.errors()["image_tag"].is_string());
    let moved = orders.change(json!({"image_tag": image, "backup_plugin": true})).await;
    assert_has(moved["cautions"].to_string(), "a new archive begins");
    assert_has(moved["cautions"].to_string(), "another Debian release");
    let live = orders.live().await;
    assert_eq!(live["spec"]["backup"]["barmanObjectStore"], Value::Null);
    assert_eq!(live["spec"]["plugins"][0]["name"], PLUGIN);
    let unpinned = orders.change(json!({"image_tag": null, "backup_plugin": null})).await;
    assert_eq!(unpinned["live_changes"], json!([]));
    assert_eq!(orders.live().await["spec"], live["spec"]);
}
