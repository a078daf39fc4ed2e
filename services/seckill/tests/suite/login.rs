use harness::{Answer, Provider, Signer};
use jsonwebtoken::Algorithm;
use reqwest::Method;
use serde_json::json;

use crate::{DEFAULTS, shop};

#[tokio::test]
async fn a_providers_keys_rotate_and_outlive_its_outage() {
    let (old, new, stranger) = (
        Signer::new("1", Algorithm::RS256),
        Signer::new("2", Algorithm::ES256),
        Signer::new("3", Algorithm::ES256),
    );
    let provider = Provider::start(json!([{ "kty": "future" }, old.public()])).await;
    let (_stack, api) = shop(5, DEFAULTS, &provider.settings()).await;
    let buy = async |token: String| Answer::to(api.purchase("s", &token, 1, "k")).await;

    buy(old.sign("a", "idp", "drops")).await.is(202);
    assert!(buy(old.sign("a", "other", "drops")).await.is(401).text.contains("issuer"));
    assert!(buy(old.sign("a", "idp", "other")).await.is(401).text.contains("audience"));
    buy(harness::token("a")).await.is(401);
    buy(Signer::new("1", Algorithm::ES256).sign("a", "idp", "drops")).await.is(401);

    provider.publish(Some(json!([new.public()])));
    buy(new.sign("a", "idp", "drops")).await.is(202);
    buy(old.sign("a", "idp", "drops")).await.is(401);

    provider.publish(None);
    buy(stranger.sign("a", "idp", "drops")).await.refused(503, "unavailable");
    buy(new.sign("a", "idp", "drops")).await.is(202);
}

#[tokio::test]
async fn only_allowed_origins_may_call_and_plain_serve_has_no_demo() {
    let (_stack, api) = shop(5, DEFAULTS, &[("ALLOWED_ORIGINS", "https://shop.example/")]).await;
    for (origin, allowed) in
        [("https://shop.example", "https://shop.example"), ("https://other.example", "")]
    {
        let preflight = api
            .request(Method::OPTIONS, "/api/sales/s/orders")
            .header("access-control-request-method", "POST");
        for (request, status) in [(preflight, 200), (api.purchase("s", "bad", 1, "k"), 401)] {
            assert_eq!(
                Answer::to(request.header("origin", origin))
                    .await
                    .is(status)
                    .header("access-control-allow-origin"),
                allowed
            );
        }
    }
    let id = api.buy("s", "a").await.id();
    for path in ["/api/demo/guests".to_owned(), format!("/api/demo/sales/s/orders/{id}/pay")] {
        Answer::to(api.request(Method::POST, &path).bearer_auth(harness::token("a"))).await.is(404);
    }
    api.admin_post("sales/s/crowd", json!({})).await.is(404);
    assert!(!api.get("/sales/s").await.is(200).text.contains("demo"));
}
