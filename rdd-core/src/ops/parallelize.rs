//! An RDD of records that the driver holds.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer, ser};

use crate::chunk::heap_of;
use crate::engine::{DriverValue, ValueId};
use crate::operator::Layout;
use crate::stream::Stream;
use crate::{Context, Data, Error, Operator, Rdd, Result, TaskContext, codec, shipping};

/// The records and how they are cut, as the driver serves them to executors.
#[derive(Clone)]
struct Slices<T> {
    id: ValueId,
    records: Arc<Vec<T>>,
    count: usize,
}

/// Slice `index` of `count` (RDD-04).
pub(crate) fn slice_of(len: usize, index: usize, count: usize) -> Range<usize> {
    let bound = |index: usize| (index as u128 * len as u128 / count as u128) as usize;
    bound(index)..bound(index + 1)
}

impl<T: Data> DriverValue for Slices<T> {
    fn id(&self) -> ValueId {
        self.id
    }

    fn encode(&self, part: usize) -> Result<Vec<u8>> {
        let slice = self.records.get(slice_of(self.records.len(), part, self.count));
        let mut bytes = Vec::new();
        codec::encode_records(slice.unwrap_or_default(), &mut bytes)?;
        Ok(bytes)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Data")]
struct Parallelized<T> {
    id: ValueId,
    len: usize,
    count: usize,
    #[serde(serialize_with = "carry_or_serve")]
    records: Option<Local<T>>,
}

/// The records themselves, wherever they are at hand.
#[derive(Deserialize)]
#[serde(transparent, bound = "T: Data")]
struct Local<T> {
    records: Arc<Vec<T>>,
    #[serde(skip)]
    to_serve: Option<Slices<T>>,
}

/// A small collection travels with its stage. Of a large one, each task fetches its own slice.
fn carry_or_serve<T: Data, S: Serializer>(
    local: &Option<Local<T>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match local {
        Some(Local { to_serve: Some(slices), .. }) => {
            shipping::attach_value(Arc::new(slices.clone())).map_err(ser::Error::custom)?;
            serializer.serialize_none()
        }
        carried => carried.as_ref().map(|local| &local.records).serialize(serializer),
    }
}

fn size_in_memory<T: Data>(records: &[T]) -> usize {
    size_of_val(records) + heap_of(records)
}

impl<T: Data> Operator for Parallelized<T> {
    type Item = T;

    fn layout(&self) -> Result<Layout> {
        if self.count == 0 {
            return Err(Error::zero_partitions("parallelize"));
        }
        let size = self.records.as_ref().map_or(0, |local| size_in_memory(&local.records));
        Ok(Layout::new(self.count).with_size_hint(size as u64))
    }

    fn compute(&self, partition: usize, task: &TaskContext) -> Result<Stream<T>> {
        let slice = slice_of(self.len, partition, self.count);
        Ok(match &self.records {
            Some(local) => Stream::lending(Arc::clone(&local.records), slice),
            None => {
                let bytes = task.env().values().fetch(self.id, partition)?;
                Stream::decoding(bytes, slice.len())
            }
        })
    }
}

impl Context {
    /// The driver's own `records`, in `partitions` consecutive slices of about equal length.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let letters = ctx.parallelize(['a', 'b', 'c'], 2);
    /// assert_eq!(letters.num_partitions()?, 2);
    /// assert_eq!(letters.collect()?, ['a', 'b', 'c']);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn parallelize<T: Data>(
        &self,
        records: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Rdd<T> {
        const MOST_CARRIED_BYTES: usize = 512 << 10;
        let records: Arc<Vec<T>> = Arc::new(records.into_iter().collect());
        let (id, len, count) = (self.next_value_id(), records.len(), partitions);
        let large = size_in_memory(&records) > MOST_CARRIED_BYTES;
        let to_serve = large.then(|| Slices { id, records: Arc::clone(&records), count });
        let records = Some(Local { records, to_serve });
        self.rdd("parallelize", Parallelized { id, len, count, records })
    }
}
