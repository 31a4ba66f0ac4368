//! The limits of the process's control groups, in either version.

use std::fs;
use std::path::Path;

/// Reads a file in the directory of one group.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The container's limit in bytes, if that is less than the machine has.
pub fn memory_limit() -> Option<usize> {
    own_limit("memory", bytes).filter(|&limit| limit < crate::physical_memory())
}

/// The container's share of processor time, rounded up to whole processors.
pub fn processor_quota() -> Option<usize> {
    own_limit("cpu", processors)
}

fn bytes(read: Files) -> Option<usize> {
    read("memory.max").or_else(|| read("memory.limit_in_bytes"))?.trim().parse().ok()
}

fn processors(read: Files) -> Option<usize> {
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
    // No quota is written as `max` or -1.
    let mut numbers = text.split_whitespace().map(|word| word.parse::<usize>().ok().filter(|&n| n > 0));
    Some(numbers.next()??.div_ceil(numbers.next()??))
}

fn own_limit(controller: &str, limit: fn(Files) -> Option<usize>) -> Option<usize> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    lowest_limit(&memberships, controller, limit, |file| fs::read_to_string(file).ok())
}

/// A group is bound by its ancestors' limits too. In a container, only the root of the path may be mounted.
fn lowest_limit(
    memberships: &str,
    controller: &str,
    limit: fn(Files) -> Option<usize>,
    read: impl Fn(&Path) -> Option<String>,
) -> Option<usize> {
    let limit_of = |membership: &str| {
        let (controllers, group) = membership.split_once(':')?.1.split_once(":/")?;
        // Version 2 has one tree and names no controller. Version 1 has a tree for each.
        let tree = controllers.split(',').find(|&name| name.is_empty() || name == controller)?;
        let mount = Path::new("/sys/fs/cgroup").join(tree);
        Path::new(group)
            .ancestors()
            .filter_map(|group| limit(&|file| read(&mount.join(group).join(file))))
            .min()
    };
    memberships.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits on memory and on processors.
    fn limits(memberships: &str, files: &[(&str, &str)]) -> [Option<usize>; 2] {
        let root = Path::new("/sys/fs/cgroup");
        let read = |path: &Path| {
            files.iter().find(|(name, _)| root.join(name) == path).map(|(_, text)| format!("{text}\n"))
        };
        [lowest_limit(memberships, "memory", bytes, read), lowest_limit(memberships, "cpu", processors, read)]
    }

    #[test]
    fn the_lowest_limit_above_a_group_binds_it() {
        let files = [("a/b/memory.max", "max"), ("a/memory.max", "512"), ("memory.max", "1024")];
        assert_eq!(limits("0::/a/b\n", &files), [Some(512), None]);
        assert_eq!(limits("0::/\n", &files), [Some(1024), None]);
        assert_eq!(limits("0::/a/b\n", &files[..1]), [None, None]);
    }

    #[test]
    fn a_quota_is_rounded_up() {
        for (quota, expected) in
            [("150000 100000", Some(2)), ("1000 100000", Some(1)), ("max 100000", None), ("5 0", None)]
        {
            let files = [("a/b/cpu.max", "max 100000"), ("a/cpu.max", quota)];
            assert_eq!(limits("0::/a/b\n", &files), [None, expected]);
        }
    }

    #[test]
    fn a_container_of_version_1_sees_its_group_as_the_root() {
        let memberships = "6:cpuset:/\n5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n";
        let files = |quota| {
            let period = ("cpu/cpu.cfs_period_us", "100000");
            [("memory/memory.limit_in_bytes", "256"), ("cpu/cpu.cfs_quota_us", quota), period]
        };
        assert_eq!(limits(memberships, &files("250000")), [Some(256), Some(3)]);
        assert_eq!(limits(memberships, &files("-1")), [Some(256), None]);
    }
}
