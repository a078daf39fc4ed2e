//! The storefront and the console in a real browser.

mod buying;
mod console;
mod draws;
mod look;
mod signing_in;

use harness::{Browser, DESKTOP, PHONE};

const DEMO: (&str, &str) = ("DEMO_URL", "http://127.0.0.1:1");
