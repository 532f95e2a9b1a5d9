//! Actions that bring records, or their number, to the driver.

use crate::job::JobResults;
use crate::{Data, Rdd, Result};

impl<T: 'static> Rdd<T> {
    /// The number of records.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize(0..10, 3).count()?, 10);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        self.partition_sizes("count")?.sum()
    }

    #[track_caller]
    pub(super) fn partition_sizes(&self, action: &'static str) -> Result<JobResults<u64>> {
        self.start_job(action, None, (), |(), records, _| records.count())
    }
}

impl<T: Data> Rdd<T> {
    /// All the records, in the order of their partitions. They must fit in the driver's memory.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([3, 1, 2], 2).collect()?, [3, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        self.start_job("collect", None, (), |(), records, _| records.collect_in_pieces())?
            .concatenated()
    }
}
