//! Ways to turn one stream into another.

use super::feed::{gather_offer, is_fed};
use super::{Batch, FirstError, Outlet, Source, Stream};
use crate::Result;

impl<T: 'static> Stream<T> {
    /// Turns each batch into one that is no longer.
    pub fn map_batches<U: 'static>(
        self,
        f: impl for<'a> FnMut(Batch<'a, T>) -> Result<Batch<'a, U>> + 'static,
    ) -> Stream<U> {
        Stream::new(MapBatches { input: self, f })
    }

    /// Turns each record into another.
    pub fn map<U: 'static>(self, mut f: impl FnMut(T) -> U + 'static) -> Stream<U> {
        if const { is_fed::<T>() || is_fed::<U>() } {
            return self.filter_map(move |record| Some(f(record)));
        }
        self.map_batches(move |batch| {
            Ok(batch.into_vec().into_iter().map(&mut f).collect::<Vec<U>>().into())
        })
    }

    /// Turns each record into another, or none.
    pub fn filter_map<U: 'static>(
        mut self,
        mut f: impl FnMut(T) -> Option<U> + 'static,
    ) -> Stream<U> {
        Stream::from_feed(move |limit, outlet| {
            self.feed(limit, |record| f(record).into_iter().for_each(|made| outlet.push(made)))
        })
    }

    /// [`map`](Self::map) by reference.
    pub fn map_ref<U: 'static>(self, mut f: impl FnMut(&T) -> U + 'static) -> Stream<U> {
        if const { is_fed::<T>() || is_fed::<U>() } {
            return self.filter_map_ref(move |record| Some(f(record)));
        }
        self.map_batches(move |batch| Ok(batch.map_ref(&mut f).into()))
    }

    /// [`filter_map`](Self::filter_map) by reference.
    pub fn filter_map_ref<U: 'static>(
        mut self,
        mut f: impl FnMut(&T) -> Option<U> + 'static,
    ) -> Stream<U> {
        Stream::from_feed(move |limit, outlet| {
            self.show(limit, |record| f(record).into_iter().for_each(|made| outlet.push(made)))
        })
    }

    /// [`filter_map`](Self::filter_map), ending at the first error.
    pub(crate) fn try_filter_map<U: 'static>(
        mut self,
        mut f: impl FnMut(T) -> Result<Option<U>> + 'static,
    ) -> Stream<U> {
        Stream::from_feed(move |limit, outlet| {
            FirstError::of(|error| {
                self.feed(limit, |record| {
                    error.unless_set(|| f(record)).into_iter().for_each(|made| outlet.push(made));
                })
            })
        })
    }

    /// [`try_filter_map`](Self::try_filter_map) by reference.
    pub(crate) fn try_filter_map_ref<U: 'static>(
        mut self,
        mut f: impl FnMut(&T) -> Result<Option<U>> + 'static,
    ) -> Stream<U> {
        Stream::from_feed(move |limit, outlet| {
            FirstError::of(|error| {
                self.show(limit, |record| {
                    error.unless_set(|| f(record)).into_iter().for_each(|made| outlet.push(made));
                })
            })
        })
    }

    /// Keeps the records that `keep` accepts.
    pub fn filter(self, mut keep: impl FnMut(&T) -> bool + 'static) -> Self {
        Self::new(Filter { input: self, keep: move |record: &T, _: &mut FirstError| keep(record) })
    }

    /// [`filter`](Self::filter), ending at the first error.
    pub fn try_filter(self, mut keep: impl FnMut(&T) -> Result<bool> + 'static) -> Self {
        let keep = move |record: &T, error: &mut FirstError| error.unless_set(|| keep(record));
        Self::new(Filter { input: self, keep })
    }

    /// Turns each record into any number of them, which are taken only as they are wanted.
    pub fn flat_map<I>(mut self, mut f: impl FnMut(T) -> I + 'static) -> Stream<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let mut inputs = Vec::new().into_iter();
        let mut unfinished: Option<I::IntoIter> = None;
        Stream::from_feed(move |limit, outlet| {
            let mut room = limit;
            if let Some(items) = unfinished.take() {
                unfinished = fill(outlet, &mut room, items);
            } else if inputs.len() == 0 {
                let wanted = limit.min(self.next_limit()?);
                let batch = self.feed_while(wanted, |record| {
                    unfinished = fill(outlet, &mut room, f(record).into_iter());
                    unfinished.is_none()
                })?;
                let Some(batch) = batch else { return Ok(room < limit) };
                inputs = batch.into_vec().into_iter();
            }
            if unfinished.is_none() {
                unfinished = fill_from(&mut inputs, &mut f, outlet, room);
            }
            Ok(true)
        })
    }

    /// Turns each batch into any number of records, which `f` appends to a vector.
    pub fn expand<U: 'static>(
        mut self,
        mut f: impl FnMut(Batch<'_, T>, &mut Vec<U>) -> Result<()> + 'static,
    ) -> Stream<U> {
        // The last batch's fan-out says how much input will about fill the next.
        let (mut taken, mut made) = (1, 1);
        Stream::from_chunks(move |limit| {
            let wanted = (limit * taken * 3 / (made * 4)).clamp(1, limit);
            let Some(batch) = self.next_batch_of(wanted)? else { return Ok(None) };
            let (records, mut output) = (batch.len(), Vec::with_capacity(limit));
            f(batch, &mut output)?;
            if records > 0 {
                (taken, made) = (records, output.len().max(1));
            }
            Ok(Some(output))
        })
    }
}

