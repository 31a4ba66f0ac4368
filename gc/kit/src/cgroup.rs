//! The memory limit of the process's control group.

use std::fs;
use std::path::Path;

pub(crate) fn memory_limit() -> Option<usize> {
    lowest_limit(&fs::read_to_string("/proc/self/cgroup").ok()?, |file| fs::read_to_string(file).ok())
}

/// A group is bound by its ancestors' limits too. In a container, only the root of the path may be mounted.
fn lowest_limit(memberships: &str, read: impl Fn(&Path) -> Option<String>) -> Option<usize> {
    let limit_of = |membership: &str| {
        let (controllers, group) = membership.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let files = Path::new(group).ancestors().map(|group| Path::new(mount).join(group).join(file));
        files.filter_map(|file| read(&file)?.trim().parse().ok()).min()
    };
    memberships.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(memberships: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = Path::new("/sys/fs/cgroup");
        lowest_limit(memberships, |path| {
            files.iter().find(|(name, _)| root.join(name) == path).map(|(_, text)| format!("{text}\n"))
        })
    }

    #[test]
    fn the_lowest_limit_above_a_group_binds_it() {
        let files = [("a/b/memory.max", "max"), ("a/memory.max", "512"), ("memory.max", "1024")];
        assert_eq!(limit("0::/a/b\n", &files), Some(512));
        assert_eq!(limit("0::/\n", &files), Some(1024));
        assert_eq!(limit("0::/a/b\n", &files[..1]), None);
    }

    #[test]
    fn a_container_of_version_1_sees_its_group_as_the_root() {
        let memberships = "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n";
        assert_eq!(limit(memberships, &[("memory/memory.limit_in_bytes", "256")]), Some(256));
    }
}
