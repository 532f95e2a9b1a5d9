//! Growing a thread's heap in large steps.
//!
//! glibc grows it with a system call for each allocation, and in small pages. One large allocation
//! that is freed untouched has it grow at once, over a range in which huge pages can be asked for.
//! That takes no memory, and other allocators hardly notice it.

use std::cell::Cell;

use crate::TaskContext;

const HUGE_PAGE: usize = 2 << 20;
/// With its margins, this is under the 32 MiB from which glibc bypasses the heap.
const STEP: usize = 20 << 20;

thread_local! {
    static UNTIL_NEXT_STEP: Cell<usize> = const { Cell::new(HUGE_PAGE) };
}

/// For an operator that allocates much, and keeps it.
pub(crate) struct Growth {
    /// Under a tight budget the heap does not grow for long, and huge pages would only add to it.
    is_roomy: bool,
}

impl Growth {
    pub(crate) fn new(task: &TaskContext) -> Self {
        Self { is_roomy: task.memory().share() >= 256 << 20 }
    }

    /// Notes that it has just allocated `bytes`.
    pub(crate) fn note(&self, bytes: usize) {
        let left = UNTIL_NEXT_STEP.get().checked_sub(bytes);
        UNTIL_NEXT_STEP.set(left.unwrap_or(STEP));
        if left.is_none() && self.is_roomy && cfg!(target_env = "gnu") {
            step_ahead();
        }
    }
}

#[allow(unsafe_code)]
fn step_ahead() {
    let mut room = Vec::<u8>::new();
    if room.try_reserve_exact(STEP + 4 * HUGE_PAGE).is_err() {
        return;
    }
    #[cfg(target_os = "linux")]
    // SAFETY: the range lies inside `room`, and this advice changes no byte. It may be refused.
    unsafe {
        let start = room.as_mut_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        libc::madvise(start.cast(), STEP + 3 * HUGE_PAGE, libc::MADV_HUGEPAGE);
    }
}
