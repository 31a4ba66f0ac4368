//! The JDK's own tools, and JMX clients, watching `tests/watch/Watched.java`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::support::{self, Build, JDK, Result, Source, built, entries, jdk_tool, project_path, run, trials};

static FIXTURES: LazyLock<Build> = LazyLock::new(|| Build::of(Source::all_in(&project_path("tests/watch"))));

const ON_LOOPBACK: &str = "-Djava.system.class.loader=Loopback -Djava.rmi.server.hostname=127.0.0.1 \
    -Dcom.sun.management.jmxremote.local.only=false -Dcom.sun.management.jmxremote.host=127.0.0.1";
/// The collectors that HotSpot has too, in the same shape.
const LIKE_HOTSPOT: [&str; 3] = ["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"];

pub fn all(collectors: &[String]) -> Vec<Trial> {
    let heaps = collectors.iter().cloned().map(|collector| {
        Trial::test(format!("watch/tools_see_the_heap [{collector}]"), move || {
            Ok(tools_see_the_heap(&collector)?)
        })
    });
    let others = trials!["watch/":
        names_are_hotspots_only_on_request,
        tools_see_threads_and_settings,
        the_tools_run_on_molt_too,
        a_bad_request_gets_an_error_and_the_program_goes_on,
        counters_and_attaching_can_be_switched_off,
        a_killed_process_is_cleaned_up_after,
        jmx_starts_from_properties,
        jmx_starts_by_attach,
    ];
    heaps.chain(others).collect()
}

fn in_fixtures(mut command: Command, words: &str) -> Result<Command> {
    command.current_dir(FIXTURES.output()?).args(words.split_whitespace());
    Ok(command)
}

fn output_of(command: &mut Command) -> Result<String> {
    Ok(run(command)?.succeeded()?.stdout)
}

fn hotspot(words: &str) -> Result<String> {
    output_of(&mut in_fixtures(support::virtual_machine(&JDK.join("bin/java")), words)?)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

fn eventually<T>(what: &str, mut find: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(60) {
        match find()? {
            Some(found) => return Ok(found),
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    }
    Err(format!("waited in vain for {what}").into())
}

/// It ends when this is dropped, since that closes its input.
struct Watched {
    child: Child,
    output: BufReader<ChildStdout>,
    id: String,
}

impl Watched {
    fn start(flags: &str) -> Result<Self> {
        let mut command = in_fixtures(support::molt(), &format!("-Xmx64m -Dmarker=set {flags} Watched one"))?;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut output, mut id) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut id)?;
        Ok(Self { child, output, id: id.trim().parse::<u32>()?.to_string() })
    }

    /// In `words`, `PID` stands for this process.
    fn tool(&self, words: &str) -> Command {
        let mut words = words.split(' ').map(|word| if word == "PID" { &self.id } else { word });
        let mut command = jdk_tool(words.next().unwrap());
        command.arg("-J-Dsun.tools.attach.attachTimeout=120000").args(words);
        command
    }

    fn ask(&self, words: &str) -> Result<String> {
        output_of(&mut self.tool(words))
    }

    fn socket(&self) -> PathBuf {
        format!("/tmp/.java_pid{}", self.id).into()
    }

    fn counter_file(&self) -> Option<PathBuf> {
        let is_for_counters = |path: &PathBuf| path.to_string_lossy().starts_with("/tmp/hsperfdata_");
        let folders = entries(Path::new("/tmp")).into_iter().filter(is_for_counters);
        folders.map(|folder| folder.join(&self.id)).find(|file| file.exists())
    }

    fn await_counters(&self) -> Result<PathBuf> {
        eventually("the counters", || {
            Ok(self
                .counter_file()
                .filter(|file| fs::read(file).is_ok_and(|bytes| bytes.first() == Some(&0xca))))
        })
    }

    /// Checks that the tools have left the program and its output alone, and that it leaves no files.
    fn finish(mut self) -> Result {
        drop(self.child.stdin.take());
        let mut rest = String::new();
        self.output.read_to_string(&mut rest)?;
        assert_eq!((&*rest, self.child.wait()?.code()), ("went on\n", Some(0)));
        assert_eq!((self.socket().exists(), self.counter_file()), (false, None));
        Ok(())
    }
}

