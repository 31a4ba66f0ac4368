//! Gradle and OpenSearch, unchanged, with a made home as `JAVA_HOME`. `./dev test --all` installs them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::plan::Plan;
use crate::support::{Result, molt, project_path, run};

const TIME_LIMIT: Duration = Duration::from_secs(1200);
const JUNIT: &str = "/usr/share/java/junit4.jar";

/// A collector, how the names of its beans start, and the pools that OpenSearch knows it to have.
type Collector = (&'static str, &'static str, &'static [&'static str]);
const COLLECTORS: [Collector; 2] = [("g1", "G1 ", &["young", "survivor", "old"]), ("z", "ZGC ", &[])];

pub fn all(plan: &Plan) -> Vec<Trial> {
    let installed = env::var_os("MOLT_TEST_APPLICATIONS").map(PathBuf::from).filter(|_| plan.is_all);
    let trial = |name, test: fn(&Path, &Path, Collector) -> Result, collector: Collector| {
        let command = installed.as_ref().and_then(|prefix| prefix.join("bin").join(name).canonicalize().ok());
        let is_missing = command.is_none() || name == "gradle" && !Path::new(JUNIT).exists();
        let trial = Trial::test(format!("applications/{name}/{}", collector.0), move || {
            let directory = tempfile::tempdir()?;
            run(molt().arg("--make-home").arg(directory.path().join("home")))?.succeeded()?;
            Ok(test(&command.ok_or("it is not installed")?, directory.path(), collector)?)
        });
        trial.with_ignored_flag(is_missing)
    };
    COLLECTORS
        .into_iter()
        .flat_map(|it| [trial("gradle", gradle, it), trial("opensearch", opensearch, it)])
        .collect()
}

/// Runs `program` with nothing of the tester's environment but its `PATH`.
fn on_molt(program: &str, directory: &Path, collector: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default()).env("LANG", "C.UTF-8");
    command.env("JAVA_HOME", directory.join("home")).env("MOLT_OPTIONS", format!("--gc {collector}"));
    command
}

fn copy(from: &Path, to: &Path) -> Result {
    run(Command::new("cp").arg("-R").args([from, to]))?.succeeded().map(drop)
}

fn gradle(script: &Path, directory: &Path, (collector, beans, _): Collector) -> Result {
    let project = directory.join("project");
    copy(&project_path("tests/applications/gradle"), &project)?;
    // Gradle's file locks listen on every interface, so it gets a network that has only 127.0.0.1.
    let mut command = on_molt("unshare", directory, collector);
    let steps = r#"ip link set lo up || exit; trap '"$0" --stop' EXIT; timeout "$1" "$0" --offline test"#;
    command.args(["--net", "--map-root-user", "bash", "-c", steps]).arg(script);
    command.arg(TIME_LIMIT.as_secs().to_string()).env("GRADLE_USER_HOME", directory.join("gradle"));
    let built = run(command.current_dir(&project))?.succeeded()?;
    assert!(built.stdout.contains("1 Daemon stopped"), "{built:?}");
    for process in ["daemon", "worker"] {
        assert!(built.stdout.contains(&format!("{process}: Molt [{beans}")), "{built:?}");
    }
    let report = fs::read_to_string(project.join("build/test-results/test/TEST-WordsTest.xml"))?;
    assert!(report.contains(r#"tests="1" skipped="0" failures="0" errors="0""#), "{report}");
    Ok(())
}

fn opensearch(script: &Path, directory: &Path, (collector, beans, pools): Collector) -> Result {
    let server = Server::start(script, directory, collector)?;
    for (id, text) in ["a snake sheds its skin", "a crab sheds its shell", "a bird sings"].iter().enumerate()
    {
        let answer = server.ask("PUT", &format!("notes/_doc/{id}?refresh=true"), json!({ "text": text }))?;
        assert_eq!(answer["result"], "created", "{answer}");
    }
    let found = server.ask("POST", "notes/_search", json!({ "query": { "match": { "text": "sheds" } } }))?;
    assert_eq!(found["hits"]["total"]["value"], 2, "{found}");

    let jvm = |path| {
        let answer = server.ask("GET", path, Value::Null)?;
        Result::Ok(
            answer["nodes"].as_object().and_then(|nodes| nodes.values().next()).ok_or(path)?["jvm"].clone(),
        )
    };
    let (info, stats) = (jvm("_nodes/jvm")?, jvm("_nodes/stats/jvm")?);
    assert_eq!(info["vm_name"], "Molt");
    assert!(info["gc_collectors"][0].as_str().is_some_and(|name| name.starts_with(beans)), "{info}");
    assert!(info["memory_pools"].to_string().contains(&beans[..1]), "{info}");
    assert!(stats["mem"]["heap_used_in_bytes"].as_u64() > Some(0), "{stats}");
    assert!(pools.iter().all(|pool| stats["mem"]["pools"][pool]["used_in_bytes"].is_u64()), "{stats}");
    Ok(())
}

/// An OpenSearch node, which ends when this is dropped.
struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(script: &Path, directory: &Path, collector: &str) -> Result<Server> {
        // It writes into its own folder.
        let folder = directory.join("opensearch");
        copy(script.ancestors().nth(2).ok_or("no folder")?, &folder)?;
        let mut command = on_molt("setpriv", directory, collector);
        // SAFETY: the call only reads.
        if unsafe { libc::geteuid() } == 0 {
            // It does not run as root.
            run(Command::new("chown").args(["-hR", "65534:65534"]).arg(directory))?.succeeded()?;
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        command
            .args(["--pdeathsig=KILL", "bin/opensearch"])
            .current_dir(&folder)
            .env("OPENSEARCH_TMPDIR", directory);
        command.args([
            "-Enetwork.host=127.0.0.1",
            "-Ehttp.port=0",
            "-Etransport.port=0",
            "-Enode.portsfile=true",
        ]);
        command.args([
            "-Ediscovery.type=single-node",
            "-Ecluster.routing.allocation.disk.threshold_enabled=false",
        ]);
        let log = File::create(directory.join("log"))?;
        let process = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;

        let (mut server, began) = (Server { process, address: String::new() }, Instant::now());
        loop {
            let log = fs::read_to_string(directory.join("log"))?;
            if log.contains("] started") {
                server.address = fs::read_to_string(folder.join("logs/http.ports"))?.trim().into();
                return Ok(server);
            }
            if server.process.try_wait()?.is_some() || began.elapsed() > TIME_LIMIT {
                return Err(format!("OpenSearch did not start:\n{log}").into());
            }
            thread::sleep(Duration::from_secs(1));
        }
    }

    fn ask(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "--max-time", "300", "-X", method]);
        if !body.is_null() {
            curl.args(["-H", "Content-Type: application/json", "-d", &body.to_string()]);
        }
        let answer = run(curl.arg(format!("http://{}/{path}", self.address)))?.succeeded()?;
        Ok(serde_json::from_str(&answer.stdout)?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ended = self.process.kill().and_then(|()| self.process.wait());
    }
}
