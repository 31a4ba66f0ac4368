//! Compiles Java and C sources once, and runs `molt` on them.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{LazyLock, OnceLock};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const MOLT: &str = env!("CARGO_BIN_EXE_molt");
pub const DEBIAN_JARS: &str = "/usr/share/java";
/// Ends a test that hangs.
const TIME_LIMIT: &str = "300s";
/// Starts the warning about a fault inside the compiler, which a program survives and a test must not.
const COMPILER_FAULT: &str = "molt: warning: the compiler failed on";

/// The `molt` under test: `MOLT_TEST_VM`, or else the one that was built with this runner.
pub static VM: LazyLock<PathBuf> =
    LazyLock::new(|| project_path("").join(std::env::var_os("MOLT_TEST_VM").unwrap_or(MOLT.into())));

/// The JDK that `molt` finds.
pub static JDK: LazyLock<PathBuf> = LazyLock::new(|| {
    let found = run(Command::new(MOLT).arg("--print-jdk")).and_then(Outcome::succeeded);
    found.unwrap_or_else(|error| panic!("{error}")).stdout.trim_end().into()
});

/// One trial for each function, named after it.
macro_rules! trials {
    ($group:literal: $($test:ident),* $(,)?) => {
        vec![$(libtest_mimic::Trial::test(concat!($group, stringify!($test)), || Ok($test()?))),*]
    };
}
pub(crate) use trials;

/// A library that `./dev test` has built beside `molt`.
pub fn built(relative: &str) -> PathBuf {
    Path::new(MOLT).with_file_name(relative)
}

pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// What is in `directory`, sorted.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap_or_else(|error| panic!("{}: {error}", directory.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn molt() -> Command {
    virtual_machine(&VM)
}

pub fn virtual_machine(launcher: &Path) -> Command {
    virtual_machine_under(&[], launcher)
}

/// `starter` is a command that starts another, such as `prlimit --nofile=64`.
pub fn virtual_machine_under(starter: &[String], launcher: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--signal=KILL", TIME_LIMIT]).args(starter).arg(launcher);
    command.env("MOLT_JDK", &*JDK);
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "MOLT_OPTIONS"] {
        command.env_remove(variable);
    }
    command
}

pub fn jdk_tool(name: &str) -> Command {
    let mut command = Command::new(JDK.join("bin").join(name));
    command.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]);
    command
}

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

/// Fails if the compiler did, whatever else happened.
pub fn run(command: &mut Command) -> Result<Outcome> {
    let outcome = run_allowing_compiler_faults(command)?;
    let fault = outcome.compiler_faults().next().map(|fault| outcome.failure(fault));
    fault.map_or(Ok(outcome), Err)
}

pub fn run_allowing_compiler_faults(command: &mut Command) -> Result<Outcome> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("{command:?}: {error}"))?;
    Ok(Outcome {
        status: output.status,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        command: format!("{command:?}"),
    })
}

impl Outcome {
    pub fn succeeded(self) -> Result<Outcome> {
        self.exited_with(0)
    }

    pub fn exited_with(self, code: i32) -> Result<Outcome> {
        if self.status.code() == Some(code) {
            return Ok(self);
        }
        let last_line = self.stdout.lines().last().unwrap_or_default();
        Err(self.failure(&format!("{}, expected {code}; its output ends with {last_line:?}", self.status)))
    }

    pub fn compiler_faults(&self) -> impl Iterator<Item = &str> {
        self.stderr.lines().filter(|line| line.starts_with(COMPILER_FAULT))
    }

    /// An error that also says how to reproduce it.
    pub fn failure(&self, problem: &str) -> Box<dyn Error> {
        let errors: Vec<_> = self.stderr.lines().take(40).collect();
        format!("{problem}\n$ {}\n{}", self.command, errors.join("\n")).into()
    }
}

/// A Java source file, and what the comment lines at its top say about running it.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// `// flags: -Xmx64m`
    pub flags: Vec<String>,
    /// `// exit: 1`
    pub exit_code: i32,
    /// `// jar: h2.jar`, from Debian's directory of jars.
    pub jar: Option<PathBuf>,
    /// `// under: prlimit --nofile=64`
    pub under: Vec<String>,
    /// `// release: 8`
    pub release: Option<u32>,
}

