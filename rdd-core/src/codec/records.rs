//! Decoding a run of records: quickly for as long as nothing is in doubt, and else again with care.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::decoder::{Decoder, Mode};
use super::{CodecError, Result, encode_records, fingerprint};
use crate::stream::Outlet;

/// Decodes the `count` records of one [`encode_records`] call, which must fill `bytes` exactly.
///
/// A type that chooses its form by looking at the data, as an untagged enum does, can choose
/// wrongly. Such records are encoded again and compared, which is why `T` must be `Serialize`.
pub fn decode_records<'de, T: Serialize + Deserialize<'de>>(
    bytes: &'de [u8],
    count: usize,
) -> Result<Vec<T>> {
    decode_all(bytes, count, Mode::Quick).or_else(|_| decode_all(bytes, count, Mode::Careful))
}

fn decode_all<'de, T: Serialize + Deserialize<'de>>(
    bytes: &'de [u8],
    count: usize,
    mode: Mode,
) -> Result<Vec<T>> {
    /// A wrong count must not reserve much more than the bytes could fill.
    const TRUSTED_GROWTH: usize = 8;
    let plausible = bytes.len().saturating_mul(TRUSTED_GROWTH) / size_of::<T>().max(1);
    let mut records = Vec::with_capacity(count.min(plausible));
    let mut decoder = Decoder::new(bytes, mode);
    let (_, outcome) =
        Outlet::filling(&mut records, |outlet| decode_some(&mut decoder, count, outlet));
    outcome.map_err(CodecError::of::<T>)?;
    finish(&decoder, bytes, &records)?;
    Ok(records)
}

/// Also says how many records it gave. It is the one loop over records, so that `T`'s code has one
/// caller and is inlined.
#[inline(never)]
fn decode_some<'de, T: Deserialize<'de>>(
    decoder: &mut Decoder<'de>,
    count: usize,
    outlet: &mut Outlet<'_, T>,
) -> (usize, Result<()>) {
    for given in 0..count {
        match decoder.record() {
            Ok(_) if decoder.guessed && decoder.mode == Mode::Quick => {
                return (given, Err(CodecError::changed("it needs care")));
            }
            Ok(record) => outlet.push(record),
            Err(error) => return (given, Err(error)),
        }
    }
    (count, Ok(()))
}

pub(super) fn finish<T: Serialize>(
    decoder: &Decoder<'_>,
    bytes: &[u8],
    records: &[T],
) -> Result<()> {
    if !decoder.is_at_end() {
        return Err(CodecError::corrupt("bytes are left after the last record").of::<T>());
    }
    if decoder.guessed {
        let mut again = Vec::with_capacity(bytes.len());
        // Handles that encode only on the driver cannot be compared where they are decoded.
        let comparable = encode_records(records, &mut again).is_ok();
        if comparable && !fingerprint::same_values(bytes, &again) {
            return Err(CodecError::changed("it came back as a different value").of::<T>());
        }
    }
    Ok(())
}

self_cell::self_cell! {
    struct OwnedDecoder {
        owner: Bytes,
        #[covariant]
        dependent: Decoder,
    }
}

/// [`decode_records`], a few at a time.
pub(crate) struct RecordReader<T> {
    quick: OwnedDecoder,
    count: usize,
    given: usize,
    /// The rest of the records, once one was in doubt.
    careful: Option<std::iter::Skip<std::vec::IntoIter<T>>>,
}

impl<T: Serialize + DeserializeOwned> RecordReader<T> {
    pub(crate) fn new(bytes: Bytes, count: usize) -> Self {
        let quick = OwnedDecoder::new(bytes, |bytes| Decoder::new(bytes, Mode::Quick));
        Self { quick, count, given: 0, careful: None }
    }

    /// Gives at most `limit` more records. False at the end.
    pub(crate) fn feed(&mut self, limit: usize, outlet: &mut Outlet<'_, T>) -> Result<bool> {
        if let Some(rest) = &mut self.careful {
            let has_more = rest.len() > 0;
            rest.take(limit).for_each(|record| outlet.push(record));
            return Ok(has_more);
        }
        let wanted = limit.min(self.count - self.given);
        let (given, outcome) =
            self.quick.with_dependent_mut(|_, decoder| decode_some(decoder, wanted, outlet));
        self.given += given;
        if outcome.is_ok() && (self.given < self.count || self.quick.borrow_dependent().is_at_end())
        {
            return Ok(given > 0);
        }
        let all = decode_all(self.quick.borrow_owner(), self.count, Mode::Careful)?;
        self.careful = Some(all.into_iter().skip(self.given));
        Ok(true)
    }
}
