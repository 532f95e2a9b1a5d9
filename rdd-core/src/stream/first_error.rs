//! Stopping at the first error inside a loop that cannot be stopped.

use crate::Result;

pub(crate) struct FirstError(Result<()>);

impl FirstError {
    /// The result of `run`, unless it set an error, which then came before any of its own.
    #[inline(always)]
    pub(crate) fn of<R>(run: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let mut error = Self(Ok(()));
        let result = run(&mut error);
        error.0.and(result)
    }

    /// Calls `step` until it has failed once. From then on it gives the default.
    #[inline(always)]
    pub(crate) fn unless_set<R: Default>(&mut self, step: impl FnOnce() -> Result<R>) -> R {
        if self.0.is_err() {
            return R::default();
        }
        step().unwrap_or_else(|error| {
            self.0 = Err(error);
            R::default()
        })
    }
}
