//! Hashing keys.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::select_unpredictable;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::Partitioner;

/// Spreads keys evenly by their hash, which is the same in every process and run of one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashPartitioner(usize);

impl HashPartitioner {
    /// A partitioner into `partitions` partitions.
    pub fn new(partitions: usize) -> Self {
        Self(partitions)
    }
}

impl<K: Hash> Partitioner<K> for HashPartitioner {
    fn num_partitions(&self) -> usize {
        self.0
    }

    fn partition(&self, key: &K) -> usize {
        scale_hash(HashUse::Routing.hash(key), self.0)
    }
}

impl<K: Hash> Partitioner<K> for usize {
    fn num_partitions(&self) -> usize {
        *self
    }

    fn partition(&self, key: &K) -> usize {
        HashPartitioner(*self).partition(key)
    }
}

/// Keys that one hash has put together must look unrelated to the next, so each use has its seed.
#[derive(Clone, Copy)]
pub(crate) enum HashUse {
    /// The top bits choose a partition, and the next ones a lane of it.
    Routing,
    Table,
    /// Splitting what did not fit, at this depth.
    Split(u32),
}

impl HashUse {
    #[inline(always)]
    pub(crate) fn hash<K: Hash>(self, key: &K) -> u64 {
        self.hasher().hash(key)
    }

    #[inline(always)]
    pub(crate) fn hasher(self) -> KeyHasher {
        let number = match self {
            Self::Routing => 1,
            Self::Table => 2,
            Self::Split(depth) => 3 + u64::from(depth),
        };
        KeyHasher(number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// Folded multiplication with one word of state, which stays cheap where a key's `Hash` is not
/// inlined. It takes up to 16 bytes without branching on their number: the lengths of words and
/// names are unpredictable, and a missed branch costs more than the rest of their hash.
#[derive(Clone, Copy)]
pub(crate) struct KeyHasher(u64);

/// Digits of pi.
const MIXERS: [u64; 2] = [0x243f_6a88_85a3_08d3, 0xa409_3822_299f_31d1];

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl KeyHasher {
    #[inline(always)]
    pub(crate) fn hash<K: Hash>(mut self, key: &K) -> u64 {
        key.hash(&mut self);
        self.finish()
    }

    #[inline(always)]
    fn add(&mut self, low: u64, high: u64) {
        self.0 = fold(self.0 ^ low, MIXERS[0] ^ high);
    }

    #[inline(never)]
    fn add_long(&mut self, bytes: &[u8]) {
        let mut hasher = FixedState::with_seed(self.0).build_hasher();
        hasher.write(bytes);
        self.add(hasher.finish(), 0);
    }
}

/// Four 32-bit words that overlap as needed to cover 4 to 16 bytes, and where the second starts.
/// They are zero for fewer bytes. It has no branch on the length.
#[inline(always)]
pub(crate) fn covering_words(bytes: &[u8]) -> ([u64; 4], usize) {
    let last = bytes.len().max(4) - 4;
    let bytes = select_unpredictable(bytes.len() < 4, &[0; 4][..], bytes);
    let word = |at: usize| {
        let four = bytes.get(at..).and_then(<[u8]>::first_chunk);
        u64::from(four.map_or(0, |four| u32::from_le_bytes(*four)))
    };
    let step = last.min(4);
    ([word(0), word(step), word(last - step), word(last)], step)
}

macro_rules! integers {
    ($($write:ident $integer:ty),*) => {$(
        #[inline(always)]
        fn $write(&mut self, integer: $integer) {
            self.add(integer as u64, 0);
        }
    )*};
}

impl Hasher for KeyHasher {
    integers!(write_u8 u8, write_u16 u16, write_u32 u32, write_u64 u64, write_usize usize);

    #[inline(always)]
    fn write_u128(&mut self, integer: u128) {
        self.add(integer as u64, (integer >> 64) as u64);
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let len = bytes.len();
        if !(1..=16).contains(&len) {
            return self.add_long(bytes);
        }
        let byte = |at: usize| u64::from(bytes[at]);
        let few = byte(0) | byte(len / 2) << 8 | byte(len - 1) << 16;
        let ([first, second, third, last], _) = covering_words(bytes);
        let low = select_unpredictable(len < 4, few, first | second << 32);
        self.0 = self.0.rotate_left(len as u32);
        self.add(low, third | last << 32);
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        fold(self.0, MIXERS[1])
    }
}

/// Maps a hash evenly onto `0..count`, by its top bits and with no division.
#[inline]
pub(crate) fn scale_hash(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Distinct keys must fill a grid of partitions by table slots as random ones would.
    #[track_caller]
    fn spread_evenly<K: Hash>(key: impl Fn(u64) -> K) {
        const SIDE: usize = 32;
        const PER_CELL: usize = 40;
        let (mut cells, mut seen) = ([[0.0f64; SIDE]; SIDE], HashSet::new());
        for key in (0..(SIDE * SIDE * PER_CELL) as u64).map(key) {
            let (routing, table) = (HashUse::Routing.hash(&key), HashUse::Table.hash(&key));
            assert!(seen.insert(routing), "two keys collide");
            cells[scale_hash(routing, SIDE)][table as usize % SIDE] += 1.0;
        }
        let squares = cells.as_flattened().iter().map(|count| (count - PER_CELL as f64).powi(2));
        let variance = squares.sum::<f64>() / (SIDE * SIDE * PER_CELL) as f64;
        assert!(variance < 1.25, "{variance} times the variance of random keys");
    }

    #[test]
    fn regular_keys_hash_like_random_ones() {
        for shift in (0..48).step_by(4) {
            spread_evenly(|n| n << shift);
            spread_evenly(|n| u128::from(n) << (64 + shift));
        }
        spread_evenly(|n| (n % 200, n / 200));
        spread_evenly(|n| n.to_le_bytes());
        for width in [0, 7, 9, 13, 16, 17, 40] {
            spread_evenly(|n| format!("{n:0width$}"));
            spread_evenly(|n| format!("{n:<width$}"));
        }
        spread_evenly(|n| ("a".repeat(n as usize % 40), (n / 40).to_string()));
    }
}
