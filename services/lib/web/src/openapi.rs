use axum::Router;
use domain::Code;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    ComponentsBuilder, ContentBuilder, Info, OpenApi, OpenApiBuilder, Ref, ResponseBuilder,
};

use crate::problem::{Details, PROBLEM_JSON};
use crate::{Asset, Lifetime};

/// Serves the operations as `/openapi.json`, each with the errors that all of them share.
pub fn route(title: &str, operations: impl IntoIterator<Item = OpenApi>) -> Router {
    let bearer = || SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = ComponentsBuilder::new().schema_from::<Details>().schema_from::<Code>();
    let components =
        components.security_scheme("buyer", bearer()).security_scheme("admin", bearer());
    let info = Info::new(title, env!("CARGO_PKG_VERSION"));
    let mut document =
        OpenApiBuilder::new().info(info).components(Some(components.build())).build();
    operations.into_iter().for_each(|part| document.merge(part));

    let problem = |description| {
        let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
        ResponseBuilder::new()
            .description(description)
            .content(PROBLEM_JSON, content)
            .build()
            .into()
    };
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]
                .into_iter()
                .flatten()
        {
            let responses = &mut operation.responses.responses;
            responses.insert("4XX".into(), problem("Refused; `code` says why."));
            responses.insert(
                "503".into(),
                problem("The outcome is unknown. Send the same request again."),
            );
        }
    }
    let text = document.to_pretty_json().expect("the document has string keys");
    Asset::new(text, "application/json", Lifetime::Revalidated).route("/openapi.json")
}
