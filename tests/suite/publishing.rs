//! The GitHub workflows, and the steps of a release that need no GitHub.

use tokio::process::Command;

use crate::support::*;

tests![the_workflows_pass_actionlint, a_release_has_a_binary_and_a_chart_with_its_image];

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");

async fn the_workflows_pass_actionlint() {
    for workflow in [
        include_str!("../../.github/workflows/ci.yaml"),
        include_str!("../../.github/workflows/release.yaml"),
    ] {
        assert_eq!(actionlint(workflow).await, (true, String::new()));
    }
}

async fn a_release_has_a_binary_and_a_chart_with_its_image() {
    let folder = scratch();
    let path = format!("{}:/usr/bin:/bin", helm_folder().await.display());
    // Compressing the debug binary would take long.
    let script = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_automat"));
    std::fs::write(folder.path().join("automat"), script).unwrap();
    let run = async |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(ROOT).env_clear().env("PATH", &path).env("VERSION", VERSION);
        shell.env("HOME", folder.path()).env("KUBECONFIG", folder.path().join("no-cluster"));
        let output = shell.output().await.unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(run(".ci/release check v$VERSION").await, (true, String::new()));
    let mismatch = "The tag is v99.0.0, but Cargo.toml lacks the line version = \"99.0.0\"\n";
    assert_eq!(run(".ci/release check v99.0.0").await, (false, mismatch.into()));

    let archive = "chmod +x ~/automat; .ci/release archive v$VERSION ~/automat ~/dist; tar -tzf ~/dist/automat-$VERSION-linux-x86_64.tar.gz";
    assert_eq!(run(archive).await, (true, "automat\nLICENSE\n".into()));
    assert!(!run(".ci/release archive v99.0.0 ~/automat ~/dist").await.0);

    let chart = ".ci/release chart v$VERSION registry.example.com/automat ~/dist
                 helm template automat ~/dist/automat-$VERSION.tgz --set url=https://portal.example.com,oidc.issuer=https://id.example.com";
    assert_has(run(chart).await.1, &format!("image: \"registry.example.com/automat:{VERSION}\""));
}
