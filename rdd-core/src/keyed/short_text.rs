//! A key that is a short text, packed into two words.
//!
//! Packed keys are hashed and compared without following a pointer, and the original is freed at
//! once. serde tells which keys are texts, so this serves `String`, `Box<str>` and
//! `Arc<str>` alike. Keys that are packed alike are equal, but equal keys may be packed
//! differently, as those that ignore case are: it suits only a step that may repeat a key.

use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::hint::select_unpredictable;

use serde::de::value::{Error as Refusal, StrDeserializer};
use serde::ser::Impossible;
use serde::{Deserialize, Serialize, Serializer};

use crate::codec::heap_size;
use crate::{Error, Key, Result};

/// Up to 15 bytes and then zeros, with the length in the last byte.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ShortText(u64, u64);

impl Hash for ShortText {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(u128::from(self.0) | u128::from(self.1) << 64);
    }
}

impl ShortText {
    /// `None` unless serde sees `key` as one short text.
    #[inline(always)]
    pub(super) fn of(key: &impl Serialize) -> Option<Self> {
        key.serialize(Packer).ok()
    }

    /// Without a branch on the length, which would be a coin toss for each word of a text.
    #[inline(always)]
    fn pack(bytes: &[u8]) -> Option<Self> {
        let len = bytes.len();
        if !(1..16).contains(&len) {
            return None;
        }
        let byte = |at: usize| u64::from(bytes[at]) << (8 * at % 64);
        let few = byte(0) | byte(len / 2) | byte(len - 1);
        let bytes = select_unpredictable(len < 4, &[0; 4][..], bytes);
        // Words that overlap as needed to cover every byte.
        let word = |at: usize| {
            let four = bytes.get(at..).and_then(<[u8]>::first_chunk);
            u64::from(four.map_or(0, |four| u32::from_le_bytes(*four)))
        };
        let last = len.max(4) - 4;
        let step = last.min(4);
        let low = select_unpredictable(len < 4, few, word(0) | word(step) << (8 * step));
        let last_eight = word(last - step) | word(last) << 32;
        let high = select_unpredictable(len > 8, last_eight >> (8 * (16 - len) % 64), 0);
        Some(Self(low, high | (len as u64) << 56))
    }

    #[inline]
    pub(super) fn unpack<K: Key>(self) -> Result<K> {
        let bytes = (u128::from(self.0) | u128::from(self.1) << 64).to_le_bytes();
        let text = str::from_utf8(&bytes[..usize::from(bytes[15])]).map_err(Error::user)?;
        K::deserialize(StrDeserializer::<Refusal>::new(text)).map_err(Error::user)
    }

    /// Whether packing would free most of `keys` of their heap memory, and gives each one back.
    /// Keys that are inline already gain nothing.
    pub(super) fn suits<'a, K: Key>(keys: impl ExactSizeIterator<Item = &'a K>) -> bool {
        let (count, mut freed) = (keys.len(), 0);
        let comes_back = keys.filter_map(|key| Some((key, Self::of(key)?))).all(|(key, short)| {
            freed += usize::from(heap_size(key) > 0);
            short.unpack::<K>().is_ok_and(|back| back == *key)
        });
        comes_back && freed * 2 > count
    }
}

struct Packer;

type Packed<T = ShortText> = std::result::Result<T, std::fmt::Error>;
type Never = Impossible<ShortText, std::fmt::Error>;

macro_rules! refuse {
    ($($method:ident$(<$value:ident>)?($($unused:ty),*) -> $output:ty;)*) => {$(
        #[inline(always)]
        fn $method$(<$value: Serialize + ?Sized>)?(self, $(_: $unused),*) -> Packed<$output> {
            Err(std::fmt::Error)
        }
    )*};
}

impl Serializer for Packer {
    type Ok = ShortText;
    type Error = std::fmt::Error;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Packed {
        ShortText::pack(text.as_bytes()).ok_or(std::fmt::Error)
    }

    /// Making the text would cost more than packing saves.
    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Packed {
        Err(std::fmt::Error)
    }

    refuse! {
        serialize_bool(bool) -> ShortText;
        serialize_i8(i8) -> ShortText;
        serialize_i16(i16) -> ShortText;
        serialize_i32(i32) -> ShortText;
        serialize_i64(i64) -> ShortText;
        serialize_u8(u8) -> ShortText;
        serialize_u16(u16) -> ShortText;
        serialize_u32(u32) -> ShortText;
        serialize_u64(u64) -> ShortText;
        serialize_f32(f32) -> ShortText;
        serialize_f64(f64) -> ShortText;
        serialize_char(char) -> ShortText;
        serialize_bytes(&[u8]) -> ShortText;
        serialize_none() -> ShortText;
        serialize_some<T>(&T) -> ShortText;
        serialize_unit() -> ShortText;
        serialize_unit_struct(&'static str) -> ShortText;
        serialize_unit_variant(&'static str, u32, &'static str) -> ShortText;
        serialize_newtype_struct<T>(&'static str, &T) -> ShortText;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> ShortText;
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct(&'static str, usize) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_up_to_15_bytes_come_back() {
        for length in 0..20 {
            let text: String = ('a'..).take(length).collect();
            let back = ShortText::of(&text).map(|short| short.unpack::<String>().unwrap());
            assert_eq!(back, (1..16).contains(&length).then_some(text));
        }
        assert!(ShortText::of(&(1, "a")).is_none());
    }
}
