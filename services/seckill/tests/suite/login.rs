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

#[tokio::test]
async fn another_claim_may_name_the_audience() {
    let settings = [("JWT_AUDIENCE", "drops"), ("JWT_AUDIENCE_CLAIM", "azp")];
    let (_stack, api) = shop(5, DEFAULTS, &settings).await;
    for (claim, audience, status) in
        [("azp", "drops", 202), ("azp", "other", 401), ("aud", "drops", 401)]
    {
        let claims =
            json!({ "sub": "a", "exp": crate::in_seconds(60).timestamp(), claim: audience });
        Answer::to(api.purchase("s", &harness::sign(&claims, harness::JWT_SECRET), 1, "k"))
            .await
            .is(status);
    }
}

#[tokio::test]
async fn tokens_with_unknown_keys_take_no_buyers_place() {
    let (known, stranger) =
        (Signer::new("1", Algorithm::ES256), Signer::new("2", Algorithm::ES256));
    let provider = Provider::start(json!([known.public()])).await;
    let (_stack, api) =
        shop(100, DEFAULTS, &[&provider.settings()[..], &[("MAX_IN_FLIGHT", "20")]].concat()).await;
    let buy = async |token: &str| Answer::to(api.purchase("s", token, 1, "k")).await;
    let forged = stranger.sign("a", "idp", "drops");
    // One after another, but none waits for the answer to the one before.
    let flood = harness::crowd(100, 100, async |n| {
        harness::pause(n as u64 * 20).await;
        buy(&forged).await
    });
    let buyers = harness::crowd(40, 1, async |n| {
        harness::pause(50).await;
        buy(&known.sign(&format!("b{n}"), "idp", "drops")).await.is(202)
    });
    assert!(tokio::join!(flood, buyers).0.iter().all(|answer| matches!(answer.status, 401 | 503)));
}
