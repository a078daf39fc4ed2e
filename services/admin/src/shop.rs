use domain::Shop;
use web::{Body, NoInput, Reply};

use crate::{Shared, ok};

/// Read the storefront's look and language.
#[utoipa::path(get, path = "/admin/shop", security(("admin" = [])),
    responses((status = 200, body = Shop, description = "What has been set.")))]
pub async fn show_shop(admin: Shared, _: NoInput) -> Reply {
    ok(&admin.stores.database.connection().await?.shop().await?)
}

/// Set the storefront's look and language. A field that is left out returns to its default.
#[utoipa::path(put, path = "/admin/shop", request_body = Shop, security(("admin" = [])),
    responses((status = 200, body = Shop, description = "Every instance shows it within a second.")))]
pub async fn set_shop(admin: Shared, Body(shop): Body<Shop>) -> Reply {
    shop.check()?;
    admin.stores.database.connection().await?.save_shop(&shop).await?;
    ok(&shop)
}
