//! The codec gives back the same value or a clear error.

mod damage;
mod field_order;
mod heap_size;
mod round_trip;
mod shape;
mod values;
