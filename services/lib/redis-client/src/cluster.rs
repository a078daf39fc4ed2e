//! Asks a Cluster which primary owns each slot.

use std::ops::RangeInclusive;

use redis::{FromRedisValue, RedisError, Value};

use crate::{Address, Error, Node};

pub const SLOTS: u16 = 16384;

/// The Cluster specification's rule: CRC16 of the hash tag, or else of the whole key.
pub fn slot_of(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS
}

pub async fn owners(node: &Node) -> Result<Vec<(RangeInclusive<u16>, Address)>, Error> {
    let ranges: Vec<Vec<Value>> = node.ask(redis::cmd("CLUSTER").arg("SLOTS")).await?;
    let mut owners = Vec::new();
    for range in ranges {
        if let [Value::Int(first), Value::Int(last), Value::Array(primary), ..] = &range[..]
            && let [host, Value::Int(port), ..] = &primary[..]
        {
            let host = Option::<String>::from_redis_value_ref(host).map_err(RedisError::from)?;
            let address = Address { host: host.unwrap_or_default(), port: *port as u16 };
            owners.push((*first as u16..=*last as u16, seen_from(address, node)));
        }
    }
    if owners.is_empty() {
        return Err(Error::NoPrimary(format!("{} is in no Cluster", node.address)));
    }
    Ok(owners)
}

/// An empty host means the host of the node that said so.
pub fn seen_from(address: Address, speaker: &Node) -> Address {
    if address.host.is_empty() {
        Address { port: address.port, ..speaker.address.clone() }
    } else {
        address
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_follow_the_specification() {
        assert_eq!(slot_of("123456789"), 0x31c3);
        assert_eq!(slot_of("seckill:{123456789}:state"), 0x31c3);
        assert_ne!(slot_of("a{}b"), slot_of("c{}d"));
    }
}
