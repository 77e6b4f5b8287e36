//! A stable index sort.

use super::{Keyed, Value, is_height};

/// The indices of the values that are heights, in ascending order of value.
pub(crate) fn sort_indices<T: Value>(values: &[T]) -> Vec<usize> {
    // Plain integers sort fastest, so each index replaces the low bits of its value's key.
    let index_mask = values.len().next_power_of_two() as u64 - 1;
    let mut packed = Vec::with_capacity(values.len());
    for (index, value) in values.iter().enumerate() {
        if is_height(value.to_f64()) {
            packed.push(value.to_f64().key() & !index_mask | index as u64);
        }
    }
    packed.sort_unstable();
    for collisions in packed.chunk_by_mut(|a, b| a ^ b <= index_mask) {
        if collisions.len() > 1 {
            collisions.sort_by_key(|entry| values[(entry & index_mask) as usize].key());
        }
    }
    packed
        .into_iter()
        .map(|entry| (entry & index_mask) as usize)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn sorts_values_that_differ_in_the_last_bit() {
        let values = [
            1f64.next_up(),
            0.0,
            -2.0,
            1.0,
            f64::NAN,
            -0.0,
            (-2f64).next_down(),
            1.0,
        ];
        assert_eq!(super::sort_indices(&values), [6, 2, 1, 5, 3, 7, 0]);
    }
}
