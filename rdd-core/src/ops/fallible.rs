//! Steps whose closure may fail.

use crate::operator::Closure;
use crate::stream::{Records, Stream};
use crate::{BoxError, Effects, Error, Func, Rdd, Result};

fn try_each<T: 'static, U: 'static, E: Into<BoxError>>(
    input: Stream<T>,
    f: impl Fn(T) -> Result<Option<U>, E> + 'static,
) -> Stream<U> {
    input.try_filter_map(move |record| f(record).map_err(Error::user))
}

impl<T: 'static> Rdd<T> {
    /// [`map`](Self::map), where an error fails the task. Once its retries are used up, the action
    /// fails with [`ErrorKind::User`](crate::ErrorKind::User) and that error as its source.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let texts = ctx.parallelize(["1", "two"].map(String::from), 1);
    /// let error = texts.try_map(|text| text.parse::<u8>()).collect().unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::User);
    /// assert!(error.to_string().contains("invalid digit"));
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_map<U: 'static, E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(T) -> Result<U, E>,
    ) -> Rdd<U> {
        self.adapt("try_map", Effects::default(), f, |input, f| {
            try_each(input, move |record| f(record).map(Some))
        })
    }

    /// [`map_ref`](Self::map_ref), where an error fails the task.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let texts = ctx.parallelize(["1", "2"].map(String::from), 1);
    /// assert_eq!(texts.try_map_ref(|text| text.parse::<u8>()).collect()?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_ref<U: 'static, E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(&T) -> Result<U, E>,
    ) -> Rdd<U> {
        self.adapt("try_map_ref", Effects::default(), f, |input, f| {
            input.try_filter_map_ref(move |record| f(record).map(Some).map_err(Error::user))
        })
    }

    /// [`filter`](Self::filter), where an error fails the task.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let texts = ctx.parallelize(["1", "20"].map(String::from), 1);
    /// assert_eq!(texts.try_filter(|text| text.parse().map(|n: u8| n > 9)).collect()?, ["20"]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_filter<E: Into<BoxError>>(&self, f: impl Func + Fn(&T) -> Result<bool, E>) -> Self {
        self.adapt("try_filter", Effects::default().preserves_partitioning(), f, |input, f| {
            input.try_filter(move |record| f(record).map_err(Error::user))
        })
    }

    /// [`filter_map`](Self::filter_map), where an error fails the task.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let texts = ctx.parallelize(["#1", "2"].map(String::from), 1);
    /// let ids = texts.try_filter_map(|text| text.strip_prefix('#').map(str::parse::<u8>).transpose());
    /// assert_eq!(ids.collect()?, [1]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_filter_map<U: 'static, E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(T) -> Result<Option<U>, E>,
    ) -> Rdd<U> {
        self.adapt("try_filter_map", Effects::default(), f, |input, f| {
            try_each(input, move |record| (*f)(record))
        })
    }

    /// [`flat_map`](Self::flat_map), where an error fails the task.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let texts = ctx.parallelize(["2".to_owned()], 1);
    /// assert_eq!(texts.try_flat_map(|text| text.parse().map(|n: u8| 0..n)).collect()?, [0, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map<I, E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(T) -> Result<I, E>,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static> + 'static,
    {
        self.adapt("try_flat_map", Effects::default().expanding(), f, |input, f| {
            try_each(input, move |record| f(record).map(Some)).flat_map(|items| items)
        })
    }

    /// [`map_partitions`](Self::map_partitions), where an error fails the task. If the items can
    /// fail too, follow it with `try_map(|item| item)`.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let scaled = ctx.range(1..3, 2).try_map_partitions(|records| {
    ///     "10".parse().map(|factor: i32| records.map(move |n| n * factor))
    /// });
    /// assert_eq!(scaled.collect()?, [10, 20]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_partitions<I, E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(Records<T>) -> Result<I, E>,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let effects = Effects::default().expanding();
        self.transform("try_map_partitions", effects, Closure::new(f), |f, input, _, _| {
            f(input.into_iter()).map(Stream::from_records).map_err(Error::user)
        })
    }
}

impl<K: 'static, V: 'static> Rdd<(K, V)> {
    /// [`map_values`](Self::map_values), where an error fails the task.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([('a', "1".to_owned())], 1);
    /// assert_eq!(pairs.try_map_values(|text| text.parse::<u8>()).collect()?, [('a', 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_values<W: 'static, E: Into<BoxError>>(
        &self,
        f: impl Func + Fn(V) -> Result<W, E>,
    ) -> Rdd<(K, W)> {
        self.adapt("try_map_values", Effects::default().preserves_partitioning(), f, |input, f| {
            try_each(input, move |(key, value)| f(value).map(|value| Some((key, value))))
        })
    }
}
