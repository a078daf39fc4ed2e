//! The flags that `sale create` and `sale edit` both take: one for each of a sale's fields.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use domain::{DateTime, FIELDS, Field, FieldKind, JsonObject, Sale, money};
use serde_json::{Value, json};

/// The text of each flag that was given, by its field's name.
pub struct FieldFlags(HashMap<&'static str, String>);

fn flag_name(field: &Field) -> String {
    field.name_as_text().replace('_', "-")
}

fn flag(field: &'static Field) -> Arg {
    let (value, example) = match field.kind {
        FieldKind::Text | FieldKind::Currency => ("TEXT", ""),
        FieldKind::Images => (
            "URL [ALT]",
            " An address, then what it shows. Repeat it for each; `none` clears them.",
        ),
        FieldKind::Count => ("NUMBER", ""),
        FieldKind::YesOrNo => ("true|false", ""),
        FieldKind::Price => ("AMOUNT", " Such as 19.99."),
        FieldKind::Time => {
            ("TIME", " Such as 2027-03-01T09:00:00+01:00, or +90s, +5m or +2h from now.")
        }
    };
    let clearing = if field.clearable { " `none` clears it." } else { "" };
    let help = format!("{}{example}{clearing}", field.help);
    let flag = Arg::new(&*field.name).long(flag_name(field)).value_name(value).help(help);
    match field.kind {
        FieldKind::YesOrNo => flag.num_args(0..=1).default_missing_value("true"),
        FieldKind::Images => flag.action(ArgAction::Append),
        _ => flag,
    }
}

impl Args for FieldFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FIELDS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for FieldFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |field: &'static Field| {
            let lines: Vec<_> = matches.get_many::<String>(&field.name)?.cloned().collect();
            Some((&*field.name, lines.join("\n")))
        };
        Ok(Self(FIELDS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}

impl FieldFlags {
    /// Only the fields that were given. `sale` is the one being edited.
    pub fn into_json(self, sale: Option<&Sale>) -> Result<JsonObject> {
        let missing =
            FIELDS.iter().filter(|field| field.required && !self.0.contains_key(&*field.name));
        let missing: Vec<_> = missing.map(|field| format!("--{}", flag_name(field))).collect();
        ensure!(sale.is_some() || missing.is_empty(), "a new sale needs {}", missing.join(", "));
        let currency = self.0.get("currency").map(|code| code.to_uppercase());
        ensure!(
            currency.is_none() || self.0.contains_key("price_minor"),
            "a new currency needs its --price"
        );
        let currency =
            currency.or(sale.map(|sale| sale.fields.currency.clone())).unwrap_or_default();

        let given = FIELDS.iter().filter_map(|field| Some((field, self.0.get(&*field.name)?)));
        let read_flag = |(field, text): (&Field, &String)| {
            let value =
                read(field, text, &currency).with_context(|| format!("--{}", flag_name(field)))?;
            Ok((field.name.clone(), value))
        };
        given.map(read_flag).collect()
    }
}

fn read(field: &Field, text: &str, currency: &str) -> Result<Value> {
    Ok(match field.kind {
        _ if field.clearable && text == "none" => Value::Null,
        FieldKind::Text => text.into(),
        FieldKind::Images => {
            json!(domain::Image::from_lines(if text == "none" { "" } else { text }))
        }
        FieldKind::Currency => currency.into(),
        FieldKind::Count => text.parse::<i64>().context("it takes a whole number")?.into(),
        FieldKind::YesOrNo => text.parse::<bool>().context("it takes true or false")?.into(),
        FieldKind::Price => {
            money::to_minor(text, currency).map_err(|reason| anyhow!(reason))?.into()
        }
        FieldKind::Time => json!(time(text)?),
    })
}

fn time(text: &str) -> Result<DateTime> {
    let time = match text.strip_prefix('+') {
        Some(delay) => Utc::now()
            .checked_add_signed(chrono::TimeDelta::from_std(humantime::parse_duration(delay)?)?),
        None => text.parse().ok(),
    };
    time.with_context(|| {
        format!("{text:?} is not a time with its zone, such as 2027-03-01T09:00:00+01:00")
    })
}

/// `42=30`, or with a label `42=30:EU 42`.
pub fn variant(text: &str) -> Result<domain::NewVariant> {
    let after_each_sign = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let read = |(id, rest): (&str, &str)| {
        let (stock, label) =
            rest.split_once(':').map_or((rest, None), |(stock, label)| (stock, Some(label.into())));
        Some(domain::NewVariant { id: id.into(), label, stock: stock.parse().ok()? })
    };
    after_each_sign
        .filter_map(read)
        .next()
        .context("expected ID=STOCK or ID=STOCK:LABEL, such as 42=30")
}
