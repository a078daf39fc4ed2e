//! The storefront's words. `messages/` has a file for each language, and English is the original.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use unic_langid::{CharacterDirection, LanguageIdentifier};
use utoipa::ToSchema;

use crate::input::check_name;
use crate::{Error, Result};

pub const ENGLISH: &str = "en";
pub const MESSAGE_FILES: [(&str, &str); 5] = [
    (ENGLISH, include_str!("../messages/en.json")),
    ("ar", include_str!("../messages/ar.json")),
    ("de", include_str!("../messages/de.json")),
    ("es", include_str!("../messages/es.json")),
    ("zh", include_str!("../messages/zh.json")),
];
const PLURAL_FORMS: [&str; 6] = ["zero", "one", "two", "few", "many", "other"];

pub static BUILT_IN: LazyLock<BTreeMap<&str, Messages>> = LazyLock::new(|| {
    let read =
        |(language, file)| (language, serde_json::from_str(file).expect("a test reads each file"));
    MESSAGE_FILES.map(read).into()
});

/// By name.
pub type Messages = BTreeMap<String, Message>;

/// Text with values such as `{count}` in it, or one such text for each plural form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a message must be text, or an object of plural forms")]
pub enum Message {
    Text(String),
    Plural(BTreeMap<String, String>),
}

impl Message {
    fn texts(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => vec![text],
            Self::Plural(forms) => forms.values().map(String::as_str).collect(),
        }
    }

    fn value_names(&self) -> impl Iterator<Item = &str> {
        let after_braces = self.texts().into_iter().flat_map(|text| text.split('{').skip(1));
        after_braces.filter_map(|rest| Some(rest.split_once('}')?.0))
    }

    /// A message may use only the values that the page gives to the English one.
    pub(crate) fn check(&self, field: &str, name: &str) -> Result<()> {
        let english = BUILT_IN[ENGLISH].get(name);
        let english = english.ok_or_else(|| {
            Error::invalid(field, "is not a message; `seckill shop messages` lists them")
        })?;
        let is_given = |value: &str| english.value_names().any(|given| given == value);
        if let Some(value) = self.value_names().find(|value| !is_given(value)) {
            return Err(Error::invalid(field, format!("has no value {{{value}}} to show")));
        }
        if let Self::Plural(forms) = self {
            if !is_given("count") {
                return Err(Error::invalid(field, "has no {count}, and so no plural forms"));
            } else if !forms.contains_key("other")
                || forms.keys().any(|form| !PLURAL_FORMS.contains(&form.as_str()))
            {
                return Err(Error::invalid(
                    field,
                    "needs the form `other`, and may have zero, one, two, few and many",
                ));
            }
        }
        self.texts().into_iter().try_for_each(|text| check_name(field, text, 500))
    }
}

/// A BCP 47 tag, such as `de` or `pt-BR`.
#[derive(Clone, PartialEq)]
pub struct Language(LanguageIdentifier);

impl Language {
    pub fn parse(field: &str, tag: &str) -> Result<Self> {
        let language = tag.parse::<LanguageIdentifier>().ok().filter(|_| tag.len() <= 35);
        // A longer first part is valid but unassigned, and most likely a word such as "German".
        let language = language
            .filter(|parsed| !parsed.language.is_empty() && parsed.language.as_str().len() <= 3);
        language
            .map(Self)
            .ok_or_else(|| Error::invalid(field, "must be a language tag such as en, de or pt-BR"))
    }

    pub fn english() -> Self {
        Self::parse("language", ENGLISH).expect("it is a tag")
    }

    pub fn tag(&self) -> String {
        self.0.to_string()
    }

    /// `pt` for `pt-BR`.
    pub fn base(&self) -> &str {
        self.0.language.as_str()
    }

    /// Whether messages in this language suit a reader of that one, as `pt` suits `pt-BR`.
    pub fn includes(&self, narrower: &Self) -> bool {
        self.0.matches(&narrower.0, true, false)
    }

    /// As HTML's `dir` has it.
    pub fn direction(&self) -> &'static str {
        if self.0.character_direction() == CharacterDirection::RTL { "rtl" } else { "ltr" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_every_message_with_its_values() {
        for (language, messages) in BUILT_IN.iter() {
            assert!(messages.keys().eq(BUILT_IN[ENGLISH].keys()), "{language}");
            for (name, message) in messages {
                message.check(&format!("{language}.{name}"), name).unwrap();
                let mut needed = BUILT_IN[ENGLISH][name].value_names();
                assert!(
                    needed.all(|value| message.value_names().any(|shown| shown == value)),
                    "{language}.{name}"
                );
            }
        }
    }
}