fn names_are_hotspots_only_on_request() -> Result {
    let names = |flags: &str| {
        output_of(&mut in_fixtures(support::molt(), &format!("-Xms64m -Xmx64m {flags} Names"))?)
    };
    for flag in LIKE_HOTSPOT {
        assert_eq!(names(&format!("--hotspot-names {flag}"))?, hotspot(&format!("{flag} Names"))?);
    }
    assert_eq!(names("--gc g1")?, "[Eden, Humongous, Old, Survivor]\n[g1]\n[g1]\n");
    let beans = "[ZGC Major Cycles, ZGC Major Pauses, ZGC Minor Cycles, ZGC Minor Pauses]\n";
    let major = "[ZGC Major Cycles, ZGC Major Pauses]\n";
    let one_generation = names("--hotspot-names --gc z -XX:-ZGenerational")?;
    assert_eq!(one_generation, format!("[ZGC Old Generation]\n{major}{major}"));
    assert_eq!(
        names("--hotspot-names --gc z")?,
        format!("[ZGC Old Generation, ZGC Young Generation]\n{beans}{major}")
    );
    assert_eq!(names("--hotspot-names --gc metronome")?, "[Heap]\n[metronome]\n[metronome]\n");
    let folder = tempfile::tempdir()?;
    let java = support::virtual_machine(&crate::home::made_in(folder.path())?.join("bin/java"));
    assert_has(&output_of(&mut in_fixtures(java, "--gc z Names")?)?, &[beans]);
    let plugin = format!("--hotspot-names --gc {}", built("examples/libg1.so").display());
    assert_eq!(names(&plugin)?, names("--hotspot-names --gc g1")?);
    Ok(())
}

fn tools_see_the_heap(collector: &str) -> Result {
    let watched = Watched::start(&format!("-XX:+DisableExplicitGC --gc {collector}"))?;
    let histogram = watched.ask("jmap -histo:live PID")?;
    let markers = histogram.lines().find(|line| line.ends_with("Watched$Marker")).unwrap_or_default();
    assert_eq!(
        markers.split_whitespace().skip(1).take(2).collect::<Vec<_>>(),
        ["4321", "69136"],
        "{histogram}"
    );

    let folder = tempfile::tempdir()?;
    let file = folder.path().join("heap");
    assert_has(&watched.ask(&format!("jmap -dump:live,file={} PID", file.display()))?, &["file created"]);
    let bytes = fs::read(file)?;
    let hprof = jvm_hprof::parse_hprof(&bytes).unwrap();
    assert!(hprof.records_iter().all(|record| record.is_ok()) && hprof.records_iter().count() > 1000);

    watched.await_counters()?;
    eventually("jstat to show the collections and what survived", || {
        let table = watched.ask("jstat -gc PID")?;
        let [names, figures] =
            [0, 1].map(|line| table.lines().nth(line).unwrap_or_default().split_whitespace());
        let columns: Vec<_> = names.zip(figures.map(|figure| figure.parse().unwrap_or(0.0))).collect();
        let sum =
            |names: &[&str]| columns.iter().filter(|it| names.contains(&it.0)).map(|it| it.1).sum::<f64>();
        let is_sized = (100.0..=65536.0).contains(&sum(&["OU"])) && sum(&["OU"]) <= sum(&["OC"]);
        Ok((is_sized && sum(&["FGC", "CGC"]) >= 2.0 && sum(&["MU"]) > 100.0).then_some(()))
    })?;
    watched.finish()
}

