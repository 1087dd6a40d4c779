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
    folder::{DataFolder, Password, Port, State},
    tools::Tools,
};

/// The role that the `Database` controller uses. As on a managed service, it is not a superuser.
pub const ADMIN_ROLE: &str = "automat_admin";
const NOBODY: u32 = 65534;
/// PostgreSQL's user may be unable to reach the data folder by its path, for example under root's home. It
/// can always reach its working directory.
const WORKING_DIR: &str = "/proc/self/cwd";

pub fn portal_url(state: &State) -> String {
    url(state, "automat", Password::PortalRole)
}

fn url(state: &State, role: &str, password: Password) -> String {
    format!("postgres://{role}:{}@127.0.0.1:{}/{role}", state.password(password), state.port(Port::Postgres))
}

pub async fn start(folder: &DataFolder, tools: &Tools, children: &Children) -> Result<()> {
    let state = &folder.state;
    let data = folder.path.join("postgres");
    let user = if geteuid().is_root() { Some(NOBODY) } else { None };
    let launch = |program: &str, folder: &Path, flags: String| Launch {
        // SIGINT is PostgreSQL's fast shutdown.
        stop_with: Signal::SIGINT,
        user,
        folder: folder.into(),
        program: tools.program(program),
        arguments: flags.split_whitespace().map(Into::into).collect(),
    };
    if !data.exists() {
        // Initialise in a temporary folder and then move it, so that an interrupted first start leaves no
        // partial data folder.
        _ = fs::remove_dir_all(folder.path.join("postgres.new"));
        let staging = folder.subfolder("postgres.new")?;
        let new_data = folder.subfolder("postgres.new/data")?;
        folder.write("postgres.new/password", state.password(Password::Superuser))?;
        chown_recursively(&staging, user)?;
        let flags = format!(
            "--pgdata={WORKING_DIR} --username=postgres --pwfile=../password --auth=scram-sha-256 --encoding=UTF8 --no-locale"
        );
        children.run(launch("initdb", &new_data, flags)).await?;
        fs::rename(new_data, &data)?;
        fs::remove_dir_all(staging)?;
    }
    chown_recursively(&data, user)?;
    // The folder's lock shows that no earlier server is running, but another process may have its PID now.
    _ = fs::remove_file(data.join("postmaster.pid"));

    let superuser =
        url(state, "postgres", Password::Superuser).parse::<PgConnectOptions>()?.disable_statement_logging();
    let flags = format!(
        "-D {WORKING_DIR} -p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300",
        state.port(Port::Postgres)
    );
    children.serve(launch("postgres", &data, flags), async || superuser.connect().await.is_ok()).await?;

    let mut db = superuser.connect().await?;
    // These passwords are random, so slow hashing protects nothing. It takes 40 ms for each connection of an unoptimised build.
    sqlx::raw_sql("select set_config(name, '1', false) from pg_settings where name = 'scram_iterations'")
        .execute(&mut db)
        .await?;
    let setup = sqlx::query_scalar!(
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
    for statement in setup.fetch_all(&mut db).await? {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut db).await?;
    }
    Ok(db.close().await?)
}

/// PostgreSQL must own its files, but files that root created, copied or unpacked belong to root.
fn chown_recursively(path: &Path, user: Option<u32>) -> std::io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if user.is_none_or(|user| metadata.uid() == user) {
        return Ok(());
    }
    if metadata.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| chown_recursively(&entry?.path(), user))?;
    }
    lchown(path, user, user)
}
