//! The binary serde format for records that are shuffled, spilled, cached or sent.
//!
//! A value comes back with all that its `Serialize` emitted, or decoding fails with an error that
//! names the type. The format describes itself, so `untagged`, `flatten`, `skip_serializing_if`
//! and `serde_json::Value` work. Values nest at most [`MAX_DEPTH`] deep, and one string or
//! collection holds fewer than 2³² items. Framing, counts and checksums are the caller's.
//!
//! ```
//! use rdd_core::codec::{from_bytes, to_bytes};
//!
//! let value = (7u64, Some(None::<String>));
//! assert_eq!(from_bytes::<(u64, Option<Option<String>>)>(&to_bytes(&value)?)?, value);
//! # Ok::<(), rdd_core::codec::CodecError>(())
//! ```

mod decode;
mod decoder;
mod encode;
mod error;
mod fingerprint;
mod heap_size;
mod records;
mod shape;
mod wire;

use serde::{Deserialize, Serialize};

pub(crate) use encode::Encoder;
pub use error::{CodecError, CodecErrorKind};
pub use heap_size::heap_size;
pub(crate) use records::RecordReader;
pub use records::decode_records;
pub use shape::{field_names, shape};

/// How deeply collections, structs, options and variants may nest in one value.
pub const MAX_DEPTH: u32 = 256;

/// The result of encoding or decoding.
pub type Result<T, E = CodecError> = std::result::Result<T, E>;

/// Encodes one value.
pub fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encode_records([value], &mut bytes)?;
    Ok(bytes)
}

/// Decodes one value, which must fill `bytes` exactly. See [`decode_records`] for why the type
/// must be `Serialize` too.
pub fn from_bytes<'de, T: Serialize + Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    Ok(records::carefully(bytes, 1)?.remove(0))
}

/// Appends `records` to `out`, which an error leaves as it was.
///
/// Field and variant names are written once per call, so the bytes of each call must go to their
/// own call of [`decode_records`].
#[inline]
pub fn encode_records<'a, T: Serialize + ?Sized + 'a>(
    records: impl IntoIterator<Item = &'a T>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let start = out.len();
    let mut encoder = Encoder::new(std::mem::take(out));
    let outcome = records.into_iter().try_for_each(|record| encoder.record(record));
    *out = encoder.into_bytes();
    outcome.map_err(|error| {
        out.truncate(start);
        error.of::<T>()
    })
}
