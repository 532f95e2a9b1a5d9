//! Lazy, partitioned, resilient datasets: the RDD API over a pluggable engine.
//!
//! A [`Context`] makes [`Rdd`]s, transformations build their lineage, and actions run it. A
//! library that only transforms RDDs needs this crate alone; a program also needs an engine, such
//! as `rdd-engine-local`. For a new kind of RDD or operation, see [`operator`].

mod accumulator;
mod broadcast;
mod cache;
mod checkpoint;
mod chunk;
mod cleanup;
pub mod codec;
mod context;
mod data;
pub mod engine;
mod error;
mod float_key;
mod heap;
pub mod io;
mod job;
mod keyed;
mod lineage;
mod ops;
mod panic;
mod partitioner;
mod prefetch;
mod rdd;
mod shipping;
mod shuffle;
mod sort;
mod spill;
mod stream;
mod task;

pub use rdd_scheduler::{JobId, JobProperties, Location, StageId};
pub use rdd_storage_api::{RddId, StorageLevel};

pub use accumulator::{Accumulate, Accumulator};
pub use broadcast::Broadcast;
pub use context::Context;
pub use data::{Data, Func, Key, State};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use float_key::FloatKey;
pub use job::AsyncAction;
pub use keyed::{Aggregator, Shuffle, Values};
pub use lineage::{Dependency, Operator};
pub use ops::{
    BarrierRdd, Effects, Estimate, Integer, LocalIterator, Number, PipeCommand, Sink, Stats,
};
pub use partitioner::{HashPartitioner, Partitioner, Partitioning};
pub use rdd::Rdd;
pub use shuffle::{NativeSerializer, Serializer};
pub use sort::RangePartitioner;
pub use stream::Records;
pub use task::TaskContext;

/// What it takes to write a custom RDD, operation or action.
pub mod operator {
    pub use crate::job::JobResults;
    pub use crate::lineage::{
        AnyRdd, Dependency, Determinism, Layout, NarrowDependency, Operator, Order,
    };
    pub use crate::partitioner::AnyPartitioner;
    pub use crate::shipping::Closure;
    pub use crate::shuffle::ShuffleDependency;
    pub use crate::stream::{Batch, Outlet, Source, Stream};
}

/// What most jobs use.
pub mod prelude {
    pub use crate::io::{Compression, ReadOptions, WriteOptions};
    pub use crate::{
        Accumulate, Accumulator, Broadcast, Context, Data, Effects, Error, ErrorKind, FloatKey,
        HashPartitioner, Key, Partitioner, Partitioning, PipeCommand, Rdd, Result, StorageLevel,
        TaskContext,
    };
}
