//! `-Xlog[:SELECTIONS[:OUTPUT[:DECORATORS[:OPTIONS]]]]`: which lines go where.

use molt_gc_api::parse_size;

/// How much detail a line is. An output takes the lines at or above its level for their topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Trace,
    Debug,
    Info,
    /// Molt's warnings and errors go to standard error, so those two levels mean this too.
    Off,
}

impl Level {
    const NAMES: [(&str, Self); 6] = [
        ("trace", Self::Trace),
        ("debug", Self::Debug),
        ("info", Self::Info),
        ("off", Self::Off),
        ("warning", Self::Off),
        ("error", Self::Off),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// A set of tags that Molt logs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Gc,
    Start,
    Phases,
    Heap,
    Metaspace,
    Cpu,
    References,
    Statistics,
    Stall,
    Safepoint,
    ClassLoad,
    ClassUnload,
}

impl Topic {
    const TAGS: [&str; 12] = [
        "gc",
        "gc,start",
        "gc,phases",
        "gc,heap",
        "gc,metaspace",
        "gc,cpu",
        "gc,ref",
        "gc,stats",
        "gc,stall",
        "safepoint",
        "class,load",
        "class,unload",
    ];

    pub fn tags(self) -> &'static str {
        Self::TAGS[self as usize]
    }
}

/// What a line can start with, in the order in which it is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Decorator {
    Time,
    UtcTime,
    Uptime,
    TimeMillis,
    UptimeMillis,
    TimeNanos,
    UptimeNanos,
    Hostname,
    Pid,
    Tid,
    Level,
    Tags,
}

