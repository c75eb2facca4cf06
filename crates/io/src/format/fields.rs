//! The text headers of NRRD and MetaImage, and the data that follow them or lie beside them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::str::FromStr;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use lungaug_core::Voxels;

use crate::Fault;
use crate::gzip::BEST_RATIO;
use crate::raw::Raw;

const MOST_HEADER_BYTES: u64 = 4 << 20;

/// Values by their keys, which are in lower case and without spaces.
pub struct Fields {
    values: BTreeMap<String, String>,
    /// The rest of the file.
    rest: BufReader<File>,
}

impl Fields {
    /// Reads `key`, `separator`, `value` lines up to and including the one that `is_last` picks.
    pub fn read(path: &Path, separator: char, is_last: impl Fn(&str) -> bool) -> Result<Self, Fault> {
        let (mut values, mut rest, mut bytes) =
            (BTreeMap::new(), BufReader::new(File::open(path)?).take(MOST_HEADER_BYTES), Vec::new());
        while rest.read_until(b'\n', &mut bytes)? > 0 {
            let line = String::from_utf8_lossy(&bytes);
            let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            if let Some((key, value)) = line.split_once(separator).filter(|_| !line.starts_with('#')) {
                values.insert(
                    key.replace(' ', "").to_lowercase(),
                    value.strip_prefix('=').unwrap_or(value).trim().to_owned(),
                );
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

    /// The voxels, from the file beside `header` that is named, or else from the rest of this one.
    pub fn data(
        self,
        header: &Path,
        beside: Option<&str>,
        storage: Storage,
        raw: Raw,
    ) -> Result<Voxels<'static, f32>, Fault> {
        let mut source = self.rest;
        if let Some(name) = beside {
            let path = header.with_file_name(name);
            if !path.is_file() {
                return Err(Fault::content(match name.starts_with("LIST") || name.contains('%') {
                    true => "its data is spread over a list of files; save it as one".into(),
                    false => format!("its data file {name} is missing; keep the two together"),
                }));
            }
            source = BufReader::new(File::open(path)?);
        }
        let len = source.get_ref().metadata()?.len();
        for _ in 0..storage.skipped_lines.min(len) {
            source.skip_until(b'\n')?;
        }
        let (mut source, most_bytes): (Box<dyn Read + Send>, _) = match (storage.is_compressed, storage.skipped_bytes) {
            (false, ..0) => {
                source.seek(SeekFrom::Start(len.checked_sub(raw.byte_len()?).ok_or(Fault::Truncated)?))?;
                (Box::new(source), len)
            }
            (false, _) => (Box::new(source), len),
            (true, _) if source.fill_buf()?.starts_with(&[0x1f]) => {
                (Box::new(MultiGzDecoder::new(source)), len.saturating_mul(BEST_RATIO))
            }
            (true, _) => (Box::new(ZlibDecoder::new(source)), len.saturating_mul(BEST_RATIO)),
        };
        io::copy(&mut source.by_ref().take(storage.skipped_bytes.max(0) as u64), &mut io::sink())?;
        raw.read(source, most_bytes)
    }
}

pub struct Storage {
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
