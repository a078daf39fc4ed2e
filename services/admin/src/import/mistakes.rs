use domain::{Code, Error, Result};

const SHOWN: usize = 50;

/// The first of a file's mistakes, and how many there are.
#[derive(Default)]
pub struct Mistakes {
    /// With their row numbers, as a spreadsheet shows them.
    pub first: Vec<(u64, String)>,
    count: usize,
}

impl Mistakes {
    pub fn add(&mut self, row: u64, mistake: &str) {
        self.count += 1;
        let at = self.first.partition_point(|(earlier, _)| *earlier <= row);
        self.first.insert(at, (row, domain::shortened(mistake)));
        self.first.truncate(SHOWN);
    }

    pub fn refuse_if_any(self) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let lines = self.first.iter().map(|(row, mistake)| format!("\nrow {row}, {mistake}"));
        let mut detail = format!("Nothing was imported.{}", lines.collect::<String>());
        if self.count > SHOWN {
            detail += &format!("\nand {} more", self.count - SHOWN);
        }
        Err(Error::new(Code::InvalidRequest, detail))
    }
}
