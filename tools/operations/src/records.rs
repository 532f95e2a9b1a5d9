//! The kinds of record, and the ways in which their keys repeat.

use std::fmt::Debug;
use std::hash::BuildHasher;

use rdd_engine_local::prelude::*;
use serde::{Deserialize, Serialize};

pub trait Family: 'static {
    const NAME: &str;
    /// Whether keys and values fit one column each.
    const IS_FLAT: bool = true;
    type Key: Key + Ord + Debug;
    type Value: Data + Ord;

    /// Keys have the order of their numbers.
    fn key(number: u64) -> Self::Key;
    fn value(number: u64) -> Self::Value;
}

pub type Pair<F> = (<F as Family>::Key, <F as Family>::Value);

pub struct Integers;

impl Family for Integers {
    const NAME: &str = "integer";
    type Key = u64;
    type Value = u64;

    fn key(number: u64) -> u64 {
        number
    }

    fn value(number: u64) -> u64 {
        number
    }
}

pub struct Strings;

impl Family for Strings {
    const NAME: &str = "string";
    type Key = String;
    type Value = String;

    fn key(number: u64) -> String {
        format!("user-{number:09}")
    }

    fn value(number: u64) -> String {
        format!("visited page {number}")
    }
}

pub struct Nested;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Visit {
    time: u64,
    page: Option<String>,
    clicks: Vec<(u16, u16)>,
}

impl Family for Nested {
    const NAME: &str = "nested";
    const IS_FLAT: bool = false;
    type Key = (u64, String);
    type Value = Visit;

    fn key(number: u64) -> (u64, String) {
        (number / 100, format!("{:02}", number % 100))
    }

    fn value(number: u64) -> Visit {
        let page = (!number.is_multiple_of(4)).then(|| format!("/page/{number}"));
        Visit { time: number, page, clicks: (0..number as u16 % 4).map(|x| (x, x)).collect() }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    Uniform,
    Skewed,
    Sorted,
    Equal,
}

impl Distribution {
    pub const ALL: [Self; 4] = [Self::Uniform, Self::Skewed, Self::Sorted, Self::Equal];

    pub fn name(self) -> &'static str {
        ["uniform", "skewed", "sorted", "all-equal"][self as usize]
    }

    /// The number of the key of record `index`, out of `keys`.
    pub fn key(self, index: u64, keys: u64) -> u64 {
        let random = foldhash::quality::FixedState::with_seed(1).hash_one(index);
        match self {
            Self::Uniform => random % keys,
            // Each doubling of the number is as likely as the last: Zipf's law.
            Self::Skewed => (keys as f64).powf(random as f64 / u64::MAX as f64) as u64 - 1,
            Self::Sorted => index / RECORDS_PER_KEY,
            Self::Equal => 0,
        }
    }
}

pub const RECORDS_PER_KEY: u64 = 4;
