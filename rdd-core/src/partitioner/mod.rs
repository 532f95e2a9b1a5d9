//! Placing keys in partitions.

mod default;
mod erased;
mod hash;

pub(crate) use default::{default_count, default_partitioning};
pub use erased::{AnyPartitioner, Partitioning};
pub use hash::HashPartitioner;
pub(crate) use hash::{HashUse, KeyHasher, covering_words, scale_hash};

use crate::State;

/// Says which partition each key belongs in. A plain `usize` hashes keys into that many.
///
/// # Contract
/// - `partition` gives the same answer for equal keys, in every process, and it is below
///   `num_partitions`.
/// - Two partitioners are equal only if they place every key alike: RDDs with equal partitioners
///   are joined without a shuffle.
///
/// ```
/// # use rdd_engine_local::prelude::*;
/// #[derive(PartialEq, serde::Serialize, serde::Deserialize)]
/// struct Parity;
///
/// impl Partitioner<u32> for Parity {
///     fn num_partitions(&self) -> usize {
///         2
///     }
///
///     fn partition(&self, key: &u32) -> usize {
///         *key as usize % 2
///     }
/// }
///
/// # let ctx = Context::from_env()?;
/// let placed = ctx.parallelize([(1u32, 'a'), (2, 'b')], 1).partition_by(Parity);
/// assert_eq!(placed.collect()?, [(2, 'b'), (1, 'a')]);
/// # Ok::<(), Error>(())
/// ```
pub trait Partitioner<K>: State + PartialEq {
    /// How many partitions there are: at least one.
    fn num_partitions(&self) -> usize;

    /// The partition of `key`.
    fn partition(&self, key: &K) -> usize;
}
