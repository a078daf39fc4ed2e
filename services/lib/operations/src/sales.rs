use domain::{Code, Error, IdempotencyKey, MAX_STOCK, NewSale, Result, Sale, SaleId, SalePatch};
use futures_util::{StreamExt, TryStreamExt, stream};
use ledger::{Ledger, Link, Prepared, not_loaded};

use crate::Stores;

const LEDGERS_AT_ONCE: usize = 16;

impl Stores {
    /// Creates all of the sales or none. Each can be bought from the moment it is seen.
    pub async fn create(&self, drafts: &[NewSale]) -> Result<Vec<Sale>> {
        drafts.iter().try_for_each(NewSale::check)?;
        let mut db = self.database.begin().await?.with_long_timeout();
        let sales = db.insert_sales(drafts).await?;
        if let Some(sale) = sales.iter().find(|sale| sale.has_ended(sale.opens_at)) {
            return Err(Error::invalid("closes_at", format!("is in the past for {}", sale.slug)));
        }
        let mut unclaimed = Unclaimed(sales.iter().map(|sale| self.ledger(sale.id)).collect());
        for chunk in sales.chunks(1000) {
            let opened = stream::iter(chunk).map(Ok);
            opened.try_for_each_concurrent(LEDGERS_AT_ONCE, |sale| self.open_ledger(sale)).await?;
            // Postgres ends a transaction that stays silent.
            db.cursor(chunk[0].id).await?;
        }
        unclaimed.0.clear();
        db.commit().await?;
        Ok(sales)
    }

    async fn open_ledger(&self, sale: &Sale) -> Result<()> {
        let ledger = self.ledger(sale.id);
        let opened = ledger.begin(1, None, Link(sale.id.0)).await?
            && ledger.open(1, 0, 0, &sale.first_terms()).await?;
        if opened { Ok(()) } else { Err(not_loaded()) }
    }

    pub async fn edit(&self, id: SaleId, patch: SalePatch) -> Result<Sale> {
        let mut db = self.database.begin().await?;
        let sale = db.lock_sale(id).await?;
        let edited = patch.apply(&sale);
        edited.check()?;
        if edited.closes_at != sale.closes_at {
            check_not_ended(&sale)?;
        }
        if (edited.price_minor, &edited.currency, edited.per_buyer_limit, edited.opens_at)
            != (sale.price_minor, &sale.currency, sale.per_buyer_limit, Some(sale.opens_at))
        {
            check_not_ended(&sale)?;
            let last_change = self.deliver(&mut db, id).await?;
            consent(self.ledger(id).postpone(last_change).await?)?;
        }
        let sale = db.edit_sale(id, &edited).await?;
        db.commit().await?;
        self.deliver(&mut db, id).await?;
        Ok(sale)
    }

    /// Negative `units` withdraw unsold ones.
    pub async fn restock(&self, id: SaleId, key: IdempotencyKey<'_>, units: i64) -> Result<Sale> {
        if units == 0 || !(-MAX_STOCK..=MAX_STOCK).contains(&units) {
            return Err(Error::invalid("units", format!("must be within ±{MAX_STOCK}, and not 0")));
        }
        let mut db = self.database.begin().await?;
        let mut sale = db.lock_sale(id).await?;
        match db.restocked(id, key.as_str()).await? {
            Some(earlier) if earlier == units => {}
            Some(earlier) => {
                let detail = format!("This Idempotency-Key already restocked {earlier} units.");
                return Err(Error::new(Code::IdempotencyKeyReused, detail));
            }
            None => {
                check_not_ended(&sale)?;
                if sale.stock + units > MAX_STOCK {
                    return Err(Error::invalid(
                        "units",
                        format!("would pass {MAX_STOCK} in stock"),
                    ));
                }
                if units < 0 {
                    let last_change = self.deliver(&mut db, id).await?;
                    consent(self.ledger(id).withhold(last_change, -units).await?)?;
                }
                sale = db.restock(id, key.as_str(), units).await?;
            }
        }
        db.commit().await?;
        self.deliver(&mut db, id).await?;
        Ok(sale)
    }

    pub async fn set_paused(&self, id: SaleId, paused: bool) -> Result<Sale> {
        let mut db = self.database.begin().await?;
        check_not_ended(&db.lock_sale(id).await?)?;
        let sale = db.set_paused(id, paused).await?;
        db.commit().await?;
        self.deliver(&mut db, id).await?;
        Ok(sale)
    }

    pub async fn close(&self, id: SaleId) -> Result<Sale> {
        let mut db = self.database.connection().await?;
        let sale = db.close_sale(id).await?;
        self.deliver(&mut db, id).await?;
        Ok(sale)
    }
}

/// Ledgers whose sales will never exist, unless the transaction gets as far as its commit.
struct Unclaimed(Vec<Ledger>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        let ledgers = std::mem::take(&mut self.0);
        tokio::spawn(async move {
            for ledger in ledgers {
                // One that stays is three small keys that nothing can name.
                let _ = ledger.remove().await;
            }
        });
    }
}

fn check_not_ended(sale: &Sale) -> Result<()> {
    match sale.has_ended(chrono::Utc::now()) {
        true => Err(Error::new(Code::Ended, "The sale has ended, and that is final.")),
        false => Ok(()),
    }
}

fn consent(answer: Prepared) -> Result<()> {
    match answer {
        Prepared::Ready => Ok(()),
        Prepared::Behind => Err(not_loaded()),
        Prepared::TooFew => Err(Error::new(Code::SoldOut, "Fewer units than that are unsold.")),
        Prepared::Opened => Err(Error::new(
            Code::WrongStatus,
            "Price, currency, buyer limit and opening time are fixed once the sale has opened.",
        )),
    }
}
