//! All the `unsafe` of shipping: finding a function again in another process, and rebuilding a
//! closure from the handles that it captured.
//!
//! # Why this is sound
//!
//! *Functions.* Two processes that run the same image place its functions at the same distance
//! from each other, wherever the image is loaded. A [`CodeOffset`] is made only from a [`Decode`]
//! pointer, and turned back only under [`StageCode::decode`], whose caller promises that the bytes
//! came unchanged from this image. Both directions also refuse an address outside the image.
//!
//! *Closures.* `rebuild::<F>` is reached only through an entry that [`describe`] made from a live
//! `F`, after finding distinct handles that lie inside it and cover all of its bytes. Such a value
//! holds handles and nothing else, so writing a handle at each offset makes a valid `F`. Every
//! typed handle is a transparent wrapper of [`Handle`], and each arrives in its place as the type
//! that it left as. What a zero-sized capture proves about the driver's process cannot be checked;
//! the cluster guide says so.

use std::mem::MaybeUninit;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::table::{self, Decode, Entry, Object};
use super::{Closure, Handle};
use crate::engine::{DriverValues, StageCode};
use crate::{Error, ErrorKind, Func, Result, codec};

/// The distance of a decode function from [`anchor`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CodeOffset(isize);

static ANCHOR: u8 = 0;

fn anchor() -> *const u8 {
    &raw const ANCHOR
}

/// Where the image that holds `address` was loaded.
fn image_of(address: *const u8) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` only compares the address, and `info` is valid for writes and when zeroed.
    unsafe {
        let found = libc::dladdr(address.cast(), info.as_mut_ptr()) != 0;
        found.then(|| info.assume_init().dli_fbase.addr())
    }
}

fn require_in_image(address: *const u8) -> Result<()> {
    match image_of(anchor()) {
        Some(own) if image_of(address) == Some(own) => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Unshippable,
            "a task's code lies outside the program's own image; link the crates that define \
             its RDDs and closures into one dynamically loaded executable",
        )),
    }
}

impl CodeOffset {
    pub(super) fn of(decode: Decode) -> Result<Self> {
        let address = decode as *const u8;
        require_in_image(address)?;
        Ok(Self(address.expose_provenance().wrapping_sub(anchor().addr()).cast_signed()))
    }
}

impl StageCode {
    /// Rebuilds the code that [`Stage::encode`](crate::engine::Stage::encode) wrote, fetching the
    /// broadcasts that it uses.
    ///
    /// # Safety
    ///
    /// `bytes` must come, unchanged, from `Stage::encode` in a process that runs this very image.
    /// They name functions to call, so accept them only from an authenticated driver.
    pub unsafe fn decode(bytes: &[u8], values: std::sync::Arc<dyn DriverValues>) -> Result<Self> {
        table::decode(bytes, values, |offset| {
            let address = anchor().addr().wrapping_add_signed(offset.0);
            let address = std::ptr::with_exposed_provenance::<u8>(address);
            require_in_image(address)?;
            // SAFETY: the caller promises that this offset came from a `Decode` in this image.
            Ok(unsafe { std::mem::transmute::<*const u8, Decode>(address) })
        })
    }
}

/// The entry that rebuilds `closure`, or `None` if it captures anything but handles.
pub(super) fn describe<F: Func>(closure: &F) -> Result<Option<Entry>> {
    let bytes = std::ptr::from_ref(closure).addr();
    describe_bytes(bytes..bytes + size_of::<F>(), &|| drop(closure.clone()), rebuild::<F>)
}

// Every closure in a program instantiates the generic functions here, so they do little themselves.
fn describe_bytes(bytes: Range<usize>, clone: &dyn Fn(), rebuild: Decode) -> Result<Option<Entry>> {
    let mut captures = if bytes.is_empty() { Vec::new() } else { Handle::cloned_by(clone) };
    captures.retain(|(address, _)| bytes.contains(address));
    captures.sort_by_key(|&(address, _)| address);
    captures.dedup_by_key(|&mut (address, _)| address);

    let (addresses, handles): (Vec<usize>, Vec<Handle>) = captures.into_iter().unzip();
    let covered = bytes.len() == size_of_val(handles.as_slice())
        && bytes.step_by(size_of::<Handle>()).eq(addresses);
    covered.then(|| Entry::new(&handles, rebuild)).transpose()
}

fn rebuild<F: Func>(state: &[u8]) -> Result<Object> {
    let mut closure = MaybeUninit::<F>::uninit();
    // SAFETY: `closure` has that size. Once it is filled, see "Closures" above.
    unsafe {
        fill_with_handles(closure.as_mut_ptr().cast(), size_of::<F>(), state)?;
        Ok(Box::new(Closure::new(closure.assume_init())))
    }
}

/// # Safety
/// `size` bytes at `target` must be valid for writes.
unsafe fn fill_with_handles(target: *mut Handle, size: usize, state: &[u8]) -> Result<()> {
    let handles: Vec<Handle> = codec::from_bytes(state)?;
    assert_eq!(size_of_val(handles.as_slice()), size, "handles must cover the closure");
    for (slot, handle) in handles.into_iter().enumerate() {
        // SAFETY: by the assertion, the slot lies inside those bytes.
        unsafe { target.add(slot).write_unaligned(handle) };
    }
    Ok(())
}
