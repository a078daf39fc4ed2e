//! A draw's file of entries. It can have a million lines, so it is sent in pieces, and everyone
//! who downloads it shares those.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use database::Database;
use domain::draw::write_entry;
use domain::{Error, Result, SaleId, Ticket};
use futures_util::{StreamExt, stream};
use moka::future::Cache;
use uuid::Uuid;

use crate::render::Detail;

const ENTRIES_PER_PIECE: i64 = 5_000;
/// Room for a million entries.
const BYTES_HELD: u64 = 48 << 20;

#[derive(Clone)]
struct Piece {
    text: Bytes,
    /// `None` in the last piece.
    last_ticket: Option<Ticket>,
}

#[derive(PartialEq, Eq, Hash)]
struct PieceName {
    sale: SaleId,
    version: i64,
    after: Uuid,
}

pub struct EntryFiles {
    database: Database,
    pieces: Cache<PieceName, Piece>,
}

impl EntryFiles {
    pub fn new(database: Database) -> Arc<Self> {
        let pieces = Cache::builder().weigher(|_, piece: &Piece| piece.text.len() as u32 + 100);
        Arc::new(Self { database, pieces: pieces.max_capacity(BYTES_HELD).build() })
    }

    /// A failure after the first piece breaks the connection, so no client takes a part for all.
    pub async fn body(self: Arc<Self>, page: Arc<Detail>) -> Result<Body> {
        let first = self.piece(&page, Ticket(Uuid::nil())).await?;
        let rest = stream::try_unfold(first.last_ticket, move |after| {
            let (files, page) = (self.clone(), page.clone());
            async move {
                let Some(after) = after else { return Ok(None) };
                files.piece(&page, after).await.map(|piece| Some((piece.text, piece.last_ticket)))
            }
        });
        Ok(Body::from_stream(stream::iter([Ok(first.text)]).chain(rest)))
    }

    async fn piece(&self, Detail { sale, .. }: &Detail, after: Ticket) -> Result<Piece> {
        let read = async {
            let mut connection = self.database.connection().await?;
            let entries =
                connection.published_entries_after(sale.id, after, ENTRIES_PER_PIECE).await?;
            let mut text = Vec::new();
            for entry in &entries {
                let variant = sale.variants.get(entry.variant as usize).map(|variant| &*variant.id);
                write_entry(&mut text, entry.ticket, entry.quantity, variant);
            }
            let last_ticket = entries.get(ENTRIES_PER_PIECE as usize - 1).map(|entry| entry.ticket);
            Ok::<_, Error>(Piece { text: text.into_boxed_slice().into(), last_ticket })
        };
        let name = PieceName { sale: sale.id, version: sale.version, after: after.0 };
        self.pieces.try_get_with(name, read).await.map_err(Arc::unwrap_or_clone)
    }
}
