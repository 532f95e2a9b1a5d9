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
    let (mut decoder, mut records) = (Decoder::new(bytes, Mode::Quick), room_for(bytes, count));
    if Outlet::filling(&mut records, |outlet| quickly(&mut decoder, count, outlet)) == count
        && decoder.is_at_end()
    {
        return Ok(records);
    }
    drop(records);
    carefully(bytes, count)
}

fn room_for<T>(bytes: &[u8], count: usize) -> Vec<T> {
    /// A wrong count must not reserve much more than the bytes could fill.
    const TRUSTED_GROWTH: usize = 8;
    let plausible = bytes.len().saturating_mul(TRUSTED_GROWTH) / size_of::<T>().max(1);
    Vec::with_capacity(count.min(plausible))
}

/// Gives `count` records, or those before the first that is in doubt, and says how many. It is the
/// one such loop, so that `T`'s code has one caller and is inlined.
#[inline(never)]
fn quickly<'de, T: Deserialize<'de>>(
    decoder: &mut Decoder<'de>,
    count: usize,
    outlet: &mut Outlet<'_, T>,
) -> usize {
    for given in 0..count {
        let decoded = decoder.quick_record();
        let (Ok(record), false) = (&decoded, decoder.guessed) else { return given };
        if outlet.wants(record)
            && let Ok(record) = decoded
        {
            outlet.put(record);
        }
    }
    count
}

pub(super) fn carefully<'de, T: Serialize + Deserialize<'de>>(
    bytes: &'de [u8],
    count: usize,
) -> Result<Vec<T>> {
    let (mut decoder, mut records) = (Decoder::new(bytes, Mode::Careful), room_for(bytes, count));
    for _ in 0..count {
        records.push(decoder.record().map_err(CodecError::of::<T>)?);
    }
    if !decoder.is_at_end() {
        return Err(CodecError::corrupt("bytes are left after the last record").of::<T>());
    }
    if decoder.guessed {
        let mut again = Vec::with_capacity(bytes.len());
        // Handles that encode only on the driver cannot be compared where they are decoded.
        let comparable = encode_records(&records, &mut again).is_ok();
        if comparable && !fingerprint::same_values(bytes, &again) {
            return Err(CodecError::changed("it came back as a different value").of::<T>());
        }
    }
    Ok(records)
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
        let given = self.quick.with_dependent_mut(|_, decoder| quickly(decoder, wanted, outlet));
        self.given += given;
        if given == wanted && (self.given < self.count || self.quick.borrow_dependent().is_at_end())
        {
            return Ok(given > 0);
        }
        let all = carefully(self.quick.borrow_owner(), self.count)?;
        self.careful = Some(all.into_iter().skip(self.given));
        Ok(true)
    }
}
