//! The resource limits that a process inherits, as `ulimit` sets them.

use std::fs;

fn limit(resource: libc::__rlimit_resource_t) -> libc::rlimit {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only `limit`.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit
}

/// How many more bytes of private, writable memory the process may map under `ulimit -v` and
/// `ulimit -d`. Both count pages that were never touched. `None` if neither is set.
pub fn room() -> Option<usize> {
    /// Each limit, and the column of `/proc/self/statm` with the pages that count against it.
    const COUNTED: [(libc::__rlimit_resource_t, usize); 2] = [(libc::RLIMIT_AS, 0), (libc::RLIMIT_DATA, 5)];
    let left_under = |(resource, column)| {
        let most = Some(limit(resource).rlim_cur).filter(|&most| most != libc::RLIM_INFINITY)?;
        let columns = fs::read_to_string("/proc/self/statm").unwrap_or_default();
        let pages: usize = columns.split(' ').nth(column).and_then(|pages| pages.parse().ok()).unwrap_or(0);
        Some((most as usize).saturating_sub(pages * crate::page_size()))
    };
    COUNTED.into_iter().filter_map(left_under).min()
}

/// Raises the soft limit on open files to the hard one, as `java` does.
pub fn allow_most_files() {
    let most = limit(libc::RLIMIT_NOFILE).rlim_max;
    // SAFETY: the call only reads its argument. If it fails, the inherited limit stays.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
}
