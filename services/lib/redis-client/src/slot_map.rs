//! The map from slots to primaries, and the background rounds that keep it true.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use breaker::Outage;
use futures_util::future::{join_all, select_ok};
use parking_lot::Mutex;

use crate::cluster::{self, SLOTS};
use crate::durability::Failover;
use crate::probe::keep_probing;
use crate::{Address, Error, Info, Kind, Node, Policy, RedisUrl, risks, sentinel};

pub const ROUND: Duration = Duration::from_millis(200);
/// How long the Sentinels' word holds. An instance that can't renew it stops selling.
const LEASE: Duration = Duration::from_millis(1500);

struct Routes {
    owners: Vec<(RangeInclusive<u16>, Arc<Node>)>,
    confirmed: Instant,
}

pub struct SlotMap {
    url: RedisUrl,
    policy: Policy,
    sentinels: Vec<Arc<Node>>,
    sentinels_running: AtomicUsize,
    nodes: Mutex<HashMap<Address, Arc<Node>>>,
    routes: ArcSwap<Routes>,
}

impl SlotMap {
    pub async fn watch(url: RedisUrl, policy: Policy) -> Arc<Self> {
        let sentinel = |address: &Address| {
            let policy = Policy { store: "sentinel", ..Policy::CACHE };
            Arc::new(Node::new(address.clone(), url.sentinel(address), policy))
        };
        let sentinels = match url.kind {
            Kind::Sentinel { .. } => url.seeds.iter().map(sentinel).collect(),
            _ => Vec::new(),
        };
        let routes =
            ArcSwap::from_pointee(Routes { owners: Vec::new(), confirmed: Instant::now() });
        let map = Arc::new(Self {
            url,
            policy,
            sentinels,
            sentinels_running: 0.into(),
            nodes: Mutex::default(),
            routes,
        });
        // A failure shows in the first call, and the rounds below retry.
        let _ = map.refresh().await;
        tokio::spawn(keep_locating(Arc::downgrade(&map)));
        map
    }

    pub fn owner(&self, key: &str) -> Result<Arc<Node>, Error> {
        let routes = self.routes.load();
        if !self.sentinels.is_empty() && routes.confirmed.elapsed() > LEASE {
            return Err(Error::NoPrimary("the Sentinels' last word is too old".into()));
        }
        let slot = cluster::slot_of(key);
        let after = routes.owners.partition_point(|(slots, _)| *slots.end() < slot);
        match routes.owners.get(after) {
            Some((slots, node)) if slots.contains(&slot) => Ok(node.clone()),
            _ => Err(Error::NoPrimary(format!("nobody serves slot {slot}"))),
        }
    }

    pub fn primaries(&self) -> Vec<Arc<Node>> {
        let mut primaries: Vec<Arc<Node>> = Vec::new();
        for (_, node) in &self.routes.load().owners {
            if !primaries.iter().any(|known| Arc::ptr_eq(known, node)) {
                primaries.push(node.clone());
            }
        }
        primaries
    }

    pub fn redirected(self: &Arc<Self>, to: &str, by: &Node) -> Result<Arc<Node>, Error> {
        match Address::parse(to, 6379) {
            Some(address) if self.url.kind == Kind::Cluster => {
                Ok(self.node(&cluster::seen_from(address, by)))
            }
            _ => Err(Error::NoPrimary("this Redis is a Cluster: use redis+cluster://".into())),
        }
    }

    /// One whole round, for a caller that wants to hear what is wrong.
    pub async fn refresh(self: &Arc<Self>) -> Result<(), Error> {
        self.locate().await?;
        let primaries = self.primaries();
        let probed = primaries.iter().map(|node| async {
            self.probe(node).await?;
            self.update_level(node).await
        });
        join_all(probed).await.into_iter().collect()
    }

    /// Returns what the node says of its replication.
    pub async fn probe(&self, node: &Node) -> Result<Info, Error> {
        // Unlike INFO, PING fails while the server is still loading its data.
        node.ask::<()>(&redis::cmd("PING")).await?;
        let replication = node.info(&["replication"]).await?;
        if self.url.kind == Kind::Standalone {
            node.check_role(&replication)?;
        }
        Ok(replication)
    }

    pub async fn update_level(&self, node: &Node) -> Result<(), Error> {
        let is_primary = |known: &Arc<Node>| known.address == node.address;
        if self.policy.holds_ledgers() && self.primaries().iter().any(is_primary) {
            let generation = node.generation();
            node.level.set(risks::assess(node, self.policy, self.failover()).await?, generation);
        }
        Ok(())
    }

    pub fn failover(&self) -> Failover {
        match self.url.kind {
            Kind::Standalone => Failover::Unknown,
            Kind::Cluster => Failover::Cluster,
            Kind::Sentinel { .. } => Failover::Sentinels {
                listed: self.sentinels.len(),
                running: self.sentinels_running.load(Relaxed),
            },
        }
    }

    /// When the primaries were last known to be these.
    pub fn confirmed_at(&self) -> Instant {
        self.routes.load().confirmed
    }

    fn node(self: &Arc<Self>, address: &Address) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        let node = nodes.entry(address.clone()).or_insert_with(|| {
            let node = Arc::new(Node::new(address.clone(), self.url.server(address), self.policy));
            tokio::spawn(keep_probing(Arc::downgrade(self), Arc::downgrade(&node)));
            node
        });
        node.clone()
    }

    async fn locate(self: &Arc<Self>) -> Result<(), Error> {
        let asked = Instant::now();
        let mut owners = match &self.url.kind {
            Kind::Standalone => vec![(0..=SLOTS - 1, self.url.seeds[0].clone())],
            Kind::Sentinel { name } => {
                let agreed = sentinel::ask(&self.sentinels, name).await?;
                self.sentinels_running.store(agreed.sentinels, Relaxed);
                vec![(0..=SLOTS - 1, agreed.primary)]
            }
            Kind::Cluster => {
                let seeds = self.url.seeds.iter().map(|seed| self.node(seed));
                let nodes: Vec<_> = self.primaries().into_iter().chain(seeds).collect();
                select_ok(nodes.iter().map(|node| Box::pin(cluster::owners(node)))).await?.0
            }
        };
        owners.sort_by_key(|(slots, _)| *slots.start());
        let owners = owners.into_iter().map(|(slots, address)| (slots, self.node(&address)));
        self.routes.store(Arc::new(Routes { owners: owners.collect(), confirmed: asked }));
        let seeded = |address| self.url.kind == Kind::Cluster && self.url.seeds.contains(address);
        let known = self.nodes.lock().clone();
        for (address, node) in &known {
            // Held only by the map and by the copy above: no slot and no call needs it.
            if Arc::strong_count(node) == 2 && !seeded(address) {
                self.nodes.lock().remove(address);
            }
        }
        Ok(())
    }
}

async fn keep_locating(map: Weak<SlotMap>) {
    let outage = Outage::new("finding Redis's primaries");
    loop {
        tokio::time::sleep(ROUND).await;
        let Some(map) = map.upgrade() else { return };
        outage.observe(map.locate().await);
    }
}
