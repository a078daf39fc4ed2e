//! Asks the Sentinels which server is the primary.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use crate::{Address, Error, Info, Node};

/// A Sentinel that is slower than this has no vote in the round.
const TIMEOUT: Duration = Duration::from_millis(400);

struct Opinion {
    primary: Address,
    epoch: u64,
    /// How many Sentinels it knows of, itself included.
    sentinels: usize,
    /// The server that this Sentinel is replacing right now.
    deposing: Option<Address>,
}

pub struct Agreement {
    pub primary: Address,
    /// How many Sentinels watch it, listed or not.
    pub sentinels: usize,
}

/// The primary that a majority names. One Sentinel's word is not enough: the one that is cut off
/// together with the old primary goes on naming it.
pub async fn ask(sentinels: &[Arc<Node>], name: &str) -> Result<Agreement, Error> {
    let asked = sentinels.iter().map(|node| tokio::time::timeout(TIMEOUT, opinion(node, name)));
    let (mut opinions, mut failure) = (Vec::new(), String::new());
    for answer in join_all(asked).await.into_iter().flatten() {
        match answer {
            Ok(opinion) => opinions.push(opinion),
            Err(error) => failure = format!(" ({error})"),
        }
    }
    let running = opinions.iter().map(|opinion| opinion.sentinels).max().unwrap_or(0);
    let agreed = decide(&opinions, sentinels.len());
    agreed.map(|primary| Agreement { primary, sentinels: running }).ok_or_else(|| {
        let (answered, all) = (opinions.len(), sentinels.len());
        Error::NoPrimary(format!(
            "{answered} of {all} Sentinels answer, and no majority agrees{failure}"
        ))
    })
}

fn decide(opinions: &[Opinion], sentinels: usize) -> Option<Address> {
    let newest = &opinions.iter().max_by_key(|opinion| opinion.epoch)?.primary;
    let votes = opinions.iter().filter(|opinion| opinion.primary == *newest).count();
    let deposed = opinions.iter().any(|opinion| opinion.deposing.as_ref() == Some(newest));
    (votes > sentinels / 2 && !deposed).then(|| newest.clone())
}

async fn opinion(sentinel: &Node, name: &str) -> Result<Opinion, Error> {
    let about = |what: &str| redis::cmd("SENTINEL").arg(what).arg(name).to_owned();
    let state = Info(sentinel.ask(&about("MASTER")).await?);
    let (host, port) = sentinel.ask(&about("GET-MASTER-ADDR-BY-NAME")).await?;
    let watched = Address { host: state.text("ip").into(), port: state.number("port") as u16 };
    Ok(Opinion {
        primary: Address { host, port },
        epoch: state.number("config-epoch") as u64,
        sentinels: state.number("num-other-sentinels") as usize + 1,
        deposing: state.text("flags").contains("failover_in_progress").then_some(watched),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_a_majority_and_no_newer_word() {
        let at = |port| Address { host: "h".into(), port };
        let says = |port, epoch| Opinion { primary: at(port), epoch, sentinels: 3, deposing: None };
        assert_eq!(decide(&[says(1, 0), says(1, 0)], 3), Some(at(1)));
        assert_eq!(decide(&[says(1, 0)], 3), None);
        assert_eq!(decide(&[says(1, 0), says(1, 0), says(2, 1)], 3), None);
        let failing_over = Opinion { deposing: Some(at(1)), ..says(1, 0) };
        assert_eq!(decide(&[says(1, 0), says(1, 0), failing_over], 3), None);
    }
}
