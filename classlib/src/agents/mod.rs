//! Java agents: starting them, and passing class files through their transformers.
//!
//! The JDK's `InstrumentationImpl` keeps an agent's transformers and calls its entry point. Its C half is a JVMTI
//! agent, whose place this module takes.

mod manifest;
mod transform;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use molt_classfile::Utf8;
use molt_vm::heap::heap;
use molt_vm::model::Method;
use molt_vm::redefine::expect_redefinition;
use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::{call_virtual, catch, halt, new_string, require, throw};
use molt_vm::{Global, MethodRef, Result, Thread, Throwable, Thrown};
use parking_lot::{Mutex, RwLock};

use crate::boot_path::BootPath;
use crate::launch_options::AgentOptions;
use manifest::Manifest;

pub use manifest::BadAgent;

const INSTRUMENTATION: &str = "sun/instrument/InstrumentationImpl";
const ENTRY_POINT: &str = "(Ljava/lang/String;Ljava/lang/String;)V";

static NEW_INSTRUMENTATION: KnownMethod = KnownMethod::new(INSTRUMENTATION, "<init>", "(JZZZ)V");
static PREMAIN: KnownMethod = KnownMethod::new(INSTRUMENTATION, "loadClassAndCallPremain", ENTRY_POINT);
static AGENTMAIN: KnownMethod = KnownMethod::new(INSTRUMENTATION, "loadClassAndCallAgentmain", ENTRY_POINT);
static LOAD_MODULE: KnownMethod =
    KnownMethod::new("jdk/internal/module/Modules", "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;");
static SYSTEM_LOADER: KnownMethod =
    KnownMethod::new("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;");
static PRINT_TRACE: KnownMethod = KnownMethod::new("java/lang/Throwable", "printStackTrace", "()V");

pub struct Agents {
    pub boot_path: BootPath,
    dynamic_loading: Option<bool>,
    /// Those of the command line, with their options, until the library is up.
    waiting: Mutex<Vec<(Manifest, Option<String>)>>,
    /// In the order in which they transform. An `InstrumentationImpl` knows its agent's position.
    started: RwLock<Vec<Arc<Agent>>>,
}

pub struct Agent {
    pub manifest: Manifest,
    instrumentation: OnceLock<Global>,
    /// Those that cannot retransform, then those that can.
    pub transformers: [Transformers; 2],
    /// The carriers that are within one of its transformers.
    busy: Mutex<Vec<usize>>,
}

#[derive(Default)]
pub struct Transformers {
    pub exist: AtomicBool,
    pub native_prefixes: Mutex<Vec<String>>,
}

impl Agents {
    /// Reads the jars that the command line names, since the library must know the boot path as it boots.
    pub fn new(options: &AgentOptions) -> std::result::Result<Agents, BadAgent> {
        let boot_path = BootPath::default();
        options.boot_path.iter().for_each(|path| boot_path.append_leniently(path));
        let mut waiting = Vec::new();
        for (jar, options) in options.jars.iter().map(|argument| split_options(argument)) {
            let manifest = Manifest::read(jar, "Premain-Class")?;
            manifest.boot_path.iter().for_each(|path| boot_path.append_leniently(path));
            waiting.push((manifest, options.map(String::from)));
        }
        let (waiting, dynamic_loading) = (waiting.into(), options.dynamic_loading);
        Ok(Agents { boot_path, dynamic_loading, waiting, started: RwLock::default() })
    }

    pub fn get(&self, position: i64) -> Arc<Agent> {
        self.started.read()[position as usize].clone()
    }

    /// Runs each `premain`, and ends the process if one fails.
    pub fn start_waiting(&self, t: &mut Thread) {
        if self.dynamic_loading == Some(true) {
            expect_redefinition(t);
        }
        let waiting = std::mem::take(&mut *self.waiting.lock());
        for (manifest, options) in waiting {
            let jar = manifest.jar.clone();
            let started = t.scope(|t| {
                append_to_class_path(t, &jar)?;
                self.start(t, manifest, &PREMAIN, options.as_deref(), false)
            });
            if let Err(thrown) = started {
                report_failure(t, &jar, thrown);
                halt(t, 1);
            }
        }
    }

