//! The text headers of NRRD and MetaImage, and the data that follow them or lie beside them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::str::FromStr;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use lungaug_core::Voxels;

use crate::data_type::Float;
use crate::error::Fault;
use crate::gzip::BEST_RATIO;
use crate::raw::Raw;

const MAX_HEADER_BYTES: u64 = 4 << 20;

/// A text header's values by their keys, which are in lower case and without spaces.
pub struct Fields {
    values: BTreeMap<String, String>,
    /// The rest of the file.
    rest: BufReader<File>,
}

impl Fields {
    /// Reads lines up to and including the one that `is_last` picks. `split` gives a line's key and value.
    pub fn read(
        path: &Path,
        split: impl Fn(&str) -> Option<(String, &str)>,
        is_last: impl Fn(&str) -> bool,
    ) -> Result<Self, Fault> {
        let mut rest = BufReader::new(File::open(path)?).take(MAX_HEADER_BYTES);
        let mut values = BTreeMap::new();
        let mut bytes = Vec::new();
        while rest.read_until(b'\n', &mut bytes)? > 0 {
            let line = String::from_utf8_lossy(&bytes);
            let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            if let Some((key, value)) = split(line).filter(|_| !line.starts_with('#')) {
                values.insert(key.replace(' ', "").to_lowercase(), value.trim().to_owned());
            }
            if is_last(line) {
                break;
            }
            bytes.clear();
        }
        Ok(Self { values, rest: rest.into_inner() })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    pub fn required(&self, key: &str) -> Result<&str, Fault> {
        self.text(key).ok_or_else(|| Fault::damaged(format!("its header lacks `{key}`")))
    }

    /// The numbers of the first of `keys` that is there, whatever stands between them. `none` is skipped.
    pub fn numbers<T: FromStr>(&self, keys: &[&str]) -> Result<Option<Vec<T>>, Fault> {
        let Some((key, text)) = keys.iter().find_map(|key| Some((key, self.text(key)?))) else { return Ok(None) };
        let words = text.split([' ', '\t', ',', '(', ')']).filter(|word| !["", "none"].contains(word));
        words
            .map(|word| word.parse().map_err(|_| Fault::damaged(format!("its `{key}` holds `{word}`"))))
            .collect::<Result<_, _>>()
            .map(Some)
    }

    /// The first number of `key`, if it is there.
    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Fault> {
        Ok(self.numbers(&[key])?.and_then(|numbers| numbers.into_iter().next()))
    }

    /// The voxels, from the data file that lies beside `header`, or else from the rest of this file.
    pub fn data<T: Float>(self, header: &Path, storage: Storage, raw: Raw) -> Result<Voxels<'static, T>, Fault> {
        let mut file = match &storage.data_file {
            Some(name) => open_data_file(header, name)?,
            None => self.rest,
        };
        let len = file.get_ref().metadata()?.len();
        for _ in 0..storage.skipped_lines.min(len) {
            file.skip_until(b'\n')?;
        }
        let mut source: Box<dyn Read + Send> = if !storage.is_compressed {
            if storage.skipped_bytes < 0 {
                file.seek(SeekFrom::Start(len.checked_sub(raw.byte_len()?).ok_or(Fault::Truncated)?))?;
            }
            Box::new(file)
        } else if file.fill_buf()?.starts_with(&[0x1f]) {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(ZlibDecoder::new(file))
        };
        io::copy(&mut source.by_ref().take(storage.skipped_bytes.max(0) as u64), &mut io::sink())?;
        raw.read(source, if storage.is_compressed { len.saturating_mul(BEST_RATIO) } else { len })
    }
}

fn open_data_file(header: &Path, name: &str) -> Result<BufReader<File>, Fault> {
    let path = header.with_file_name(name);
    if path.is_file() {
        Ok(BufReader::new(File::open(path)?))
    } else if name.starts_with("LIST") || name.contains('%') {
        Err(Fault::content("its data is spread over a list of files; save it as one"))
    } else {
        Err(Fault::content(format!("its data file {name} is missing; keep the two together")))
    }
}

/// Where a header says its voxels are.
pub struct Storage {
    /// The name of the file that holds them, if they do not follow the header.
    pub data_file: Option<String>,
    pub is_compressed: bool,
    pub skipped_lines: u64,
    /// Below 0, the data ends the file.
    pub skipped_bytes: i64,
}

pub fn joined(numbers: &[f64], separator: &str) -> String {
    numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(separator)
}

/// Three numbers from those of a 2D or 3D header.
pub fn padded(numbers: &[f64], filler: f64) -> [f64; 3] {
    std::array::from_fn(|i| numbers.get(i).copied().unwrap_or(filler))
}
