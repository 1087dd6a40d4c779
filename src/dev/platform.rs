//! The platforms that `automat dev` runs on.

use anyhow::{Result, ensure};

/// `os` and `arch` are as in [`std::env::consts`].
pub fn check(os: &str, arch: &str, has_own_tools: bool) -> Result<()> {
    ensure!(
        os == "linux",
        "automat dev runs only on Linux, and this is {os}. Run it in an x86-64 Linux virtual machine or container, or use automat login with a portal that runs elsewhere."
    );
    ensure!(
        arch == "x86_64" || has_own_tools,
        "automat dev can install its backends only on x86-64, and this is {arch}. Install etcd, Kubernetes and PostgreSQL yourself, and set AUTOMAT_TOOLS_DIR to their folder."
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn other_platforms_are_told_what_to_do() {
        assert!(check("linux", "x86_64", false).is_ok() && check("linux", "aarch64", true).is_ok());
        assert!(check("linux", "aarch64", false).unwrap_err().to_string().contains("AUTOMAT_TOOLS_DIR"));
        assert!(check("macos", "aarch64", true).unwrap_err().to_string().contains("virtual machine"));
    }
}
