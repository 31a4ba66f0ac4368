//! Declaring a collector's options.

/// Declares a constant for each option, and `ALL`, the list for [`CollectorFactory::options`](molt_gc_api::CollectorFactory).
/// An option has its help, its name, its kind, its default, and any spellings that other JVMs have for it.
/// Options that are declared elsewhere join the list after `and`.
///
/// ```
/// # use molt_gc_api::OptionKind::Integer;
/// molt_gc_kit::options! {
///     /// how many collections an object survives before it is promoted
///     AGE = "age": Integer(0, 15), "3", "-XX:MaxTenuringThreshold";
///     and molt_gc_kit::generational::options::NEW_RATIO
/// }
/// assert_eq!(ALL.iter().map(|option| option.name).collect::<Vec<_>>(), ["age", "new-ratio"]);
/// ```
#[macro_export]
macro_rules! options {
    ($(#[doc = $help:literal] $option:ident = $name:literal: $kind:expr, $default:literal $(, $spelling:literal)*;)*
     $(and $($other:expr),*)?) => {
        $(#[doc = $help]
        pub const $option: molt_gc_api::OptionSpec = molt_gc_api::OptionSpec {
            name: $name,
            kind: $kind,
            default: $default,
            help: $help.trim_ascii_start(),
            spellings: &[$($spelling),*],
        };)*

        /// Every option that is declared here.
        pub const ALL: &[molt_gc_api::OptionSpec] = &[$($option,)* $($($other),*)?];
    };
}
