//! Structs are decoded by position until that is in doubt, which must never show.

use std::fmt::{self, Debug};

use rdd_core::codec::{CodecErrorKind, decode_records, encode_records};
use rdd_engine_local::Builder;
use rdd_engine_local::prelude::*;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

fn from_a_serialized_cache<T: Data>(records: &[T]) -> Result<Vec<T>> {
    let ctx = Builder::default().master("local[1]").build()?;
    ctx.parallelize(records.to_vec(), 1).persist(StorageLevel::MEMORY_ONLY_SER)?.collect()
}

/// Decoded all at once, and a few at a time.
#[track_caller]
fn survive<T: Data + PartialEq + Debug>(records: Vec<T>) {
    let mut bytes = Vec::new();
    encode_records(&records, &mut bytes).unwrap();
    assert_eq!(decode_records::<T>(&bytes, records.len()).unwrap(), records);
    assert_eq!(from_a_serialized_cache(&records).unwrap(), records);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sparse {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last: Option<String>,
}

/// All have both fields, but for one.
fn sparse(odd: usize, lacks_first: bool) -> impl Iterator<Item = Sparse> {
    (0..300).map(move |at| Sparse {
        first: (at != odd || !lacks_first).then(|| format!("first {at}")),
        last: (at != odd || lacks_first).then(|| format!("last {at}")),
    })
}

#[test]
fn a_field_may_be_left_out_of_any_record() {
    for odd in [0, 1, 2, 150, 299] {
        survive(sparse(odd, true).collect());
        survive(sparse(odd, false).collect());
    }
}

#[test]
fn a_type_that_swallows_errors_gets_its_true_value() {
    fn or_none<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Sparse>, D::Error> {
        Ok(Deserialize::deserialize(input).unwrap_or(None))
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Lenient(#[serde(deserialize_with = "or_none")] Option<Sparse>);
    survive(sparse(150, false).map(|inner| Lenient(Some(inner))).collect());
}

#[test]
fn fields_are_matched_by_name_whatever_their_order() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Crossed {
        #[serde(rename(serialize = "b"))]
        a: u8,
        #[serde(rename(serialize = "a"))]
        b: u8,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Aliased {
        #[serde(alias = "other")]
        a: u8,
        b: u8,
    }
    let crossed = from_a_serialized_cache(&vec![Crossed { a: 1, b: 2 }; 3]).unwrap();
    assert_eq!(crossed, vec![Crossed { a: 2, b: 1 }; 3]);
    survive(vec![Aliased { a: 1, b: 2 }; 3]);
}

#[test]
fn a_struct_that_reads_only_named_fields_comes_back() {
    #[derive(Clone, Debug, PartialEq, Serialize)]
    struct Named {
        id: u32,
    }
    struct ByName;
    impl<'de> Visitor<'de> for ByName {
        type Value = Named;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("named fields")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Named, A::Error> {
            Ok(Named { id: fields.next_entry::<&str, u32>()?.unwrap().1 })
        }
    }
    impl<'de> Deserialize<'de> for Named {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            input.deserialize_struct("Named", &["id"], ByName)
        }
    }
    survive((0..10).map(|id| Named { id }).collect());
}

#[test]
fn a_wrong_guess_is_refused_before_the_record_is_handed_on() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Narrow(u32),
        Wide(u64),
    }
    let mut records = vec![None; 200];
    records.push(Some(Loose::Narrow(1)));
    survive(records.clone());
    records.push(Some(Loose::Wide(1)));
    assert_eq!(from_a_serialized_cache(&records).unwrap_err().kind(), ErrorKind::Codec);
}

#[test]
fn a_byte_that_is_not_text_is_noticed_anywhere_in_a_string() {
    for length in 1..140 {
        let records = ["a".repeat(length), "é".repeat(200)];
        let mut bytes = Vec::new();
        encode_records(&records, &mut bytes).unwrap();
        assert_eq!(decode_records::<String>(&bytes, 2).unwrap(), records);
        let start = bytes.iter().position(|&byte| byte == b'a').unwrap();
        for at in start..start + length {
            bytes[at] = 0x80;
            let error = decode_records::<String>(&bytes, 2).unwrap_err();
            assert_eq!(error.kind(), CodecErrorKind::Corrupt, "byte {at} of {length}");
            bytes[at] = b'a';
        }
    }
}
