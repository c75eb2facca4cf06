//! Text files and CSV, as people and spreadsheets save them.

use std::io::Read;
use std::path::Path;

use crate::error::Fault;

const MAX_BYTES: u64 = 256 << 20;

/// A file that a person or a spreadsheet saved, in UTF-8 or in the encoding that its byte-order mark names.
pub fn read_text(path: &Path) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(Fault::content(format!("it is over {} MB; check that it is the file you meant", MAX_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Fault::content("it is not UTF-8 text; save it as UTF-8, which a spreadsheet calls \"CSV UTF-8\"")),
    }
}

const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// Rows as CSV. A cell that a spreadsheet would run as a formula gets a leading apostrophe, which reading drops again.
pub fn csv_text(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let escaped = |cell: String| {
        if cell.starts_with(FORMULA_STARTS) && cell.parse::<f64>().is_err() { format!("'{cell}") } else { cell }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(escaped)).expect("the rows are of one length");
    }
    writer.into_inner().expect("memory takes every write")
}

/// A cell without the apostrophe that kept it from being a formula.
pub fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}
