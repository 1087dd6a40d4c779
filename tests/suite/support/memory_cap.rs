use std::{fs, path::PathBuf};

/// A cgroup whose processes the kernel kills once they use more memory than its limit, as in a pod.
pub struct MemoryCap(PathBuf);

impl MemoryCap {
    /// It is below the caller's own cgroup. That takes root and cgroup v1, as the tests' node does.
    pub fn new(name: &str, mebibytes: u64) -> std::io::Result<Self> {
        let own = fs::read_to_string("/proc/self/cgroup")?;
        let (_, own) = own
            .lines()
            .find_map(|line| line.split_once(":memory:"))
            .ok_or(std::io::ErrorKind::Unsupported)?;
        let cap = Self(format!("/sys/fs/cgroup/memory{own}/automat-{name}").into());
        fs::create_dir(&cap.0)?;
        fs::write(cap.0.join("memory.limit_in_bytes"), (mebibytes << 20).to_string())?;
        Ok(cap)
    }

    pub fn apply_to(&self, process: u32) {
        fs::write(self.0.join("cgroup.procs"), process.to_string()).unwrap();
    }
}

impl Drop for MemoryCap {
    fn drop(&mut self) {
        // Only an empty cgroup can be removed.
        for process in fs::read_to_string(self.0.join("cgroup.procs")).unwrap_or_default().lines() {
            _ = fs::write(self.0.with_file_name("cgroup.procs"), process);
        }
        _ = fs::remove_dir(&self.0);
    }
}
