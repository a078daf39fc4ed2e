use axum::http::Uri;
use chrono_tz::Tz;
use domain::{Error, Result};
use encoding_rs::Encoding;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use web::{Query, Reply};

use super::columns::{FIELD_NAMES, field_named};
use super::times::DateOrder;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Parameters {
    /// Check everything, and create nothing.
    #[serde(default)]
    dry_run: bool,
    /// For times without an offset: a name such as Europe/Berlin.
    time_zone: Option<String>,
    /// For a file that is not UTF-8 and has no byte order mark: a name such as windows-1252.
    encoding: Option<String>,
    /// For a product export.
    #[param(inline)]
    from: Option<Platform>,
    /// For a date such as 03/04/2027.
    #[param(inline)]
    date_order: Option<DateOrder>,
    /// `FIELD=HEADING` reads a field from that column, and `skip=HEADING` leaves a column out.
    #[serde(default)]
    column: Vec<String>,
    /// `FIELD=VALUE` gives every sale that value.
    #[serde(default)]
    set: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Shopify,
    Woocommerce,
}

pub struct Options {
    pub dry_run: bool,
    pub zone: Option<Tz>,
    pub encoding: &'static Encoding,
    pub from: Option<Platform>,
    pub date_order: Option<DateOrder>,
    /// A field and its heading. A column that is skipped has no field.
    pub columns: Vec<(Option<&'static str>, String)>,
    pub values: Vec<(&'static str, String)>,
}

impl Options {
    pub fn from_query(uri: &Uri) -> Reply<Self> {
        // The parser of queries takes no name twice.
        let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let (repeated, single): (Vec<_>, Vec<_>) =
            pairs.partition(|(name, _)| name == "column" || name == "set");
        let single =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(single).finish();
        let all = |wanted: &str| {
            repeated
                .iter()
                .filter(|(name, _)| name == wanted)
                .map(|(_, text)| text.to_string())
                .collect()
        };
        Ok(Parameters { column: all("column"), set: all("set"), ..Query::parse(&single)? }
            .checked()?)
    }
}

impl Parameters {
    fn checked(self) -> Result<Options> {
        let zone = self.time_zone.map(|name| Tz::from_str_insensitive(&name)).transpose();
        let encoding = Encoding::for_label(self.encoding.as_deref().unwrap_or("utf-8").as_bytes());
        let column = |text: &String| match text.strip_prefix("skip=") {
            Some(heading) => Ok((None, heading.into())),
            None => assignment("column", text).map(|(field, heading)| (Some(field), heading)),
        };
        Ok(Options {
            dry_run: self.dry_run,
            zone: zone.map_err(|_| {
                Error::invalid("time_zone", "must be a name such as Europe/Berlin or UTC")
            })?,
            encoding: encoding
                .ok_or_else(|| Error::invalid("encoding", "must be a name such as windows-1252"))?,
            from: self.from,
            date_order: self.date_order,
            columns: self.column.iter().map(column).collect::<Result<_>>()?,
            values: self.set.iter().map(|text| assignment("set", text)).collect::<Result<_>>()?,
        })
    }
}

fn assignment(option: &str, text: &str) -> Result<(&'static str, String)> {
    let read = text
        .split_once('=')
        .and_then(|(field, rest)| Some((field_named(field)?, rest.trim().into())));
    read.ok_or_else(|| {
        Error::invalid(
            option,
            format!(
                "{text:?} must begin with one of these and an equals sign: {}",
                FIELD_NAMES.join(", ")
            ),
        )
    })
}
