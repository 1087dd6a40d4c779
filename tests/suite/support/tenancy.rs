use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// A team of its own, for tests that speak to the controllers through the API server and need no portal.
pub struct Tenancy {
    pub kubectl: Kubectl,
    /// Also the team's name.
    pub namespace: String,
}

impl Tenancy {
    pub async fn new() -> Self {
        Self::on(shared().await).await
    }

    pub async fn on(backends: &Shared) -> Self {
        let namespace = format!("t{}", hex::encode(rand::random::<[u8; 4]>()));
        let team = Self { kubectl: backends.kubectl.clone(), namespace };
        team.put("Team", &team.namespace, json!({"namespace": team.namespace, "members": ["payments"]}))
            .await;
        until!(team.kubectl.get(&format!("namespace {}", team.namespace)).await.is_object());
        team
    }

    /// The namespace of a world's own team.
    pub fn of(world: &World) -> Self {
        Self { kubectl: world.kubectl.clone(), namespace: world.namespace.clone() }
    }

    pub async fn put(&self, kind: &str, name: &str, spec: Value) {
        let metadata = json!({"name": name, "namespace": self.namespace});
        let object = json!({"apiVersion": "automat.internal/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
        self.kubectl.apply(&object.to_string()).await;
    }

    /// Other tests install other projects' kinds of the same names.
    fn at(&self, what: &str) -> String {
        let ours = |kind: &&str| what.starts_with(&format!("{kind} ")) || what == *kind;
        let what = ["database", "databasebackup"]
            .into_iter()
            .find(ours)
            .map_or(what.into(), |kind| what.replacen(kind, &format!("{kind}s.automat.internal"), 1));
        format!("{what} --namespace={}", self.namespace)
    }

    pub async fn get(&self, what: &str) -> Value {
        self.kubectl.get(&self.at(what)).await
    }

    pub async fn status(&self, what: &str) -> Value {
        self.get(what).await["status"].take()
    }

    pub async fn try_edit(&self, what: &str, spec: Value) -> Result<String, String> {
        self.kubectl
            .try_run(&format!("patch {} --type=merge --patch={}", self.at(what), json!({"spec": spec})))
            .await
    }

    pub async fn edit(&self, what: &str, spec: Value) {
        self.kubectl.patch(&self.at(what), json!({"spec": spec})).await;
    }

    /// Stands in for time passing, or for a write that was lost.
    pub async fn edit_status(&self, what: &str, status: Value) {
        self.kubectl
            .patch(&format!("{} --subresource=status", self.at(what)), json!({"status": status}))
            .await;
    }

    pub async fn annotate(&self, what: &str, annotation: &str) {
        self.kubectl.run(&format!("annotate {} --overwrite {annotation}", self.at(what))).await;
    }

    pub async fn start_deleting(&self, what: &str) {
        self.kubectl.run(&format!("delete {} --wait=false", self.at(what))).await;
    }

    pub async fn gone(&self, what: &str) {
        until!(self.get(what).await.is_null(), "{}", self.status(what).await);
    }

    pub async fn delete(&self, what: &str) {
        self.start_deleting(what).await;
        self.gone(what).await;
    }

    /// Waits until the object's current conditions have this reason, or one of `A|B`, and gives its status.
    pub async fn reaches(&self, what: &str, reason: &str) -> Value {
        let mut object;
        until!(
            {
                object = self.get(what).await;
                reason.split('|').any(|reason| object["status"]["conditions"][0]["reason"] == reason)
                    && object["status"]["observedGeneration"] == object["metadata"]["generation"]
            },
            "{what} {reason} {}",
            object["status"]
        );
        object["status"].take()
    }

    /// The same, and gives the conditions' message.
    pub async fn says(&self, what: &str, reason: &str) -> String {
        text(&self.reaches(what, reason).await["conditions"][0]["message"]).into()
    }

    pub async fn secret(&self, name: &str, key: &str) -> String {
        let secret = self.get(&format!("secret {name}")).await;
        String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap()).unwrap()
    }

    /// Makes a database, and gives its URI.
    pub async fn database(&self, name: &str, spec: Value) -> String {
        self.put("Database", name, spec).await;
        self.reaches(&format!("database {name}"), "Available").await;
        self.secret(&format!("{name}-credentials"), "uri").await
    }

    /// Takes a backup, and gives its status.
    pub async fn back_up(&self, database: &str, name: &str) -> Value {
        self.put("DatabaseBackup", name, json!({"database": database})).await;
        self.reaches(&format!("databasebackup {name}"), "Completed").await
    }

    /// Takes a backup, and waits until a test has restored it.
    pub async fn back_up_and_verify(&self, database: &str, name: &str) {
        self.back_up(database, name).await;
        let backup = format!("databasebackup {name}");
        until!(self.status(&backup).await["verifiedAt"].is_string(), "{}", self.status(&backup).await);
    }

    /// The name of the one last backup of the database.
    pub async fn last_backup(&self, database: &str) -> String {
        let selector = format!("automat.internal/database={database},automat.internal/last-backup");
        let backups = self.get(&format!("databasebackup --selector={selector}")).await;
        assert_eq!(each(&backups, "spec").len(), 1);
        text(&backups["items"][0]["metadata"]["name"]).into()
    }

    /// Creates a login, and gives its URI.
    pub async fn login(&self, name: &str, database: &str, access: &str) -> String {
        self.put("DatabaseLogin", name, json!({"database": database, "access": access})).await;
        self.reaches(&format!("databaselogin {name}"), "Available").await;
        self.secret(&format!("{name}-login"), "uri").await
    }

    /// Registers the local PostgreSQL again under the team's name, with these changes.
    pub async fn server(&self, changes: Value) -> &str {
        let mut spec = self.kubectl.get("databaseserver local").await["spec"].take();
        spec["default"] = json!(false);
        json_patch::merge(&mut spec, &changes);
        self.put("DatabaseServer", &self.namespace, spec).await;
        &self.namespace
    }

    /// Where a backup's server keeps its file.
    pub async fn file_of(&self, backup: &str) -> std::path::PathBuf {
        let backup = self.get(&format!("databasebackup {backup}")).await;
        let server = self.kubectl.get(&format!("databaseserver {}", text(&backup["status"]["server"]))).await;
        format!(
            "{}/{}/{}.dump",
            text(&server["spec"]["backupStore"]["folder"]),
            self.namespace,
            text(&backup["metadata"]["uid"])
        )
        .into()
    }

    /// What the portal's general rules make of the object.
    pub async fn health(&self, what: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.get(what).await.to_string()).unwrap();
        String::from_utf8(automat(&["health", file.path().to_str().unwrap()]).output().await.unwrap().stdout)
            .unwrap()
    }
}

/// Runs statements in a transaction that stays open, with its locks, until this is dropped.
pub async fn hold(url: &str, statements: &str) -> sqlx::PgConnection {
    let mut db = <sqlx::PgConnection as sqlx::Connection>::connect(url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(format!("begin; {statements}"))).execute(&mut db).await.unwrap();
    db
}
