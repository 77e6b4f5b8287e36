//! Counters over a key space, in which any bin can be divided and counted again.

use std::ops::Range;

/// A divided bin's node is `first child << CHILD_SHIFT | bit count`; a leaf's is 0.
/// count.wgsl reads the same layout.
pub(crate) const CHILD_SHIFT: u32 = 5;
const MAX_DIVISION_BITS: u32 = 20;
const MIN_DIVISION_BITS: u32 = 2;

/// A forest of bins. Below its root, a key is consumed from its most significant bit.
#[derive(Clone, Debug)]
pub(crate) struct BinTree {
    nodes: Vec<u32>,
    /// One for each node that has been counted. The next pass counts the remaining nodes.
    counts: Vec<u64>,
}

/// A bin that is not divided.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub index: usize,
    /// Its lowest key below the root, aligned to the most significant bit.
    pub first_key: u128,
    /// How many bits of the key it fixes.
    pub depth: u32,
    pub count: u64,
}

/// A divided node's first child, and the number of key bits that select among its children.
#[inline(always)]
fn unpack_node(node: u32) -> (usize, u32) {
    ((node >> CHILD_SHIFT) as usize, node % (1 << CHILD_SHIFT))
}

impl BinTree {
    pub fn new(root_count: usize) -> Self {
        Self {
            nodes: vec![0; root_count],
            counts: Vec::new(),
        }
    }

    /// Rebuilds a tree's layout without its counts. `None` unless every path ends in a leaf.
    pub fn from_nodes(nodes: Vec<u32>, first_uncounted_bin: usize) -> Option<Self> {
        let is_valid = |(index, node): (usize, &u32)| {
            let (first_child, bits) = unpack_node(*node);
            let end = first_child as u64 + (1 << bits);
            *node == 0 || (first_child > index && bits > 0 && end <= nodes.len() as u64)
        };
        (first_uncounted_bin <= nodes.len() && nodes.iter().enumerate().all(is_valid)).then(|| {
            Self {
                nodes,
                counts: vec![0; first_uncounted_bin],
            }
        })
    }

    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    /// The bins that the next pass counts.
    pub fn uncounted_range(&self) -> Range<usize> {
        self.counts.len()..self.nodes.len()
    }

    pub fn record_counts(&mut self, counts: Vec<u64>) {
        debug_assert_eq!(counts.len(), self.uncounted_range().len());
        if self.counts.is_empty() {
            self.counts = counts
        } else {
            self.counts.extend(counts)
        }
    }

    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    pub fn is_divided(&self, index: usize) -> bool {
        self.nodes[index] != 0
    }

    /// Divides a leaf by the next `bits` (1 to 31) of the key.
    pub fn divide(&mut self, leaf: usize, bits: u32) {
        let first_child = self.nodes.len();
        self.nodes[leaf] = (first_child as u32) << CHILD_SHIFT | bits;
        self.nodes.resize(first_child + (1 << bits), 0);
    }

    /// Divides each `(leaf, bits)`, by fewer bits if the new bins would exceed `max_new_bins`.
    pub fn divide_all(&mut self, leaves: &[(usize, u32)], max_new_bins: usize) {
        let count_new_bins = |cap: u32| {
            leaves
                .iter()
                .map(|(_, bits)| 1usize << cap.min(*bits))
                .sum::<usize>()
        };
        let cap = (MIN_DIVISION_BITS..=MAX_DIVISION_BITS)
            .rfind(|cap| count_new_bins(*cap) <= max_new_bins)
            .unwrap_or(MIN_DIVISION_BITS);
        for &(leaf, bits) in leaves {
            self.divide(leaf, bits.min(cap));
        }
    }

    /// The child of a divided node that holds `key`, and the key's remaining bits.
    #[inline(always)]
    pub fn find_child(node: u32, key: u64) -> (usize, u64) {
        let (first_child, bits) = unpack_node(node);
        (
            first_child + ((key >> 32) << bits >> 32) as usize,
            key << bits,
        )
    }

    /// As [`BinTree::find_child`], down to a leaf.
    pub fn find_leaf_below(&self, mut node: u32, mut key: u128) -> (usize, u128) {
        loop {
            let index = Self::find_child(node, (key >> 64) as u64).0;
            key <<= unpack_node(node).1;
            node = self.nodes[index];
            if node == 0 {
                return (index, key);
            }
        }
    }

    /// The same for a 64-bit key, from a root that may itself be a leaf.
    #[inline(always)]
    pub fn find_leaf(&self, (mut index, mut key): (usize, u64)) -> (usize, u64) {
        while let node @ 1.. = self.nodes[index] {
            (index, key) = Self::find_child(node, key);
        }
        (index, key)
    }

    /// Visits, in order, the first and last key of each node whose children are not counted.
    /// `keys` are those of the node `index`, below its root.
    pub fn visit_pending_parents(
        &self,
        index: usize,
        keys: [u64; 2],
        visit: &mut impl FnMut([u64; 2]),
    ) {
        let (first_child, bits) = unpack_node(self.nodes[index]);
        if !self.is_divided(index) {
            return;
        }
        if first_child >= self.counts.len() {
            return visit(keys);
        }
        let last_offset = (keys[1] - keys[0]) >> bits;
        let children = &self.nodes[first_child..][..1 << bits];
        for (offset, _) in children.iter().enumerate().filter(|(_, node)| **node != 0) {
            let first_key = keys[0].saturating_add((offset as u64).saturating_mul(last_offset + 1));
            self.visit_pending_parents(
                first_child + offset,
                [first_key, first_key.saturating_add(last_offset)],
                visit,
            );
        }
    }

    /// Visits the leaves below `root` in the order of their keys.
    #[inline]
    pub fn visit_leaves(&self, root: usize, visit: &mut impl FnMut(Leaf)) {
        let leaf = Leaf {
            index: root,
            first_key: 0,
            depth: 0,
            count: self.counts[root],
        };
        if self.is_divided(root) {
            self.visit_children(leaf, visit)
        } else {
            visit(leaf)
        }
    }

    #[inline]
    fn visit_children(&self, parent: Leaf, visit: &mut impl FnMut(Leaf)) {
        let (first_child, bits) = unpack_node(self.nodes[parent.index]);
        let depth = parent.depth + bits;
        let key_step = 1 << (u128::BITS - depth);
        let mut first_key = parent.first_key;
        for index in first_child..first_child + (1 << bits) {
            let child = Leaf {
                index,
                first_key,
                depth,
                count: self.counts[index],
            };
            if self.is_divided(index) {
                self.visit_children(child, visit)
            } else {
                visit(child)
            }
            first_key = first_key.wrapping_add(key_step);
        }
    }
}

/// Adds one worker's counts to the totals.
pub(crate) fn add_counts<C: Copy + Into<u64>>(totals: &mut [u64], counts: &[C]) {
    for (total, count) in totals.iter_mut().zip(counts) {
        *total += (*count).into();
    }
}
