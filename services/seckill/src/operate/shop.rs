use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use domain::language::{ENGLISH, MESSAGE_FILES};
use domain::{Link, Shop};
use reqwest::Method;

use super::{Operation, say, show, table};

#[derive(Subcommand)]
pub enum Action {
    /// Show the storefront's look and language
    Show,
    /// Change them; `none` clears a value
    Edit(Box<Edit>),
    /// Print the page's own messages, to reword or translate
    Messages {
        #[arg(default_value = ENGLISH, value_parser = MESSAGE_FILES.map(|(language, _)| language))]
        language: String,
    },
}

#[derive(Args)]
pub struct Edit {
    #[arg(long)]
    name: Option<String>,
    /// A picture to show in place of the name
    #[arg(long)]
    logo_url: Option<String>,
    /// The colour of buttons, such as "#0a5c36"
    #[arg(long)]
    accent_color: Option<String>,
    /// For the sales that name none, such as de or pt-BR
    #[arg(long)]
    language: Option<String>,
    /// The storefront's public address, for shared links and calendar entries
    #[arg(long)]
    url: Option<String>,
    /// A link at the foot of each page. Repeat it for each; they replace the earlier ones
    #[arg(long = "link", value_name = "LABEL=URL")]
    links: Vec<String>,
    /// A JSON file with that language's messages, or with some of them
    #[arg(long, value_name = "LANGUAGE=FILE")]
    messages: Vec<String>,
}

pub async fn run(Operation { action, target }: Operation<Action>) -> Result<()> {
    if let Action::Messages { language } = &action {
        return say(MESSAGE_FILES
            .iter()
            .find(|(own, _)| own == language)
            .map_or("", |(_, file)| file.trim_end()));
    }
    let client = target.client()?;
    let mut shop: Shop = client.call(Method::GET, &["shop"]).await?;
    if let Action::Edit(edit) = action {
        edit.apply(&mut shop)?;
        shop = client.send(client.request(Method::PUT, &["shop"]).json(&shop)).await?;
    }
    show(&client, &shop, || describe(&shop))
}

impl Edit {
    fn apply(self, shop: &mut Shop) -> Result<()> {
        for (field, given) in [
            (&mut shop.name, self.name),
            (&mut shop.logo_url, self.logo_url),
            (&mut shop.accent_color, self.accent_color),
            (&mut shop.language, self.language),
            (&mut shop.url, self.url),
        ] {
            *field = given.or(field.take()).filter(|text| text != "none");
        }
        if !self.links.is_empty() {
            let read = |text: &String| {
                let (label, url) = text
                    .split_once('=')
                    .context("--link takes LABEL=URL, such as Terms=https://example.com/terms")?;
                Ok(Link { label: label.into(), url: url.into() })
            };
            shop.links = self
                .links
                .iter()
                .filter(|text| *text != "none")
                .map(read)
                .collect::<Result<_>>()?;
        }
        for text in &self.messages {
            match text
                .split_once('=')
                .context("--messages takes LANGUAGE=FILE, such as fr=french.json")?
            {
                (language, "none") => shop.messages.remove(language),
                (language, file) => {
                    let bytes = std::fs::read(file).with_context(|| format!("reading {file}"))?;
                    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
                    anyhow::ensure!(!is_garbled, "{file} is not UTF-8 text; save it as UTF-8");
                    let messages =
                        serde_json::from_str(&text).with_context(|| format!("reading {file}"))?;
                    shop.messages.insert(language.into(), messages)
                }
            };
        }
        Ok(())
    }
}

fn describe(shop: &Shop) -> String {
    let values = [
        ("name", &shop.name),
        ("logo", &shop.logo_url),
        ("accent colour", &shop.accent_color),
        ("language", &shop.language),
        ("address", &shop.url),
    ];
    let values =
        values.map(|(name, value)| [name.into(), value.clone().unwrap_or("not set".into())]);
    let links =
        shop.links.iter().map(|link| ["link".into(), format!("{}: {}", link.label, link.url)]);
    let messages = shop
        .messages
        .iter()
        .map(|(language, all)| [format!("messages in {language}"), all.len().to_string()]);
    table(["Setting", "Value"], values.into_iter().chain(links).chain(messages))
}
