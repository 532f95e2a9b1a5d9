//! Hashing keys.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::select_unpredictable;

use foldhash::quality::FixedState;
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
    /// The top bits choose a partition, and the low ones a lane of it.
    Routing,
    Table,
    /// Splitting what did not fit, at this depth.
    Split(u32),
}

impl HashUse {
    #[inline(always)]
    pub(crate) fn hash<K: Hash>(self, key: &K) -> u64 {
        let number = match self {
            Self::Routing => 1,
            Self::Table => 2,
            Self::Split(depth) => 3 + u64::from(depth),
        };
        let state = FixedState::with_seed(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut hasher = ShortTextHasher(state.build_hasher());
        key.hash(&mut hasher);
        hasher.finish()
    }
}

/// Turns up to 16 bytes into integers without branching on their number. The lengths of words and
/// names are unpredictable, and a missed branch costs more than the rest of their hash.
struct ShortTextHasher<H>(H);

macro_rules! forward {
    ($($write:ident $integer:ty),*) => {$(
        #[inline(always)]
        fn $write(&mut self, integer: $integer) {
            self.0.$write(integer);
        }
    )*};
}

impl<H: Hasher> Hasher for ShortTextHasher<H> {
    forward!(write_u8 u8, write_u16 u16, write_u32 u32, write_u64 u64, write_u128 u128);
    forward!(write_usize usize);

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let len = bytes.len();
        if !(1..=16).contains(&len) {
            return self.0.write(bytes);
        }
        let byte = |at: usize| u32::from(bytes[at]);
        let padded = (byte(0) | byte(len / 2) << 8 | byte(len - 1) << 16).to_le_bytes();
        let bytes = select_unpredictable(len < 4, &padded[..], bytes);
        // Four words, which overlap as needed to cover every byte.
        let word = |at: usize| {
            u128::from(bytes[at..].first_chunk().map_or(0, |four| u32::from_le_bytes(*four)))
        };
        let (last, step) = (bytes.len() - 4, bytes.len() / 8 * 4);
        let words = word(0) | word(step) << 32 | word(last - step) << 64 | word(last) << 96;
        self.0.write_u128(words);
        self.0.write_u8(len as u8);
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}

/// Maps a hash evenly onto `0..count`, by its top bits and with no division.
#[inline]
pub(crate) fn scale_hash(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}
