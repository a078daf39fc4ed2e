//! The command line's way to the admin API.

use std::time::Duration;

use admin::Page;
use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::settings::web_url;
use crate::up::running;

const ITEMS_PER_PAGE: &str = "5000";

#[derive(Args)]
pub struct Target {
    /// The admin listener [default: the running `seckill up`, or http://127.0.0.1:8081]
    #[arg(long, env = "SECKILL_ADMIN_URL", global = true, value_parser = web_url)]
    admin_url: Option<Url>,
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", global = true, hide_env_values = true)]
    admin_token: Option<String>,
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
}

pub struct Client {
    url: Url,
    token: String,
    http: reqwest::Client,
    pub json: bool,
}

impl Target {
    pub fn client(self) -> Result<Client> {
        let up: Option<Url> =
            running::setting("SECKILL_ADMIN_URL").and_then(|url| url.parse().ok());
        let url = self.admin_url.or(up.clone()).unwrap_or("http://127.0.0.1:8081".parse()?);
        // The token of `up` goes to `up` alone.
        let token = self.admin_token.or_else(|| {
            running::setting("SECKILL_ADMIN_TOKEN").filter(|_| up.as_ref() == Some(&url))
        });
        let token = token
            .context("start `seckill up`, or set SECKILL_ADMIN_URL and SECKILL_ADMIN_TOKEN")?;
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(5))
            .timeout(Duration::from_secs(330));
        Ok(Client { url, token, http: http.build()?, json: self.json })
    }
}

impl Client {
    /// `path` is the segments after `/admin`.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .expect("a web URL has a path")
            .pop_if_empty()
            .push("admin")
            .extend(path);
        self.http.request(method, url).bearer_auth(&self.token)
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let unreachable = |error: reqwest::Error| {
            anyhow!("no answer from the admin API at {}: {}", self.url, anyhow!(error).root_cause())
        };
        let answer = request.send().await.map_err(unreachable)?;
        let status = answer.status();
        if status == StatusCode::NO_CONTENT {
            return Ok(serde_json::from_value(Value::Null)?);
        } else if status.is_success() {
            return answer.json().await.context("the answer is not the admin API's");
        }
        match answer.json::<Value>().await.unwrap_or_default()["detail"].as_str() {
            Some(detail) => bail!("{detail}"),
            None => bail!("{} answered {status}", self.url),
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, method: Method, path: &[&str]) -> Result<T> {
        self.send(self.request(method, path)).await
    }

    pub async fn each_page<T: DeserializeOwned>(
        &self,
        path: &[&str],
        filters: &impl Serialize,
        mut take: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        loop {
            let query = [("limit", Some(ITEMS_PER_PAGE)), ("cursor", cursor.as_deref())];
            let page: Page<T> =
                self.send(self.request(Method::GET, path).query(filters).query(&query)).await?;
            take(page.items)?;
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    pub async fn all<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let keep = |items: Vec<T>| {
            all.extend(items);
            Ok(())
        };
        self.each_page(path, &(), keep).await?;
        Ok(all)
    }
}
