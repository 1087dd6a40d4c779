fn main() {
    // The macros that embed these folders do not notice a new file by themselves.
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=static");
    println!("cargo::rerun-if-changed=deploy/offerings");
    // Queries are checked against .sqlx/, whatever DATABASE_URL the builder has, unless that is being rewritten.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE_DIR");
    if std::env::var_os("SQLX_OFFLINE_DIR").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
}
