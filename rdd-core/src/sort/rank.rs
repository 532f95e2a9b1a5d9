//! Sorting keys of the standard types as plain words, which are cheaper to move and compare.

use std::any::Any;
use std::cmp::Ordering;

/// A number that never falls as the key rises, for the types whose `Ord` is known.
#[inline(always)]
pub(super) fn rank(key: &dyn Any) -> Option<u128> {
    macro_rules! integers {
        ($($type:ty)*) => {$(
            if let Some(integer) = key.downcast_ref::<$type>() {
                return Some(integer.abs_diff(<$type>::MIN) as u128);
            }
        )*};
    }
    integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
    let text = key.downcast_ref::<String>().map(String::as_bytes);
    let bytes = text.or(key.downcast_ref::<Vec<u8>>().map(Vec::as_slice))?;
    let (mut head, length) = ([0; 16], bytes.len().min(16));
    head[..length].copy_from_slice(&bytes[..length]);
    Some(u128::from_be_bytes(head))
}

/// The positions of `keys` in ascending order. `compare` decides only between close ranks.
pub(super) fn ascending<K>(
    keys: &[K],
    rank: impl Fn(&K) -> u128,
    compare: impl Fn(&K, &K) -> Ordering,
) -> impl Iterator<Item = usize> {
    let (least, most) =
        keys.iter().map(&rank).fold((u128::MAX, 0), |(a, b), r| (a.min(r), b.max(r)));
    // A word holds the bits in which the ranks first differ, and then the key's position.
    let unused = most.saturating_sub(least).leading_zeros() % u128::BITS;
    let mask = keys.len().next_power_of_two() as u64 - 1;
    let word = |(key, at): (&K, u64)| ((rank(key) - least) << unused >> 64) as u64 & !mask | at;
    let mut words: Vec<u64> = keys.iter().zip(0..).map(word).collect();
    words.sort_unstable();
    let position = move |word: u64| (word & mask) as usize;
    for close in words.chunk_by_mut(|a, b| a ^ b <= mask).filter(|close| close.len() > 1) {
        close.sort_unstable_by(|&a, &b| compare(&keys[position(a)], &keys[position(b)]));
    }
    words.into_iter().map(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_ord<K: Ord + Clone + std::fmt::Debug + 'static>(make: impl Fn() -> K) {
        for count in [0, 1, 2, 64, 65, 3000] {
            let mut keys: Vec<K> = std::iter::repeat_with(&make).take(count).collect();
            let order = ascending(&keys, |key| rank(key).unwrap(), K::cmp);
            let found: Vec<K> = order.map(|at| keys[at].clone()).collect();
            keys.sort();
            assert_eq!(found, keys);
        }
    }

    #[test]
    fn ranks_give_the_order_of_ord() {
        fastrand::seed(1);
        agrees_with_ord(|| fastrand::i8(..));
        agrees_with_ord(|| fastrand::i64(..) >> fastrand::u32(..64));
        agrees_with_ord(|| fastrand::i128(..) >> fastrand::u32(..128));
        agrees_with_ord(|| fastrand::u128(..) >> fastrand::u32(..128));
        agrees_with_ord(|| 7usize);
        let letter = || ['\0', 'a', 'é'][fastrand::usize(..3)];
        let word =
            || std::iter::repeat_with(letter).take(fastrand::usize(..20)).collect::<String>();
        agrees_with_ord(word);
        agrees_with_ord(|| format!("a prefix longer than a rank {}", word()).into_bytes());
    }
}
