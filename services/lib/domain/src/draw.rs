//! A draw orders its entries by hashes that anyone can recompute. The seed's hash is published
//! before the first entry, and the seed only once the list of entries is sealed.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{BuyerHash, DateTime};

/// An entry's public name. It depends on the sale and the buyer alone, so a buyer who leaves and
/// enters again has the same one. Without the sale's secret key it tells no name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, sqlx::Type,
)]
#[schema(value_type = String, pattern = "^[0-9a-f]{32}$")]
#[sqlx(transparent)]
pub struct Ticket(#[serde(with = "uuid::serde::simple")] pub Uuid);

impl Ticket {
    pub fn text(self) -> [u8; 32] {
        let mut text = [0; 32];
        self.0.simple().encode_lower(&mut text);
        text
    }
}

impl From<BuyerHash> for Ticket {
    fn from(buyer: BuyerHash) -> Self {
        Self(buyer.0)
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

/// What anyone may know of a draw. All hashes are SHA-256, in lower-case hex.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Draw {
    pub draw_at: DateTime,
    /// The hash of the text of `seed`.
    pub seed_hash: String,
    /// Null until the draw.
    pub seed: Option<String>,
    /// How many took part. Null until the draw.
    pub entries: Option<i64>,
    /// The hash of the file of entries. Null until the draw.
    pub entries_hash: Option<String>,
}

/// One line of the file of entries, which is sorted by ticket.
pub fn write_entry(file: &mut Vec<u8>, ticket: Ticket, quantity: i32, variant: Option<&str>) {
    use std::io::Write;
    writeln!(file, "{ticket},{quantity},{}", variant.unwrap_or_default())
        .expect("memory takes any write");
}

/// For each ticket, its place from 1: places follow the hash of `seed:entries_hash:ticket`. With
/// the file's hash in there, even someone who knows the seed can't prepare a winning ticket.
pub fn places(
    seed: &str,
    entries_hash: &str,
    tickets: impl Iterator<Item = impl AsRef<[u8]>>,
) -> Vec<i32> {
    let start = Sha256::new_with_prefix(format!("{seed}:{entries_hash}:"));
    let hashes = tickets.map(|ticket| start.clone().chain_update(ticket).finalize().into());
    let mut ranked: Vec<([u8; 32], u32)> = hashes.zip(0..).collect();
    ranked.sort_unstable();
    let mut places = vec![0; ranked.len()];
    for (place, (_, index)) in (1..).zip(ranked) {
        places[index as usize] = place;
    }
    places
}

/// Takes a text in pieces.
#[derive(Default)]
pub struct TextHash(Sha256);

impl TextHash {
    pub fn of(text: &str) -> String {
        hex::encode(Sha256::digest(text))
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.0.update(piece);
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tickets(count: u128) -> impl Iterator<Item = [u8; 32]> {
        (0..count).map(|number| Ticket(Uuid::from_u128(number)).text())
    }

    #[test]
    fn places_follow_the_published_text() {
        let mut by_hash: Vec<_> =
            (0..50).map(|number| (TextHash::of(&format!("s:h:{number:032x}")), number)).collect();
        by_hash.sort();
        let places = places("s", "h", tickets(50));
        assert!(by_hash.iter().map(|(_, number)| places[*number]).eq(1..=50));
    }

    #[test]
    fn every_ticket_gets_every_place_equally_often() {
        let (draws, mut counts) = (8_000, [[0.0_f64; 8]; 8]);
        for seed in 0..draws {
            for (ticket, place) in places(&seed.to_string(), "h", tickets(8)).iter().enumerate() {
                counts[ticket][*place as usize - 1] += 1.0;
            }
        }
        let expected = f64::from(draws) / 8.0;
        let chi_squared: f64 =
            counts.as_flattened().iter().map(|count| (count - expected).powi(2) / expected).sum();
        // A fair draw passes 98 once in a thousand times.
        assert!(chi_squared < 98.0, "{chi_squared}");
    }
}
