//! The lossless process of ITU-T T.81 for one grey plane. dicom-rs's decoder gives wrong pixels after a restart marker.

use crate::error::Fault;

const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
const LOSSLESS_FRAME: u8 = 0xc3;
const JPEG_LS_FRAME: u8 = 0xf7;
const HUFFMAN_TABLES: u8 = 0xc4;
const RESTART_INTERVAL: u8 = 0xdd;
const START_OF_SCAN: u8 = 0xda;
/// Codes up to this length are decoded by one lookup.
const QUICK_BITS: u32 = 10;

/// The marker segments up to and including the start of the scan, and the data after it.
struct Stream<'a> {
    segments: Vec<(u8, &'a [u8])>,
    data: &'a [u8],
}

impl<'a> Stream<'a> {
    fn parse(frame: &'a [u8]) -> Result<Self, Fault> {
        let mut rest = frame.strip_prefix(&START_OF_IMAGE).ok_or_else(|| Fault::damaged("a frame is not JPEG"))?;
        let mut segments = Vec::new();
        while segments.last().is_none_or(|&(marker, _)| marker != START_OF_SCAN) {
            match *rest {
                [0xff, 0xff, ..] => rest = &rest[1..],
                [0xff, marker, high, low, ..] => {
                    let segment = rest
                        .split_off(..2 + usize::from(u16::from_be_bytes([high, low])).max(2))
                        .ok_or(Fault::Truncated)?;
                    segments.push((marker, &segment[4..]));
                }
                _ => return Err(Fault::damaged("a JPEG marker is missing")),
            }
        }
        Ok(Self { segments, data: rest })
    }

    fn segment(&self, marker: u8) -> Option<&'a [u8]> {
        self.segments.iter().rfind(|(found, _)| *found == marker).map(|found| found.1)
    }

    fn precision(&self, marker: u8, size: [usize; 2]) -> Result<u32, Fault> {
        match self.segment(marker) {
            Some(&[bits @ 2..=16, a, b, c, d, 1, ..])
                if [[a, b], [c, d]].map(|n| usize::from(u16::from_be_bytes(n))) == size =>
            {
                Ok(bits.into())
            }
            _ => Err(Fault::damaged("its JPEG frame does not fit its header")),
        }
    }
}

/// The bits of a JPEG-LS frame, whose header has the same form, once it is known to be one plane of `size`.
pub fn precision(frame: &[u8], size: [usize; 2]) -> Result<u32, Fault> {
    Stream::parse(frame)?.precision(JPEG_LS_FRAME, size)
}

struct Huffman<'a> {
    /// For the next bits, the length of their code and its symbol, or a length of 0.
    quick: Vec<[u8; 2]>,
    counts: &'a [u8],
    symbols: &'a [u8],
}

impl<'a> Huffman<'a> {
    fn find(stream: &Stream<'a>, id: u8) -> Option<Self> {
        let mut found = None;
        for &(_, mut rest) in stream.segments.iter().filter(|(marker, _)| *marker == HUFFMAN_TABLES) {
            while let Some(&own_id) = rest.split_off_first() {
                let counts = rest.split_off(..16)?;
                let symbols = rest.split_off(..counts.iter().map(|&count| usize::from(count)).sum())?;
                found = if own_id == id { Some(Self { quick: Vec::new(), counts, symbols }) } else { found };
            }
        }
        let mut table = found.filter(|table| table.symbols.iter().all(|&bits| bits <= 16))?;
        let entry = |bits: u32| {
            table
                .search(bits << (16 - QUICK_BITS))
                .filter(|entry| u32::from(entry[0]) <= QUICK_BITS)
                .unwrap_or_default()
        };
        table.quick = (0..1 << QUICK_BITS).map(entry).collect();
        Some(table)
    }

    /// The length and the symbol of the code that these 16 bits start with.
    fn search(&self, bits: u32) -> Option<[u8; 2]> {
        let mut first_code = 0;
        let mut first_symbol = 0;
        for (length, &count) in (1..=16).zip(self.counts) {
            let rank = (bits >> (16 - length)).wrapping_sub(first_code);
            if rank < count.into() {
                return Some([length, self.symbols[first_symbol + rank as usize]]);
            }
            first_code = (first_code + u32::from(count)) << 1;
            first_symbol += usize::from(count);
        }
        None
    }

