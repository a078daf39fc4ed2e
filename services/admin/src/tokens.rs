use axum::http::StatusCode;
use domain::draw::TextHash;
use domain::{AdminToken, Code, Error, Scope, Slug};
use operations::wait_for_feed;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;
use web::{Body, NoInput, Path, Reply};

use crate::paging::Page;
use crate::{Shared, no_content, ok};

/// Every instance keeps them all in memory.
const MAX_TOKENS: usize = 1_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// For the log. It is written like a slug.
    name: Slug,
    scope: Scope,
}

#[derive(Serialize, ToSchema)]
struct CreatedToken {
    #[serde(flatten)]
    named: AdminToken,
    /// Shown only now. Postgres keeps just its hash.
    token: String,
}

/// Make a named token.
#[utoipa::path(post, path = "/admin/tokens", request_body = NewToken, security(("admin" = [])),
    responses((status = 201, body = CreatedToken, description = "Every instance takes it within a second.")))]
pub async fn add_token(admin: Shared, Body(NewToken { name, scope }): Body<NewToken>) -> Reply {
    let mut connection = admin.stores.database.connection().await?;
    if connection.admin_tokens().await?.len() >= MAX_TOKENS {
        return Err(
            Error::invalid("name", format!("would be more than {MAX_TOKENS} tokens")).into()
        );
    }
    let token = format!("seckill_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let named = connection.add_admin_token(name.as_str(), scope, &TextHash::of(&token)).await?;
    let named =
        named.ok_or_else(|| Error::invalid("name", "is another token's; revoke that one first"))?;
    wait_for_feed(|| admin.access.knows(name.as_str())).await;
    Ok(web::json(StatusCode::CREATED, &CreatedToken { named, token }))
}

/// List the named tokens, without their secrets.
#[utoipa::path(get, path = "/admin/tokens", security(("admin" = [])),
    responses((status = 200, body = Page<AdminToken>, description = "All on one page.")))]
pub async fn list_tokens(admin: Shared, _: NoInput) -> Reply {
    ok(&Page {
        items: admin.stores.database.connection().await?.admin_tokens().await?,
        next_cursor: None,
    })
}

/// Revoke a named token.
#[utoipa::path(delete, path = "/admin/tokens/{name}", params(("name" = Slug, Path)), security(("admin" = [])),
    responses((status = 204, description = "Every instance refuses it within a second.")))]
pub async fn revoke_token(admin: Shared, Path(name): Path<Slug>, _: NoInput) -> Reply {
    if !admin.stores.database.connection().await?.remove_admin_token(name.as_str()).await? {
        return Err(Error::new(Code::NotFound, "No token has this name.").into());
    }
    wait_for_feed(|| !admin.access.knows(name.as_str())).await;
    no_content()
}
