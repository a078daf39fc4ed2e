//! What every page of the storefront has in common.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::input::{check_name, check_web_url};
use crate::language::{Language, Message};
use crate::{Error, Result};

const MAX_LINKS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Shop {
    #[schema(min_length = 1, max_length = 100)]
    pub name: Option<String>,
    /// Shown in place of the name.
    pub logo_url: Option<String>,
    /// The colour of buttons. Their text is black or white, whichever is easier to read.
    #[schema(example = "#0a5c36")]
    pub accent_color: Option<String>,
    /// A BCP 47 tag, for the sales that name none. By default `en`.
    pub language: Option<String>,
    /// The storefront's public address, for shared links and calendar entries.
    #[schema(example = "https://drops.example.com")]
    pub url: Option<String>,
    /// For the foot of each page, such as terms and privacy.
    #[schema(max_items = 10)]
    pub links: Vec<Link>,
    /// By language, then by name. They replace the page's own, or bring a language that it lacks.
    pub messages: BTreeMap<String, BTreeMap<String, Message>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    #[schema(min_length = 1, max_length = 100)]
    pub label: String,
    pub url: String,
}

impl Shop {
    pub fn check(&self) -> Result<()> {
        self.name.iter().try_for_each(|name| check_name("name", name, 100))?;
        self.logo_url.iter().try_for_each(|url| check_web_url("logo_url", url))?;
        self.url.iter().try_for_each(|url| check_web_url("url", url))?;
        self.language.iter().try_for_each(|tag| Language::parse("language", tag).map(drop))?;
        if self.accent_color.is_some() && self.accent().is_none() {
            return Err(Error::invalid("accent_color", "must be a colour such as #0a5c36"));
        } else if self.links.len() > MAX_LINKS {
            return Err(Error::invalid("links", format!("must be at most {MAX_LINKS} in number")));
        }
        for (at, Link { label, url }) in self.links.iter().enumerate() {
            check_name(&format!("links[{at}].label"), label, 100)?;
            check_web_url(&format!("links[{at}].url"), url)?;
        }
        for (tag, messages) in &self.messages {
            Language::parse(&format!("messages.{tag}"), tag)?;
            messages.iter().try_for_each(|(name, message)| {
                message.check(&format!("messages.{tag}.{name}"), name)
            })?;
        }
        Ok(())
    }

    /// Red, green and blue.
    pub fn accent(&self) -> Option<[u8; 3]> {
        let digits = self.accent_color.as_ref()?.strip_prefix('#')?;
        let digits: String = if digits.len() == 3 {
            digits.chars().flat_map(|digit| [digit; 2]).collect()
        } else {
            digits.into()
        };
        hex::decode(digits).ok()?.try_into().ok()
    }
}
