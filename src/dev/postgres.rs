//! One PostgreSQL server, for both the portal's database and the tenants'.

use std::{
    fs,
    os::unix::fs::{MetadataExt, lchown},
    path::Path,
};

use anyhow::Result;
use nix::{sys::signal::Signal, unistd::geteuid};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, postgres::PgConnectOptions};

use super::{
    child::{Children, Launch},
    folder::{Folder, Password, Port, State},
    tools::Tools,
};

/// The role that the `Database` controller uses. As on a managed service, it is no superuser.
pub const ADMIN_ROLE: &str = "automat_admin";
const NOBODY: u32 = 65534;
/// PostgreSQL's user may be unable to reach its folder by name, below root's home for instance. It can
/// always reach the folder that it was started in.
const HERE: &str = "/proc/self/cwd";

pub fn portal_url(state: &State) -> String {
    url(state, "automat", Password::PortalRole)
}

fn url(state: &State, role: &str, password: Password) -> String {
    format!("postgres://{role}:{}@127.0.0.1:{}/{role}", state.password(password), state.port(Port::Postgres))
}

pub async fn start(folder: &Folder, tools: &Tools, children: &Children) -> Result<()> {
    let (state, data) = (&folder.state, folder.path.join("postgres"));
    let user = geteuid().is_root().then_some(NOBODY);
    let launch = |program: &str, folder: &Path, flags: String| Launch {
        // PostgreSQL's fast shutdown.
        stop_with: Signal::SIGINT,
        user,
        folder: folder.into(),
        program: tools.program(program),
        arguments: flags.split_whitespace().map(Into::into).collect(),
    };
    if !data.exists() {
        // Made aside and then moved, so that an interrupted first start leaves nothing half done.
        _ = fs::remove_dir_all(folder.path.join("postgres.new"));
        let (staging, fresh) = (folder.subfolder("postgres.new")?, folder.subfolder("postgres.new/data")?);
        folder.write("postgres.new/password", state.password(Password::Superuser))?;
        hand_over(&staging, user)?;
        let flags = format!(
            "--pgdata={HERE} --username=postgres --pwfile=../password --auth=scram-sha-256 --encoding=UTF8 --no-locale"
        );
        children.run(launch("initdb", &fresh, flags)).await?;
        fs::rename(fresh, &data)?;
        fs::remove_dir_all(staging)?;
    }
    hand_over(&data, user)?;
    // No earlier server is left, as the folder's lock shows, but its process id may be in use again.
    _ = fs::remove_file(data.join("postmaster.pid"));

    let superuser =
        url(state, "postgres", Password::Superuser).parse::<PgConnectOptions>()?.disable_statement_logging();
    let flags = format!(
        "-D {HERE} -p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300",
        state.port(Port::Postgres)
    );
    children.serve(launch("postgres", &data, flags), async || superuser.connect().await.is_ok()).await?;

    let mut db = superuser.connect().await?;
    let set_up = sqlx::query_scalar!(
        r#"select statement as "statement!" from (values
             (format('create role automat login password %L', $1::text), to_regrole('automat') is null),
             (format('create role %I login createdb createrole password %L', $2::text, $3::text), to_regrole($2) is null),
             ('create database automat owner automat', not exists (select from pg_database where datname = 'automat')),
             ('revoke all on database postgres, template1, automat from public', true),
             (format('grant connect on database postgres to %I', $2), true)
           ) as steps (statement, needed) where needed"#,
        state.password(Password::PortalRole),
        ADMIN_ROLE,
        state.password(Password::AdminRole),
    );
    for statement in set_up.fetch_all(&mut db).await? {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut db).await?;
    }
    Ok(db.close().await?)
}

/// PostgreSQL insists on owning its files, and what root has made, copied or unpacked is root's.
fn hand_over(path: &Path, user: Option<u32>) -> std::io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if user.is_none_or(|user| metadata.uid() == user) {
        return Ok(());
    }
    if metadata.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| hand_over(&entry?.path(), user))?;
    }
    lchown(path, user, user)
}
