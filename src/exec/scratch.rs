//! Per-thread buffers whose type only their user knows.

use std::any::Any;

/// Holds one value of each type that has been requested.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Box<dyn Any + Send>>);

impl Scratch {
    pub fn get<T: Any + Default + Send>(&mut self) -> &mut T {
        if !self.0.iter().any(|value| value.is::<T>()) {
            self.0.push(Box::<T>::default());
        }
        self.0
            .iter_mut()
            .find_map(|value| value.downcast_mut())
            .expect("it was inserted above")
    }
}
