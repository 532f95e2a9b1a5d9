//! A hint to the processor's cache.

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and has no visible effect, and every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// [`prefetch`] for both ends of a value.
#[inline(always)]
pub(crate) fn prefetch_whole<T>(address: *const T) {
    prefetch(address);
    prefetch(address.wrapping_add(1).wrapping_byte_sub(1));
}

/// Records that will be read soon. Loading one for each that is being worked on hides the wait for
/// memory, which a burst of hints does not.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    address: usize,
    stride: usize,
}

impl Upcoming {
    #[inline]
    pub(crate) fn at<T>(records: &[T]) -> Self {
        Self { address: records.as_ptr().addr(), stride: size_of::<T>() }
    }

    #[inline(always)]
    pub(crate) fn prefetch(self, index: usize) {
        let address = self.address.wrapping_add(index.wrapping_mul(self.stride));
        prefetch(std::ptr::without_provenance::<u8>(address));
    }
}