fn tools_see_threads_and_settings() -> Result {
    let watched = Watched::start("--gc serial")?;
    watched.await_counters()?;
    assert_has(&watched.ask("jps -mv")?, &[&format!("{} Watched one -Xmx64m -Dmarker=set", watched.id)]);
    let threads = watched.ask("jstack -l PID")?;
    let below_main = threads.lines().skip_while(|line| !line.contains("at Watched.main(")).nth(1);
    assert_has(below_main.unwrap_or(&threads), &["- locked <0x", "(a java.util.ArrayList)"]);

    let folder = tempfile::tempdir()?;
    let script = format!(
        "help\nhelp GC.heap_dump\nGC.run\nGC.heap_info\nGC.class_histogram -all\nThread.print\nVM.classloader_stats\n\
        VM.version\nVM.flags\nVM.uptime\nVM.command_line\nVM.system_properties\nGC.heap_dump '{0}/a b'\n\
        GC.heap_dump -overwrite '{0}/a b'\nThread.dump_to_file -format=json {0}/%p",
        folder.path().display()
    );
    fs::write(folder.path().join("script"), script)?;
    let answers = output_of(watched.tool("jcmd PID -f").arg(folder.path().join("script")))?;
    assert_has(
        &answers,
        &["\nGC.run\n", "[-overwrite] <filepath>", " Survivor 0 ", "Watched$Marker", "\"main\" #"],
    );
    assert_has(&answers, &["$AppClassLoader", "Molt version", "java_command: Watched one", "\nmarker=set"]);
    assert_has(&answers, &[" -XX:MaxHeapSize=67108864 ", "-XX:+UseSerialGC"]);
    assert_eq!(watched.ask("jinfo -flag UsePerfData PID")?, "-XX:+UsePerfData\n");
    assert!(fs::read(folder.path().join("a b"))?.starts_with(b"JAVA PROFILE"));
    assert_has(
        &fs::read_to_string(folder.path().join(&watched.id))?,
        &["\"name\": \"main\"", "java.util.ArrayList@"],
    );
    watched.finish()
}

fn the_tools_run_on_molt_too() -> Result {
    let watched = Watched::start("")?;
    watched.await_counters()?;
    let tool = |words: &str| {
        let words = format!("-Dsun.tools.attach.attachTimeout=120000 -m jdk.jcmd/sun.tools.{words}");
        output_of(&mut in_fixtures(support::molt(), &words)?)
    };
    assert_has(&tool("jps.Jps")?, &[&format!("{} Watched\n", watched.id)]);
    assert_has(&tool(&format!("jcmd.JCmd {} VM.version", watched.id))?, &["Molt version"]);
    watched.finish()
}

fn a_bad_request_gets_an_error_and_the_program_goes_on() -> Result {
    let watched = Watched::start("")?;
    let refused = run(&mut watched.tool("jcmd PID JFR.start"))?.exited_with(1)?;
    assert_has(&(refused.stdout + &refused.stderr), &["Molt has no diagnostic command JFR.start"]);
    assert_eq!(watched.socket().metadata()?.mode() & 0o777, 0o600);

    let kept = tempfile::NamedTempFile::new()?;
    let overwriting = format!("1\0dumpheap\0{}\0-all\0\0", kept.path().display());
    for (request, reply) in [
        (&b""[..], "cut short"),
        (b"1\0jcmd\0help", "cut short"),
        (b"7\0jcmd\0help\0\0\0", "101\n"),
        (b"1\0jcmd\0\xff\0\0\0", "not UTF-8"),
        (b"1\0dance\0\0\0\0", "the attach operation 'dance'"),
        (b"1\0load\0jdwp\0false\0\0", "JVMTI agents"),
        (b"1\0jcmd\0GC.heap_dump\0\0\0", "needs <filepath>"),
        (b"1\0jcmd\0GC.heap_dump -gz=1 file\0\0\0", "does not take -gz=1"),
        (b"1\0jcmd\0GC.heap_dump /absent/file\0\0\0", "No such file"),
        (b"1\0jcmd\0GC.class_histogram -all=perhaps\0\0\0", "true or false"),
        (b"1\0jcmd\0Thread.dump_to_file 'open\0\0\0", "unclosed '"),
        (overwriting.as_bytes(), "File exists"),
    ] {
        let (mut stream, mut answer) = (UnixStream::connect(watched.socket())?, String::new());
        stream.write_all(request)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_string(&mut answer)?;
        assert!(answer.contains(reply) && !answer.starts_with('0'), "{}: {answer}", request.escape_ascii());
    }
    assert_eq!(kept.path().metadata()?.len(), 0);

    // As a cleaner of /tmp might.
    fs::remove_file(watched.socket())?;
    assert_has(&watched.ask("jcmd PID VM.version")?, &["Molt version"]);
    watched.finish()
}