/// Pushes `items` until there is no more `room`, and gives them back if more may be left.
#[inline(always)]
fn fill<I: Iterator>(outlet: &mut Outlet<I::Item>, room: &mut usize, items: I) -> Option<I> {
    /// Apart, so that the usual short run can stay in registers.
    #[inline(never)]
    fn fill_partly<I: Iterator>(to: &mut Outlet<I::Item>, room: usize, mut items: I) -> (usize, I) {
        (to.push_all(items.by_ref().take(room)), items)
    }
    if items.size_hint().1.is_none_or(|most| most >= *room) {
        let (pushed, rest) = fill_partly(outlet, *room, items);
        *room -= pushed;
        return (*room == 0).then_some(rest);
    }
    *room = room.saturating_sub(outlet.push_each(items));
    None
}

/// [`fill`] with the items of each input in turn.
#[inline(always)]
fn fill_from<T, I: IntoIterator>(
    inputs: &mut std::vec::IntoIter<T>,
    f: &mut impl FnMut(T) -> I,
    outlet: &mut Outlet<I::Item>,
    mut room: usize,
) -> Option<I::IntoIter> {
    // For arrays, the number of items is known before `f` is called, and one loop takes them all.
    let of_one_input = std::iter::once(()).flat_map(|()| -> I { unreachable!("it is only sized") });
    if let (each @ 1.., Some(_)) = of_one_input.size_hint() {
        room -= outlet.push_all(inputs.take(room / each).flat_map(&mut *f));
    }
    for record in inputs {
        if let unfinished @ Some(_) = fill(outlet, &mut room, f(record).into_iter()) {
            return unfinished;
        }
    }
    None
}

struct MapBatches<T, F> {
    input: Stream<T>,
    f: F,
}

impl<T: 'static, U, F> Source<U> for MapBatches<T, F>
where
    F: for<'a> FnMut(Batch<'a, T>) -> Result<Batch<'a, U>>,
{
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, U>>> {
        self.input.pull(limit)?.map(&mut self.f).transpose()
    }
}

struct Filter<T, F> {
    input: Stream<T>,
    keep: F,
}

impl<T: 'static, F: FnMut(&T, &mut FirstError) -> bool> Source<T> for Filter<T, F> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        gather_offer(self, limit)
    }

    fn offer(&mut self, limit: usize, outlet: &mut Outlet<T>) -> Result<Option<Batch<'_, T>>> {
        let Self { input, keep } = self;
        FirstError::of(|error| {
            let mut keep = |record: &T| keep(record, error);
            let mut batch = match const { is_fed::<T>() } {
                true => outlet.filtering(&mut keep, |outlet| input.advance(limit, Some(outlet)))?,
                false => input.pull(limit)?,
            };
            batch.iter_mut().for_each(|batch| batch.retain(&mut keep));
            Ok(batch)
        })
    }
}
