//! Prices are whole numbers of a currency's smallest unit, and currencies differ in its size.

use std::collections::BTreeMap;

use iso_currency::{Currency, IntoEnumIterator};
use rust_decimal::Decimal;

pub fn decimals(currency: &str) -> Result<u32, String> {
    let exponent = Currency::from_code(currency).and_then(Currency::exponent);
    exponent.map(u32::from).ok_or_else(|| "must be an ISO 4217 code such as USD or EUR".into())
}

pub fn decimals_by_currency() -> BTreeMap<&'static str, u16> {
    Currency::iter().filter_map(|currency| Some((currency.code(), currency.exponent()?))).collect()
}

pub fn symbol(currency: &str) -> Option<String> {
    Currency::from_code(currency).map(|currency| currency.symbol().to_string())
}

/// `"19.99"` in USD is 1999. Nothing is ever rounded.
pub fn to_minor(amount: &str, currency: &str) -> Result<i64, String> {
    let decimals = decimals(currency).map_err(|why| format!("the currency {why}"))?;
    let exact = Decimal::from_str_exact(amount)
        .map_err(|_| format!("{amount:?} is not an amount such as 19.99"))?
        .normalize();
    let Some(missing) = decimals.checked_sub(exact.scale()) else {
        return Err(format!("{amount} has too many decimals: {currency} has {decimals}"));
    };
    i64::try_from(exact.mantissa() * 10_i128.pow(missing))
        .map_err(|_| format!("{amount} is too large"))
}

/// 1999 in USD is `"19.99"`.
pub fn to_amount(minor: i64, currency: &str) -> String {
    Decimal::new(minor, decimals(currency).unwrap_or(0)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_follow_the_currency() {
        for (amount, currency, minor) in
            [("19.99", "USD", 1999), ("1500", "JPY", 1500), ("1.250", "KWD", 1250)]
        {
            assert_eq!(to_minor(amount, currency), Ok(minor));
            assert_eq!(to_amount(minor, currency), amount);
        }
        assert_eq!(to_minor("1500.00", "JPY"), Ok(1500));
        assert!(to_minor("19.99", "JPY").unwrap_err().contains("JPY has 0"));
        assert!(to_minor("19.999", "USD").is_err());
    }
}
