use std::fmt;
use std::io::Write;

use anyhow::{Result, ensure};
use comfy_table::{Row, Table, presets};

/// What the lab teaches about a way. The verdict beside it comes from the measurement alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Fails,
    Holds,
}

pub struct Report {
    setting: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    surprises: Vec<String>,
}

impl Report {
    pub fn new(setting: impl Into<String>, columns: &[&str]) -> Self {
        let header =
            [&["WAY"], columns, &["VERDICT"]].concat().into_iter().map(str::to_uppercase).collect();
        Self { setting: setting.into(), header, rows: Vec::new(), surprises: Vec::new() }
    }

    /// One interleaving, told step by step with `step`.
    pub fn steps(title: impl Into<String>) -> Self {
        Self {
            header: ["STEP", "WHO", "DOES", "RESULT"].map(String::from).into(),
            ..Self::new(title, &[])
        }
    }

    /// `result` is what the lab saw.
    pub fn step(&mut self, who: &str, does: impl fmt::Display, result: impl fmt::Display) {
        self.rows.push(vec![
            (self.rows.len() + 1).to_string(),
            who.into(),
            does.to_string(),
            result.to_string(),
        ]);
    }

    pub fn add(&mut self, way: &str, expect: Expect, holds: bool, figures: &[&dyn fmt::Display]) {
        let verdict = if holds { "holds" } else { "fails" };
        let figures = figures.iter().map(ToString::to_string);
        self.rows.push(
            [way.to_owned()].into_iter().chain(figures).chain([verdict.to_owned()]).collect(),
        );
        if holds != (expect == Expect::Holds) {
            self.surprises.push(format!("{way:?} {verdict}"));
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.surprises.is_empty(),
            "this run is not what the lab teaches: {}",
            self.surprises.join(", ")
        );
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.setting, table(&self.header, &self.rows))
    }
}

pub fn table(header: impl Into<Row>, rows: impl IntoIterator<Item = impl Into<Row>>) -> String {
    Table::new().load_style(presets::NOTHING).set_header(header).add_rows(rows).trim_fmt()
}

pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