impl Decorator {
    fn parse(name: &str) -> Result<Self, Expected> {
        Ok(match name {
            "time" | "t" => Self::Time,
            "utctime" | "utc" => Self::UtcTime,
            "uptime" | "u" => Self::Uptime,
            "timemillis" | "tm" => Self::TimeMillis,
            "uptimemillis" | "um" => Self::UptimeMillis,
            "timenanos" | "tn" => Self::TimeNanos,
            "uptimenanos" | "un" => Self::UptimeNanos,
            "hostname" | "hn" => Self::Hostname,
            "pid" | "p" => Self::Pid,
            "tid" | "ti" => Self::Tid,
            "level" | "l" => Self::Level,
            "tags" | "tg" => Self::Tags,
            _ => return Err("none, or decorators such as time,uptime,pid,level,tags"),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Stdout,
    Stderr,
    /// A path, in which `%p` stands for the process and `%t` for the time.
    File(String),
}

/// What the user should have given, as the end of an error message.
type Expected = &'static str;

#[derive(Clone, Debug)]
pub(crate) struct OutputConfig {
    pub target: Target,
    pub decorators: Vec<Decorator>,
    /// How many older files are kept; with none, the file is overwritten and grows without limit.
    pub file_count: u32,
    /// The size at which a file is set aside; zero for never.
    pub file_size: usize,
    levels: [Level; Topic::TAGS.len()],
}

impl OutputConfig {
    pub fn takes(&self, topic: Topic, level: Level) -> bool {
        level >= self.levels[topic as usize]
    }

    /// Applies `TAG[+TAG...][*][=LEVEL]`, and returns `false` if it asks for lines that Molt lacks.
    fn select(&mut self, selection: &str) -> Result<bool, Expected> {
        let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
        let (_, level) = *Level::NAMES
            .iter()
            .find(|(name, _)| *name == level)
            .ok_or("one of the levels off, trace, debug, info, warning and error")?;
        let (tags, is_open) = tags.strip_suffix('*').map_or((tags, false), |tags| (tags, true));
        let has = |set: &str, separator, tag| set.split(separator).any(|member| member == tag);
        let mut matched = false;
        for (topic, selected) in Topic::TAGS.into_iter().zip(&mut self.levels) {
            let has_all = tags.split('+').all(|tag| has(topic, ',', tag));
            if tags == "all" || has_all && (is_open || topic.split(',').all(|tag| has(tags, '+', tag))) {
                (*selected, matched) = (level, true);
            }
        }
        Ok(matched || level == Level::Off)
    }

    fn set_option(&mut self, option: &str) -> Option<()> {
        match option.split_once('=')? {
            ("filecount", count) => self.file_count = count.parse().ok()?,
            ("filesize", size) => self.file_size = parse_size(size)?,
            // Every message is one line.
            ("foldmultilines", _) => {}
            _ => return None,
        }
        Some(())
    }
}

/// The outputs that the command line has asked for.
#[derive(Clone, Debug, Default)]
pub struct LogConfig {
    pub(crate) outputs: Vec<OutputConfig>,
}

impl LogConfig {
    /// Applies what follows `-Xlog:`. Returns the selections that match nothing that Molt logs.
    ///
    /// # Errors
    /// What should have been given in place of a malformed part.
    pub fn apply(&mut self, text: &str) -> Result<Vec<String>, Expected> {
        let mut is_quoted = false;
        let mut parts = text.split(|character| {
            is_quoted ^= character == '"';
            character == ':' && !is_quoted
        });
        let [selections, target, decorators, options] = [(); 4].map(|()| parts.next().unwrap_or_default());
        if parts.next().is_some() {
            return Err(
                "SELECTIONS:OUTPUT:DECORATORS:OPTIONS, with quotes around a file name that has a colon",
            );
        }
        if selections == "disable" {
            self.outputs.clear();
            return Ok(Vec::new());
        }
        let output = self.output(match target {
            "" | "stdout" => Target::Stdout,
            "stderr" => Target::Stderr,
            "file=" => return Err("a file name after file="),
            file => Target::File(file.strip_prefix("file=").unwrap_or(file).trim_matches('"').to_owned()),
        });
        if !decorators.is_empty() {
            let names = decorators.split(',').filter(|_| decorators != "none");
            output.decorators = names.map(Decorator::parse).collect::<Result<_, _>>()?;
            output.decorators.sort();
            output.decorators.dedup();
        }
        for option in options.split(',').filter(|option| !option.is_empty()) {
            output.set_option(option).ok_or("output options such as filecount=5,filesize=20m")?;
        }
        let mut unmatched = Vec::new();
        for selection in if selections.is_empty() { "all" } else { selections }.split(',') {
            if !output.select(&selection.to_ascii_lowercase())? {
                unmatched.push(selection.to_owned());
            }
        }
        Ok(unmatched)
    }

    fn output(&mut self, target: Target) -> &mut OutputConfig {
        let index = self.outputs.iter().position(|output| output.target == target).unwrap_or_else(|| {
            self.outputs.push(OutputConfig {
                target,
                decorators: vec![Decorator::Uptime, Decorator::Level, Decorator::Tags],
                file_count: 5,
                file_size: 20 << 20,
                levels: [Level::Off; _],
            });
            self.outputs.len() - 1
        });
        &mut self.outputs[index]
    }

    /// Whether it prints what `-verbose:gc` does.
    pub fn is_verbose_gc(&self) -> bool {
        self.takes(Topic::Gc, Level::Info)
    }

    /// Whether it prints what `-verbose:class` does.
    pub fn is_verbose_class(&self) -> bool {
        self.takes(Topic::ClassLoad, Level::Info)
    }

    /// Whether any output takes such lines.
    pub(crate) fn takes(&self, topic: Topic, level: Level) -> bool {
        self.outputs.iter().any(|output| output.takes(topic, level))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(texts: &[&str]) -> LogConfig {
        let mut config = LogConfig::default();
        texts.iter().for_each(|text| assert_eq!(config.apply(text), Ok(Vec::new()), "{text}"));
        config
    }

    #[test]
    fn a_selection_matches_its_own_tags_or_with_a_star_any_more() {
        let takes = |text, topic, level| applied(&[text]).takes(topic, level);
        assert!(takes("gc", Topic::Gc, Level::Info) && !takes("gc", Topic::Heap, Level::Info));
        assert!(takes("gc*", Topic::Heap, Level::Info) && !takes("gc*", Topic::Heap, Level::Debug));
        assert!(takes("phases+gc=debug", Topic::Phases, Level::Debug));
        assert!(!takes("gc+phases=debug", Topic::Phases, Level::Trace));
        assert!(!takes("gc+phases=debug", Topic::Gc, Level::Info));
        assert!(!takes("gc*,gc+heap=off", Topic::Heap, Level::Info));
        assert!(takes("", Topic::ClassLoad, Level::Info) && !takes("all=warning", Topic::Gc, Level::Info));
        assert!(applied(&["gc", "disable"]).outputs.is_empty());
    }

    #[test]
    fn settings_for_one_output_add_up() {
        let config =
            applied(&["gc:file=\"a:b.log\":tags,t:filecount=2,filesize=1k", "safepoint:\"a:b.log\""]);
        let [output] = &config.outputs[..] else { panic!("{config:?}") };
        assert_eq!(output.target, Target::File("a:b.log".into()));
        assert_eq!(output.decorators, [Decorator::Time, Decorator::Tags]);
        assert_eq!((output.file_count, output.file_size), (2, 1024));
        assert!(output.takes(Topic::Gc, Level::Info) && output.takes(Topic::Safepoint, Level::Info));
    }

    #[test]
    fn mistakes_are_refused_and_absent_tags_are_named() {
        for text in ["gc=loud", "gc::colour", "gc:a.log::filecount=many", "gc:file=", "gc:a:u:filecount=1:x"]
        {
            assert!(LogConfig::default().apply(text).is_err(), "{text}");
        }
        assert_eq!(LogConfig::default().apply("gc,jit*,cds=off"), Ok(vec!["jit*".into()]));
    }
}
