//! Compares two encodings apart from the order inside collections, which a hash map or set
//! changes every time it is rebuilt.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::decoder::{Decoder, Mode};

pub(super) fn same_values(left: &[u8], right: &[u8]) -> bool {
    if left == right {
        return true;
    }
    let [mut left, mut right] = [left, right].map(|bytes| Decoder::new(bytes, Mode::Careful));
    while !left.is_at_end() {
        match (left.record::<Fingerprint>(), right.record::<Fingerprint>()) {
            (Ok(left), Ok(right)) if left == right => {}
            _ => return false,
        }
    }
    right.is_at_end()
}

#[derive(PartialEq, Hash)]
struct Fingerprint(u64);

impl Fingerprint {
    fn of(kind: &str, content: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((kind, content)))
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! leaves {
    ($($method:ident($type:ty) $(.$bits:ident())?,)*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Fingerprint, E> {
            Ok(Fingerprint::of(stringify!($type), value$(.$bits())?))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Fingerprint;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    leaves! {
        visit_bool(bool), visit_char(char), visit_str(&str), visit_bytes(&[u8]),
        visit_u8(u8), visit_u16(u16), visit_u32(u32), visit_u64(u64), visit_u128(u128),
        visit_i8(i8), visit_i16(i16), visit_i32(i32), visit_i64(i64), visit_i128(i128),
        visit_f32(f32).to_bits(), visit_f64(f64).to_bits(),
    }

    fn visit_unit<E: Error>(self) -> Result<Fingerprint, E> {
        Ok(Fingerprint::of("unit", ()))
    }

    fn visit_none<E: Error>(self) -> Result<Fingerprint, E> {
        Ok(Fingerprint::of("none", ()))
    }

    fn visit_some<D: Deserializer<'de>>(self, content: D) -> Result<Fingerprint, D::Error> {
        Ok(Fingerprint::of("some", Fingerprint::deserialize(content)?))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Fingerprint, A::Error> {
        let mut sum = 0u64;
        while let Some(Fingerprint(element)) = elements.next_element()? {
            sum = sum.wrapping_add(element);
        }
        Ok(Fingerprint::of("sequence", sum))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Fingerprint, A::Error> {
        let mut sum = 0u64;
        while let Some(entry) = entries.next_entry::<Fingerprint, Fingerprint>()? {
            sum = sum.wrapping_add(Fingerprint::of("entry", entry).0);
        }
        Ok(Fingerprint::of("map", sum))
    }
}
