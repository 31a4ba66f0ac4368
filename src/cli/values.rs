//! The values that options take.

use molt_vm::UnloadPolicy;

use super::UsageError;

/// An option's value, with the option as typed for the error message.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub flag: &'a str,
    pub text: &'a str,
}

impl Value<'_> {
    pub fn invalid(self, expected: &'static str) -> UsageError {
        UsageError::BadValue { flag: self.flag.to_owned(), expected }
    }

    pub fn size(self) -> Result<usize, UsageError> {
        molt_gc_api::parse_size(self.text).ok_or_else(|| self.invalid("a size such as 512k, 64m or 2g"))
    }

    pub fn count(self) -> Result<u32, UsageError> {
        self.text
            .parse()
            .ok()
            .filter(|&count| count > 0)
            .ok_or_else(|| self.invalid("a whole number above zero"))
    }

    pub fn number(self) -> Result<u32, UsageError> {
        self.text.parse().map_err(|_| self.invalid("a whole number"))
    }

    pub fn percent(self) -> Result<f64, UsageError> {
        let percent = self.text.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
        percent.ok_or_else(|| self.invalid("a number from 0 to 100"))
    }

    pub fn unload_policy(self) -> Result<UnloadPolicy, UsageError> {
        match self.text {
            "never" => Ok(UnloadPolicy::Never),
            "always" => Ok(UnloadPolicy::Always),
            "on-change" => Ok(UnloadPolicy::OnChange { threshold: 1 }),
            other if let Some(text) = other.strip_prefix("on-change:") => {
                Ok(UnloadPolicy::OnChange { threshold: Value { text, ..self }.count()? as usize })
            }
            _ => Err(self.invalid("never, always, on-change or on-change:COUNT")),
        }
    }
}
