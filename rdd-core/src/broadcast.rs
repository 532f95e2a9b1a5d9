//! Read-only values that every task can see.

use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::context::ContextId;
use crate::engine::{DriverValue, Engine, Resource, ValueId};
use crate::shipping::{self, Entry, Handle, Shared, Ship};
use crate::{Context, Data, Error, ErrorKind, Result, TaskContext, codec};

/// A read-only value that closures may capture, and that reaches each executor once.
///
/// It dereferences to the value. Executors free their copies when the last handle is dropped.
///
/// ```
/// # use rdd_engine_local::prelude::*;
/// # let ctx = Context::from_env()?;
/// let names = ctx.broadcast(vec!["zero".to_owned(), "one".to_owned()]);
/// let named = ctx.parallelize([1usize, 0], 2).map(move |n| names[n].clone());
/// assert_eq!(named.collect()?, ["one", "zero"]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Serialize)]
#[serde(transparent, bound = "")]
#[repr(transparent)]
pub struct Broadcast<T> {
    /// Always to a `Published<T>`. Its shortcut is the value, until that is destroyed.
    handle: Handle,
    #[serde(skip)]
    value: PhantomData<fn() -> T>,
}

impl<'de, T: Data> Deserialize<'de> for Broadcast<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let handle = Some(Handle::deserialize(from)?).filter(Handle::is::<Published<T>>);
        let handle = handle.ok_or_else(|| de::Error::custom("not a broadcast of this type"))?;
        Ok(Self { handle, value: PhantomData })
    }
}

struct Published<T> {
    served: Served<T>,
    /// Absent on an executor.
    owner: Option<(ContextId, Weak<dyn Engine>)>,
    destroyed_at: OnceLock<&'static Location<'static>>,
}

#[derive(Clone)]
struct Served<T> {
    id: ValueId,
    value: Arc<Aligned<T>>,
}

/// Starts on a cache line, so that vector loads from an array do not straddle two.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
#[repr(C, align(64))]
struct Aligned<T>(T);

impl Context {
    /// Makes `value` available to tasks, as a [`Broadcast`].
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let step = ctx.broadcast(10);
    /// assert_eq!(ctx.range(1..3, 2).map(move |n| n * *step).collect()?, [10, 20]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn broadcast<T: Data>(&self, value: T) -> Broadcast<T> {
        let served = Served { id: self.next_value_id(), value: Arc::new(Aligned(value)) };
        let owner = Some((self.id(), self.downgrade_engine()));
        Broadcast { handle: Published::handle(served, owner), value: PhantomData }
    }
}

impl<T: Data> Broadcast<T> {
    /// Drops the executors' copies. The next task that needs the value fetches it again.
    pub fn unpersist(&self) {
        self.handle.get::<Published<T>>().release();
    }

    /// Drops the executors' copies for good: any later task that needs the value fails.
    #[track_caller]
    pub fn destroy(&self) {
        let site = Location::caller();
        self.handle.get::<Published<T>>().destroyed_at.get_or_init(|| site);
        self.handle.shortcut().store(std::ptr::null_mut(), Ordering::Release);
        self.unpersist();
    }
}

impl<T: Data> Deref for Broadcast<T> {
    type Target = T;

    #[inline]
    #[allow(unsafe_code)]
    fn deref(&self) -> &T {
        let value = self.handle.shortcut().load(Ordering::Acquire).cast::<T>();
        // SAFETY: the handle is to a `Published<T>`, which set the pointer to an
        // `Aligned<T>` that it owns, and that starts with its `T`.
        unsafe { value.as_ref() }.unwrap_or_else(|| self.destroyed_value())
    }
}

impl<T: Data> Broadcast<T> {
    /// On threads nothing is shipped, so use is the only sign that a task needs the value.
    #[cold]
    fn destroyed_value(&self) -> &T {
        let published: &Published<T> = self.handle.get();
        if let (Some(task), Some(site)) = (TaskContext::current(), published.destroyed_at.get()) {
            task.fail(destroyed(site));
        }
        &published.served.value.0
    }
}

fn destroyed(site: &Location<'_>) -> Error {
    let message = format!(
        "a task needs a broadcast that was destroyed at {site}; destroy it only after the last \
         job that uses it"
    );
    Error::new(ErrorKind::Misuse, message)
}

impl<T: Data> Published<T> {
    fn handle(served: Served<T>, owner: Option<(ContextId, Weak<dyn Engine>)>) -> Handle {
        let value = Arc::as_ptr(&served.value);
        let handle = Handle::new(Self { served, owner, destroyed_at: OnceLock::new() });
        handle.shortcut().store(value.cast_mut().cast(), Ordering::Release);
        handle
    }
}

impl<T> Published<T> {
    fn release(&self) {
        if let Some(engine) = self.owner.as_ref().and_then(|(_, engine)| engine.upgrade()) {
            engine.release(Resource::Value(self.served.id));
        }
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        self.release();
    }
}

impl<T: Data> Shared for Published<T> {}

impl<T: Data> Ship for Published<T> {
    fn entry(&self) -> Result<Entry> {
        if let Some(site) = self.destroyed_at.get() {
            return Err(destroyed(site));
        }
        if self.owner.as_ref().map(|(context, _)| *context) != Some(shipping::encoding_context()?) {
            let message = "a task uses a broadcast of another context; make it with the RDD's own";
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        shipping::attach_value(Arc::new(self.served.clone()))?;
        Entry::new(&self.served.id, |state| {
            let id = codec::from_bytes(state)?;
            let served = Served { id, value: shipping::broadcast_value(id)? };
            Ok(Box::new(Self::handle(served, None)))
        })
    }
}

impl<T: Data> DriverValue for Served<T> {
    fn id(&self) -> ValueId {
        self.id
    }

    fn encode(&self, _part: usize) -> Result<Vec<u8>> {
        Ok(codec::to_bytes(&*self.value)?)
    }
}

/// Leaves out the value, which may be huge.
impl<T: Data> std::fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Broadcast({})", self.handle.get::<Published<T>>().served.id.0)
    }
}
