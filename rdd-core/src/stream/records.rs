//! A partition as user code sees it.

use super::Stream;
use crate::TaskContext;

/// The records of a partition, as an iterator.
///
/// If reading fails or the task is killed, the iterator ends and the task fails, whatever the code
/// that holds it goes on to do.
pub struct Records<T> {
    stream: Stream<T>,
    batch: std::vec::IntoIter<T>,
}

impl<T: 'static> Records<T> {
    /// Apart, so that `next` is small enough to be inlined. False at the end.
    #[cold]
    #[inline(never)]
    fn refill(&mut self) -> bool {
        match self.stream.next_batch() {
            Ok(Some(batch)) => self.batch = batch.into_vec().into_iter(),
            Ok(None) => return false,
            Err(error) => {
                TaskContext::fail_current(error);
                self.stream = Stream::empty();
                return false;
            }
        }
        true
    }
}

impl<T: 'static> IntoIterator for Stream<T> {
    type Item = T;
    type IntoIter = Records<T>;

    fn into_iter(self) -> Records<T> {
        Records { stream: self, batch: Vec::new().into_iter() }
    }
}

impl<T: 'static> Iterator for Records<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        loop {
            if let Some(record) = self.batch.next() {
                return Some(record);
            }
            if !self.refill() {
                return None;
            }
        }
    }

    fn fold<A, F: FnMut(A, T) -> A>(self, start: A, mut f: F) -> A {
        let started = self.batch.fold(start, &mut f);
        let (folded, outcome) = self.stream.fold_until_error(started, f);
        outcome.unwrap_or_else(TaskContext::fail_current);
        folded
    }
}
