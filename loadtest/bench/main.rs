//! Measures the figures of docs/performance.md. Run it through `scripts/bench`.

mod baseline;
mod bulk;
mod crowding;
mod draws;
mod headline;
mod http2;
mod pages;
mod plot;
mod shapes;
mod shop;
mod storefront;
mod stress;
mod support;
mod webhooks;
mod wrk;

macro_rules! benchmarks {
    ($($name:literal => $run:path,)*) => {
        async fn run(name: &str) {
            match name {
                $($name => $run().await,)*
                "all" => { $($run().await;)* }
                _ => panic!("the benchmarks are: all {}", [$($name),*].join(" ")),
            }
        }
    };
}

benchmarks! {
    "headline" => headline::beside_baseline,
    "http2" => headline::over_http2,
    "connections" => headline::by_connections,
    "shapes" => shapes::purchases,
    "variants" => shapes::variants,
    "draws" => draws::run,
    "durability" => shapes::durability,
    "routes" => shapes::other_routes,
    "replicas" => shapes::replicas,
    "big-table" => shapes::big_table,
    "overload" => stress::overload,
    "memory" => stress::memory,
    "bulk" => bulk::run,
    "support" => support::run,
    "many-sales" => support::many_sales,
    "crowding" => crowding::run,
    "webhooks" => webhooks::run,
    "pages" => pages::run,
    "opening" => storefront::opening,
    "pictures" => storefront::pictures,
    "start" => stress::start,
}

#[tokio::main]
async fn main() {
    for name in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        run(&name).await;
    }
}
