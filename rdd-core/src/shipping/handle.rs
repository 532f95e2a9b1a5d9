//! The one pointer inside every broadcast and accumulator, which a closure may capture.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use super::{Ship, serde_by_index};

/// What a handle points to. Its entry must decode to a [`Handle`].
pub(crate) trait Shared: Any + Ship {}

/// One pointer wide, hence the box.
#[repr(transparent)]
pub(crate) struct Handle(Arc<Target>);

struct Target {
    /// The type of `shared`. Asking that for it would cost closures a dynamic call per record.
    kind: TypeId,
    shared: Box<dyn Shared>,
    shortcut: AtomicPtr<()>,
}

thread_local! {
    /// While a closure is being probed: the address of each handle that was cloned, and a copy.
    static PROBE: RefCell<Option<Vec<(usize, Handle)>>> = const { RefCell::new(None) };
}

impl Handle {
    pub(crate) fn new<S: Shared>(shared: S) -> Self {
        let (kind, shortcut) = (TypeId::of::<S>(), AtomicPtr::default());
        Self(Arc::new(Target { kind, shared: Box::new(shared), shortcut }))
    }

    pub(crate) fn is<S: Shared>(&self) -> bool {
        self.0.kind == TypeId::of::<S>()
    }

    /// Where the typed handle may keep a pointer that closures follow for every record.
    #[inline]
    pub(crate) fn shortcut(&self) -> &AtomicPtr<()> {
        &self.0.shortcut
    }

    #[inline]
    #[allow(unsafe_code)]
    pub(crate) fn get<S: Shared>(&self) -> &S {
        assert!(self.is::<S>(), "a handle keeps the type that it was made with");
        // SAFETY: `new` alone sets both fields, so `shared` is an `S`.
        unsafe { &*std::ptr::from_ref(&*self.0.shared).cast::<S>() }
    }

    /// Every handle that `clone` clones, with its address.
    pub(super) fn cloned_by(clone: &dyn Fn()) -> Vec<(usize, Self)> {
        struct Reset;
        impl Drop for Reset {
            fn drop(&mut self) {
                PROBE.take();
            }
        }
        let _reset = Reset;
        PROBE.set(Some(Vec::new()));
        clone();
        PROBE.take().unwrap_or_default()
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        // No probe can be running on a thread that is shutting down.
        let _ = PROBE.try_with(|probe| {
            if let Some(found) = &mut *probe.borrow_mut() {
                found.push((std::ptr::from_ref(self).addr(), Self(Arc::clone(&self.0))));
            }
        });
        Self(Arc::clone(&self.0))
    }
}

serde_by_index!(Handle, |handle| &*handle.0.shared);
