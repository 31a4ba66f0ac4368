//! The first major version of each Java release that changed the format, and the versions that Molt reads.

use crate::FormatError;

pub const JAVA_1: u16 = 45;
pub const JAVA_1_3: u16 = 47;
pub const JAVA_5: u16 = 49;
pub const JAVA_6: u16 = 50;
pub const JAVA_7: u16 = 51;
pub const JAVA_8: u16 = 52;
pub const JAVA_9: u16 = 53;
pub const JAVA_11: u16 = 55;
pub const JAVA_12: u16 = 56;
pub const JAVA_16: u16 = 60;
pub const JAVA_17: u16 = 61;
/// The class file version of Java 25.
pub const LATEST_MAJOR_VERSION: u16 = 69;
pub const PREVIEW_MINOR_VERSION: u16 = 0xffff;

pub fn check(major: u16, minor: u16) -> Result<(), FormatError> {
    let problem = if major > LATEST_MAJOR_VERSION {
        format!(
            "has been compiled by a more recent version of the Java Runtime (class file version \
             {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to \
             {LATEST_MAJOR_VERSION}.0"
        )
    } else if major < JAVA_1 {
        format!("has the invalid major version {major}")
    } else if major < JAVA_12 || minor == 0 {
        return Ok(());
    } else if minor != PREVIEW_MINOR_VERSION {
        format!("has the invalid minor version {major}.{minor}")
    } else if major != LATEST_MAJOR_VERSION {
        format!("uses the preview features of another release (class file version {major}.{minor})")
    } else {
        return Ok(());
    };
    Err(FormatError::UnsupportedVersion(problem))
}
