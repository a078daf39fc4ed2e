//! Checks of what a client sends. Each refusal names its field.

use std::ops::RangeInclusive;

use chrono::{Datelike, Timelike};
use serde::Deserializer;
use serde::de::DeserializeOwned;

use crate::{DateTime, Error, Result};

const MAX_LINE_BYTES: usize = 255;

/// Keeps track of the field that it is reading, which makes it slower than plain serde.
pub fn read<'de, T: DeserializeOwned>(from: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(from).map_err(|error| {
        let (path, reason) = (error.path().to_string(), error.inner().to_string());
        let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
        // A missing field has no path, but serde quotes its name.
        let field = if path == "." { reason.split('`').nth(1).unwrap_or("body") } else { &path };
        Error::invalid(field, reason)
    })
}

/// Accepts one short line of text.
pub fn check_line(field: &str, text: &str) -> Result<()> {
    if text.is_empty() || text.len() > MAX_LINE_BYTES {
        return Err(Error::invalid(field, format!("must be 1 to {MAX_LINE_BYTES} bytes long")));
    }
    check_text(field, text, MAX_LINE_BYTES, &[])
}

/// `allowed` are the control characters that the text may have.
pub fn check_text(field: &str, text: &str, most: usize, allowed: &[char]) -> Result<()> {
    if text.chars().count() > most {
        return Err(Error::invalid(field, format!("must be at most {most} characters long")));
    }
    if text.contains(|c: char| c.is_control() && !allowed.contains(&c)) {
        return Err(Error::invalid(field, "must not contain control characters"));
    }
    Ok(())
}

pub fn check_name(field: &str, text: &str, most: usize) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(field, "must not be empty"));
    }
    check_text(field, text, most, &[])
}

pub fn check_web_url(field: &str, text: &str) -> Result<()> {
    check_text(field, text, 2_000, &[])?;
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err(Error::invalid(field, "must be an http:// or https:// URL")),
    }
}

pub fn check_time(field: &str, time: Option<DateTime>) -> Result<()> {
    let Some(time) = time else { return Ok(()) };
    if !(1970..=9999).contains(&time.year()) {
        return Err(Error::invalid(field, "must be in the years 1970 to 9999"));
    }
    if time.nanosecond() >= 1_000_000_000 {
        return Err(Error::invalid(field, "must not be a leap second"));
    }
    Ok(())
}

pub fn check_range(field: &str, value: i64, range: RangeInclusive<i64>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("must be from {} to {}", range.start(), range.end())))
}