    /// Serves the attach request `load instrument`, whose argument is `JAR[=OPTIONS]`, and returns the reply.
    pub fn load_by_attach(&self, t: &mut Thread, argument: &str) -> String {
        const FAILED_TO_START: u8 = 102;
        if self.dynamic_loading == Some(false) {
            return "Dynamic agent loading is not enabled. \
                    Use -XX:+EnableDynamicAgentLoading to launch target VM."
                .into();
        }
        let (jar, options) = split_options(argument);
        let manifest = match Manifest::read(jar, "Agent-Class") {
            Ok(manifest) => manifest,
            Err(bad) => return bad.to_string(),
        };
        let started = t.scope(|t| {
            let module = new_string(t, "java.instrument")?;
            LOAD_MODULE.call(t, &[module.into()])?;
            append_to_class_path(t, jar)?;
            self.start_late(t, manifest, options, self.dynamic_loading.is_none())
        });
        let code = started.map_err(|thrown| report_failure(t, jar, thrown)).map_or(FAILED_TO_START, |()| 0);
        format!("return code: {code}")
    }

    /// Starts the agent in the jar of `-jar`.
    pub fn load_for_launcher(&self, t: &mut Thread, jar: &str) -> Result<()> {
        let manifest = Manifest::read(jar, "Launcher-Agent-Class");
        let manifest = manifest.map_err(|bad| throw(t, Throwable::InternalError, bad))?;
        self.start_late(t, manifest, Some(""), false)
    }

    fn start_late(
        &self,
        t: &mut Thread,
        manifest: Manifest,
        options: Option<&str>,
        warns: bool,
    ) -> Result<()> {
        manifest.boot_path.iter().for_each(|path| self.boot_path.append_leniently(path));
        self.start(t, manifest, &AGENTMAIN, options, warns)
    }

    fn start(
        &self,
        t: &mut Thread,
        manifest: Manifest,
        entry_point: &KnownMethod,
        options: Option<&str>,
        warns: bool,
    ) -> Result<()> {
        let Manifest { can_redefine, can_retransform, can_prefix_natives, .. } = manifest;
        if can_redefine || can_retransform {
            expect_redefinition(t);
        }
        let (instrumentation, transformers, busy) = Default::default();
        let agent = Arc::new(Agent { manifest, instrumentation, transformers, busy });
        let position = {
            let mut started = self.started.write();
            started.push(agent.clone());
            started.len() as i64 - 1
        };
        let arguments = [position.into(), can_redefine.into(), can_prefix_natives.into(), warns.into()];
        let instrumentation = NEW_INSTRUMENTATION.construct(t, &arguments)?;
        agent.instrumentation.get_or_init(|| heap().globals.strong.insert(instrumentation.get(t)));
        let class = new_string(t, &agent.manifest.class)?;
        let options = options.map(|options| new_string(t, options)).transpose()?;
        entry_point.call(t, &[instrumentation.into(), class.into(), options.into()]).map(drop)
    }

    /// The method that a transformer has put in front of a native one, which it gave a prefix. The native
    /// one is linked under that method's name.
    pub fn wrapper_of(&self, native: &Method) -> Option<MethodRef> {
        let (started, whole_name) = (self.started.read(), native.name().to_str());
        let mut name = &*whole_name;
        for transformers in
            [0, 1].iter().flat_map(|&sort| started.iter().map(move |it| &it.transformers[sort])).rev()
        {
            for prefix in transformers.native_prefixes.lock().iter().rev() {
                name = name.strip_prefix(prefix).unwrap_or(name);
            }
        }
        (name != whole_name).then_some(())?;
        let wrapper = native.class.declared_method(&Utf8::encode(name), native.descriptor())?;
        (!wrapper.flags.is_native() && wrapper.is_static() == native.is_static()).then_some(wrapper)
    }
}

fn split_options(argument: &str) -> (&str, Option<&str>) {
    argument.split_once('=').map_or((argument, None), |(jar, options)| (jar, Some(options)))
}

pub fn append_to_class_path(t: &mut Thread, jar: &str) -> Result<()> {
    let [name, descriptor] =
        ["appendToClassPathForInstrumentation", "(Ljava/lang/String;)V"].map(Utf8::from_ascii);
    let loader = SYSTEM_LOADER.call(t, &[])?;
    let class = require(t, loader.reference())?.get(t).class();
    let Some(append) = class.find_method(name, descriptor).filter(|method| !method.is_static()) else {
        let message = format_args!("the system class loader, a {class}, has no method {name}");
        return Err(throw(t, Throwable::UnsupportedOperationException, message));
    };
    let jar = new_string(t, jar)?;
    call_virtual(t, append, &[loader, jar.into()]).map(drop)
}

fn report_failure(t: &mut Thread, jar: &str, thrown: Thrown) {
    molt_vm::say!("molt: the agent {jar} failed to start");
    t.scope(|t| {
        let exception = catch(t, thrown);
        let _unprintable = PRINT_TRACE.call(t, &[exception.into()]).map_err(|thrown| catch(t, thrown));
    });
}
