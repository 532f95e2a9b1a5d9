//! Actions that boil all records down to one value. Partitions merge in their order (RDD-06).

use crate::operator::Closure;
use crate::{Data, Error, ErrorKind, Func, Rdd, Result};

pub(crate) fn no_records(action: &str) -> Error {
    let message = format!("{action} needs a record, and the RDD has none; check `is_empty` first");
    Error::new(ErrorKind::EmptyCollection, message)
}

impl<T: 'static> Rdd<T> {
    /// Folds each partition from `zero` with `add`, then their results from `zero` with `merge`.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let numbers = ctx.parallelize([1u32, 2, 3], 2);
    /// let (sum, count) =
    ///     numbers.aggregate((0, 0), |(s, c), n| (s + n, c + 1), |a, b| (a.0 + b.0, a.1 + b.1))?;
    /// assert_eq!((sum, count), (6, 3));
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<A: Data>(
        &self,
        zero: A,
        add: impl Func + Fn(A, T) -> A,
        mut merge: impl FnMut(A, A) -> A,
    ) -> Result<A> {
        let state = (zero.clone(), Closure::new(add));
        self.start_job("aggregate", None, state, |(zero, add), records, _| {
            records.fold(zero.clone(), &**add)
        })?
        .try_fold(zero, |total, part| Ok(merge(total, part?)))
    }

    /// [`aggregate`](Self::aggregate) in place and by reference, which neither clones cached
    /// records nor moves a large total.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let histogram = ctx.parallelize([0usize, 2, 2], 2).aggregate_ref(
    ///     [0u32; 3],
    ///     |counts, &n| counts[n] += 1,
    ///     |counts, more| counts.iter_mut().zip(more).for_each(|(count, more)| *count += more),
    /// )?;
    /// assert_eq!(histogram, [1, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_ref<A: Data>(
        &self,
        mut zero: A,
        add: impl Func + Fn(&mut A, &T),
        mut merge: impl FnMut(&mut A, A),
    ) -> Result<A> {
        let state = (zero.clone(), Closure::new(add));
        let parts = self.start_job("aggregate_ref", None, state, |(zero, add), records, _| {
            let mut total = zero.clone();
            records.fold_ref(&mut total, &**add).map(|()| total)
        })?;
        for part in parts {
            merge(&mut zero, part?);
        }
        Ok(zero)
    }
}

impl<T: Data> Rdd<T> {
    /// Folds each partition from `zero`, and then their results from `zero` again.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([1, 2, 3], 4).fold(0, |a, b| a + b)?, 6);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn fold(&self, zero: T, f: impl Func + Fn(T, T) -> T) -> Result<T> {
        self.aggregate(zero, f.clone(), f)
    }

    /// Combines the records in order with `f`, which must be associative. An error if there are none.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([1, 2, 3], 4).reduce(|a, b| a * b)?, 6);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn reduce(&self, f: impl Func + Fn(T, T) -> T) -> Result<T> {
        self.reduce_as("reduce", Closure::new(f))?.ok_or_else(|| no_records("reduce"))
    }

    #[track_caller]
    pub(super) fn reduce_as(
        &self,
        action: &'static str,
        f: Closure<impl Func + Fn(T, T) -> T>,
    ) -> Result<Option<T>> {
        let parts = self.start_job(action, None, f.clone(), |f, records, _| {
            Ok(records.into_iter().reduce(&**f))
        })?;
        let mut total = None;
        for part in parts {
            total = total.into_iter().chain(part?).reduce(&*f);
        }
        Ok(total)
    }
}
