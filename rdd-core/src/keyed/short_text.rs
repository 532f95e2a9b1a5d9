//! A key that is a short `String`, `Box<str>` or `Arc<str>`, packed into two words. It is hashed and
//! compared without following a pointer, and the original can be freed at once.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::hint::select_unpredictable;
use std::mem::needs_drop;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::partitioner::covering_words;

/// False for most other types, at compile time, so that no code is made for them.
pub(super) const fn may_be_text<K>() -> bool {
    needs_drop::<K>() && size_of::<K>() <= size_of::<String>()
}

/// Up to 15 bytes and then zeros, with the length in the last byte.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ShortText(u64, u64);

impl Hash for ShortText {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(u128::from(self.0) | u128::from(self.1) << 64);
    }
}

impl ShortText {
    /// `None` unless `key` is a short text.
    #[inline(always)]
    pub(super) fn of(key: &dyn Any) -> Option<Self> {
        fn text<T: AsRef<str> + 'static>(key: &dyn Any) -> Option<&str> {
            key.downcast_ref().map(T::as_ref)
        }
        let text = text::<String>(key).or(text::<Box<str>>(key)).or(text::<Arc<str>>(key))?;
        Self::pack(text.as_bytes())
    }

    /// Without a branch on the length, which would be a coin toss for each word of a text.
    #[inline(always)]
    fn pack(bytes: &[u8]) -> Option<Self> {
        let len = bytes.len();
        if !(1..16).contains(&len) {
            return None;
        }
        let byte = |at: usize| u64::from(bytes[at]) << (8 * at % 64);
        let few = byte(0) | byte(len / 2) | byte(len - 1);
        let ([first, second, third, last], step) = covering_words(bytes);
        let low = select_unpredictable(len < 4, few, first | second << (8 * step));
        let last_eight = third | last << 32;
        let high = select_unpredictable(len > 8, last_eight >> (8 * (16 - len) % 64), 0);
        Some(Self(low, high | (len as u64) << 56))
    }

    /// The key that this was made [`of`](Self::of).
    #[inline]
    pub(super) fn unpack<K: 'static>(self) -> K {
        fn fill<T: for<'a> From<&'a str> + 'static>(key: &mut dyn Any, text: &str) {
            if let Some(key) = key.downcast_mut::<Option<T>>() {
                *key = Some(text.into());
            }
        }
        let bytes = (u128::from(self.0) | u128::from(self.1) << 64).to_le_bytes();
        let text = str::from_utf8(&bytes[..usize::from(bytes[15])]).expect("a text was packed");
        let mut key = None;
        fill::<String>(&mut key, text);
        fill::<Box<str>>(&mut key, text);
        fill::<Arc<str>>(&mut key, text);
        key.expect("only these types are packed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comes_back_up_to_15_bytes<K: From<String> + PartialEq + 'static>() {
        for length in 0..20 {
            let text = K::from(('a'..).take(length).collect());
            let back = ShortText::of(&text).map(ShortText::unpack);
            assert!(back == (1..16).contains(&length).then_some(text), "{length} bytes");
        }
    }

    #[test]
    fn short_texts_come_back_and_other_keys_are_left_alone() {
        comes_back_up_to_15_bytes::<String>();
        comes_back_up_to_15_bytes::<Box<str>>();
        comes_back_up_to_15_bytes::<Arc<str>>();
        assert!(ShortText::of(&b"text".to_vec()).is_none());
    }
}
