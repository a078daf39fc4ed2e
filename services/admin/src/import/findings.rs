use domain::{Code, Error, Result};

const SHOWN: usize = 50;

/// The first of a file's mistakes, how many there are, and notes on how it was read.
#[derive(Default)]
pub struct Findings {
    /// With their row numbers, as a spreadsheet shows them.
    mistakes: Vec<(u64, String)>,
    mistake_count: usize,
    notes: Vec<Note>,
}

struct Note {
    text: &'static str,
    first_row: u64,
    rows: usize,
}

impl Findings {
    pub fn mistake(&mut self, row: u64, mistake: &str) {
        self.mistake_count += 1;
        let at = self.mistakes.partition_point(|(earlier, _)| *earlier <= row);
        self.mistakes.insert(at, (row, domain::shortened(mistake)));
        self.mistakes.truncate(SHOWN);
    }

    pub fn note(&mut self, row: u64, text: &'static str) {
        match self.notes.iter_mut().find(|note| note.text == text) {
            Some(note) => note.rows += 1,
            None => self.notes.push(Note { text, first_row: row, rows: 1 }),
        }
    }

    /// Fails if there was any mistake.
    pub fn into_notes(self) -> Result<Vec<String>> {
        if self.mistake_count == 0 {
            let line = |Note { text, first_row, rows }| match rows {
                1 => format!("Row {first_row}: {text}."),
                _ => format!("Row {first_row} and {} more: {text}.", rows - 1),
            };
            return Ok(self.notes.into_iter().map(line).collect());
        }
        let lines = self.mistakes.iter().map(|(row, mistake)| format!("\nrow {row}, {mistake}"));
        let mut detail = format!("Nothing was imported.{}", lines.collect::<String>());
        if self.mistake_count > SHOWN {
            detail += &format!("\nand {} more", self.mistake_count - SHOWN);
        }
        Err(Error::new(Code::InvalidRequest, detail))
    }
}
