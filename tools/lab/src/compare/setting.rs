//! The machine and the versions that results are recorded with.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process;
use crate::results::Contender;

pub fn describe(contenders: &[Contender]) -> Result<BTreeMap<String, String>> {
    let text = |path: &str| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let field = |path: &str, name: &str| {
        let value =
            |line: &str| Some(line.strip_prefix(name)?.trim_matches([':', '=', '"', ' ', '\t']).to_owned());
        text(path).lines().find_map(value).unwrap_or_default()
    };
    let kilobytes: f64 = field("/proc/meminfo", "MemTotal").trim_end_matches(" kB").parse().unwrap_or(0.0);
    let jdk = process::jdk_tool("../release")?;
    let molt = process::molt()?;
    let mut setting = vec![
        ("processor", field("/proc/cpuinfo", "model name")),
        ("cores", std::thread::available_parallelism()?.to_string()),
        ("memory", format!("{:.0} GB", kilobytes / f64::from(1 << 20))),
        (
            "system",
            format!(
                "{}, Linux {}",
                field("/etc/os-release", "PRETTY_NAME"),
                text("/proc/sys/kernel/osrelease")
            ),
        ),
        ("huge pages", text("/sys/kernel/mm/transparent_hugepage/enabled")),
        ("molt", format!("{}, {}", env!("CARGO_PKG_VERSION"), build_of(molt.get_program().as_ref())?)),
        (
            "JDK",
            ["IMPLEMENTOR=", "JAVA_RUNTIME_VERSION"]
                .map(|name| field(&jdk.to_string_lossy(), name))
                .join(" "),
        ),
    ];
    for plugin in contenders.iter().filter_map(|it| it.flags.get(1)).filter(|name| Path::new(name).is_file())
    {
        setting.push((plugin, build_of(plugin.as_ref())?));
    }
    for variable in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "MOLT_OPTIONS"] {
        setting.extend(std::env::var(variable).ok().map(|flags| (variable, flags)));
    }
    Ok(setting.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// A version number does not change while a collector is worked on.
fn build_of(binary: &Path) -> Result<String> {
    Ok(format!("CRC-32 {:08x}", crc32fast::hash(&fs::read(binary)?)))
}

/// Empty where there is no `dpkg`.
pub fn package_version(package: &str) -> String {
    process::output(Command::new("dpkg-query").args(["--show", "--showformat=${Version}", package]))
        .unwrap_or_default()
}
