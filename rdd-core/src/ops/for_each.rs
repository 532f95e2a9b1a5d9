//! Actions that are run for what they do, and give nothing back.

use crate::operator::Closure;
use crate::{BoxError, Error, Func, Rdd, Records, Result};

impl<T: 'static> Rdd<T> {
    /// Calls `f` on each record, in the tasks. A task that is retried calls it again.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let total = ctx.accumulator(0u64);
    /// let sum = total.clone();
    /// ctx.range(1..4u64, 2).for_each(move |n| sum.add(n))?;
    /// assert_eq!(total.value()?, 6);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn for_each(&self, f: impl Func + Fn(T)) -> Result<()> {
        self.for_each_partition(move |records| records.for_each(&f))
    }

    /// Calls `f` on each partition, even an empty one: the place to open a connection once.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// ctx.range(0..4, 2).for_each_partition(|records| assert_eq!(records.count(), 2))?;
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_partition(&self, f: impl Func + Fn(Records<T>)) -> Result<()> {
        self.try_for_each_partition(move |records| {
            f(records);
            Ok::<(), !>(())
        })
    }

    /// [`for_each`](Self::for_each), where an error fails the task as in [`try_map`](Self::try_map).
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let checked = ctx.range(0..300, 2).try_for_each(|n| u8::try_from(n).map(drop));
    /// assert_eq!(checked.unwrap_err().kind(), ErrorKind::User);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each<E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(T) -> Result<(), E>,
    ) -> Result<()> {
        self.try_for_each_partition(move |mut records| records.try_for_each(&f))
    }

    /// [`for_each_partition`](Self::for_each_partition), where an error fails the task.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// use std::io::Write;
    /// ctx.range(0..4, 2).try_for_each_partition(|mut records| {
    ///     let mut out = std::io::sink();
    ///     records.try_for_each(|n| writeln!(out, "{n}"))
    /// })?;
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each_partition<E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(Records<T>) -> Result<(), E>,
    ) -> Result<()> {
        self.start_job("for_each", None, Closure::new(f), |f, records, _| {
            f(records.into_iter()).map_err(Error::user)
        })?
        .collect()
    }
}
