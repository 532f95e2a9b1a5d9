//! Actions that find the least or greatest records, in one pass and with no shuffle.

use std::cmp::Ordering;

use super::aggregate::no_records;
use crate::operator::Closure;
use crate::stream::Batch;
use crate::{Data, Func, Rdd, Result};

/// The `count` least of the records offered, earlier ones first among equals.
struct Least<T> {
    count: usize,
    kept: Vec<T>,
    /// Whether the first `count` of `kept` are sorted, so that the last of them is the one to beat.
    full: bool,
}

impl<T> Least<T> {
    fn new(count: usize) -> Self {
        Self { count, kept: Vec::new(), full: false }
    }

    #[inline]
    fn wants(&self, record: &T, compare: impl Fn(&T, &T) -> Ordering) -> bool {
        !self.full || compare(record, &self.kept[self.count - 1]).is_lt()
    }

    fn push(&mut self, record: T, compare: impl Fn(&T, &T) -> Ordering) {
        self.kept.push(record);
        if self.kept.len() / 2 >= self.count {
            self.trim(compare);
            self.full = true;
        }
    }

    #[inline]
    fn offer(&mut self, batch: &Batch<'_, T>, compare: &impl Fn(&T, &T) -> Ordering)
    where
        T: Clone,
    {
        // On falling input each record is wanted in its turn, but the batch's last `count` beat it.
        let last = (1..=self.count).map_while(|back| batch.get(batch.len().checked_sub(back)?));
        let may_fall = batch.len() > self.count
            && last.clone().next().is_some_and(|record| self.wants(record, compare));
        let bar = may_fall.then(|| last.max_by(|a, b| compare(a, b))).flatten();
        batch.for_each(|record| {
            if bar.is_none_or(|bar| compare(record, bar).is_le()) && self.wants(record, compare) {
                self.push(record.clone(), compare);
            }
        });
    }

    fn trim(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        self.kept.sort_by(compare);
        self.kept.truncate(self.count);
    }
}

impl<T: Data> Rdd<T> {
    /// The `count` least records by `compare`, least first. Among equals, earlier records win.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let scores = ctx.parallelize([0.5, 2.5, 1.5], 2);
    /// assert_eq!(scores.take_ordered_by(2, f64::total_cmp)?, [0.5, 1.5]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn take_ordered_by(
        &self,
        count: usize,
        compare: impl Func + Fn(&T, &T) -> Ordering,
    ) -> Result<Vec<T>> {
        self.least("take_ordered", count, compare)
    }

    /// The `count` greatest records by `compare`, greatest first.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let counts = ctx.parallelize([('a', 1), ('b', 9), ('c', 5)], 2);
    /// assert_eq!(counts.top_by(2, |a, b| a.1.cmp(&b.1))?, [('b', 9), ('c', 5)]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn top_by(
        &self,
        count: usize,
        compare: impl Func + Fn(&T, &T) -> Ordering,
    ) -> Result<Vec<T>> {
        self.least("top", count, move |a, b| compare(b, a))
    }

    /// The first of the least records by `compare`. An error if there are none.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([2.5, 0.5], 2).min_by(f64::total_cmp)?, 0.5);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn min_by(&self, compare: impl Func + Fn(&T, &T) -> Ordering) -> Result<T> {
        self.least("min", 1, compare)?.pop().ok_or_else(|| no_records("min"))
    }

    /// The first of the greatest records by `compare`. An error if there are none.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([2.5, 0.5], 2).max_by(f64::total_cmp)?, 2.5);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn max_by(&self, compare: impl Func + Fn(&T, &T) -> Ordering) -> Result<T> {
        self.least("max", 1, move |a, b| compare(b, a))?.pop().ok_or_else(|| no_records("max"))
    }

    #[track_caller]
    fn least(
        &self,
        action: &'static str,
        count: usize,
        compare: impl Func + Fn(&T, &T) -> Ordering,
    ) -> Result<Vec<T>> {
        let (compare, partitions) = (Closure::new(compare), (count == 0).then(Vec::new));
        let state = (count, compare.clone());
        let parts = self.start_job(action, partitions, state, |(count, compare), mut all, _| {
            let (mut least, compare) = (Least::new(*count), &**compare);
            while let Some(batch) = all.next_batch()? {
                least.offer(&batch, compare);
            }
            least.trim(compare);
            Ok(least.kept)
        })?;
        let mut least = Least::new(count);
        for part in parts {
            part?.into_iter().for_each(|record| least.push(record, &*compare));
        }
        least.trim(&*compare);
        Ok(least.kept)
    }
}

impl<T: Data + Ord> Rdd<T> {
    /// The `count` least records, in ascending order.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([5, 1, 4, 2], 2).take_ordered(2)?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>> {
        self.take_ordered_by(count, T::cmp)
    }

    /// The `count` greatest records, in descending order.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([5, 1, 4, 2], 2).top(2)?, [5, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn top(&self, count: usize) -> Result<Vec<T>> {
        self.top_by(count, T::cmp)
    }

    /// The least record. An error if there are none.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([5, 1, 4], 2).min()?, 1);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn min(&self) -> Result<T> {
        self.min_by(T::cmp)
    }

    /// The greatest record. An error if there are none.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([5, 1, 4], 2).max()?, 5);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn max(&self) -> Result<T> {
        self.max_by(T::cmp)
    }
}
