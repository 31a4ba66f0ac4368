//! Acts as the `java`, `javac` or other launcher of a made home.

use std::path::PathBuf;

use molt_classlib::jdk::MADE_FROM;

use crate::cli::{self, CommandLine, UsageError, expand_wildcards};

/// Each tool's launcher, and what it runs. `jhsdb` is missing, as it reads HotSpot's memory.
const TOOLS: [(&str, &str); 28] = [
    ("jar", "-m jdk.jartool/sun.tools.jar.Main"),
    ("jarsigner", "-m jdk.jartool/sun.security.tools.jarsigner.Main"),
    ("javac", "--add-modules=ALL-DEFAULT -m jdk.compiler/com.sun.tools.javac.Main"),
    ("javadoc", "--add-modules=ALL-DEFAULT -m jdk.javadoc/jdk.javadoc.internal.tool.Main"),
    ("javap", "-m jdk.jdeps/com.sun.tools.javap.Main"),
    ("jcmd", "-m jdk.jcmd/sun.tools.jcmd.JCmd"),
    ("jconsole", "--add-modules=ALL-DEFAULT -m jdk.jconsole/sun.tools.jconsole.JConsole"),
    ("jdb", "-m jdk.jdi/com.sun.tools.example.debug.tty.TTY"),
    ("jdeprscan", "-m jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    ("jdeps", "-m jdk.jdeps/com.sun.tools.jdeps.Main"),
    ("jfr", "-m jdk.jfr/jdk.jfr.internal.tool.Main"),
    ("jimage", "-m jdk.jlink/jdk.tools.jimage.Main"),
    ("jinfo", "-m jdk.jcmd/sun.tools.jinfo.JInfo"),
    ("jlink", "--add-modules=ALL-DEFAULT -m jdk.jlink/jdk.tools.jlink.internal.Main"),
    ("jmap", "-m jdk.jcmd/sun.tools.jmap.JMap"),
    ("jmod", "-m jdk.jlink/jdk.tools.jmod.Main"),
    ("jnativescan", "-m jdk.jdeps/com.sun.tools.jnativescan.Main"),
    ("jpackage", "-m jdk.jpackage/jdk.jpackage.main.Main"),
    ("jps", "-m jdk.jcmd/sun.tools.jps.Jps"),
    ("jrunscript", "--add-modules=ALL-DEFAULT -m java.scripting/com.sun.tools.script.shell.Main"),
    ("jshell", "-m jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider"),
    ("jstack", "-m jdk.jcmd/sun.tools.jstack.JStack"),
    ("jstat", "-m jdk.jcmd/sun.tools.jstat.Jstat"),
    ("jstatd", "-m jdk.jstatd/sun.tools.jstatd.Jstatd"),
    ("jwebserver", "-m jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer"),
    ("keytool", "-m java.base/sun.security.tools.keytool.Main"),
    ("rmiregistry", "-m java.rmi/sun.rmi.registry.RegistryImpl"),
    ("serialver", "-m jdk.compiler/sun.tools.serialver.SerialVer"),
];

pub fn tool_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|(name, _)| *name)
}

pub struct Launcher {
    pub home: PathBuf,
    /// What it runs, unless it is `java`.
    tool: Option<&'static str>,
}

impl Launcher {
    /// The launcher that this process was started as, if it was.
    pub fn this_process() -> Option<Launcher> {
        let program = std::env::current_exe().ok()?;
        let tool = match program.file_name()?.to_str()? {
            "java" => None,
            other => Some(TOOLS.iter().find(|(name, _)| *name == other)?.1),
        };
        let home = program.parent()?.parent()?;
        home.join(MADE_FROM).is_file().then(|| Launcher { home: home.to_owned(), tool })
    }

    /// Reads `arguments`, and the environment through `variable`.
    pub fn parse(
        &self,
        arguments: Vec<String>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<CommandLine, UsageError> {
        let mut line = match self.tool {
            None => cli::parse(arguments, variable)?,
            Some(tool) => {
                let words = self.tool_words(tool, arguments, variable("CLASSPATH"))?;
                let is_only_for_java = |name: &str| ["CLASSPATH", "JDK_JAVA_OPTIONS"].contains(&name);
                cli::parse(words, |name| variable(name).filter(|_| !is_only_for_java(name)))?
            }
        };
        line.watching.hotspot_names = true;
        if line.jdk.is_some() { Err(UsageError::JdkOfHome) } else { Ok(line) }
    }

    /// The arguments of `java` that run a tool. Wherever it stands, `-JOPTION` is for the VM.
    fn tool_words(
        &self,
        tool: &str,
        arguments: Vec<String>,
        class_path: Option<String>,
    ) -> Result<Vec<String>, UsageError> {
        let mut for_vm = vec![format!("-Dapplication.home={}", self.home.display())];
        for_vm.extend(class_path.map(|path| format!("-Denv.class.path={}", expand_wildcards(&path))));
        let mut for_tool = Vec::<String>::new();
        for word in arguments {
            let follows = |options: &[&str]| for_tool.last().is_some_and(|last| options.contains(&&**last));
            match word.strip_prefix("-J") {
                Some("") => return Err(UsageError::MissingValue(word)),
                Some(option) => for_vm.push(option.to_owned()),
                None if follows(&["-cp", "-classpath", "--class-path"]) => {
                    for_tool.push(expand_wildcards(&word));
                }
                None if let Some(path) = word.strip_prefix("--class-path=") => {
                    for_tool.push(format!("--class-path={}", expand_wildcards(path)));
                }
                None => for_tool.push(word),
            }
        }
        Ok(for_vm.into_iter().chain(tool.split(' ').map(String::from)).chain(for_tool).collect())
    }
}