fn counters_and_attaching_can_be_switched_off() -> Result {
    let (hidden, closed) =
        (Watched::start("-XX:-UsePerfData")?, Watched::start("-XX:+DisableAttachMechanism")?);
    closed.await_counters()?;
    let refused = run(&mut closed.tool("jcmd PID VM.version"))?.exited_with(1)?;
    assert_has(&(refused.stdout + &refused.stderr), &["does not support the attach mechanism"]);
    assert_has(&hidden.ask("jcmd PID VM.version")?, &["Molt version"]);
    assert_eq!(hidden.counter_file(), None);
    hidden.finish().and(closed.finish())
}

fn a_killed_process_is_cleaned_up_after() -> Result {
    let (mut killed, survivor) = (Watched::start("")?, Watched::start("")?);
    let (stale, in_use) = (killed.await_counters()?, survivor.await_counters()?);
    run(Command::new("sh").args(["-c", "kill -KILL $0", &killed.id]))?.succeeded()?;
    killed.child.wait()?;
    let next = Watched::start("")?;
    next.await_counters()?;
    assert_eq!((stale.exists(), in_use.exists()), (false, true));
    next.finish().and(survivor.finish())
}

/// Connects to the remote server that the process says it has.
fn ask_over_jmx(watched: &Watched) -> Result<String> {
    let status = watched.ask("jcmd PID ManagementAgent.status")?;
    let mut of_remote = status.split_whitespace().skip_while(|&word| word != "remote");
    let address = of_remote.find(|word| word.starts_with("service:jmx:")).ok_or(&*status)?;
    assert_has(address, &["//127.0.0.1"]);
    hotspot(&format!("Client {address}"))
}

fn jmx_starts_from_properties() -> Result {
    let remote = |port: &str| {
        let settings = [&format!("port={port}"), "authenticate=false", "ssl=false"];
        format!(
            "{ON_LOOPBACK} {}",
            settings.map(|it| format!("-Dcom.sun.management.jmxremote.{it}")).join(" ")
        )
    };
    let watched = Watched::start(&remote("0"))?;
    assert_eq!(ask_over_jmx(&watched)?, "Molt\n");
    let refused =
        run(&mut in_fixtures(support::molt(), &format!("{} Watched", remote("many")))?)?.exited_with(1)?;
    assert_has(&refused.stderr, &["Invalid com.sun.management.jmxremote.port number: many"]);
    watched.finish()
}

fn jmx_starts_by_attach() -> Result {
    let watched = Watched::start(&format!("{ON_LOOPBACK} -Dcom.sun.management.config.file=/dev/null"))?;
    assert_eq!(hotspot(&format!("Client {}", watched.id))?, "set Watched one\nMolt\n");
    watched.ask(
        "jcmd PID ManagementAgent.start jmxremote.port=0 jmxremote.authenticate=false jmxremote.ssl=false",
    )?;
    assert_eq!(ask_over_jmx(&watched)?, "Molt\n");
    watched.finish()
}
