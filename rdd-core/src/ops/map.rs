//! Steps that take one record at a time.

use crate::{Effects, Func, Rdd};

impl<T: 'static> Rdd<T> {
    /// The result of `f` on each record.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([1, 2, 3], 2).map(|n| n * 2).collect()?, [2, 4, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: 'static>(&self, f: impl Func + Fn(T) -> U) -> Rdd<U> {
        self.adapt("map", Effects::default(), f, |input, f| input.map(move |record| (*f)(record)))
    }

    /// The records that `f` accepts. Keeps the partitioner, and clones no cached record.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize(1..=4, 2).filter(|n| n % 2 == 0).collect()?, [2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn filter(&self, f: impl Func + Fn(&T) -> bool) -> Self {
        self.adapt("filter", Effects::default().preserves_partitioning(), f, |input, f| {
            input.filter(move |record| (*f)(record))
        })
    }

    /// Whatever `f` gives for each record, where it gives anything.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let texts = ctx.parallelize(["1", "two"].map(String::from), 1);
    /// assert_eq!(texts.filter_map(|text| text.parse::<u8>().ok()).collect()?, [1]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U: 'static>(&self, f: impl Func + Fn(T) -> Option<U>) -> Rdd<U> {
        self.adapt("filter_map", Effects::default(), f, |input, f| {
            input.filter_map(move |record| (*f)(record))
        })
    }

    /// All the items that `f` gives for each record. They are taken only as they are needed.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([1, 2], 1).flat_map(|n| 0..n).collect()?, [0, 0, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map<I>(&self, f: impl Func + Fn(T) -> I) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        self.adapt("flat_map", Effects::default().expanding(), f, |input, f| {
            input.flat_map(move |record| (*f)(record))
        })
    }

    /// Pairs each record with the key that `f` gives for it.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([7, 12], 1).key_by(|n| n % 10).collect()?, [(7, 7), (2, 12)]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: 'static>(&self, f: impl Func + Fn(&T) -> K) -> Rdd<(K, T)> {
        self.adapt("key_by", Effects::default(), f, |input, f| {
            input.map(move |record| (f(&record), record))
        })
    }
}
