use domain::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

const MAX_LIMIT: i64 = 10_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 100)]
    pub limit: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

impl Paging {
    /// One more than the page holds, to see whether another follows.
    pub fn rows_to_read(&self) -> Result<i64> {
        match self.limit.unwrap_or(100) {
            limit @ 1..=MAX_LIMIT => Ok(limit + 1),
            _ => Err(Error::invalid("limit", format!("must be from 1 to {MAX_LIMIT}"))),
        }
    }

    pub fn after_id(&self) -> Result<Uuid> {
        self.cursor
            .as_deref()
            .map_or(Ok(Uuid::nil()), |text| text.parse().map_err(|_| foreign_cursor()))
    }

    pub fn after_slug(&self) -> Result<&str> {
        match self.cursor.as_deref() {
            Some(slug) if !domain::Slug::is_valid(slug) => Err(foreign_cursor()),
            slug => Ok(slug.unwrap_or_default()),
        }
    }

    pub fn page<T>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> String) -> Result<Page<T>> {
        let more = items.len() as i64 == self.rows_to_read()? && items.pop().is_some();
        Ok(Page { next_cursor: items.last().filter(|_| more).map(cursor_of), items })
    }
}

pub fn foreign_cursor() -> Error {
    Error::invalid("cursor", "must be a next_cursor of this list")
}