impl Source {
    pub fn all_in(directory: &Path) -> Vec<Source> {
        let is_java = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "java");
        entries(directory).into_iter().filter(is_java).map(Source::read).collect()
    }

    fn read(path: PathBuf) -> Source {
        let text = fs::read_to_string(&path).unwrap();
        let header = || text.lines().map_while(|line| line.strip_prefix("//"));
        let field = |key| header().find_map(|line| line.trim_start().strip_prefix(key)).unwrap_or_default();
        let words = |key| shlex::split(field(key)).unwrap_or_else(|| panic!("{}: bad {key}", path.display()));
        Source {
            flags: words("flags:"),
            under: words("under:"),
            release: words("release:").pop().map(|release| release.parse().unwrap()),
            exit_code: field("exit:").trim().parse().unwrap_or(0),
            jar: field("jar:").split_whitespace().next().map(|jar| Path::new(DEBIAN_JARS).join(jar)),
            path,
        }
    }

    pub fn class_name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    pub fn is_buildable(&self) -> bool {
        self.jar.as_ref().is_none_or(|jar| jar.exists())
    }

    /// The `Name.c` beside `Name.java`, which becomes `libName.so`.
    pub fn native_code(&self) -> Option<PathBuf> {
        Some(self.path.with_extension("c")).filter(|path| path.exists())
    }
}

/// Sources that are compiled together, when the first test needs them.
pub struct Build {
    sources: Vec<Source>,
    output: OnceLock<std::result::Result<PathBuf, String>>,
}

impl Build {
    pub fn of(sources: impl IntoIterator<Item = Source>) -> Build {
        Build { sources: sources.into_iter().filter(Source::is_buildable).collect(), output: OnceLock::new() }
    }

    /// The directory of classes and native libraries.
    pub fn output(&self) -> Result<&Path> {
        let output = self.output.get_or_init(|| self.cached().map_err(|error| error.to_string()));
        Ok(output.as_ref().map_err(String::clone)?)
    }

    fn cached(&self) -> Result<PathBuf> {
        let mut key = DefaultHasher::new();
        let inputs = self.sources.iter().flat_map(|source| [Some(source.path.clone()), source.native_code()]);
        for input in inputs.flatten().chain([JDK.join("release")]) {
            fs::read(input)?.hash(&mut key);
        }
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let output = cache.join(format!("java-{:016x}", key.finish()));
        if !output.exists() {
            // Staged, so that an interrupted or concurrent run never sees half of it.
            let staged = tempfile::tempdir_in(cache)?;
            self.compile(staged.path())?;
            fs::rename(&staged, &output)
                .or_else(|error| if output.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(output)
    }

    fn compile(&self, output: &Path) -> Result {
        for release in self.sources.iter().map(|source| source.release).collect::<BTreeSet<_>>() {
            let sources = self.sources.iter().filter(|source| source.release == release);
            let jars = sources.clone().filter_map(|source| source.jar.as_deref());
            let export = |name| format!("--add-exports=java.base/jdk.internal.{name}=ALL-UNNAMED");
            let mut javac = jdk_tool("javac");
            javac.args(["-g", "-proc:none", "-encoding", "UTF-8", "-d"]).arg(output);
            match release {
                Some(release) => javac.arg(format!("--release={release}")),
                None => javac.args(["vm", "misc"].map(export)).arg("--add-modules=jdk.incubator.vector"),
            };
            javac.arg("-cp").arg(std::env::join_paths(jars.chain([output]))?);
            run(javac.args(sources.map(|source| &source.path)))?.succeeded()?;
        }

        for source in &self.sources {
            let Some(code) = source.native_code() else { continue };
            let mut cc = Command::new("cc");
            cc.args(["-shared", "-fPIC", "-O1", "-Wall", "-pthread"]).arg(code);
            cc.arg("-I").arg(JDK.join("include")).arg("-I").arg(JDK.join("include/linux"));
            run(cc.arg("-o").arg(output.join(format!("lib{}.so", source.class_name()))))?.succeeded()?;
        }
        Ok(())
    }
}
