//! The VM's side of the attach API, on which `jcmd`, `jstack`, `jmap` and `jinfo` are built.
//!
//! A tool that finds no socket `/tmp/.java_pidPID` makes a file `.attach_pidPID` and sends `SIGQUIT`. Each
//! connection then carries one request: the protocol's version, an operation and three arguments, each ended
//! by a zero byte. The reply is a status line and text.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::{catch, describe, throw};
use molt_vm::{Result, Thread, Throwable, java_thread};

use super::{COMMANDS, command, commands, heap_reports, own_user, text_from};
use crate::library::library;
use crate::thread_dump::{self, thread_dump};

const VERSION: &str = "1";
const LONGEST_REQUEST: u64 = 1 << 20;
/// Requests are served one at a time, so a tool that has stalled is given up.
const PATIENCE: Duration = Duration::from_secs(30);
const FAILED: i32 = 1;
const BAD_VERSION: i32 = 101;

static AGENT_PROPERTIES: KnownMethod =
    KnownMethod::new("jdk/internal/vm/VMSupport", "serializeAgentPropertiesToByteArray", "()[B");

/// A status other than zero, and one line that explains it.
struct Refusal(i32, String);

fn socket_path() -> PathBuf {
    Path::new(super::TEMPORARY_DIRECTORY).join(format!(".java_pid{}", process::id()))
}

/// A killed process that had this one's id may have left one, and a tool that finds it sends no signal.
pub(super) fn remove_stale_socket() {
    let _seldom_there = fs::remove_file(socket_path());
}

/// Starts listening if that is what a `SIGQUIT` was sent for, and returns whether it was.
pub fn answer_signal(t: &mut Thread) -> bool {
    let (path, files) = (socket_path(), &library().state.exit_files);
    // Root may start the listener, which can then tell it why it is refused.
    let has_request = |directory| {
        let request = fs::symlink_metadata(format!("{directory}/.attach_pid{}", process::id()));
        request.is_ok_and(|request| [own_user(), 0].contains(&request.uid()))
    };
    let is_listening = files.has(&path) && path.exists();
    if library().options.watching.refuses_attach
        || is_listening
        || ![".", super::TEMPORARY_DIRECTORY].into_iter().any(has_request)
    {
        return false;
    }
    let started = t.blocking(|| files.add(&path, || listen(&path))).map_err(|error| error.to_string());
    let started = started.and_then(|listener| {
        let group = library().system_group(t);
        let spawned = java_thread::spawn_daemon(t, group, "Attach Listener", move |t| serve(t, &listener));
        spawned.inspect_err(|_| remove_stale_socket()).map_err(|thrown| summary(t, thrown))
    });
    if let Err(problem) = started {
        molt_vm::say!("molt: cannot let a tool attach at {}: {problem}", path.display());
    }
    true
}

/// The socket gets its name only when it is private.
fn listen(path: &Path) -> io::Result<UnixListener> {
    let staged = path.with_added_extension("tmp");
    let _seldom_there = fs::remove_file(&staged);
    let listener = UnixListener::bind(&staged)?;
    let named =
        fs::set_permissions(&staged, Permissions::from_mode(0o600)).and_then(|()| fs::rename(&staged, path));
    named.inspect_err(|_| _ = fs::remove_file(&staged)).map(|()| listener)
}

fn serve(t: &mut Thread, listener: &UnixListener) -> Result<()> {
    loop {
        let Ok((mut stream, _)) = t.blocking(|| listener.accept()) else {
            // The process may be out of file descriptors for now.
            t.blocking(|| std::thread::sleep(Duration::from_millis(100)));
            continue;
        };
        let outcome = t.blocking(|| read_request(&stream)).and_then(|[operation, arguments @ ..]| {
            t.scope(|t| {
                perform(t, &operation, &arguments).map_err(|thrown| Refusal(FAILED, summary(t, thrown)))
            })
        });
        let (status, text) =
            outcome.map_or_else(|Refusal(status, line)| (status, line + "\n"), |text| (0, text));
        let _the_tool_may_have_gone = t.blocking(|| write!(stream, "{status}\n{text}"));
    }
}

/// The exception's class and message.
fn summary(t: &Thread, thrown: molt_vm::Thrown) -> String {
    describe(catch(t, thrown).get(t)).lines().next().unwrap_or_default().into()
}

fn read_request(stream: &UnixStream) -> std::result::Result<[String; 4], Refusal> {
    let broken = |error: io::Error| Refusal(FAILED, format!("the request could not be read: {error}"));
    if peer_user(stream).map_err(broken)? != own_user() {
        return Err(Refusal(FAILED, format!("only the process's own user, {}, may attach", own_user())));
    }
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).map_err(broken)?;
    let mut reader = BufReader::new(stream.take(LONGEST_REQUEST));
    let mut next = || {
        let mut word = Vec::new();
        reader.read_until(0, &mut word).map_err(broken)?;
        if word.pop() != Some(0) {
            return Err(Refusal(
                FAILED,
                format!("the request is cut short, or over {LONGEST_REQUEST} bytes"),
            ));
        }
        String::from_utf8(word).map_err(|_| Refusal(FAILED, "the request is not UTF-8".into()))
    };
    if next()? != VERSION {
        return Err(Refusal(BAD_VERSION, format!("Molt speaks version {VERSION} of the attach protocol")));
    }
    Ok([next()?, next()?, next()?, next()?])
}

fn peer_user(stream: &UnixStream) -> io::Result<libc::uid_t> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the option's value has that type and size.
    let status = unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    if status == 0 { Ok(peer.uid) } else { Err(io::Error::last_os_error()) }
}

fn perform(t: &mut Thread, operation: &str, [first, second, third]: &[String; 3]) -> Result<String> {
    let refuse = |t: &mut Thread, what: &str| {
        Err(throw(t, Throwable::UnsupportedOperationException, format_args!("Molt does not support {what}")))
    };
    match operation {
        "getversion" => Ok(VERSION.into()),
        "jcmd" => command::execute(t, &COMMANDS.iter().collect::<Vec<_>>(), first),
        "properties" => commands::system_properties(t),
        "agentProperties" => text_from(t, &AGENT_PROPERTIES, &[]),
        "threaddump" => Ok(thread_dump(t)),
        "datadump" => {
            thread_dump::print(t);
            Ok(String::new())
        }
        "inspectheap" => {
            let histogram = heap_reports::histogram(t, first != "-all")?;
            if second.is_empty() {
                return Ok(histogram);
            }
            let saved = t.blocking(|| fs::File::create_new(second)?.write_all(histogram.as_bytes()));
            saved.map_err(|error| throw(t, Throwable::IOException, format_args!("{second}: {error}")))?;
            Ok(format!("Heap inspection file created: {second}\n"))
        }
        "dumpheap" if !third.is_empty() => refuse(t, "compressed heap dumps"),
        "dumpheap" => heap_reports::dump(t, first, second != "-all"),
        "load" if first == "instrument" => Ok(library().agents.load_by_attach(t, third) + "\n"),
        "load" => refuse(t, "native JVMTI agents"),
        "printflag" => match library().flag(first) {
            Some(flag) => Ok(format!("{flag}\n")),
            None => refuse(t, &format!("the flag '{first}'")),
        },
        "setflag" => refuse(t, "changing a flag while it runs"),
        _ => refuse(t, &format!("the attach operation '{operation}'")),
    }
}
