use database::{SaleTotals, Transaction};
use domain::{Code, Error, JsonObject, NewSale, Result, Sale, SaleId, SaleState};
use futures_util::{StreamExt, TryStreamExt, stream};
use ledger::{Change, Error::NotLoaded, Head, Link, Loaded, Prepared};

use crate::Stores;
use crate::line::move_lines_briefly;
use crate::orders::still_writing;

const LEDGERS_AT_ONCE: usize = 64;
const SALES_PER_STATEMENT: usize = 1_000;

impl Stores {
    /// Creates all of the sales or none, and returns the last. Each can be bought from the moment it is seen.
    pub async fn create(&self, drafts: &[NewSale]) -> Result<Option<Sale>> {
        drafts.iter().try_for_each(NewSale::check)?;
        let mut transaction = self.database.begin().await?.with_long_timeout();
        let (mut uncommitted, mut last) = (UncommittedLedgers(self.clone(), Vec::new()), None);
        for drafts in drafts.chunks(SALES_PER_STATEMENT) {
            let mut sales = transaction.insert_sales(drafts).await?;
            uncommitted.1.extend(sales.iter().map(|sale| sale.id));
            let opened = stream::iter(&sales).map(Ok);
            opened.try_for_each_concurrent(LEDGERS_AT_ONCE, |sale| self.open_ledger(sale)).await?;
            last = sales.pop();
        }
        uncommitted.1.clear();
        transaction.commit().await?;
        Ok(last)
    }

    async fn open_ledger(&self, sale: &Sale) -> Result<()> {
        let (ledger, terms) = (self.ledger(sale.id), sale.first_terms());
        let opened = ledger.begin(1, &Head::default(), Link(sale.id.0)).await?
            && ledger.open(1, &Loaded::nothing(&terms), &terms, Change::FIRST).await?;
        if opened { Ok(()) } else { Err(NotLoaded.into()) }
    }

    /// Before a price or a limit changes, the ledger postpones its opening, so that nobody buys on
    /// the old terms meanwhile.
    pub async fn edit(&self, sale: SaleId, patch: JsonObject) -> Result<Sale> {
        let (mut transaction, totals) = self.begin_change(sale).await?;
        let fields = transaction.sale_by_id(sale).await?.fields;
        let edited = fields.patched(patch)?;
        edited.check()?;
        if edited.closes_at != fields.closes_at {
            check_not_ended(&totals)?;
        }
        if edited.differs_in_fixed_fields(&fields) {
            check_not_ended(&totals)?;
            let last_change = self.deliver(&mut transaction, sale).await?;
            check_prepared(self.ledger(sale).postpone(last_change).await?)?;
        }
        transaction.edit_sale(sale, &edited).await?;
        self.finish_change(transaction, &totals).await
    }

    pub async fn set_paused(&self, sale: SaleId, paused: bool) -> Result<Sale> {
        let (mut transaction, totals) = self.begin_change(sale).await?;
        check_not_ended(&totals)?;
        transaction.set_paused(sale, paused).await?;
        self.finish_change(transaction, &totals).await
    }

    pub async fn close(&self, sale: SaleId) -> Result<Sale> {
        let (mut transaction, totals) = self.begin_change(sale).await?;
        transaction.close_sale(sale).await?;
        self.finish_change(transaction, &totals).await
    }

    /// Serves whoever the change lets in, commits, and returns the sale once its ledger follows.
    pub(crate) async fn finish_change(
        &self,
        mut transaction: Transaction,
        before: &SaleTotals,
    ) -> Result<Sale> {
        let changed = transaction.sale_by_id(before.id).await?;
        move_lines_briefly(&mut transaction, before, changed.closed).await?;
        self.deliver(&mut transaction.commit().await?, before.id).await?;
        Ok(changed)
    }
}

/// Ledgers whose sales will never exist, unless the transaction gets as far as its commit.
struct UncommittedLedgers(Stores, Vec<SaleId>);

impl Drop for UncommittedLedgers {
    fn drop(&mut self) {
        let (stores, sales) = (self.0.clone(), std::mem::take(&mut self.1));
        tokio::spawn(async move {
            for sale in sales {
                // One that stays is three small keys that nothing can name.
                let _ = stores.ledger(sale).remove().await;
            }
        });
    }
}

pub(crate) fn check_not_ended(totals: &SaleTotals) -> Result<()> {
    match totals.terms.state(totals.now, true) {
        SaleState::Ended => Err(Error::new(Code::Ended, "The sale has ended, and that is final.")),
        _ => Ok(()),
    }
}

pub(crate) fn check_prepared(answer: Prepared) -> Result<()> {
    match answer {
        Prepared::Ready => Ok(()),
        Prepared::Behind => Err(NotLoaded.into()),
        Prepared::TooFew => Err(Error::new(Code::SoldOut, "Fewer units than that are unsold.")),
        Prepared::Queued => Err(still_writing()),
        Prepared::Opened => Err(Error::new(
            Code::WrongStatus,
            "Price, currency, buyer limit, opening times and draw time are fixed once the sale has opened.",
        )),
    }
}
