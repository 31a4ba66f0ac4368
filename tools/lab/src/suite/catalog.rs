//! The suite's programs. Their drivers are in `suite/`.

use std::path::{Path, PathBuf};

pub struct Entry {
    pub name: &'static str,
    pub driver: &'static str,
    /// Debian's, which brings in all of the jars.
    pub package: Option<&'static str>,
    /// From `/usr/share/java`, without `.jar`.
    jars: &'static [&'static str],
    pub about: &'static str,
}

impl Entry {
    pub fn jars(&self) -> impl Iterator<Item = PathBuf> {
        self.jars.iter().map(|name| Path::new("/usr/share/java").join(format!("{name}.jar")))
    }

    pub fn missing_package(&self) -> Option<&'static str> {
        self.package.filter(|_| !self.jars().all(|jar| jar.exists()))
    }
}

const BATIK: [&str; 3] = ["batik-all", "xml-apis-ext", "xmlgraphics-commons"];

macro_rules! entries {
    ($($name:literal $driver:literal $about:literal $(from $package:literal $jars:expr)?;)*) => {
        &[$(Entry {
            name: $name,
            driver: $driver,
            about: $about,
            package: [$(Some($package),)? None][0],
            jars: [$($jars.as_slice(),)? &[]][0],
        }),*]
    };
}

pub const ALL: &[Entry] = entries! {
    "javac" "JavacProject" "compiles a project";
    "h2" "H2Bank" "serves payments" from "libh2-java" ["h2"];
    "derby" "DerbyBank" "serves payments" from "libderby-java" ["derby"];
    "lucene" "LuceneSearch" "serves searches"
        from "liblucene8-java" ["../maven-repo/org/apache/lucene/lucene-core/8.x/lucene-core-8.x"];
    "tomcat" "TomcatShop" "serves a shop's sessions" from "libtomcat10-java" [
        "tomcat10-catalina", "tomcat10-coyote", "tomcat10-util", "tomcat10-util-scan", "tomcat10-juli", "tomcat10-api",
        "tomcat10-servlet-api", "tomcat10-annotations-api", "tomcat10-jaspic-api", "tomcat10-jni",
    ];
    "xalan" "XalanReport" "transforms XML" from "libxalan2-java" ["xalan2"];
    "fop" "FopBook" "typesets a book"
        from "libfop-java" ["fop", "commons-io", "commons-logging", "fontbox2", BATIK[0], BATIK[1], BATIK[2]];
    "batik" "BatikPicture" "draws an SVG" from "libbatik-java" BATIK;
    "sunflow" "SunflowScene" "traces rays" from "libsunflow-java" ["sunflow", "janino", "commons-compiler"];
    "zxing" "ZxingCodes" "reads barcodes" from "libzxing-core-java" ["core"];
    "rhino" "RhinoScript" "runs JavaScript" from "librhino-java" ["rhino"];
    "clojure" "ClojureMaps" "updates a persistent map"
        from "libclojure-java" ["../maven-repo/org/clojure/clojure/1.x/clojure-1.x"];
    "classes" "PluginChurn" "loads and drops classes";
    "vthreads" "VirtualChat" "parks virtual threads";
};
