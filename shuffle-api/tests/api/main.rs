//! What [`rdd_shuffle_api::ShuffleService`] adds to a manager that only keeps blocks locally.

mod cluster;
mod fetch;
mod handle;
