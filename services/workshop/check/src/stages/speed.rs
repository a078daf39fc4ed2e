use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use crate::history::Failure;
use crate::sale::Sale;
use crate::service::{Service, http_client};
use crate::{Outcome, judge};

const STOCK: i64 = 1_000_000;
const AT_ONCE: usize = 32;
const LASTS: Duration = Duration::from_secs(3);
const BUYERS_READ_BACK: usize = 40;

pub async fn run(service: &Service) -> Outcome<String> {
    let theirs = orders_a_second(service.restart_without_proxies().await?).await?;
    tokio::join!(service.kill(0), service.kill(1));
    let seckill = async {
        let service =
            Service::prepare(&[std::env::current_exe()?.as_os_str(), "serve".as_ref()]).await?;
        let rate = async { orders_a_second(service.restart_without_proxies().await?).await };
        rate.await.map_err(|failure| anyhow::anyhow!(failure.summary))
    };
    let ours = seckill.await.map_or_else(
        |error| format!("could not be measured: {error}"),
        |rate| format!("makes {rate:.0}"),
    );
    Ok(format!(
        "{theirs:.0} orders a second from {AT_ONCE} buyers at once; on this machine, seckill {ours}"
    ))
}

async fn orders_a_second(service: &Service) -> Outcome<f64> {
    let mut sale = Sale::create(service, STOCK, 1, 2).await?.with_faults();
    sale.http = http_client().build().map_err(|error| Failure::plain(error.to_string()))?;
    let began = Instant::now();
    let keep_buying = async |copy| {
        while began.elapsed() < LASTS {
            sale.buy_as_new_buyer(1, copy).await?;
        }
        Ok::<_, Failure>(())
    };
    try_join_all((0..AT_ONCE).map(|at| keep_buying(at % 2))).await?;
    let seconds = began.elapsed().as_secs_f64();
    let rate = judge::units_sold(&sale.history.lock()) as f64 / seconds;

    sale.judge(|history| judge::refusals_are_true(history, STOCK, 1))?;
    let buyers = fastrand::choose_multiple(
        sale.history.lock().iter().map(|one| &one.buyer),
        BUYERS_READ_BACK,
    )
    .into_iter()
    .cloned()
    .collect();
    sale.read_back(buyers, 0).await?;
    sale.judge(judge::no_order_is_unexplained).map(|()| rate)
}
