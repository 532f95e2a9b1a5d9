//! The operations that bring equal keys together by hashing.
//!
//! Each works on one *pile* of its input at a time: normally a lane of the shuffle, small enough
//! for the processor's cache. [`divide`] splits a pile that does not fit in memory, so spilling is
//! written once and the operators know only how to say "too large".

mod aggregator;
mod builder;
mod combine;
mod divide;
mod group;
mod hash_join;
mod join;
mod local;
mod partials;
mod placement;
mod precombine;
mod reduce;
mod sets;
mod short_text;
mod table;

pub use aggregator::Aggregator;
pub use builder::Shuffle;
pub use group::Values;
pub(crate) use local::{count_keys, reduce_pairs, without_most_repeats};
