//! Steps that only borrow their input. Lines of text and cached records are lent, so with these
//! nothing is allocated or cloned per record.

use crate::{Effects, Func, Rdd};

/// Takes the records that [`Rdd::flat_map_into`] makes.
pub struct Sink<'a, T>(&'a mut Vec<T>);

impl<T> Sink<'_, T> {
    /// Adds a record.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.0.push(record);
    }
}

impl<T> Extend<T> for Sink<'_, T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, records: I) {
        self.0.extend(records);
    }
}

impl<T: 'static> Rdd<T> {
    /// [`map`](Self::map) by reference.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let lines = ctx.parallelize(["to be", "or not"].map(String::from), 1);
    /// assert_eq!(lines.map_ref(|line| line.len()).collect()?, [5, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn map_ref<U: 'static>(&self, f: impl Func + Fn(&T) -> U) -> Rdd<U> {
        self.adapt("map_ref", Effects::default(), f, |input, f| {
            input.map_ref(move |record| f(record))
        })
    }

    /// [`filter_map`](Self::filter_map) by reference.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let lines = ctx.parallelize(["1", "two"].map(String::from), 1);
    /// assert_eq!(lines.filter_map_ref(|line| line.parse::<u8>().ok()).collect()?, [1]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn filter_map_ref<U: 'static>(&self, f: impl Func + Fn(&T) -> Option<U>) -> Rdd<U> {
        self.adapt("filter_map_ref", Effects::default(), f, |input, f| {
            input.filter_map_ref(move |record| f(record))
        })
    }

    /// [`flat_map`](Self::flat_map) by reference: `f` pushes its records into a sink, so it can
    /// loop over slices of its input. What it pushes for a batch of input is in memory at once.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let lines = ctx.parallelize(["to be".to_owned()], 1);
    /// let lengths = lines.flat_map_into(|line, sink| sink.extend(line.split(' ').map(str::len)));
    /// assert_eq!(lengths.collect()?, [2, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_into<U: 'static>(&self, f: impl Func + Fn(&T, &mut Sink<'_, U>)) -> Rdd<U> {
        self.adapt("flat_map_into", Effects::default().expanding(), f, |input, f| {
            input.expand(move |batch, output| {
                let mut sink = Sink(output);
                batch.for_each(|record| f(record, &mut sink));
                Ok(())
            })
        })
    }
}