    /// Reads one difference, modulo 2^16, from the bit at `at`.
    #[inline(always)]
    fn difference(&self, data: &[u8], at: &mut usize) -> Option<u16> {
        let bits = u64::from_be_bytes(*data.get(*at / 8..)?.first_chunk()?) << (*at % 8);
        let [length, size] = Some(self.quick[(bits >> (64 - QUICK_BITS)) as usize])
            .filter(|entry| entry[0] > 0)
            .or_else(|| self.search((bits >> 48) as u32))?;
        // A size of 16 stands for 32768, and has no further bits.
        *at += usize::from(length + size % 16);
        let rest = bits << length;
        let magnitude = (rest >> 1 >> (63 - size)) as u32;
        let below_zero = if (rest as i64) < 0 { 0 } else { (1u32 << size) - 1 };
        Some(if size == 16 { 0x8000 } else { magnitude.wrapping_sub(below_zero) as u16 })
    }
}

/// Moves the coded bytes up to the next marker into `coded`, without their stuffing.
fn take_interval(data: &mut &[u8], coded: &mut Vec<u8>) {
    coded.clear();
    loop {
        let plain = data.iter().position(|&byte| byte == 0xff).unwrap_or(data.len());
        coded.extend_from_slice(&data[..plain]);
        let next = data.get(plain + 1).copied();
        *data = data.get(plain + if next == Some(0xff) { 1 } else { 2 }..).unwrap_or_default();
        match next {
            Some(0) => coded.push(0xff),
            Some(0xff) => {}
            _ => return,
        }
    }
}

/// The samples of a frame of `size`, and their bits.
pub fn decode(frame: &[u8], size @ [height, width]: [usize; 2]) -> Result<(Vec<u16>, u32), Fault> {
    let mut stream = Stream::parse(frame)?;
    let bits = stream.precision(LOSSLESS_FRAME, size)?;
    let unusable = || Fault::damaged("its JPEG scan is not lossless grey");
    let Some(&[1, _, tables, predictor @ 1..=7, _, shift]) = stream.segment(START_OF_SCAN) else {
        return Err(unusable());
    };
    let table = Huffman::find(&stream, tables >> 4).ok_or_else(unusable)?;
    let shift = u32::from(shift & 15);
    let interval = stream
        .segment(RESTART_INTERVAL)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |&bytes| usize::from(u16::from_be_bytes(bytes)));
    if shift >= bits || !interval.is_multiple_of(width) {
        return Err(unusable());
    }
    // No code is shorter than a bit.
    if height * width > 8 * stream.data.len() {
        return Err(Fault::Truncated);
    }

    let mut samples = vec![0u16; height * width];
    let mut coded = Vec::with_capacity(stream.data.len() + 8);
    for rows in samples.chunks_mut(if interval == 0 { height * width } else { interval }) {
        take_interval(&mut stream.data, &mut coded);
        let coded_bits = 8 * coded.len();
        let mut at = 0;
        coded.extend([0; 8]);
        for value in rows.iter_mut() {
            *value = table
                .difference(&coded, &mut at)
                .ok_or_else(|| Fault::damaged("its JPEG data ends early or holds an unknown code"))?;
        }
        if at > coded_bits {
            return Err(Fault::Truncated);
        }
        predict(rows, width, predictor, 1 << (bits - shift - 1));
    }
    for sample in &mut samples {
        *sample <<= shift;
    }
    Ok((samples, bits))
}

/// Adds its prediction to each difference. The first row of an interval has no row above it.
fn predict(rows: &mut [u16], width: usize, predictor: u8, first: u16) {
    let mut above: Option<&[u16]> = None;
    for row in rows.chunks_mut(width) {
        let mut left = above.map_or(first, |above| above[0]);
        for (x, value) in row.iter_mut().enumerate() {
            let prediction = above.filter(|_| x > 0 && predictor != 1).map_or(left, |above| {
                // The standard's names for the samples to the left, above, and above left.
                let [a, b, c] = [left, above[x], above[x - 1]].map(i32::from);
                [b, c, a + b - c, a + ((b - c) >> 1), b + ((a - c) >> 1), (a + b) >> 1][usize::from(predictor) - 2]
                    as u16
            });
            *value = value.wrapping_add(prediction);
            left = *value;
        }
        above = Some(row);
    }
}
