//! What a sort compares, and how.

use std::borrow::Borrow;
use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::operator::Closure;
use crate::{Func, State};

/// Finds the sort key of a record.
pub(crate) trait KeyOf<T>: State + Clone {
    type Key: 'static;

    /// Whether it is the key of a pair, which costs nothing to find and can have a partitioner.
    const IS_PAIR_KEY: bool;

    fn key<'a>(&self, record: &'a T) -> impl Borrow<Self::Key> + use<'a, T, Self>;
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PairKey;

impl<K: 'static, V> KeyOf<(K, V)> for PairKey {
    type Key = K;

    const IS_PAIR_KEY: bool = true;

    #[inline]
    fn key<'a>(&self, record: &'a (K, V)) -> impl Borrow<K> + use<'a, K, V> {
        &record.0
    }
}

impl<T, K: 'static, F: Func + Fn(&T) -> K> KeyOf<T> for Closure<F> {
    type Key = K;

    const IS_PAIR_KEY: bool = false;

    #[inline]
    fn key<'a>(&self, record: &'a T) -> impl Borrow<K> + use<'a, T, K, F> {
        self(record)
    }
}

/// Compares keys.
pub(crate) trait Compare<K>: State + Clone {
    fn compare(&self, a: &K, b: &K) -> Ordering;

    /// A number that never falls as the key rises. Either all keys have one or none has.
    fn rank(&self, _key: &K) -> Option<u128> {
        None
    }
}

/// By `Ord`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Natural;

impl<K: Ord + 'static> Compare<K> for Natural {
    #[inline(always)]
    fn rank(&self, key: &K) -> Option<u128> {
        super::rank::rank(key)
    }

    #[inline]
    fn compare(&self, a: &K, b: &K) -> Ordering {
        a.cmp(b)
    }
}

impl<K, F: Func + Fn(&K, &K) -> Ordering> Compare<K> for Closure<F> {
    #[inline]
    fn compare(&self, a: &K, b: &K) -> Ordering {
        self(a, b)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sorter<X, C> {
    pub(super) key: X,
    pub(super) compare: C,
    pub(super) ascending: bool,
}

impl<X, C> Sorter<X, C> {
    /// Whether `a` comes strictly before `b`.
    pub(super) fn precedes<T>(&self, a: &T, b: &T) -> bool
    where
        X: KeyOf<T>,
        C: Compare<X::Key>,
    {
        let order = self.compare.compare(self.key.key(a).borrow(), self.key.key(b).borrow());
        order == if self.ascending { Ordering::Less } else { Ordering::Greater }
    }
}
